"""`paintflow train`: Eq. 2."""

from pathlib import Path
from typing import Annotated

import typer

from paintflow_core.cli.terminal import progress_bar


def train(
    dataset: Annotated[Path, typer.Argument(help="A folder made by `paintflow dataset`.")],
    out: Annotated[Path, typer.Option(help="The weights folder to make. The same command resumes it.")],
    config: Annotated[str, typer.Option(help="one-gpu, paper, miniature, or a TOML file.")] = "one-gpu",
    base: Annotated[Path | None, typer.Option(help="A folder to start from, in place of the config's base.")] = None,
    minutes: Annotated[
        float | None, typer.Option(min=0, help="Pause after this long, with a checkpoint and weights that paint.")
    ] = None,
    download: Annotated[bool, typer.Option("--download", help="Fetch the pretrained base if it is missing.")] = False,
) -> None:
    """Train the paper's model, and save it as a weights folder."""
    from paintflow_core import downloads
    from paintflow_core.training.config import read_config

    settings = read_config(config)
    if base:
        settings = settings.model_copy(update={"base": str(base.resolve())})
    if download and settings.base == "pretrained":
        with progress_bar("Downloading") as advance:
            downloads.ensure("pretrained", downloads.in_words(advance))

    with progress_bar("Loading the base model") as advance:
        from paintflow_core.dataset.crew import place
        from paintflow_core.training import trainer

        def report(status: trainer.Status) -> None:
            advance(status.step / status.steps, f"Step {status.step:,} of {status.steps:,}")
            if record := status.record:
                held_out = f", held out {record['test_loss']:.4f}" if "test_loss" in record else ""
                speed = f"{record['samples_per_second']:,.1f} samples a second"
                print(
                    f"Step {status.step:,} of {status.steps:,}: loss {record['loss']:.4f}{held_out}, {speed}",
                    flush=True,
                )

        end = trainer.train(dataset, out, settings, minutes, report)

    if place()[0] == 0:
        paused = f"Paused at step {end.step:,} of {end.steps:,}; the same command goes on. " * (end.step < end.steps)
        print(f"{paused}The weights are in {out}, and the loss curves and pictures in {out / trainer.RECORDS}.")
