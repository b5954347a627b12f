"""Time and peak memory of each feature on a canvas at the limit of 150 MP, each in a process of its own.

Memory is the process's peak, less that of an idle one, in copies of the canvas as Pillow holds it: 4 bytes a pixel.
Each edit and export includes opening the painting, and each edit its saving. It needs Linux or macOS.
"""

import argparse
import json
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from paintflow_core import Edit, PaintFlow, Painting, images, stylize
from paintflow_core.example import example
from paintflow_core.geometry import Box, Layer

SMALL = 512  # the side of the small edit's mask


def write_inputs(megapixels, painting):
    own, edit = example()
    scale = (megapixels * 1e6 / own.width / own.height) ** 0.5
    size = int(own.width * scale), int(own.height * scale)
    images.read_picture(painting or own).convert("RGB").resize(size).save("canvas.jpg", quality=92)
    edit.reference.save("reference.png")
    for name in ("mask", "sketch"):
        layer = getattr(edit, name).convert("L")
        layer.resize(size, Image.Resampling.BILINEAR).save(f"{name}.png", compress_level=1)
    colours = Image.new("RGBA", size)
    colours.paste("teal", mask=Image.open("mask.png"))
    colours.save("colours.png", compress_level=1)
    Image.new("RGBA", size).save("clear.png", compress_level=1)
    scratch = Image.new("1", size)
    ImageDraw.Draw(scratch).line((0, 0, *size), 1, 12)
    scratch.save("scratch.png")
    frame = Image.new("1", size)
    ImageDraw.Draw(frame).rectangle((0, 0, *size), outline=1, width=256)
    frame.save("frame.png")
    small = Image.new("1", size)
    ImageDraw.Draw(small).ellipse(small_box(size), 1)
    small.save("small.png")
    Painting.from_image("canvas.jpg", folder="saved")
    painted(mask="mask.png")
    return size


def small_box(size):
    return Box(0, 0, SMALL, SMALL).moved(size[0] // 2, size[1] // 2)


def painted(painting=None, **inputs):
    """Confirms one edit. Without `painting` it is made on the saved one, and then undone for the next."""
    painting = painting or Painting.open("saved")
    painting.propose(PaintFlow.load("brush").paint(painting.current, Edit(**inputs)))
    painting.confirm()
    painting.go_to(1)


def features(size):
    drawn = Layer(small_box(size), np.ones((SMALL, SMALL), bool))
    return {
        "idle": lambda: None,
        "open": lambda: Painting.from_image("canvas.jpg", folder="opened"),
        "reopen": lambda: Painting.open("saved"),
        "export png": lambda: Painting.open("saved").export("out.png"),
        "export jpg": lambda: Painting.open("saved").export("out.jpg"),
        "export tif": lambda: Painting.open("saved").export("out.tif"),
        "export ora": lambda: Painting.open("saved").export("out.ora"),
        "export time-lapse": lambda: Painting.open("saved").export("out.gif"),
        "small edit, drawn": lambda: painted(mask=drawn, reference="reference.png"),
        "small edit, mask file": lambda: painted(mask="small.png", reference="reference.png"),
        "the canvas as reference": lambda: painted(mask=drawn, reference="canvas.jpg"),
        "reference and sketch": lambda: painted(mask="mask.png", sketch="sketch.png", reference="reference.png"),
        "sketch alone": lambda: painted(mask="mask.png", sketch="sketch.png", prompt="a green bowl"),
        "colours alone": lambda: painted(colours="colours.png"),
        "reference and colours": lambda: painted(mask="mask.png", colours="colours.png", reference="reference.png"),
        "mask alone": lambda: painted(mask="mask.png"),
        "a scratch, corner to corner": lambda: painted(mask="scratch.png"),
        "a 256 px frame": lambda: painted(mask="frame.png"),
        "prompt on blank": lambda: painted(Painting.blank(size, "ground"), prompt="dusk, sea and sand"),
        "reference on blank": lambda: painted(Painting.blank(size, "scene"), reference="reference.png"),
        "prompt on transparency": lambda: painted(Painting.from_image("clear.png", "clear"), prompt="dusk, sea"),
        "stylize": lambda: stylize("canvas.jpg"),
    }


def measure(name, size):
    PaintFlow.load("brush").warm_up()
    start = time.perf_counter()
    features(size)[name]()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, peak


def apart(work, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return fresh.submit(work, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--canvas", type=Path, help="a painting to enlarge, in place of the example's")
    parser.add_argument("--only", nargs="+", metavar="FEATURE")
    parser.add_argument("--quick", action="store_true", help="a third of the limit")
    options = parser.parse_args()
    painting = options.canvas and options.canvas.resolve()

    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        size = apart(write_inputs, images.MAX_PIXELS / (3e6 if options.quick else 1e6), painting)
        _, idle = apart(measure, "idle", size)
        print(f"{'{}x{}'.format(*size):28}{'seconds':>8}{'GB':>7}{'copies':>8}")
        for name in options.only or list(features(size))[1:]:
            seconds, peak = apart(measure, name, size)
            figures[name] = round(seconds, 1), round((peak - idle) / (4 * size[0] * size[1]), 1)
            print(f"{name:28}{seconds:8.1f}{peak / 1e9:7.1f}{figures[name][1]:8.1f}", flush=True)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
