"""A huge mask is laid in on a smaller copy of its region. Strokes are planned smaller still, so nothing is lost."""

from dataclasses import replace

import cv2

from paintflow_core.geometry import box_of, scaled
from paintflow_core.pixels import resized, size_of
from paintflow_core.stages import LayIn, Region

MOST_PIXELS = 2_500_000  # in the mask's box: twice what the brush plans a whole canvas with


def reduced(region: Region) -> Region:
    width, height = box_of(region.mask).size
    if width * height <= MOST_PIXELS:
        return region
    size = scaled(size_of(region.mask), (MOST_PIXELS / width / height) ** 0.5)
    colours = region.colours
    return replace(
        region,
        canvas=resized(region.canvas, size),
        painted=resized(region.painted, size) > 0.5,
        mask=resized(region.mask, size) > 0,
        sketch=None if region.sketch is None else resized(region.sketch, size) > 0,
        colours=None if colours is None else cv2.resize(colours, size, interpolation=cv2.INTER_NEAREST_EXACT),
    )


def enlarged(laid: LayIn, region: Region) -> LayIn:
    """The lay-in of `reduced(region)`, at the region's own size."""
    size = size_of(region.mask)
    if size_of(laid.alpha) == size:
        return laid
    alpha = region.mask
    if laid.alpha.dtype != bool:
        alpha = resized(laid.alpha, size)
        alpha *= region.mask
    guides = None if laid.guides is None else resized(laid.guides.view("uint8"), size).view(bool)
    return replace(laid, colour=resized(laid.colour, size), alpha=alpha, guides=guides)
