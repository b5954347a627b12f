"""The shipped weights, which also stand for every weights folder that an earlier release wrote."""

import socket

import numpy as np
import pytest
from PIL import Image

from paintflow_core import Edit, PaintFlow
from paintflow_core.edit import Settings
from paintflow_core.folders import weights_folder
from paintflow_core.training.views import outline

MINIATURE = weights_folder() / "miniature"
Y, X = np.indices((64, 64)) - 31.5
WIDE, TALL = np.hypot(X / 22, Y / 10) < 1, np.hypot(X / 10, Y / 22) < 1
RED, BLUE = (200, 35, 35), (45, 90, 205)


@pytest.fixture(scope="module")
def paint():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket.socket, "connect", lambda *_: pytest.fail("The miniature must load offline."))
        flow = PaintFlow.load(MINIATURE)

    def paint(shape, colour):
        canvas = np.random.default_rng(0).normal((110, 120, 90), 4, (64, 64, 3)).astype(np.uint8)
        reference = Image.fromarray(np.uint8((np.hypot(X, Y) < 30)[..., None] * (*colour, 255)))
        mask, settings = np.maximum(abs(X), abs(Y)) < 26, Settings(steps=10, style_strength=0)
        edit = Edit(mask, outline(shape), reference=reference, settings=settings)
        return np.asarray(flow.paint(canvas, edit).image, float)

    return paint


def test_it_is_under_20_megabytes():
    assert sum(path.stat().st_size for path in MINIATURE.rglob("*")) < 20e6


@pytest.mark.parametrize(("shape", "other"), [(WIDE, TALL), (TALL, WIDE)])
def test_it_follows_the_sketch(paint, shape, other):
    redness = paint(shape, RED) @ (1, -0.5, -0.5)
    assert redness[shape & ~other].mean() > redness[other & ~shape].mean() + 25


def test_it_follows_the_references_colour(paint):
    assert [paint(WIDE, colour)[WIDE].mean(axis=0).argmax() for colour in (RED, BLUE)] == [0, 2]
