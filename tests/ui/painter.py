"""The studio as a painter's hands and eyes meet it. Points are pixels of the canvas."""

import io

import numpy as np
from PIL import Image
from playwright.sync_api import expect


class Painter:
    def __init__(self, page, url):
        self.page = page
        self.easel = page.get_by_test_id("easel")
        self.status = page.get_by_test_id("studio").get_by_role("status")
        self.prompt = page.get_by_test_id("stSidebar").get_by_label("Prompt", exact=True)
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
        expect(self.page.get_by_test_id("studio")).to_have_attribute("aria-busy", "false")
        expect(self.page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")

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
        expect(self.button("Confirm")).to_be_enabled()
        self.settle()

    def decide(self, button):
        self.press(button)
        expect(self.button("Download PNG")).to_be_enabled()
        self.settle()

    def download(self, button="Download PNG"):
        with self.page.expect_download() as download:
            self.press(button)
        return download.value

    def picture(self):
        return np.array(Image.open(self.download().path()))

    def seen(self):
        """The painting's part of the screen."""
        self.page.mouse.move(0, 0)
        return np.array(Image.open(io.BytesIO(self.page.screenshot(clip=self.easel.bounding_box()))).convert("RGB"))

    def upload(self, file, within=None):
        (within or self.dialog).locator("input[type=file]").set_input_files(file)

    def give_reference(self, file):
        self.upload(file, self.page.get_by_test_id("stSidebar"))
        expect(self.page.locator(".st-key-pictures img")).to_have_count(2)

    def switch(self, action):
        """Do something that puts another painting on the easel."""
        before = self.page.url
        action()
        expect(self.page).not_to_have_url(before)
        expect(self.dialog).to_have_count(0)
        expect(self.easel).to_have_attribute("data-painting", self.id)
        self.settle()

    def open(self, file):
        self.press("Open")
        self.switch(lambda: self.upload(file))
