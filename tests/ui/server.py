"""A real server and a real browser, for the tests and the benchmark."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[2]
PATIENCE = int(
    os.environ.get("PAINTFLOW_PATIENCE", 180)
)  # seconds; the first edit on a fresh machine waits for the kernels to compile


def streamlit_run(script):
    return [sys.executable, "-m", "streamlit", "run", str(script), "--server.headless=true", "--server.port={port}"]


class Server:
    """The app on a free loopback port, with its paintings under `home`. `{port}` in the command is filled in."""

    def __init__(self, home, command=None, cwd=ROOT, **environment):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)
        self.log = self.home / "server.log"
        self.command = [part.replace("{port}", str(self.port)) for part in command or streamlit_run(ROOT / "app.py")]
        self.cwd = cwd
        self.environment = os.environ | {"PAINTFLOW_HOME": str(home), "PAINTFLOW_MODEL": "brush"} | environment

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, cwd=self.cwd, env=self.environment, stdout=log, stderr=log)
        deadline = time.monotonic() + PATIENCE
        while not self._answers():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"The server did not start:\n{self.log.read_text()}")
            time.sleep(0.1)

    def _answers(self):
        try:
            with build_opener(ProxyHandler({})).open(f"{self.url}/_stcore/health", timeout=5):
                return True
        except OSError:
            return False

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


@contextmanager
def chromium(*flags):
    """The browser that PAINTFLOW_CHROMIUM names, else the one on PATH, else Playwright's own."""
    path = os.environ.get("PAINTFLOW_CHROMIUM") or shutil.which("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=list(flags))
        yield browser
        browser.close()
