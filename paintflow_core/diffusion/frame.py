"""Between a region, at the canvas's resolution, and the picture that the networks see, at theirs."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from PIL import Image
from skimage.morphology import skeletonize

from paintflow_core.geometry import Box, Size, box_of
from paintflow_core.pixels import depth, resized
from paintflow_core.stages import Region

# In eighths of the model's side. Few shapes, since a GPU prepares each one anew; none so long that the subject doubles.
SHAPES = ((8, 8), (9, 7), (7, 9), (10, 6), (6, 10), (12, 5), (5, 12))
WINDOW = 1.6  # the least that the model sees, as a multiple of the mask's longer side
STYLE_CROPS = 3
PREVIEW_SIDE = 256


@dataclass(frozen=True, eq=False)
class Frame:
    """The part of a region round its mask, scaled evenly to the model's size and mirrored out to one of `SHAPES`."""

    region: Region
    side: int  # the model's
    window: Box  # on the region
    size: Size
    inner: Box  # where the window lies in the frame

    @classmethod
    def around(cls, region: Region, side: int, unit: int = 1) -> Frame:
        """`unit` is what the networks need each of the frame's sides to be a multiple of."""
        marked, room = box_of(region.mask), region.box.size
        reach = max(WINDOW * marked.side, min(side, *room))
        wanted = [min(reach, length) for length in room]
        shapes = [shape for shape in SHAPES if not any(eighths * side % (8 * unit) for eighths in shape)] or SHAPES[:1]
        across, down = min(shapes, key=lambda shape: abs(math.log(shape[0] / shape[1] * wanted[1] / wanted[0])))
        size = across * side // 8, down * side // 8
        scale = min(size[0] / wanted[0], size[1] / wanted[1])
        seen = [min(length, round(full / scale)) for full, length in zip(size, room, strict=True)]
        corner = [
            min(max(0, (marked[axis] + marked[axis + 2] - seen[axis]) // 2), room[axis] - seen[axis]) for axis in (0, 1)
        ]
        width, height = (min(full, max(1, round(length * scale))) for full, length in zip(size, seen, strict=True))
        inner = Box(0, 0, width, height).moved((size[0] - width) // 2, (size[1] - height) // 2)
        return cls(region, side, Box(0, 0, *seen).moved(*corner), size, inner)

    @property
    def enlargement(self) -> float:
        """Canvas pixels to one of the model's."""
        return self.window.side / self.inner.side

    @cached_property
    def canvas(self) -> np.ndarray:
        return self.view(self.region.canvas)

    @cached_property
    def mask(self) -> np.ndarray:
        """Every pixel that resizing gave any of the old paint to, so that the model sees none of it."""
        marked = self.region.mask[self.window.slices]
        touched = resized(marked * np.int16(255), self.inner.size, cv2.INTER_CUBIC) != 0
        return self._padded(touched | _pooled(marked, self.inner.size), "symmetric")

    @cached_property
    def sketch(self) -> np.ndarray | None:
        """The sketch in and beside the mask, as lines of one width (4 px at 512) whatever the pen and the scale."""
        if self.region.sketch is None:
            return None
        drawn = _pooled(self.region.sketch[self.window.slices], self.inner.size)
        if not (box := Box.around(drawn)):
            return None
        part = box.grown(1, self.inner.size).slices
        # What is too thick for a line is a filled shape, and is given as its outline.
        radius, inward = self.side // 16, depth(drawn[part])
        filled = drawn[part] & _near(inward > radius, radius + 1)
        drawn[part] = skeletonize(drawn[part] & ~filled) | (filled & (inward <= 1))
        width = max(1, self.side // 128)
        lines = cv2.dilate(drawn.view(np.uint8), np.ones((width, width), np.uint8)) > 0
        lines = self._padded(lines, "constant") & _near(self.mask, 2 * width)
        return lines if lines.any() else None

    def view(self, picture: np.ndarray) -> np.ndarray:
        """A picture of the region as the model sees it."""
        return self._padded(resized(picture[self.window.slices], self.inner.size, cv2.INTER_CUBIC), "symmetric")

    def put_back(self, picture: np.ndarray) -> np.ndarray:
        """The region with the model's picture inside its mask."""
        painted = self.region.canvas.copy()
        paint = resized(picture[self.inner.slices], self.window.size, cv2.INTER_CUBIC)
        cv2.copyTo(paint, self.region.mask[self.window.slices].view(np.uint8), painted[self.window.slices])
        return painted

    def without_drift(self, picture: np.ndarray) -> np.ndarray:
        """Undo the VAE's shift of colour, which shows on the ring round the mask, where the true colours are known.

        First the ring's mean error goes, then what is left of it near each stretch of the edge, and last the step
        at the edge itself. So the seam closes without a pixel of what lay under the mask showing through.
        """
        reach, hole = max(2, self.side // 16), box_of(self.mask)
        part = hole.grown(reach, self.size).slices
        ring = _near(self.mask[part], reach) & ~self.mask[part]
        if not ring.any():
            return picture
        error = cv2.subtract(self.canvas[part], picture[part], dtype=cv2.CV_32F)
        shift = cv2.add(np.zeros_like(error), cv2.mean(error, ring.view(np.uint8)))
        known = ring.astype(np.float32)
        for width in (reach | 1, reach // 8 | 1):
            nearby = _blurred(cv2.subtract(error, shift, mask=ring.view(np.uint8)), width)
            weight = np.maximum(_blurred(known, width), 0.3)  # the floor fades the correction out inwards
            shift += nearby / cv2.merge([weight] * 3)
        mended = picture.copy()
        mended[part] = cv2.add(picture[part], shift, dtype=cv2.CV_8U)
        return mended

    def preview(self, rough: np.ndarray) -> Image.Image:
        """The window, small, with a rough picture of the frame inside its mask."""
        shown = cv2.copyTo(cv2.resize(rough, self.size), self.mask.view(np.uint8), self.canvas.copy())
        step = math.ceil(self.inner.side / PREVIEW_SIDE)
        return Image.fromarray(shown[self.inner.slices]).reduce(step)

    def style_crops(self) -> list[Image.Image]:
        """Eq. 6's style pictures: random squares of the paint that stays. There are none if there is too little.

        Their seed is fixed, so that another try at the same place finds their embeddings ready.
        """
        cell = math.ceil(self.region.box.side / 128)
        columns, rows = (length // cell for length in self.region.box.size)
        if not (columns and rows):
            return []
        spoilt = _pooled(~self.region.context[: rows * cell, : columns * cell], (columns, rows))
        room = cv2.distanceTransform(np.pad(~spoilt, 1).view(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
        half = min(int(0.65 * room.max()), round(self.window.side / cell / 4))  # short of the most, to leave a choice
        if half < 2:
            return []
        centres = np.random.default_rng(0).choice(np.argwhere(room >= half), STYLE_CROPS)
        boxes = [Box(*(cell * edge for edge in (x - half + 1, y - half + 1, x + half, y + half))) for y, x in centres]
        return [Image.fromarray(self.region.canvas[box.slices]) for box in boxes]

    def _padded(self, pixels: np.ndarray, mode: str) -> np.ndarray:
        margins = [(self.inner.y0, self.size[1] - self.inner.y1), (self.inner.x0, self.size[0] - self.inner.x1), (0, 0)]
        return np.pad(pixels, margins[: pixels.ndim], mode)  # type: ignore[call-overload]


def _pooled(layer: np.ndarray, size: Size) -> np.ndarray:
    """A bool layer resized so that no marked pixel is lost."""
    for axis, length in ((1, size[0]), (0, size[1])):
        layer = np.logical_or.reduceat(layer, np.arange(length) * layer.shape[axis] // length, axis)
    return np.ascontiguousarray(layer)


def _near(layer: np.ndarray, reach: int) -> np.ndarray:
    return cv2.dilate(layer.view(np.uint8), np.ones((2 * reach + 1, 2 * reach + 1), np.uint8)) > 0


def _blurred(pixels: np.ndarray, width: int) -> np.ndarray:
    return cv2.blur(cv2.blur(pixels, (width, width)), (width, width))
