"""Eq. 2: from a text-conditioned inpainting model and a dataset to a weights folder."""
