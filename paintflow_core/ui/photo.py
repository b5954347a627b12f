"""Photo to oil: paint a photograph in a named manner or like a painting, and take it on into the studio."""

from __future__ import annotations

import base64
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st
from PIL import Image
from streamlit.runtime.uploaded_file_manager import UploadedFile

from paintflow_core import images
from paintflow_core.edit import MANNERS, MAX_SEED, SEED
from paintflow_core.errors import PaintFlowError
from paintflow_core.images import shrunk
from paintflow_core.painting import Painting, library
from paintflow_core.stages import Progress, Report
from paintflow_core.ui import navigation, widgets, worker
from paintflow_core.ui.text import plain
from paintflow_core.ui.worker import Job

LIKE = "like a painting"
SHOWN_SIDE = 1460  # st.image would encode anything wider a second time


@dataclass(frozen=True, eq=False)
class Upload:
    name: str
    image: Image.Image
    shown: bytes


@dataclass(eq=False)
class Oil:
    """A finished painting, with what it takes to plan the same strokes again for the replay."""

    photo: Upload
    choices: dict[str, Any]
    image: Image.Image
    shown: bytes
    replay: bytes | None = None


@dataclass
class Table:
    """What this tab has on the page. It outlives a visit to another page, which the widgets' own state does not."""

    photo: Upload | None = None
    like: Upload | None = None
    oil: Oil | None = None
    job: Job[Oil] | None = None
    problem: str | None = None


def page() -> None:
    st.html(Path(__file__).with_suffix(".css"))
    table = st.session_state.setdefault("photo-table", Table())
    _collect(table)
    controls, stage = st.columns([1, 3], gap="large")
    with controls:
        _controls(table)
    with stage:
        with st.container(key="photo-bar", vertical_alignment="center"):
            _bar(table)
        _picture(table)


def _collect(table: Table) -> None:
    if table.job and table.job.finished:
        table.problem = table.job.error
        made = table.job.result
        st.session_state["photo-view"] = "Strokes" if made and made.replay else "Painting"
        table.oil, table.job = made or table.oil, None


def _controls(table: Table) -> None:
    st.header("Photo to oil", anchor=False)
    st.file_uploader("Photograph", key="photo-photo", on_change=_take, args=(table, "photo"))
    manner = st.pills(
        "Manner",
        [*MANNERS, LIKE],
        default=MANNERS[0],
        required=True,
        format_func=str.capitalize,
        wrap=True,
        key="photo-manner",
        persist_state="session",
    )
    if manner == LIKE:
        st.file_uploader("Painting to follow", key="photo-like", on_change=_take, args=(table, "like"))
        if table.like:
            st.image(table.like.shown, width=120, alt="The painting to follow")
    seed = st.number_input(SEED.label, 0, MAX_SEED, help=SEED.help, key="photo-seed", persist_state="session")
    ready = table.photo and (manner != LIKE or table.like) and not table.job
    if st.button("Paint", type="primary", width="stretch", disabled=not ready) and table.photo:
        hand = {"like": table.like.image} if table.like and manner == LIKE else {"manner": manner}
        _start(table, partial(_paint, table.photo, {"seed": seed, **hand}))
        st.rerun()


def _take(table: Table, name: str) -> None:
    """Read the file that the uploader `name` now holds. One that is no picture leaves the last as it was."""
    file: UploadedFile | None = st.session_state[f"photo-{name}"]
    if file:
        widgets.note_if_slow(file)
    try:
        image = images.read_picture(file, "photo" if name == "photo" else "painting") if file else None
    except PaintFlowError as error:
        table.problem = str(error)
        return
    setattr(table, name, Upload(Path(file.name).stem, image, _shown(image)) if file and image else None)
    table.problem = None
    if name == "photo":
        if table.job:
            table.job.cancel.set()
        table.oil = table.job = None


def _bar(table: Table) -> None:
    if table.job:
        widgets.watch(table.job, "photo")
    elif oil := table.oil:
        with st.container(horizontal=True, vertical_alignment="center"):
            views = ["Photo", "Painting", "Strokes"]
            st.session_state.setdefault("photo-view", "Painting")
            view = st.segmented_control("Show", views, required=True, key="photo-view", label_visibility="collapsed")
            if view == "Strokes" and not oil.replay:
                _start(table, partial(_replay, oil))
                st.rerun()
            st.space("stretch")
            name = f"{oil.photo.name} in oils"
            if view == "Strokes" and oil.replay:
                _download("Download replay", partial(bytes, oil.replay), library.file_name(name, ".webp"))
            _download("Download PNG", partial(images.encode, oil.image), library.file_name(name, ".png"))
            if st.button("Open in the studio", icon=":material/brush:"):
                _go_on(table, oil.image, name)
    else:
        st.caption("The photograph is painted stroke by stroke, at its own size, and never leaves this computer.")
    if table.problem:
        st.error(plain(table.problem))


def _picture(table: Table) -> None:
    view = None if table.job else st.session_state.get("photo-view")
    with st.container(key="photo-stage"):
        if table.oil and view == "Strokes" and table.oil.replay:
            st.image(_address(table.oil.replay), width="stretch", alt="The strokes, one after another")
        elif table.oil and view != "Photo":
            st.image(table.oil.shown, width="stretch", alt="The oil painting")
        elif table.photo:
            st.image(table.photo.shown, width="stretch", alt="The photograph")
        else:
            st.html("<p class='empty'>Add a photograph to begin.</p>")


def _download(label: str, make: Callable[[], bytes], name: str) -> None:
    widgets.download_button(label, make, name, f"image/{Path(name).suffix[1:]}", icon=":material/download:")


def _go_on(table: Table, image: Image.Image, name: str) -> None:
    try:
        with st.spinner("Saving"):
            painting = Painting.from_image(image)
            library.create(painting, name)
    except PaintFlowError as error:
        table.problem = str(error)
    else:
        navigation.open_in_studio(painting)


def _start(table: Table, work: Callable[[Job[Oil]], Oil]) -> None:
    table.job, table.problem = worker.submit(work), None


# These run in the worker. They import the brush there, so that the page does not wait for numba.


def _paint(photo: Upload, choices: dict[str, Any], job: Job[Oil]) -> Oil:
    report = _reporting(job, "Painting", 0, 1)
    from paintflow_core import brush

    image = brush.stylize(photo.image, **choices, report=report)
    return Oil(photo, choices, image, _shown(image))


def _replay(oil: Oil, job: Job[Oil]) -> Oil:
    from paintflow_core import brush

    plan = brush.plan_painting(oil.photo.image, **oil.choices, report=_reporting(job, "Retracing the strokes", 0, 0.3))
    oil.replay = brush.replay_file(plan, oil.image, "WEBP", _reporting(job, "Recording the strokes", 0.3, 0.9))
    return oil


def _reporting(job: Job[Oil], stage: str, start: float, end: float) -> Report:
    def report(done: float, preview: object = None, box: object = None) -> None:
        job.report(Progress(stage, start + done * (end - start)))

    report(0)
    return report


def _shown(image: Image.Image) -> bytes:
    return images.encode(images.to_srgb(shrunk(image, SHOWN_SIDE)), "JPEG", quality=92)


def _address(webp: bytes) -> str:
    return f"data:image/webp;base64,{base64.b64encode(webp).decode()}"  # given bytes, st.image keeps one frame
