"""Pictures as float32 fields: CIELAB colour, blurs, and the direction in which the paint should run."""

from __future__ import annotations

from typing import SupportsFloat

import cv2
import numpy as np

from paintflow_core.geometry import Box, Size
from paintflow_core.pixels import ramp, size_of

# OpenCV's 8-bit CIELAB is the real thing times the gain, plus the offset.
EIGHT_BIT_GAIN, EIGHT_BIT_OFFSET = np.array([[2.55, 1, 1], [0, 128, 128]], np.float32)


def to_lab(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(rgb.astype(np.float32) * np.float32(1 / 255), cv2.COLOR_RGB2Lab)


def to_rgb(lab: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(cv2.cvtColor(np.ascontiguousarray(lab, np.float32), cv2.COLOR_Lab2RGB), alpha=255)


def to_eight_bit(lab: np.ndarray) -> np.ndarray:
    """CIELAB in the units of OpenCV's 8-bit form, still as floats."""
    return cv2.transform(lab, np.column_stack([np.diag(EIGHT_BIT_GAIN), EIGHT_BIT_OFFSET]))


def blur(field: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur whose cost does not grow with `sigma`."""
    field = field.astype(np.float32, copy=False)
    if sigma > 4 and min(size_of(field)) > 8:
        half = blur(cv2.pyrDown(field), np.sqrt(sigma**2 - 2) / 2)
        return cv2.pyrUp(half, dstsize=size_of(field))
    reach = 2 * min(int(3 * sigma + 1), 4 * max(size_of(field))) + 1
    return cv2.GaussianBlur(field, (reach, reach), max(sigma, 0.01), borderType=cv2.BORDER_REFLECT)


def blur_within(field: np.ndarray, where: np.ndarray, sigma: float) -> np.ndarray:
    """The local mean of `field` over `where` alone."""
    weight = where.astype(np.float32) + 1e-6
    total = blur(weight, sigma)
    if field.ndim == 3:
        weight, total = weight[..., None], total[..., None]
    return blur(field * weight, sigma) / total


def magnitude(field: np.ndarray) -> np.ndarray:
    """The length of each pixel's vector."""
    return np.sqrt(np.einsum("...i,...i", field, field))


def grade(value: SupportsFloat, low: float, high: float) -> float:
    """The `ramp` of one number."""
    return float(ramp(np.array(float(value)), low, high))


def noise(size: Size, sigma: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise of unit variance, with features about 2 * `sigma` across."""
    knots = rng.standard_normal([int(side / (2 * sigma)) + 2 for side in size[::-1]], np.float32)
    return cv2.resize(knots, size, interpolation=cv2.INTER_CUBIC) * np.float32(1.15)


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


def extended(field: np.ndarray, known: np.ndarray) -> np.ndarray:
    """An (h, w, c) field carried smoothly on from where it is `known`, a weight from 0 to 1, to everywhere else."""
    weight = known.astype(np.float32)
    if weight.min() >= 1 or weight.size == 1:
        return field
    total = cv2.pyrDown(weight)
    coarse = np.atleast_3d(cv2.pyrDown(field * weight[..., None])) / np.maximum(total, 1e-6)[..., None]
    beyond = cv2.resize(extended(coarse, np.minimum(4 * total, 1)), size_of(field)).reshape(field.shape)
    return beyond + (field - beyond) * weight[..., None]


def seen_through(
    field: np.ndarray, box: Box, whole: tuple[float, float], border: int = cv2.BORDER_REPLICATE
) -> np.ndarray:
    """`box` of `field` as it would be if resized to `whole`."""
    zoom = np.divide(whole, size_of(field))
    x, y = (np.add(box[:2], 0.5) / zoom - 0.5).tolist()
    back = np.array([[1 / zoom[0], 0, x], [0, 1 / zoom[1], y]])
    return cv2.warpAffine(field, back, box.size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=border)
