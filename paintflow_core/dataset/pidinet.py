"""PiDiNet (Su et al. 2021), the paper's edge detector. Its weights are for research only, so the user brings them."""

import pickle
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from paintflow_core.errors import PaintFlowError

MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_STAGES = ((1, 3), (2, 4), (3, 4), (4, 4))  # each one's number, and how many blocks it has


def central(kernel: Tensor) -> Tensor:
    """The plain kernel that weighs each pixel's difference from the centre."""
    return kernel - F.pad(kernel.sum((2, 3), keepdim=True), (1, 1, 1, 1))


def angular(kernel: Tensor) -> Tensor:
    """The plain kernel that weighs each pixel's difference from the next one round the ring."""
    return kernel - kernel.flatten(2)[..., [3, 0, 1, 6, 4, 2, 7, 8, 5]].view_as(kernel)


def radial(kernel: Tensor) -> Tensor:
    """The plain 5 x 5 kernel that weighs the outer ring's differences from the inner one."""
    ring = kernel.flatten(2)[..., 1:]
    ring = torch.cat([ring[..., :4], torch.zeros_like(ring[..., :1]), ring[..., 4:]], dim=2).view_as(kernel)
    wide = F.pad(-ring, (1, 1, 1, 1))
    wide[..., ::2, ::2] += ring
    return wide


class PiDiNet:
    """Runs `table5_pidinet.pth`, or its small and tiny siblings: the widths are read from the file."""

    def __init__(self, checkpoint: Path, device: torch.device) -> None:
        self.device = device
        try:
            stored = torch.load(checkpoint, map_location=device, weights_only=True)["state_dict"]
            self.weights = {name.removeprefix("module."): value.float() for name, value in stored.items()}
            blocks = [f"block{stage}_{block + 1}.conv1" for stage, count in _STAGES for block in range(count)]
            layers = [f"{layer}.weight" for layer in ("init_block", *blocks)]
            for first, plain in enumerate((central, angular, radial)):  # in turn; every fourth is plain already
                self.weights |= {layer: plain(self.weights[layer]) for layer in layers[first::4]}
            self(np.zeros((16, 16, 3), np.uint8))
        except OSError as error:
            raise PaintFlowError(f"Could not read PiDiNet's weights at {checkpoint}.") from error
        except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, TypeError) as error:
            raise PaintFlowError(f"{checkpoint} is not a PiDiNet checkpoint such as table5_pidinet.pth.") from error

    @torch.inference_mode()
    def __call__(self, photo: np.ndarray) -> np.ndarray:
        pixels = torch.from_numpy(((photo / 255 - MEAN) / DEVIATION).astype(np.float32))
        x = self._conv("init_block", pixels.permute(2, 0, 1)[None].to(self.device))
        maps = []
        for stage, count in _STAGES:
            for block in range(count):
                name, halves = f"block{stage}_{block + 1}", stage > 1 and block == 0
                x = F.max_pool2d(x, 2) if halves else x
                change = self._conv(f"{name}.conv2", self._conv(f"{name}.conv1", x).relu())
                x = change + (self._conv(f"{name}.shortcut", x) if halves else x)
            maps.append(F.interpolate(self._side_output(stage - 1, x), photo.shape[:2], mode="bilinear"))
        return self._conv("classifier", torch.cat(maps, dim=1)).sigmoid()[0, 0].cpu().numpy()

    def _side_output(self, index: int, x: Tensor) -> Tensor:
        x = self._conv(f"dilations.{index}.conv1", x.relu())
        x = torch.stack([self._conv(f"dilations.{index}.conv2_{n}", x, 3 + 2 * n) for n in (1, 2, 3, 4)]).sum(0)
        gate = self._conv(f"attentions.{index}.conv2", self._conv(f"attentions.{index}.conv1", x.relu()))
        return self._conv(f"conv_reduces.{index}.conv", x * gate.sigmoid())

    def _conv(self, layer: str, x: Tensor, dilation: int = 1) -> Tensor:
        kernel, bias = self.weights[f"{layer}.weight"], self.weights.get(f"{layer}.bias")
        return F.conv2d(x, kernel, bias, padding="same", dilation=dilation, groups=x.shape[1] // kernel.shape[1])
