"""Nothing is lost: restarts, kills, a full disk, and two writers."""

import errno
import io
import itertools
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest
from PIL import Image

from paintflow_core import PaintFlowError, Painting
from paintflow_core.painting import Conflict, NotSaved
from tests import pictures
from tests.painting.making import files_in, noise, paint, result_on, same


def photo_with_location(folder):
    """A JPEG that lies on its side, as a phone saves it."""
    exif = Image.Exif()
    exif[0x0112] = 6
    exif.get_ifd(0x8825)[0x1C] = b"Giverny"
    pictures.quadrants().save(path := folder / "Étang.JPG", exif=exif, quality=95)
    assert b"Giverny" in path.read_bytes()
    return path


@contextmanager
def disk_full_after(writes):
    calls, fsync = itertools.count(), os.fsync

    def flush(descriptor):
        if next(calls) >= writes:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    with mock.patch("os.fsync", flush):
        yield


@pytest.mark.parametrize("given", [Path, str, lambda path: io.BytesIO(path.read_bytes())])
def test_the_original_file_is_kept_byte_for_byte(tmp_path, folder, given):
    photo = photo_with_location(tmp_path)
    data = photo.read_bytes()
    expected = paint(Painting.from_image(given(photo), folder))
    assert photo.read_bytes() == data and list(files_in(folder / "original").values()) == [data]
    photo.unlink()
    assert same(Painting.open(folder).current, expected) and expected.size == (64, 96)


def test_opening_a_painting_again_takes_no_second_copy_and_neither_can_change_the_other(tmp_path, folder):
    noise((700, 700)).save(tmp_path / "scan.bmp")
    first = Painting.from_image(tmp_path / "scan.bmp", folder)
    tracemalloc.start()
    second = Painting.open(folder)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < (tmp_path / "scan.bmp").stat().st_size / 4
    assert second.current.im is first.current.im
    second.current.paste("red", (0, 0, 50, 50))
    paint(second)
    assert same(first.current, noise((700, 700)))


def test_saved_references_carry_no_location(painting, tmp_path, folder):
    with Image.open(photo_with_location(tmp_path)) as photo:
        painting.attach("reference", photo)
        paint(painting, reference=photo)
    assert not any(b"Giverny" in data for data in files_in(folder).values())


def test_the_draft_and_its_pictures_outlive_a_restart_and_a_stroke_rewrites_nothing_else(painting, folder):
    painting.attach("../reference", noise((9, 7)))
    painting.attach("mask", Image.new("1", (5, 5), 1))
    manifest = (folder / "painting.json").stat()
    painting.save_draft({"prompt": "лиса 🦊", "strokes": [[1.5, 2]]})
    assert (folder / "painting.json").stat().st_ino == manifest.st_ino
    again = Painting.open(folder)
    assert again.draft == {"prompt": "лиса 🦊", "strokes": [[1.5, 2]]}
    assert same(again.attachment("../reference"), noise((9, 7))) and again.attachment("mask").mode == "1"
    again.attach("mask", None)
    assert list(Painting.open(folder).attachments) == ["../reference"] and len(files_in(folder / "inputs")) == 1


def test_a_new_painting_never_replaces_what_a_folder_holds(painting, folder, tmp_path):
    (photos := tmp_path / "photos" / "original").mkdir(parents=True)
    (photos / "wedding.jpg").write_bytes(b"precious")
    before = files_in(tmp_path)
    for place, cause in [(folder, "a painting"), (photos.parent, "other files"), (photos / "wedding.jpg", "Could not")]:
        with pytest.raises(PaintFlowError, match=cause):
            Painting.blank((8, 8), place)
    assert files_in(tmp_path) == before


def test_a_painting_that_could_not_be_created_can_be_created_later(folder):
    with disk_full_after(2), pytest.raises(PaintFlowError, match="no space"):
        Painting.from_image(noise((8, 8)), folder)
    Painting.from_image(noise((8, 8), 2), folder)
    assert same(Painting.open(folder).current, noise((8, 8), 2))


