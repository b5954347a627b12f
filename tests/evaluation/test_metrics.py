"""Each metric, on pictures whose order is known."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageFilter
from scipy import stats
from torch_fidelity.metric_fid import KEY_METRIC_FID, fid_features_to_statistics, fid_statistics_to_metric

from paintflow_core.errors import PaintFlowError
from paintflow_core.evaluation import metrics, networks
from paintflow_core.evaluation.choices import Choices
from paintflow_core.evaluation.intervals import number, summarise, summarise_groups, written
from paintflow_core.images import blank_canvas
from tests.evaluation.pictures import SIZE, ball, filled, inputs, sketch, strokes

CANVAS = strokes(0)
EARTH = ((150, 60, 30), (60, 110, 40), (30, 20, 20))


def test_change_outside_counts_every_level_outside_the_mask_and_none_inside():
    case, result = inputs(CANVAS), ball("red", CANVAS)
    assert metrics.change_outside(case, result) == 0

    red, green, blue = result.getpixel((39, 24))
    result.putpixel((39, 24), (red ^ 1, green, blue))
    assert metrics.change_outside(case, result) == 1 / (3 * (160 * 128 - 80 * 80))

    grey = Image.new("RGB", SIZE, (100, 100, 100))
    assert metrics.change_outside(inputs(grey), Image.new("RGB", SIZE, (90, 110, 100))) == pytest.approx(20 / 3)
    assert metrics.change_outside(inputs(grey, mask=Image.new("L", SIZE, 255)), CANVAS) is None


def test_sketch_agreement_falls_as_the_subject_leaves_its_outline():
    case = inputs(CANVAS, sketch=sketch())
    exact, stretched, elsewhere = (
        metrics.sketch_agreement(case, ball("red", CANVAS, box))
        for box in ((56, 36, 104, 92), (56, 36, 104, 70), (70, 54, 90, 74))
    )
    assert exact > 0.8
    assert exact > stretched + 0.2 > elsewhere + 0.3


def test_busy_brushwork_and_flat_colour_follow_a_sketch_no_better_than_chance():
    case = inputs(CANVAS, sketch=sketch())
    assert abs(np.mean([metrics.sketch_agreement(case, strokes(seed)) for seed in range(6)])) < 0.1
    assert metrics.sketch_agreement(case, Image.new("RGB", SIZE, "olive")) == 0
    assert metrics.sketch_agreement(inputs(CANVAS), CANVAS) is None


def test_gram_on_the_real_resnet_prefers_the_same_hand():
    try:
        texture = networks.load_texture(Choices.gram)
    except PaintFlowError as error:
        pytest.skip(str(error))
    case = inputs(CANVAS)
    same_hand, other_slant, blurred, other_painter = (
        metrics.gram_scores(texture, case, filled(CANVAS, paint))["gram"]
        for paint in (strokes(1), strokes(1, 2.2), CANVAS.filter(ImageFilter.GaussianBlur(3)), strokes(1, 2.2, EARTH))
    )
    assert same_hand > 0.8
    assert other_painter < 0.6
    assert same_hand > other_slant > other_painter
    assert same_hand > blurred


def test_gram_takes_a_one_pixel_mask_and_has_nothing_to_say_of_a_blank_canvas(texture_folder):
    texture, dot = networks.load_texture(str(texture_folder)), Image.new("L", (8, 8))
    dot.putpixel((7, 7), 255)
    tiny = CANVAS.resize((8, 8))
    assert 0 < metrics.gram_scores(texture, inputs(tiny, mask=dot), tiny)["gram"] <= 1.0001
    assert metrics.gram_scores(texture, inputs(blank_canvas(SIZE)), CANVAS) == {"gram": None}


@pytest.mark.parametrize(("asked", "other"), [("red", "green"), ("green", "red")])
def test_clip_scores_prefer_what_was_asked_for_and_see_only_the_edited_region(clip_folder, asked, other):
    clip = networks.load_clip(str(clip_folder), download=False)
    case = inputs(CANVAS, prompt=f"a {asked} ball", reference=ball(asked))
    right, wrong = (metrics.clip_scores(clip, case, ball(colour, CANVAS)) for colour in (asked, other))
    assert right["clip_t"] > wrong["clip_t"] + 0.1
    assert right["clip_i"] > wrong["clip_i"] + 0.1
    assert metrics.clip_scores(clip, case, filled(Image.new("RGB", SIZE, other), ball(asked, CANVAS))) == right
    assert metrics.clip_scores(clip, inputs(CANVAS), CANVAS) == {"clip_t": None, "clip_i": None}


def test_clip_i_looks_at_the_selected_subject_of_a_reference():
    reference, selection = Image.new("RGB", (40, 20), "red"), Image.new("L", (40, 20))
    reference.paste("green", (30, 0, 40, 20))
    selection.paste(255, (30, 5, 40, 15))
    subject = inputs(CANVAS, reference=reference, selection=selection).reference
    assert (subject.size, subject.getcolors()) == ((10, 10), [(100, (0, 128, 0, 255))])


def test_the_aesthetic_score_follows_the_taste_of_its_head(clip_folder, aesthetic_head):
    aesthetic = networks.load_aesthetic(str(clip_folder), aesthetic_head, download=False)
    liked, disliked = (
        metrics.aesthetic_scores(aesthetic, inputs(CANVAS), ball(colour, CANVAS, (20, 4, 140, 124)))["aesthetic"]
        for colour in ("red", "green")
    )
    assert liked > disliked + 1


def test_fid_grows_with_the_distance_from_the_real_paintings(inception_file):
    inception = networks.load_inception(inception_file)
    real, same_hand, other_painter = (
        [np.array(metrics.fid_features(inception, strokes(seed, *hand))) for seed in seeds]
        for seeds, hand in (((0, 1), ()), ((2, 3), ()), ((2, 3), (2.2, EARTH)))
    )
    assert len(real[0]) == 2048
    assert 100 * metrics.fid(real, real) < metrics.fid(same_hand, real) < metrics.fid(other_painter, real) / 2


@pytest.mark.parametrize("count", [5, 200])
def test_fid_is_the_librarys_whether_pictures_are_fewer_or_more_than_features(count):
    ours, real = np.random.default_rng(0).normal([[[0]], [[1]]], [[[1]], [[2]]], (2, count, 32))
    sides = (fid_features_to_statistics(torch.from_numpy(side)) for side in (ours, real))
    plain = fid_statistics_to_metric(*sides, verbose=False)[KEY_METRIC_FID]
    assert metrics.fid(list(ours), list(real)) == pytest.approx(plain, rel=1e-5)


def test_intervals_are_students():
    values = [0.2, 0.9, 0.4, 0.6]
    assert summarise(values)["interval"] == pytest.approx(list(stats.ttest_1samp(values, 0).confidence_interval()))
    assert summarise([0.5]) == {"value": 0.5, "interval": None, "count": 1}
    assert summarise([]) is None


def test_more_answers_from_the_same_people_do_not_narrow_an_interval():
    many, one_each = summarise_groups([[1] * 50, [2] * 50, [2] * 50]), summarise([1, 2, 2])
    assert many["interval"] == pytest.approx(one_each["interval"])
    assert summarise_groups([[1, 1, 1], [3]])["value"] == 1.5


@pytest.mark.parametrize(
    ("value", "text"), [(0, "0"), (0.00002, "0.00002"), (0.004, "0.004"), (0.5, "0.50"), (-12.345, "-12.35")]
)
def test_only_nothing_is_written_as_zero(value, text):
    assert number(value, 2) == text


def test_a_mean_over_fewer_cases_than_the_rest_says_so():
    assert written(summarise([1, 2]), 1, signed=True, cases=3) == ("+1.5", "± 6.4 (2 of 3 cases)")
