"""The user study: the participants' blind page, and in the app the organiser's tally."""

from __future__ import annotations

import html
import logging
from pathlib import Path

import streamlit as st

from paintflow_core.errors import PaintFlowError
from paintflow_core.evaluation.study import CRITERIA, Study, is_participant, new_participant, tally_table
from paintflow_core.folders import explained
from paintflow_core.ui.navigation import HERE
from paintflow_core.ui.text import plain

ACROSS = 5  # results side by side, at most
STYLE = """<style>
[data-testid="stHeader"] { display: none; }
[data-testid="stMainBlockContainer"] { padding-top: 1rem; }
[data-testid="stImage"] img { max-height: 45vh; object-fit: contain; }
.st-key-task [data-testid="stImage"] img { height: 150px; }
</style>"""


def page() -> None:
    """For the organiser."""
    with st.container(width=720):
        st.header("User study")
        st.write(
            "People rank each case's results for semantics, style and quality, without knowing which model made which. "
            "Paint the results, then serve the study, which opens a page of its own:"
        )
        st.code("paintflow evaluate cases.json --model brush --model pretrained --out run\npaintflow study run", "bash")
        if not (folder := st.text_input("To see a study's tally, give its folder", placeholder="run").strip()):
            return
        try:
            counted, table = tally_table(Study.open(Path(folder).expanduser()).tally())
        except PaintFlowError as error:
            st.error(plain(str(error)))
            return
        if table:
            st.table({heading: [plain(row[n]) for row in table[1:]] for n, heading in enumerate(table[0])})
        st.caption(plain(counted))


def participate(run: Path) -> None:
    """For participants. The address holds a random code, so that a reload goes on from the same case."""
    st.set_page_config("PaintFlow study", HERE / "logo.svg", "wide")
    st.html(HERE / "frame.css")
    st.html(STYLE)
    try:
        study, participant = Study.open(run), st.query_params.get("participant", "")
        if not is_participant(participant):
            _welcome(study)
        elif remaining := study.remaining(participant):
            _rank(study, participant, remaining[0], len(study.cases) - len(remaining))
        else:
            st.header("Thank you")
            st.write("Your rankings are saved.")
            st.button("Next participant", on_click=st.query_params.clear)
    except PaintFlowError as error:
        logging.getLogger(__name__).error(error)
        st.error("The study's files could not be read or written. Please tell the organiser, who can see why.")


def _welcome(study: Study) -> None:
    with st.container(width=640):
        st.header("Which is the better painting?")
        st.write(
            f"You will see {len(study.cases)} edits to oil paintings, each done in {len(study.rows)} ways, "
            "in a new order every time. Rank the results three times over, giving 1 to the best:"
        )
        _criteria()
        st.write(
            "If you cannot tell two apart, give them the same rank. Only your rankings are kept, under a random code. "
            "To stop and go on later, keep the page's address."
        )
        st.button("Start", type="primary", on_click=lambda: st.query_params.update(participant=new_participant()))


def _criteria() -> None:
    st.markdown("\n".join(f"- **{name.capitalize()}:** {meaning}" for name, meaning in CRITERIA.items()))


def _rank(study: Study, participant: str, case: int, done: int) -> None:
    st.progress(done / len(study.cases), f"Case {done + 1} of {len(study.cases)}")
    with st.container(key="task", horizontal=True, gap="medium"):
        marks = st.container(width=190)
        if study.cases[case]["reference"]:
            with st.container(width=190):
                _show(study.picture(case, "reference"), "Reference")
        with st.container():
            if prompt := study.cases[case]["prompt"]:
                st.html(f'<p style="font: 600 1.3rem serif; margin: 0">Asked for: {html.escape(prompt)}</p>')
            st.write("Rank the results, giving 1 to the best. Ties are allowed.")
            _criteria()
            whole = st.toggle("Show the whole painting")
    with marks:
        _show(study.picture(case, "marks", whole), "Region and sketch")

    shown = study.shown(participant, case)
    lines = -(-len(shown) // ACROSS)
    across = -(-len(shown) // lines)
    places: dict[str, list] = {name: [] for name in CRITERIA}
    with st.form(f"case-{participant}-{case}", border=False):
        for position, row in enumerate(shown):
            if position % across == 0:
                columns = st.columns(across, gap="medium")
            with columns[position % across], st.container(gap="xsmall"):
                _show(study.picture(case, row, whole))
                for name in CRITERIA:
                    key = f"{name}-{position}-{participant}-{case}"
                    places[name].append(_place(name, position + 1, len(shown), key))
        with st.container(horizontal=True, vertical_alignment="center"):
            if not st.form_submit_button("Save and go on", type="primary"):
                return
            if unranked := [name for name in CRITERIA if None in places[name]]:
                st.warning(f"Please rank every picture. Not finished: {', '.join(unranked)}.")
                return
    study.answer(participant, case, places)
    st.rerun()


def _place(criterion: str, number: int, count: int, key: str) -> int | None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.text(criterion.capitalize(), width=70)
        label = f"Rank of picture {number} for {criterion}"
        return st.segmented_control(label, range(1, count + 1), key=key, label_visibility="collapsed", width="stretch")


def _show(path: Path, caption: str | None = None) -> None:
    """Streamlit gets the bytes alone, and names their address after them."""
    with explained("read", path):
        st.image(path.read_bytes(), caption, width="stretch")
