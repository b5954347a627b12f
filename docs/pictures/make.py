"""Makes the example's files and the manual's pictures, from our own renders and scikit-image's samples.

Run it after the brush has changed: python docs/pictures/make.py
"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from skimage import data
from still_life import still_life

from paintflow_core import stylize
from paintflow_core.example import FOLDER

HERE = Path(__file__).parent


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


if __name__ == "__main__":
    make_example()
