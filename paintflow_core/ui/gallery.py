"""The gallery: every saved painting, to open, rename, duplicate or delete, and the deleted ones, to bring back."""

from __future__ import annotations

import html
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import streamlit as st

from paintflow_core import folders
from paintflow_core.errors import PaintFlowError
from paintflow_core.painting import library
from paintflow_core.painting.library import Entry
from paintflow_core.ui import navigation
from paintflow_core.ui.text import plain

PAGEFUL = 24
ACTIONS = {"Rename": "edit", "Duplicate": "content_copy", "Delete": "delete"}


def page() -> None:
    st.html(Path(__file__).with_suffix(".css"))
    entries, deleted = library.entries(), library.deleted()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.header("Gallery", anchor=False)
        words = st.text_input("Find", placeholder="Find by name", label_visibility="collapsed", width=240)
    if problem := st.session_state.pop("gallery-problem", None):
        st.toast(plain(problem), icon=":material/error:", duration="infinite")
    if not entries:
        st.write("Nothing hangs here yet. Every painting that you work on saves itself, and appears on this page.")
        if st.button("Go to the studio", type="primary"):
            navigation.go_to("studio")
    elif found := [entry for entry in entries if words.strip().casefold() in entry.name.casefold()]:
        _wall("paintings", found, _hanging)
    else:
        st.write(f"No painting has “{plain(words)}” in its name.")
    if deleted:
        drawer = st.expander("Deleted paintings", key="deleted", on_change="rerun")
        if drawer.open:
            with drawer:
                _wall("deleted", deleted, _deleted)
    st.caption(f"Saved in {plain(str(folders.home()))}")
    if (last := st.session_state.get("gallery-deleted")) in deleted:
        _way_back(last)


def _way_back(entry: Entry) -> None:
    with st.container(key="way-back", horizontal=True, vertical_alignment="center"):
        st.markdown(f"Deleted “{plain(entry.name)}”.", width="content")
        if st.button("Undo", icon=":material/undo:", type="tertiary"):
            with _acting():
                entry.restore()
        st.button("Close", type="tertiary", on_click=st.session_state.pop, args=("gallery-deleted", None))


def _wall(name: str, entries: list[Entry], buttons: Callable[[Entry, bool], None]) -> None:
    count = st.session_state.get(f"gallery-{name}-count", PAGEFUL)
    with st.container(key=f"wall-{name}"):
        for entry in entries[:count]:
            with st.container(key=f"card-{name}-{entry.id}", border=True, gap="xsmall"):
                sound = _picture(entry)
                with st.container(horizontal=True, gap="xsmall"):
                    buttons(entry, sound)
    if len(entries) > count and st.button(f"Show more ({len(entries) - count})", key=f"more-{name}"):
        st.session_state[f"gallery-{name}-count"] = count + PAGEFUL
        st.rerun()


def _picture(entry: Entry) -> bool:
    """A card's cover and label. False if the painting cannot be opened."""
    name = html.escape(entry.name)
    try:
        with st.spinner("Making its cover"):  # shown only if that takes a while
            cover, (width, height), steps = entry.summary()
    except PaintFlowError as error:
        st.html(f'<div class="lost">{html.escape(str(error))}</div>')
        sound, facts = False, "Cannot be opened"
    else:
        st.image(cover, width="stretch", alt=entry.name)
        sound, facts = True, f"{width} × {height} · {steps} step{'' if steps == 1 else 's'} · {_when(entry.changed)}"
    st.html(f'<div class="name" dir="auto" title="{name}">{name}</div><div class="facts">{html.escape(facts)}</div>')
    return sound


def _hanging(entry: Entry, sound: bool) -> None:
    if st.button("Open", key=f"open-{entry.id}", disabled=not sound, width="stretch"):
        with _acting(), st.spinner("Opening"):
            navigation.open_in_studio(entry.open())
    pressed = {
        action: st.button(action, key=f"icon-{action}-{entry.id}", icon=f":material/{icon}:", help=action)
        for action, icon in ACTIONS.items()
    }
    if pressed["Rename"]:
        _rename(entry)
    if pressed["Duplicate"]:
        with _acting(), st.spinner("Copying"):
            entry.duplicate()
    if pressed["Delete"]:
        with _acting():
            st.session_state["gallery-deleted"] = entry.delete()


def _deleted(entry: Entry, sound: bool) -> None:
    if st.button("Restore", key=f"restore-{entry.id}", width="stretch"):
        with _acting():
            entry.restore()
    if st.button("Erase", key=f"erase-{entry.id}", icon=":material/delete_forever:"):
        _erase(entry)


@st.dialog("Rename")
def _rename(entry: Entry) -> None:
    with st.form(f"rename-{entry.id}", border=False):
        name = st.text_input("Name", entry.name, max_chars=library.LONGEST_NAME)
        if st.form_submit_button("Save", type="primary"):
            with _acting():
                entry.rename(name)


@st.dialog("Erase for good?")
def _erase(entry: Entry) -> None:
    st.write(f"“{plain(entry.name)}” and its history will be removed from this computer. There is no way back.")
    with st.container(horizontal=True):
        if st.button("Keep it"):
            st.rerun()
        if st.button("Erase for good", type="primary"):
            with _acting():
                entry.erase()


@contextmanager
def _acting() -> Iterator[None]:
    """Do something to the library, then draw it afresh, with the reason if it could not be done."""
    st.session_state.pop("gallery-deleted", None)
    try:
        yield
    except PaintFlowError as error:
        st.session_state["gallery-problem"] = str(error)
    st.rerun()


def _when(moment: float) -> str:
    then = time.localtime(moment)
    if then[:3] == time.localtime()[:3]:
        return time.strftime("today, %H:%M", then)
    return f"{then.tm_mday} {time.strftime('%b %Y', then)}"
