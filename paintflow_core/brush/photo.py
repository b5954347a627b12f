"""Photograph to oil painting."""

from __future__ import annotations

import numpy as np
from PIL import Image

from paintflow_core import images
from paintflow_core.brush.fields import resized, scaled, to_lab
from paintflow_core.brush.focus import find_focus
from paintflow_core.brush.manners import NAMED
from paintflow_core.brush.planning import Motif, plan_strokes
from paintflow_core.brush.render import render
from paintflow_core.brush.strokes import Plan
from paintflow_core.edit import CONTROLS, SEED
from paintflow_core.images import Picture
from paintflow_core.stages import Report, unreported

PLANNED_PIXELS = 1_000_000


def plan_painting(
    photo: Picture, like: Picture | None = None, seed: int = 0, manner: str | None = None, report: Report = unreported
) -> Plan:
    SEED.check("seed", seed)
    CONTROLS["manner"].check("manner", manner or "classic")
    image = images.read_picture(photo, "photo")
    size = scaled(image.size, min(1, np.sqrt(PLANNED_PIXELS / (image.width * image.height))))
    colour = to_lab(resized(np.asarray(images.flatten(image)), size))
    hand = NAMED[manner or "classic"]
    unit = max(0.75, np.sqrt(size[0] * size[1]) / 512) ** 0.7
    focus = find_focus(colour, unit)
    colour[..., 1:] *= hand.chroma
    colour[..., 0] = 5 + 0.91 * colour[..., 0]
    motif = Motif(colour, np.ones(size[::-1], np.float32), focus)
    return plan_strokes(motif, hand, unit, np.random.default_rng(seed), report)


def stylize(
    photo: Picture, like: Picture | None = None, seed: int = 0, manner: str | None = None, report: Report = unreported
) -> Image.Image:
    """Paint `photo` in oils. The result keeps its size, transparency and colour profile."""
    image = images.read_picture(photo, "photo")
    painting = Image.fromarray(render(plan_painting(image, like, seed, manner), image.size, report))
    if image.mode == "RGBA":
        painting.putalpha(image.getchannel("A"))
    painting.info.update(image.info)
    return painting
