"""Whatever is drawn, at whatever size, gives a well-formed lay-in, None, or a clear error."""

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

from paintflow_core.edit import Edit
from paintflow_core.errors import PaintFlowError
from paintflow_core.geometry import Box, Layer
from paintflow_core.layin import lay_in, scale
from paintflow_core.region import unless_astray
from tests.layin.drawings import beast, region

SIZES = [(1, 1), (8, 8), (3, 90), (700, 12), (97, 61), (200, 160)]


def scribble(rng, size):
    marks = np.zeros(size[::-1], np.uint8)
    points = (rng.random((rng.choice([1, 2, 5, 40]), 2)) * size).astype(np.int32)
    marks[points[0, 1], points[0, 0]] = 1
    if rng.random() < 0.12:
        return marks >= 0
    if rng.random() < 0.3:
        return cv2.fillPoly(marks, [points], 1) > 0
    return cv2.polylines(marks, [points], rng.random() < 0.5, 1, int(rng.choice([1, 3, 25]))) > 0


@pytest.mark.parametrize("seed", range(45))
def test_any_input(seed, monkeypatch):
    monkeypatch.setattr(scale, "MOST_PIXELS", 3000 if seed % 2 else scale.MOST_PIXELS)
    rng = np.random.default_rng(seed)

    def one(*choices):
        return choices[rng.integers(len(choices))]

    size, reference_size = one(*SIZES), one(*SIZES)
    mask, canvas = scribble(rng, size), cv2.resize(data.astronaut(), size)
    colours = np.uint8(scribble(rng, size)[..., None] * rng.integers(1, 256, 4))
    layers = one(None, scribble(rng, size)), one(None, None, colours)
    kept = (unless_astray(None if a is None else Layer.trimmed(a), Layer.trimmed(mask), size) for a in layers)
    place = region(mask, *(layer and layer.within(Box(0, 0, *size)) for layer in kept), canvas, rng.random() < 0.2)
    reference = one(None, None, beast(), Image.fromarray(data.coffee()))
    marked = scribble(rng, reference_size)
    edit = Edit(
        reference=reference and reference.resize(reference_size),
        selection=reference and one(None, marked, Box.around(marked)),
        prompt=one("", "", "sky and sea", "a cat 🐈", "red " * 500),
    )
    try:
        laid = lay_in(place, edit)
    except PaintFlowError as error:
        assert "blank" in str(error) or "inside the mask" in str(error)
        return
    if laid is None:
        assert reference is None
        return
    assert (laid.colour.shape, laid.colour.dtype) == (canvas.shape, np.uint8)
    assert laid.alpha.shape == mask.shape
    assert laid.alpha.dtype in (np.float32, bool)
    assert laid.alpha.min() >= 0
    assert 0 < laid.alpha.max() <= 1
    assert not laid.alpha[~mask].any()
