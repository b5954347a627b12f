"""Mixing a subject's colours from a painter's palette, in that painting's light."""

from __future__ import annotations

import cv2
import numpy as np

from paintflow_core.brush.fields import magnitude
from paintflow_core.pixels import ramp

STEPS = 11  # along each axis of the table of colours


def toned(colour: np.ndarray, inside: np.ndarray, palette: np.ndarray, amount: float) -> np.ndarray:
    """The CIELAB picture `colour`, whose subject is `inside`, moved towards `palette` by an `amount` from 0 to 1."""
    own = colour[inside][:: max(1, np.count_nonzero(inside) // 4000)]
    low, high = colour.min(axis=(0, 1)) - 1, colour.max(axis=(0, 1)) + 1
    table = np.stack(np.meshgrid(*np.linspace(low, high, STEPS).T, indexing="ij"), axis=-1).reshape(-1, 3)
    mixed = from_palette(_in_light(table, own, palette, amount), palette, amount)
    # Opposite hues mix to mud, which no painter would use: a colour may turn, but keeps most of its strength.
    strength = magnitude(table[:, 1:])
    hue = table[:, 1:] / (strength[:, None] + 1e-6)
    least = np.minimum((1 - 0.55 * amount) * strength, np.percentile(magnitude(palette[:, 1:]), 99))
    lacking = np.maximum(least - (mixed[:, 1:] * hue).sum(axis=1), 0) * ramp(strength, 6, 18)
    mixed[:, 1:] += lacking[:, None] * hue
    return colour + _looked_up((mixed - table).astype(np.float32), (colour - low) / (high - low) * (STEPS - 1))


def _in_light(colours: np.ndarray, own: np.ndarray, palette: np.ndarray, amount: float) -> np.ndarray:
    """No darker than the painting's darks, as in its haze, no lighter than its lights, and tinted as they are."""
    black, white = np.percentile(palette[:, 0], [0.5, 99.7])
    darkest, lightest = np.percentile(own[:, 0], [1, 99]) + np.array([-1, 1])
    reach = min(1.0, 1.7 * amount)
    lift, drop = reach * max(black - darkest, 0), 0.9 * reach * max(lightest - white, 0)
    # The subject keeps much of its own range, even if its other end then has to follow the one that moved.
    gain = max(0.45, 1 - (lift + drop) / (lightest - darkest))
    share = (drop + 1e-6) / (lift + drop + 2e-6)
    anchor = darkest + share * (lightest - darkest)
    lightness = anchor + lift * (1 - share) - drop * share + (colours[:, 0] - anchor) * gain

    vivid, own_vivid = (np.percentile(magnitude(some[:, 1:]), 90) + 5 for some in (palette, own))
    chroma = colours[:, 1:] * np.clip(vivid / own_vivid, 0.6, 1.7) ** amount
    alike = np.exp(-((lightness[:, None] - palette[:, 0]) ** 2) / 200) + 1e-9
    cast = np.einsum("ij,jk", alike, palette[:, 1:]) / alike.sum(axis=1, keepdims=True)
    return np.column_stack([lightness, chroma * (1 - 0.2 * amount) + 0.6 * amount * cast])


def from_palette(colours: np.ndarray, palette: np.ndarray, amount: float) -> np.ndarray:
    """Each colour drawn to the nearest that the painter used, but less so if there is none like it."""
    apart = sum(weight * (colours[:, None, c] - palette[:, c]) ** 2 for c, weight in enumerate((2.25, 1, 1)))
    nearness = np.square(np.square(60 / (apart + 60)))
    move = np.einsum("ij,jk", nearness, palette) / nearness.sum(axis=1, keepdims=True) - colours
    return colours + amount * move * np.sqrt(30 / (30 + magnitude(move)))[:, None]


def _looked_up(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Trilinear interpolation, with the table's planes of lightness laid one above another as a picture."""
    planes, plane = table.reshape(STEPS * STEPS, STEPS, 3), np.floor(places[..., 0])
    x, y = np.ascontiguousarray(places[..., 2]), plane * STEPS + places[..., 1]
    darker, lighter = (cv2.remap(planes, x, rows, cv2.INTER_LINEAR) for rows in (y, y + STEPS))
    return darker + (lighter - darker) * (places[..., 0] - plane)[..., None]
