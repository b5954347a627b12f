"""Eq. 4-7: how the prompt, the reference and the canvas's style reach every cross-attention layer.

Tokens are (batch, tokens, channels) throughout.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

VARIANCE_FLOOR = 1e-6


class Term(NamedTuple):
    """One term of Eq. 4's sum, for one layer. It is the same at every step, so it is worked out once."""

    keys: Tensor
    values: Tensor


def attend(queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
    """Eq. 5: softmax(QKᵀ / √d) V, for each head."""
    split = (tokens.unflatten(-1, (heads, -1)).transpose(1, 2) for tokens in (queries, keys, values))
    return functional.scaled_dot_product_attention(*split).transpose(1, 2).flatten(2)


def weighted(keys: Tensor, values: Tensor, weight: float) -> Term:
    """Eq. 4's λ Attn(Q, K, V) is Attn(Q, K, λV), so a weight costs nothing in the loop."""
    return Term(keys, values * weight)


def fuse(queries: Tensor, terms: list[Term], heads: int) -> Tensor:
    """Eq. 4: reference attention plus λ times text attention, each with a softmax of its own.

    Queries with a batch of one are shared by all the guidance branches in `terms`.
    """
    if not terms:
        return torch.zeros_like(queries)
    queries = queries.expand(len(terms[0].keys), -1, -1).contiguous()
    first, *others = (attend(queries, *term, heads) for term in terms)
    return sum(others, first)


def adain(content: Tensor, style: Tensor) -> Tensor:
    """Eq. 7: σ(y) (x - μ(x)) / σ(x) + μ(y). The statistics run over tokens, for each channel."""
    variance, mean = torch.var_mean(content.float(), dim=1, keepdim=True, correction=0)
    style_variance, style_mean = torch.var_mean(style.float(), dim=1, keepdim=True, correction=0)
    spread = ((style_variance + VARIANCE_FLOOR) / (variance + VARIANCE_FLOOR)).sqrt()
    return (spread * (content - mean) + style_mean).to(content.dtype)


def restyle(projection: torch.nn.Module, reference: Tensor, style: Tensor | None, strength: float | Tensor) -> Tensor:
    """Eq. 6: AdaIN(W c_ref, W c_style), for the keys' W or the values'. At strength 0 it is W c_ref."""
    projected = projection(reference)
    if style is None:
        return projected
    return projected + strength * (adain(projected, projection(style)) - projected)
