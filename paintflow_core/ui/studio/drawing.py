"""What the painter has drawn, as marks in the canvas's coordinates, and the one place that makes pixels of them."""

from __future__ import annotations

import base64
import io
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from typing import Literal

import cv2
import numpy as np
from PIL import Image, ImageColor
from pydantic import BaseModel, Field, NonNegativeInt

from paintflow_core import images
from paintflow_core.geometry import Box, Layer, Size
from paintflow_core.painting.steps import new_id

LayerName = Literal["mask", "sketch", "colours"]
LAYERS: tuple[LayerName, ...] = ("mask", "sketch", "colours")

_SHIFT = 4  # OpenCV takes fractions of a pixel as fixed-point numbers


class Mark(BaseModel, frozen=True, allow_inf_nan=False):
    """One thing done to a layer. Pixel (0, 0) spans 0 to 1, so its centre is at (0.5, 0.5)."""

    id: str = Field(default_factory=new_id)
    layer: LayerName
    kind: Literal["stroke", "area", "picture", "invert", "grow", "shrink", "clear"]
    erase: bool = False
    points: tuple[tuple[float, ...], ...] = ()  # x, y and a stroke's radius; of a picture, two opposite corners
    colour: str = Field(default="#000000", pattern="^#[0-9a-f]{6}$")  # sRGB
    amount: NonNegativeInt = 0  # pixels to grow or shrink by
    png: str = ""  # a picture's pixels, in base 64

    @classmethod
    def of_layer(cls, name: LayerName, layer: Layer, erase: bool = False) -> Mark:
        png = base64.b64encode(images.encode(Image.fromarray(layer.pixels))).decode()
        return cls(layer=name, kind="picture", erase=erase, points=(layer.box[:2], layer.box[2:]), png=png)

    @classmethod
    def of_frame(cls, outer: Box, inner: Box) -> Mark:
        """A mask over what lies between two boxes."""
        rings = [((x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)) for x0, y0, x1, y1 in (outer, inner)]
        return cls(layer="mask", kind="area", points=rings[0] + rings[1])

    @property
    def box(self) -> Box:
        points = np.array(self.points)
        reach = points[:, 2:].max() + 1 if self.kind == "stroke" else 0
        corners = np.floor(points[:, :2].min(axis=0) - reach), np.ceil(points[:, :2].max(axis=0) + reach)
        return Box(*map(int, np.concatenate(corners)))

    def moved(self, x: int, y: int) -> Mark:
        points = tuple((px + x, py + y, *radius) for px, py, *radius in self.points)
        return self.model_copy(update={"id": new_id(), "points": points})


class Drawing(BaseModel):
    """The marks of all three layers, in order. A change that arrives twice counts once. `link.js` mirrors this."""

    marks: list[Mark] = []
    undone: list[Mark] = []
    origin: tuple[int, int] = (0, 0)  # where the first canvas's corner lay when the marks were made

    def add(self, mark: Mark) -> None:
        if all(mark.id != other.id for other in self.marks):
            self.marks.append(mark)
            self.undone.clear()

    def undo(self, id: str) -> None:
        if self.marks and self.marks[-1].id == id:
            self.undone.append(self.marks.pop())

    def redo(self, id: str) -> None:
        if self.undone and self.undone[-1].id == id:
            self.marks.append(self.undone.pop())

    def follow(self, origin: tuple[int, int]) -> None:
        """Keep the marks over the same paint when the canvas gains or loses a margin."""
        if origin != self.origin:
            shift = origin[0] - self.origin[0], origin[1] - self.origin[1]
            self.marks, self.undone = ([mark.moved(*shift) for mark in part] for part in (self.marks, self.undone))
            self.origin = origin


