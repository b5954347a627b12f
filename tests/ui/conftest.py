"""One server and one browser for all the tests of the pages."""

import json
from functools import cache
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.ui.server import PATIENCE, Server, chromium


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    # This layer aborts the process if two threads enter a parallel kernel, so it shows that they never do.
    with Server(tmp_path_factory.mktemp("home"), NUMBA_THREADING_LAYER="workqueue") as running:
        yield running


@pytest.fixture
def home(server, monkeypatch):
    """Makes this process share the server's folder of paintings."""
    monkeypatch.setenv("PAINTFLOW_HOME", str(server.home))
    return server.home


@pytest.fixture(scope="session")
def browser():
    expect.set_options(timeout=PATIENCE * 1000)
    # No graphics card to imitate, and one process for all tabs, which then compiles Streamlit's scripts once.
    with chromium("--disable-gpu", "--process-per-site") as launched:
        yield launched


@pytest.fixture(scope="session")
def window(browser, server):
    """Gives the window that has these context options. A new one would double the cost of loading a page."""

    @cache
    def opened(options):
        context = browser.new_context(**{"viewport": {"width": 1366, "height": 768}} | json.loads(options))
        context.new_page().goto(f"{server.url}/_stcore/health")  # keeps the window and its process between tests
        return context

    return lambda options: opened(json.dumps(options))


@pytest.fixture
def new_page(window):
    """Opens a tab, with Playwright's context options. The test fails on a script error or a request to another host."""
    tabs, faults = [], []

    def note_request(request):
        address = urlsplit(request.url)
        if address.scheme not in ("data", "blob") and address.hostname != "127.0.0.1":
            faults.append(f"Request to {request.url}")

    def open_tab(**options):
        tabs.append(tab := window(options).new_page())
        tab.set_default_timeout(PATIENCE * 1000)
        tab.on("request", note_request)
        tab.on("pageerror", lambda error: faults.append(str(error)))
        return tab

    yield open_tab
    for tab in tabs:
        tab.close()
    assert not faults


@pytest.fixture
def page(new_page):
    return new_page()
