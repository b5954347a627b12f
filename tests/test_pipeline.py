"""Whole edits with the `brush` model, through the Python API."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from paintflow_core import Cancelled, Edit, PaintFlow, PaintFlowError, Settings, region
from paintflow_core.brush import rendering
from paintflow_core.example import example
from paintflow_core.images import PRIMER, blank_canvas, to_srgb
from paintflow_core.layin import fill, scale
from tests.pictures import apple, ellipse, meadow, quadrants, swapped_profile

FLOW = PaintFlow.load("brush")
SIZE = (320, 240)
MASK = ellipse(SIZE, (70, 40, 250, 210))
SKETCH = ellipse(SIZE, (100, 70, 220, 170), outline=3)
KINDS = {
    "subject": {"reference": apple()},
    "photograph": {"reference": Image.alpha_composite(meadow((120, 100)).convert("RGBA"), apple()).convert("RGB")},
    "scene": {"reference": quadrants(), "settings": Settings(whole_picture=True)},
    "ground": {"prompt": "sky and sand"},
    "fill": {},
}


def changed(result):
    return (np.asarray(result.image) != np.asarray(result.canvas)).any(axis=2)


def is_red(image, box=(135, 100, 185, 140)):
    red, green, blue = np.asarray(image.crop(box))[..., :3].mean(axis=(0, 1))
    return red > 1.4 * max(green, blue)


def test_the_subject_appears_in_the_outline_and_nothing_changes_outside_the_mask():
    canvas = meadow()
    result = FLOW.paint(canvas, Edit(mask=MASK, sketch=SKETCH, reference=apple()))
    assert is_red(result.image)
    assert not is_red(result.image, (150, 45, 170, 58))
    assert not changed(result)[np.asarray(MASK) == 0].any()
    assert (result.model, canvas) == ("brush", meadow())


def test_the_example_paints_with_every_input_that_brush_can_use():
    result = FLOW.paint(*example())
    assert changed(result).mean() > 0.05
    assert set(result.unused) <= {"prompt"}


def test_the_seed_alone_decides_the_picture_even_on_five_threads():
    def paint(seed):
        return FLOW.paint(meadow(), Edit(MASK, SKETCH, seed=seed, **KINDS["photograph"])).image.tobytes()

    alone = [paint(seed) for seed in range(5)]
    with ThreadPoolExecutor(5) as tabs:
        assert list(tabs.map(paint, range(5))) == alone
    assert len(set(alone)) == 5


def test_no_mask_means_round_the_sketch():
    result = FLOW.paint(meadow(), Edit(sketch=SKETCH, reference=apple()))
    assert is_red(result.image)
    assert not changed(result)[:, :70].any()


@pytest.mark.parametrize("canvas", [blank_canvas(SIZE), Image.new("RGB", SIZE, "white"), Image.new("RGBA", SIZE)])
def test_no_mask_means_the_whole_of_a_blank_canvas(canvas):
    assert changed(FLOW.paint(canvas, Edit(reference=quadrants()))).all()


def test_the_canvas_keeps_its_profile_and_the_reference_its_look():
    canvas = meadow()
    canvas.info["icc_profile"] = swapped_profile()
    result = FLOW.paint(canvas, Edit(MASK, SKETCH, reference=apple()))
    assert result.image.info == {"icc_profile": swapped_profile()}
    assert is_red(to_srgb(result.image))


def test_paint_on_transparency_is_opaque_and_leaves_the_rest_transparent():
    canvas = meadow().convert("RGBA")
    canvas.paste((0, 0, 0, 0), (0, 0, 320, 130))
    white = Image.new("RGBA", apple().size, PRIMER)
    white.putalpha(apple().getchannel("A"))
    for reference in apple(), white:
        alpha = np.asarray(FLOW.paint(canvas, Edit(MASK, SKETCH, reference=reference)).image)[..., 3]
        assert (alpha[90:150, 135:185] == 255).all()
        assert not alpha[:58].any()


def test_scattered_losses_are_each_repaired():
    canvas, mask = meadow((900, 500)), Image.new("L", (900, 500))
    for x, y in (5, 5), (450, 250), (880, 470):
        canvas.paste("magenta", (x, y, x + 9, y + 9))
        mask.paste(255, (x, y, x + 9, y + 9))
    repaired = np.asarray(FLOW.paint(canvas, Edit(mask)).image)
    assert repaired[..., 1].min() > 60


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("size", "box"),
    [
        ((8, 8), (2, 2, 6, 6)),
        ((416, 391), (200, 200, 201, 201)),
        ((416, 391), (0, 0, 416, 1)),
        ((416, 391), (0, 100, 60, 200)),
        ((416, 391), (380, 340, 416, 391)),
        ((8000, 200), (7800, 0, 8000, 200)),
    ],
)
def test_odd_canvases_and_masks_on_their_borders(kind, size, box):
    mask = Image.new("L", size)
    mask.paste(255, box)
    result = FLOW.paint(meadow(size), Edit(mask, **KINDS[kind]))
    assert result.image.size == size
    assert not changed(result)[np.asarray(mask) == 0].any()
    assert changed(result).any() or min(result.box.size) == 1


@settings(max_examples=40)
@given(st.integers(1, 90), st.integers(1, 90), st.sampled_from(list(KINDS)), st.integers(0, 999))
def test_any_scribble_paints_inside_its_mask_or_says_why_not(width, height, kind, seed):
    rng = np.random.default_rng(seed)
    mask, sketch = (rng.random((height, width)) < rng.choice([0.02, 0.3, 1]) for _ in range(2))
    try:
        result = FLOW.paint(meadow((width, height)), Edit(mask, sketch if seed % 2 else None, **KINDS[kind]))
    except PaintFlowError as error:
        assert not mask.any() or kind == "fill" or "lies inside the mask" in str(error)
    else:
        assert not changed(result)[~mask].any()


def test_a_sketch_that_strays_outside_the_mask_paints_only_inside():
    half = np.asarray(MASK).copy()
    half[:, 170:] = 0
    result = FLOW.paint(meadow(), Edit(half, SKETCH, reference=apple()))
    assert is_red(result.image, (130, 100, 160, 140))
    assert not changed(result)[half == 0].any()


def test_inputs_that_had_no_part_are_named():
    far = ellipse(SIZE, (2, 2, 30, 30), outline=2)
    result = FLOW.paint(meadow(), Edit(MASK, far, reference=apple(), settings=Settings(guidance=5)))
    assert {"sketch", "guidance"} <= set(result.unused)


def test_layers_beside_the_mask_are_unused_but_an_outline_round_it_is_not():
    corner, colours = ellipse(SIZE, (70, 40, 84, 54), outline=2), Image.new("RGBA", SIZE)
    colours.paste("red", mask=corner)
    assert FLOW.paint(meadow(), Edit(MASK, corner, colours)).unused == ("sketch", "colours")
    inside = FLOW.paint(meadow(), Edit(ellipse(SIZE, (130, 95, 190, 145)), SKETCH, reference=apple()))
    assert not inside.unused
    assert is_red(inside.image, (150, 110, 170, 130))


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
@pytest.mark.parametrize("kind", ["subject", "scene", "fill"])
def test_a_huge_mask_is_worked_in_parts_and_gives_the_same_picture(kind, mode, monkeypatch):
    canvas, edit = meadow().convert(mode), Edit(MASK, SKETCH if kind == "subject" else None, **KINDS[kind])
    whole = FLOW.paint(canvas, edit).image

    def apart(result):
        return np.abs(np.asarray(result.image).astype(int) - whole).mean()

    monkeypatch.setattr(region, "BLEND_TILE", 50)
    monkeypatch.setattr(fill, "TILE", 50)
    monkeypatch.setattr(rendering, "WET_PIXELS", 1)
    assert apart(FLOW.paint(canvas, edit)) < 0.05
    another_seed = apart(FLOW.paint(canvas, replace(edit, seed=1)))

    monkeypatch.setattr(scale, "MOST_PIXELS", 15_000)
    result = FLOW.paint(canvas, edit)
    assert not changed(result)[np.asarray(MASK) == 0].any()
    assert apart(result) < 1.2 * another_seed


def test_a_long_prompt_with_emoji():
    result = FLOW.paint(blank_canvas((64, 48)), Edit(prompt="a red 🎈 " + "over the quiet old town " * 100))
    assert is_red(result.image, (0, 0, 64, 48))


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (Edit(mask=Image.new("L", SIZE), reference=apple()), "mask is empty"),
        (Edit(reference=apple()), "no mask"),
        (Edit(mask=ImageOps.pad(MASK, (300, 300))), "not the shape"),
        (Edit(mask=MASK, selection=(0, 0, 9, 9)), "no reference"),
        (Edit(mask=MASK, reference=__file__), "not a picture"),
        (Edit(mask=MASK, reference=Image.new("RGBA", SIZE)), "reference"),
        (Edit(mask=MASK, prompt="a cat"), "diffusion model"),
    ],
)
def test_a_mistake_gets_a_sentence_that_names_it(edit, cause):
    with pytest.raises(PaintFlowError, match=cause):
        FLOW.paint(meadow(), edit)


@pytest.mark.parametrize("wrong", [{"looseness": 2}, {"looseness": float("nan")}, {"steps": 2.5}, {"manner": "cubist"}])
def test_a_setting_out_of_range_is_refused(wrong):
    with pytest.raises(PaintFlowError, match=f"The {next(iter(wrong))} must be"):
        Settings(**wrong)


def test_progress_runs_to_the_end_and_cancel_stops_it():
    edit, seen, cancel = Edit(MASK, SKETCH, reference=apple()), [], threading.Event()
    FLOW.paint(meadow(), edit, lambda progress: seen.append(progress.done))
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)
    with pytest.raises(Cancelled):
        FLOW.paint(meadow(), edit, lambda progress: cancel.set(), cancel)
