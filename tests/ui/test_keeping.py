"""Work survives a reload, a closed tab, another tab and a killed server."""

import re
import sys
import tomllib

import numpy as np
from playwright.sync_api import expect

from paintflow_core.geometry import Box
from paintflow_core.painting import library
from tests.ui.painter import Painter, ball, is_red, meadow, shelve
from tests.ui.server import ROOT, Server


def test_a_closed_tab_and_a_killed_server(new_page, tmp_path, monkeypatch):
    monkeypatch.setenv("PAINTFLOW_HOME", str(tmp_path))
    address = shelve(reference=ball(), mask=(100, 80, 220, 200))
    with Server(tmp_path) as server:
        page = new_page()
        page.goto(f"{server.url}/gallery")  # the first request to a server takes another way in
        page.get_by_role("link", name="Studio").click()
        expect(page).to_have_url(server.url + address)
        painter = Painter(page, page.url)
        painter.generate()
        painter.decide("Confirm")
        painter.prompt.fill("another")
        painter.press("Rectangle")
        painter.drag((250, 150), (350, 250))
        painter.generate()
        before = painter.seen()
        page.close()

        painter = Painter(new_page(), server.url)
        assert np.array_equal(painter.seen(), before)
        expect(painter.prompt).to_have_value("another")
        expect(painter.history).to_have_count(2)

        # The painter goes on drawing while the server is down.
        painter.page.add_style_tag(content="[data-testid=stDialog] { display: none !important }")
        server.kill()
        painter.drag((30, 30), (90, 30))
        expect(painter.page.get_by_text("Saving")).to_be_visible()
        server.start()
        assert painter.layer("mask")[30, 30:90].all() and painter.layer("mask")[150:250, 250:350].all()
        painter.decide("Confirm")
        assert is_red(painter.picture()[140, 160]) and is_red(painter.picture()[200, 300])


def test_a_stroke_that_never_reached_the_server_survives_a_reload(page, server):
    deaf = []

    def relay(socket):
        upstream = socket.connect_to_server()
        socket.on_message(lambda message: None if deaf else upstream.send(message))

    page.route_web_socket(re.compile("stream"), relay)
    painter = Painter(page, server.url + shelve())
    bare = painter.seen()
    deaf.append(True)
    painter.press("Rectangle")
    painter.drag((10, 20), (110, 120))
    assert not np.array_equal(painter.seen(), bare)  # drawing does not wait
    page.goto("about:blank")
    deaf.clear()
    page.go_back()
    assert Box.around(painter.layer("mask")) == Box(10, 20, 110, 120)


def test_a_stroke_is_kept_as_far_as_it_got_if_the_easel_is_made_anew_under_it(page, server):
    painter = Painter(page, server.url + shelve())
    start, end = painter.on_screen((50, 100), (300, 100))
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.get_by_role("link", name="Gallery").dispatch_event("click")
    expect(page.get_by_role("heading", name="Gallery")).to_be_visible()
    expect(painter.easel).to_have_count(0)
    page.mouse.up()
    page.get_by_role("link", name="Studio").click()
    expect(painter.easel).to_be_visible()
    assert painter.layer("mask")[100, 50:300].all()


def test_two_tabs_do_not_overwrite_each_other(new_page, server):
    address = server.url + shelve(reference=ball(), mask=(100, 80, 220, 200))
    first, second = Painter(new_page(), address), Painter(new_page(), address)
    first.generate()
    second.generate("Again")
    expect(second.status).to_contain_text("also open in another tab")
    first.decide("Confirm")
    second.decide("Confirm")
    expect(second.page.get_by_role("alert")).to_contain_text("Another tab changed this part of the painting")
    assert [step.seed for step in second.saved().steps] == [0]
    assert np.array_equal(second.picture(), first.picture())
    expect(second.button("Clear mask")).to_be_enabled()


def test_each_tab_gets_its_own_work_back_after_a_reload(new_page, server):
    address = server.url + shelve(reference=ball(), mask=(100, 80, 220, 200))
    first, second = Painter(new_page(), address), Painter(new_page(), address)
    first.generate()
    second.press("Clear mask", "Remove")
    expect(second.page.get_by_role("alert")).to_contain_text("being worked on in another tab")

    first.page.reload()
    first.await_candidate()
    expect(first.page.get_by_role("alert")).to_contain_text("being worked on in another tab")
    expect(first.button("Clear mask")).to_be_enabled()
    expect(first.button("Mark the subject")).to_be_visible()
    assert not first.layer("mask").any()  # the folder is the second tab's until the first does something


def test_the_model_and_a_prompt_that_is_still_being_typed_survive_a_reload(page, server):
    painter = Painter(page, server.url + shelve())
    model = page.get_by_role("combobox", name="Model")
    page.get_by_role("button", name="Advanced").click()
    model.click()
    page.get_by_role("option", name="auto").click()
    page.keyboard.press("Escape")
    painter.prompt.fill("a heron")
    painter.settle()
    assert painter.saved().draft["prompt"] == "a heron"
    page.keyboard.type(", wading")
    page.reload()
    expect(painter.prompt).to_have_value("a heron, wading")
    page.get_by_role("button", name="Advanced").click()
    expect(model).to_have_value("auto")
    expect(page.get_by_text("another tab")).to_have_count(0)


def test_work_in_a_folder_that_has_gone_can_be_saved_again(page, server):
    painter = Painter(page, server.url + shelve(reference=ball(), mask=(100, 80, 220, 200)))
    painter.generate()
    library.find(painter.id).delete()
    painter.decide("Confirm")
    expect(page.get_by_role("alert")).to_contain_text("still in memory")
    expect(page.get_by_text("Not saved")).to_be_visible()
    picture = painter.picture()
    assert not np.array_equal(picture, meadow())
    painter.switch(lambda: painter.press("Save again"))
    assert np.array_equal(painter.saved().current, picture) and library.find(painter.id).name == "Meadow (rescued)"
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_first_visit_through_paintflow_app(page, tmp_path):
    """From another folder, so that the checkout's app.py and settings play no part."""
    command = [sys.executable, "-X", "importtime", "-m", "paintflow_core", "app", "--no-browser", "--port={port}"]
    with Server(tmp_path, command, cwd=tmp_path, PYTHONUNBUFFERED="1") as server:
        painter = Painter(page, server.url)
        before = painter.picture()
        expect(painter.prompt).not_to_be_empty()
        painter.generate()
        painter.decide("Confirm")
        assert (painter.picture() != before).any(axis=2).mean() > 0.02
    log = server.log.read_text()
    assert re.search(r"\| +numba$", log, re.MULTILINE) and not re.search(r"\| +torch$", log, re.MULTILINE)
    assert f"URL: {server.url}" in log and "Network URL" not in log


def test_both_ways_of_starting_have_the_same_safe_settings():
    folders = ROOT, ROOT / "paintflow_core" / "ui" / "launch"
    checkout, installed = (tomllib.loads((folder / ".streamlit" / "config.toml").read_text()) for folder in folders)
    assert checkout == installed
    assert installed["server"]["address"] == "127.0.0.1" and installed["browser"]["gatherUsageStats"] is False
