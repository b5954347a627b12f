import io
import os

import pytest
from PIL import Image

from paintflow_core import PaintFlowError, Painting
from paintflow_core.painting import library
from tests import pictures
from tests.painting.making import noise, paint, same


def new(name="Study"):
    return library.create(Painting.from_image(noise((64, 48))), name)


@pytest.mark.parametrize(
    "name", ["Nuit étoilée", "星月夜 🌙", "../../out", "a/b\\c", "..", "CON", "C:\\x", "**b** <i>"]
)
def test_a_name_stays_text(home, name):
    entry = new(name)
    assert [found.name for found in library.entries()] == [name]
    assert entry.folder.parent == home / "paintings" and entry.id.isascii() and os.listdir(home) == ["paintings"]  # noqa: PTH208
    download = library.file_name(entry.name, ".png")
    assert not set(download) & set("/\\:*<>") and not download.startswith(".")


def test_an_empty_or_endless_name_is_tidied():
    assert new(" \n\x00").name == "Untitled" and new("a\n b" + "c" * 999).name == "a b" + "c" * 117


def test_only_the_librarys_own_folders_are_found(home):
    entry = new()
    Painting.blank((8, 8), home / "elsewhere")
    assert library.find(entry.id) == entry
    for id in ("../elsewhere", str(home / "elsewhere"), "", "*"):
        with pytest.raises(PaintFlowError, match="not in the gallery"):
            library.find(id)


def test_renaming_does_not_disturb_a_tab_that_has_it_open():
    entry = new()
    painting = entry.open()
    entry.rename("Finished")
    paint(painting)
    assert entry.name == "Finished" and len(entry.open().steps) == 1


def test_a_duplicate_has_the_history_and_then_goes_its_own_way():
    entry = new()
    expected = paint(entry.open())
    copy = entry.duplicate()
    assert copy.name == "Study (copy)" and same(copy.open().current, expected)
    assert copy.open().undo() and same(entry.open().current, expected)


def test_deleting_has_a_way_back_until_the_painting_is_erased():
    entry = new()
    expected = paint(entry.open())
    with pytest.raises(PaintFlowError, match="Only a deleted"):
        entry.erase()
    binned = entry.delete()
    assert (library.entries(), library.deleted()) == ([], [binned])
    assert binned.restore() == entry and same(entry.open().current, expected)
    entry.delete().erase()
    assert library.entries() == library.deleted() == []
    with pytest.raises(PaintFlowError, match="Could not move"):
        entry.delete()


def test_the_last_painting_worked_on_comes_first():
    first, second = new(), new()
    for entry, time in [(first, 1000), (second, 2000)]:
        os.utime(entry.folder / "painting.json", (time, time))
    assert library.entries() == [second, first]
    first.open().save_draft({"strokes": 1})
    assert library.entries() == [first, second]


def test_the_cover_is_in_srgb_and_is_made_again_only_when_the_picture_changes(monkeypatch):
    red = Image.new("RGB", (1000, 500), (0, 0, 255))
    red.info["icc_profile"] = pictures.swapped_profile()
    painting = Painting.from_image(red)
    entry = library.create(painting, "Red")
    summary = entry.summary()
    cover = Image.open(io.BytesIO(summary.cover))
    assert cover.size == (640, 320) and cover.getpixel((9, 9)) == pytest.approx((255, 0, 0), abs=4)
    painting.save_draft({"strokes": 1})
    with monkeypatch.context() as patched:
        patched.delattr(Painting, "open")
        assert entry.summary() == summary
    painting.extend(bottom=500)
    assert entry.summary()[1:] == ((1000, 1000), 1) and Image.open(io.BytesIO(entry.summary().cover)).height == 640
