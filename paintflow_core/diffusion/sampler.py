"""The sampling loop: from noise, or from a lay-in under noise, to the latents of the edit."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from diffusers import DDIMScheduler, DPMSolverMultistepScheduler, LCMScheduler
from torch import Tensor

from paintflow_core.diffusion.networks import Networks
from paintflow_core.diffusion.unet import Memory, ascend, control, descend, embed_time

SCHEDULERS = {"paper": DDIMScheduler, "balanced": DPMSolverMultistepScheduler, "fast": LCMScheduler}


class Control(NamedTuple):
    """The sketch, as ControlNet takes it."""

    hint: Tensor  # through the hint encoder
    memory: Memory
    scale: Tensor


class Conditions(NamedTuple):
    """Everything that is the same at each step. Under guidance the unconditional branch comes first."""

    channels: Tensor  # Eq. 1's channels after z_t
    memory: Memory
    control: Control | None


def predict_noise(networks: Networks, conditions: Conditions, latents: Tensor, timestep: Tensor) -> Tensor:
    """ε_θ for each guidance branch."""
    unet, (channels, memory, sketch) = networks.denoiser.unet, conditions
    joined = torch.cat([latents.to(channels.dtype), channels], dim=1)
    time = embed_time(unet, timestep, joined.dtype)
    skips = descend(unet, unet.conv_in(joined), time, memory)
    if sketch:
        additions = control(networks.controlnet, latents.to(joined.dtype), timestep, sketch.hint, sketch.memory)
        skips = [skip.addcmul(addition, sketch.scale) for skip, addition in zip(skips, additions, strict=True)]
    return ascend(unet, skips, time, memory).float()


def guide(noise: Tensor, guidance: float) -> Tensor:
    """Eq. 9: w ε(c) + (1 - w) ε(∅). With one branch it is that branch."""
    return torch.lerp(noise[:1], noise[-1:], guidance)


def schedule(training: Any, preset: str, steps: int, strength: float) -> tuple[Any, Tensor]:
    """A fresh scheduler and its timesteps: all `steps` of them at strength 1, and the last of them below that."""
    scheduler = SCHEDULERS[preset].from_config(training.config)
    scheduler.set_timesteps(steps)
    skipped = steps - max(1, int(steps * strength))
    if hasattr(scheduler, "set_begin_index"):
        scheduler.set_begin_index(skipped)
    return scheduler, scheduler.timesteps[skipped:]


def sample(
    predict: Callable[[Tensor, Tensor], Tensor],
    scheduler: Any,
    timesteps: Tensor,
    latents: Tensor,
    guidance: float,
    generator: torch.Generator,
    watch: Callable[[float, Tensor | None], None],
) -> Tensor:
    """`watch` gets the share done and the latest estimate of the result, on the CPU, and may raise to stop."""
    estimate = None
    on_device = timesteps.to(latents.device, torch.float32)
    for index, (timestep, signal) in enumerate(
        zip(timesteps, scheduler.alphas_cumprod[timesteps].tolist(), strict=True)
    ):
        noise = guide(predict(latents, on_device[index : index + 1]), guidance)
        watch(index / len(timesteps), estimate)  # while a GPU is still busy with the line above
        clean = (latents - (1 - signal) ** 0.5 * noise) / signal**0.5
        latents = scheduler.step(noise, timestep, latents, generator=generator).prev_sample
        estimate = clean.cpu()
    return latents
