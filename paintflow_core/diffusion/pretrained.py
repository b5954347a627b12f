"""The paper's inference on public checkpoints.

Stable Diffusion 1.5 inpainting is the U-Net. IP-Adapter Plus has the form of Eq. 3 and 6, so it stands in for the
semantic extractor and the reference's projections. The sketch comes through ControlNet scribble.
"""

from collections.abc import Mapping
from pathlib import Path

import torch
from diffusers import AutoencoderKL, ControlNetModel, UNet2DConditionModel
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import CLIPTextModel, CLIPVisionModelWithProjection

from paintflow_core import downloads
from paintflow_core.diffusion.attention import attend
from paintflow_core.diffusion.denoiser import QUERIES, Denoiser
from paintflow_core.diffusion.lora import Lora
from paintflow_core.diffusion.networks import (
    Networks,
    load_network,
    load_scheduler,
    load_semantics,
    load_tokenizer,
    reading,
)
from paintflow_core.diffusion.unet import Network, cross_attentions
from paintflow_core.downloads import ADAPTER_WEIGHTS, HALF_WEIGHTS, INPAINTING, IP_ADAPTER, LCM_LORA, SCRIBBLE

RESAMPLER_DEPTH = 4
RESAMPLER_HEAD_WIDTH = 64


class Resampler(nn.Module):
    """IP-Adapter Plus's form of Eq. 3. Its parts have the names that they have in the published file."""

    def __init__(self, feature_width: int, width: int, token_width: int, queries: int) -> None:
        super().__init__()
        self.latents = nn.Parameter(torch.empty(1, queries, width))
        self.proj_in, self.proj_out = nn.Linear(feature_width, width), nn.Linear(width, token_width)
        self.norm_out = nn.LayerNorm(token_width)
        self.layers: Network = nn.ModuleList(
            nn.ModuleList([_Gather(width), _feed_forward(width)]) for _ in range(RESAMPLER_DEPTH)
        )

    def forward(self, features: Tensor) -> Tensor:
        features, tokens = self.proj_in(features), self.latents.expand(len(features), -1, -1)
        for gather, feed_forward in self.layers:
            tokens = tokens + gather(features, tokens)
            tokens = tokens + feed_forward(tokens)
        return self.norm_out(self.proj_out(tokens))


class _Gather(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = width // RESAMPLER_HEAD_WIDTH
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.to_q, self.to_kv, self.to_out = (nn.Linear(width, times * width, bias=False) for times in (1, 2, 1))

    def forward(self, features: Tensor, tokens: Tensor) -> Tensor:
        tokens = self.norm2(tokens)
        keys, values = self.to_kv(torch.cat([self.norm1(features), tokens], dim=1)).chunk(2, dim=-1)
        return self.to_out(attend(self.to_q(tokens), keys, values, self.heads))


def _feed_forward(width: int) -> nn.Module:
    widen, narrow = nn.Linear(width, 4 * width, bias=False), nn.Linear(4 * width, width, bias=False)
    return nn.Sequential(nn.LayerNorm(width), widen, nn.GELU(), narrow)


def adapted(unet: Network, adapter: Mapping[str, Tensor], source: Path) -> Denoiser:
    """`unet` with the weights of an IP-Adapter Plus file as its extractor and its reference projections."""
    names = {}
    for index in range(len(cross_attentions(unet))):  # the file counts self-attention layers too
        names[f"ip_adapter.{2 * index + 1}.to_k_ip.weight"] = f"reference_keys.{index}.weight"
        names[f"ip_adapter.{2 * index + 1}.to_v_ip.weight"] = f"reference_values.{index}.weight"
    width, feature_width = adapter["image_proj.proj_in.weight"].shape
    queries = adapter["image_proj.latents"].shape[1]
    with torch.device("meta"):
        denoiser = Denoiser(unet, Resampler(feature_width, width, unet.config.cross_attention_dim, queries))
    renamed = {names.get(key, key.replace("image_proj.", "extractor.")): value for key, value in adapter.items()}
    load_semantics(denoiser, renamed, source, unet.dtype)
    return denoiser


def load_pretrained(dtype: torch.dtype) -> Networks:
    file = downloads.folder(IP_ADAPTER) / ADAPTER_WEIGHTS
    unet = _load_unet(dtype)
    with reading(file):
        denoiser = adapted(unet, load_file(file), file)
    controlnet = load_network(ControlNetModel, downloads.folder(SCRIBBLE), dtype, "fp16")
    return _networks(denoiser, _load_image_encoder(dtype), controlnet)


def load_base(dtype: torch.dtype = torch.float32, queries: int = QUERIES) -> Networks:
    """The paper's own architecture as its training starts: from Stable Diffusion 1.5 inpainting and ViT-H/14."""
    image_encoder = _load_image_encoder(dtype)
    denoiser = Denoiser.from_inpainting(_load_unet(dtype), image_encoder.config.hidden_size, queries)
    return _networks(denoiser.to(dtype), image_encoder, None)


def load_lora(networks: Networks) -> Lora:
    file, base = downloads.folder(LCM_LORA) / downloads.LORA_WEIGHTS, downloads.folder(INPAINTING) / "unet"
    with reading(file):
        return Lora(networks.denoiser.unet, load_file(file), file, lambda: load_file(base / HALF_WEIGHTS))


def _load_unet(dtype: torch.dtype) -> Network:
    return load_network(UNet2DConditionModel, downloads.folder(INPAINTING) / "unet", dtype, "fp16")


def _load_image_encoder(dtype: torch.dtype) -> Network:
    return load_network(CLIPVisionModelWithProjection, downloads.folder(IP_ADAPTER) / "models/image_encoder", dtype)


def _networks(denoiser: Denoiser, image_encoder: Network, controlnet: Network | None) -> Networks:
    base, dtype = downloads.folder(INPAINTING), image_encoder.dtype
    return Networks(
        denoiser,
        load_network(AutoencoderKL, base / "vae", dtype, "fp16"),
        load_tokenizer(base / "tokenizer"),
        load_network(CLIPTextModel, base / "text_encoder", dtype, "fp16"),
        image_encoder,
        load_scheduler(base / "scheduler"),
        controlnet,
    )
