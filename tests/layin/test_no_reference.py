"""Shapes, fills and grounds."""

import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest
from skimage import data

from paintflow_core.edit import MANNERS, Edit
from paintflow_core.layin import lay_in
from paintflow_core.layin.words import read_words
from tests.layin.drawings import (
    BEAST,
    SIZE,
    area,
    colour_layer,
    disc,
    freehand,
    lines,
    meadow,
    overlap,
    posed,
    region,
    ring,
)


def strongest(laid, place):
    return "rgb"[laid.colour[place].mean(axis=0).argmax()]


def grain(picture, place):
    return (picture - cv2.GaussianBlur(picture.astype(np.float32), (0, 0), 2))[place].std()


def seaside():
    picture = meadow()
    picture[:140] = np.uint8((130, 170, 215) + data.gravel()[:140, :SIZE, None] / 12)
    return picture


def test_an_outline_is_filled_in_the_named_colour_and_lit_from_one_side():
    laid = lay_in(region(sketch=ring(150, 150, 80)), Edit(prompt="a red apple"))
    assert laid.kind == "shapes"
    assert overlap(laid.alpha > 0.5, disc(150, 150, 80)) > 0.96
    assert strongest(laid, disc(150, 150, 60)) == "r"
    assert laid.colour[disc(120, 115, 15)].mean() > laid.colour[disc(190, 195, 15)].mean() + 35
    assert "“red apple”" in laid.notes[0]


def test_gaps_are_closed_but_open_lines_stay_lines():
    gull, outline = lines([(200, 30), (220, 50), (240, 28)]), posed(BEAST)
    laid = lay_in(region(sketch=freehand(outline) | gull), Edit())
    assert overlap(laid.alpha[60:] > 0.5, area(outline)[60:]) > 0.9
    assert laid.alpha[gull].mean() > 0.9
    assert laid.alpha[34, 220] == 0
    assert "No colour was given" in laid.notes[0]


def test_a_scribble_colours_its_whole_shape_and_the_prompt_colours_the_rest():
    sketch, scribble = ring(90, 150, 60) | ring(220, 150, 45), lines([(70, 150), (110, 140)], width=8)
    laid = lay_in(region(sketch=sketch, colours=colour_layer(scribble, (30, 60, 200))), Edit(prompt="red"))
    assert (strongest(laid, disc(90, 185, 15)), strongest(laid, disc(220, 150, 30))) == ("b", "r")


def test_a_colour_layer_alone_is_painted_where_it_was_drawn():
    laid = lay_in(region(colours=colour_layer(disc(120, 150, 50), (200, 40, 40))), Edit(prompt="a ball"))
    assert np.array_equal(laid.alpha > 0.5, disc(120, 150, 50))
    assert strongest(laid, laid.alpha > 0) == "r"
    assert laid.unused == ("prompt",)
    assert "diffusion model" in laid.notes[0]


@pytest.mark.parametrize("prompt", ["", "remove the red ball"])
def test_a_fill_carries_the_horizon_through_and_keeps_the_grain(prompt):
    truth, hole = seaside(), disc(150, 150, 45)
    laid = lay_in(region(hole, canvas=np.where(hole[..., None], np.uint8((255, 0, 0)), truth)), Edit(prompt=prompt))
    sky = laid.colour[..., 2] > 170
    assert laid.kind == "fill"
    assert np.abs(sky[:, 110:190].sum(axis=0) - 140).max() <= 3
    assert grain(laid.colour, disc(150, 170, 20)) == pytest.approx(grain(truth, disc(150, 170, 20)), rel=0.2)
    assert np.array_equal(laid.colour[~hole], truth[~hole])
    assert laid.colour[..., 0].max() < 170


def test_a_bare_strip_is_filled_from_paint_and_not_from_primer():
    canvas, strip = seaside(), np.zeros((SIZE, SIZE), bool)
    canvas[:, 200:], strip[:, 200:270] = 255, True
    laid = lay_in(replace(region(strip, canvas=canvas), painted=canvas[..., 0] < 255), Edit())
    assert laid.colour[strip][:, 0].max() < 170
    assert np.abs((laid.colour[:, 200:270, 2] > 170).sum(axis=0) - 140).max() <= 5


