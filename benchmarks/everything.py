"""Times every feature through each interface that has it, on the usual 1 MP canvas and on one ten times the size.

Cold is a feature's first use in a new process, with the kernels already compiled on disk; warm is its second, with
another seed. A command is always cold. The large inputs are the small ones enlarged, masks included.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))  # the page is driven with the tests' own painter

SCALES = {"1 MP": 1, "11 MP": 10**0.5}
EDITS = {
    "reference and sketch": {"mask": "mask.png", "sketch": "sketch.png", "reference": "reference.jpg"},
    "reference alone": {"mask": "mask.png", "reference": "reference.jpg"},
    "sketch alone": {"mask": "mask.png", "sketch": "sketch.png", "prompt": "a green bowl"},
    "mask alone": {"mask": "mask.png"},
    "200 cracks": {"mask": "cracks.png"},
    "prompt on blank": {"prompt": "dusk, sea and sand"},
    "reference on blank": {"reference": "reference.jpg"},
}
EXPORTS = {
    "png": "Download PNG",
    "jpg": "JPEG",
    "tif": "TIFF",
    "ora": "OpenRaster, a layer for each edit",
    "webp": "Time-lapse as WebP",
}


class Stopwatch(dict):
    """Each feature's times, in the order that they were taken."""

    @contextmanager
    def __call__(self, feature):
        start = time.perf_counter()
        yield
        self.setdefault(feature, []).append(round(time.perf_counter() - start, 2))


def write_inputs(folder, scale, canvas=None, reference=None):
    import numpy as np
    from PIL import Image, ImageDraw

    from paintflow_core import images
    from paintflow_core.example import example

    own, edit = example()
    size = round(own.width * scale), round(own.height * scale)
    reference = images.read_picture(reference or edit.reference).convert("RGB")
    images.read_picture(canvas or own).convert("RGB").resize(size).save(folder / "canvas.jpg", quality=92)
    reference.resize([round(side * scale) for side in reference.size]).save(folder / "reference.jpg", quality=92)
    edit.mask.resize(size).save(folder / "mask.png")
    edit.sketch.resize(size).save(folder / "sketch.png")
    cracks, rng = Image.new("1", size), np.random.default_rng(0)
    for start in rng.random((200, 2)) * size:
        ImageDraw.Draw(cracks).line((start + rng.normal(0, 5 * scale, (4, 2)).cumsum(0)).ravel().tolist(), 1, 3)
    cracks.save(folder / "cracks.png")
    return size


def through_python(folder, size):
    os.chdir(folder)
    timed = Stopwatch()
    with timed("start-up"):
        from paintflow_core import Edit, PaintFlow, Painting, stylize

        flow = PaintFlow.load("brush")
    for seed in range(2):
        with timed("open"):
            painting = Painting.from_image("canvas.jpg", folder=f"painting-{seed}")
        for name, inputs in EDITS.items():
            target = painting if "mask" in inputs else Painting.blank(size)
            with timed(name):
                target.propose(flow.paint(target.current, Edit(**inputs, seed=seed)))
            if name == "reference and sketch":
                with timed("confirm"):
                    painting.confirm()
        with timed("undo"):
            painting.undo()
        painting.redo()
        del painting, target  # or the reopened one would share its pixels
        with timed("reopen"):
            painting = Painting.open(f"painting-{seed}")
        for suffix in EXPORTS:
            with timed(f"export {suffix}"):
                painting.export(f"out.{suffix}", timelapse=suffix == "webp")
        with timed("stylize"):
            stylize("canvas.jpg", seed=seed)
    return timed


def through_the_command(folder, size):
    timed = Stopwatch()

    def run(feature, *arguments):
        with timed(feature):
            subprocess.run(
                [sys.executable, "-m", "paintflow_core", *arguments], cwd=folder, check=True, capture_output=True
            )

    run("--help", "--help")
    for name, inputs in EDITS.items():
        canvas = "--canvas=canvas.jpg" if "mask" in inputs else "--size={}x{}".format(*size)
        flags = [f"--{flag}={value}" for flag, value in inputs.items()]
        run(name, "paint", canvas, *flags, "--model=brush", "--out=out.png")
    run("stylize", "stylize", "canvas.jpg", "--out=out.png")
    return timed


