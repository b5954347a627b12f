"""Strokes as data."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from functools import cached_property

import numpy as np

from paintflow_core.brush.manners import Manner
from paintflow_core.geometry import Size

KNOTS = 8  # the most points on a stroke's spine

# The columns of a knot: its place, half the stroke's width there, the paint on the brush (CIELAB), and the paint
# that the brush has picked up on its way (CIELAB).
X, Y, RADIUS, LOADED, CARRIED, KNOT_COLUMNS = 0, 1, 2, 3, 6, 9
# The columns of a stroke's touch: which bristles it has, how thick its paint is and how soon it runs dry.
TUFT_U, TUFT_V, THICKNESS, DRYNESS, TOUCH_COLUMNS = 0, 1, 2, 3, 4


@dataclass(frozen=True, eq=False)
class Strokes:
    """Strokes in the order of painting."""

    knots: np.ndarray  # (n, KNOTS, KNOT_COLUMNS) float32; past its count a stroke repeats its last knot
    counts: np.ndarray  # (n,) int32
    touch: np.ndarray  # (n, TOUCH_COLUMNS) float32

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, which: slice | np.ndarray) -> Strokes:
        return Strokes(*(getattr(self, each.name)[which] for each in fields(self)))

    @classmethod
    def blank(cls, count: int = 0) -> Strokes:
        knots = np.zeros((count, KNOTS, KNOT_COLUMNS), np.float32)
        return cls(knots, np.full(count, KNOTS, np.int32), np.zeros((count, TOUCH_COLUMNS), np.float32))

    @classmethod
    def joined(cls, parts: list[Strokes]) -> Strokes:
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))

    @cached_property
    def bounds(self) -> np.ndarray:
        """(4, n): the left, top, right and bottom of a box round each stroke."""
        spines = np.ascontiguousarray(self.knots[..., :LOADED].transpose(1, 2, 0))  # much quicker to reduce
        low, high = spines.min(axis=0), spines.max(axis=0)
        reach = 1.6 * high[RADIUS] + 2
        return np.vstack([low[:RADIUS] - reach, high[:RADIUS] + reach])


@dataclass(frozen=True, eq=False)
class RibbonLayer:
    """Ribbons of one size, in the order of painting."""

    ribbons: np.ndarray  # (n, RIBBON_COLUMNS) float32
    length: float  # half a ribbon's
    radius: float  # half its width
    feather: float  # the share of that which is blended
    source_mean: np.ndarray  # the painting's local colour, which the ribbons leave behind; CIELAB of any size
    target_mean: np.ndarray  # the motif's, which they take on


@dataclass(frozen=True, eq=False)
class Borrowed:
    """A painter's own paint, laid over the drawn strokes."""

    paint: np.ndarray  # uint8 RGB
    size: Size  # the size of `paint` in the plan's pixels
    layers: list[RibbonLayer]
    motif: np.ndarray  # CIELAB: what is being painted
    latitude: float  # how far, in CIELAB, the ribbons may stray from that before they are drawn back
    drawn: np.ndarray  # from 0 to 1: where the drawn strokes stay in view, and borrow only the finest grain
    facets: float  # how much of the drawn strokes' flatness and relief shows through everywhere
    clean: float  # how far the drawn strokes are left just as they were drawn


@dataclass(frozen=True, eq=False)
class Plan:
    """A painting before it is rendered. It renders at any size, and replays stroke by stroke."""

    size: Size  # the strokes' coordinates are pixels of this size
    wash: np.ndarray  # (h, w, 4) float32 of any size: the thin first layer, as CIELAB and cover
    manner: Manner
    unit: float  # the length, in the plan's pixels, of one of the manner's
    strokes: Strokes = field(default_factory=Strokes.blank)
    borrowed: Borrowed | None = None
    accents: Strokes = field(default_factory=Strokes.blank)  # drawn last of all
