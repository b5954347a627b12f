"""Pieces that more than one page uses."""

from typing import Any

import streamlit as st

from paintflow_core.ui.text import plain
from paintflow_core.ui.worker import Job


@st.fragment(run_every=0.25)
def watch(job: Job[Any], key: str = "job") -> None:
    """A progress bar and a Cancel button for a job that is not yet finished. The page reruns when it is."""
    if job.finished:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.progress(min(1.0, max(0.0, job.progress.done)), plain(job.progress.stage))
        st.button("Cancel", key=f"cancel-{key}", on_click=job.cancel.set, disabled=job.cancel.is_set())
