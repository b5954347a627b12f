"""The training loop, on one device or on many under `accelerate launch`."""

from __future__ import annotations

import copy
import hashlib
import math
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import AutocastKwargs, DistributedDataParallelKwargs, InitProcessGroupKwargs

from paintflow_core import images
from paintflow_core.dataset.shards import Split
from paintflow_core.diffusion import MANIFEST
from paintflow_core.diffusion.memory import Place
from paintflow_core.diffusion.networks import Networks, save_folder
from paintflow_core.errors import PaintFlowError
from paintflow_core.folders import make_folder
from paintflow_core.training.base import load_base
from paintflow_core.training.batches import Batch, Views, batches, view_numbers
from paintflow_core.training.config import Config
from paintflow_core.training.monitor import Monitor, write_curves
from paintflow_core.training.objective import Objective
from paintflow_core.training.state import State

RECORDS, CHECKPOINT = "training", "checkpoint.pt"


@dataclass(frozen=True)
class Status:
    step: int
    steps: int
    record: dict[str, float] | None = None  # a new line of the loss curve


def train(
    dataset: Path,
    out: Path,
    config: Config,
    minutes: float | None = None,
    report: Callable[[Status], None] = lambda status: None,
) -> Status:
    """Trains into `out`, from its checkpoint if it has one, until the epochs or the `minutes` are over."""
    deadline = time.monotonic() + 60 * (math.inf if minutes is None else minutes)
    samples = Split(dataset, "train")
    if out.is_dir() and any(out.iterdir()) and not (out / RECORDS).is_dir():
        raise PaintFlowError(f"{out} holds something other than a run to resume: choose another --out.")
    accelerator = _accelerator(config)
    torch.manual_seed(config.seed)
    trainer = Trainer(load_base(config.base, config.queries), samples, config, accelerator)
    state, records = trainer.state, out / RECORDS
    trainer.resume(out)
    make_folder(records)
    monitor = Monitor(Split(dataset, "test", may_be_empty=True) or samples, trainer.networks, trainer.objective)

    losses, began = [], time.perf_counter()
    for loss in trainer.run():
        losses.append(loss)
        record, stop = None, state.step == trainer.steps
        if stop or any(state.step % every == 0 for every in (config.log_every, config.sample_every, config.save_every)):
            mine = torch.stack([torch.stack(losses).mean(), loss.new_tensor(time.monotonic() > deadline)])
            mean_loss, late = accelerator.reduce(mine, "mean").tolist()
            if not math.isfinite(mean_loss):
                raise PaintFlowError(
                    f"The loss is not finite by step {state.step}: lower the learning rate or use bf16."
                )
            seconds, stop = time.perf_counter() - began, stop or late > 0
            record = {
                "step": state.step,
                "loss": mean_loss,
                "samples_per_second": len(losses) * config.batch_size / seconds,
                "waiting": trainer.waited / seconds,
            }
            state.history.append(record)
            if accelerator.is_main_process:
                if stop or state.step % config.sample_every == 0:
                    with state.averaged(), accelerator.autocast():
                        record["test_loss"] = monitor.test_loss(trainer.networks.denoiser)
                        images.save(monitor.pictures(trainer.networks.denoiser), records / f"{state.step:07d}.png")
                    write_curves(state.history, records)
                if stop or state.step % config.save_every == 0:
                    state.save(records / CHECKPOINT)
            losses, began, trainer.waited = [], time.perf_counter(), 0
        if accelerator.is_main_process:
            report(Status(state.step, trainer.steps, record))
        if stop:
            break

    if accelerator.is_main_process:
        with state.averaged():
            save_folder(trainer.networks, out)
    accelerator.wait_for_everyone()
    accelerator.end_training()
    return Status(state.step, trainer.steps)


