"""Paintings and results for tests, with noise for paint."""

import numpy as np
from PIL import Image

from paintflow_core import Edit
from paintflow_core.geometry import Box, Layer
from paintflow_core.images import read_picture
from paintflow_core.stages import Result


def noise(size, seed=0, mode="RGB"):
    pixels = np.random.default_rng(seed).integers(0, 256, (*size[::-1], len(mode)), np.uint8)
    return Image.fromarray(pixels)


def result_on(canvas, box=(4, 4, 20, 16), seed=1, **inputs):
    """What the pipeline would return for a ragged mask in `box`."""
    canvas, box = read_picture(canvas), Box(*box)
    inside = np.random.default_rng(seed).random(box.size[::-1]) < 0.7
    inside[0, 0] = True
    patch = canvas.crop(box)
    patch.paste(noise(box.size, seed + 1000, canvas.mode), mask=Image.fromarray(inside))
    return Result(canvas, box, patch, Edit(mask=Layer(box, inside), seed=seed, **inputs), "brush", 0.5)


def paint(painting, box=(4, 4, 20, 16), seed=1, **inputs):
    """Proposes and confirms an edit, and returns the canvas that should come of it."""
    result = result_on(painting.current, box, seed, **inputs)
    painting.propose(result)
    painting.confirm()
    return result.image


def same(first, second):
    return np.array_equal(np.asarray(first), np.asarray(second))


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
