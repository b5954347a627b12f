"""Stage 4 of an edit."""

from __future__ import annotations

import numpy as np

from paintflow_core.brush.fields import size_of, to_lab, to_rgb
from paintflow_core.brush.focus import find_focus
from paintflow_core.brush.manners import NAMED
from paintflow_core.brush.photo import stylize
from paintflow_core.brush.planning import Motif, plan_strokes
from paintflow_core.brush.render import render_paint
from paintflow_core.edit import Settings
from paintflow_core.stages import LayIn, Region, Report, unreported


def paint_in(region: Region, lay_in: LayIn, settings: Settings, seed: int, report: Report = unreported) -> np.ndarray:
    """The region with the lay-in painted in the canvas's hand, as uint8 RGB."""
    alpha = lay_in.alpha[..., None]
    if lay_in.kind == "fill":
        return np.rint(lay_in.colour * alpha + region.canvas * (1 - alpha)).astype(np.uint8)
    colour, picture = to_lab(lay_in.colour), region.canvas.copy()
    motif = Motif(colour, lay_in.alpha, find_focus(colour, 1))
    manner = NAMED[settings.manner or lay_in.manner or "classic"]
    plan = plan_strokes(motif, manner, 1.0, np.random.default_rng(seed), report)
    for box, paint in render_paint(plan, size_of(picture)):
        cover = paint[..., 3:]
        picture[box.slices] = np.rint(to_rgb(paint[..., :3]) * cover + picture[box.slices] * (1 - cover))
    return picture


def resurface(region: Region, picture: np.ndarray, amount: float, enlargement: float, seed: int) -> np.ndarray:
    painted = np.asarray(stylize(picture, seed=seed))
    return np.rint(picture + amount * (painted - picture.astype(np.float32))).astype(np.uint8)


def warm_up() -> None:
    """Compile the kernels, or load them from the disk cache."""
    stylize(np.zeros((16, 16, 3), np.uint8))
