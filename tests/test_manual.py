"""The manual's examples for painting, run as they are written."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from PIL import Image

from paintflow_core.cli import main
from tests.pictures import apple, ellipse, meadow, quadrants

ROOT = Path(__file__).parent.parent
PAGES = ("README.md", "docs/reference.md", "docs/brushwork.md", "docs/format.md")
MANUAL = "\n".join((ROOT / page).read_text("utf-8") for page in PAGES)
COMMANDS = sorted(set(re.findall(r"^paintflow .*", MANUAL, re.MULTILINE)))
PROGRAMS = re.findall(r"^```python\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    meadow().save("night.jpg")
    ellipse((320, 240), (70, 40, 250, 210)).save("mask.png")
    ellipse((320, 240), (100, 70, 220, 170), outline=3).save("sketch.png")
    Image.alpha_composite(Image.new("RGBA", (120, 100), "white"), apple()).convert("RGB").save("balloon.jpg")
    quadrants().resize((256, 32)).save("photo.jpg")  # low, so that a poster of it is quick
    shutil.copytree(ROOT / "tests/painting/fixtures", "tests/painting/fixtures")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_writes_its_picture(command, monkeypatch):
    monkeypatch.setattr(sys, "argv", shlex.split(command))
    with pytest.raises(SystemExit) as stop:
        main()
    assert stop.value.code == 0
    assert Image.open(sys.argv[-1]).getcolors(100) is None


def run(containing):
    (program,) = [program for program in PROGRAMS if containing in program]
    names = {}
    exec(program, names)
    return names


def test_the_api_example_confirms_and_exports():
    painting = run("flow.paint")["painting"]
    assert len(painting.steps) == 1
    assert Image.open("night-with-balloon.png").tobytes() == painting.current.tobytes()
    assert Image.open("photo-in-oils.png").size == (256, 32)


def test_a_plan_renders_at_any_size_and_replays():
    names = run("plan_painting")
    assert (names["poster"].shape, len(names["frames"])) == ((500, 4000, 3), 48)


def test_pillow_alone_rebuilds_a_saved_painting():
    assert run("manifest")["canvas"].tobytes() == Image.open("tests/painting/fixtures/format-1.png").tobytes()
