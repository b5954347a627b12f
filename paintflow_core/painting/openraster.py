"""OpenRaster, which Krita, GIMP and MyPaint open: the original at the bottom, and a layer for each step."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from paintflow_core import images
from paintflow_core.geometry import Box, Layer
from paintflow_core.images import shrunk
from paintflow_core.painting.canvas import Canvas, CanvasImage, changed_pixels
from paintflow_core.painting.steps import Step

THUMBNAIL_SIDE = 256  # the most that the format allows


def openraster(canvas: Canvas) -> bytes:
    root = ElementTree.Element("image", version="0.0.5", w=str(canvas.size[0]), h=str(canvas.size[1]))
    stack = ElementTree.SubElement(root, "stack")
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:  # not compressed: the PNGs are, and the mimetype must not be
        archive.writestr("mimetype", "image/openraster")
        for number, step, box, picture in _layers(canvas):
            picture.info = dict(canvas.base.info)
            source = f"data/{number:04}.png"
            archive.writestr(source, images.encode(picture))
            ElementTree.SubElement(stack, "layer", name=_name(number, step), src=source, x=str(box.x0), y=str(box.y0))
        archive.writestr("stack.xml", ElementTree.tostring(root, "utf-8", xml_declaration=True))
        archive.writestr("mergedimage.png", images.encode(CanvasImage(canvas)))
        archive.writestr("Thumbnails/thumbnail.png", images.encode(shrunk(canvas.whole, THUMBNAIL_SIDE)))
    return file.getvalue()


def _layers(canvas: Canvas) -> Iterator[tuple[int, Step | None, Box, Image.Image]]:
    """From the top down. An edit's layer holds only the pixels that it changed.

    A patch replaces pixels, where a layer lies over them. So what an edit left translucent is cut out of the layers
    below it, and plain "over" then gives exactly the canvas.
    """
    holes: list[Layer] = []
    for number, (step, box) in zip(range(len(canvas.steps), -1, -1), canvas.placed(), strict=True):
        before = Canvas(canvas.base, canvas.steps[: max(0, number - 1)])
        translucent = None
        if not step:
            picture = canvas.base.copy()
        elif step.margins:
            picture = Image.new("RGBA", box.size, images.PRIMER)
            picture.paste((0, 0, 0, 0), before.box.moved(step.margins.left, step.margins.top))
        else:
            changed = changed_pixels(before.crop(step.box), step.pixels)
            pixels = np.array(step.pixels.convert("RGBA"))
            translucent = Layer.trimmed(changed & (pixels[..., 3] < 255), box[:2])
            picture = Image.fromarray(pixels * changed[..., None])
        for hole in holes:
            picture.paste((0, 0, 0, 0), hole.box.relative_to(box), Image.fromarray(hole.pixels))
        if translucent:
            holes.append(translucent)
        yield number, step, box, picture


def _name(number: int, step: Step | None) -> str:
    if not step:
        return "Original"
    words = re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", step.prompt[:60])  # XML cannot hold these

    return f"{number}. {'Extended canvas' if step.margins else words or 'Edit'}"
