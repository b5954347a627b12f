import shutil

import pytest
from playwright.sync_api import expect

from paintflow_core import Painting
from paintflow_core.painting import library
from tests import pictures
from tests.painting.making import paint, same

AWKWARD = "**Étang** <b>星</b> :smile: [a](b) ../x $1$"


@pytest.fixture
def entry(home):
    """A painting with one step. Whatever the test adds to the shared server's gallery is taken out again."""
    before = library.entries()
    painting = Painting.from_image(pictures.meadow((200, 120)))
    paint(painting)
    yield library.create(painting, "Meadow at noon")
    for added in {*library.entries(), *library.deleted()} - {*before}:
        shutil.rmtree(added.folder)


def card(page, entry, wall="paintings"):
    return page.locator(f".st-key-card-{wall}-{entry.id}")


def press(within, name):
    within.get_by_role("button", name=name).click()


def test_rename_duplicate_find_and_open(server, page, entry):
    page.goto(f"{server.url}/gallery")
    expect(card(page, entry)).to_contain_text("200 × 120 · 1 step · ")
    press(card(page, entry), "Rename")
    page.get_by_role("dialog").get_by_label("Name", exact=True).fill(AWKWARD)
    page.keyboard.press("Enter")
    expect(card(page, entry).locator(".name")).to_have_text(AWKWARD)

    press(card(page, entry), "Duplicate")
    expect(page.get_by_text(f"{AWKWARD} (copy)")).to_be_visible()
    page.mouse.down(click_count=2)  # the end of a slow double click, on whatever has moved under the pointer
    page.mouse.up(click_count=2)
    copy = next(other for other in library.entries() if other.name == f"{AWKWARD} (copy)")
    assert same(copy.open().current, entry.open().current)

    page.get_by_placeholder("Find by name").fill("$1$ (COPY")
    page.keyboard.press("Enter")
    expect(page.locator(".name")).to_have_text([copy.name])  # and no copy of the copy
    cover = card(page, copy).locator("img").bounding_box()
    page.mouse.click(cover["x"] + 50, cover["y"] + 50)
    expect(page.get_by_test_id("easel")).to_have_attribute("data-painting", copy.id)


def test_a_deleted_painting_comes_back_by_undo_or_on_a_later_visit_until_it_is_erased(server, page, entry):
    page.goto(f"{server.url}/gallery")
    press(card(page, entry), "Delete")
    expect(card(page, entry)).to_have_count(0)
    press(page, "Undo")
    press(card(page, entry), "Delete")
    expect(card(page, entry)).to_have_count(0)

    page.reload()
    page.get_by_text("Deleted paintings").click()
    press(card(page, entry, "deleted"), "Restore")
    expect(card(page, entry)).to_be_visible()
    assert len(entry.open().steps) == 1

    press(card(page, entry), "Delete")
    page.get_by_text("Deleted paintings").click()
    press(card(page, entry, "deleted"), "Erase")
    expect(page.get_by_role("dialog")).to_contain_text("Meadow at noon")
    assert entry.id in [binned.id for binned in library.deleted()]
    press(page.get_by_role("dialog"), "Erase for good")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert entry.id not in [other.id for other in library.entries() + library.deleted()]


def test_a_damaged_painting_says_why_and_one_deleted_elsewhere_leaves_the_wall(server, page, entry):
    broken = entry.duplicate()
    (broken.folder / "painting.json").write_text('{"version": 1, "i')
    page.goto(f"{server.url}/gallery")
    expect(card(page, broken)).to_contain_text("is damaged")
    expect(card(page, broken).get_by_role("button", name="Open")).to_be_disabled()
    expect(card(page, entry).locator("img")).to_be_visible()
    entry.delete()  # as another tab might
    press(card(page, entry), "Open")
    expect(card(page, entry)).to_have_count(0)
    expect(page.get_by_test_id("stException")).to_have_count(0)
