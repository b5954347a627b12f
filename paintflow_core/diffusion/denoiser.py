"""The paper's ε_θ: a U-Net, the semantic extractor of Eq. 3, and the reference's projections of Eq. 6."""

from __future__ import annotations

from functools import partial

import torch
from torch import Tensor, nn

from paintflow_core.diffusion.attention import attend, restyle, weighted
from paintflow_core.diffusion.unet import Memory, Network, ascend, cross_attentions, descend, embed_time

QUERIES = 16
HEADS = 8


class SemanticExtractor(nn.Module):
    """Eq. 3 after E_clip: learnable queries attend to CLIP's patch features, and a two-layer mapper follows."""

    def __init__(self, feature_width: int, token_width: int, queries: int = QUERIES) -> None:
        super().__init__()
        self.queries = nn.Parameter(torch.randn(1, queries, feature_width))
        self.norm = nn.LayerNorm(feature_width)
        self.to_q, self.to_k, self.to_v, self.to_out = (nn.Linear(feature_width, feature_width) for _ in range(4))
        self.mapper = nn.Sequential(
            nn.Linear(feature_width, feature_width),
            nn.GELU(),
            nn.Linear(feature_width, token_width),
            nn.LayerNorm(token_width),
        )

    def forward(self, features: Tensor) -> Tensor:
        """(batch, patches, feature width) to c_ref, (batch, queries, token width)."""
        features, queries = self.norm(features), self.queries.expand(len(features), -1, -1)
        gathered = attend(self.to_q(queries), self.to_k(features), self.to_v(features), HEADS)
        return self.mapper(self.to_out(gathered))


class Denoiser(nn.Module):
    """Everything that Eq. 2 trains. `unet` stays a plain diffusers U-Net; the reference's weights lie beside it."""

    def __init__(self, unet: Network, extractor: nn.Module) -> None:
        super().__init__()
        self.unet = unet
        self.extractor = extractor
        shapes = [(layer.to_k.in_features, layer.to_k.out_features) for layer in cross_attentions(unet)]
        self.reference_keys = nn.ModuleList(nn.Linear(*shape, bias=False) for shape in shapes)
        self.reference_values = nn.ModuleList(nn.Linear(*shape, bias=False) for shape in shapes)

    @classmethod
    def from_inpainting(cls, unet: Network, feature_width: int, queries: int = QUERIES) -> Denoiser:
        """The paper's architecture, ready to train, made out of a text-conditioned inpainting U-Net.

        The sketch's new channel starts at zero, and the reference's projections as copies of the text's. The
        text's own are frozen: text is off in training, and Eq. 4 uses the base model's.
        """
        first = unet.conv_in
        first.weight = nn.Parameter(torch.cat([first.weight, torch.zeros_like(first.weight[:, :1])], dim=1).detach())
        first.in_channels += 1
        unet.register_to_config(in_channels=first.in_channels)
        denoiser = cls(unet, SemanticExtractor(feature_width, unet.config.cross_attention_dim, queries))
        denoiser.requires_grad_(True)
        for index, layer in enumerate(cross_attentions(unet)):
            denoiser.reference_keys[index].load_state_dict(layer.to_k.requires_grad_(False).state_dict())
            denoiser.reference_values[index].load_state_dict(layer.to_v.requires_grad_(False).state_dict())
        return denoiser

    def reference_memory(
        self, reference: Tensor, scale: float = 1, style: Tensor | None = None, strength: float | Tensor = 1
    ) -> Memory:
        """Eq. 4's first term for every layer, from c_ref and, if there is one, c_style."""
        layers = zip(cross_attentions(self.unet), self.reference_keys, self.reference_values, strict=True)
        projected = partial(restyle, reference=reference, style=style, strength=strength)
        return {layer: [weighted(projected(keys), projected(values), scale)] for layer, keys, values in layers}

    def forward(self, joined: Tensor, timesteps: Tensor, features: Tensor) -> Tensor:
        """Eq. 2's ε_θ(z'_t, t, c_ref), with text off: from `join_channels`, (batch,) steps and `patch_features`."""
        memory = self.reference_memory(self.extractor(features))
        time = embed_time(self.unet, timesteps, joined.dtype)
        return ascend(self.unet, descend(self.unet, self.unet.conv_in(joined), time, memory), time, memory)


def text_memory(network: Network, text: Tensor, weight: float = 1) -> Memory:
    """Eq. 4's second term for every layer of a U-Net or a ControlNet, from c_t and λ."""
    return {layer: [weighted(layer.to_k(text), layer.to_v(text), weight)] for layer in cross_attentions(network)}
