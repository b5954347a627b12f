"""The user study, through `paintflow study` and a real browser."""

import io
import sys

import numpy as np
import pytest
from PIL import Image, ImageColor
from playwright.sync_api import expect

from paintflow_core.evaluation.study import CRITERIA, Study, begin, new_participant
from tests.evaluation.pictures import evaluated
from tests.ui.server import Server

ROWS = "crimson", "lime", "navy"
PROMPT = "a **ball** <b>in</b> :red[oils] $x$"
TASTE = {
    "semantics": ("crimson", "lime", "navy"),
    "style": ("navy", "crimson", "lime"),
    "quality": ("lime", "navy", "crimson"),
}


@pytest.fixture
def run(tmp_path):
    return evaluated(tmp_path, ROWS, PROMPT)


def seen(page):
    """The rows from left to right, told by the colour of the ball as a participant would tell them."""
    pictures = page.get_by_test_id("stForm").locator("img")
    expect(pictures).to_have_count(len(ROWS))
    found = []
    for picture in pictures.all():
        shown = Image.open(io.BytesIO(page.request.get(picture.evaluate("picture => picture.src")).body()))
        middle = np.array(shown.getpixel((shown.width // 2, shown.height // 2)))
        found.append(min(ROWS, key=lambda row: np.abs(middle - ImageColor.getrgb(row)).sum()))
    return found


def rank(page, criteria=CRITERIA):
    for number, row in enumerate(seen(page), 1):
        for criterion in criteria:
            buttons = page.get_by_label(f"Rank of picture {number} for {criterion}").locator("button")
            buttons.nth(TASTE[criterion].index(row)).dispatch_event("click")
    page.get_by_role("button", name="Save and go on").click()


def test_two_people_rank_blind_through_a_reload(run, tmp_path, new_page):
    command = [sys.executable, "-m", "paintflow_core", "study", str(run), "--cases=2", "--no-browser", "--port={port}"]
    with Server(tmp_path / "home", command, cwd=tmp_path) as server:
        one, other, heard = new_page(), new_page(), []
        one.on("request", lambda request: heard.append(request.url))
        one.on("websocket", lambda socket: socket.on("framereceived", lambda frame: heard.append(str(frame))))
        for page in (one, other):
            page.goto(server.url)
            page.get_by_role("button", name="Start").click()
            expect(page.get_by_text(f"Asked for: {PROMPT}")).to_be_visible()
        assert one.url != other.url

        rank(one, ["semantics"])
        expect(one.get_by_text("Please rank every picture. Not finished: style, quality.")).to_be_visible()
        rank(one, ["style", "quality"])
        expect(one.get_by_text("Case 2 of 2")).to_be_visible()
        rank(other)
        expect(other.get_by_text("Case 2 of 2")).to_be_visible()

        order = seen(one)
        one.reload()
        expect(one.get_by_text("Case 2 of 2")).to_be_visible()
        assert seen(one) == order
        rank(one)
        one.get_by_role("button", name="Next participant").click()
        expect(one.get_by_role("button", name="Start")).to_be_visible()

    assert any("Asked for" in message for message in heard)
    assert not any(row in message for row in ROWS for message in heard)
    assert "Network URL" not in server.log.read_text()
    tally = Study.open(run).tally()
    assert (tally["participants"], tally["rankings"]) == (2, 3)
    for criterion, best_first in TASTE.items():
        assert [tally["mean_ranks"][row][criterion]["value"] for row in best_first] == [1, 2, 3]


def test_the_app_shows_the_organiser_the_tally(run, server, page):
    study = begin(run)
    study.answer(new_participant(), 0, dict.fromkeys(CRITERIA, (1, 1, 1)))
    page.goto(f"{server.url}/study")
    page.get_by_label("give its folder").fill(str(run))
    page.keyboard.press("Enter")
    expect(page.get_by_role("row").filter(has_text="crimson").get_by_text("2.00")).to_have_count(3)
