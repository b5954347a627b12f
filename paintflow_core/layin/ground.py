"""A ground: named colours brushed in from top to bottom."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from paintflow_core.geometry import Size, at_most
from paintflow_core.layin.rasters import mottling
from paintflow_core.layin.words import Colour
from paintflow_core.pixels import ramp, resized, to_rgb

SIDE = 512  # a ground has nothing finer than this can hold
MOST_BANDS = 8
# How much lighter each place is at its foot than at its top, and how much its tone varies.
LIGHT = {"sky": (13, 2.2), "water": (9, 3.0), "land": (-11, 3.2), None: (0, 2.2)}


def ground(colours: Sequence[Colour], size: Size, rng: np.random.Generator) -> np.ndarray:
    """uint8 RGB. Colours run into each other unevenly, except at a horizon, and none is flat."""
    small = at_most(size, SIDE)
    wide = min(small[0] / small[1], 6)
    down = np.linspace(0, 1, small[1], dtype=np.float32)[:, None]
    heights = np.array([{"sky": 1.4, "water": 0.85}.get(colour.place or "", 1) for colour in colours])
    edges = np.concatenate([[0], heights.cumsum() / heights.sum()]).astype(np.float32)
    picture = np.zeros((*small[::-1], 3), np.float32)
    for n, colour in enumerate(_in_one_light(colours)):
        top, height = edges[n], edges[n + 1] - edges[n]
        band = _band(colour, np.clip((down - top) / height, -0.2, 1.2), small, wide, rng)
        if n == 0:
            cover = np.ones(small[::-1], np.float32)
        else:
            waver, softness = _meeting(colours[n - 1], colour)
            line = (down - top) / height + waver * mottling(small, (1.5 * wide, 1), rng)
            line += 0.22 * softness * mottling(small, (2 * wide, 14), rng)
            cover = ramp(line, -softness, softness)
        picture += cover[..., None] * (band - picture)
    return resized(to_rgb(picture), size)


def _in_one_light(colours: Sequence[Colour]) -> list[Colour]:
    """Water mirrors the sky, and land is lit by it and greyer than its name."""
    sky = next((colour.lab for colour in reversed(colours) if colour.place == "sky"), None)
    lit = []
    for colour in colours:
        value = colour.lab * np.array([1, 0.78, 0.85] if colour.place == "land" else 1, np.float32)
        if sky is not None and colour.place in ("water", "land"):
            value[1:] += (0.35 if colour.place == "water" else 0.12) * (sky[1:] - value[1:])
            value *= min(1, 0.55 + sky[0] / 140)
        lit.append(replace(colour, lab=value))
    return lit


def _meeting(upper: Colour, lower: Colour) -> tuple[float, float]:
    """How much the line between two bands wavers, and how soft it is, in band heights."""
    if lower.place == "water" and upper.place != "water":
        return 0.002, 0.02
    if lower.place == "land":
        return 0.07, 0.04 if upper.place in ("sky", None) else 0.09
    return 0.08, 0.5


def _band(colour: Colour, down: np.ndarray, size: Size, wide: float, rng: np.random.Generator) -> np.ndarray:
    """One colour as a painter lays it: graded with distance, in long drifts, broken with its neighbours in hue."""
    rise, variety = LIGHT[colour.place]
    streaks = 26 if colour.place == "water" else 9
    tone = rise * (down - 0.5) + variety * mottling(size, (2.5 * wide, streaks), rng)
    band = np.empty((*size[::-1], 3), np.float32)
    band[..., 0] = colour.lab[0] + tone * min(1, 0.4 + colour.lab[0] / 60)
    strength = 1 - 0.02 * np.maximum(tone, 0)
    for axis, warming in ((1, 0.05), (2, 0.35)):
        band[..., axis] = colour.lab[axis] * strength + warming * tone + 2 * mottling(size, (3 * wide, streaks), rng)
    return band
