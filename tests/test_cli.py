import subprocess
import sys
from dataclasses import fields

import pytest
from PIL import Image

from paintflow_core import Edit, PaintFlow, Settings
from paintflow_core.cli import main
from paintflow_core.errors import NO_MEMORY
from tests.pictures import apple, ellipse, meadow

INPUTS = "--canvas", "nuit étoilée.PNG", "--mask", "mask.png", "--reference", "apple.png", "--model", "brush"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    meadow().save("nuit étoilée.PNG")
    ellipse((320, 240), (70, 40, 250, 210)).save("mask.png")
    apple().save("apple.png")


@pytest.fixture
def paintflow(monkeypatch):
    """Runs the command, and returns 0 or the sentence that it exits with."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["paintflow", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code

    return run


def imported_by(*arguments):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "paintflow_core", *arguments], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr[-2000:]
    return run.stdout, {line.split("|")[-1].strip() for line in run.stderr.splitlines()}


def test_the_command_paints_what_the_api_paints_and_without_torch(tmp_path):
    options = "--box", "0,0,120,100", "--seed", "7", "--looseness", "0.8", "--no-shadow", "--steps", "9"
    said, modules = imported_by("paint", *INPUTS, *options, "--out", "out.png")
    settings = Settings(looseness=0.8, shadow=False)
    edit = Edit("mask.png", reference="apple.png", selection=(0, 0, 120, 100), seed=7, settings=settings)
    assert Image.open("out.png").tobytes() == PaintFlow.load("brush").paint("nuit étoilée.PNG", edit).image.tobytes()
    assert "with the brush model" in said
    assert "steps" in said.splitlines()[-1]
    assert "torch" not in modules


def test_help_lists_every_setting_and_loads_nothing_heavy(monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    said, modules = imported_by("paint", "--help")
    assert all(f"--{setting.name.replace('_', '-')} " in said for setting in fields(Settings))
    assert not modules & {"numpy", "PIL", "torch", "streamlit"}


def test_a_blank_canvas_of_a_chosen_size(paintflow):
    assert paintflow("paint", "--size", "96x64", "--prompt", "sky, sea", "--model", "brush", "--out", "sea.JPG") == 0
    with Image.open("sea.JPG") as sea:
        assert (sea.format, sea.size) == ("JPEG", (96, 64))


def test_out_replaces_an_input_only_when_told_to(paintflow, tmp_path):
    before = (tmp_path / "apple.png").read_bytes()
    assert "is one of the inputs" in paintflow("paint", *INPUTS, "--out", str(tmp_path / "apple.png"))
    assert (tmp_path / "apple.png").read_bytes() == before
    assert paintflow("paint", *INPUTS, "--out", "apple.png", "--overwrite") == 0
    assert (tmp_path / "apple.png").read_bytes() != before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "--canvas FILE or --size"),
        (("--size", "big"), "1024x768"),
        (("--size", "20000x20000"), "150 megapixels"),
        (("--canvas", "gone.jpg"), "gone.jpg does not exist"),
        ((*INPUTS, "--box", "1,2,3"), "four whole numbers"),
        ((*INPUTS, "--sketch", "apple.png"), "not the shape"),
        ((*INPUTS, "--looseness", "7"), "from 0 to 1"),
        ((*INPUTS, "--seed", "-1"), "seed must be"),
        ((*INPUTS, "--model", "brsh"), "brsh"),
        ((*INPUTS, "--out", "out.doc"), ".png"),
        ((*INPUTS, "--out", "nowhere/out.png"), "nowhere does not exist"),
    ],
)
def test_a_mistake_exits_with_one_sentence_and_writes_nothing(paintflow, tmp_path, arguments, cause):
    sentence = paintflow("paint", "--out", "out.png", *arguments)
    assert cause in sentence
    assert "\n" not in sentence
    assert not list(tmp_path.glob("out*"))


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
@pytest.mark.parametrize("spare", [300, 700])
def test_running_out_of_memory_is_one_sentence_and_keeps_the_old_file(tmp_path, spare):
    script = f"""
import resource
from paintflow_core import PaintFlow, cli
PaintFlow.load("brush").warm_up()
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + {spare} * 2**20,) * 2)
cli.main()
"""
    arguments = "paint", "--size", "10000x10000", "--prompt", "sky, sea", "--model", "brush", "--out", "apple.png"
    run = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (1, f"{NO_MEMORY}\n")
    assert Image.open("apple.png").tobytes() == apple().tobytes()
