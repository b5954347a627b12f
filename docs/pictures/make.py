"""Makes the example's files and the manual's pictures, from our own renders and scikit-image's samples.

Run it after the brush has changed: python docs/pictures/make.py
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from skimage import data
from still_life import still_life, sunflowers

from paintflow_core import Edit, PaintFlow, Painting, Settings, stylize
from paintflow_core.edit import MANNERS
from paintflow_core.example import FOLDER, example

HERE = Path(__file__).parent
FLOW = PaintFlow.load("brush")
CUP = (720, 450, 1190, 890)


def arc(x, y, across, down, start=0, end=360):
    """Part of an ellipse, with the wobble of a hand."""
    turns = np.radians(np.linspace(start, end, 60))
    wobble = 1 + 0.012 * np.sin(5 * turns + x) + 0.006 * np.sin(11 * turns + y)
    return list(zip(x + across * wobble * np.cos(turns), y + down * wobble * np.sin(turns), strict=True))


def drawn(size, *lines):
    picture = Image.new("1", size)
    for line in lines:
        ImageDraw.Draw(picture).line(line, fill=1, width=4, joint="curve")
    return picture


def make_example():
    canvas = stylize(still_life(), manner="impasto")
    canvas.save(FOLDER / "canvas.jpg", quality=92, subsampling=0)
    Image.fromarray(data.coffee()).save(FOLDER / "reference.jpg", quality=95)
    drawn(canvas.size, arc(945, 690, 178, 132, -50, 240), arc(956, 590, 104, 78)).save(FOLDER / "sketch.png")
    mask = Image.new("1", canvas.size)
    ImageDraw.Draw(mask).polygon(arc(955, 675, 228, 205), fill=1)
    mask.save(FOLDER / "mask.png")


def save_sheet(name, panels, across, width):
    """`panels` maps captions to pictures of one shape."""
    first = next(iter(panels.values()))
    height, gap, caption = round(width * first.height / first.width), 8, 30
    size = across * (width + gap) - gap, -(-len(panels) // across) * (height + caption)
    sheet = Image.new("RGB", size, "white")
    for index, (words, picture) in enumerate(panels.items()):
        x, y = index % across * (width + gap), index // across * (height + caption)
        sheet.paste(picture.resize((width, height), Image.Resampling.LANCZOS), (x, y))
        ImageDraw.Draw(sheet).text((x + 2, y + height + 5), words, "#333", ImageFont.load_default(16))
    sheet.save(HERE / f"{name}.jpg", quality=88)


def make_flow():
    """The paper's Figure 4."""
    painting, panels, cup = Painting.blank((1200, 900)), {}, example()[1]
    room = Image.new("1", painting.size)
    ImageDraw.Draw(room).rectangle((50, 20, 700, 780), fill=1)
    fruit = drawn(painting.size, arc(215, 790, 62, 56), arc(610, 800, 70, 52))
    for words, edit in {
        "1. Words alone: dark teal, dusty teal, ochre, impasto": Edit(prompt="dark teal, dusty teal, ochre, impasto"),
        "2. A reference in a mask": Edit(mask=room, reference=sunflowers()),
        "3. A photograph, fitted to a sketch": cup,
        "4. A sketch and words: lemon yellow and orange": Edit(sketch=fruit, prompt="lemon yellow and orange"),
    }.items():
        painting.propose(FLOW.paint(painting.current, edit))
        painting.confirm()
        panels[words] = painting.current
    save_sheet("flow", panels, 2, 720)


def make_hands():
    """One edit at default settings: the brush is not told the manner, but reads it from each canvas."""
    scene, (canvas, edit) = still_life(), example()
    panels = {"The reference": edit.reference.crop((65, 0, 492, 400))}
    for manner in MANNERS:
        panels[f"On the {manner} canvas"] = FLOW.paint(stylize(scene, manner=manner), edit).image.crop(CUP)
    save_sheet("hands", panels, 3, 470)
    loose = {f"Looseness {level}": replace(edit, settings=Settings(looseness=level)) for level in (0, 0.5, 1)}
    save_sheet("looseness", {words: FLOW.paint(canvas, edit).image.crop(CUP) for words, edit in loose.items()}, 3, 470)


def make_manners():
    panels = {manner.title(): stylize(data.astronaut(), manner=manner) for manner in MANNERS}
    save_sheet("manners", {"The photograph": Image.fromarray(data.astronaut())} | panels, 3, 512)


if __name__ == "__main__":
    make_example()
    make_flow()
    make_hands()
    make_manners()