def through_the_page(folder, size):
    from playwright.sync_api import expect

    from tests.ui.painter import Painter
    from tests.ui.server import PATIENCE, Server, chromium

    timed, server = Stopwatch(), Server(folder / "home")
    expect.set_options(timeout=PATIENCE * 1000)
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(PATIENCE * 1000)
        try:
            with timed("start-up"):
                server.start()
                painter = Painter(page, server.url)
            for _ in range(2):
                with timed("open"):
                    painter.open(folder / "canvas.jpg")
                for name, inputs in EDITS.items():
                    set_up(painter, folder, size, inputs)
                    with timed(name):
                        painter.generate("Again")
                    if name == "reference and sketch":
                        keep_and_export(painter, timed)
                    else:
                        painter.decide("Revert")
                with timed("reopen"):
                    page.reload()
                    painter.settle()
                page.goto(f"{server.url}/photo")
                page.locator("input[type=file]").first.set_input_files(folder / "canvas.jpg")
                expect(page.get_by_alt_text("The photograph")).to_be_visible()
                with timed("stylize"):
                    page.get_by_role("button", name="Paint", exact=True).click()
                    expect(page.get_by_role("button", name="Open in the studio")).to_be_enabled()
                painter = Painter(page, server.url)
        finally:
            server.kill()
    return timed


def set_up(painter, folder, size, inputs):
    """A new painting with one edit's inputs on the easel."""
    from playwright.sync_api import expect

    if "mask" in inputs:
        painter.open(folder / "canvas.jpg")
    else:
        painter.press("New…")
        for side, pixels in zip(("Width", "Height"), size, strict=True):
            painter.dialog.get_by_role("spinbutton", name=side).fill(str(pixels))
        painter.switch(lambda: painter.press("Create"))
    for layer in inputs.keys() & {"mask", "sketch"}:
        painter.press(layer.title(), "Import layer")
        painter.upload(folder / inputs[layer])
        expect(painter.dialog).to_have_count(0)
    if "reference" in inputs:
        painter.give_reference(folder / inputs["reference"])
    painter.prompt.fill(inputs.get("prompt", ""))
    painter.prompt.blur()
    painter.settle()


def keep_and_export(painter, timed):
    with timed("confirm"):
        painter.decide("Confirm")
    for suffix, button in EXPORTS.items():
        if not painter.button(button).is_visible():
            painter.page.get_by_role("button", name="Export").click()
        with timed(f"export {suffix}"):
            painter.download(button).path()
    painter.page.keyboard.press("Escape")
    with timed("undo"):
        painter.history.first.click()
        painter.settle()


def main():
    interfaces = {"python": through_python, "command": through_the_command, "page": through_the_page}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--canvas", type=Path, help="a painting to use in place of the example's")
    parser.add_argument("--reference", type=Path, help="a photograph to use in place of the example's")
    parser.add_argument("--only", choices=interfaces)
    parser.add_argument("--quick", action="store_true", help="time the large canvas through Python alone")
    options = parser.parse_args()

    from paintflow_core import PaintFlow

    PaintFlow.load("brush").warm_up()
    figures = {}
    for label, scale in SCALES.items():
        for name, interface in interfaces.items():
            if options.only not in (None, name) or (options.quick and scale > 1 and name != "python"):
                continue
            with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                size = write_inputs(Path(folder), scale, options.canvas, options.reference)
                figures[f"{name}, {label}"] = dict(fresh.submit(interface, Path(folder), size).result())

    print(f"{'seconds, cold / warm':22}", *(f"{column:>15}" for column in figures))
    for feature in dict.fromkeys(feature for column in figures.values() for feature in column):
        cells = (" / ".join(f"{seconds:.2f}" for seconds in column.get(feature, ())) for column in figures.values())
        print(f"{feature:22}", *(f"{cell:>15}" for cell in cells))
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
