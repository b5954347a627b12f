"""What changes in a run: the weights, their moving average and the optimiser. A checkpoint is all of it."""

from __future__ import annotations

import math
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from paintflow_core.diffusion.denoiser import Denoiser
from paintflow_core.errors import PaintFlowError
from paintflow_core.folders import replacing
from paintflow_core.training.config import Config

VERSION = 1


def rate_factor(step: int, steps: int, warmup: int) -> float:
    """A linear warm-up, and a cosine down to a twentieth."""
    return min(1, (step + 1) / (warmup + 1)) * (0.525 + 0.475 * math.cos(math.pi * step / steps))


class State:
    def __init__(self, denoiser: Denoiser, config: Config, dataset: str, scaler: Any = None) -> None:
        self.config, self.scaler = config, scaler
        self.course = {**config.course(), "dataset": dataset}
        self.step = 0
        self.history: list[dict[str, float]] = []
        self.weights = {name: weight for name, weight in denoiser.named_parameters() if weight.requires_grad}
        self.average = {name: weight.detach().clone() for name, weight in self.weights.items()}
        inherited = {name for name in self.weights if name.startswith("unet.") and ".conv_in." not in name}
        groups = [{"params": [w for name, w in self.weights.items() if (name in inherited) == old]} for old in (1, 0)]
        self.optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=config.weight_decay, fused=True)

    def set_rates(self, steps: int) -> None:
        peaks = self.config.learning_rate, self.config.new_learning_rate
        for group, peak in zip(self.optimiser.param_groups, peaks, strict=True):
            group["lr"] = peak * rate_factor(self.step, steps, self.config.warmup_steps)

    @torch.no_grad()
    def finish_step(self) -> None:
        self.step += 1
        decay = min(self.config.ema_decay, self.step / (self.step + 9))  # or the start would linger in the average
        torch._foreach_lerp_(list(self.average.values()), list(self.weights.values()), 1 - decay)

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """The denoiser with the average in place of its weights. They are swapped, so it takes no memory."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    @torch.no_grad()
    def _swap(self) -> None:
        for name, weight in self.weights.items():
            held = weight.clone()
            weight.copy_(self.average[name])
            self.average[name].copy_(held)

    def save(self, path: Path) -> None:
        stored = {
            "version": VERSION,
            "course": self.course,
            "step": self.step,
            "history": self.history,
            "weights": {name: weight.detach() for name, weight in self.weights.items()},
            "average": self.average,
            "optimiser": self.optimiser.state_dict(),
            "scaler": self.scaler.state_dict() if self.scaler else {},
        }
        with replacing(path) as file:
            torch.save(stored, file)

    @torch.no_grad()
    def restore(self, path: Path) -> None:
        try:
            stored = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
            if stored["version"] > VERSION:
                raise PaintFlowError(f"{path} was written by a newer PaintFlow; update to resume it.")
            if changed := [name for name, value in stored["course"].items() if value != self.course[name]]:
                raise PaintFlowError(f"This run was begun with another {' and '.join(changed)}: choose another --out.")
            for name, weight in self.weights.items():
                weight.copy_(stored["weights"][name])
                self.average[name].copy_(stored["average"][name])
            self.optimiser.load_state_dict(stored["optimiser"])
        except (OSError, RuntimeError, KeyError, pickle.UnpicklingError) as error:
            raise PaintFlowError(f"The checkpoint {path} is damaged, or is for another base model.") from error
        for moments in self.optimiser.state.values():  # let go of the mapped file, which the next save replaces
            moments.update({name: value.clone() for name, value in moments.items()})
        if self.scaler and stored["scaler"]:
            self.scaler.load_state_dict(stored["scaler"])
        self.step, self.history = stored["step"], stored["history"]
