"""Random-weight stand-ins for the published checkpoints: tiny ones for tests, and full-size ones for the benchmark.

No layer is left at zero, so no branch can hide. Everything is stored under the published names.
"""

import json
import random
import re
import string
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
from diffusers import AutoencoderKL, ControlNetModel, DDIMScheduler, UNet2DConditionModel
from safetensors.torch import save
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer, CLIPVisionConfig, CLIPVisionModelWithProjection

from paintflow_core import downloads
from paintflow_core.diffusion.denoiser import Denoiser
from paintflow_core.diffusion.networks import Networks
from paintflow_core.diffusion.pretrained import adapted
from paintflow_core.downloads import CONTROL_INPAINT, HALF_WEIGHTS, INPAINTING, IP_ADAPTER, LCM_LORA, SCRIBBLE
from tests.hub import Hub

SCHEDULE = {
    "beta_start": 0.00085,
    "beta_end": 0.012,
    "beta_schedule": "scaled_linear",
    "clip_sample": False,
    "set_alpha_to_one": False,
    "steps_offset": 1,
}
LETTERS = [*string.printable[:94], *(letter + "</w>" for letter in string.printable[:94])]
VOCABULARY = {token: index for index, token in enumerate([*LETTERS, "<|startoftext|>", "<|endoftext|>"])}
LORA_LAYERS = r".*\.(to_[qkv]|to_out\.0|proj_in|proj_out|net\.0\.proj|net\.2|conv[12]?|conv_shortcut|time_emb_proj)"


@dataclass(frozen=True)
class Shapes:
    unet: dict  # ControlNet's too
    sample_size: int
    vae: dict
    hint: tuple
    text: dict
    vision: dict
    resampler_width: int
    lora_rank: int


