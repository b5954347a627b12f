"""Algorithm 1, line 9: the distortion D_r, the backgrounds' crops, and which segments are worth a sample."""

import cv2
import numpy as np

GROWTH = (3, 6)  # pixels
CROP_RATIO = 0.5  # of each side
AREA = (0.01, 0.9)  # of the picture: a smaller subject is a speck, and a larger one leaves no painting to match
MOST_BORDER = 1 / 3  # a segment along more of the picture's border is SAM taking the ground for the subject


def smooth_noise(size: int, cells: int, rng: np.random.Generator) -> np.ndarray:
    """A square of values from 0 to 1 that change over about `size / cells` pixels."""
    coarse = rng.uniform(-0.3, 1.3, (cells, cells)).astype(np.float32)
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC).clip(0, 1)


def distance_from(segment: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~segment).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def distort(segment: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """D_r: the segment grown by a margin that wanders between 3 and 6 pixels along its outline."""
    least, most = GROWTH
    margin = least + (most - least) * smooth_noise(len(segment), max(4, len(segment) // 12), rng)
    return distance_from(segment) <= margin


def background_crop(size: int, rng: np.random.Generator) -> np.ndarray:
    side = round(size * CROP_RATIO)
    x, y = rng.integers(0, size - side + 1, 2)
    segment = np.zeros((size, size), bool)
    segment[y : y + side, x : x + side] = True
    return segment


def usable(segment: np.ndarray) -> bool:
    border = np.concatenate([segment[0], segment[-1], segment[:, 0], segment[:, -1]])
    return bool(AREA[0] <= segment.mean() <= AREA[1] and border.mean() <= MOST_BORDER)
