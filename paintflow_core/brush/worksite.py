"""The part of a region that is worked on: planned small, then rendered at the canvas's own resolution."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from paintflow_core.brush.fields import magnitude
from paintflow_core.brush.hand import Hand, read_hand, unit_of
from paintflow_core.brush.rendering import APRON, render_tiles
from paintflow_core.brush.strokes import Plan
from paintflow_core.geometry import Box, Size, box_of, scaled
from paintflow_core.pixels import blur, resized, seen_through, size_of, to_lab, to_rgb
from paintflow_core.stages import Region, Report

DETAIL = 320  # however fine the scan, a small mask is planned at this many pixels, or at its own size
LEAST_REGION = 150  # in the hand's units: a smaller region of a fine scan is read more closely, as if it were this

# Takes a box of the site, the old paint there (CIELAB) and the new (CIELAB and cover). Gives the CIELAB that results.
Merge = Callable[[Box, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Site:
    region: Region
    box: Box  # on the region
    size: Size  # of the plan
    hand: Hand | None  # None where there is too little paint to read
    unit: float  # one pixel of a painting of the usual size, in the plan's

    @classmethod
    def of(cls, region: Region) -> Site:
        masked = box_of(region.mask)
        unit = min(unit_of(region.canvas_size), max(1, region.box.side / LEAST_REGION))
        scale = min(1, max(1 / unit, DETAIL / masked.side))
        box = masked.grown(min(round(6 * unit), masked.side), size_of(region.mask))
        hand = read_hand(region.canvas, region.context, unit, scale)
        return cls(region, box, scaled(box.size, scale), hand, hand.unit if hand else unit * scale)

    @property
    def zoom(self) -> float:
        """The canvas's pixels to one of the plan's."""
        return self.box.side / max(self.size)

    @property
    def pixel(self) -> float:
        """The canvas's pixels to one of the usual size."""
        return self.unit * self.zoom

    def share(self, where: np.ndarray) -> np.ndarray:
        """A mask or an alpha of the region, from 0 to 1 in the plan's pixels."""
        return resized(where[self.box.slices], self.size)

    def colour(self, rgb: np.ndarray) -> np.ndarray:
        """A picture of the region, as CIELAB in the plan's pixels."""
        return to_lab(resized(rgb[self.box.slices], self.size))

    def enlarged(self, field: np.ndarray, box: Box) -> np.ndarray:
        """A field in the plan's pixels, on `box` of the site in the canvas's."""
        return seen_through(field, box, self.box.size)

    def relief(self, lab: np.ndarray) -> np.ndarray:
        """From -1 to 1: which strokes of some paint, at the canvas's resolution, stand out from their neighbours."""
        marks = blur(lab[..., 0], 0.9 * self.pixel) - blur(lab[..., 0], 3 * self.pixel)
        return np.tanh(marks / (0.3 + (self.hand.contrast if self.hand else 1)))

    def rendered(self, plan: Plan, onto: np.ndarray, merge: Merge, report: Report) -> np.ndarray:
        """A copy of `onto`, a picture of the region, with the plan merged into it inside the mask."""
        picture = onto.copy()
        before, after, mask = (whole[self.box.slices] for whole in (onto, picture, self.region.mask))

        def finish(tile: Box, around: Box, paint: np.ndarray) -> None:
            old, core = to_lab(before[around.slices]), tile.relative_to(around).slices
            new = merge(around, old, paint)[core]
            touched = mask[tile.slices] & (magnitude(new - old[core]) > 0.2)  # CIELAB and back is not quite exact
            np.copyto(after[tile.slices], to_rgb(new), where=touched[..., None])

        render_tiles(plan, self.box.size, round(APRON * self.pixel), finish, report, mask)
        return picture
