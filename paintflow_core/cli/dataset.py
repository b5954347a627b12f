"""`paintflow dataset`: Algorithm 1."""

from pathlib import Path
from typing import Annotated

import typer

from paintflow_core.cli.terminal import progress_bar
from paintflow_core.dataset.recipe import Detector, Recipe


def dataset(
    source: Annotated[Path, typer.Argument(help="DiffusionDB as published, or a folder of pictures with captions.")],
    out: Annotated[Path, typer.Option(help="The folder to build. The same command resumes it.")],
    train: Annotated[int, typer.Option(min=1, help="Training samples.")] = Recipe.train,
    test: Annotated[int, typer.Option(min=0, help="Test samples, from other pictures.")] = Recipe.test,
    background_share: Annotated[
        float, typer.Option(min=0, max=1, help="The share of samples that are backgrounds.")
    ] = Recipe.background_share,
    size: Annotated[int, typer.Option(min=32, max=2048, help="The side of a sample, in pixels.")] = Recipe.size,
    seed: Annotated[int, typer.Option(help="The same pictures and seed give the same dataset.")] = Recipe.seed,
    variations: Annotated[
        int, typer.Option(min=1, help="Use each picture up to this often, in other crops, places and manners.")
    ] = Recipe.variations,
    shard_size: Annotated[int, typer.Option(min=5, max=2000, help="Samples in each file.")] = Recipe.shard_size,
    max_nsfw: Annotated[
        float, typer.Option(min=0, max=1, help="Leave out what DiffusionDB scores above this.")
    ] = Recipe.max_nsfw,
    pidinet: Annotated[
        str | None, typer.Option(metavar="FILE", help="Find edges with table5_pidinet.pth (research only), not Canny.")
    ] = None,
    llm_url: Annotated[
        str | None,
        typer.Option(help="Find subjects with this OpenAI-compatible endpoint. Its key goes in PAINTFLOW_LLM_KEY."),
    ] = None,
    llm_model: Annotated[str, typer.Option(help="The endpoint's model.")] = Recipe.llm_model,
    detector: Annotated[
        Detector, typer.Option(help="What finds the subjects for SAM. Cut-outs always use their own alpha.")
    ] = Recipe.detector,
    detector_weights: Annotated[
        str | None, typer.Option(help="A folder or repository with other weights for the detector.")
    ] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes that paint.", show_default="all cores")] = None,
    download: Annotated[
        bool, typer.Option("--download", help="Fetch the detector and SAM if they are missing (about 1 GB).")
    ] = False,
) -> None:
    """Turn captioned pictures into oil paintings with masks, sketches and references, to train on."""
    recipe = Recipe(**{name: value for name, value in locals().items() if name in Recipe.__annotations__})

    with progress_bar("Listing the pictures") as advance:
        from paintflow_core.dataset.build import LOG, SHEET, build

        splits = build(source, out, recipe, workers, download, lambda done: advance(done, "Painting samples"))

    if splits is None:
        print(f"This process's shards are in {out}; the others are not yet.")
        return
    print(f"Built {len(splits['train']):,} training and {len(splits['test']):,} test samples; see {out / SHEET}.")
    if len(splits["train"]) < train or len(splits["test"]) < test:
        print(f"The pictures ran out before {train:,} and {test:,}: add more, or raise --variations.")
    if (out / LOG).exists():
        print(f"Some pictures were skipped or had no caption; {out / LOG} lists them.")
