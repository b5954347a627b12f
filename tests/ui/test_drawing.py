"""Marks into pixels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paintflow_core import Settings
from paintflow_core.geometry import Box, Layer
from paintflow_core.ui.studio.drawing import Drawing, Mark, rasterise
from paintflow_core.ui.studio.state import Draft

SIZE = (90, 70)
WHOLE = Box(0, 0, *SIZE)
coordinates = st.floats(-30, 120).map(lambda value: round(value, 2))


def rectangle(x0, y0, x1, y1, layer="mask", **more):
    return Mark(layer=layer, kind="area", points=((x0, y0), (x1, y0), (x1, y1), (x0, y1)), **more)


def pixels(*marks, name="mask"):
    layer = rasterise(marks, name, SIZE)
    return layer.within(WHOLE) if layer else np.zeros(SIZE[::-1], bool)


@given(*[st.integers(-20, 110)] * 4)
def test_a_rectangle_covers_exactly_its_pixels(x0, y0, x1, y1):
    x, y = np.meshgrid(*map(np.arange, SIZE))
    inside = (min(x0, x1) <= x) & (x < max(x0, x1)) & (min(y0, y1) <= y) & (y < max(y0, y1))
    assert np.array_equal(pixels(rectangle(x0, y0, x1, y1)), inside)


@given(*[coordinates] * 4, st.floats(0.5, 25))
def test_a_stroke_covers_what_lies_within_its_radius(x0, y0, x1, y1, radius):
    centres = np.dstack(np.meshgrid(*map(np.arange, SIZE))) + 0.5 - (x0, y0)
    along = np.array([x1 - x0, y1 - y0])
    share = np.clip(centres @ along / max(along @ along, 1e-9), 0, 1)
    distance = np.linalg.norm(centres - share[..., None] * along, axis=2)
    drawn = pixels(Mark(layer="mask", kind="stroke", points=((x0, y0, radius), (x1, y1, radius))))
    assert drawn[distance < radius - 1].all()
    assert not drawn[distance > radius + 1].any()


def test_the_finest_brush_leaves_a_dot():
    assert pixels(Mark(layer="mask", kind="stroke", points=((10.5, 20.5, 0.5),))).nonzero() == ([20], [10])


def test_a_layer_costs_its_box_and_not_the_canvas():
    layer = rasterise([rectangle(20_000, 100, 20_010, 120)], "mask", (10**6, 10**6))
    assert layer.box == Box(20_000, 100, 20_010, 120)


@pytest.mark.parametrize(
    ("kind", "box"), [("grow", Box(0, 15, 45, 55)), ("shrink", Box(0, 25, 35, 45)), ("invert", WHOLE), ("clear", None)]
)
def test_reshaping_a_mask_on_the_border(kind, box):
    assert Box.around(pixels(rectangle(0, 20, 40, 50), Mark(layer="mask", kind=kind, amount=5))) == box


def test_marks_act_in_order_and_on_their_own_layer():
    marks = [
        rectangle(0, 0, 30, 30),
        rectangle(0, 0, 30, 20, erase=True),
        rectangle(0, 0, 90, 70, "sketch", erase=True),
    ]
    assert Box.around(pixels(*marks)) == Box(0, 20, 30, 30)
    assert rasterise([*marks, rectangle(0, 0, 90, 70, erase=True)], "mask", SIZE) is None


def test_a_frame_masks_all_but_its_inside():
    inner = Box(10, 5, 90, 60)
    assert np.array_equal(pixels(Mark.of_frame(WHOLE, inner)), ~pixels(rectangle(*inner)))


def test_imported_colours_keep_their_pixels_and_can_be_painted_over():
    imported = Layer(Box(10, 10, 30, 20), np.full((10, 20, 4), (1, 2, 3, 200), np.uint8))
    marks = Mark.of_layer("colours", imported), rectangle(20, 0, 40, 40, "colours", colour="#ff8000")
    assert pixels(*marks, name="colours")[15, [5, 15, 25]].tolist() == [[0] * 4, [1, 2, 3, 200], [255, 128, 0, 255]]


def test_changes_that_arrive_twice_count_once():
    drawing, first, second = Drawing(), rectangle(0, 0, 5, 5), rectangle(5, 5, 9, 9)
    for mark in (first, second, first, second):
        drawing.add(mark)
    drawing.undo(second.id)
    drawing.undo(second.id)
    assert (drawing.marks, drawing.undone) == ([first], [second])


def test_a_draft_of_version_1_opens():
    """Never change this draft: every later release must read it."""
    stroke = {"id": "a-1", "layer": "sketch", "kind": "stroke", "points": [[10.5, 20.5, 0.5], [30.5, 20.5, 0.5]]}
    drawing = {"marks": [stroke], "undone": [{"id": "a-2", "layer": "sketch", "kind": "clear"}], "origin": [5, 0]}
    saved = {"version": 1, "drawing": drawing, "prompt": "a fox", "settings": {"steps": 9}, "box": [1, 2, 3, 4]}
    draft = Draft.model_validate(saved)
    assert Box.around(pixels(*draft.drawing.marks, name="sketch")) == Box(10, 20, 31, 21)
    assert (draft.prompt, draft.settings, draft.box) == ("a fox", Settings(steps=9), Box(1, 2, 3, 4))
