import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from paintflow_core.dataset import subjects
from paintflow_core.dataset.subjects import Endpoint, by_rules
from paintflow_core.errors import PaintFlowError


@pytest.mark.parametrize(
    ("prompt", "found"),
    [
        ("A photo of a red fox sitting next to a lantern, 8k, trending on artstation", ["red fox", "lantern"]),
        ("portrait of an old king with a golden crown by Greg Rutkowski", ["old king", "golden crown"]),
        ("oil painting, two swans on a lake", ["swans"]),
        ("a cat by the window", ["cat", "window"]),
        ("A misty mountain landscape at sunrise, highly detailed", []),
        ("", []),
    ],
)
def test_rules_find_the_things_that_a_prompt_names(prompt, found):
    assert by_rules(prompt) == found


def answer(content):
    return 200, "\n\n" + json.dumps({"choices": [{"message": {"content": content}}]})


FOX = answer('{"subjects": ["Red Fox", "red fox", "lantern"]}')


@pytest.fixture
def llm(monkeypatch):
    """A chat endpoint on loopback that gives its `replies` in turn. The client's waits are noted, not slept."""
    seen = SimpleNamespace(replies=[], requests=[], waits=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.requests.append(
                (self.path, self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            )
            status, body, *wait = seen.replies.pop(0)
            if status:
                self.send_response(status)
                for seconds in wait:
                    self.send_header("Retry-After", seconds)
                self.end_headers()
                self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    monkeypatch.setenv(subjects.KEY_VARIABLE, "secret")
    monkeypatch.setattr(subjects, "time", SimpleNamespace(sleep=seen.waits.append, monotonic=subjects.time.monotonic))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        seen.url = f"http://127.0.0.1:{server.server_port}/v1"
        yield seen
        server.shutdown()


@pytest.mark.parametrize("model", ["deepseek-flash", "another"])
def test_the_request_is_as_the_endpoints_docs_ask(llm, model):
    llm.replies = [FOX]
    assert Endpoint(llm.url, model)("a fox") == ["red fox", "lantern"]
    ((path, headers, request),) = llm.requests
    assert (path, headers["Authorization"]) == ("/v1/chat/completions", "Bearer secret")
    assert request["response_format"] == {"type": "json_object"} and "json" in request["messages"][0]["content"]
    assert request["messages"][1] == {"role": "user", "content": "a fox"}
    assert request.get("thinking") == ({"type": "disabled"} if model == "deepseek-flash" else None)


def test_passing_faults_are_retried_with_growing_waits(llm):
    llm.replies = [(500, ""), (503, ""), (None, "hangs up"), (429, "", "30"), answer("   "), answer('{"subj'), FOX]
    assert Endpoint(llm.url, "m")("a fox") == ["red fox", "lantern"]
    assert llm.waits == [0, 1, 2, 4, 30, 0, 0]


@pytest.mark.parametrize(("status", "tries", "message"), [(401, 1, "key"), (402, 1, "balance"), (503, 8, "503")])
def test_a_lasting_fault_stops_the_build(llm, status, tries, message):
    llm.replies = [(status, "")] * 8
    with pytest.raises(PaintFlowError, match=message):
        Endpoint(llm.url, "m")("a fox")
    assert len(llm.requests) == tries


def test_a_rejected_prompt_has_no_subjects_but_a_rejected_check_stops(llm):
    llm.replies = [(400, ""), (400, "")]
    assert Endpoint(llm.url, "m")("a fox") == []
    with pytest.raises(PaintFlowError, match="--llm-model"):
        Endpoint(llm.url, "m").check()


def test_a_key_in_the_address_is_refused_because_the_address_is_saved(llm):
    with pytest.raises(PaintFlowError, match=subjects.KEY_VARIABLE):
        Endpoint(llm.url.replace("//", "//me:secret@"), "m")
