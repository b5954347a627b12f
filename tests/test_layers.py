import io

import numpy as np
import pytest
from PIL import Image, ImageOps
from scipy import ndimage

from paintflow_core import PaintFlowError
from paintflow_core.geometry import Box, Layer
from paintflow_core.layers import read_colours, read_mask, read_selection, read_sketch
from tests.pictures import ellipse

SIZE = (401, 300)
WHOLE = Box(0, 0, *SIZE)
MASK = ellipse(SIZE, (100, 60, 300, 220))
SKETCH = ellipse(SIZE, (100, 60, 300, 220), outline=4)


def jpeg(picture):
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=40)
    return file


def on_transparency(marks, colour, opacity=1.0):
    picture = Image.new("RGBA", marks.size, colour)
    picture.putalpha(marks.point(lambda level: round(level * opacity)))
    return picture


def on_paper(marks):
    """Faint pencil on grainy paper, with a shadow across it that is far darker than the pencil."""
    light = np.linspace(110, 225, marks.width)
    grain = np.random.default_rng(0).normal(0, 4, marks.size[::-1])
    grey = light * (1 - 0.3 * np.asarray(marks) / 255) + grain
    return Image.fromarray((grey[..., None] * (1, 0.95, 0.85)).astype(np.uint8))


AS_PEOPLE_SAVE_THEM = {
    "one bit": lambda marks: marks.convert("1"),
    "bools": lambda marks: np.asarray(marks) > 0,
    "labels": lambda marks: np.asarray(marks) // 255,
    "grey": lambda marks: marks.point(lambda level: level // 3),
    "red on black": lambda marks: ImageOps.colorize(marks, "black", "red"),
    "jpeg": jpeg,
    "opaque RGBA": lambda marks: marks.convert("RGBA"),
    "black on transparency": lambda marks: on_transparency(marks, "black"),
    "a see-through overlay": lambda marks: on_transparency(marks, "red", 0.3),
    "half size": lambda marks: marks.resize((200, 150)),
    "three times the size": lambda marks: marks.resize((1203, 900)),
}
SKETCHES_ONLY = {
    "dark on light": ImageOps.invert,
    "dark on light, jpeg": lambda marks: jpeg(ImageOps.invert(marks)),
    "yellow on white": lambda marks: ImageOps.colorize(marks, "white", "yellow"),
    "pencil": on_paper,
    "pencil, photographed": lambda marks: jpeg(on_paper(marks.resize((2005, 1500)))),
    "chalk": lambda marks: ImageOps.invert(on_paper(marks)),
}


def assert_same_marks(layer, expected):
    found, wanted = layer.within(WHOLE), np.asarray(expected) > 0
    assert not (found & ~ndimage.binary_dilation(wanted, iterations=3)).any()
    assert not (wanted & ~ndimage.binary_dilation(found, iterations=2)).any()


@pytest.mark.parametrize("form", AS_PEOPLE_SAVE_THEM)
def test_a_mask_is_the_same_however_it_was_saved(form):
    assert_same_marks(read_mask(AS_PEOPLE_SAVE_THEM[form](MASK), SIZE), MASK)


@pytest.mark.parametrize("form", AS_PEOPLE_SAVE_THEM | SKETCHES_ONLY)
def test_a_sketch_is_the_same_however_it_was_drawn(form):
    assert_same_marks(read_sketch((AS_PEOPLE_SAVE_THEM | SKETCHES_ONLY)[form](SKETCH), SIZE), SKETCH)


def test_white_means_repaint_even_when_most_of_the_mask_is_white():
    assert np.array_equal(read_mask(ImageOps.invert(MASK), SIZE).within(WHOLE), np.asarray(MASK) == 0)
    assert read_mask(Image.new("RGB", SIZE, "white"), SIZE).pixels.all()


def test_a_white_on_black_mask_with_a_transparent_margin_is_read_by_its_white():
    picture = MASK.convert("RGBA")
    picture.paste((0, 0, 0, 0), (0, 0, 40, 300))
    assert_same_marks(read_mask(picture, SIZE), MASK)


@pytest.mark.parametrize("empty", [Image.new("L", SIZE), Image.new("RGBA", SIZE, (255, 255, 255, 0))])
def test_nothing_drawn_is_no_layer(empty):
    assert read_mask(empty, SIZE) is None
    assert read_sketch(empty, SIZE) is None


def test_blank_paper_is_no_sketch():
    assert read_sketch(jpeg(on_paper(Image.new("L", SIZE))), SIZE) is None


def test_a_hairline_survives_shrinking():
    hairline = ellipse((2406, 1800), (600, 360, 1800, 1320), outline=1)
    assert_same_marks(read_sketch(hairline, SIZE), ellipse(SIZE, (100, 60, 300, 220), outline=1))


@pytest.mark.parametrize("read", [read_mask, read_sketch, read_colours])
def test_a_layer_of_another_shape_is_refused(read):
    with pytest.raises(PaintFlowError, match="is 300x401, which is not the shape of the 401x300 canvas"):
        read(Image.new("L", (300, 401)), SIZE)


@pytest.mark.parametrize("picture", [on_transparency(MASK, "blue"), ImageOps.colorize(MASK, "white", "blue")])
def test_colours_on_transparency_or_on_white(picture):
    colours = read_colours(picture, SIZE).within(WHOLE)
    assert colours[140, 200].tolist() == [0, 0, 255, 255]
    assert np.array_equal(colours[..., 3], np.asarray(MASK))


def test_a_layer_that_runs_off_the_canvas_is_clipped():
    assert read_mask(Layer(Box(-5, 290, 10, 310), np.ones((20, 15), bool)), SIZE).box == Box(0, 290, 10, 300)


def test_a_selection_is_a_box_drawn_from_any_corner_or_a_mask():
    assert read_selection((500, 200, 30, 20), SIZE) == Box(30, 20, 401, 200)
    assert np.array_equal(read_selection(MASK, SIZE), np.asarray(MASK) > 0)
    with pytest.raises(PaintFlowError, match="covers nothing of the 401x300 reference"):
        read_selection((500, 0, 600, 50), SIZE)
