"""Trains the miniature's stand-ins for the VAE, CLIP and Stable Diffusion inpainting.

python weights/miniature_base.py DATASET OUT
"""

import json
import math
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from diffusers import AutoencoderTiny, DDIMScheduler, UNet2DConditionModel
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import default_collate
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer, CLIPVisionConfig, CLIPVisionModelWithProjection

from paintflow_core.dataset.shards import Split
from paintflow_core.diffusion.conditions import join_channels, masked, text_features, to_latents, token_chunks
from paintflow_core.training.config import read_config
from paintflow_core.training.objective import timestep_bounds
from paintflow_core.training.views import view

BATCH, WIDTH, POSITIONS, REFERENCE_SIDE = 32, 64, 12, 32
OPPONENTS = torch.tensor([[0.4, 0.4, 0.4], [0.9, 0, -0.9], [-0.8, 1.6, -0.8]])  # light, red-blue, green-purple
CONFIG = read_config("miniature")
SCHEDULER = DDIMScheduler(
    beta_start=0.00085,
    beta_end=0.012,
    beta_schedule="scaled_linear",
    steps_offset=1,
    clip_sample=False,
    set_alpha_to_one=False,
)


def fit(loss: Callable[[], Tensor], networks: list[nn.Module], steps: int, rate: float) -> None:
    weights = list(nn.ModuleList(networks).parameters())
    optimiser = torch.optim.AdamW(weights, betas=(0.9, 0.99), fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * min(1, (step + 1) / 100) * (1 + math.cos(math.pi * step / steps)) / 2
        value = loss()
        value.backward()
        nn.utils.clip_grad_norm_(weights, 1)
        optimiser.step()
        optimiser.zero_grad()
    print(f"{type(networks[0]).__name__}: loss {value.item():.3f} after {steps} steps", flush=True)


def pick(*tensors: Tensor, count: int = BATCH) -> list[Tensor]:
    rows = torch.randint(len(tensors[0]), (count,))
    return [tensor[rows] for tensor in tensors]


@torch.no_grad()
def start_as_thumbnail(vae: AutoencoderTiny) -> None:
    """Makes three latent channels a small copy of the picture. From a random start it learns only light and shade."""
    alone, halving, doubling = (torch.outer(k, k) for k in torch.tensor([[0, 1, 0], [0, 0.5, 0.5], [0.25, 0.5, 0.25]]))
    same, zero = torch.eye(3), torch.zeros(3)
    down = [(same, alone, zero), *[(same, halving, zero)] * 2, (2 * OPPONENTS, alone, -OPPONENTS.sum(1))]
    up = [(OPPONENTS.inverse() / 2, alone, zero + 0.5), *[(same, doubling, zero)] * 2, (same, alone, zero)]
    layers = [*vae.encoder.layers, *vae.decoder.layers]
    for conv, (mix, kernel, bias) in zip([c for c in layers if isinstance(c, nn.Conv2d)], down + up, strict=True):
        conv.weight[:3] = 0
        conv.weight[:3, :3] = mix[..., None, None] * kernel
        if conv.bias is not None:
            conv.bias[:3] = bias
    for block in filter(lambda layer: hasattr(layer, "conv"), layers):
        block.conv[-1].weight[:3], block.conv[-1].bias[:3] = 0, 0


def train_autoencoder(data: dict[str, Tensor], out: Path) -> None:
    vae = AutoencoderTiny(
        encoder_block_out_channels=(16, 16, 16),
        decoder_block_out_channels=(16, 16, 16),
        num_encoder_blocks=(1, 2, 2),
        num_decoder_blocks=(2, 2, 1),
    )
    start_as_thumbnail(vae)

    def loss() -> Tensor:
        oil, mask = pick(data["oil"], data["mask"], count=4)
        pictures = masked(oil / 127.5 - 1, mask * (torch.rand(len(oil), 1, 1, 1) < 0.15).float())
        latents = vae.encode(pictures).latents
        copies = vae.decode(latents + 0.03 * torch.randn_like(latents)).sample
        value = 2 * (copies - pictures).abs().mean() + 0.01 * latents.square().mean()
        for axis in (2, 3):  # slopes, and how steep they are nearby, keep the brushwork from blurring away
            ours, theirs = copies.diff(dim=axis), pictures.diff(dim=axis)
            value += (ours - theirs).abs().mean() + functional.avg_pool2d(ours.abs() - theirs.abs(), 4).abs().mean()
        return value

    fit(loss, [vae], 1100, 1.5e-3)
    with torch.no_grad():
        latents = vae.encode(pick(data["oil"])[0] / 127.5 - 1).latents
    vae.register_to_config(scaling_factor=round(1 / float(latents.square().mean().sqrt()), 4))
    vae.save_pretrained(out / "vae")


def train_clip(data: dict[str, Tensor], prompts: list[str], out: Path) -> None:
    letters = [chr(code) for code in range(33, 127)]
    learnt = CLIPTokenizer().train_new_from_iterator(prompts, 1200, initial_alphabet=letters)
    model = json.loads(learnt.backend_tokenizer.to_str())["model"]
    words = dict.fromkeys([*model["vocab"], *(f"{letter}</w>" for letter in letters)])
    vocabulary = {word: number for number, word in enumerate(words)}
    tokenizer = CLIPTokenizer(vocabulary, [tuple(pair) for pair in model["merges"]], model_max_length=POSITIONS)
    shape = {"hidden_size": WIDTH, "intermediate_size": 2 * WIDTH, "num_attention_heads": 4, "projection_dim": WIDTH}
    ids = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("bos", "eos", "pad")}
    text = CLIPTextModel(
        CLIPTextConfig(
            vocab_size=len(tokenizer), max_position_embeddings=POSITIONS, num_hidden_layers=2, **shape, **ids
        )
    )
    image = CLIPVisionModelWithProjection(
        CLIPVisionConfig(image_size=REFERENCE_SIDE, patch_size=8, num_hidden_layers=3, **shape)
    )
    tokens = token_chunks(tokenizer, prompts, POSITIONS)[:, 0]

    def loss() -> Tensor:
        pixels, words = pick(data["reference"], tokens, count=64)
        seen, said = image(pixel_values=pixels).image_embeds, text(input_ids=words).pooler_output
        likeness = 15 * functional.normalize(seen) @ functional.normalize(said).T
        pairs = torch.arange(len(words))
        return functional.cross_entropy(likeness, pairs) + functional.cross_entropy(likeness.T, pairs)

    fit(loss, [text, image], 160, 1e-3)
    for name, part in (("tokenizer", tokenizer), ("text_encoder", text), ("image_encoder", image)):
        part.save_pretrained(out / name)


