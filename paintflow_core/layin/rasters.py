"""Small operations on masks and pictures that every kind of lay-in needs."""

import cv2
import numpy as np

from paintflow_core.geometry import Box, Layer, Size
from paintflow_core.pixels import depth, resized, size_of

_LAB_ZERO, _LAB_UNIT = np.array([[0, 128, 128], [2.55, 1, 1]], np.float32)  # in OpenCV's eight bits


def blurred(picture: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(picture.astype(np.float32, copy=False), (0, 0), sigma)


def box_of(marked: np.ndarray) -> Box:
    """The box round an area that is known not to be empty."""
    box = Box.around(marked)
    assert box
    return box


def signed_depth(area: np.ndarray) -> np.ndarray:
    """Distance to the edge of `area`: positive inside, negative outside."""
    limit = max(area.shape)
    return np.where(area, np.minimum(depth(area), limit) - 0.5, 0.5 - np.minimum(depth(~area), limit))


def grown(area: np.ndarray, radius: float) -> np.ndarray:
    return depth(~area) <= radius


def closed(area: np.ndarray, radius: float) -> np.ndarray:
    return depth(grown(area, radius)) > radius


def overlap(one: np.ndarray, other: np.ndarray) -> float:
    return int(np.count_nonzero(one & other)) / max(int(np.count_nonzero(one | other)), 1)


def parts(area: np.ndarray, least: float = 0.0) -> list[np.ndarray]:
    """The connected parts, largest first, down to the share `least` of the largest."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(area.astype(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    return [labels == 1 + n for n in np.argsort(-areas, kind="stable") if areas[n] >= least * areas.max()]


def solid(area: np.ndarray) -> np.ndarray:
    """The area with its holes filled."""
    outside = np.pad(area, 1).astype(np.uint8)
    cv2.floodFill(outside, None, (0, 0), 2)
    return outside[1:-1, 1:-1] != 2


def lab(rgb: np.ndarray) -> np.ndarray:
    """float32 CIELAB, with lightness from 0 to 100."""
    eight_bit = cv2.cvtColor(np.ascontiguousarray(rgb), cv2.COLOR_RGB2Lab).astype(np.float32)
    return (eight_bit - _LAB_ZERO) / _LAB_UNIT


def rgb(lab: np.ndarray) -> np.ndarray:
    return to_bytes(lab * _LAB_UNIT + _LAB_ZERO, cv2.COLOR_Lab2RGB)


def to_bytes(values: np.ndarray, conversion: int | None = None) -> np.ndarray:
    rounded = np.clip(values + 0.5, 0, 255).astype(np.uint8)
    return rounded if conversion is None else cv2.cvtColor(rounded, conversion)


def bled(picture: np.ndarray, known: np.ndarray) -> np.ndarray:
    """float32 (h, w, channels): the picture where it is known, run on smoothly over the rest (push and pull)."""

    def spread(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
        if max(weight.shape) == 1:
            return values / np.maximum(weight, 1e-20)[..., None]
        half = (weight.shape[1] + 1) // 2, (weight.shape[0] + 1) // 2
        coarse = spread(resized(values, half).reshape(*half[::-1], -1), resized(weight, half))
        trust = np.minimum(weight * 4, 1)
        own = values * (trust / np.maximum(weight, 1e-20))[..., None]
        return own + resized(coarse, size_of(weight)).reshape(values.shape) * (1 - trust)[..., None]

    weight = known.astype(np.float32)
    return spread(picture.astype(np.float32) * weight[..., None], weight)


def noise(size: Size, cells: tuple[float, float], rng: np.random.Generator) -> np.ndarray:
    """float32 (h, w): smooth noise of about unit spread, with so many bumps across and down, and finer ones on top."""
    total = np.zeros(size[::-1], np.float32)
    for octave, weight in ((1, 0.9), (2.3, 0.5), (5.1, 0.28)):
        bumps = rng.standard_normal([int(n * octave) + 2 for n in cells[::-1]], np.float32)
        total += weight * cv2.resize(bumps, size, interpolation=cv2.INTER_CUBIC)
    return total


def laid(picture: np.ndarray, box: Box, size: Size) -> np.ndarray:
    """A picture of `box`, which may overhang, on an otherwise empty region of `size`."""
    return Layer(box, picture).within(Box(0, 0, *size))


def cropped(picture: np.ndarray, box: Box) -> np.ndarray:
    """The part of a picture in `box`, empty where that overhangs."""
    return Layer(Box(0, 0, *size_of(picture)), picture).within(box)


def over(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """uint8 RGBA over RGBA. Where both are clear, the colour is that of the nearer."""
    covers = top[..., 3:] / np.float32(255)
    shows = bottom[..., 3:] / np.float32(255) * (1 - covers)
    nearer = (depth(top[..., 3] == 0) <= depth(bottom[..., 3] == 0))[..., None]
    share = np.where(covers + shows > 0, covers / np.maximum(covers + shows, 1e-6), nearer)
    return to_bytes(np.dstack([share * top[..., :3] + (1 - share) * bottom[..., :3], 255 * (covers + shows)]))
