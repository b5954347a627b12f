"""A package, so that it comes before the top-level `tests` that a dependency installs."""