class Trainer:
    def __init__(self, networks: Networks, samples: Split, config: Config, accelerator: Accelerator) -> None:
        self.networks, self.samples, self.config, self.accelerator = networks, samples, config, accelerator
        self.steps = math.ceil(config.epochs * len(samples) / config.batch_size)
        self.parts = own_parts(config, accelerator.process_index, accelerator.num_processes)
        self.waited = 0.0  # seconds, for the data loader
        if (size := len(samples[0].oil)) % networks.unit:
            raise PaintFlowError(f"This model needs samples whose side is a multiple of {networks.unit}, not {size}.")

        denoiser = networks.denoiser
        denoiser.unet.register_to_config(sample_size=size // networks.factor)
        for frozen in (networks.vae, networks.image_encoder):  # in the precision that they will paint in
            torch.nn.Module.to(frozen, accelerator.device, Place.choose(accelerator.device.type).dtype)
        denoiser.to(accelerator.device, torch.float32)
        if config.gradient_checkpointing:
            denoiser.unet.enable_gradient_checkpointing()
        self.objective = Objective(networks, config)
        fingerprint = hashlib.sha256(" ".join([str(size), *samples.column("id")]).encode()).hexdigest()
        self.state = State(denoiser, config, fingerprint, accelerator.scaler)
        # The shallow copy shares the weights, and keeps accelerate's `forward` off the original.
        self.model, self.optimiser = accelerator.prepare(copy.copy(denoiser), self.state.optimiser)

    def resume(self, out: Path) -> None:
        if (checkpoint := out / RECORDS / CHECKPOINT).exists():
            self.state.restore(checkpoint)
        elif (out / MANIFEST).exists():
            raise PaintFlowError(f"{out} holds trained weights, and no checkpoint to resume: choose another --out.")
        steps = self.accelerator.gather(torch.tensor([self.state.step], device=self.accelerator.device))
        if steps.min() != steps.max():
            raise PaintFlowError(f"To resume, every machine needs the same {checkpoint}.")

    def run(self) -> Iterator[torch.Tensor]:
        """Takes the steps that are left, and yields this process's loss after each."""
        config, first = self.config, self.state.step
        wanted = (
            view_numbers(step, len(self.samples), config)[part]
            for step in range(first, self.steps)
            for part in self.parts
        )
        stream = batches(Views(self.samples, config, self.networks), wanted, self.networks, self._count_wait)
        for _ in range(first, self.steps):
            try:
                yield self.take_step(stream)
            except torch.OutOfMemoryError as error:
                raise PaintFlowError("The GPU is out of memory: lower device_batch_size, and run again.") from error

    def take_step(self, stream: Iterator[Batch]) -> torch.Tensor:
        accelerator, state = self.accelerator, self.state
        draws = self.objective.draw(state.step, self.config.batch_size)
        total = torch.zeros((), device=accelerator.device)
        for part in self.parts:
            batch = next(stream)
            share = len(batch.latents) * accelerator.num_processes / self.config.batch_size
            with nullcontext() if part is self.parts[-1] else accelerator.no_sync(self.model):
                loss = self.objective.loss(self.model, batch, draws.part(part)) * share
                accelerator.backward(loss)
            total += loss.detach()
        accelerator.clip_grad_norm_(state.weights.values(), self.config.max_gradient_norm)
        state.set_rates(self.steps)
        self.optimiser.step()
        # Across processes the gradients live in the buffers that are exchanged; freeing them would make a second set.
        self.optimiser.zero_grad(set_to_none=accelerator.num_processes == 1)
        state.finish_step()
        return total

    def _count_wait(self, seconds: float) -> None:
        self.waited += seconds


def own_parts(config: Config, rank: int, processes: int) -> list[slice]:
    """The rows of a step's batch that this process takes, one slice for each pass through the model."""
    if config.batch_size < processes:
        raise PaintFlowError(f"A batch_size of {config.batch_size} is too small to share among {processes} processes.")
    rows = np.array_split(np.arange(config.batch_size), processes)[rank]
    passes = np.array_split(rows, math.ceil(len(rows) / config.device_batch_size))
    return [slice(int(part[0]), int(part[-1]) + 1) for part in passes]


def _accelerator(config: Config) -> Accelerator:
    handlers = [
        AutocastKwargs(cache_enabled=False),  # each weight is used once in a pass, and a cached copy takes 1.7 GB
        DistributedDataParallelKwargs(gradient_as_bucket_view=True),
    ]
    on_gpu = torch.cuda.is_available() or torch.mps.is_available()
    # The others wait while the first process saves a checkpoint or downloads the base.
    waiting = InitProcessGroupKwargs(timeout=timedelta(hours=2))
    try:
        return Accelerator(mixed_precision=config.precision, cpu=not on_gpu, kwargs_handlers=[*handlers, waiting])
    except ValueError as error:  # a precision that the device lacks, or a launch that is set up wrongly
        raise PaintFlowError(f"Training cannot start: {str(error).rstrip('.')}.") from error