def test_a_crack_is_mended_invisibly():
    truth, crack = data.astronaut()[:SIZE, 100:400], lines([(20, 20), (130, 140), (150, 280)])
    laid = lay_in(region(crack, canvas=truth * ~crack[..., None]), Edit())
    assert np.median(np.abs(laid.colour.astype(int) - truth)[crack]) < 8


def test_another_seed_gives_another_fill():
    first, second = (lay_in(region(disc(150, 150, 40)), Edit(seed=seed)).colour for seed in (1, 2))
    assert not np.array_equal(first, second)


def test_a_ground_runs_from_top_to_bottom_and_says_which_words_it_used():
    laid = lay_in(region(blank=True), Edit(prompt="Sky, grass and red earth with a castle, in thick paint"))
    rows = np.arange(SIZE)
    assert (laid.kind, laid.manner, laid.unused) == ("ground", "impasto", ())
    assert [strongest(laid, (rows == y, rows >= 0)) for y in (30, 165, 285)] == ["b", "g", "r"]
    assert laid.colour[30].std(axis=0).min() > 1
    assert "“sky”, “grass”, “red earth”" in laid.notes[0]
    assert "“castle”" in laid.notes[1]
    assert "diffusion model" in laid.notes[1]


@pytest.mark.parametrize(
    ("prompt", "names"),
    [
        ("sky sea sand", ["sky", "sea", "sand"]),
        ("red yellow blue", ["red", "yellow", "blue"]),
        ("the sea at dusk", ["dusk", "sea"]),
        ("ochre under a pale gray", ["pale gray", "ochre"]),
        ("Burnt Sienna; #3366aa", ["burnt sienna", "#3366aa"]),
        ("stormy skies over a golden wheat field", ["stormy sky", "golden wheat field"]),
        ("green, with no blue", ["green"]),
        ("a dark horse 🐴 猫", []),
    ],
)
def test_colours_are_read_as_people_write_them(prompt, names):
    assert [colour.name for colour in read_words(prompt).colours] == names


def test_every_manner_is_known_by_its_name():
    assert [read_words(f"blue, {manner}").manner for manner in MANNERS] == list(MANNERS)


def test_a_manner_alone_paints_the_mask_over_again():
    laid = lay_in(region(disc(99, 99, 40)), Edit(prompt="in the style of Van Gogh"))
    assert (laid.kind, laid.manner) == ("scene", "expressionist")
    assert np.array_equal(laid.colour, meadow())


@pytest.mark.parametrize(("blank", "prompt"), [(True, ""), (True, "a cat"), (True, "impasto"), (False, "a cat")])
def test_nothing_is_made_from_nothing(blank, prompt):
    assert lay_in(region(disc(99, 99, 40), blank=blank), Edit(prompt=prompt)) is None


def test_shapes_of_one_size_share_a_colour_when_there_are_too_few():
    petals = [(70, 150), (150, 70), (230, 150)]
    sketch = np.any([ring(x, y, 42) for x, y in petals], axis=0) | ring(150, 170, 24)
    laid = lay_in(region(sketch=sketch), Edit(prompt="red petals, a blue heart"))
    assert [strongest(laid, disc(x, y, 15)) for x, y in [*petals, (150, 170)]] == ["r", "r", "r", "b"]


def test_a_chink_between_lines_does_not_use_up_a_colour():
    sketch = ring(80, 150, 62) | ring(220, 150, 60) | ring(80, 95, 6)
    laid = lay_in(region(sketch=sketch), Edit(prompt="red and blue"))
    assert [strongest(laid, disc(x, 160, 15)) for x in (80, 220)] == ["r", "b"]


def test_a_long_scratch_is_mended_and_takes_memory_for_a_piece_of_it_only():
    size = 2400
    bands = np.where(np.arange(size) // 150 % 2, 190, 60).astype(np.uint8)
    truth = np.dstack([np.repeat(bands[:, None], size, axis=1)] * 3)
    scratch = cv2.line(np.zeros((size, size), np.uint8), (0, 0), (size, size), 1, 9) > 0
    place = region(scratch, canvas=np.where(scratch[..., None], np.uint8(255), truth))
    lay_in(region(disc(99, 99, 20)), Edit())  # the kernels load
    tracemalloc.start()
    laid = lay_in(place, Edit())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (np.abs(laid.colour[scratch].astype(int) - truth[scratch]) < 20).mean() > 0.97
    assert peak < 10 * truth.nbytes
