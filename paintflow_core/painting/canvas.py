"""A canvas as its original plus patches, put together only where somebody looks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from paintflow_core import images
from paintflow_core.geometry import Box, Size
from paintflow_core.painting.steps import Step

FEW_SAMPLES = 4096


@dataclass(frozen=True, eq=False)
class Canvas:
    """The painting after `steps`. It never changes, and costs nothing until its pixels are asked for."""

    base: Image.Image
    steps: tuple[Step, ...] = ()

    @cached_property
    def size(self) -> Size:
        return next((step.box.size for step in reversed(self.steps) if step.margins), self.base.size)

    @property
    def box(self) -> Box:
        return Box(0, 0, *self.size)

    @cached_property
    def whole(self) -> Image.Image:
        return self.crop(self.box) if self.steps else self.base

    def placed(self) -> Iterator[tuple[Step | None, Box]]:
        """Each step, newest first and ending with None for the base, with its box as later extensions moved it."""
        x = y = 0
        for step in reversed(self.steps):
            yield step, step.box.moved(x, y)
            if step.margins:
                x, y = x + step.margins.left, y + step.margins.top
        yield None, Box(0, 0, *self.base.size).moved(x, y)

    def crop(self, box: Box) -> Image.Image:
        seen = []
        covered = False
        for step, place in self.placed():
            if (step is None or step.file) and (shared := place.overlap(box)):
                seen.append((step.pixels if step else self.base, place))
                if covered := shared == box:
                    break
        if covered:
            pixels, place = seen.pop()
            part = pixels.crop(box.relative_to(place))
        else:
            part = Image.new(self.base.mode, box.size, images.PRIMER)
        for pixels, place in reversed(seen):
            part.paste(pixels, place.relative_to(box)[:2])
        part.info = dict(self.base.info)
        return part

    def sample(self, size: Size) -> Image.Image:
        """The pixels that Pillow's nearest-neighbour resize would pick, each from the newest step that covers it."""
        columns, rows = (_nearest(length, count) for length, count in zip(self.size, size, strict=True))
        picked = Image.new(self.base.mode, size, images.PRIMER)
        wanted = np.ones(size[::-1], bool)
        for step, (x0, y0, x1, y1) in self.placed():
            if step is None or step.file:
                here = wanted & np.outer((y0 <= rows) & (rows < y1), (x0 <= columns) & (columns < x1))
                wanted &= ~here
                for row, column in np.argwhere(here).tolist():
                    at = int(columns[column] - x0), int(rows[row] - y0)
                    picked.putpixel((column, row), (step.pixels if step else self.base).getpixel(at))  # type: ignore[arg-type]
        picked.info = dict(self.base.info)
        return picked


def _nearest(length: int, count: int) -> np.ndarray:
    places = Image.fromarray(np.arange(length, dtype=np.int32)[None])
    return np.asarray(places.resize((count, 1), Image.Resampling.NEAREST))[0]


class CanvasImage(Image.Image):
    """A Pillow image of a `Canvas`. As with an opened file, its pixels are loaded when they are first needed.

    `crop` and a few samples do not need them, so an edit costs its region however large the canvas. Loaded pixels are
    shared and marked read-only, which makes Pillow copy them before anyone draws on this image.
    """

    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas = canvas
        self._mode, self._size, self.info = canvas.base.mode, canvas.size, dict(canvas.base.info)
        self.readonly = 1

    @property
    def im(self) -> Any:
        if self._im is None:
            self._im = self._canvas.whole.im
        return super().im

    @im.setter
    def im(self, im: Any) -> None:
        self._im = im
        self.readonly = 0  # these pixels are its own

    @property
    def canvas(self) -> Canvas | None:
        """The canvas that this shows, unless its holder has drawn on it since."""
        return self._canvas if self.readonly else None

    def load(self) -> Any:
        return self.im.pixel_access(self.readonly)

    def crop(self, box: tuple[float, float, float, float] | None = None) -> Image.Image:
        if self._im is None and box is not None:
            part = Box(*map(round, box))
            if part.overlap(self._canvas.box) == part:
                return self._canvas.crop(part)
        return super().crop(box)

    def resize(self, size: Any, resample: Any = None, *rest: Any, **options: Any) -> Image.Image:
        few = resample == Image.Resampling.NEAREST and 0 < size[0] * size[1] <= FEW_SAMPLES and not rest and not options
        if few and self._im is None:
            return self._canvas.sample(size)
        return super().resize(size, resample, *rest, **options)

    def __eq__(self, other: object) -> bool:
        # Pillow would call images of different classes unequal.
        return isinstance(other, Image.Image) and self.copy() == other.copy()

    def __reduce__(self) -> tuple:
        return Image.Image, (), self.__getstate__()


def changed_pixels(before: Image.Image, after: Image.Image) -> np.ndarray:
    """Where two pictures of one size and mode differ, as (h, w) bool."""
    first, second = (np.frombuffer(image.tobytes("raw", _PACKED[image.mode]), np.uint32) for image in (before, after))
    return (first != second).reshape(before.height, before.width)


_PACKED = {"RGB": "XRGB", "RGBA": "RGBA"}  # four bytes a pixel, which compare as one number
