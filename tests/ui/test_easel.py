"""The drawing surface, with a mouse, keys, a pen and fingers."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect

from paintflow_core.geometry import Box
from tests.ui.painter import Painter, as_upload, ball, is_red, shelve


@pytest.fixture
def painter(page, server):
    return Painter(page, server.url + shelve())


def tinted(painter, bare):
    """Where the screen differs from the bare painting, at the canvas's size."""
    painter.settle()
    changed = np.abs(painter.seen().astype(int) - bare).max(axis=2) > 12
    return np.array(Image.fromarray(changed).resize(painter.size))


def agree(first, second):
    return (first & second).sum() / (first | second).sum()


def test_each_tool_shows_what_python_gets(painter):
    keys, bare = painter.page.keyboard, painter.seen()
    keys.press("r")
    painter.drag((40, 40), (200, 160))
    assert Box.around(painter.layer("mask")) == Box(40, 40, 200, 160)

    keys.press("l")
    painter.drag((250, 200), (350, 200), (300, 280))
    keys.press("e")
    painter.drag((120, 20), (120, 180))
    keys.press("b")
    painter.drag((260, 60), (360, 100))
    drawn = painter.layer("mask")
    assert [drawn[y, x] for x, y in [(300, 220), (255, 270), (120, 100), (310, 80)]] == [True, False, False, True]
    assert agree(tinted(painter, bare), drawn) > 0.96

    painter.press("Grow mask", "Grow mask")
    grown = painter.layer("mask")
    assert grown[drawn].all() and grown[37, 60] and agree(tinted(painter, bare), grown) > 0.96
    painter.press("Shrink mask", "Invert mask")
    inverted = painter.layer("mask")
    assert inverted[37, 60] and not inverted[39, 60] and agree(tinted(painter, bare), inverted) > 0.96

    for _ in range(4):
        keys.press("Control+z")
    assert np.array_equal(painter.layer("mask"), drawn) and agree(tinted(painter, bare), drawn) > 0.96
    keys.press("Control+Shift+z")
    assert drawn.sum() < painter.layer("mask").sum() < grown.sum()


def test_three_layers_each_hide_and_clear(painter):
    bare = painter.seen()
    for row, name in enumerate(["Mask", "Sketch", "Colours"], 1):
        painter.press(name)
        if name == "Colours":
            painter.page.get_by_label("Paint colour").fill("#ff8000")
        painter.drag((50, 70 * row), (300, 70 * row))
    assert painter.layer("mask")[[70, 140], 100].tolist() == [True, False]
    assert painter.layer("sketch")[138:142, 100].any() and not painter.layer("sketch")[:130].any()
    assert painter.layer("colours")[210, 100].tolist() == [255, 128, 0, 255]

    painter.press("Show mask", "Show colours", "Clear sketch")
    assert not tinted(painter, bare).any()
    assert painter.layer("mask").any() and not painter.layer("sketch").any()
    painter.press("Undo", "Show mask")
    assert painter.layer("sketch").any() and tinted(painter, bare)[70, 100]


def test_the_easel_outlives_a_moment_without_room(painter):
    painter.drag((50, 50), (150, 50))
    painter.settle()
    before, stage = painter.seen(), painter.page.locator("#stage")
    stage.evaluate("stage => { stage.style.maxHeight = 0 }")
    painter.press("Fit")
    stage.evaluate("stage => { stage.style.maxHeight = '' }")
    painter.press("Fit")
    assert np.array_equal(painter.seen(), before)


def test_the_tool_and_the_zoom_outlast_a_visit_to_another_page(painter):
    page = painter.page
    painter.press("Sketch", "Lasso", "Actual size")
    page.get_by_role("link", name="Gallery").click()
    expect(page.get_by_role("heading", name="Gallery")).to_be_visible()
    expect(painter.easel).to_have_count(0)
    page.get_by_role("link", name="Studio").click()
    painter.settle()
    for name in ("Sketch", "Lasso"):
        expect(painter.button(name)).to_have_attribute("aria-pressed", "true")
    assert painter.easel.bounding_box()["width"] == 400


def test_keys_in_the_prompt_are_only_letters(painter):
    painter.drag((50, 50), (90, 90))
    painter.prompt.press_sequentially("blue iris [1]")
    painter.prompt.press("Control+z")
    expect(painter.button("Brush")).to_have_attribute("aria-pressed", "true")
    assert 0 < painter.layer("mask").mean() < 0.1


