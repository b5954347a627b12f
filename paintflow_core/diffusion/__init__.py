"""The paper's diffusion model (Eq. 1, 3-7 and 9). Importing this package does not import torch; `load` does."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from paintflow_core import downloads
from paintflow_core.diffusion.devices import best_device
from paintflow_core.errors import PaintFlowError
from paintflow_core.folders import weights_folder

if TYPE_CHECKING:
    import numpy as np
    from PIL import Image

    from paintflow_core.diffusion.frame import Frame
    from paintflow_core.diffusion.model import Model
    from paintflow_core.edit import Edit, Settings
    from paintflow_core.stages import Region, Report

MANIFEST = "paintflow.json"  # what makes a folder a weights folder
MINIATURE = "miniature"


class Painter(Protocol):
    """What the pipeline asks of stage 3: our `Model`, or a stock `Baseline` to compare it with."""

    def frame(self, region: Region) -> Frame: ...

    def settle(self, settings: Settings) -> Settings: ...

    def warm_up(self) -> None: ...

    def paint(
        self, region: Region, edit: Edit, subject: Image.Image | None, start: np.ndarray | None, report: Report
    ) -> np.ndarray: ...


def installed() -> list[str]:
    """What `load` can load as things are: the folders in `weights/`, newest first, and then `pretrained`."""
    manifests = sorted(weights_folder().glob(f"*/{MANIFEST}"), key=lambda path: -path.stat().st_mtime)
    return [manifest.parent.name for manifest in manifests] + ["pretrained"] * downloads.is_downloaded("pretrained")


def automatic() -> str | None:
    """What `auto` means here: with a GPU, trained weights or else `pretrained`. None leaves it to the brush."""
    found = [name for name in installed() if name != MINIATURE]
    return found[0] if found and best_device().is_gpu else None


def load(name: str | os.PathLike[str], device: str | None = None) -> Model:
    """`pretrained`, a weights folder, or the name of one in `weights/`. `device` is torch's name for it."""
    folder = find(name)  # before torch's slow import

    from paintflow_core.diffusion import memory, model, networks, pretrained

    place = memory.Place.choose(device)
    if folder:
        return model.Model(networks.load_folder(folder, place.dtype), place)
    try:
        loaded = pretrained.load_pretrained(place.dtype)
        return model.Model(loaded, place, pretrained.load_lora(loaded))
    except networks.FaultyWeights as error:
        raise PaintFlowError(f"{str(error).rstrip('.')}: run `paintflow weights download` to mend them.") from error


def find(name: str | os.PathLike[str]) -> Path | None:
    """The weights folder that `name` means, or None for `pretrained`. It is an error if the weights are not there."""
    if name == "pretrained":
        for repo in downloads.BUNDLES["pretrained"].repos:
            downloads.folder(repo)
        return None
    for folder in (Path(name).expanduser(), weights_folder() / name):
        if (folder / MANIFEST).is_file():
            return folder
    raise PaintFlowError(
        f"There is no model called {name}: choose auto, brush, pretrained, or a folder made by `paintflow train`."
    )
