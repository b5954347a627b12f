"""`paintflow weights`: fetch the public checkpoints, and see that they paint."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from paintflow_core.cli.terminal import check_out, progress_bar
from paintflow_core.errors import PaintFlowError

weights = typer.Typer(help="Download the diffusion model's weights, and check them.", no_args_is_help=True)


@weights.command()
def download(
    bundle: Annotated[
        Literal["pretrained", "cutout", "baseline"], typer.Argument(help="What to fetch.")
    ] = "pretrained",
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Accept the licences without being asked.")] = False,
) -> None:
    """Fetch public checkpoints. Run it again to go on after a break, or to replace damaged files."""
    from paintflow_core import downloads
    from paintflow_core.diffusion.devices import best_device

    typer.echo(downloads.BUNDLES[bundle].terms)
    if not (yes or downloads.is_downloaded(bundle)):
        typer.confirm(f"Accept these licences and download to {downloads.cache_folder()}?", abort=True)
    with progress_bar("Downloading") as advance:
        downloads.download(bundle, downloads.in_words(advance))
    typer.echo(f"The {bundle} weights are whole and ready.")
    if bundle == "pretrained":
        typer.echo(best_device().remedy or "See them paint with `paintflow weights check`.")


@weights.command()
def check(
    model: Annotated[
        str | None, typer.Option(help="pretrained or a weights folder. By default, auto's choice.")
    ] = None,
    out: Annotated[Path, typer.Option(help="Where to save the contact sheet.")] = Path("weights-check.png"),
) -> None:
    """Paint the example across the main settings, into one contact sheet."""
    check_out(out)
    with progress_bar("Loading the model") as advance:
        from paintflow_core import checkup, diffusion, images
        from paintflow_core.pipeline import PaintFlow

        images.format_for(out)
        device = diffusion.best_device()
        if device.remedy:
            typer.echo(device.remedy)
        flow = PaintFlow.load(model or diffusion.automatic() or "pretrained")
        if not flow.model:
            raise PaintFlowError("The brush model has no weights to check: give --model pretrained or a folder.")
        images.save(checkup.contact_sheet(flow, device.is_gpu, advance), out)
    typer.echo(f"Painted {out} with the {flow.name} model on the {device.name}. Each caption says what to look for.")
