"""Retake docs/pictures/studio.png: `python -m tests.ui.screenshot`."""

from tempfile import TemporaryDirectory

from playwright.sync_api import expect

from tests.ui.painter import Painter
from tests.ui.server import PATIENCE, ROOT, Server, chromium

if __name__ == "__main__":
    expect.set_options(timeout=PATIENCE * 1000)
    with TemporaryDirectory() as home, Server(home) as server, chromium() as browser:
        painter = Painter(browser.new_page(viewport={"width": 1366, "height": 768}), server.url)
        painter.page.get_by_role("radio", name="3").click()
        painter.generate()
        painter.page.mouse.move(800, 20)
        painter.page.screenshot(path=ROOT / "docs" / "pictures" / "studio.png", animations="disabled")
