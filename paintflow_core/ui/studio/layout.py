"""The page's run: take in what the painter did, then draw. A stroke reruns only the easel."""

from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from paintflow_core import downloads
from paintflow_core.errors import PaintFlowError
from paintflow_core.painting import library
from paintflow_core.pipeline import resolve
from paintflow_core.ui import easel, navigation
from paintflow_core.ui.studio import dialogs, flows, sidebar
from paintflow_core.ui.studio.exchange import Exchange
from paintflow_core.ui.studio.opening import exchange_of_tab
from paintflow_core.ui.studio.state import Studio
from paintflow_core.ui.text import plain
from paintflow_core.ui.widgets import download_button
from paintflow_core.ui.worker import Job

EXPORTS = {  # label: suffix, media type, and whether it is a time-lapse
    "JPEG": ("jpg", "image/jpeg", False),
    "TIFF": ("tiff", "image/tiff", False),
    "OpenRaster, a layer for each edit": ("ora", "image/openraster", False),
    "Time-lapse as WebP": ("webp", "image/webp", True),
    "Time-lapse as GIF": ("gif", "image/gif", True),
}


def page() -> None:
    st.html(Path(__file__).with_name("studio.css"))
    if held := st.session_state.get("exchange"):
        _take_in(held)  # before another painting takes its place
    try:
        with st.container(key="opening"):
            exchange = exchange_of_tab()
    except PaintFlowError as error:
        st.error(plain(str(error)))
        return
    studio = exchange.studio
    drawn = _outline(studio)
    with st.container(key="notices"):
        _notices(studio)
    st.session_state["just_taken_in"] = exchange is held
    _easel(exchange, drawn)
    with st.container(key="actions", horizontal=True, vertical_alignment="center", gap="xsmall"):
        _actions(studio)
    with st.sidebar:
        sidebar.show(studio)
    dialogs.show(studio)
    flows.warm_up(studio.model)


def _take_in(exchange: Exchange) -> None:
    """Streamlit merges reruns, so any widget's change may come with any of them. Buttons act last."""
    exchange.receive(easel.message())
    sidebar.read(exchange.studio)
    exchange.studio.settle()


def _outline(studio: Studio) -> tuple[Any, ...]:
    """All that the page outside the easel depends on."""
    painting = studio.painting
    waiting = [(job, job.finished) for job in _side_jobs(studio)]
    flags = bool(studio.attempt), bool(painting.candidates), painting.unsaved
    return *flags, *waiting, studio.problem, studio.dialog, studio.revisions.total(), studio.name, studio.model


def _side_jobs(studio: Studio) -> list[Job[Any]]:
    return [job for job in (studio.cutting and studio.cutting.shown, flows.device_search(studio.model)) if job]


@st.fragment
def _easel(exchange: Exchange, drawn: tuple[Any, ...]) -> None:
    studio = exchange.studio
    if not st.session_state.pop("just_taken_in", False):
        _take_in(exchange)
    busy = bool(studio.attempt or studio.selecting) or not all(job.finished for job in _side_jobs(studio))
    if _outline(studio) != drawn:
        st.rerun()
    easel.show(exchange.state(busy))


def _actions(studio: Studio) -> None:
    working, waiting = bool(studio.attempt), bool(studio.painting.candidates)
    deciding = waiting and not working

    def button(label: str, action: Any, enabled: bool, primary: bool = False, help: str | None = None) -> None:
        press = partial(studio.pressed.append, action)
        st.button(label, label.lower(), help, press, disabled=not enabled, type="primary" if primary else "secondary")

    button("Generate", studio.generate, not working, primary=not waiting)
    if working:
        button("Cancel", studio.cancel, True)
    else:
        button("Again", studio.again, True, help="Generate with a new seed")
    st.space("stretch")
    button("Revert", studio.painting.revert, deciding)
    button("Confirm", studio.confirm, deciding, primary=deciding)
    st.space("stretch")
    with st.popover("Export", disabled=waiting, key="export"), st.container(gap=None):
        for label, kind in EXPORTS.items():
            _download(studio, label, *kind, type="tertiary")
    hint = "Confirm or revert the candidate first." if waiting else None
    _download(studio, "Download PNG", "png", "image/png", False, disabled=waiting, help=hint)


def _download(studio: Studio, label: str, suffix: str, mime: str, timelapse: bool, **look: Any) -> None:
    encode = partial(studio.export, suffix, timelapse)
    name = library.file_name(studio.name, f".{suffix}")
    download_button(label, encode, name, mime, key=f"download-{suffix}", **look)


def _notices(studio: Studio) -> None:
    """They float over the easel, so that the painting never moves under a brush."""
    if studio.problem or studio.painting.unsaved:
        with st.container(key="notice-problem", horizontal=True, vertical_alignment="center", wrap=False):
            st.error(plain(studio.problem or "The latest work is in memory, but not on disk."))
            if "download" in studio.problem.lower() and st.button("Models"):
                studio.dismiss()
                navigation.go_to("models")
            if studio.painting.unsaved:
                st.button("Save again", on_click=studio.pressed.append, args=[studio.rescue])
            else:
                st.button("Dismiss", on_click=studio.dismiss, type="tertiary")
    device = flows.device(studio.model)
    if not device or st.session_state.get("device_noted"):
        return
    offer = device.is_gpu and studio.model == "auto" and resolve("auto") == "brush"
    if offer or device.remedy:
        with st.container(key="notice-device", horizontal=True, vertical_alignment="center", wrap=False):
            if device.remedy:
                st.warning(device.remedy)
            else:
                size = downloads.readable(downloads.BUNDLES["pretrained"].size)
                st.info(f"Your {plain(device.name)} can run the diffusion model, which also paints from words alone.")
                if st.button(f"Get it ({size})", type="primary"):
                    navigation.go_to("models")
            st.button("Not now", on_click=st.session_state.update, kwargs={"device_noted": True}, type="tertiary")
