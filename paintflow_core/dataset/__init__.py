"""Algorithm 1: from captioned pictures to pairs of oil paintings and conditions."""
