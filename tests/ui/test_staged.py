"""What the studio does with a graphics card, a slow model and click-to-select. `staged.py` stands in for each."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect

from paintflow_core.geometry import Box
from tests.ui.painter import Painter, ball, is_red, meadow, shelve
from tests.ui.server import Server, streamlit_run


@pytest.fixture(scope="module")
def staged(server):
    script = Path(__file__).with_name("staged.py")
    with Server(server.home, streamlit_run(script), PAINTFLOW_MODEL="auto") as running:
        yield running


def test_live_preview_cancel_and_a_reload_while_painting(page, staged):
    painter = Painter(page, staged.url + shelve(reference=ball(), mask=(100, 80, 220, 200)))
    painter.press("Generate")
    expect(painter.status).to_have_text("Denoising…")
    expect(page.get_by_role("progressbar")).to_have_attribute("value", "0.5")
    expect(painter.button("Show mask")).to_have_attribute("aria-pressed", "false")
    screen = painter.seen()
    inside, outside = screen[len(screen) // 2, [round(x / 400 * screen.shape[1]) for x in (160, 80)]]
    assert is_red(inside) and not is_red(outside)

    painter.press("Cancel")
    expect(painter.status).to_contain_text("Cancelled")
    assert np.array_equal(painter.picture(), meadow()) and painter.layer("mask").any()

    painter.press("Generate")
    expect(painter.status).to_have_text("Denoising…")  # so the cancelled job has let go of the worker
    page.reload()
    expect(painter.status).to_have_text("Denoising…")
    (staged.home / "go").touch()
    painter.await_candidate()
    assert len(painter.saved().candidates) == 1


def test_a_slow_export_shows_and_a_failed_one_says_why(page, staged):
    painter = Painter(page, staged.url + shelve())
    page.get_by_role("button", name="Export").click()
    painter.press("Time-lapse as GIF")
    expect(painter.status).to_have_text("Making the .gif file…")
    expect(page.get_by_role("progressbar", name="Working")).to_be_visible()
    (staged.home / "fail").touch()
    expect(page.get_by_role("alert")).to_contain_text("The export failed. There is not enough memory for that")


def test_click_to_select_on_the_canvas_and_the_reference(page, staged):
    picture = Image.new("RGB", (320, 210), "white")
    ImageDraw.Draw(picture).rectangle((200, 50, 279, 149), "blue")
    painter = Painter(page, staged.url + shelve(picture, reference=picture))
    painter.press("Click to select")
    painter.drag((210, 60))
    assert Box.around(painter.layer("mask")) == Box(200, 50, 280, 150)

    painter.press("Mark the subject")
    painter.dialog.get_by_role("radio", name="Click").click()
    surface = painter.dialog.locator("[class*=st-key-subject-Click] canvas.upper-canvas")
    surface.click(position={"x": 2 * 204, "y": 2 * 54})
    expect(painter.button("Find it for me")).to_be_enabled()
    assert painter.saved().attachment("selection").getbbox() == (200, 50, 280, 150)


def test_a_card_without_weights_is_offered_them(page, staged):
    Painter(page, f"{staged.url}{shelve()}&card=good")
    expect(page.get_by_text("Your RTX 4090 can run the diffusion model")).to_be_visible()
    page.get_by_role("button", name="Get it").click()
    expect(page.get_by_role("heading", name="Models")).to_be_visible()


def test_a_card_that_torch_cannot_use_gets_its_remedy(page, staged):
    painter = Painter(page, f"{staged.url}{shelve()}&card=bad")
    expect(page.get_by_role("alert")).to_have_text("Update the driver of your RTX 4090.")
    painter.press("Not now")
    expect(page.get_by_role("alert")).to_have_count(0)
