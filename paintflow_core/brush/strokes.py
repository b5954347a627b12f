"""Strokes as data."""

from __future__ import annotations

from dataclasses import dataclass, fields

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
        return Strokes(*(getattr(self, field.name)[which] for field in fields(self)))

    @classmethod
    def joined(cls, parts: list[Strokes]) -> Strokes:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def bounds(self) -> np.ndarray:
        """(n, 4): a box round each stroke."""
        places, reach = self.knots[..., :RADIUS], self.knots[..., RADIUS].max(axis=1, keepdims=True) * 2.5 + 2
        return np.hstack([places.min(axis=1) - reach, places.max(axis=1) + reach])


@dataclass(frozen=True, eq=False)
class Plan:
    """A painting before it is rendered. It renders at any size, and replays stroke by stroke."""

    size: Size  # the strokes' coordinates are pixels of this size
    wash: np.ndarray  # (h, w, 4) float32 of any size: the thin first layer, as CIELAB and cover
    strokes: Strokes
    manner: Manner
    unit: float  # the length, in the plan's pixels, of one of the manner's
