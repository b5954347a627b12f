"""Which samples each step sees, and their way through the frozen encoders.

The order and every view follow from the seed and the step alone, so a resumed run needs no saved random state.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, default_collate

from paintflow_core.dataset.recipe import seed_of
from paintflow_core.dataset.shards import Sample
from paintflow_core.diffusion.conditions import masked, patch_features, to_latents
from paintflow_core.diffusion.networks import Networks
from paintflow_core.errors import PaintFlowError
from paintflow_core.training.config import Config
from paintflow_core.training.views import view
from paintflow_core.workers import own_cores

ENCODED_AT_ONCE = 256  # when filling the cache


class Batch(NamedTuple):
    latents: Tensor  # of x_oil
    masked_latents: Tensor
    mask: Tensor
    sketch: Tensor
    features: Tensor  # E_clip(x_ref)


class Views(Dataset):
    """Number `n` is sample `n % len(samples)` in its view `n // len(samples)`. Items are whole batches."""

    def __init__(self, samples: Sequence[Sample], config: Config, networks: Networks) -> None:
        self.samples, self.config = samples, config
        self.reference_side = networks.image_encoder.config.image_size

    def __getitem__(self, numbers: np.ndarray) -> dict[str, Tensor] | PaintFlowError:
        try:
            return self.batch(numbers)
        except PaintFlowError as error:  # raised in a worker, it would reach the user wrapped in a traceback
            return error

    def batch(self, numbers: np.ndarray) -> dict[str, Tensor]:
        return default_collate([self._view(int(number)) for number in numbers])

    def _view(self, number: int) -> dict[str, Tensor]:
        sample = self.samples[number % len(self.samples)]
        return view(sample, self.config, self.reference_side, seed_of(self.config.seed, number))


def view_numbers(step: int, samples: int, config: Config) -> np.ndarray:
    """A step's whole batch. Each epoch shows every sample once, in a new order and a new view."""
    epochs, places = np.divmod(step * config.batch_size + np.arange(config.batch_size), samples)
    chosen = np.empty_like(places)
    for epoch in np.unique(epochs):
        chosen[epochs == epoch] = _order(config.seed, int(epoch), samples)[places[epochs == epoch]]
    return chosen + samples * (epochs % config.cached_views if config.cached_views else epochs)


@lru_cache(maxsize=2)
def _order(seed: int, epoch: int, samples: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(samples)


def batches(
    views: Views, wanted: Iterable[np.ndarray], networks: Networks, waited: Callable[[float], None]
) -> Iterator[Batch]:
    """The views that are `wanted`, encoded and on the networks' device. `waited` is told of each wait for one."""
    if not views.config.cached_views:
        yield from encoded(views, wanted, networks, waited)
        return
    count = len(views.samples) * views.config.cached_views
    everything = np.split(np.arange(count), range(ENCODED_AT_ONCE, count, ENCODED_AT_ONCE))
    cache = [torch.cat(parts) for parts in zip(*encoded(views, everything, networks, waited), strict=True)]
    for numbers in wanted:
        rows = torch.from_numpy(numbers).to(cache[0].device, non_blocking=True)
        yield Batch(*(tensor[rows] for tensor in cache))


def encoded(
    views: Views, wanted: Iterable[np.ndarray], networks: Networks, waited: Callable[[float], None]
) -> Iterator[Batch]:
    on_gpu = networks.vae.device.type == "cuda"
    workers = min(views.config.workers, own_cores())
    loader = DataLoader(views, None, sampler=wanted, num_workers=workers, pin_memory=on_gpu, worker_init_fn=_start)
    asked = time.perf_counter()
    for shown in loader:
        waited(time.perf_counter() - asked)
        if isinstance(shown, PaintFlowError):
            raise shown
        yield encode(shown, networks)
        asked = time.perf_counter()


@torch.no_grad()
def encode(shown: dict[str, Tensor], networks: Networks) -> Batch:
    vae = networks.vae
    oil, context, mask, sketch, reference = (
        shown[name].to(vae.device, non_blocking=True) for name in ("oil", "context", "mask", "sketch", "reference")
    )
    oil, context = (picture.to(vae.dtype) / 127.5 - 1 for picture in (oil, context))
    generators = [torch.Generator().manual_seed(seed) for seed in shown["seed"].tolist()]
    latents, masked_latents = (
        to_latents(vae, pictures, generators)  # type: ignore[arg-type]
        for pictures in (oil, masked(context, mask.to(vae.dtype)))
    )
    features = patch_features(networks.image_encoder, reference.to(vae.dtype))
    return Batch(latents, masked_latents, mask, sketch, features)


def _start(worker: int) -> None:
    cv2.setNumThreads(0)
