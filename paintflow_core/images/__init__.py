"""Reading and writing pictures. Every interface reads through here, so a file means the same everywhere.

A picture, once read, is an upright 8-bit RGB or RGBA Pillow image whose `info` holds at most its RGB `icc_profile`.
"""

from paintflow_core.images.colour import PRIMER, as_seen, flatten, in_profile, is_cut_out, to_srgb
from paintflow_core.images.reading import (
    MAX_PIXELS,
    MAX_SIDE,
    Picture,
    blank_canvas,
    check_size,
    read_picture,
    read_reference,
)
from paintflow_core.images.writing import FORMATS, animation, encode, format_for, save, shrunk

__all__ = [
    "FORMATS",
    "MAX_PIXELS",
    "MAX_SIDE",
    "PRIMER",
    "Picture",
    "animation",
    "as_seen",
    "blank_canvas",
    "check_size",
    "encode",
    "flatten",
    "format_for",
    "in_profile",
    "is_cut_out",
    "read_picture",
    "read_reference",
    "save",
    "shrunk",
    "to_srgb",
]
