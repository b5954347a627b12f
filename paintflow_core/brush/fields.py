"""Pictures as float32 fields: their slopes, and the direction in which the paint should run."""

from __future__ import annotations

from typing import SupportsFloat

import cv2
import numpy as np

from paintflow_core.geometry import Size
from paintflow_core.pixels import blur, bumps, ramp

# OpenCV's 8-bit CIELAB is the real thing times the gain, plus the offset.
EIGHT_BIT_GAIN, EIGHT_BIT_OFFSET = np.array([[2.55, 1, 1], [0, 128, 128]], np.float32)


def to_eight_bit(lab: np.ndarray) -> np.ndarray:
    """CIELAB in the units of OpenCV's 8-bit form, still as floats."""
    return cv2.transform(lab, np.column_stack([np.diag(EIGHT_BIT_GAIN), EIGHT_BIT_OFFSET]))


def magnitude(field: np.ndarray) -> np.ndarray:
    """The length of each pixel's vector."""
    return np.sqrt(np.einsum("...i,...i", field, field))


def grade(value: SupportsFloat, low: float, high: float) -> float:
    """The `ramp` of one number."""
    return float(ramp(np.array(float(value)), low, high))


def noise(size: Size, sigma: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise of unit variance, with features about 2 * `sigma` across."""
    return bumps(size, (size[0] / (2 * sigma), size[1] / (2 * sigma)), rng) * np.float32(1.15)


def slopes(field: np.ndarray) -> list[np.ndarray]:
    """The change from one pixel to the next, across and down."""
    return [cv2.Scharr(field, cv2.CV_32F, *order, scale=1 / 32) for order in ((1, 0), (0, 1))]


def structure(field: np.ndarray, sigma: float) -> np.ndarray:
    """The structure tensor as (h, w, 3): the edges' direction as a vector of twice its angle, and their energy."""
    dx, dy = slopes(field)
    xx, yy, xy = dx * dx, dy * dy, dx * dy
    if field.ndim == 3:
        xx, yy, xy = (cv2.transform(each, np.ones((1, field.shape[2]))) for each in (xx, yy, xy))
    return blur(cv2.merge([yy - xx, -2 * xy, xx + yy]), sigma)


def heading(tensor: np.ndarray) -> np.ndarray:
    """The angle along the edges of a structure tensor, in radians."""
    return np.arctan2(tensor[..., 1], tensor[..., 0]) / 2


def coherence(tensor: np.ndarray) -> np.ndarray:
    """From 0, where the edges run every way, to 1, where they all run alike."""
    return magnitude(tensor[..., :2]) / (tensor[..., 2] + 1e-6)
