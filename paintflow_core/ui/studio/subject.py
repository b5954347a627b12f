"""Marking the subject on the reference: with a box, a lasso, or clicks where Segment Anything is installed."""

from typing import Any

import numpy as np
import streamlit as st
from PIL import Image

from paintflow_core.errors import PaintFlowError
from paintflow_core.geometry import Box, Size
from paintflow_core.layin import sam
from paintflow_core.ui.studio.drawing import Mark, rasterise
from paintflow_core.ui.studio.state import Studio
from paintflow_core.ui.text import plain

Shape = dict[str, Any]  # a Fabric.js object

ROOM = (640, 420)
TOOLS = {  # the drawing mode of streamlit-drawable-canvas, and what to do
    "Box": ("rect", "Drag a box round the subject. The last box counts."),
    "Lasso": ("freedraw", "Draw a loop round the subject."),
    "Click": ("point", "Click the subject, and then any part that is missed."),
}


def mark(studio: Studio) -> None:
    from streamlit_drawable_canvas import st_canvas  # it can only be imported inside a running app

    if not studio.reference or not studio.shown_reference:
        return
    tools = [tool for tool in TOOLS if tool != "Click" or sam.is_ready()]
    with st.container(horizontal=True, vertical_alignment="center"):
        tool = st.segmented_control("Tool", tools, default="Box", required=True, label_visibility="collapsed")
        mode, hint = TOOLS[tool]
        st.caption(hint)
    scale = min(room / side for room, side in zip(ROOM, studio.reference.size, strict=True))
    width, height = (max(1, round(side * scale)) for side in studio.reference.size)
    with st.container(key="subject", horizontal=True):
        drawn = st_canvas(
            fill_color="rgba(255, 92, 138, 0.2)",
            stroke_color="#ff5c8a",
            stroke_width=2,
            background_image=studio.shown_reference,
            width=width,
            height=height,
            drawing_mode=mode,
            key=f"subject-{tool}-{studio.id}-{studio.revisions['subject']}",
        )
        shapes = (drawn.json_data or {}).get("objects", [])
        with st.container(key="cut-out", width=400):
            _show_cut_out(studio, tool, shapes, scale)
    with st.container(horizontal=True, horizontal_alignment="right"):
        if st.button("Find it for me", disabled=studio.selection is None):
            studio.set_selection(None)
            studio.revisions["subject"] += 1  # wipes the shapes
            st.rerun()
        if st.button("Done", type="primary"):
            studio.dialog = None
            st.rerun()


def _show_cut_out(studio: Studio, tool: str, shapes: list[Shape], scale: float) -> None:
    try:
        with st.spinner("Cutting out…"):
            if shapes and shapes != st.session_state.get("subject_shapes"):
                assert studio.reference
                studio.set_selection(_selection(studio.reference, tool, shapes, scale))
            st.session_state["subject_shapes"] = shapes
            assert studio.cutting
            cut = studio.cutting.shown
            cut.wait()
        problem = cut.error
    except PaintFlowError as error:
        problem = str(error)
    if problem:
        st.error(plain(problem))
    elif cut.result:
        st.image(cut.result, "The cut-out", output_format="PNG")


def _selection(reference: Image.Image, tool: str, shapes: list[Shape], scale: float) -> Box | np.ndarray:
    if tool == "Lasso":
        return _lasso(shapes, scale, reference.size)
    boxes = [_box(shape, scale) for shape in shapes]
    if tool == "Box":
        return boxes[-1]
    return sam.select(reference, [((x0 + x1) / 2, (y0 + y1) / 2) for x0, y0, x1, y1 in boxes])


def _box(shape: Shape, scale: float) -> Box:
    """In pixels of the reference."""
    size = np.array([shape["width"] * shape["scaleX"], shape["height"] * shape["scaleY"]])
    corner = np.array([shape["left"], shape["top"]]) - size / 2 * [
        shape["originX"] == "center",
        shape["originY"] == "center",
    ]
    return Box(*(round(edge / scale) for edge in (*corner, *(corner + size))))


def _lasso(shapes: list[Shape], scale: float, size: Size) -> np.ndarray:
    """Whatever any of the loops encloses. Each command of a path ends with the point that it reaches."""
    loops = [tuple((step[-2] / scale, step[-1] / scale) for step in shape["path"]) for shape in shapes]
    layer = rasterise([Mark(layer="mask", kind="area", points=loop) for loop in loops], "mask", size)
    return layer.within(Box(0, 0, *size)) if layer else np.zeros(size[::-1], bool)
