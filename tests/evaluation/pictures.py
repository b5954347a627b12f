"""Small cases whose right answers are known."""

import json
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageDraw

from paintflow_core.edit import Edit
from paintflow_core.evaluation import rows, runner
from paintflow_core.evaluation.cases import Inputs
from paintflow_core.evaluation.choices import Choices
from paintflow_core.pipeline import read_edit

SIZE = (160, 128)
REGION = (40, 24, 120, 104)
SUBJECT = (56, 36, 104, 92)


@cache
def strokes(seed, slant=0.6, colours=((40, 70, 160), (230, 210, 90), (120, 160, 200))):
    """A canvas of short strokes. The same slant and colours make the same hand, whatever the seed."""
    random = np.random.default_rng(seed)
    rgb = np.full((*SIZE[::-1], 3), colours[0], np.uint8)
    for _ in range(900):
        start, angle = random.uniform(-10, 170, 2), random.normal(slant, 0.15)
        end = start + 14 * np.array([np.cos(angle), np.sin(angle)])
        colour = np.clip(colours[random.integers(len(colours))] + random.normal(0, 12, 3), 0, 255)
        cv2.line(rgb, start.astype(int), end.astype(int), colour.tolist(), 3, cv2.LINE_AA)
    return Image.fromarray(rgb)


def mask():
    drawn = Image.new("L", SIZE)
    ImageDraw.Draw(drawn).rectangle((*REGION[:2], REGION[2] - 1, REGION[3] - 1), 255)
    return drawn


def sketch():
    drawn = Image.new("L", SIZE, 255)
    ImageDraw.Draw(drawn).ellipse(SUBJECT, outline=0, width=2)
    return drawn


def ball(colour, on=None, box=SUBJECT):
    """A flat oval: on a copy of `on`, or as a cut-out."""
    drawn = on.copy() if on else Image.new("RGBA", SIZE)
    ImageDraw.Draw(drawn).ellipse(box, colour)
    return drawn


def filled(canvas, paint):
    return Image.composite(paint, canvas, mask())


def inputs(canvas, **parts):
    edit, region, lines, _ = read_edit(Edit(**{"mask": mask()} | parts), canvas)
    return Inputs(canvas, edit, region, lines)


def write_cases(folder, names=("one", "two", "three"), prompt="a red ball"):
    """A cases file with a canvas of its own for each name."""
    folder.mkdir(exist_ok=True)
    for name, picture in {"mask": mask(), "sketch": sketch(), "ball": ball("red")}.items():
        picture.save(folder / f"{name}.png")
    entries = []
    for index, name in enumerate(names):
        strokes(index).save(folder / f"canvas{index}.png")
        files = {"canvas": f"canvas{index}.png", "mask": "mask.png", "sketch": "sketch.png", "reference": "ball.png"}
        entries.append({"name": name, **files, "prompt": prompt})
    (folder / "cases.json").write_text(json.dumps(entries, indent=1))
    return folder / "cases.json"


def write_results(folder, colour, names=("one", "two", "three")):
    """What another tool might have made of `write_cases`."""
    folder.mkdir(exist_ok=True)
    for index, name in enumerate(names):
        ball(colour, strokes(index)).save(folder / f"{name}.png")
    return folder


def evaluated(folder, colours=("crimson", "lime", "navy"), prompt="a ball"):
    """The --out folder of an evaluation with a row for each colour, made without the networks."""
    tools = [rows.folder_row(str(write_results(folder / colour, colour))) for colour in colours]
    no_networks = Choices(gram="none", clip="none", aesthetic="none")
    runner.evaluate(write_cases(folder / "cases", prompt=prompt), tools, folder / "run", choices=no_networks)
    return folder / "run"
