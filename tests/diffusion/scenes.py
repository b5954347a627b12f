"""Small made-up inputs."""

from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from paintflow_core import Edit, Settings
from paintflow_core.geometry import Box
from paintflow_core.stages import Region


def blotches(size, seed=0, cells=6):
    """A smooth picture with different colours everywhere."""
    colours = np.random.default_rng(seed).integers(40, 216, (cells, cells, 3), np.uint8)
    return cv2.resize(colours, size, interpolation=cv2.INTER_LINEAR)


def marked(size, box):
    layer = np.zeros(size[::-1], bool)
    layer[Box(*box).slices] = True
    return layer


def ring(size, centre, radius, pen=1):
    return cv2.circle(np.zeros(size[::-1], np.uint8), centre, radius, 1, pen) > 0


def region_of(canvas, mask, sketch=None):
    size = mask.shape[::-1]
    return Region(Box(0, 0, *size), size, canvas, np.ones_like(mask), mask, sketch, None)


def cut_out(seed=1, side=48):
    alpha = ring((side, side), (side // 2, side // 2), side // 2 - 4, -1) * np.uint8(255)
    return Image.fromarray(np.dstack([blotches((side, side), seed), alpha]))


SIZE = (160, 128)
CANVAS = blotches(SIZE)
EDIT = Edit(
    mask=marked(SIZE, (60, 40, 110, 90)),
    sketch=ring(SIZE, (85, 65), 18),
    reference=cut_out(),
    prompt="a goose",
    seed=3,
    settings=Settings(preset="paper", steps=2, strength=1, brushwork=0),
)


def varied(edit=EDIT, **settings):
    return replace(edit, settings=replace(edit.settings, **settings))
