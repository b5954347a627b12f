"""Small operations on masks and pictures that every kind of lay-in needs."""

import cv2
import numpy as np

from paintflow_core.geometry import Box, Layer, Size
from paintflow_core.pixels import bumps, depth, size_of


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


def to_bytes(values: np.ndarray) -> np.ndarray:
    return np.clip(values + 0.5, 0, 255).astype(np.uint8)


def mottling(size: Size, cells: tuple[float, float], rng: np.random.Generator) -> np.ndarray:
    """float32 (h, w): smooth noise of about unit spread, with so many bumps across and down, and finer ones on top."""
    total = np.zeros(size[::-1], np.float32)
    for octave, weight in ((1, 0.9), (2.3, 0.5), (5.1, 0.28)):
        total += weight * bumps(size, (cells[0] * octave, cells[1] * octave), rng)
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