def rasterise(marks: Sequence[Mark], name: LayerName, size: Size) -> Layer | None:
    """The layer that `marks` make on a canvas of `size`. It costs the box round them, not the canvas."""
    own: list[Mark] = []
    for mark in marks:
        if mark.layer == name:
            own = [] if mark.kind == "clear" else [*own, mark]
    if not (box := _reach(own, size)):
        return None
    pixels = np.zeros((*box.size[::-1], 4) if name == "colours" else box.size[::-1], np.uint8)
    for mark in own:
        if not mark.points:
            pixels = _reshaped(pixels, mark)
        elif part := mark.box.overlap(box):
            _put(mark, part, pixels[part.relative_to(box).slices])
    return Layer.trimmed(pixels if name == "colours" else pixels.view(bool), box[:2])


def _reach(marks: list[Mark], size: Size) -> Box | None:
    whole = Box(0, 0, *size)
    if any(mark.kind == "invert" for mark in marks):
        return whole
    boxes = [box for mark in marks if mark.points and not mark.erase and (box := mark.box.overlap(whole))]
    growth = sum(mark.amount for mark in marks if mark.kind == "grow")
    return reduce(Box.union, boxes).grown(growth + 1, size) if boxes else None  # shrinking starts from a bare rim


def _reshaped(pixels: np.ndarray, mark: Mark) -> np.ndarray:
    if mark.kind == "invert":
        return 1 - pixels
    if mark.kind == "grow":
        return (cv2.distanceTransform(1 - pixels, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) <= mark.amount).view(np.uint8)
    return (cv2.distanceTransform(pixels, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) > mark.amount).view(np.uint8)


def _put(mark: Mark, box: Box, pixels: np.ndarray) -> None:
    """Draw on `pixels`, which show `box` of the canvas."""
    ink = (*ImageColor.getrgb(mark.colour), 255) if pixels.ndim == 3 else 1
    if mark.kind == "picture":
        picture = Image.open(io.BytesIO(base64.b64decode(mark.png)), formats=["PNG"])
        seen = Layer(mark.box, np.asarray(picture)).within(box)
        covered = seen[..., 3] > 0 if seen.ndim == 3 else seen
        pixels[covered] = 0 if mark.erase else seen[covered]
    else:
        points = np.array(mark.points)
        points[:, :2] -= (box.x0 + 0.5, box.y0 + 0.5)
        pixels[(_stroke if mark.kind == "stroke" else _area)(points, box.size)] = 0 if mark.erase else ink


def _stroke(points: np.ndarray, size: Size) -> np.ndarray:
    """Discs at the points, joined by quadrilaterals."""
    covered = np.zeros(size[::-1], np.uint8)
    points[:, 2] = np.maximum(points[:, 2] - 0.5, 0)  # OpenCV fills every pixel that a shape's edge touches
    fixed = points * 2**_SHIFT
    for x, y, radius in fixed.round().astype(int).tolist():
        cv2.circle(covered, (x, y), radius, 1, cv2.FILLED, shift=_SHIFT)
    for start, end in pairwise(fixed):
        along = end[:2] - start[:2]
        if length := np.hypot(*along):
            across = np.array([along[1], -along[0]]) / length
            corners = [at[:2] + side * at[2] * across for at, side in ((start, 1), (end, 1), (end, -1), (start, -1))]
            cv2.fillConvexPoly(covered, np.round(corners).astype(np.int32), 1, shift=_SHIFT)
    return covered.view(bool)


def _area(points: np.ndarray, size: Size) -> np.ndarray:
    """The pixels with an odd number of edges to their left. OpenCV would add the edges too, and fatten a rectangle."""
    width, height = size
    crossings = np.zeros((height, width + 1), bool)
    for (x0, y0), (x1, y1) in zip(points, np.roll(points, 1, axis=0), strict=True):
        rows = np.arange(*np.ceil(np.clip(sorted((y0, y1)), 0, height)).astype(int))
        if rows.size:
            columns = np.ceil(x0 + (rows - y0) * (x1 - x0) / (y1 - y0))
            crossings[rows, np.clip(columns, 0, width).astype(int)] ^= True
    return np.logical_xor.accumulate(crossings[:, :width], axis=1)
