from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from skimage import data

from paintflow_core.edit import Edit, Settings
from paintflow_core.geometry import Box
from paintflow_core.layin import lay_in, subject_of
from paintflow_core.layin.cutout import _found
from paintflow_core.layin.warp import Anchors, bent, read_shifts
from tests.layin.drawings import (
    BEAST,
    BROWN,
    RED,
    SIZE,
    area,
    beast,
    colour_layer,
    disc,
    freehand,
    lines,
    overlap,
    photograph,
    posed,
    region,
    ring,
    where,
)

HEAD = np.array([[13, 22]])


@pytest.mark.parametrize(("degrees", "mirrored"), [(0, False), (0, True), (25, False), (-40, True), (90, False)])
def test_the_subject_is_turned_and_mirrored_onto_a_wobbly_outline_with_gaps(degrees, mirrored):
    outline = posed(BEAST, degrees, mirrored)
    laid = lay_in(region(sketch=freehand(outline)), Edit(reference=beast()))
    assert laid.kind == "subject"
    assert overlap(laid.alpha > 0.5, area(outline)) > 0.88
    assert np.hypot(*(where(laid, RED) - posed(HEAD, degrees, mirrored)[0])) < 12


def test_the_subject_is_bent_into_another_pose():
    striding = BEAST.copy()
    striding[[10, 11]] -= (18, 2)
    striding[[6, 7]] += (10, -2)
    laid = lay_in(region(sketch=freehand(posed(striding))), Edit(reference=beast()))
    assert overlap(area(posed(BEAST)), area(posed(striding))) < 0.75
    assert overlap(laid.alpha > 0.5, area(posed(striding))) > 0.85


def test_a_photograph_is_cut_out_and_fitted_with_no_background_left():
    outline = posed(BEAST, mirrored=True)
    place, edit = region(sketch=freehand(outline)), Edit(reference=photograph(beast())[0])
    laid = lay_in(place, edit)
    paint = laid.colour[laid.alpha > 0].astype(int)
    assert overlap(laid.alpha > 0.5, area(outline)) > 0.86
    assert (paint[:, 1] > paint[:, 0]).mean() < 0.01
    assert subject_of(place, edit).tobytes() == laid.subject.tobytes()


def test_the_sketch_says_which_of_two_things_in_a_photograph_is_meant():
    photo, _ = photograph(beast().resize((160, 160)).crop((10, -40, 310, 260)))
    pixels = np.array(photo)
    pixels[np.pad(disc(240, 170, 50), 60)] = (240, 220, 60)
    for sketch, colour in ((freehand(posed(BEAST)), BROWN), (ring(150, 150, 80), (240, 220, 60))):
        laid = lay_in(region(sketch=sketch), Edit(reference=Image.fromarray(pixels)))
        assert np.abs(np.median(laid.colour[laid.alpha > 0.5], axis=0) - colour).max() < 15


def test_an_outline_unlike_the_subject_neither_turns_nor_bends_it():
    laid = lay_in(region(sketch=ring(150, 150, 110)), Edit(reference=beast()))
    fitted = Image.fromarray(laid.alpha > 0.5)
    own = beast().getchannel("A")
    assert (
        overlap(
            np.array(fitted.crop(fitted.getbbox()).resize((99, 99))),
            np.array(own.crop(own.getbbox()).resize((99, 99))) > 127,
        )
        > 0.9
    )
    assert "only the place and size" in laid.notes[0]


def test_inner_lines_become_guides_and_the_outline_does_not():
    inner = lines([(140, 145), (200, 150)])
    laid = lay_in(region(sketch=freehand(posed(BEAST)) | inner), Edit(reference=beast()))
    assert overlap(laid.guides, inner) > 0.9


def test_each_separate_outline_gets_the_subject():
    outlines = [BEAST * 1.1 + (20, 20), BEAST * (-1.3, 1.3) + (285, 150)]
    laid = lay_in(region(sketch=lines(*outlines, closed=True)), Edit(reference=beast()))
    assert overlap(laid.alpha > 0.5, area(outlines[0]) | area(outlines[1])) > 0.85
    assert "2 separate outlines" in laid.notes[0]


def test_a_sketch_that_strays_from_the_mask_keeps_the_subject_whole():
    mask = np.ones((SIZE, SIZE), bool)
    mask[:, :66] = False
    laid = lay_in(region(mask, freehand(posed(BEAST))), Edit(reference=beast()))
    assert area(posed(BEAST))[:, 66].sum() > 25
    assert not laid.alpha[:, :66].any()
    assert (laid.alpha[:, 66] > 0.5).sum() < 8


