"""Small pictures for tests."""

from functools import cache

import numpy as np
from PIL import Image, ImageCms, ImageDraw
from scipy import ndimage


def quadrants():
    """Four colours, so that any turn or flip shows."""
    colours = np.array([[(200, 60, 50), (60, 160, 70)], [(50, 70, 190), (230, 210, 90)]], np.uint8)
    return Image.fromarray(colours.repeat(32, axis=0).repeat(48, axis=1))


@cache
def swapped_profile():
    """sRGB with red and blue exchanged: a conversion that is missed cannot go unnoticed."""
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")


def meadow(size=(320, 240)):
    """A canvas of streaky green paint."""
    streaks = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(*size[::-1], 3)), (1, 4, 1))
    return Image.fromarray((streaks * 120 + (90, 140, 80)).clip(0, 255).astype(np.uint8))


def apple():
    """A red subject on transparency."""
    picture = Image.new("RGBA", (120, 100))
    ImageDraw.Draw(picture).ellipse((10, 10, 110, 90), fill=(205, 35, 30, 255))
    return picture


def ellipse(size, box, outline=0):
    """A filled ellipse as a mask, or its outline as a sketch."""
    picture = Image.new("L", size)
    ImageDraw.Draw(picture).ellipse(box, fill=0 if outline else 255, outline=255, width=outline)
    return picture
