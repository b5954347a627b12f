"""diffusers' own ControlNet inpainting pipeline with IP-Adapter, from the same files as `pretrained`.

The parity tests and the benchmark compare with it, and it is the paper's two IP-Adapter baselines.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from diffusers import ControlNetModel, StableDiffusionControlNetInpaintPipeline
from PIL import Image

from paintflow_core import downloads
from paintflow_core.diffusion.frame import Frame
from paintflow_core.diffusion.memory import Place
from paintflow_core.diffusion.networks import load_network, quietly
from paintflow_core.edit import Edit, Settings
from paintflow_core.images import flatten
from paintflow_core.stages import Region, Report

CONTROLNETS = {"scribble": downloads.SCRIBBLE, "inpaint": downloads.CONTROL_INPAINT}


def load_pipeline(control: str, place: Place) -> Any:
    controlnet = load_network(ControlNetModel, downloads.folder(CONTROLNETS[control]), place.dtype, "fp16")
    subfolder, name = downloads.ADAPTER_WEIGHTS.split("/")
    with quietly():
        pipeline = StableDiffusionControlNetInpaintPipeline.from_pretrained(
            downloads.folder(downloads.INPAINTING),
            controlnet=controlnet,
            safety_checker=None,
            feature_extractor=None,
            requires_safety_checker=False,
            dtype=place.dtype,
            variant="fp16",
            use_safetensors=True,
        )
        pipeline.load_ip_adapter(str(downloads.folder(downloads.IP_ADAPTER)), subfolder, name, local_files_only=True)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline.to(place.device)


def call(pipeline: Any, picture: np.ndarray, mask: np.ndarray, hint: np.ndarray, seed: int, **options: Any) -> Any:
    """The pipeline's result for a uint8 picture, a bool mask and a float hint, all of the model's size."""
    return pipeline(
        image=Image.fromarray(picture),
        mask_image=Image.fromarray(mask).convert("L"),
        control_image=torch.from_numpy(hint).permute(2, 0, 1)[None],
        generator=torch.Generator().manual_seed(seed),
        **options,
    ).images[0]


def scribble_hint(frame: Frame) -> np.ndarray:
    lines = np.zeros_like(frame.mask) if frame.sketch is None else frame.sketch
    return np.dstack([lines] * 3).astype(np.float32)


@dataclass(frozen=True)
class Baseline:
    """A stock pipeline at its own defaults as a model for `PaintFlow`. It sees the same crop, and nothing else of ours.

    Of an edit's settings it takes only the number of steps.
    """

    pipeline: Any
    control: str

    @classmethod
    def load(cls, control: str, device: str | None = None) -> "Baseline":
        """`control` is scribble or inpaint."""
        return cls(load_pipeline(control, Place.choose(device)), control)

    def frame(self, region: Region) -> Frame:
        side = self.pipeline.unet.config.sample_size * self.pipeline.vae_scale_factor
        return Frame.around(region, side, self.pipeline.vae_scale_factor)

    def settle(self, settings: Settings) -> Settings:
        """With the whole reference, since a stock pipeline cuts nothing out."""
        sketched = float(self.control == "scribble")
        own = Settings(text_weight=1, reference_scale=1, sketch_scale=sketched, strength=1, brushwork=0)
        return replace(own, steps=settings.steps or 50, whole_picture=True)

    def warm_up(self) -> None:
        """There is nothing to prepare."""

    def paint(
        self, region: Region, edit: Edit, subject: Image.Image | None, start: np.ndarray | None, report: Report
    ) -> np.ndarray:
        frame, steps = self.frame(region), edit.settings.steps or 50
        if self.control == "scribble":
            hint, hinted = scribble_hint(frame), frame.sketch is not None
        else:
            hint, hinted = np.where(frame.mask[..., None], -1, frame.canvas / 255).astype(np.float32), True
        # IP-Adapter's authors advise 0.5 beside a prompt, and 1 without.
        self.pipeline.set_ip_adapter_scale(0 if subject is None else 0.5 if edit.prompt else 1)

        def watch(pipeline: Any, index: int, timestep: Any, tensors: dict[str, Any]) -> dict[str, Any]:
            report((index + 1) / steps)
            return tensors

        picture = call(
            self.pipeline,
            frame.canvas,
            frame.mask,
            hint,
            edit.seed,
            prompt=edit.prompt,
            ip_adapter_image=flatten(subject) if subject else Image.fromarray(frame.canvas),
            num_inference_steps=steps,
            controlnet_conditioning_scale=0.5 * hinted,
            callback_on_step_end=watch,
        )
        return frame.put_back(np.asarray(picture))
