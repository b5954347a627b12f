"""The studio in a real browser.

1. From pointer-up to Python: the easel beside streamlit-drawable-canvas, on one server, strokes taken in turn.
2. The same edit on a fresh 1 MP canvas and on a 24 MP one with 100 edits, taken in turn. Each time runs from the
   pointer's release until the work is on disk and its picture is on the screen.

The figures are medians. Streamlit runs this same file as the app, to note when a stroke arrives.
"""

import argparse
import json
import os
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import streamlit as st
from PIL import Image
from playwright.sync_api import expect

from paintflow_core import Edit, Painting, folders, images
from paintflow_core.example import example
from paintflow_core.geometry import Box, Layer
from paintflow_core.painting import library
from paintflow_core.stages import Result
from paintflow_core.ui import navigation
from paintflow_core.ui.studio.drawing import Drawing

SMALL, LARGE, EDITS = (1200, 833), (6000, 4000), 100
REGION = Box(400, 300, 700, 600)
NOTE_RELEASE = "addEventListener('pointerup', () => { window.released = Date.now() }, true)"
# Watched from inside the page, because Playwright's own waiting is too coarse.
MILLISECONDS_UNTIL = """async (enabled) => {
    const find = (id) =>  // each time, since Streamlit may make the easel anew
        document.querySelector(".st-key-easel [data-testid=stBidiComponentIsolated]")?.shadowRoot?.getElementById(id);
    const ready = () => find("root")?.ariaBusy === "false" && find("wipe").hidden === (enabled !== "confirm")
        && document.querySelector(`.st-key-${enabled} button:enabled`);
    const before = window.released;
    window.timing = new Promise((done, fail) => {
        setTimeout(() => fail(new Error(`${enabled} never became ready`)), 60000);
        const watch = setInterval(() => {
            if (window.released === before || !ready()) return;
            clearInterval(watch);
            done(Date.now() - window.released);
        }, 4);
    });
}"""


def note_arrival() -> None:
    with (folders.home() / "arrivals").open("a") as file:
        file.write(f"{time.time() * 1000}\n")


@st.cache_resource(show_spinner=False)
def watch_the_easel() -> None:
    add = Drawing.add
    Drawing.add = lambda drawing, mark: (note_arrival(), add(drawing, mark))[1]


def app() -> None:
    if "peer" in st.query_params:
        from streamlit_drawable_canvas import st_canvas

        st_canvas(width=800, height=556, key="peer", on_change=note_arrival)  # at its quickest: no pixels either way
    else:
        watch_the_easel()
        navigation.run()


def shelve(picture: Image.Image, size: tuple[int, int], edits: int) -> str:
    """The picture is tiled, not enlarged, so that both canvases have the same brushwork under the edit."""
    pixels = np.asarray(images.flatten(picture))
    repeats = -(-size[1] // picture.height), -(-size[0] // picture.width), 1
    painting = Painting.from_image(np.tile(pixels, repeats)[: size[1], : size[0]])
    reference, rng = example()[1].reference, np.random.default_rng(0)
    for seed in range(edits):
        x, y = int(rng.integers(1300, size[0] - 300)), int(rng.integers(0, size[1] - 300))
        box, canvas = Box(x, y, x + 300, y + 300), painting.current
        edit = Edit(Layer(box, np.ones((300, 300), bool)), reference=reference, prompt="a cup", seed=seed)
        painting.propose(Result(canvas, box, canvas.crop(box).rotate(90), edit, "brush", 1.0))
        painting.confirm()
    painting.attach("reference", reference)
    return f"/?painting={library.create(painting, 'Benchmark').id}"


def time_arrival(page, surface, row: int) -> float:
    arrivals = folders.home() / "arrivals"
    arrivals.write_text("")
    box = surface.bounding_box()
    page.bring_to_front()
    page.mouse.move(box["x"] + 100, box["y"] + 50 + 10 * row)
    page.mouse.down()
    page.mouse.move(box["x"] + 400, box["y"] + 80 + 10 * row, steps=20)
    page.mouse.up()
    deadline = time.monotonic() + 60
    while not arrivals.read_text():
        assert time.monotonic() < deadline, "The stroke never arrived."
        time.sleep(0.05)
    time.sleep(0.3)  # let the rerun end before the other tab's turn
    return float(arrivals.read_text().split()[0]) - page.evaluate("released")


def time_edit(painter) -> dict[str, float]:
    def timed(action, enabled: str) -> float:
        painter.page.evaluate(MILLISECONDS_UNTIL, enabled)
        action()
        return painter.page.evaluate("timing")

    painter.page.bring_to_front()
    painter.press("Mask", "Rectangle")
    painter.drag(REGION[:2], REGION[2:])
    painter.press("Sketch", "Brush")
    painter.set_size(4)
    painter.settle()
    outline = [(550 + 120 * np.cos(angle), 450 + 100 * np.sin(angle)) for angle in np.linspace(0, 2 * np.pi, 17)]
    return {
        "draw": timed(lambda: painter.drag(*outline), "generate"),
        "generate": timed(lambda: painter.press("Generate"), "confirm"),
        "confirm": timed(lambda: painter.press("Confirm"), "download-png"),
    }


def measure(picture: Image.Image, strokes: int, edits: int) -> dict[str, dict[str, float]]:
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from tests.ui.painter import Painter
    from tests.ui.server import PATIENCE, Server, chromium, streamlit_run

    expect.set_options(timeout=PATIENCE * 1000)
    addresses = shelve(picture, SMALL, 0), shelve(picture, LARGE, EDITS), shelve(picture, SMALL, 0)
    with Server(folders.home(), streamlit_run(Path(__file__).absolute())) as server, chromium() as browser:
        context = browser.new_context(viewport={"width": 1366, "height": 768})
        context.add_init_script(NOTE_RELEASE)
        small, large, ours = (Painter(context.new_page(), server.url + address) for address in addresses)
        rounds = [(time_edit(small), time_edit(large)) for _ in range(edits + 1)][1:]  # the first warms up
        peer = context.new_page()
        peer.goto(f"{server.url}/?peer=1")
        surfaces = (ours.page, ours.easel), (peer, peer.locator("canvas.upper-canvas"))
        arrivals = [[time_arrival(*surface, row) for surface in surfaces] for row in range(strokes + 1)][1:]
    easel, drawable = map(median, zip(*arrivals, strict=True))
    figures = {"stroke": {"easel_ms": easel, "drawable_canvas_ms": drawable, "times_sooner": drawable / easel}}
    for name in rounds[0][0]:
        fresh, worked = (median(times[name] for times in column) for column in zip(*rounds, strict=True))
        figures[name] = {"1mp_ms": fresh, "24mp_ms": worked, "times_slower": worked / fresh}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("painting", nargs="?", help="the canvas; by default the example's")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    picture = images.read_picture(options.painting) if options.painting else example()[0]
    with TemporaryDirectory() as home:
        os.environ["PAINTFLOW_HOME"] = home
        figures = measure(picture, *((11, 5) if options.quick else (31, 15)))
    for name, row in figures.items():
        print(f"{name:<10}" + "".join(f"{label:>20} {value:7.1f}" for label, value in row.items()))
    print(json.dumps({name: {label: round(value, 2) for label, value in row.items()} for name, row in figures.items()}))


if __name__ == "__main__":
    app() if st.runtime.exists() else main()
