"""`paintflow study`: Table 2."""

import os
from pathlib import Path
from typing import Annotated

import typer

from paintflow_core.cli.terminal import print_table, progress_bar


def study(
    folder: Annotated[Path, typer.Argument(help="The --out folder of `paintflow evaluate`.")],
    row: Annotated[list[str] | None, typer.Option(help="A row to rank. Repeat for each. Default: all.")] = None,
    cases: Annotated[int | None, typer.Option(min=1, help="How many cases to draw at random. Default: 50.")] = None,
    tally: Annotated[bool, typer.Option("--tally", help="Print the mean ranks so far, and serve nothing.")] = False,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Default: the first free one from 8501.")] = None,
    browser: Annotated[bool, typer.Option(help="Open the study in a browser.")] = True,
) -> None:
    """Have people rank an evaluation's results, blind and shuffled. It listens on this computer only."""
    from paintflow_core.evaluation.study import Study, begin, save_tally, tally_table

    if tally:
        counted, table = tally_table(save_tally(Study.open(folder)))
        if table:
            print_table(table)
        print(counted)
        return

    with progress_bar("Preparing the pictures") as advance:
        begun = begin(folder, row or (), cases, advance)
    print(f"Ranking {len(begun.rows)} rows on {len(begun.cases)} cases.")
    if answers := begun.answer_files():
        print(f"The study goes on with the pictures that it began with. Rankings so far: {len(answers)}.")

    from paintflow_core.ui.launch import serve

    os.environ["PAINTFLOW_STUDY"] = str(folder.resolve())
    serve("study.py", port, browser)
