"""Stage 3: one edit through the diffusion model."""

from __future__ import annotations

import gc
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from threading import Lock
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from paintflow_core.diffusion import conditions, defaults, sampler
from paintflow_core.diffusion.denoiser import text_memory
from paintflow_core.diffusion.frame import Frame
from paintflow_core.diffusion.graphs import Graphs
from paintflow_core.diffusion.lora import Lora
from paintflow_core.diffusion.memory import EVERYTHING, NOTHING, Place, arrange
from paintflow_core.diffusion.networks import Networks
from paintflow_core.diffusion.unet import Memory, cross_attentions
from paintflow_core.edit import Edit, Settings
from paintflow_core.errors import PaintFlowError, is_out_of_memory
from paintflow_core.geometry import Box
from paintflow_core.stages import Region, Report, unreported

Settled = Any  # a `Settings` in which nothing is None
SAMPLING = 0.95  # of the progress bar; the rest is decoding


class Model:
    """Paints one edit at a time, for any number of threads. No result depends on an earlier edit."""

    def __init__(self, networks: Networks, place: Place, lora: Lora | None = None) -> None:
        self.networks, self.place, self._lora = networks, place, lora
        self.trained = networks.controlnet is None
        self.offload = NOTHING
        self._turn = Lock()
        self._arranged = False
        self._graphs: Graphs | None = None
        self._text_tokens = lru_cache(8)(self._encode_text)
        self._picture_tokens = lru_cache(8)(self._encode_pictures)

    def frame(self, region: Region) -> Frame:
        return Frame.around(region, self.networks.size, self.networks.unit)

    def settle(self, settings: Settings) -> Settings:
        return defaults.settle(settings, self.trained, self.place.device.type != "cpu")

    def warm_up(self) -> None:
        """On a GPU, move the weights there and record the commonest edit's graph."""
        if self.place.device.type != "cpu":
            canvas, mask = np.full((256, 256, 3), 128, np.uint8), np.pad(np.ones((64, 64), bool), 96)
            region = Region(Box(0, 0, 256, 256), (256, 256), canvas, np.ones_like(mask), mask, mask, None)
            edit = Edit(prompt="a", settings=Settings(steps=2))
            self.paint(region, edit, Image.fromarray(canvas), canvas, unreported)

    def paint(
        self, region: Region, edit: Edit, subject: Image.Image | None, start: np.ndarray | None, report: Report
    ) -> np.ndarray:
        """The region with its mask repainted. Without `start` the sampler starts from pure noise."""
        settings = self.settle(edit.settings)
        frame = self.frame(region)

        def run() -> np.ndarray:
            picture = self._decode(self.sample(frame, edit.prompt, subject, start, settings, edit.seed, report))
            return frame.put_back(frame.without_drift(picture))

        while not self._turn.acquire(timeout=0.1):
            report(0)  # so that an edit can be cancelled while it waits
        try:
            with torch.cuda.device(self.place.device if self.place.device.type == "cuda" else -1):
                return self._within_memory(run)
        finally:
            self._turn.release()

    def _within_memory(self, run: Callable[[], np.ndarray]) -> np.ndarray:
        while True:
            try:
                if not self._arranged:
                    arrange(self.networks, self.place, self.offload)
                    if self.place.has_graphs and self.offload < EVERYTHING:
                        self._graphs = Graphs(partial(sampler.predict_noise, self.networks))
                    self._arranged = True
                with torch.no_grad():
                    return run()
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
            # Out here the error has let go of the failed try's tensors.
            self._graphs, self._arranged = None, False
            gc.collect()
            torch.cuda.empty_cache()
            if self.offload == EVERYTHING:
                raise PaintFlowError("The model ran out of memory: close other programs, or use the brush model.")
            self.offload += 1

    def sample(
        self,
        frame: Frame,
        prompt: str,
        subject: Image.Image | None,
        start: np.ndarray | None,
        settings: Settled,
        seed: int,
        report: Report,
    ) -> Tensor:
        """The edit's latents. Random numbers are drawn on the CPU, in the order that diffusers draws them."""
        networks, generator = self.networks, torch.Generator().manual_seed(seed)
        if self._lora:
            self._lora.switch(settings.preset == "fast")
        strength = 1 if start is None else settings.strength
        scheduler, timesteps = sampler.schedule(networks.scheduler, settings.preset, settings.steps, strength)

        laid = None
        if start is not None and strength < 1:
            laid = conditions.to_latents(networks.vae, self._picture(frame.view(start)), generator).float()
        shape = 1, networks.vae.config.latent_channels, *(side // networks.factor for side in frame.size[::-1])
        latents = torch.randn(shape, generator=generator).to(self.place.device)
        if laid is not None:
            latents = networks.scheduler.add_noise(laid, latents, timesteps[:1])
        latents = latents.contiguous(memory_format=self.place.layout)
        report(0)
        given = self._conditions(frame, prompt, subject, settings, generator)

        colours = self._latent_colours

        def watch(done: float, estimate: Tensor | None) -> None:
            if estimate is None:
                return report(0)
            if not estimate.isfinite().all():
                raise self._not_a_number()
            rough = _to_bytes(_with_ones(estimate[0].permute(1, 2, 0)) @ colours)
            return report(done * SAMPLING, frame.preview(rough), frame.window)

        predict = self._graphs.bind(given, latents) if self._graphs else partial(sampler.predict_noise, networks, given)
        latents = sampler.sample(predict, scheduler, timesteps, latents, settings.guidance, generator, watch)
        report(SAMPLING)
        return latents

    def _conditions(
        self, frame: Frame, prompt: str, subject: Image.Image | None, settings: Settled, generator: torch.Generator
    ) -> sampler.Conditions:
        networks, branches = self.networks, slice(0 if settings.guidance > 1 else 1, None)
        mask = self._layer(frame.mask)
        masked = conditions.to_latents(networks.vae, conditions.masked(self._picture(frame.canvas), mask), generator)
        sketch = self._layer(frame.sketch) if settings.sketch_scale and frame.sketch is not None else None
        channel = (0 * mask if sketch is None else sketch * settings.sketch_scale) if self.trained else None
        channels = self.place.put(conditions.fixed_channels(mask, masked, channel))

        words = settings.negative_prompt, defaults.full_prompt(prompt, self.trained)
        words = words if settings.text_weight else ("", "")
        memory = self._reference_memory(frame, subject, settings, branches)
        if any(words):
            for layer, terms in text_memory(
                networks.denoiser.unet, self._text_tokens(words)[branches], settings.text_weight
            ).items():
                memory[layer] += terms

        control = None
        if networks.controlnet and sketch is not None:
            hint = networks.controlnet.controlnet_cond_embedding(self.place.put(sketch.expand(-1, 3, -1, -1)))
            text = text_memory(networks.controlnet, self._text_tokens(words)[branches])
            control = sampler.Control(hint, text, self.place.put(torch.tensor(settings.sketch_scale)))
        return sampler.Conditions(channels, memory, control)

    def _reference_memory(
        self, frame: Frame, subject: Image.Image | None, settings: Settled, branches: slice
    ) -> Memory:
        """Eq. 3, 6 and 7. With no reference, the style acts on the tokens that stand for none."""
        denoiser, scale = self.networks.denoiser, settings.reference_scale
        crops = frame.style_crops() if settings.style_strength else []
        if not (subject and scale):
            subject, scale = None, self.settle(Settings()).reference_scale
        # A trained U-Net has never been without this term; Stable Diffusion is at its best without it.
        if not (subject or crops or self.trained):
            return {layer: [] for layer in cross_attentions(denoiser.unet)}
        nothing = self._embed([])
        reference = torch.cat([nothing, self._embed([subject]) if subject else nothing])[branches]
        if not crops:
            return denoiser.reference_memory(reference, scale)
        strengths = self.place.put(torch.tensor([0, settings.style_strength]))[branches, None, None]
        return denoiser.reference_memory(reference, scale, self._embed(crops), strengths)

    def _embed(self, pictures: list[Image.Image]) -> Tensor:
        """The pictures' tokens, end to end. No pictures are one of all zeros, which is how training drops them."""
        side = self.networks.image_encoder.config.image_size
        pixels = [conditions.clip_pixels(picture, side) for picture in pictures] or [torch.zeros(3, side, side)]
        return self._picture_tokens(torch.stack(pixels).numpy().tobytes(), side)

    def _encode_pictures(self, pixels: bytes, side: int) -> Tensor:
        batch = self.place.put(torch.frombuffer(bytearray(pixels), dtype=torch.float32).view(-1, 3, side, side))
        features = conditions.patch_features(self.networks.image_encoder, batch)
        return self.networks.denoiser.extractor(features).flatten(0, 1)[None]

    def _encode_text(self, prompts: tuple[str, str]) -> Tensor:
        encoder = self.networks.text_encoder
        chunks = conditions.token_chunks(self.networks.tokenizer, prompts, encoder.config.max_position_embeddings)
        return conditions.text_features(encoder, chunks.to(self.place.device))

    @cached_property
    def _latent_colours(self) -> Tensor:
        """The affine map from a latent cell to its colour that best fits a test card: a preview for next to nothing."""
        generator = torch.Generator().manual_seed(0)
        cells = functional.interpolate(torch.rand(1, 3, 4, 4, generator=generator) * 1.6 - 0.8, scale_factor=4)
        card = self.place.put(functional.interpolate(cells, scale_factor=self.networks.factor))
        latents = conditions.to_latents(self.networks.vae, card, generator).float().cpu().nan_to_num(0, 0, 0)
        return torch.linalg.pinv(_with_ones(latents[0].flatten(1).T), rtol=1e-3) @ cells[0].flatten(1).T

    def _decode(self, latents: Tensor) -> np.ndarray:
        picture = conditions.to_pictures(self.networks.vae, self.place.put(latents)).float()
        if not picture.isfinite().all():
            raise self._not_a_number()
        return _to_bytes(picture[0].permute(1, 2, 0))

    def _not_a_number(self) -> PaintFlowError:
        return PaintFlowError(
            f"The model's numbers overflowed on the {self.place.device.type} device, so nothing was painted: "
            "try another seed or lower settings, and if it goes on, suspect the weights."
        )

    def _picture(self, pixels: np.ndarray) -> Tensor:
        return self.place.put(torch.from_numpy(pixels).to(self.place.device).permute(2, 0, 1)[None] / 127.5 - 1)

    def _layer(self, marked: np.ndarray) -> Tensor:
        return self.place.put(torch.from_numpy(marked)[None, None])


def _with_ones(cells: Tensor) -> Tensor:
    return functional.pad(cells, (0, 1), value=1)


def _to_bytes(pixels: Tensor) -> np.ndarray:
    return ((pixels + 1) * 127.5).round().clamp(0, 255).byte().contiguous().cpu().numpy()
