"""The frame round every page, and the way from one page to another."""

from __future__ import annotations

from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import streamlit as st

if TYPE_CHECKING:
    from paintflow_core.painting import Painting

HERE = Path(__file__).parent
PAGE_FILES = HERE.parent.parent / "pages"  # in a checkout only

# Each name is a module of this package that has a `page()`.
TITLES = {"studio": "Studio", "gallery": "Gallery", "photo": "Photo to oil", "models": "Models", "study": "Study"}


def run() -> None:
    st.set_page_config(page_icon=HERE / "logo.svg", layout="wide", initial_sidebar_state="auto")
    st.logo(str(HERE / "logo.svg"), size="large")
    st.session_state["pages"] = pages = {name: _page(name) for name in TITLES}
    chosen = st.navigation(list(pages.values()), position="top")
    st.set_page_config(page_title=f"{chosen.title} · PaintFlow")
    st.html(HERE / "frame.css")
    with st.container(key="script"):
        st.html(f"<script>{(HERE / 'frame.js').read_text('utf-8')}</script>", unsafe_allow_javascript=True)
    chosen.run()


def _page(name: str) -> st.Page:
    file = PAGE_FILES / f"{name}.py"
    body = file if file.exists() else partial(show, name)
    return st.Page(body, title=TITLES[name], url_path=name, default=name == "studio")


def show(name: str) -> None:
    """Draw a page's body."""
    if "pages" in st.session_state:
        import_module(f"{__package__}.{name}").page()
    else:
        run()  # a link to a server that has only just started leads straight into pages/, past app.py


def go_to(name: str) -> NoReturn:
    st.switch_page(st.session_state["pages"][name])


def open_in_studio(painting: Painting) -> NoReturn:
    """Put a painting on the easel and go there. Call it from a page's body, not from a callback."""
    st.session_state["arriving"] = painting
    go_to("studio")
