"""Where the networks live, and how they make do when the GPU is short of memory."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch import nn

from paintflow_core.diffusion.devices import best_device

if TYPE_CHECKING:
    from paintflow_core.diffusion.networks import Networks

# How much stays in main memory and visits the GPU a layer at a time. Each is tried when the last runs out.
NOTHING, ENCODERS, EVERYTHING = range(3)
HEAVY_LAYERS = nn.Linear, nn.Conv2d, nn.Embedding


@dataclass(frozen=True)
class Place:
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def choose(cls, name: str | None = None) -> Place:
        name = name or best_device().kind
        device = torch.device("cpu" if name == "mps" and not torch.backends.mps.is_available() else name)
        # Half precision is slow on CPUs and on cards before Volta, and gives NaN on the GTX 16 series.
        full = device.type == "cpu" or (
            device.type == "cuda"
            and (torch.cuda.get_device_capability(device) < (7, 0) or "GTX 16" in torch.cuda.get_device_name(device))
        )
        return cls(device, torch.float32 if full else torch.float16)

    @property
    def layout(self) -> torch.memory_format:
        return torch.contiguous_format if self.device.type == "mps" else torch.channels_last

    @property
    def has_graphs(self) -> bool:
        """Only when asked for, since they have not yet been run on a card."""
        return self.device.type == "cuda" and os.environ.get("PAINTFLOW_CUDA_GRAPHS") == "1"

    def put(self, tensor: torch.Tensor) -> torch.Tensor:
        tensor = tensor.to(self.device, self.dtype)
        return tensor.contiguous(memory_format=self.layout) if tensor.ndim == 4 else tensor


def arrange(networks: Networks, place: Place, offload: int) -> None:
    """Move the networks to the device, but for the heavy layers of those that `offload` leaves in main memory."""
    away = [[], [networks.text_encoder, networks.image_encoder], networks.modules][offload]
    visitors = {layer for network in away for layer in network.modules() if isinstance(layer, HEAVY_LAYERS)}
    for layer in visitors:
        if not isinstance(layer.forward, _Visit):
            layer.forward = _Visit(layer.cpu(), place.device)  # type: ignore[assignment]
    for layer in (layer for network in networks.modules for layer in network.modules() if layer not in visitors):
        for tensor in (*layer.parameters(recurse=False), *layer.buffers(recurse=False)):
            tensor.data = place.put(tensor.data) if tensor.is_floating_point() else tensor.data.to(place.device)


class _Visit:
    """A layer's `forward`, with its weights on the device only while it runs."""

    def __init__(self, layer: nn.Module, device: torch.device) -> None:
        self._forward, self._weights, self._device = layer.forward, list(layer.parameters()), device

    def __call__(self, *inputs: Any) -> torch.Tensor:
        homes = [weight.data for weight in self._weights]
        try:
            for weight in self._weights:
                weight.data = weight.data.to(self._device)
            return self._forward(*inputs)
        finally:
            for weight, home in zip(self._weights, homes, strict=True):
                weight.data = home
