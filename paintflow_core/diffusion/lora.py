"""LCM-LoRA, which lets the `fast` preset paint in four steps."""

from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from torch import Tensor

from paintflow_core.diffusion.networks import check_keys
from paintflow_core.diffusion.unet import Network

PARTS = ("lora_down.weight", "lora_up.weight", "alpha")


class Lora:
    """Merged into the U-Net's weights in place, so that it costs no time a step and no second U-Net.

    Subtracting it again would leave rounding errors behind, so the weights come back from `originals`.
    """

    def __init__(
        self, unet: Network, weights: Mapping[str, Tensor], source: Path, originals: Callable[[], Mapping[str, Tensor]]
    ) -> None:
        layers = {
            f"lora_unet_{name.replace('.', '_')}": (f"{name}.weight", layer)
            for name, layer in unet.named_modules()
            if isinstance(layer, torch.nn.Linear | torch.nn.Conv2d)
        }
        named = layers.keys() & {key.partition(".")[0] for key in weights}
        expected = {f"{name}.{part}" for name in named for part in PARTS}
        check_keys(source, expected - weights.keys(), weights.keys() - expected)
        self._changes = [(layers[name], [weights[f"{name}.{part}"] for part in PARTS]) for name in named]
        self._originals = originals
        self._merged: bool | None = False  # None while the weights are part one thing and part the other

    def switch(self, on: bool) -> None:
        if on == self._merged:
            return
        originals = None if self._merged is False else self._originals()
        self._merged = None
        for (key, layer), (down, up, alpha) in self._changes:
            weight = layer.weight.data
            if originals:
                weight.copy_(originals[key])
            if on:
                change = up.to(weight.device).flatten(1).float() @ down.to(weight.device).flatten(1).float()
                weight.add_(change.view(weight.shape), alpha=float(alpha) / len(down))
        self._merged = on
