"""Algorithm 2, candidates, and the images that a painting hands out."""

import copy
import pickle

import numpy as np
import pytest
from PIL import Image, ImageDraw

from paintflow_core import Edit, PaintFlow, PaintFlowError, Painting, Settings, images
from paintflow_core.geometry import Box, Layer
from tests import pictures
from tests.painting.making import files_in, noise, paint, result_on, same


def test_confirm_moves_the_candidate_to_current_and_current_to_previous(painting):
    start = noise((64, 48))
    assert same(painting.previous, start) and painting.candidate is None
    result = result_on(painting.current)
    painting.propose(result)
    assert same(painting.candidate, result.image) and same(painting.current, start)
    painting.confirm()
    assert same(painting.current, result.image) and same(painting.previous, start) and painting.candidate is None


def test_revert_drops_the_candidate_and_keeps_what_could_be_redone(painting):
    painted = paint(painting)
    painting.undo()
    painting.propose(result_on(painting.current, seed=2))
    painting.revert()
    assert painting.candidate is None and same(painting.current, noise((64, 48)))
    with pytest.raises(PaintFlowError, match="no candidate"):
        painting.confirm()
    assert painting.redo() and same(painting.current, painted) and not painting.redo()


def test_without_a_folder_nothing_is_written(tmp_path, home, monkeypatch):
    monkeypatch.chdir(tmp_path)
    painting = Painting.blank((64, 48))
    painted = paint(painting)
    assert not files_in(tmp_path) and not files_in(home) and painting.folder is None
    painting.save("later")
    assert same(Painting.open(tmp_path / "later").current, painted)


def test_variations_and_the_choice_outlive_a_restart(painting, folder):
    results = [result_on(painting.current, seed=seed) for seed in range(4)]
    for result in results:
        painting.propose(result, variation=True)
    with pytest.raises(PaintFlowError, match="At most 4"):
        painting.propose(results[0], variation=True)
    painting.choose(2)
    again = Painting.open(folder)
    assert [step.seed for step in again.candidates] == [0, 1, 2, 3]
    assert again.confirm().seed == 2 and same(again.current, results[2].image)
    assert len(list((folder / "patches").iterdir())) == 1


def test_a_result_of_an_older_canvas_is_refused(painting):
    old = result_on(painting.current, seed=5)
    newer = paint(painting)
    with pytest.raises(PaintFlowError, match="not painted on the current canvas"):
        painting.propose(old)
    assert painting.candidate is None and same(painting.current, newer)
    painting.undo()
    painting.propose(old)
    assert same(painting.candidate, old.image)


def test_a_result_is_judged_by_the_pixels_that_it_was_painted_on(painting):
    painting.propose(result_on(noise((64, 48))))
    scribbled = painting.current
    scribbled.putpixel((60, 40), (1, 2, 3))
    with pytest.raises(PaintFlowError, match="not painted on the current canvas"):
        painting.propose(result_on(scribbled))


def test_any_picture_of_the_right_size_can_be_proposed_and_only_its_change_is_kept(painting):
    picture = np.array(painting.current)
    picture[10:20, 30:35] ^= 1
    assert painting.propose(picture).box == (30, 10, 35, 20) and same(painting.candidate, picture)
    painting.propose(Image.new("RGBA", (64, 48)))
    assert painting.candidate.getcolors() == [(64 * 48, images.PRIMER)]
    with pytest.raises(PaintFlowError, match="10x10, but the canvas is 64x48"):
        painting.propose(noise((10, 10)))


def test_a_proposed_picture_is_converted_into_the_canvas_profile(painting):
    red = Image.new("RGB", (64, 48), (0, 0, 255))
    red.info["icc_profile"] = pictures.swapped_profile()
    painting.propose(red)
    assert painting.candidate.getpixel((0, 0)) == pytest.approx((255, 0, 0), abs=2)


def test_images_that_were_handed_out_never_change(painting):
    first = paint(painting)
    held = painting.current
    paint(painting, seed=2)
    painting.extend(left=5)
    painting.go_to(0)
    paint(painting, seed=3)  # the first step's file is gone now
    assert same(held, first)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda image: image.paste((0, 0, 0), (0, 0, 30, 30)),
        lambda image: ImageDraw.Draw(image).line((0, 0, 60, 40), "red", 5),
        lambda image: image.putpixel((5, 5), (1, 2, 3)),
        lambda image: image.putalpha(7),
        lambda image: image.thumbnail((8, 8)),
        lambda image: image.close(),
    ],
)
def test_drawing_on_an_image_that_was_given_or_taken_leaves_the_painting_alone(spoil):
    source = noise((64, 48))
    painting = Painting.from_image(source)
    spoil(source)
    spoil(painting.current)
    assert same(painting.current, noise((64, 48)))
    result = result_on(painting.current)
    expected = result.image
    step = painting.propose(result)
    for image in (result.patch, step.patch, painting.candidate):
        spoil(image)
    painting.confirm()
    assert same(painting.current, expected)


