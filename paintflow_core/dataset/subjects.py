"""Algorithm 1, line 6: the things that a prompt names, by plain rules or by a language model."""

import json
import logging
import os
import re
import time
from http import HTTPStatus

import httpx

from paintflow_core.errors import PaintFlowError

log = logging.getLogger(__name__)

MAX_SUBJECTS = 3
KEY_VARIABLE = "PAINTFLOW_LLM_KEY"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LINKS = _words("""of in on at with and or near under over above below behind beside between by from to into onto inside
    through across against along among around next for as like that which who while is are was were has have its their
    during without atop amid sits stands lies holds rides flies""")
_FILLERS = _words("""a an the some two three four five several many one this these it's it’s my his her very highly
    extremely hyper ultra super beautiful stunning amazing epic detailed intricate realistic hyperrealistic
    photorealistic cinematic majestic gorgeous cute full""")
_NOT_THINGS = _words("""photo photograph photography picture image painting portrait drawing illustration sketch render
    rendering art artwork style shot closeup close-up close up view scene still poster wallpaper design concept oil
    canvas watercolor watercolour masterpiece artstation 4k 8k hd 3d lighting light focus detail details quality
    resolution pair bunch group herd flock couple piece front top middle side edge foreground background distance
    landscape seascape cityscape scenery panorama sky sunset sunrise dusk dawn night day morning evening winter summer
    spring autumn sea ocean lake river water beach coast forest woods jungle field meadow grass desert valley hills
    mountains snow rain fog mist clouds space city street room interior pattern texture world it""")
_NOUNS_IN_ING = _words("building king ring wing duckling gosling viking pudding swing earring seedling stocking")
_CREDITS = re.compile(
    r"\b(?:(?:art|painted|made|drawn) by|in the style of|trending on|featured on)\b|\bby (?!an? |the )"
)


def by_rules(prompt: str) -> list[str]:
    """The noun phrases of the prompt's first clause that has any, less media, artists and scenery."""
    for clause in re.split(r"[,.;:!?|()—]", _CREDITS.split(prompt.lower())[0])[:2]:
        phrases: list[list[str]] = [[]]
        for word in re.findall(r"\w[\w'’-]*", clause):
            verb = word.endswith("ing") and word not in _NOUNS_IN_ING | _NOT_THINGS and phrases[-1]
            if word in _LINKS or verb:
                phrases.append([])
            elif word not in _FILLERS:
                phrases[-1].append(word)
        if found := [" ".join(phrase[-3:]) for phrase in phrases if phrase and phrase[-1] not in _NOT_THINGS]:
            return list(dict.fromkeys(found))[:MAX_SUBJECTS]
    return []


INSTRUCTION = (
    "The user sends the prompt of a picture. List the distinct foreground objects that it names, the main one first "
    f"and at most {MAX_SUBJECTS}, each as a short English noun phrase. Leave out scenery, media, styles and artists. "
    'Answer in json alone, as in {"subjects": ["red fox", "lantern"]}, or {"subjects": []} if there are none.'
)

ATTEMPTS = 8
QUEUE_SECONDS = 660  # DeepSeek holds a waiting request open for ten minutes, and sends blank lines meanwhile
_REFUSALS = {
    HTTPStatus.UNAUTHORIZED: f"refused the key; set {KEY_VARIABLE}",
    HTTPStatus.PAYMENT_REQUIRED: "says that the account has no balance left",
    HTTPStatus.NOT_FOUND: "has no such address or model; check --llm-url and --llm-model",
}


class _Rejected(PaintFlowError):
    """The endpoint is there, but gives no answer for this prompt."""


class Endpoint:
    """An OpenAI-compatible chat endpoint. Threads may share one."""

    def __init__(self, url: str, model: str) -> None:
        self.model = model
        key = os.environ.get(KEY_VARIABLE, "").strip()
        try:
            self.url = httpx.URL(url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions")
        except httpx.InvalidURL as error:
            raise PaintFlowError(f"--llm-url is not an address: {error}.") from error
        local = self.url.host in ("localhost", "127.0.0.1", "::1")
        if self.url.scheme not in ("http", "https"):
            raise PaintFlowError("--llm-url must start with https:// or http://.")
        if self.url.userinfo:
            raise PaintFlowError(f"--llm-url is saved with the dataset, so give the key in {KEY_VARIABLE}.")
        if key and self.url.scheme == "http" and not local:
            raise PaintFlowError("The key would cross the network unencrypted; use an https:// address.")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._client = httpx.Client(headers=headers, timeout=httpx.Timeout(120, connect=10), trust_env=not local)

    def check(self) -> None:
        """Fail before the work starts. Afterwards a rejection can only be due to its prompt."""
        self._ask("a red fox beside a lantern")

    def __call__(self, prompt: str) -> list[str]:
        try:
            return self._ask(prompt) if prompt else []
        except _Rejected as error:
            log.warning("No subjects for %r: %s", prompt, error)
            return []

    def _ask(self, prompt: str) -> list[str]:
        request = {
            "model": self.model,
            "messages": [{"role": "system", "content": INSTRUCTION}, {"role": "user", "content": prompt}],
            "response_format": {"type": "json_object"},
            "temperature": 0,
            "max_tokens": 200,
        }
        if self.model.startswith("deepseek"):  # it thinks by default; other endpoints reject the field
            request["thinking"] = {"type": "disabled"}

        wait, bad_answers = 0.0, 0
        for attempt in range(ATTEMPTS):
            time.sleep(wait)
            wait = 2.0**attempt
            try:
                response, body = self._post(request)
            except httpx.TransportError as error:
                problem = f"could not be reached ({type(error).__name__})"
                continue
            status = response.status_code
            problem = _REFUSALS.get(status, f"answered with status {status}")  # type: ignore[call-overload]
            if response.is_success:
                if (subjects := _parse(body)) is not None:
                    return subjects
                # JSON mode sometimes gives only spaces, or is cut short.
                wait, bad_answers = 0, bad_answers + 1
                if bad_answers == 3:
                    raise _Rejected(f"The language model at {self.url.host} did not answer in the JSON asked for.")
            elif status in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY):
                raise _Rejected(f"The language model at {self.url.host} {problem}; check --llm-model.")
            elif status == HTTPStatus.TOO_MANY_REQUESTS or response.is_server_error:
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    wait = min(int(asked), QUEUE_SECONDS)
            else:
                break
        raise PaintFlowError(f"The language model at {self.url.host} {problem}.")

    def _post(self, request: dict) -> tuple[httpx.Response, bytes]:
        deadline, body = time.monotonic() + QUEUE_SECONDS, bytearray()
        with self._client.stream("POST", self.url, json=request) as response:
            for chunk in response.iter_bytes():
                if time.monotonic() > deadline:  # the blank lines keep the read timeout from firing
                    raise httpx.ReadTimeout("The request never left the queue.")
                body += chunk
        return response, bytes(body)


def _parse(body: bytes) -> list[str] | None:
    try:
        subjects = json.loads(json.loads(body)["choices"][0]["message"]["content"])["subjects"]
    except (ValueError, LookupError, TypeError):
        return None
    if not isinstance(subjects, list) or not all(isinstance(subject, str) for subject in subjects):
        return None
    return list(dict.fromkeys(filter(None, (subject.strip().lower() for subject in subjects))))[:MAX_SUBJECTS]
