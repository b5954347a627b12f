"""One pass through a Stable Diffusion U-Net or ControlNet, over diffusers' own layers.

diffusers' `forward` projects the prompt again at every step and runs both guidance branches from the first
layer. Here keys and values come ready-made, and a batch of one stays one until the first cross-attention,
where the branches part. The networks are never altered, so nothing from one edit can reach the next.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from paintflow_core.diffusion.attention import Term, attend, fuse

Network = Any  # a diffusers model or one of its blocks
Memory = dict[torch.nn.Module, list[Term]]  # what each cross-attention layer attends to


def cross_attentions(network: Network) -> list[Network]:
    """Down, up, then middle: the order in which IP-Adapter numbers its layers."""
    return [layer for name, layer in network.named_modules() if name.endswith(".attn2")]


def embed_time(network: Network, timesteps: Tensor, dtype: torch.dtype) -> Tensor:
    return functional.silu(network.time_embedding(network.time_proj(timesteps).to(dtype)))


def descend(network: Network, features: Tensor, time: Tensor, memory: Memory) -> list[Tensor]:
    """From the input convolution's output to every skip connection, and last the middle block's output."""
    skips = [features]
    for stage in network.down_blocks:
        for index in range(len(stage.resnets)):
            skips.append(_layer(stage, index, skips[-1], time, memory))
        for downsample in stage.downsamplers or ():
            skips.append(downsample(skips[-1]))
    middle = _layer(network.mid_block, 0, skips[-1], time, memory)
    return [*skips, _layer(network.mid_block, 1, middle, time, memory)]


def ascend(unet: Network, skips: list[Tensor], time: Tensor, memory: Memory) -> Tensor:
    """From what `descend` gave to the predicted noise."""
    *skips, features = skips
    for stage in unet.up_blocks:
        for index in range(len(stage.resnets)):
            features = torch.cat([features, skips.pop().expand(len(features), -1, -1, -1)], dim=1)
            features = _layer(stage, index, features, time, memory)
        for upsample in stage.upsamplers or ():
            features = upsample(features)
    return unet.conv_out(functional.silu(unet.conv_norm_out(features)))


def control(controlnet: Network, latents: Tensor, timesteps: Tensor, hint: Tensor, memory: Memory) -> list[Tensor]:
    """ControlNet's addition to each of the U-Net's skips. `hint` is already through its hint encoder."""
    time = embed_time(controlnet, timesteps, latents.dtype)
    skips = descend(controlnet, controlnet.conv_in(latents) + hint, time, memory)
    outputs = [*controlnet.controlnet_down_blocks, controlnet.controlnet_mid_block]
    return [output(skip) for output, skip in zip(outputs, skips, strict=True)]


def _layer(stage: Network, index: int, features: Tensor, time: Tensor, memory: Memory) -> Tensor:
    features = _run(stage, _resnet, stage.resnets[index], features, time)
    if index < len(getattr(stage, "attentions", ())):
        features = _run(stage, _transformer, stage.attentions[index], features, memory)
    return features


def _run(stage: Network, layer: Callable[..., Tensor], *inputs: Any) -> Tensor:
    if stage.gradient_checkpointing and torch.is_grad_enabled():
        return checkpoint(layer, *inputs, use_reentrant=False)
    return layer(*inputs)


def _resnet(block: Network, features: Tensor, time: Tensor) -> Tensor:
    change = _convolve(block.conv1, functional.silu(block.norm1(features)))
    change = change + block.time_emb_proj(time)[:, :, None, None]
    change = _convolve(block.conv2, block.dropout(functional.silu(block.norm2(change))))
    return change + (features if block.conv_shortcut is None else block.conv_shortcut(features))


def _convolve(layer: Network, features: Tensor) -> Tensor:
    """A 3x3 convolution. On a CPU torch copies the weights at each call, which deep down costs more than the sums.

    There the patches are copied instead, and the convolution is one matrix product.
    """
    if not features.is_cpu or torch.is_grad_enabled() or features[:, 0].numel() > layer.out_channels / 2:
        return layer(features)
    patches = functional.pad(features, (1, 1, 1, 1)).unfold(2, 3, 1).unfold(3, 3, 1).permute(0, 2, 3, 4, 5, 1)
    weight = layer.weight.permute(0, 2, 3, 1).flatten(1)
    return functional.linear(patches.flatten(3), weight, layer.bias).permute(0, 3, 1, 2)


def _transformer(model: Network, features: Tensor, memory: Memory) -> Tensor:
    tokens = model.proj_in(model.norm(features)).permute(0, 2, 3, 1).flatten(1, 2)
    for block in model.transformer_blocks:
        own, cross, seen = block.attn1, block.attn2, block.norm1(tokens)
        tokens = tokens + own.to_out[0](attend(own.to_q(seen), own.to_k(seen), own.to_v(seen), own.heads))
        tokens = tokens + cross.to_out[0](fuse(cross.to_q(block.norm2(tokens)), memory[cross], cross.heads))
        tokens = tokens + block.ff(block.norm3(tokens))
    return features + model.proj_out(tokens.unflatten(1, features.shape[2:]).permute(0, 3, 1, 2))
