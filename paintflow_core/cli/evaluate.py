"""`paintflow evaluate`: Table 1."""

import shlex
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from paintflow_core.cli.settings import with_settings
from paintflow_core.cli.terminal import print_table, progress_bar
from paintflow_core.edit import MAX_SEED, Settings
from paintflow_core.errors import PaintFlowError
from paintflow_core.evaluation.choices import Choices


class Baseline(StrEnum):
    SCRIBBLE = "scribble"
    INPAINT = "inpaint"


def _rows(help: str, *flags: str, **options: Any) -> Any:
    return typer.Option(*flags, help=help, rich_help_panel="Rows", **options)


def _metrics(help: str, *flags: str) -> Any:
    return typer.Option(*flags, help=help, rich_help_panel="Metrics")


@with_settings
def evaluate(
    cases: Annotated[Path, typer.Argument(help="A cases file, or a dataset's folder for its test split.")],
    *,
    out: Annotated[Path, typer.Option(help="The folder for the report. A run resumes from what is there.")],
    limit: Annotated[int | None, typer.Option(min=1, help="Take only the first so many cases.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=MAX_SEED, help="For the cases that name no seed.")] = 0,
    model: Annotated[
        list[str] | None, _rows("auto, brush, pretrained or a weights folder. Repeat for more.", metavar="NAME")
    ] = None,
    ablations: Annotated[
        bool, _rows("Add each diffusion model without text, reference and style.", "--ablations")
    ] = False,
    sweep: Annotated[str | None, _rows("A row for each value, such as preset=paper,fast.", metavar="NAME=A,B")] = None,
    baseline: Annotated[
        list[Baseline] | None,
        _rows("Stock IP-Adapter with the scribble or the inpaint ControlNet. Repeat for both.", metavar="KIND"),
    ] = None,
    results: Annotated[
        list[str] | None, _rows("Another tool's pictures. Repeat for more.", metavar="NAME=FOLDER")
    ] = None,
    real: Annotated[Path | None, _metrics("A folder of real paintings, for FID.")] = None,
    download: Annotated[
        bool, _metrics("Fetch the two CLIP networks, about 6 GB, if they are missing.", "--download")
    ] = False,
    gram_network: Annotated[str, _metrics("A convolutional network of timm's, or a folder.")] = Choices.gram,
    clip_network: Annotated[str, _metrics("open_clip's ARCHITECTURE:TAG, or a folder.")] = Choices.clip,
    aesthetic_network: Annotated[str, _metrics("The CLIP under the aesthetic head, likewise.")] = Choices.aesthetic,
    aesthetic_head: Annotated[Path | None, _metrics("A local copy of LAION's aesthetic predictor.")] = None,
    fid_network: Annotated[Path | None, _metrics("A local copy of torch-fidelity's Inception weights.")] = None,
    settings: Settings,
) -> None:
    """Compare models on the same edits, and write a report with the scores and the pictures."""
    with progress_bar("Starting") as advance:
        from paintflow_core.evaluation import report, rows, runner

        table = rows.model_rows(model or ([] if baseline or results else ["auto"]), settings, ablations, sweep)
        table += [rows.baseline_row(kind.value, settings.steps) for kind in dict.fromkeys(baseline or ())]
        table += map(rows.folder_row, results or ())
        found = runner.evaluate(
            cases,
            table,
            out,
            choices=Choices(gram_network, clip_network, aesthetic_network, aesthetic_head, fid_network, download),
            real=real,
            seed=seed,
            limit=limit,
            command=shlex.join(["paintflow", *sys.argv[1:]]),
            advance=advance,
            tell=lambda line: print(line, file=sys.stderr),
        )

    print_table(report.table(found))
    print(report.coverage(found), *found["warnings"], f"The report is {out / 'report.html'}.", sep="\n")
    if failures := report.failures(found):
        row, case, reason = failures[0]
        raise PaintFlowError(
            f"Missing results: {len(failures)}, listed in the report. First, {case} by {row}: {reason}"
        )
