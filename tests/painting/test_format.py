"""The folder on disk: an old one opens, a damaged one costs little, and none can reach outside itself."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from paintflow_core import PaintFlowError, Painting, Settings
from tests.painting.making import files_in, noise, paint, result_on, same

FIXTURES = Path(__file__).parent / "fixtures"
FORMAT_1 = FIXTURES / "format-1"  # never to be made again: every later release must open it as it is


def rewrite(folder, change):
    manifest = json.loads((folder / "painting.json").read_bytes())
    change(manifest)
    (folder / "painting.json").write_text(json.dumps(manifest))


def test_a_painting_saved_in_format_1_opens_with_all_that_it_had(folder):
    shutil.copytree(FORMAT_1, folder)
    painting = Painting.open(folder)
    assert same(painting.current, Image.open(FIXTURES / "format-1.png")) and not painting.losses
    assert [step.prompt for step in painting.steps + painting.undone] == ["une pomme 🍎", "", "a hedge", "undone"]
    assert painting.steps[1].margins == (8, 0, 0, 4) and painting.steps[0].edit.selection == (1, 1, 10, 9)
    assert painting.steps[0].settings == Settings(looseness=0.25, manner="impasto")
    assert [step.seed for step in painting.candidates] == [5, 6] and painting.chosen == 1
    assert painting.draft == {"prompt": "next"} and painting.attachment("reference").size == (12, 10)
    painting.confirm()
    assert len(Painting.open(folder).steps) == 4


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-20])


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


DAMAGE = pytest.mark.parametrize("damage", [cut_short, flip_a_bit, Path.unlink, lambda path: path.write_bytes(b"")])


@DAMAGE
def test_a_damaged_last_step_costs_only_that_step_and_says_so(painting, folder, damage, caplog):
    first, second = paint(painting), paint(painting, seed=2)
    damage(folder / painting.steps[1].file.name)
    again = Painting.open(folder)
    assert same(again.current, first)
    assert again.losses == ("Step 2 was left out, because its file is missing or damaged.",)
    assert again.losses[0] in caplog.text
    paint(again, seed=2)  # the same patch, which must not be mistaken for the damaged file of that name
    mended = Painting.open(folder)
    assert same(mended.current, second) and not mended.losses


def test_steps_after_a_damaged_one_are_kept(painting, folder):
    later = result_on(painting.current, (30, 20, 50, 40), 2).image
    paint(painting)
    paint(painting, (30, 20, 50, 40), 2)
    cut_short(folder / painting.steps[0].file.name)
    assert same(Painting.open(folder).current, later)


def test_damaged_inputs_and_drafts_cost_no_step(painting, folder):
    expected = paint(painting, reference=noise((9, 9)))
    painting.attach("reference", noise((9, 9)))
    painting.save_draft({"strokes": list(range(20))})
    for path in (folder / "draft.json", *(folder / "inputs").iterdir()):
        cut_short(path)
    again = Painting.open(folder)
    assert same(again.current, expected) and (again.draft, again.attachments) == ({}, {})
    assert again.steps[0].edit.mask is None and len(again.losses) == 3 and "mask and reference" in again.losses[0]


@DAMAGE
def test_a_damaged_original_is_a_clear_error(painting, folder, damage):
    damage(next((folder / "original").iterdir()))
    with pytest.raises(PaintFlowError, match=r"original picture .* is missing or damaged"):
        Painting.open(folder)


@pytest.mark.parametrize(
    "text", [b"", b"[]", b"\xff\x00\x81", b'{"version": 1, "id": "', b'{"version": 1}', b"[" * 9999]
)
def test_a_damaged_manifest_is_a_clear_error_and_no_file_is_touched(painting, folder, text):
    paint(painting)
    (folder / "painting.json").write_bytes(text)
    before = files_in(folder)
    with pytest.raises(PaintFlowError, match=r"painting\.json is damaged"):
        Painting.open(folder)
    assert files_in(folder) == before


def test_a_manifest_that_an_editor_has_saved_again_still_opens(painting, folder):
    expected = paint(painting, prompt="é")
    text = json.dumps(json.loads((folder / "painting.json").read_bytes()), indent=2, ensure_ascii=False)
    (folder / "painting.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert same(Painting.open(folder).current, expected)


def test_a_newer_format_and_a_folder_with_no_painting_are_refused(painting, folder, tmp_path):
    rewrite(folder, lambda manifest: manifest.update(version=2, steps="of some new kind"))
    with pytest.raises(PaintFlowError, match=r"newer PaintFlow \(format 2"):
        Painting.open(folder)
    with pytest.raises(PaintFlowError, match="no saved painting"):
        Painting.open(tmp_path / "nothing")
    assert not (tmp_path / "nothing").exists()


def places(value):
    """Every (container, key) in a JSON value."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return shutil.copytree(FORMAT_1, tmp_path_factory.mktemp("scratch") / "painting")


@settings(max_examples=300)
@given(data=st.data())
def test_any_one_wrong_value_gives_a_clear_error_or_a_painting_that_works(scratch, data):
    manifest = json.loads((FORMAT_1 / "painting.json").read_bytes())
    spots = list(places(manifest))
    container, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    odd = [None, True, -1, 0, 3, 10**12, 0.5, "", "x", "\udcff", [], {}, *(holder[at] for holder, at in spots)]
    container[key] = json.loads(json.dumps(odd[data.draw(st.integers(0, 11) | st.integers(0, len(odd) - 1))]))
    (scratch / "painting.json").write_text(json.dumps(manifest))
    try:
        painting = Painting.open(scratch)
        for step in painting.steps + painting.undone + painting.candidates:
            assert step.edit.seed == step.seed and step.thumbnail
    except PaintFlowError:
        return
    assert (painting.candidate or painting.current).copy().size == painting.size and painting.encode("ora")


@pytest.mark.parametrize("name", ["../{}", "{outside}/{}", "patches/../../{}", "..\\{}", "C:/{}"])
def test_a_manifest_cannot_name_a_file_outside_its_folder(painting, folder, tmp_path, name):
    paint(painting)
    moved = Path(shutil.move(folder / painting.steps[0].file.name, tmp_path))
    rewrite(folder, lambda manifest: manifest["steps"][0].update(file=name.format(moved.name, outside=tmp_path)))
    with pytest.raises(PaintFlowError, match="inside the painting's folder"):
        Painting.open(folder)


@pytest.mark.parametrize("pattern", ["patches", "patches/*", "original/*", "draft.json", "painting.json"])
def test_links_are_not_followed(painting, folder, tmp_path, pattern):
    paint(painting)
    painting.save_draft({"a": 1})
    inside, outside = next(folder.glob(pattern)), tmp_path / "outside"
    outside.mkdir()
    try:
        inside.symlink_to(inside.rename(outside / inside.name))
    except OSError:
        pytest.skip("this account cannot make links")
    before = files_in(outside)
    with pytest.raises(PaintFlowError, match="is a link"):
        Painting.open(folder)
    try:
        painting.undo()
        paint(painting, seed=2)
    except PaintFlowError as error:
        assert "is a link" in str(error)
    assert files_in(outside) == before
