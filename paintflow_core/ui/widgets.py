"""Pieces that more than one page uses."""

import logging
from collections.abc import Callable
from itertools import cycle
from typing import Any

import streamlit as st
from streamlit import runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

from paintflow_core.ui.text import plain
from paintflow_core.ui.worker import Job

SLOW_BYTES = 2_000_000
_SHELVES = cycle(range(4))  # for the latest downloads, of all tabs
# Keeping a download belongs to no tab, which Streamlit would warn of in the painter's terminal each time.
logging.getLogger(get_script_run_ctx.__module__).addFilter(lambda record: "asyncio" not in str(record.threadName))


@st.fragment(run_every=0.25)
def watch(job: Job[Any], key: str = "job") -> None:
    """A progress bar and a Cancel button for a job that is not yet finished. The page reruns when it is."""
    if job.finished:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.progress(min(1.0, max(0.0, job.progress.done)), plain(job.progress.stage))
        st.button("Cancel", key=f"cancel-{key}", on_click=job.cancel.set, disabled=job.cancel.is_set())


def note_if_slow(upload: UploadedFile) -> None:
    """For an upload that is read before the page is drawn, where a spinner has no place yet."""
    if upload.size > SLOW_BYTES:
        st.toast(f"Reading {plain(upload.name)}…")


def discard(upload: UploadedFile) -> None:
    """Streamlit would keep every upload in memory for as long as the tab is open."""
    if run := get_script_run_ctx():
        run.uploaded_file_mgr.remove_file(run.session_id, upload.file_id)  # type: ignore[attr-defined]


def download_button(label: str, make: Callable[[], bytes], name: str, mime: str, **look: Any) -> None:
    """The file is made when it is asked for."""

    def kept() -> bytes:
        # Streamlit drops such a file after two runs of any page, and a polling easel can be quicker than the browser.
        data = make()
        runtime.get_instance().media_file_mgr.add(data, mime, f"download-{next(_SHELVES)}", name, True)
        return data

    st.download_button(label, kept, name, mime, on_click="ignore", **look)
