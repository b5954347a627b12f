"""Sizes, boxes and layers. Coordinates are pixels, x to the right and y down, with the far edges excluded."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

Size = tuple[int, int]  # width, height, as Pillow has it


def scaled(size: Size, scale: float) -> Size:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def at_most(size: Size, side: int) -> Size:
    """`size`, scaled down if its longer side is over `side`."""
    return scaled(size, min(1, side / max(size)))


def fitted(size: Size, frame: Size) -> Size:
    """The largest size of the same shape that fits in `frame`."""
    return scaled(size, min(frame[0] / size[0], frame[1] / size[1]))


class Box(NamedTuple):
    x0: int
    y0: int
    x1: int
    y1: int

    @classmethod
    def around(cls, marked: np.ndarray) -> Box | None:
        """The smallest box that holds every non-zero pixel."""
        rows = np.flatnonzero(marked.any(axis=1))
        if not rows.size:
            return None
        columns = np.flatnonzero(marked[rows[0] : rows[-1] + 1].any(axis=0))
        return cls(int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1)

    @property
    def size(self) -> Size:
        return self.x1 - self.x0, self.y1 - self.y0

    @property
    def side(self) -> int:
        return max(self.size)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y0, self.y1), slice(self.x0, self.x1)

    def grown(self, margin: int, within: Size) -> Box:
        return Box(
            max(0, self.x0 - margin),
            max(0, self.y0 - margin),
            min(within[0], self.x1 + margin),
            min(within[1], self.y1 + margin),
        )

    def moved(self, x: int, y: int) -> Box:
        return Box(self.x0 + x, self.y0 + y, self.x1 + x, self.y1 + y)

    def relative_to(self, outer: Box) -> Box:
        return self.moved(-outer.x0, -outer.y0)

    def union(self, other: Box) -> Box:
        return Box(min(self.x0, other.x0), min(self.y0, other.y0), max(self.x1, other.x1), max(self.y1, other.y1))

    def overlap(self, other: Box) -> Box | None:
        box = Box(max(self.x0, other.x0), max(self.y0, other.y0), min(self.x1, other.x1), min(self.y1, other.y1))
        return box if min(box.size) > 0 else None


def box_of(marked: np.ndarray) -> Box:
    """The box round an area that is known not to be empty."""
    box = Box.around(marked)
    assert box
    return box


def tiles(size: Size, side: int) -> list[Box]:
    """Boxes of equal size, none over `side`, that cover a picture."""
    xs, ys = (np.linspace(0, length, -(-length // side) + 1).astype(int).tolist() for length in size)
    return [Box(x0, y0, x1, y1) for y0, y1 in pairwise(ys) for x0, x1 in pairwise(xs)]


@dataclass(frozen=True, eq=False)
class Layer:
    """The drawn part of a canvas-sized layer, so that an edit costs its region and not the canvas."""

    box: Box  # on the canvas
    pixels: np.ndarray  # (h, w) bool for a mask or a sketch; (h, w, 4) uint8 for colours

    @classmethod
    def trimmed(cls, pixels: np.ndarray, origin: tuple[int, int] = (0, 0)) -> Layer | None:
        """The layer whose top left corner lies at `origin`, or None if nothing is drawn."""
        box = Box.around(pixels if pixels.ndim == 2 else pixels[..., 3])
        return box and cls(box.moved(*origin), pixels[box.slices].copy())

    def within(self, box: Box) -> np.ndarray:
        """The layer as seen through `box`, empty where nothing is drawn."""
        seen = np.zeros((*box.size[::-1], *self.pixels.shape[2:]), self.pixels.dtype)
        if shared := box.overlap(self.box):
            seen[shared.relative_to(box).slices] = self.pixels[shared.relative_to(self.box).slices]
        return seen