@pytest.mark.parametrize("writes", range(5))
def test_a_full_disk_keeps_the_work_in_memory_and_saves_it_later(painting, folder, writes):
    saved = paint(painting)
    result = result_on(painting.current, seed=2)
    with disk_full_after(writes):
        for change in (lambda: painting.propose(result), painting.confirm, lambda: painting.save_draft({"a": 1})):
            with pytest.raises(NotSaved, match=r"no space left on device; the work is still in memory"):
                change()
        assert painting.unsaved and same(Image.open(io.BytesIO(painting.encode())), result.image)
        assert same(Painting.open(folder).current, saved)
    painting.save()
    again = Painting.open(folder)
    assert not painting.unsaved and same(again.current, result.image) and again.draft == {"a": 1} and not again.losses


def test_a_folder_that_was_moved_away_is_not_made_again(painting, folder, tmp_path):
    folder.rename(tmp_path / "away")
    with pytest.raises(NotSaved, match="moved or deleted"):
        painting.extend(left=3)
    assert not folder.exists()
    (tmp_path / "away").rename(folder)
    expected = paint(painting)
    assert same(Painting.open(folder).current, expected)


def test_two_tabs_each_keep_their_candidate_and_the_second_to_confirm_is_told(painting, folder):
    other = Painting.open(folder)
    mine, theirs = result_on(painting.current, seed=1), result_on(other.current, seed=2)
    painting.propose(mine)
    other.propose(theirs)
    assert other.shared and same(painting.candidate, mine.image) and same(other.candidate, theirs.image)
    painting.confirm()
    other.save_draft({"strokes": 1})
    for change in (other.confirm, lambda: other.extend(top=1), other.save):
        with pytest.raises(Conflict, match="another tab"):
            change()
    assert other.outdated and same(other.candidate, theirs.image) and same(Painting.open(folder).current, mine.image)
    other.reload()
    assert same(other.current, mine.image) and other.draft == {"strokes": 1} and other.candidate is None


def test_after_a_reload_a_candidate_elsewhere_on_the_canvas_can_still_be_confirmed(painting, folder):
    other = Painting.open(folder)
    result = result_on(other.current, (30, 20, 50, 40), 2)
    other.propose(result)
    expected = paint(painting)
    other.reload()
    other.confirm()
    expected.paste(result.patch, result.box)
    assert same(Painting.open(folder).current, expected)


def test_a_tab_resumes_its_own_work_and_leaves_the_others_in_the_folder(painting, folder):
    other, mine = Painting.open(folder), result_on(painting.current, seed=1)
    painting.propose(mine)
    painting.save_draft({"by": "me"})
    assert not painting.shared and not Painting.open(folder).resume(painting.unconfirmed)
    other.save_draft({"by": "them"})
    assert painting.shared

    again = Painting.open(folder)
    assert again.resume(painting.unconfirmed) and again.shared
    assert again.draft == {"by": "me"} and same(again.candidate, mine.image)
    assert Painting.open(folder).draft == {"by": "them"}
    paint(other)
    later = Painting.open(folder)
    assert later.resume(painting.unconfirmed) and later.candidate is None


def test_a_reload_does_not_drop_steps_that_were_never_saved(painting, folder, tmp_path):
    with disk_full_after(0), pytest.raises(NotSaved):
        painting.extend(left=1)
    paint(Painting.open(folder))
    with pytest.raises(Conflict, match="new folder"):
        painting.reload()
    painting.save(tmp_path / "rescued")
    assert Painting.open(tmp_path / "rescued").size == (65, 48)


def test_racing_writers_lose_none_of_the_steps_that_they_confirmed(painting, folder):
    def work(number):
        mine, confirmed = Painting.open(folder), []
        while len(confirmed) < 5:
            mine.reload()
            mine.propose(result_on(mine.current, seed=10 * number + len(confirmed)))
            try:
                confirmed.append(mine.confirm().id)
            except Conflict:
                continue
        return confirmed

    with ThreadPoolExecutor(4) as pool:
        confirmed = list(itertools.chain(*pool.map(work, range(4))))
    final = Painting.open(folder)
    assert sorted(step.id for step in final.steps) == sorted(confirmed) and not final.losses


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_hundred_kills_during_saves_lose_no_confirmed_edit(folder):
    # In a process of its own, since forking one that has started threads is not safe.
    command = [sys.executable, "-m", "tests.painting.killing", str(folder)]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    confirmed, torn = map(int, done.stdout.split())
    assert confirmed >= 20 and torn >= 5  # the kills did fall after confirms, and in the middle of writes
