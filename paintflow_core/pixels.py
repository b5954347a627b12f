"""Operations on arrays of pixels that every stage needs."""

import cv2
import numpy as np

from paintflow_core.geometry import Size


def size_of(picture: np.ndarray) -> Size:
    return picture.shape[1], picture.shape[0]


def scaled(size: Size, scale: float) -> Size:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def resized(picture: np.ndarray, size: Size) -> np.ndarray:
    """Averaged on the way down and smooth on the way up. A bool array comes back as coverage in [0, 1]."""
    if picture.dtype == bool:
        return resized(picture * np.uint8(255), size).astype(np.float32) / 255
    shrinking = size[0] * size[1] < picture.shape[0] * picture.shape[1]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def depth(inside: np.ndarray) -> np.ndarray:
    """How far each pixel of `inside` lies from the nearest one outside. The array's border is no edge."""
    far = cv2.distanceTransform(inside.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    return np.minimum(far, sum(inside.shape))


def ramp(field: np.ndarray, low: float, high: float) -> np.ndarray:
    """0 at `low`, 1 at `high`, and smooth between."""
    t = np.clip((field - np.float32(low)) / np.float32(high - low), 0, 1)
    return t * t * (3 - 2 * t)
