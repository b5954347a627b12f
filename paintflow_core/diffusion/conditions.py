"""From pictures and words to what the U-Net takes. Training and painting share every function here.

Pictures are (batch, 3, height, width) in [-1, 1]. Masks and sketches are (batch, 1, height, width) in {0, 1},
with 1 where to repaint and on a line.
"""

from collections.abc import Sequence

import numpy as np
import torch
from diffusers.utils.torch_utils import randn_tensor
from PIL import Image
from torch import Tensor
from torch.nn import functional

from paintflow_core.diffusion.unet import Network

CLIP_MEAN = np.array([0.48145466, 0.4578275, 0.40821073], np.float32)
CLIP_SPREAD = np.array([0.26862954, 0.26130258, 0.27577711], np.float32)
CLIP_GREY = tuple(round(255 * float(level)) for level in CLIP_MEAN)


def to_latents(vae: Network, pictures: Tensor, generator: torch.Generator | None = None) -> Tensor:
    encoded = vae.encode(pictures)
    if "latents" in encoded:  # AutoencoderTiny has no posterior
        return encoded.latents * vae.config.scaling_factor
    mean, spread = encoded.latent_dist.mean, encoded.latent_dist.std
    noise = randn_tensor(mean.shape, generator, mean.device, torch.float32)  # the same draw in any precision
    return (mean + spread * noise.to(mean.dtype)) * vae.config.scaling_factor


def to_pictures(vae: Network, latents: Tensor) -> Tensor:
    return vae.decode(latents / vae.config.scaling_factor).sample


def masked(pictures: Tensor, mask: Tensor) -> Tensor:
    """The paper's (1 - m) ⊙ x. The hole is mid grey, as the inpainting U-Net learnt it."""
    return pictures * (1 - mask)


def join_channels(noisy: Tensor, mask: Tensor, masked_latents: Tensor, sketch: Tensor | None = None) -> Tensor:
    """Eq. 1: Concat(z_t, Resize(mask), Resize(sketch)), with the masked picture's latents before the sketch.

    Without `sketch` these are the inpainting U-Net's own channels.
    """
    return torch.cat([noisy, fixed_channels(mask, masked_latents, sketch).to(noisy.dtype)], dim=1)


def fixed_channels(mask: Tensor, masked_latents: Tensor, sketch: Tensor | None = None) -> Tensor:
    """Eq. 1 after z_t. Resize is a max-pool, so that a line or a mask one pixel wide survives."""

    def resized(layer: Tensor) -> Tensor:
        return functional.max_pool2d(layer, layer.shape[-1] // masked_latents.shape[-1])

    return torch.cat([resized(mask), masked_latents, *([] if sketch is None else [resized(sketch)])], dim=1)


def clip_pixels(picture: Image.Image, side: int) -> Tensor:
    """All of `picture` as CLIP's (3, side, side) input, where CLIP's own centre crop would lose its ends.

    A cut-out keeps its proportions, on the grey that is zero after normalising. All zeros means no reference, so
    guidance does not paint that background. An opaque picture is squeezed square, as in the paper.
    """
    if picture.mode == "RGBA" and picture.getchannel("A").getextrema() != (255, 255):
        subject = picture.crop(picture.getbbox())
        size = [max(1, round(side * length / max(subject.size))) for length in subject.size]
        subject = subject.resize((size[0], size[1]), Image.Resampling.BICUBIC)
        picture = Image.new("RGB", (side, side), CLIP_GREY)
        picture.paste(subject, ((side - subject.width) // 2, (side - subject.height) // 2), subject)
    levels = np.asarray(picture.convert("RGB").resize((side, side), Image.Resampling.BICUBIC), np.float32) / 255
    return torch.from_numpy((levels - CLIP_MEAN) / CLIP_SPREAD).permute(2, 0, 1)


def patch_features(image_encoder: Network, pixels: Tensor) -> Tensor:
    """Eq. 3's E_clip: the penultimate layer's features of the class token and of every patch."""
    return image_encoder(pixel_values=pixels, output_hidden_states=True).hidden_states[-2]


def token_chunks(tokenizer: Network, prompts: Sequence[str], positions: int) -> Tensor:
    """(prompts, chunks, positions) token ids: as many chunks as the longest prompt needs, so that none is cut."""
    room = positions - 2
    spelt = tokenizer(list(prompts), add_special_tokens=False, split_special_tokens=True, verbose=False).input_ids
    starts = range(0, max(1, *map(len, spelt)), room)

    def chunk(ids: list[int]) -> list[int]:
        return [tokenizer.bos_token_id, *ids, tokenizer.eos_token_id] + [tokenizer.pad_token_id] * (room - len(ids))

    return torch.tensor([[chunk(ids[start : start + room]) for start in starts] for ids in spelt])


def text_features(text_encoder: Network, chunks: Tensor) -> Tensor:
    """Eq. 4's c_t: each of `token_chunks` encoded alone, then joined end to end."""
    features = text_encoder(input_ids=chunks.flatten(0, 1)).last_hidden_state
    return features.unflatten(0, chunks.shape[:2]).flatten(1, 2)
