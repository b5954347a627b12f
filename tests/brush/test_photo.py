import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from skimage import data
from typer.testing import CliRunner

from paintflow_core import PaintFlowError, brush, stylize
from paintflow_core.brush import rendering
from paintflow_core.cli import commands
from paintflow_core.edit import MANNERS
from tests.brush.studies import apart, level, marks, streaked
from tests.pictures import apple, swapped_profile

CAT = Image.fromarray(data.chelsea()).reduce(2)
FLAT = Image.new("RGB", (200, 160), (150, 140, 120))


def test_each_manner_is_its_own_and_shows_the_photo():
    paintings = [stylize(CAT, manner=manner) for manner in MANNERS]
    assert len({painting.tobytes() for painting in paintings}) == len(MANNERS)
    assert all(2 < apart(painting, CAT).mean() < 16 for painting in paintings)
    glazed, classic, impasto = (marks(stylize(FLAT, manner=name)).std() for name in ("glazed", "classic", "impasto"))
    assert 0.5 < glazed < classic < impasto


def test_a_face_is_finished_more_closely_than_the_rest():
    photo = data.astronaut()
    painting, face, hair = stylize(photo), np.s_[85:160, 190:260], np.s_[25:65, 180:270]
    kept = [np.corrcoef(marks(photo, 2)[part].flat, marks(painting, 2)[part].flat)[0, 1] for part in (face, hair)]
    assert kept[0] > 0.8 and kept[0] > kept[1] + 0.2


def test_strokes_follow_the_edges():
    bands = np.tile((128 + 20 * np.sin(np.arange(160) / 12))[:, None, None], (1, 160, 3)).astype(np.uint8)
    everywhere = np.ones((160, 160), bool)
    assert level(stylize(bands), everywhere) > 1.5 > 0.67 > level(stylize(bands.swapaxes(0, 1).copy()), everywhere)


def test_like_borrows_brushwork_and_colour():
    bold, smooth = (stylize(FLAT, like=streaked(contrast, colour=(70, 100, 170))) for contrast in (24, 2))
    assert marks(bold).std() > 4 * marks(smooth).std()
    red, _, blue = np.asarray(bold).mean(axis=(0, 1))
    assert red - blue < 10  # the photo's is 30


def test_size_transparency_and_profile_are_kept():
    photo = apple()
    photo.info["icc_profile"] = swapped_profile()
    painting = stylize(photo)
    assert (painting.size, painting.info) == (photo.size, photo.info)
    assert painting.getchannel("A").tobytes() == photo.getchannel("A").tobytes()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("like", [None, streaked(10)])
@pytest.mark.parametrize("size", [(1, 1), (8, 8), (3, 200), (3000, 5)])
def test_odd_sizes(size, like):
    painting = stylize(FLAT.resize(size), like)
    assert painting.size == size and apart(np.asarray(painting).mean(axis=(0, 1)), (150, 140, 120)).max() < 45


@pytest.mark.parametrize("like", [None, streaked(10)])
def test_one_plan_renders_at_any_size_and_replays(like):
    plan = brush.plan_painting(CAT, like, seed=3)
    picture = brush.render(plan)
    assert (picture == stylize(CAT, like, seed=3)).all() and (picture != stylize(CAT, like, seed=4)).any()
    large = Image.fromarray(brush.render(plan, (3 * CAT.width, 3 * CAT.height)))
    assert apart(large.reduce(3), picture).mean() < 4
    assert marks(large, 1).std() > 1.15 * marks(Image.fromarray(picture).resize(large.size), 1).std()
    left = [apart(frame, picture).mean() for frame in brush.replay(plan, frames=8)]
    assert len(left) == 8 and left[-1] < 0.1 < 0.5 < left[3] < left[0] / 3


@pytest.mark.parametrize("like", [None, streaked(10)])
def test_tiles_join_without_a_seam(like, monkeypatch):
    plan = brush.plan_painting(CAT, like)
    whole = brush.render(plan)
    monkeypatch.setattr(rendering, "TILE", 20)
    assert apart(brush.render(plan), whole).max() <= 3


@pytest.mark.parametrize(
    ("choices", "cause"),
    [({"manner": "cubist"}, "one of classic"), ({"seed": -1}, "seed"), ({"like": FLAT.resize((6, 6))}, "too small")],
)
def test_bad_choices_are_named(choices, cause):
    with pytest.raises(PaintFlowError, match=cause):
        stylize(FLAT, **choices)


def test_painting_needs_no_torch():
    script = "import sys; from paintflow_core import brush; brush.warm_up(); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def command(*words):
    return CliRunner().invoke(commands, ["stylize", *map(str, words)], catch_exceptions=False)


def test_the_command_paints_as_the_function_does(tmp_path):
    photo, like, out, film = (tmp_path / name for name in ("é cat.png", "like.png", "oil.png", "oil.GIF"))
    CAT.save(photo)
    streaked(10).save(like)
    command(photo, "--like", like, "--seed", 5, "--out", out)
    assert Image.open(out).tobytes() == stylize(photo, like, 5).tobytes()

    command(photo, "--manner", "impasto", "--size", "113x999", "--animation", film, "--out", out)
    with Image.open(film) as frames:
        frames.seek(frames.n_frames - 1)
        assert frames.n_frames > 20 and frames.size == Image.open(out).size == (113, 75)
        assert apart(frames.convert("RGB"), Image.open(out)).mean() < 8


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--out cat.png", "one of the inputs"),
        ("--out oil.png --animation oil.mp4", "gif or .webp"),
        ("--out oil.webp --animation oil.webp", "same file"),
        ("--out oil.png --size big", "width and a height"),
        ("--out oil.png --size 0x10", "at least 1"),
        ("--out oil.png --size 30000x30000", "limit"),
    ],
)
def test_the_command_refuses_before_it_paints(words, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CAT.save("cat.png")
    with pytest.raises(PaintFlowError, match=cause):
        command("cat.png", *words.split())
    assert [path.name for path in tmp_path.iterdir()] == ["cat.png"]
