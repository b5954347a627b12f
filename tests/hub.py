"""A model hub on loopback, which answers as huggingface.co does: metadata, a redirect for weights, and ranges."""

import hashlib
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from paintflow_core.downloads import BUNDLES


def filler(bundle, weight_bytes=300_000):
    """Files with a bundle's names and no model in them."""
    return {
        f"{repo.id}/{path}": hashlib.shake_128(f"{repo.id}/{path}".encode()).digest(
            weight_bytes if path.endswith(".safetensors") else 40
        )
        for repo in BUNDLES[bundle].repos
        for path in repo.files
    }


class Hub(ThreadingHTTPServer):
    """Serves `files`, a dict from "owner/name/path" to bytes, inside a `with`. Change its attributes to make faults."""

    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files = files
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commit = "c0ffee" + "0" * 34
        self.refusal = None  # an HTTP status for every request
        self.delay = 0  # seconds before each file is sent
        self.cut_after = None  # the next weights file breaks off after this many bytes
        self.garbled = False  # weights arrive with the right length and the wrong bytes
        self.sent = []  # (name, first byte) of every file asked for

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def environment(self, cache):
        """What points another process at this hub, with `cache` for its downloads."""
        return {"HF_ENDPOINT": self.url, "HF_HUB_CACHE": str(cache), "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}

    @contextmanager
    def in_use(self, cache):
        """Points this process at this hub."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(constants, "ENDPOINT", self.url)
            patch.setattr(
                constants, "HUGGINGFACE_CO_URL_TEMPLATE", self.url + "/{repo_id}/resolve/{revision}/{filename}"
            )
            patch.setattr(constants, "HF_HUB_CACHE", str(cache))
            patch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
            patch.setattr(constants, "HF_HUB_OFFLINE", False)
            yield self


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, stored = self.server, self.path.startswith("/store/")
        name = self.path.removeprefix("/store").replace("/resolve/main", "", 1)[1:]
        if hub.refusal or name not in hub.files:
            return self._answer(hub.refusal or 404, {"Content-Length": 0})
        content, weights = hub.files[name], name.endswith(".safetensors")
        digest = hashlib.new("sha256" if weights else "sha1", content).hexdigest()
        headers = {"X-Repo-Commit": hub.commit, "ETag": f'"{digest}"'}
        if weights and not stored:
            linked = {"X-Linked-ETag": f'"{digest}"', "X-Linked-Size": len(content), "Content-Length": 0}
            store = f"http://localhost:{hub.server_port}/store/{name}"
            return self._answer(302, {**headers, **linked, "Location": store})
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        self._answer(206 if start else 200, {**headers, "Content-Length": len(content) - start})
        if self.command == "GET":
            hub.sent.append((name, start))
            time.sleep(hub.delay)
            body = (content[::-1] if weights and hub.garbled else content)[start:]
            if weights and hub.cut_after:
                body, hub.cut_after = body[: hub.cut_after], None
            with suppress(ConnectionError):
                self.wfile.write(body)
        return None

    do_HEAD = do_GET

    def _answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass
