from threading import Event

from playwright.sync_api import expect

from paintflow_core.diffusion.devices import best_device
from tests.hub import Hub, filler
from tests.ui.server import PATIENCE, Server, streamlit_run

COMMAND = "pip install --force-reinstall torch --index-url https://download.pytorch.org/whl/cu130"
WITH_AN_UNUSABLE_CARD = f"""
from paintflow_core.diffusion import devices
from paintflow_core.ui import navigation

remedy = "This build of torch cannot use your *RTX 4090*: run `{COMMAND}`, then start PaintFlow again."
devices.best_device = lambda: devices.Device("cpu", "CPU", remedy)
navigation.run()
"""


class Held(dict):
    """A hub's files, which it hands out only while `answering` is set."""

    def __init__(self, files):
        super().__init__(files)
        self.answering = Event()
        self.answering.set()

    def __getitem__(self, name):
        self.answering.wait(PATIENCE)
        return super().__getitem__(name)


def test_the_page_names_the_device_and_what_is_built_in(server, page):
    page.goto(f"{server.url}/models")
    expect(page.get_by_text("diffusion models run on")).to_contain_text(best_device().name)
    expect(page.get_by_text("Built in")).to_be_visible()


def test_nothing_downloads_unasked_and_a_download_outlives_a_refusal_a_reload_and_a_stop(tmp_path, page):
    (script := tmp_path / "app.py").write_text(WITH_AN_UNUSABLE_CARD)
    with (
        Hub(Held(filler("cutout"))) as hub,
        Server(
            tmp_path / "home", streamlit_run(script), **hub.environment(tmp_path / "cache"), HF_HUB_ETAG_TIMEOUT="180"
        ) as server,
    ):
        page.goto(f"{server.url}/models")
        remedy = page.get_by_test_id("stAlert")
        expect(remedy).to_contain_text(f"your *RTX 4090*: run {COMMAND}, then start")
        expect(remedy.locator("code")).to_have_text(COMMAND)
        pretrained, cutout = page.locator(".st-key-bundle-pretrained"), page.locator(".st-key-bundle-cutout")
        expect(pretrained.get_by_role("link", name="CreativeML OpenRAIL-M")).to_be_visible()
        expect(pretrained.get_by_role("button", name="Download 5.6 GB")).to_be_visible()
        assert not hub.sent and not (tmp_path / "cache").exists()

        fetch = cutout.get_by_role("button", name="Download 375 MB")
        hub.refusal = 403
        fetch.click()
        expect(cutout).to_contain_text("HTTP 403")

        hub.refusal = None
        hub.files.answering.clear()
        fetch.click()
        expect(cutout.get_by_role("progressbar")).to_be_visible()
        page.reload()
        cutout.get_by_role("button", name="Cancel").click()
        expect(cutout.get_by_role("button", name="Cancel")).to_be_disabled()
        hub.files.answering.set()
        expect(cutout).to_contain_text("Stopped")

        fetch.click()
        expect(cutout).to_contain_text("Every file is whole")
        expect(pretrained).to_contain_text("Not downloaded")
        assert {name for name, _ in hub.sent} == set(filler("cutout"))
