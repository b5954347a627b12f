"""The easel: a Streamlit component in plain JavaScript, with no build step. `easel.js` is where it starts."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

HERE = Path(__file__).parent
KEY = "easel"


@cache
def _sources() -> dict[str, Any]:
    """Streamlit serves an app's own component as one module, so the modules are joined and their imports dropped."""
    joined = "\n".join(path.read_text("utf-8") for path in sorted(HERE.glob("*.js")))
    script = re.sub(r"^import .*$", "", joined, flags=re.MULTILINE)
    return {"js": script} | {kind: (HERE / f"easel.{kind}").read_text("utf-8") for kind in ("html", "css")}


def message() -> dict[str, Any] | None:
    """The last thing that the browser sent. It can be read before the easel is drawn."""
    return st.session_state.get(KEY, {}).get("message")


def show(state: dict[str, Any]) -> None:
    st.components.v2.component("paintflow_easel", **_sources())(key=KEY, data=state, on_message_change=lambda: None)
