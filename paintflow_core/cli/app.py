"""`paintflow app`."""

import os
from typing import Annotated

import typer


def app(
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Default: the first free one from 8501.")] = None,
    model: Annotated[str | None, typer.Option(help="auto, brush, pretrained or a weights folder.")] = None,
    browser: Annotated[bool, typer.Option(help="Open the studio in a browser.")] = True,
) -> None:
    """Open the studio in the browser. It listens on this computer only."""
    from paintflow_core.ui.launch import serve

    if model:
        os.environ["PAINTFLOW_MODEL"] = model
    serve("app.py", port, browser)
