"""Pictures as float32 fields: CIELAB colour, blurs, and the direction in which the paint should run."""

from __future__ import annotations

import cv2
import numpy as np

from paintflow_core.geometry import Size


def to_lab(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(rgb.astype(np.float32) * np.float32(1 / 255), cv2.COLOR_RGB2Lab)


def to_rgb(lab: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(cv2.cvtColor(np.ascontiguousarray(lab, np.float32), cv2.COLOR_Lab2RGB), alpha=255)


def size_of(field: np.ndarray) -> Size:
    return field.shape[1], field.shape[0]


def scaled(size: Size, factor: float) -> Size:
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def resized(field: np.ndarray, size: Size) -> np.ndarray:
    if size == size_of(field):
        return field
    return cv2.resize(field, size, interpolation=cv2.INTER_AREA if size[0] < field.shape[1] else cv2.INTER_LINEAR)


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


def ramp(field: np.ndarray, low: float, high: float) -> np.ndarray:
    """0 at `low`, 1 at `high`, and smooth between."""
    t = np.clip((field - np.float32(low)) / np.float32(high - low), 0, 1)
    return t * t * (3 - 2 * t)


def depth(inside: np.ndarray) -> np.ndarray:
    """How far each pixel of `inside` lies from the nearest one outside. The array's border is no edge."""
    far = cv2.distanceTransform(inside.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    return np.minimum(far, sum(inside.shape))


def noise(size: Size, sigma: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise of unit variance, with features about 2 * `sigma` across."""
    knots = rng.standard_normal([int(side / (2 * sigma)) + 2 for side in size[::-1]], np.float32)
    return cv2.resize(knots, size, interpolation=cv2.INTER_CUBIC) * np.float32(1.15)


def structure(field: np.ndarray, sigma: float) -> np.ndarray:
    """The structure tensor as (h, w, 3): the edges' direction as a vector of twice its angle, and their energy."""
    planes = field.reshape(*field.shape[:2], -1)
    dx, dy = (
        cv2.Scharr(planes, cv2.CV_32F, *order, scale=1 / 32).reshape(planes.shape) for order in ((1, 0), (0, 1))
    )
    xx, yy, xy = (np.einsum("...i,...i", a, b) for a, b in ((dx, dx), (dy, dy), (dx, dy)))
    return blur(cv2.merge([yy - xx, -2 * xy, xx + yy]), sigma)


def heading(tensor: np.ndarray) -> np.ndarray:
    """The angle along the edges of a structure tensor, in radians."""
    return np.arctan2(tensor[..., 1], tensor[..., 0]) / 2
