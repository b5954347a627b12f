"""Pictures for the lay-in's tests, drawn here so that their right answers are known."""

import cv2
import numpy as np
from PIL import Image
from skimage import data

from paintflow_core.geometry import Box
from paintflow_core.images import PRIMER
from paintflow_core.stages import Region

SIZE = 300
# A four-legged beast facing left, in a square of 100.
BEAST = np.array(
    [
        (2, 26),
        (14, 10),
        (22, 12),
        (34, 36),
        (82, 36),
        (92, 44),
        (92, 92),
        (84, 92),
        (80, 62),
        (44, 62),
        (40, 92),
        (32, 92),
        (28, 56),
        (18, 30),
        (6, 34),
    ]
)
RED, BROWN = (220, 30, 30), (120, 70, 30)


def area(points, size=SIZE):
    return cv2.fillPoly(np.zeros((size, size), np.uint8), [np.int32(points)], 1) > 0


def lines(*strokes, closed=False, width=3):
    return cv2.polylines(np.zeros((SIZE, SIZE), np.uint8), [np.int32(s) for s in strokes], closed, 1, width) > 0


def disc(x, y, radius):
    return np.hypot(*np.ogrid[-y : SIZE - y, -x : SIZE - x]) < radius


def ring(x, y, radius):
    return disc(x, y, radius + 1.5) & ~disc(x, y, radius - 1.5)


def freehand(points, seed=0):
    """The polygon as a hand draws it with a mouse: in four strokes that wobble and do not meet."""
    rng = np.random.default_rng(seed)
    sides = zip(points, np.roll(points, -1, axis=0), strict=True)
    path = np.concatenate([np.linspace(a, b, int(np.hypot(*(a - b)) / 4) + 1, endpoint=False) for a, b in sides])
    path += cv2.GaussianBlur(rng.normal(0, 2.5, path.shape), (1, 9), 0)
    return lines(*(stroke[3:] for stroke in np.array_split(np.roll(path, rng.integers(len(path)), axis=0), 4)))


def posed(points, degrees=0, mirrored=False, scale=2.0):
    angle = np.radians(degrees)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return (points - 50) * (-scale if mirrored else scale, scale) @ turn + SIZE / 2


def beast():
    """A cut-out with a red head, so that a test can tell which end went where."""
    pixels = np.zeros((SIZE, SIZE, 4), np.uint8)
    pixels[area(BEAST * 3)] = (*BROWN, 255)
    pixels[:100, :70, :3] = RED
    return Image.fromarray(pixels)


def meadow(size=SIZE):
    grass = data.grass()[:size, :size, None] / 255
    return np.uint8((60, 110, 50) + grass * 70)


def photograph(cut_out):
    """The cut-out standing in a meadow, and where it is."""
    photo = Image.fromarray(meadow(420))
    photo.paste(cut_out, (70, 50), cut_out)
    return photo, np.pad(np.asarray(cut_out)[..., 3] > 0, ((50, 70), (70, 50)))


def region(mask=None, sketch=None, colours=None, canvas=None, blank=False):
    mask = np.ones((SIZE, SIZE), bool) if mask is None else mask
    if canvas is None:
        canvas = np.full((*mask.shape, 3), PRIMER, np.uint8) if blank else meadow()
    size = mask.shape[::-1]
    return Region(Box(0, 0, *size), size, canvas, np.full(mask.shape, not blank), mask, sketch, colours)


def colour_layer(where, colour):
    return np.uint8(where[..., None] * np.array([*colour, 255]))


def overlap(one, other):
    return (one & other).sum() / (one | other).sum()


def where(laid, colour):
    """The (x, y) centre of the paint that is about this colour."""
    near = np.abs(laid.colour.astype(int) - colour).max(axis=2) < 40
    return np.argwhere(near & (laid.alpha > 0.5)).mean(axis=0)[::-1]
