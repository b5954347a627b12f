"""How a run is going: the loss on samples that it never trains on, pictures of them, and the curves."""

import copy
import csv
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor, nn

from paintflow_core.dataset.shards import Sample
from paintflow_core.dataset.sheet import grid, hole
from paintflow_core.diffusion.conditions import CLIP_MEAN, CLIP_SPREAD, join_channels, to_pictures
from paintflow_core.diffusion.networks import Networks
from paintflow_core.folders import replacing
from paintflow_core.training.batches import Views, encode
from paintflow_core.training.objective import Objective

WATCHED, PICTURED = 64, 8  # samples
STEPS, GUIDANCE = 20, 3.0
COLUMNS = ("step", "loss", "test_loss", "samples_per_second", "waiting")


class Monitor:
    """Always the same views and the same noise, so that a change is the model's."""

    def __init__(self, samples: Sequence[Sample], networks: Networks, objective: Objective) -> None:
        self.networks, self.objective = networks, objective
        config = objective.config
        views = Views(samples, config, networks)
        numbers = np.random.default_rng(0).permutation(len(samples))[:WATCHED]
        at_once = min(config.device_batch_size, PICTURED)
        self.shown = [views.batch(part) for part in np.split(numbers, range(at_once, len(numbers), at_once))]
        self.batches = [encode(shown, networks) for shown in self.shown]

    @torch.no_grad()
    def test_loss(self, denoiser: nn.Module) -> float:
        losses = [
            self.objective.loss(denoiser, batch, self.objective.draw(-1 - index, len(batch.latents)))
            for index, batch in enumerate(self.batches)
        ]
        return float(torch.stack(losses).mean())

    @torch.no_grad()
    def pictures(self, denoiser: nn.Module) -> Image.Image:
        """Painted from pure noise as the model is trained: without text or AdaIN."""
        rows: list[tuple[str, Sequence[np.ndarray]]] = []
        for index, (shown, batch) in enumerate(zip(self.shown, self.batches, strict=True)):
            if len(rows) >= PICTURED:
                break
            scheduler = copy.deepcopy(self.networks.scheduler)
            scheduler.set_timesteps(STEPS)
            latents = self.objective.draw(-1 - index, len(batch.latents)).noise
            for step in scheduler.timesteps:
                joined = join_channels(latents, batch.mask.float(), batch.masked_latents.float(), batch.sketch.float())
                plain, guided = (
                    denoiser(joined, step.to(latents.device).expand(len(joined)), features.float()).float()
                    for features in (self.objective.no_reference.expand_as(batch.features), batch.features)
                )
                latents = scheduler.step(plain.lerp(guided, GUIDANCE), step, latents).prev_sample
            for row, result in enumerate(to_pictures(self.networks.vae, latents.to(self.networks.vae.dtype))):
                own = {name: _array(layers[row]) for name, layers in shown.items() if name != "seed"}
                reference = (own["reference"] * CLIP_SPREAD + CLIP_MEAN).clip(0, 1)
                painted = (_array(result.float().nan_to_num()) / 2 + 0.5).clip(0, 1)
                rows.append(("", [hole(own["context"], own["mask"]), ~own["sketch"], reference, painted, own["oil"]]))
        return grid(["masked", "sketch", "reference", "result", "target"], rows)


def _array(picture: Tensor) -> np.ndarray:
    return picture.permute(1, 2, 0).squeeze(2).cpu().numpy()


def write_curves(history: list[dict[str, float]], folder: Path) -> None:
    table = io.StringIO()
    writer = csv.DictWriter(table, COLUMNS)
    writer.writeheader()
    writer.writerows(history)
    with replacing(folder / "loss.csv") as file:
        file.write(table.getvalue().encode())

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="step", ylabel="loss (Eq. 2)", yscale="log")
    for name, label, style in (("loss", "training", "-"), ("test_loss", "held out, averaged weights", "o")):
        rows = [row for row in history if name in row]
        axes.plot([row["step"] for row in rows], [row[name] for row in rows], style, label=label)
    axes.legend()
    with replacing(folder / "loss.png") as file:
        figure.savefig(file, format="png")
