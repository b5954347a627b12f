"""What the commands share: progress, messages, and care for the user's files."""

from __future__ import annotations

import atexit
import gc
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from paintflow_core.errors import PaintFlowError

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Let --out replace one of the inputs.")]


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[..., None]]:
    """Yields `advance(done, label=None)`, with `done` from 0 to 1. The bar goes to stderr, and only on a terminal."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=1)
        yield lambda done, label=None: bar.update(task, completed=done, description=label)


def hurry() -> None:
    """For a command that paints once and exits: searching the libraries' objects for cycles is a tenth of its time."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def print_table(lines: list[list[str]]) -> None:
    """The first line holds the headings. The columns are aligned, and the text is Markdown, ready to paste."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in (lines[0], ["-" * width for width in widths], *lines[1:]):
        print("|", " | ".join(map(str.ljust, line, widths)), "|")


def check_out(out: Path, *inputs: Path | None, overwrite: bool = False) -> None:
    """Refuses, before any work is done, an output that cannot be written or would replace an input."""
    if out.is_dir():
        raise PaintFlowError(f"{out} is a folder: give --out a file name.")
    if not out.parent.is_dir():
        raise PaintFlowError(f"The folder {out.parent} does not exist.")
    if not os.access(out.parent, os.W_OK):
        raise PaintFlowError(f"The folder {out.parent} is read-only.")
    if not overwrite and out.exists() and any(path and path.exists() and path.samefile(out) for path in inputs):
        raise PaintFlowError(f"{out} is one of the inputs: choose another --out, or add --overwrite.")


def read_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d+)\s*[xX×]\s*(\d+)\s*", text)):
        raise PaintFlowError(f"--size takes a width and a height, such as 1024x768, not {text!r}.")
    return int(match[1]), int(match[2])