FULL = Shapes(
    unet={"cross_attention_dim": 768},
    sample_size=64,
    vae={"block_out_channels": (128, 256, 512, 512), "layers_per_block": 2, "sample_size": 256},
    hint=(16, 32, 96, 256),
    text={"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 12},
    vision={
        "hidden_size": 1280,
        "intermediate_size": 5120,
        "num_hidden_layers": 32,
        "num_attention_heads": 16,
        "patch_size": 14,
        "projection_dim": 1024,
    },
    resampler_width=768,
    lora_rank=64,
)
TINY = Shapes(
    unet={
        "cross_attention_dim": 32,
        "block_out_channels": (16, 32, 32),
        "layers_per_block": 1,
        "norm_num_groups": 4,
        "attention_head_dim": 2,
        "down_block_types": ("CrossAttnDownBlock2D", "CrossAttnDownBlock2D", "DownBlock2D"),
    },
    sample_size=8,
    vae={"block_out_channels": (8, 8, 8, 8), "norm_num_groups": 4, "sample_size": 32},
    hint=(4, 4, 8, 8),
    text={
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "vocab_size": 190,
    },
    vision={
        "hidden_size": 48,
        "intermediate_size": 48,
        "num_hidden_layers": 3,
        "num_attention_heads": 2,
        "patch_size": 8,
        "image_size": 32,
    },
    resampler_width=128,
    lora_rank=4,
)


class Maker:
    """Builds the networks directly on a device. On the meta device they have shapes and no values."""

    def __init__(self, shapes=TINY, device="cpu", dtype=torch.float32):
        self.shapes, self.device, self.dtype = shapes, device, dtype
        self.starts = random.Random(0)
        self.noise = torch.randn(1_000_003, generator=torch.Generator().manual_seed(0)).to(device)

    def tensor(self, name, *shape):
        """Scaled to keep activations near 1, and exact in half precision, as the published values are."""
        count = torch.Size(shape).numel()
        start = self.starts.randrange(len(self.noise))
        values = self.noise.repeat((start + count) // len(self.noise) + 1)[start : start + count].view(shape)
        if len(shape) > 1:
            gain = 2 if "cond_embedding" in name else 0.8  # the hint encoder has no norms to keep its signal up
            values = values * (gain / (count / shape[0]) ** 0.5)
        else:
            values = values * 0.1 + name.endswith("weight")
        return values.half().to(self.dtype)

    def network(self, kind, *arguments, **options):
        with torch.device("meta"):
            network = kind(*arguments, **options)
        weights = {name: self.tensor(name, *weight.shape) for name, weight in network.state_dict().items()}
        network.load_state_dict(weights, assign=True)
        for layer in network.modules():
            if hasattr(layer, "position_ids"):
                layer.position_ids = torch.arange(layer.position_ids.numel(), device=self.device)[None]
        return network.eval().requires_grad_(False)

    def unet(self):
        down = self.shapes.unet.get("down_block_types", ["CrossAttnDownBlock2D"] * 3 + ["DownBlock2D"])
        up = [kind.replace("Down", "Up") for kind in reversed(down)]
        options = {"in_channels": 9, "sample_size": self.shapes.sample_size, "up_block_types": up}
        return self.network(UNet2DConditionModel, **self.shapes.unet, **options)

    def controlnet(self):
        return self.network(ControlNetModel, **self.shapes.unet, conditioning_embedding_out_channels=self.shapes.hint)

    def vae(self):
        blocks = {"down_block_types": ["DownEncoderBlock2D"] * 4, "up_block_types": ["UpDecoderBlock2D"] * 4}
        return self.network(AutoencoderKL, **self.shapes.vae, **blocks)

    def text_encoder(self):
        return self.network(CLIPTextModel, CLIPTextConfig(**self.shapes.text, bos_token_id=0, eos_token_id=2))

    def image_encoder(self):
        return self.network(CLIPVisionModelWithProjection, CLIPVisionConfig(**self.shapes.vision, hidden_act="gelu"))

    def adapter(self, unet):
        """ip-adapter-plus_sd15.safetensors, numbered by diffusers' own list of attention layers."""
        width, tokens = self.shapes.resampler_width, unet.config.cross_attention_dim
        shapes = {"latents": (1, 16, width), "proj_in.bias": (width,), "proj_out.weight": (tokens, width)}
        shapes |= {"proj_in.weight": (width, self.shapes.vision["hidden_size"])}
        shapes |= dict.fromkeys(("proj_out.bias", "norm_out.weight", "norm_out.bias"), (tokens,))
        for layer in range(4):
            norms = [f"{norm}.{part}" for norm in ("0.norm1", "0.norm2", "1.0") for part in ("weight", "bias")]
            rows = {"0.to_q": 1, "0.to_kv": 2, "0.to_out": 1, "1.1": 4}
            shapes |= {f"layers.{layer}.{name}": (width,) for name in norms}
            shapes |= {f"layers.{layer}.{name}.weight": (times * width, width) for name, times in rows.items()}
            shapes[f"layers.{layer}.1.3.weight"] = (width, 4 * width)
        shapes = {f"image_proj.{name}": shape for name, shape in shapes.items()}
        for number, name in enumerate(unet.attn_processors):
            if ".attn2." in name:
                shape = unet.get_submodule(name.removesuffix(".processor")).to_k.weight.shape
                shapes |= {f"ip_adapter.{number}.to_{part}_ip.weight": shape for part in "kv"}
        return {name: self.tensor(name, *shape) for name, shape in shapes.items()}

    def lora(self, unet):
        weights, rank = {}, self.shapes.lora_rank
        for path, layer in unet.named_modules():
            if re.fullmatch(LORA_LAYERS, path):
                name, (rows, *columns) = "lora_unet_" + path.replace(".", "_"), layer.weight.shape
                weights[f"{name}.lora_down.weight"] = self.tensor(name, rank, *columns).half()
                weights[f"{name}.lora_up.weight"] = self.tensor(name, rows, rank, *[1] * (len(columns) - 1)).half()
                weights[f"{name}.alpha"] = torch.tensor(rank / 8).half()
        return weights

    def networks(self, unet, adapter=None):
        """`pretrained`'s networks if there is an adapter, and otherwise the paper's own architecture."""
        if adapter:
            denoiser = adapted(unet, adapter, Path("adapter"))
        else:
            denoiser = Denoiser.from_inpainting(unet, self.shapes.vision["hidden_size"]).eval().requires_grad_(False)
            denoiser.load_state_dict({key: self.tensor(key, *old.shape) for key, old in denoiser.state_dict().items()})
        return Networks(
            denoiser,
            self.vae(),
            CLIPTokenizer(vocab=VOCABULARY, merges=[], model_max_length=77),
            self.text_encoder(),
            self.image_encoder(),
            DDIMScheduler(**SCHEDULE),
            self.controlnet() if adapter else None,
        )


@cache
def published():
    """The tiny stand-ins as a hub's files, for `tests.hub.Hub`: the pretrained and baseline bundles."""
    make = Maker()
    unet, text_encoder, image_encoder = make.unet(), make.text_encoder(), make.image_encoder()
    files = {}

    def add(repo, path, content):
        files[f"{repo.id}/{path}"] = content if isinstance(content, bytes) else json.dumps(content).encode()

    def add_weights(repo, path, weights, dtype=torch.float16):
        stored = {key: value.to(dtype) if value.is_floating_point() else value for key, value in weights.items()}
        add(repo, path, save(stored, {"format": "pt"}))

    parts = [(INPAINTING, "unet/", unet), (INPAINTING, "vae/", make.vae())]
    for repo, folder, network in [*parts, (SCRIBBLE, "", make.controlnet()), (CONTROL_INPAINT, "", make.controlnet())]:
        config = json.loads(network.to_json_string())
        config.pop("scaling_factor", None)
        add(repo, f"{folder}config.json", config)
        add_weights(repo, folder + HALF_WEIGHTS, network.state_dict())

    # Saved by an earlier transformers: with a prefix, with position ids, and with a config that misstates the dtype.
    text = {f"text_model.{key.removeprefix('text_model.')}": value for key, value in text_encoder.state_dict().items()}
    text["text_model.embeddings.position_ids"] = torch.arange(77)[None]
    add(INPAINTING, "text_encoder/config.json", text_encoder.config.to_dict())
    add_weights(INPAINTING, "text_encoder/model.fp16.safetensors", text)
    vision = image_encoder.state_dict() | {"vision_model.embeddings.position_ids": torch.arange(17)[None]}
    add(IP_ADAPTER, "models/image_encoder/config.json", image_encoder.config.to_dict() | {"dtype": "float16"})
    add_weights(IP_ADAPTER, "models/image_encoder/model.safetensors", vision, torch.float32)
    add_weights(IP_ADAPTER, downloads.ADAPTER_WEIGHTS, make.adapter(unet))
    add_weights(LCM_LORA, downloads.LORA_WEIGHTS, make.lora(unet))

    def token(text):
        return {"content": text, "lstrip": False, "normalized": True, "rstrip": False, "single_word": False}

    special = {"bos_token": token("<|startoftext|>")} | dict.fromkeys(
        ("eos_token", "unk_token"), token("<|endoftext|>")
    )
    tokenizer = {name: {"__type": "AddedToken", **value} for name, value in special.items()}
    tokenizer |= {"pad_token": "<|endoftext|>", "model_max_length": 77, "tokenizer_class": "CLIPTokenizer"}
    add(INPAINTING, "tokenizer/tokenizer_config.json", tokenizer | {"do_lower_case": True, "errors": "replace"})
    add(INPAINTING, "tokenizer/special_tokens_map.json", special | {"pad_token": "<|endoftext|>"})
    add(INPAINTING, "tokenizer/vocab.json", VOCABULARY)
    add(INPAINTING, "tokenizer/merges.txt", b"#version: 0.2\n")
    scheduler = {"_class_name": "DDIMScheduler", "num_train_timesteps": 1000, "skip_prk_steps": True}
    add(INPAINTING, "scheduler/scheduler_config.json", scheduler | SCHEDULE)
    index = {
        "_class_name": "StableDiffusionInpaintPipeline",
        "_diffusers_version": "0.6.0",
        "feature_extractor": ["transformers", "CLIPImageProcessor"],
        "safety_checker": ["stable_diffusion", "StableDiffusionSafetyChecker"],
        "scheduler": ["diffusers", "DDIMScheduler"],
        "text_encoder": ["transformers", "CLIPTextModel"],
        "tokenizer": ["transformers", "CLIPTokenizer"],
        "unet": ["diffusers", "UNet2DConditionModel"],
        "vae": ["diffusers", "AutoencoderKL"],
    }
    add(INPAINTING, "model_index.json", index)
    return files


@contextmanager
def downloaded(cache_folder):
    """Inside this, the tiny stand-ins have come through the real download, and `pretrained` means them."""
    with Hub(published()) as hub, hub.in_use(cache_folder):
        downloads.download("pretrained")
        downloads.download("baseline")
        yield hub
