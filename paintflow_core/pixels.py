"""Operations on arrays of pixels that every stage needs."""

import cv2
import numpy as np

from paintflow_core.geometry import Box, Size


def size_of(picture: np.ndarray) -> Size:
    return picture.shape[1], picture.shape[0]


def resized(picture: np.ndarray, size: Size, enlarging: int = cv2.INTER_LINEAR) -> np.ndarray:
    """Averaged on the way down and smooth on the way up. A bool array comes back as coverage in [0, 1]."""
    if picture.dtype == bool:
        return resized(picture * np.uint8(255), size).astype(np.float32) / 255
    shrinking = size[0] * size[1] < picture.shape[0] * picture.shape[1]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA if shrinking else enlarging)


def depth(inside: np.ndarray) -> np.ndarray:
    """How far each pixel of `inside` lies from the nearest one outside. The array's border is no edge."""
    far = cv2.distanceTransform(inside.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    return np.minimum(far, sum(inside.shape))


def ramp(field: np.ndarray, low: float, high: float) -> np.ndarray:
    """0 at `low`, 1 at `high`, and smooth between."""
    t = np.clip((field - np.float32(low)) / np.float32(high - low), 0, 1)
    return t * t * (3 - 2 * t)


def to_lab(rgb: np.ndarray) -> np.ndarray:
    """float32 CIELAB, with lightness from 0 to 100."""
    return cv2.cvtColor(rgb.astype(np.float32) * np.float32(1 / 255), cv2.COLOR_RGB2Lab)


def to_rgb(lab: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(cv2.cvtColor(np.ascontiguousarray(lab, np.float32), cv2.COLOR_Lab2RGB), alpha=255)


def blur(field: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur whose cost does not grow with `sigma`."""
    field = field.astype(np.float32, copy=False)
    if sigma > 4 and min(size_of(field)) > 8:
        half = blur(cv2.pyrDown(field), np.sqrt(sigma**2 - 2) / 2)
        return cv2.pyrUp(half, dstsize=size_of(field))
    reach = 2 * min(int(3 * sigma + 1), 4 * max(size_of(field))) + 1
    return cv2.GaussianBlur(field, (reach, reach), max(sigma, 0.01), borderType=cv2.BORDER_REFLECT)


def extended(field: np.ndarray, known: np.ndarray) -> np.ndarray:
    """An (h, w, c) field carried smoothly on from where it is `known`, a weight from 0 to 1, to everywhere else."""
    field, weight = field.astype(np.float32, copy=False), known.astype(np.float32)
    if weight.min() >= 1 or weight.size == 1:
        return field
    total = cv2.pyrDown(weight)
    coarse = np.atleast_3d(cv2.pyrDown(field * weight[..., None])) / np.maximum(total, 1e-6)[..., None]
    beyond = cv2.resize(extended(coarse, np.minimum(4 * total, 1)), size_of(field)).reshape(field.shape)
    return beyond + (field - beyond) * weight[..., None]


def bumps(size: Size, cells: tuple[float, float], rng: np.random.Generator) -> np.ndarray:
    """float32 (h, w): smooth noise with about so many bumps across and down."""
    knots = rng.standard_normal([int(count) + 2 for count in cells[::-1]], np.float32)
    return cv2.resize(knots, size, interpolation=cv2.INTER_CUBIC)


def seen_through(
    field: np.ndarray, box: Box, whole: tuple[float, float], border: int = cv2.BORDER_REPLICATE
) -> np.ndarray:
    """`box` of `field` as it would be if resized to `whole`."""
    zoom = np.divide(whole, size_of(field))
    x, y = (np.add(box[:2], 0.5) / zoom - 0.5).tolist()
    back = np.array([[1 / zoom[0], 0, x], [0, 1 / zoom[1], y]])
    return cv2.warpAffine(field, back, box.size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=border)