def test_current_behaves_as_any_pillow_image(painting):
    expected = paint(painting)
    assert painting.current == expected and expected == painting.current and painting.current != painting.previous
    assert pickle.loads(pickle.dumps(painting.current)) == expected == copy.deepcopy(painting.current)
    for box in [(2, 3, 30, 20), (5, 5, 9, 9), (-4, -4, 70, 10), (1.4, 2.6, 9.5, 30.2), (3, 3, 3, 3)]:
        assert painting.current.crop(box) == expected.crop(box)
    drawn = painting.current
    drawn.paste((1, 2, 3), (0, 0, 9, 9))
    assert drawn.crop((0, 0, 4, 4)).getcolors() == [(16, (1, 2, 3))]


def test_a_real_edit_never_builds_the_whole_canvas(folder, monkeypatch):
    painting = Painting.from_image(pictures.meadow((1200, 900)), folder)
    paint(painting)
    flow = PaintFlow.load("brush")
    edit = Edit(mask=Layer(Box(500, 400, 580, 470), np.ones((70, 80), bool)), reference=pictures.apple())
    made, new = [], Image.Image._new
    with monkeypatch.context() as patched:
        patched.setattr(Image.Image, "_new", lambda self, core: made.append(core.size) or new(self, core))
        result = flow.paint(painting.current, edit)
        painting.propose(result)
        painting.candidate.crop(result.box)
        painting.confirm()
        painting.undo()
        painting.redo()
    assert made and (1200, 900) not in made
    assert same(Painting.open(folder).current, result.image)


def test_a_step_gives_back_all_its_inputs(painting, folder):
    sketch = Layer(Box(1, 2, 12, 7), np.eye(5, 11, dtype=bool))
    colours = Layer(Box(3, 3, 9, 8), np.asarray(noise((6, 5), mode="RGBA")))
    reference, selection = noise((9, 9), mode="RGBA"), np.tri(9, dtype=bool)
    settings = Settings(looseness=np.float32(0.25), steps=np.int64(7), manner="impasto", negative_prompt="blur\udcff")
    prompt = "a *fox* 🦊 </script> ../" + "word " * 500
    paint(painting, sketch=sketch, colours=colours, reference=reference, selection=selection, prompt=prompt)
    paint(painting, seed=2, reference=reference, selection=Box(1, 1, 5, 5), settings=settings, prompt="\udcff")
    first, second = Painting.open(folder).steps
    edit = first.edit
    for got, given in [(edit.sketch, sketch), (edit.colours, colours), (edit.mask, painting.steps[0].edit.mask)]:
        assert got.box == given.box and got.pixels.dtype == given.pixels.dtype and same(got.pixels, given.pixels)
    assert same(edit.reference, reference) and same(edit.selection, selection) and edit.selection.dtype == bool
    assert (edit.prompt, first.seed, first.model, first.thumbnail.size) == (prompt, 1, "brush", (16, 12))
    assert second.edit.selection == Box(1, 1, 5, 5) and second.edit.sketch is None
    assert second.settings == Settings(looseness=0.25, steps=7, manner="impasto", negative_prompt="blur?")


@pytest.mark.parametrize("sides", [{}, {"left": -1}, {"top": 1.5}, {"right": 40_000}])
def test_a_senseless_extension_is_refused(painting, sides):
    with pytest.raises(PaintFlowError):
        painting.extend(**sides)
    assert painting.size == (64, 48)


def test_after_100_edits_every_pixel_never_masked_is_the_original(folder):
    original, random = noise((300, 200)), np.random.default_rng(0)
    painting, masked = Painting.from_image(original, folder), np.zeros((200, 300), bool)
    reference = noise((200, 200), 7)
    for seed in range(100):
        x, y = random.integers(0, (270, 170))
        expected = paint(painting, (x, y, x + 30, y + 30), seed, reference=reference)
        masked |= painting.steps[-1].edit.mask.within(Box(0, 0, 300, 200))
    final = np.asarray(Painting.open(folder).current)
    assert same(final, expected) and 0.2 < masked.mean() < 0.8
    assert same(final[~masked], np.asarray(original)[~masked])
    needed = 3 * (300 * 200 + 200 * 200 + 100 * 30 * 30)  # the original, one reference and the patches, as noise
    assert sum(map(len, files_in(folder).values())) < 1.3 * needed
