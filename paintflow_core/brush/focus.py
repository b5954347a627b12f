"""What a painter would finish with a small brush: faces, eyes, and thin parts."""

from __future__ import annotations

from functools import cache

import cv2
import numpy as np
from skimage import data, feature

from paintflow_core.brush.fields import magnitude, structure
from paintflow_core.geometry import scaled
from paintflow_core.pixels import blur, depth, ramp, resized, size_of

SEARCH_SIDE = 240  # faces are sought at this size, down to a tenth of it


def find_focus(colour: np.ndarray, unit: float) -> np.ndarray:
    """From 0 to 1 for each pixel of a CIELAB picture."""
    unit = max(unit, 0.9)
    tensor = structure(blur(colour[..., 0], 0.8 * unit), 2 * unit)
    corners = np.sqrt(np.maximum(tensor[..., 2] - magnitude(tensor[..., :2]), 0)) * unit
    # An eye stands alone in a calm face; a leaf among leaves does not.
    marks = ramp(corners / (blur(corners, 14 * unit) + 1), 1.05, 1.9)
    marks = np.maximum(1.6 * blur(marks, 2.5 * unit), 5 * blur(_dark_spots(colour[..., 0], 3.2 * unit), 4 * unit))
    return np.maximum(np.minimum(marks, 1), 0.9 * _faces(colour))


def _dark_spots(lightness: np.ndarray, sigma: float) -> np.ndarray:
    """Round, dark marks that are much stronger than any others near them, as eyes are even among feathers."""
    small = blur(resized(lightness, scaled(size_of(lightness), 1.6 / sigma)), 1.5)
    xx, yy, xy = (cv2.Sobel(small, cv2.CV_32F, *order, scale=0.25 * 1.6**2) for order in ((2, 0), (0, 2), (1, 1)))
    hollow = np.maximum((xx + yy) / 2 - np.hypot((xx - yy) / 2, xy), 0)
    return resized(ramp(hollow / (4 * blur(hollow, 9) + 1.2), 1, 1.8), size_of(lightness))


def thin_parts(alpha: np.ndarray) -> np.ndarray:
    """From 0 to 1: whatever stands out from the body. A head, high up, matters more than a leg."""
    inward = depth(alpha > 0.5)
    reach = 0.5 * float(inward.max())
    rows = np.cumsum(alpha.sum(axis=1, keepdims=True), axis=0) / alpha.sum()
    return ramp(depth(inward < reach), reach, 1.6 * reach + 1) * (0.6 + 0.4 * ramp(rows, 0.8, 0.5))


@cache
def face_finder() -> feature.Cascade:
    return feature.Cascade(data.lbp_frontal_face_cascade_filename())  # it comes inside scikit-image


def _faces(colour: np.ndarray) -> np.ndarray:
    size = size_of(colour)
    small = resized(colour, scaled(size, min(1, SEARCH_SIDE / np.sqrt(size[0] * size[1]))))
    found, side = np.zeros(small.shape[:2], np.float32), min(small.shape[:2])
    for face in face_finder().detect_multi_scale(small[..., 0] / 100, 1.3, 1, (24, 24), (side, side), 3):
        half = face["width"] // 2
        cv2.ellipse(found, (face["c"] + half, face["r"] + half), (round(0.85 * half), half), 0, 0, 360, 1, cv2.FILLED)
    return resized(blur(found, 2), size)
