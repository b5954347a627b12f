"""Algorithm 2 in the browser, with the real brush model."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageDraw
from playwright.sync_api import expect

from paintflow_core import Edit, PaintFlow, Painting, Settings, images
from paintflow_core.edit import CONTROLS
from paintflow_core.geometry import Box
from tests.ui.painter import Painter, as_upload, ball, is_red, meadow, ring, shelve

MASK = (100, 80, 220, 200)


@pytest.fixture
def painter(page, server):
    """A meadow with a mask and a red ball, ready for Generate."""
    return Painter(page, server.url + shelve(reference=ball(), mask=MASK))


def seen_at(painter, x, y):
    screen = painter.seen()
    scale = screen.shape[1] / painter.size[0]
    return screen[round(y * scale), round(x * scale)]


def test_the_main_job(page, server):
    painter, canvas = Painter(page, server.url + shelve()), meadow((416, 391))
    painter.open(as_upload(canvas, "Prés d'été.PNG"))
    painter.give_reference(as_upload(ball()))
    page.get_by_role("slider", name="Looseness").press("ArrowLeft")
    painter.press("Lasso")
    painter.drag(*ring(200, 200, 90))
    painter.prompt.fill("a red ball")
    painter.press("Sketch", "Brush")
    painter.drag(*ring(200, 200, 60))
    painter.generate()
    mask, sketch = painter.layer("mask"), painter.layer("sketch")
    assert is_red(seen_at(painter, 200, 200))
    expect(painter.status).to_contain_text("Painted by the brush model")
    expect(painter.status).to_contain_text("Confirm or revert first")
    expect(painter.button("Download PNG")).to_be_disabled()

    painter.decide("Revert")
    assert np.array_equal(painter.picture(), canvas)
    assert np.array_equal(painter.layer("mask"), mask)

    painter.generate()
    painter.decide("Confirm")
    assert painter.download().suggested_filename == "Prés d'été.png"
    picture = painter.picture()
    assert np.array_equal(picture[~mask], np.array(canvas)[~mask]) and is_red(picture[200, 200])
    edit = Edit(mask, sketch, reference=ball(), prompt="a red ball", settings=Settings(looseness=0.45))
    assert np.array_equal(picture, PaintFlow.load("brush").paint(canvas, edit).image)
    assert not painter.layer("mask").any() and not painter.layer("sketch").any()


def test_a_stroke_and_a_click_in_the_same_instant_both_count(painter):
    """No hand is as quick as this: the button is clicked inside the pointer-up event, and the other way round."""
    page = painter.page
    click = "(name) => document.querySelector(`.st-key-${name} button`).click()"
    page.evaluate(f"addEventListener('pointerup', () => ({click})('generate'), {{once: true}})")
    painter.drag((300, 250), (350, 250))
    painter.await_candidate()
    assert painter.saved().candidates[0].edit.mask.within(Box(0, 0, 400, 300))[250, 300:350].all()

    page.evaluate(f"addEventListener('pointerup', () => ({click})('confirm'), {{once: true, capture: true}})")
    painter.drag((300, 30), (350, 30))
    expect(painter.history).to_have_count(2)
    assert painter.layer("mask")[30, 300:350].all() and not painter.layer("mask")[60:].any()


def test_variations_the_wipe_and_again(painter):
    page = painter.page
    page.get_by_role("radio", name="3").click()
    painter.generate()
    page.get_by_role("group", name="Variations").get_by_role("button", name="seed 2").click()
    painter.settle()
    saved = painter.saved()
    assert [one.seed for one in saved.candidates] == [0, 1, 2] and saved.chosen == 2
    assert len({one.patch.tobytes() for one in saved.candidates}) == 3

    assert is_red(seen_at(painter, 145, 140))
    painter.drag((MASK[0], 250), (160, 250))
    expect(page.get_by_role("slider", name="Before and after")).to_have_attribute("aria-valuenow", "40")
    assert not is_red(seen_at(painter, 145, 140)) and is_red(seen_at(painter, 175, 140))
    painter.decide("Confirm")
    assert np.array_equal(painter.picture(), saved.candidate)

    page.get_by_role("radio", name="1").click()
    painter.press("Reuse last layer")
    painter.generate("Again")
    [candidate] = painter.saved().candidates
    assert candidate.box == MASK and candidate.seed > 2
    page.get_by_role("button", name="Advanced").click()
    expect(page.get_by_role("spinbutton", name="Seed")).to_have_value(str(candidate.seed))


def test_history_and_reusing_a_step(painter):
    page = painter.page
    painter.prompt.fill("first")
    painter.generate()
    painter.decide("Confirm")
    first = painter.picture()
    painter.prompt.fill("second")  # still being typed when the upload ends
    painter.give_reference(as_upload(ball("yellow")))
    painter.press("Rectangle")
    painter.drag((250, 150), (350, 250))
    painter.generate()
    painter.history.first.click()
    expect(page.get_by_role("alert")).to_have_text("Confirm or revert the candidate first.")
    painter.decide("Confirm")
    second = painter.picture()
    expect(painter.history).to_contain_text(["Start", "firstseed 0", "secondseed 0"])

    painter.history.first.click()
    painter.settle()
    assert np.array_equal(painter.picture(), meadow()) and not is_red(seen_at(painter, 160, 140))
    for key, expected in [("Control+Shift+z", first), ("Control+Shift+z", second), ("Control+z", first)]:
        page.keyboard.press(key)
        painter.settle()
        assert np.array_equal(painter.picture(), expected)

    painter.history.nth(1).get_by_role("button", name="Reuse settings").click()
    expect(painter.prompt).to_have_value("first")
    assert np.array_equal(painter.saved().attachment("reference"), ball())


def test_a_blank_canvas_is_painted_and_extended(page, server):
    painter = Painter(page, server.url + shelve())
    painter.press("New…")
    painter.dialog.get_by_role("spinbutton", name="Width").fill("320")
    painter.dialog.get_by_role("spinbutton", name="Height").fill("200")
    painter.switch(lambda: painter.press("Create"))
    painter.give_reference(as_upload(meadow()))
    page.get_by_text("Use the whole picture").click()
    painter.generate()
    painter.decide("Confirm")
    before = painter.picture()
    assert before.shape == (200, 320, 3) and (before != images.PRIMER).any(axis=2).mean() > 0.95

    painter.press("Sketch")
    painter.drag((100, 100), (150, 100))
    line = Box.around(painter.layer("sketch"))
    painter.press("Remove", "Extend…")
    painter.dialog.get_by_role("spinbutton", name="Left").fill("60")
    painter.dialog.get_by_role("spinbutton", name="Top").fill("20")
    painter.press("Extend the canvas")
    expect(painter.easel).to_have_attribute("data-size", "380,220")
    assert Box.around(painter.layer("sketch")) == line.moved(60, 20)
    painter.press("Clear sketch")
    painter.generate()
    painter.decide("Confirm")
    after = painter.picture()
    assert np.array_equal(after[20:, 60:], before) and (after[:, :60] != images.PRIMER).any(axis=2).mean() > 0.95


def test_redo_retraces_undo_across_an_extension(page, server):
    painter = Painter(page, server.url + shelve())
    painter.press("Extend…")
    painter.dialog.get_by_role("spinbutton", name="Left").fill("60")
    painter.press("Extend the canvas")
    expect(painter.dialog).to_have_count(0)
    expect(painter.easel).to_have_attribute("data-size", "460,300")
    for button, width, masked in [
        ("Undo", 460, False),
        ("Undo", 400, False),
        ("Redo", 460, False),
        ("Redo", 460, True),
    ]:
        painter.press(button)
        assert painter.layer("mask").any() == masked and painter.size[0] == width


def test_every_setting_has_a_control_and_unused_ones_are_named(painter):
    page = painter.page
    page.get_by_role("button", name="Advanced").click()
    for control in CONTROLS.values():
        expect(page.get_by_text(control.label, exact=True)).to_be_visible()
    page.get_by_role("spinbutton", name="Steps").fill("12")
    page.get_by_role("spinbutton", name="Steps").press("Enter")
    page.keyboard.press("Escape")
    page.get_by_role("combobox", name="Manner").click()
    page.get_by_role("option", name="impasto").click()
    painter.generate()
    assert painter.saved().candidates[0].settings == replace(Settings(), steps=12, manner="impasto")
    expect(painter.status).to_contain_text("Not used: Steps.")

    page.reload()
    page.get_by_role("button", name="Advanced").click()
    expect(page.get_by_role("spinbutton", name="Steps")).to_have_value("12")
    painter.press("Reset")
    expect(page.get_by_role("spinbutton", name="Steps")).to_have_value("")
    assert painter.saved().draft["settings"]["manner"] == "impasto"


def test_marking_the_subject(page, server):
    reference = Image.new("RGB", (320, 210), "white")
    ImageDraw.Draw(reference).ellipse((20, 50, 140, 170), "blue")
    ImageDraw.Draw(reference).ellipse((200, 70, 280, 150), "red")
    painter = Painter(page, server.url + shelve(reference=reference, mask=MASK))
    painter.press("Mark the subject")
    cut_out = painter.dialog.locator(".st-key-cut-out img")

    def mark(tool, points):
        painter.dialog.get_by_role("radio", name=tool).click()
        surface = painter.dialog.locator(f"[class*=st-key-subject-{tool}] canvas.upper-canvas")
        before = cut_out.get_attribute("src")
        for index, (x, y) in enumerate(points):
            surface.hover(position={"x": 2 * x, "y": 2 * y})
            if not index:
                page.mouse.down()
        page.mouse.up()
        expect(cut_out).not_to_have_attribute("src", before)

    mark("Box", [(190, 60), (290, 160)])
    mark("Lasso", ring(80, 110, 72))
    painter.press("Done")
    painter.generate()
    [candidate] = painter.saved().candidates
    assert candidate.edit.selection[110, [80, 240]].tolist() == [True, False]
    assert candidate.patch.getpixel((60, 60))[2] > candidate.patch.getpixel((60, 60))[1] + 40

    painter.press("Mark the subject")
    mark("Box", [(190, 60), (290, 160)])
    painter.press("Done")
    painter.decide("Revert")
    painter.generate()
    assert painter.saved().candidates[0].edit.selection == pytest.approx((190, 60, 290, 160), abs=2)
    assert is_red(seen_at(painter, 160, 140))


def test_the_cut_out_follows_a_sketch_that_is_drawn_later(page, server):
    reference = Image.new("RGB", (320, 210), "white")
    ImageDraw.Draw(reference).ellipse((70, 20, 250, 200), "green")
    ImageDraw.Draw(reference).polygon([(110, 160), (210, 160), (160, 40)], "red")
    painter = Painter(page, server.url + shelve(reference=reference, mask=MASK))
    cut_out = page.locator(".st-key-pictures img").nth(1)
    before = cut_out.get_attribute("src")
    painter.press("Sketch", "Lasso")
    painter.drag((115, 195), (205, 195), (160, 87))
    expect(cut_out).not_to_have_attribute("src", before)
    pixels = np.array(Image.open(io.BytesIO(page.request.get(cut_out.evaluate("image => image.src")).body())))
    assert is_red(pixels[pixels[..., 3] > 0].mean(axis=0))


def test_exports(page, server):
    canvas = meadow()
    canvas.info["icc_profile"] = profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    painter = Painter(page, server.url + shelve(canvas, reference=ball(), mask=MASK))
    painter.generate()
    painter.decide("Confirm")
    png = Image.open(painter.download().path())
    assert png.info["icc_profile"] == profile

    page.get_by_role("button", name="Export").click()
    assert np.array_equal(Image.open(painter.download("TIFF").path()), png)
    assert np.abs(np.array(Image.open(painter.download("JPEG").path()), int) - png).mean() < 3
    layered = painter.download("OpenRaster, a layer for each edit").path()
    assert zipfile.ZipFile(layered).read("stack.xml").count(b"<layer") == 2
    assert np.array_equal(images.read_picture(layered).convert("RGB"), png)
    for format in ("WebP", "GIF"):
        film = Image.open(painter.download(f"Time-lapse as {format}").path())
        assert film.format == format.upper() and film.n_frames > 1
    assert "ScriptRunContext" not in server.log.read_text()


def test_an_export_waits_for_a_slow_browser(painter):
    address = painter.download().url
    for y in (20, 40, 60):
        painter.drag((300, y), (350, y))
        painter.settle()
    assert np.array_equal(Image.open(io.BytesIO(painter.page.request.get(address).body())), meadow())


def test_uploads_are_read_by_their_contents(painter):
    layered = {"name": "層.ORA", "mimeType": "", "buffer": Painting.from_image(meadow((200, 160))).encode("ora")}
    deep = io.BytesIO()
    Image.fromarray(np.full((60, 90), 0x8000, np.uint16)).save(deep, "TIFF")
    for upload in [
        as_upload(meadow((240, 160)), "IMG_0001.HEIC", "HEIF"),
        layered,
        {"name": "scan", "mimeType": "", "buffer": deep.getvalue()},
    ]:
        expected = images.read_picture(io.BytesIO(upload["buffer"]))
        painter.open(upload)
        assert np.array_equal(painter.picture(), expected)
        painter.give_reference(upload)
        assert np.array_equal(painter.saved().attachment("reference"), expected)


def test_bad_input_gets_one_sentence_and_changes_nothing(painter):
    page, alert = painter.page, painter.page.get_by_role("alert")
    notes = {"name": "notes.png", "mimeType": "image/png", "buffer": b"Buy more ultramarine."}
    painter.upload(notes, page.get_by_test_id("stSidebar"))
    expect(alert).to_have_text("The reference notes.png is not a picture in a format that PaintFlow reads.")
    painter.press("Dismiss")
    for button, upload, message in [
        ("Open…", notes, "is not a picture"),
        ("Import layer", as_upload(Image.new("L", (100, 300), 255)), "not the shape of the 400x300 canvas."),
        ("Import layer", as_upload(Image.new("L", (400, 300))), "Nothing is drawn in that mask."),
    ]:
        painter.press(button)
        painter.upload(upload)
        expect(painter.dialog.get_by_role("alert")).to_contain_text(message)
        painter.press("Close")
        expect(painter.dialog).to_have_count(0)
    assert Box.around(painter.layer("mask")) == MASK
    painter.press("Clear mask", "Generate")
    expect(alert).to_contain_text("no mask")
    assert np.array_equal(painter.picture(), meadow())
    assert np.array_equal(painter.saved().attachment("reference"), ball())

    painter.prompt.fill("a dragon")
    painter.press("Undo", "Remove", "Generate")
    painter.press("Models")  # offered beside the sentence that says what words alone need
    expect(page.get_by_role("heading", name="Models")).to_be_visible()


def test_a_file_over_the_upload_limit_is_refused_before_it_is_sent(painter, tmp_path):
    with (tmp_path / "scan.tif").open("wb") as file:
        file.truncate(1100 * 2**20)
    sent = []
    painter.page.on("request", lambda request: sent.append(request.url))
    painter.press("Open…")
    painter.upload(tmp_path / "scan.tif")
    assert painter.dialog.get_by_text("must be 1.0GB or smaller").bounding_box()["width"] > 100
    assert not [url for url in sent if "upload_file" in url]


def test_names_and_prompts_stay_text(page, server):
    words = "![a](http://x.invalid/a) <b>b</b> *c* :red[d] :smile: $e$ www.x.invalid a@x.invalid -> 🎨"
    painter = Painter(page, server.url + shelve(name=words, reference=ball(), mask=MASK))
    heading = page.get_by_test_id("stSidebar").get_by_role("heading")
    assert heading.text_content().replace("\u2060", "") == words
    expect(heading.locator("a, img, b, em")).to_have_count(0)
    painter.prompt.fill(words * 40)
    painter.generate()
    painter.decide("Confirm")
    expect(painter.history.last.locator(".title")).to_have_text(words * 40)


def test_nothing_scrolls(painter):
    for width, height in [(1366, 768), (1366, 650), (900, 700), (390, 800)]:
        painter.page.set_viewport_size({"width": width, "height": height})
        for name in ("Generate", "Confirm", "Revert", "Download PNG", "Redo", "Fit"):
            expect(painter.button(name)).to_be_in_viewport(ratio=1)
        for part in ("stMain", "stSidebarContent") if width > 800 else ("stMain",):
            assert painter.page.get_by_test_id(part).evaluate("part => part.scrollHeight - part.clientHeight") == 0


def test_five_tabs_generate_at_once(new_page, server):
    address = server.url + shelve(reference=ball())
    painters = [Painter(new_page(viewport={"width": 1000, "height": 600}), address) for _ in range(5)]
    for index, painter in enumerate(painters):
        painter.press("Rectangle")
        painter.drag((80 * index + 5, 100), (80 * index + 75, 170))
    for painter in painters:
        painter.press("Generate")
    for index, painter in enumerate(painters):
        painter.await_candidate()
        screen = painter.seen()
        spots = screen[round(135 / 300 * len(screen)), [round((n + 0.5) / 5 * screen.shape[1]) for n in range(5)]]
        assert [is_red(spot) for spot in spots] == [n == index for n in range(5)]
