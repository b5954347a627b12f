"""Which painting is on this tab's easel."""

import streamlit as st

from paintflow_core.errors import PaintFlowError
from paintflow_core.example import example
from paintflow_core.layin import sam
from paintflow_core.painting import Painting, library
from paintflow_core.ui.studio import flows
from paintflow_core.ui.studio.drawing import LAYERS
from paintflow_core.ui.studio.exchange import Exchange
from paintflow_core.ui.studio.state import Studio


def exchange_of_tab() -> Exchange:
    """In order: one that another page sent, the one here already, the one in the address, the latest, the example."""
    exchange: Exchange | None = st.session_state.get("exchange")
    arriving: Painting | None = st.session_state.get("arriving")
    named = st.query_params.get("painting")
    held = exchange and exchange.studio
    model = held.model if held else flows.default_model()
    if held and held.painting.unsaved:
        if arriving:
            held.problem = "This painting has work that is not saved. Save it before you open another."
    elif arriving:
        exchange = Exchange(Studio(arriving, model))
    elif not held or not held.entry.folder.exists():
        exchange = Exchange(_reopened(named, model))
    assert exchange
    st.session_state["exchange"] = exchange
    st.session_state["arriving"] = None
    if named != exchange.studio.entry.id:
        st.query_params["painting"] = exchange.studio.entry.id
    exchange.can_select = sam.is_ready()  # the painter may be back from the Models page
    return exchange


def _reopened(named: str | None, model: str) -> Studio:
    problem = ""
    with st.spinner("Opening the painting…"):
        for id in [*filter(None, [named]), *(entry.id for entry in library.entries())]:
            try:
                studio = Studio(library.find(id).open(), model)
                break
            except PaintFlowError as error:
                problem = problem or f"{error} Another painting is on the easel."
        else:
            studio = example_studio(model)
    studio.problem = problem or studio.problem
    return studio


def example_studio(model: str) -> Studio:
    canvas, edit = example()
    painting = Painting.from_image(canvas)
    library.create(painting, "Still life")
    studio = Studio(painting, model)
    for name in LAYERS:
        if (layer := getattr(edit, name)) is not None:
            studio.import_layer(name, layer)
    studio.take_settings(edit)
    studio.settle()
    studio.remark = "This example is ready: press Generate. Or open a painting of your own."
    return studio
