"""The edit that a first visit opens on. `docs/pictures/make.py` makes its files.

The canvas is our own render. The reference is scikit-image's coffee cup, by Rachel Michetti (CC0).
"""

from pathlib import Path

from PIL import Image

from paintflow_core.edit import Edit
from paintflow_core.images import read_picture

FOLDER = Path(__file__).parent


def example() -> tuple[Image.Image, Edit]:
    canvas, mask, sketch, reference = (
        read_picture(FOLDER / name) for name in ("canvas.jpg", "mask.png", "sketch.png", "reference.jpg")
    )
    return canvas, Edit(mask=mask, sketch=sketch, reference=reference, prompt="a cup of coffee")
