"""The studio as a painter's hands and eyes meet it. Points are pixels of the canvas."""

import io

import numpy as np
from PIL import Image, ImageDraw
from playwright.sync_api import expect

from paintflow_core import images
from paintflow_core.geometry import Box
from paintflow_core.painting import Painting, library
from paintflow_core.ui.studio.drawing import Mark, rasterise
from paintflow_core.ui.studio.state import Draft

SETTLED = """() => document.querySelector("[data-test-script-state=notRunning]") &&
    [...document.querySelectorAll(".st-key-easel *")].some((host) =>
        host.shadowRoot?.querySelector("[data-testid=studio][aria-busy=false]"))"""


class Painter:
    def __init__(self, page, url):
        self.page = page
        self.easel = page.get_by_test_id("easel")
        self.status = page.get_by_test_id("studio").get_by_role("status")
        self.prompt = page.get_by_test_id("stSidebar").get_by_role("textbox", name="Prompt", exact=True)
        self.history = page.get_by_role("group", name="History").locator(".card")
        self.dialog = page.get_by_role("dialog")
        page.goto(url)
        self.settle()

    @property
    def id(self):
        return self.page.url.partition("painting=")[2]

    @property
    def size(self):
        return tuple(map(int, self.easel.get_attribute("data-size").split(",")))

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, *names):
        for name in names:
            self.button(name).click()

    def settle(self):
        """Wait until the server has every stroke and the easel has every picture."""
        self.until(SETTLED)

    def until(self, condition):
        """`expect` looks less and less often, and so sleeps for up to a second after a long wait."""
        self.page.wait_for_function(condition, polling=25)

    def on_screen(self, *points):
        sheet = self.easel.bounding_box()
        scale = sheet["width"] / self.size[0]
        return [(sheet["x"] + x * scale, sheet["y"] + y * scale) for x, y in points]

    def drag(self, *points, steps=2):
        first, *rest = self.on_screen(*points)
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for point in rest:
            self.page.mouse.move(*point, steps=steps)
        self.page.mouse.up()

    def generate(self, button="Generate"):
        self.press(button)
        self.await_candidate()

    def await_candidate(self):
        self.until("document.querySelector('.st-key-confirm button:enabled')")
        self.settle()

    def decide(self, button):
        self.press(button)
        self.until("document.querySelector('.st-key-download-png button:enabled')")
        self.settle()

    def download(self, button="Download PNG"):
        with self.page.expect_download() as download:
            self.press(button)
        return download.value

    def picture(self):
        return np.array(Image.open(self.download().path()))

    def seen(self, clip=None):
        """The painting's part of the screen."""
        self.page.mouse.move(0, 0)
        shot = self.page.screenshot(clip=clip or self.easel.bounding_box())
        return np.array(Image.open(io.BytesIO(shot)).convert("RGB"))

    def upload(self, file, within=None):
        (within or self.dialog).locator("input[type=file]").set_input_files(file)

    def give_reference(self, file):
        shown = self.page.locator(".st-key-pictures img").first
        before = shown.get_attribute("src") if shown.count() else ""
        self.upload(file, self.page.get_by_test_id("stSidebar"))
        expect(shown).not_to_have_attribute("src", before)
        self.settle()

    def switch(self, action):
        """Do something that puts another painting on the easel."""
        before = self.page.url
        action()
        expect(self.page).not_to_have_url(before)
        expect(self.dialog).to_have_count(0)
        expect(self.easel).to_have_attribute("data-painting", self.id)
        self.settle()

    def open(self, file):
        self.press("Open…")
        self.switch(lambda: self.upload(file))

    def layer(self, name):
        """A layer as Python would paint with it, from what is on disk."""
        self.settle()
        painting = self.saved()
        layer = rasterise(Draft.model_validate(painting.draft).drawing.marks, name, painting.size)
        return layer.within(Box(0, 0, *painting.size)) if layer else np.zeros(painting.size[::-1], bool)

    def saved(self):
        return library.find(self.id).open()

    def set_size(self, pixels):
        """With the bracket keys."""
        shown = self.page.locator("#size-shown")
        key, sign = ("[", 1) if int(shown.inner_text().split()[0]) > pixels else ("]", -1)
        while sign * (int(shown.inner_text().split()[0]) - pixels) > 0:
            self.page.keyboard.press(key)
        return int(shown.inner_text().split()[0])


def meadow(size=(400, 300)):
    """A small canvas with some grain."""
    ground = np.linspace((120, 160, 210), (90, 130, 60), size[1])[:, None]
    grain = Image.fromarray(np.random.default_rng(0).integers(0, 40, (size[1] // 4, size[0] // 8), np.uint8))
    return Image.fromarray((ground + np.asarray(grain.resize(size))[..., None]).astype(np.uint8))


def ball(colour="red"):
    picture = Image.new("RGBA", (120, 120))
    ImageDraw.Draw(picture).ellipse((10, 10, 110, 110), colour)
    return picture


def as_upload(picture, name="picture.png", format="PNG"):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": images.encode(picture, format)}


def ring(x, y, radius):
    return [(x + radius * np.cos(angle), y + radius * np.sin(angle)) for angle in np.linspace(0, 2 * np.pi, 9)]


def shelve(picture=None, name="Meadow", reference=None, mask=None):
    """Put a painting in the gallery, perhaps with a reference and a box for a mask. Returns its address's query."""
    painting = Painting.from_image(picture or meadow())
    entry = library.create(painting, name)
    painting.attach("reference", reference)
    if mask:
        x0, y0, x1, y1 = mask
        draft = Draft()
        draft.drawing.add(Mark(layer="mask", kind="area", points=((x0, y0), (x1, y0), (x1, y1), (x0, y1))))
        painting.save_draft(draft.model_dump(mode="json"))
    return f"/?painting={entry.id}"


def is_red(pixel):
    return int(pixel[0]) > int(max(pixel[1:3])) + 40
