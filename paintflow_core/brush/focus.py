"""What a painter would finish with a small brush: faces, eyes, and thin parts."""

from __future__ import annotations

from functools import cache

import cv2
import numpy as np
from skimage import data, feature

from paintflow_core.brush.fields import blur, depth, magnitude, ramp, resized, scaled, size_of, structure

SEARCH_SIDE = 260  # faces are sought at this size, down to a tenth of it


def find_focus(colour: np.ndarray, unit: float) -> np.ndarray:
    """From 0 to 1 for each pixel of a CIELAB picture."""
    unit = max(unit, 0.9)
    tensor = structure(blur(colour[..., 0], 0.8 * unit), 2 * unit)
    corners = np.sqrt(np.maximum(tensor[..., 2] - magnitude(tensor[..., :2]), 0)) * unit
    # An eye stands alone in a calm face; a leaf among leaves does not.
    marks = ramp(corners / (blur(corners, 14 * unit) + 1), 1.05, 1.9)
    return np.maximum(np.minimum(1.6 * blur(marks, 2.5 * unit), 1), _faces(colour))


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
    for face in face_finder().detect_multi_scale(small[..., 0] / 100, 1.25, 1, (24, 24), (side, side), 3):
        half = face["width"] // 2
        cv2.ellipse(found, (face["c"] + half, face["r"] + half), (round(0.85 * half), half), 0, 0, 360, 1, cv2.FILLED)
    return resized(blur(found, 2), size)
