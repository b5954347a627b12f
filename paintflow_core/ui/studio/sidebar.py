"""The sidebar: the painting's name, the reference, the prompt and the settings.

The draft is the truth, and the widgets show it. A widget's key holds its input's revision, so when an input is changed
from elsewhere its widget is made anew and no stale value can come back from the browser.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from paintflow_core.edit import CONTROLS, SEED, Control
from paintflow_core.painting import MAX_CANDIDATES
from paintflow_core.pipeline import installed_models
from paintflow_core.ui.studio import flows
from paintflow_core.ui.studio.state import Studio
from paintflow_core.ui.text import plain
from paintflow_core.ui.widgets import discard, note_if_slow

AUTOMATIC = "automatic"  # how a setting of None is shown


def _key(studio: Studio, name: str) -> str:
    return f"{name}-{studio.id}-{studio.revisions[name]}"


def read(studio: Studio) -> None:
    """Copy the widgets' values into the draft."""
    draft = studio.draft

    def value(name: str, held: Any) -> Any:
        return st.session_state.get(_key(studio, name), held)

    studio.model = value("model", studio.model)
    if st.session_state.pop("prompt_left", False):  # until then the widget lags behind what the easel has sent
        draft.prompt = value("prompt", draft.prompt)
    for name in ("seed", "variations"):
        setattr(draft, name, value(name, getattr(draft, name)))
    chosen = {name: value(name, getattr(draft.settings, name)) for name in CONTROLS}
    chosen |= dict.fromkeys(name for name in chosen if chosen[name] in ("", AUTOMATIC))
    draft.settings = replace(draft.settings, **chosen)
    if upload := value("reference", None):
        note_if_slow(upload)
        studio.dismiss()
        studio.revisions["reference"] += 1  # empties the uploader, whether or not the file can be read
        with studio.reporting():
            studio.set_reference(upload)
        discard(upload)


def show(studio: Studio) -> None:
    draft = studio.draft
    with st.container(key="title"):
        st.subheader(plain(studio.name), anchor=False)
    with st.container(horizontal=True, gap="xsmall"):
        for label in ("Open", "New", "Extend"):
            st.button(f"{label}…", on_click=partial(setattr, studio, "dialog", label.lower()), width="stretch")
    _reference(studio)
    hint = "What to paint, or the colours of a ground"
    left = partial(st.session_state.update, prompt_left=True)
    st.text_area("Prompt", draft.prompt, height=68, key=_key(studio, "prompt"), on_change=left, placeholder=hint)
    _settings(studio, diffusion=False)
    counts = range(1, MAX_CANDIDATES + 1)
    key = _key(studio, "variations")
    st.segmented_control("Variations", counts, default=draft.variations, required=True, key=key, width="stretch")
    with st.popover("Advanced", width="stretch", key="advanced"), st.container(width=460):
        _advanced(studio)
    if studio.model == "miniature":
        st.caption("The miniature is a 64 px proof that training works. For a real painting, choose auto.")


def _reference(studio: Studio) -> None:
    with st.container(key="reference", gap="xsmall"):
        st.file_uploader("Reference", key=_key(studio, "reference"))  # any name will do: the contents decide
        if not studio.shown_reference or not studio.cutting:
            return
        with st.container(key="pictures", horizontal=True, gap="xsmall", wrap=False):
            st.image(studio.shown_reference)
            if studio.draft.settings.whole_picture:
                st.caption("The whole picture is used.")
            elif studio.cutting.shown.result:
                st.image(studio.cutting.shown.result, output_format="PNG")
            else:
                st.caption(plain(studio.cutting.shown.error or "Cutting out…"))
        with st.container(horizontal=True, gap="xsmall"):
            st.button("Mark the subject", on_click=partial(setattr, studio, "dialog", "subject"), width="stretch")
            st.button("Remove", on_click=studio.pressed.append, args=[partial(studio.set_reference, None)])


def _advanced(studio: Studio) -> None:
    models = list(dict.fromkeys(["auto", *installed_models(), flows.default_model(), studio.model]))
    with st.container(horizontal=True):
        hint = "auto takes the diffusion model where there is a GPU and it is downloaded, and otherwise brush."
        st.selectbox("Model", models, models.index(studio.model), key=_key(studio, "model"), help=hint)
        _control(SEED, _key(studio, "seed"), studio.draft.seed)
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.caption("For the diffusion models. An empty field is the model's choice.")
        st.button("Reset", type="tertiary", on_click=studio.pressed.append, args=[studio.reset_advanced])
    with st.container(key="advanced-rest", horizontal=True):
        _settings(studio, diffusion=True)


def _settings(studio: Studio, diffusion: bool) -> None:
    settings = studio.draft.settings
    settled = flows.settled(studio.model, settings) if diffusion else settings
    for name, control in CONTROLS.items():
        if control.diffusion == diffusion:
            _control(control, _key(studio, name), getattr(settings, name), getattr(settled, name))


def _control(control: Control, key: str, value: Any, if_empty: Any = None) -> None:
    shared: dict[str, Any] = {"label": control.label, "key": key, "help": control.help}
    placeholder = AUTOMATIC if if_empty is None else str(if_empty)
    if control.choices:
        choices = [AUTOMATIC, *control.choices]
        st.selectbox(options=choices, index=choices.index(value or AUTOMATIC), **shared)
    elif control.kind is bool:
        st.checkbox(value=value, **shared)
    elif not control.limits:
        st.text_input(value=value, placeholder=placeholder, **shared)
    else:
        low, high = map(control.kind, control.limits)
        shared |= {"min_value": low, "max_value": high, "step": 1 if control.kind is int else 0.05}
        if control.kind is float and not control.diffusion:
            st.slider(value=float(value), **shared)
        else:
            st.number_input(value=None if value is None else control.kind(value), placeholder=placeholder, **shared)
