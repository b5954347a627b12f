"""`paintflow weights`: fetch the public checkpoints, and see that they paint."""

from typing import Annotated, Literal

import typer

from paintflow_core.cli.terminal import progress_bar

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
        downloads.download(
            bundle,
            lambda done, total: advance(done / total, f"{downloads.readable(done)} of {downloads.readable(total)}"),
        )
    typer.echo(f"The {bundle} weights are whole and ready.")
    if bundle == "pretrained":
        typer.echo(best_device().remedy or "See them paint with `paintflow weights check`.")
