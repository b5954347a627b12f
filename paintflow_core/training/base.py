"""The text-conditioned inpainting model that a run starts from, made into the paper's architecture."""

from pathlib import Path

import torch
from diffusers import UNet2DConditionModel
from transformers import CLIPTextModel, CLIPVisionModelWithProjection

from paintflow_core.diffusion import pretrained
from paintflow_core.diffusion.denoiser import Denoiser
from paintflow_core.diffusion.networks import Networks, autoencoder_kind, load_network, load_scheduler, load_tokenizer
from paintflow_core.diffusion.unet import Network
from paintflow_core.errors import PaintFlowError


def load_base(name: str, queries: int) -> Networks:
    """`pretrained`, or a folder in diffusers' layout that also has an `image_encoder/`."""
    if name == "pretrained":
        return pretrained.load_base(torch.float32, queries)
    if not (folder := Path(name)).is_dir():
        raise PaintFlowError(f"There is no base model at {folder}.")

    def load(kind: type, part: str) -> Network:
        variant = "fp16" if any((folder / part).glob("*.fp16.safetensors")) else None
        return load_network(kind, folder / part, torch.float32, variant)

    unet, vae = load(UNet2DConditionModel, "unet"), load(autoencoder_kind(folder / "vae"), "vae")
    scheduler = load_scheduler(folder / "scheduler")
    if unet.config.in_channels != 2 * vae.config.latent_channels + 1 or scheduler.config.prediction_type != "epsilon":
        raise PaintFlowError(f"The base in {folder} is not an inpainting model that predicts noise.")
    image_encoder, text_encoder = (
        load(CLIPVisionModelWithProjection, "image_encoder"),
        load(CLIPTextModel, "text_encoder"),
    )
    denoiser = Denoiser.from_inpainting(unet, image_encoder.config.hidden_size, queries)
    return Networks(denoiser, vae, load_tokenizer(folder / "tokenizer"), text_encoder, image_encoder, scheduler)
