"""The studio's dialogs. Which one is open is part of the studio's state, so a rerun does not close it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import PurePath

import streamlit as st

from paintflow_core import images
from paintflow_core.painting import Painting, library
from paintflow_core.ui import worker
from paintflow_core.ui.studio import subject
from paintflow_core.ui.studio.drawing import LayerName
from paintflow_core.ui.studio.state import Studio
from paintflow_core.ui.text import plain
from paintflow_core.ui.widgets import discard

SHAPES = {"Landscape": (1024, 768), "Portrait": (768, 1024), "Square": (1024, 1024), "Large": (2400, 1600)}
LAYER_HINTS = {
    "mask": "White on black, or strokes on transparency, mark the part to repaint.",
    "sketch": "Lines of any colour: on a plain ground, on transparency, or in pencil on photographed paper.",
    "colours": "Rough colour on transparency or on white.",
}


def show(studio: Studio) -> None:
    dialog = partial(st.dialog, on_dismiss=partial(setattr, studio, "dialog", None))
    match studio.dialog:
        case "open":
            dialog("Open a picture")(_open)(studio)
        case "new":
            dialog("New canvas")(_new)(studio)
        case "extend":
            dialog("Extend the canvas")(_extend)(studio)
        case "subject":
            dialog("Mark the subject", width="large")(subject.mark)(studio)
        case "mask" | "sketch" | "colours" as name:
            dialog(f"Import the {name}")(_import)(studio, name)


@contextmanager
def _finishing(studio: Studio, doing: str) -> Iterator[None]:
    """Closes the dialog once the work is done, or says in it what went wrong."""
    try:
        with st.spinner(doing):
            yield
            studio.dialog = None
    except Exception as error:
        st.error(plain(worker.explain(error)))
    else:
        st.rerun()


def _begin(painting: Painting, name: str) -> None:
    library.create(painting, name)
    st.session_state["arriving"] = painting


def _open(studio: Studio) -> None:
    upload = st.file_uploader("A painting or a photograph", key=f"open-{studio.id}")
    st.caption(
        f"JPEG, PNG, TIFF, HEIC, AVIF, WebP, OpenRaster and more, up to {images.MAX_PIXELS // 10**6} megapixels. "
        "Your file is not changed, and the painting now on the easel stays in the gallery."
    )
    if upload:
        with _finishing(studio, "Opening…"):
            _begin(Painting.from_image(upload), PurePath(upload.name).stem)
            discard(upload)


def _new(studio: Studio) -> None:
    name = st.text_input("Name", placeholder=library.UNTITLED)
    shape = st.segmented_control("Shape", SHAPES, default="Landscape", required=True, width="stretch")
    with st.container(horizontal=True):
        width, height = (
            st.number_input(label, 8, images.MAX_SIDE, side, step=64, key=f"{label}-{shape}")
            for label, side in zip(("Width", "Height"), SHAPES[shape], strict=True)
        )
    st.caption("Start with a background: give a reference, or a prompt that names colours, and press Generate.")
    if st.button("Create", type="primary"):
        with _finishing(studio, "Priming the canvas…"):
            _begin(Painting.blank((width, height)), name)


def _extend(studio: Studio) -> None:
    with st.container(key="sides", horizontal=True):
        left, right, top, bottom = (
            st.number_input(side, 0, images.MAX_SIDE, 0, step=64) for side in ("Left", "Right", "Top", "Bottom")
        )
    width, height = studio.painting.size
    st.caption(f"Pixels to add on each side. The canvas becomes {left + width + right} × {top + height + bottom}.")
    if st.button("Extend the canvas", type="primary"):
        with _finishing(studio, "Extending…"):
            studio.extend(left, top, right, bottom)


def _import(studio: Studio, name: LayerName) -> None:
    # A new widget each time: the browser may still hold the last import's file, and would send it again.
    key = f"import-{name}-{studio.id}-{studio.revisions['import']}"
    upload = st.file_uploader("A picture of the canvas's shape, at any size", key=key)
    st.caption(f"{LAYER_HINTS[name]} It is added to what you have drawn, and can be edited and undone.")
    if upload:
        with _finishing(studio, "Reading…"):
            studio.import_layer(name, upload)
            studio.revisions["import"] += 1
            discard(upload)