def test_each_import_takes_its_own_file(painter):
    """Straight after one another, while the browser still remembers the last upload."""
    rows = {"Mask": (20, 100, 180), "Sketch": (60, 140, 220)}
    for pair in zip(*rows.values(), strict=True):
        for name, row in zip(rows, pair, strict=True):
            line = Image.new("L", (400, 300))
            line.paste(255, (50, row, 350, row + 4))
            painter.press(name, "Import layer")
            painter.upload(as_upload(line))
            expect(painter.dialog).to_have_count(0)
    for name, own in rows.items():
        assert np.flatnonzero(painter.layer(name.lower())[::4, 200]).tolist() == [row // 4 for row in own]


def test_imported_layers_can_be_edited(painter):
    mask, sketch = Image.new("L", (800, 600)), Image.new("L", (400, 300), 255)
    ImageDraw.Draw(mask).rectangle((200, 200, 599, 399), 255)
    ImageDraw.Draw(sketch).line((50, 250, 350, 250), 0, 3)
    bare = painter.seen()
    for name, picture in [("Sketch", sketch), ("Mask", mask)]:
        painter.press(name, "Import layer")
        painter.upload(as_upload(picture))
        expect(painter.dialog).to_have_count(0)
    painter.press("Rectangle")
    painter.page.keyboard.down("Alt")
    painter.drag((200, 50), (390, 290))
    assert Box.around(painter.layer("mask")) == Box(100, 100, 200, 200)
    assert Box.around(painter.layer("sketch")) == Box(50, 249, 351, 252)
    assert tinted(painter, bare)[150, [150, 250]].tolist() == [True, False]


@pytest.mark.parametrize("density", [1.25, 2])
def test_strokes_land_under_the_pointer_at_any_zoom(new_page, server, density):
    """The pointer is aimed at a red spot as the screen shows it."""
    canvas = Image.new("RGB", (1500, 1000), "white")
    ImageDraw.Draw(canvas).rectangle((897, 397, 902, 402), "red")
    page = new_page(viewport={"width": 1000, "height": 600}, device_scale_factor=density)
    painter = Painter(page, server.url + shelve(canvas))
    page.mouse.move(*painter.on_screen((880, 420))[0])
    for _ in range(4):
        page.mouse.wheel(0, -150 * density)
    before = painter.easel.bounding_box()
    page.keyboard.down("Space")
    painter.drag((880, 420), (840, 380))
    page.keyboard.up("Space")
    assert painter.easel.bounding_box()["x"] < before["x"] - 20 and before["width"] > 1000
    size = painter.set_size(20)
    painter.settle()

    stage = page.locator("#stage").bounding_box()
    screen = painter.seen(stage).astype(int)
    rows, columns = np.nonzero(screen[..., 0] - screen[..., 1] > 128)
    page.mouse.click(stage["x"] + (columns.mean() + 0.5) / density, stage["y"] + (rows.mean() + 0.5) / density)
    rows, columns = np.nonzero(painter.layer("mask"))
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx((900, 400), abs=1.5)
    assert np.ptp(columns) + 1 == pytest.approx(size, abs=1)
    scale = painter.easel.bounding_box()["width"] / 1500
    assert page.locator("#cursor").bounding_box()["width"] == pytest.approx(size * scale, abs=1)
    painter.press("Fit")
    assert painter.easel.bounding_box()["width"] < stage["width"]


def test_pen_pressure_and_fingers(new_page, server):
    page = new_page(has_touch=True)
    painter = Painter(page, server.url + shelve())
    device = page.context.new_cdp_session(page)

    def touch(kind, *points):
        fingers = [{"x": x, "y": y, "id": id} for id, (x, y) in enumerate(points)]
        device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})

    start, end = painter.on_screen((50, 250), (200, 250))
    for event in [("touchStart", start), ("touchMove", end), ("touchEnd",)]:
        touch(*event)
    assert painter.layer("mask")[250, 50:200].all()

    kinds = ["mousePressed", "mouseMoved", "mouseReleased"]
    points = painter.on_screen((50, 100), (350, 100), (350, 100))
    for kind, (x, y), force in zip(kinds, points, [0.1, 1, 0], strict=True):
        pen = {"type": kind, "x": x, "y": y, "force": force, "pointerType": "pen", "button": "left", "clickCount": 1}
        device.send("Input.dispatchMouseEvent", pen | {"buttons": int(force > 0)})
    drawn = painter.layer("mask")
    assert 0 < 3 * drawn[:200, 55].sum() < drawn[:200, 345].sum()

    width = painter.easel.bounding_box()["width"]
    for event in [("touchStart", (700, 400), (800, 400)), ("touchMove", (650, 400), (850, 400)), ("touchEnd",)]:
        touch(*event)
    assert np.array_equal(painter.layer("mask"), drawn)
    assert painter.easel.bounding_box()["width"] == pytest.approx(2 * width, rel=0.02)


def test_a_50_megapixel_scan_is_sharp_and_an_edit_sends_only_its_tiles(page, server):
    scan = Image.new("RGB", (8660, 5774), "grey")
    lines = np.tile(np.uint8([0, 255]), (200, 100))  # one pixel wide, so any resampling turns them grey
    scan.paste(Image.fromarray(lines), (4230, 2787))
    frames = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame)))
    painter = Painter(page, server.url + shelve(scan, reference=ball(), mask=(500, 500, 800, 800)))
    overview = b"".join(frames).count(b'"tile:')

    frames.clear()
    painter.generate()
    painter.decide("Confirm")
    assert b"".join(frames).count(b'"tile:') == 1 < overview
    screen = painter.seen()
    assert is_red(screen[(round(650 * screen.shape[1] / 8660),) * 2])

    painter.press("Actual size")
    painter.settle()
    [(x, y)] = painter.on_screen((4230, 2787))
    screen = painter.seen({"x": x, "y": y, "width": 200, "height": 200})
    assert np.abs(screen[..., 1].astype(int) - lines).max() < 24
