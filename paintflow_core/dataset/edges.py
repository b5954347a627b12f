"""Algorithm 1, line 5: a photograph's edges as strengths from 0 to 1, and the sketch that a threshold leaves."""

import cv2
import numpy as np

# Backgrounds have few strong edges, so the paper lowers their threshold.
THRESHOLDS = {"foreground": 0.4, "background": 0.2}
SHORTEST_LINE = 10  # pixels
_FULL_STRENGTH = 220  # the Sobel response that counts as 1, after a blur of one pixel


def canny(photo: np.ndarray) -> np.ndarray:
    """Thin edges in lightness or colour, once fine texture has been smoothed away."""
    blur = max(1.1, len(photo) / 320)
    smooth = cv2.GaussianBlur(cv2.medianBlur(photo, 5), (0, 0), blur)
    lab = cv2.cvtColor(smooth, cv2.COLOR_RGB2Lab)
    dx, dy = cv2.Sobel(lab, cv2.CV_16S, 1, 0), cv2.Sobel(lab, cv2.CV_16S, 0, 1)
    ridges = cv2.Canny(dx, dy, 10, 10, L2gradient=True) > 0
    return np.minimum(np.hypot(dx, dy, dtype=np.float32).max(axis=2) * blur / _FULL_STRENGTH, 1) * ridges


def binarise(strength: np.ndarray, threshold: float) -> np.ndarray:
    """The lines that reach `threshold`, each followed while it keeps half of that, and without specks."""
    count, lines = cv2.connectedComponents((strength >= threshold * 0.5).astype(np.uint8))
    reaches = np.bincount(lines[strength >= threshold], minlength=count) > 0
    return (reaches & (np.bincount(lines.ravel()) >= SHORTEST_LINE))[lines]