def test_a_mask_that_hides_much_of_the_outline_hides_the_subject_and_says_so():
    mask = np.ones((SIZE, SIZE), bool)
    mask[165:] = False
    laid = lay_in(region(mask, freehand(posed(BEAST))), Edit(reference=beast()))
    assert overlap(laid.alpha > 0.5, area(posed(BEAST)) & mask) > 0.85
    assert "outside the mask" in laid.notes[0]


def test_without_a_sketch_the_subject_fills_the_mask_in_its_own_proportions():
    laid = lay_in(region(disc(170, 140, 100)), Edit(reference=beast()))
    width, height = Box.around(laid.alpha > 0.5).size
    assert width / height == pytest.approx(90 / 82, abs=0.03)
    assert width > 130
    assert not laid.alpha[~disc(170, 140, 98)].any()
    assert where(laid, RED)[0] < 170


def test_a_thin_mast_survives():
    boat = np.zeros((SIZE, SIZE, 4), np.uint8)
    hull = np.array([(20, 220), (280, 220), (240, 280), (60, 280)])
    boat[area(hull)], boat[20:220, 149:152] = (*BROWN, 255), (*RED, 255)
    sketch = lines(hull * 0.8 + 20, closed=True) | lines([(140, 196), (140, 40)])
    laid = lay_in(region(sketch=sketch), Edit(reference=Image.fromarray(boat)))
    assert laid.alpha[50:190].max(axis=1).min() > 0.6
    assert abs(where(laid, RED)[0] - 140) < 4


def test_colour_runs_on_past_the_edge():
    laid = lay_in(region(sketch=freehand(posed(BEAST))), Edit(reference=beast()))
    just_outside = lines(posed(BEAST)[4:9], width=9) & (laid.alpha == 0)
    assert np.abs(laid.colour[just_outside].astype(int) - BROWN).max() < 25


def test_the_colour_layer_recolours_the_subject_where_it_is_drawn_and_keeps_its_shading():
    pixels = np.array(beast())
    pixels[::12, :, :3] = pixels[1::12, :, :3] = pixels[2::12, :, :3] = (50, 25, 10)
    edit, sketch, patch = Edit(reference=Image.fromarray(pixels)), freehand(posed(BEAST)), disc(170, 148, 20)
    plain, tinted = (lay_in(region(sketch=sketch, colours=c), edit) for c in (None, colour_layer(patch, (40, 90, 220))))
    before, after = plain.colour[disc(170, 148, 16)].astype(int), tinted.colour[disc(170, 148, 16)].astype(int)
    assert (after[:, 2] > after[:, 0] + 40).all()
    assert np.corrcoef(before.sum(axis=1), after.sum(axis=1))[0, 1] > 0.95
    assert np.array_equal(plain.colour[~disc(170, 148, 26)], tinted.colour[~disc(170, 148, 26)])
    assert lay_in(region(sketch=sketch, colours=colour_layer(disc(9, 9, 5), RED)), edit).unused == ("colours",)


def test_a_photograph_on_a_blank_canvas_is_a_scene_but_a_cut_out_is_a_subject():
    photo = Image.fromarray(data.astronaut())
    scene = lay_in(region(blank=True), Edit(reference=photo, prompt="a woman"))
    assert (scene.kind, scene.unused, scene.alpha.min()) == ("scene", ("prompt",), 1)
    assert np.abs(scene.colour - np.asarray(photo.resize((SIZE, SIZE)), float)).mean() < 3
    assert lay_in(region(blank=True), Edit(reference=beast())).kind == "subject"
    whole = lay_in(region(sketch=ring(99, 99, 50)), Edit(reference=photo, settings=Settings(whole_picture=True)))
    assert (whole.kind, whole.unused) == ("scene", ("sketch",))


@pytest.mark.parametrize("seed", range(4))
def test_the_warp_never_folds_however_tangled_its_anchors(seed):
    rng = np.random.default_rng(seed)
    anchors = Anchors(rng.uniform(40, 260, (60, 2)), rng.uniform(40, 260, (60, 2)), np.ones(60))
    along = (np.arange(SIZE) + 0.5) / SIZE
    shifts = read_shifts(bent(anchors, disc(150, 150, 120), 1.5), along, along)
    (xy, xx), (yy, yx) = np.gradient(shifts[..., 0]), np.gradient(shifts[..., 1])
    assert np.abs(shifts).max() > 5
    assert ((1 + xx) * (1 + yy) - xy * yx).min() > 0


def test_threads_get_the_same_lay_in():
    jobs = [
        (region(sketch=freehand(posed(BEAST))), Edit(reference=photograph(beast())[0])),
        (region(disc(99, 99, 30)), Edit(seed=3)),
    ]
    alone = [lay_in(*job) for job in jobs]
    _found.cache_clear()
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda job: lay_in(*job), jobs * 2))
    for one, other in zip(alone * 2, together, strict=True):
        assert np.array_equal(one.colour, other.colour)
        assert np.array_equal(one.alpha, other.alpha)