def train_unet(data: dict[str, Tensor], prompts: list[str], out: Path) -> None:
    vae = AutoencoderTiny.from_pretrained(out / "vae")
    text_encoder = CLIPTextModel.from_pretrained(out / "text_encoder")
    tokens = token_chunks(CLIPTokenizer.from_pretrained(out / "tokenizer"), ["", *prompts], POSITIONS)[:, :1]
    with torch.no_grad():
        texts = text_features(text_encoder, tokens)
        pictures = data["oil"] / 127.5 - 1
        latents, contexts = (
            torch.cat([to_latents(vae, part) for part in whole.split(BATCH)])
            for whole in (pictures, masked(pictures, data["mask"].float()))
        )
    unet = UNet2DConditionModel(
        sample_size=latents.shape[-1],
        in_channels=9,
        block_out_channels=(32, 48, 64),
        layers_per_block=1,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
        cross_attention_dim=WIDTH,
        attention_head_dim=4,
        norm_num_groups=16,
    )
    bounds = timestep_bounds(SCHEDULER, CONFIG.noise_emphasis)

    def loss() -> Tensor:
        clean, context, mask, text = pick(latents, contexts, data["mask"], texts[1:])
        noise, steps = torch.randn_like(clean), torch.searchsorted(bounds, torch.rand(BATCH))
        text = torch.where(torch.rand(BATCH, 1, 1) < 0.1, texts[0], text)
        joined = join_channels(SCHEDULER.add_noise(clean, noise, steps), mask.float(), context)
        return functional.mse_loss(unet(joined, steps, text).sample, noise)

    fit(loss, [unet], 940, 2e-3)
    SCHEDULER.save_pretrained(out / "scheduler")
    unet.save_pretrained(out / "unet")


def main(dataset: Path, out: Path) -> None:
    torch.manual_seed(0)
    samples = Split(dataset)
    data = default_collate([view(sample, CONFIG, REFERENCE_SIDE, seed) for seed, sample in enumerate(samples)])
    train_autoencoder(data, out)
    train_clip(data, samples.column("prompt"), out)
    train_unet(data, samples.column("prompt"), out)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
