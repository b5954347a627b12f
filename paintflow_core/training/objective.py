"""Eq. 2, and the random draws that it is an expectation over."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from paintflow_core.dataset.recipe import seed_of
from paintflow_core.diffusion.conditions import join_channels, patch_features
from paintflow_core.diffusion.networks import Networks
from paintflow_core.training.batches import Batch
from paintflow_core.training.config import Config


class Draws(NamedTuple):
    noise: Tensor
    timesteps: Tensor
    keep_reference: Tensor
    keep_sketch: Tensor

    def part(self, rows: slice) -> Draws:
        return Draws(*(tensor[rows] for tensor in self))


def timestep_bounds(scheduler: Any, emphasis: float) -> Tensor:
    """Cuts the span from 0 to 1 into a piece for each step t, as long as ᾱ_t to the minus `emphasis`."""
    lengths = scheduler.alphas_cumprod.cpu().double() ** -emphasis
    return (lengths.cumsum(0) / lengths.sum())[:-1].float()


class Objective:
    def __init__(self, networks: Networks, config: Config) -> None:
        self.scheduler, self.config, self.device = networks.scheduler, config, networks.vae.device
        self.shape = networks.vae.config.latent_channels, *[networks.size // networks.factor] * 2
        self.bounds = timestep_bounds(self.scheduler, config.noise_emphasis).to(self.device)
        side = networks.image_encoder.config.image_size
        with torch.no_grad():
            nothing = torch.zeros(1, 3, side, side, device=self.device, dtype=networks.vae.dtype)
            self.no_reference = patch_features(networks.image_encoder, nothing)

    def draw(self, step: int, count: int) -> Draws:
        """For a step's whole batch, so that the result is the same however it is shared out."""
        generator = torch.Generator(self.device).manual_seed(seed_of(self.config.seed, "step", step))
        level, reference, sketch = torch.rand(3, count, generator=generator, device=self.device)
        return Draws(
            torch.randn(count, *self.shape, generator=generator, device=self.device),
            torch.searchsorted(self.bounds, level),
            reference >= self.config.drop_reference,
            sketch >= self.config.drop_sketch,
        )

    def inputs(self, batch: Batch, draws: Draws) -> tuple[Tensor, Tensor, Tensor]:
        """z'_t, t and the reference's features. Dropping conditions teaches Eq. 9's unconditional term."""
        noisy = self.scheduler.add_noise(batch.latents.float(), draws.noise, draws.timesteps)
        sketch = batch.sketch & draws.keep_sketch[:, None, None, None]
        features = torch.where(draws.keep_reference[:, None, None], batch.features, self.no_reference)
        joined = join_channels(noisy, batch.mask.float(), batch.masked_latents.float(), sketch.float())
        return joined, draws.timesteps, features.float()

    def loss(self, denoiser: nn.Module, batch: Batch, draws: Draws) -> Tensor:
        """Eq. 2: ‖ε - ε_θ(z'_t, t, c_ref)‖²."""
        return functional.mse_loss(denoiser(*self.inputs(batch, draws)).float(), draws.noise)
