"""Each of the paper's formulas against a direct NumPy version."""

import math

import numpy as np
import pytest
import torch

from paintflow_core.diffusion.attention import adain, attend, fuse
from paintflow_core.diffusion.conditions import join_channels, patch_features
from paintflow_core.diffusion.denoiser import Denoiser, text_memory
from paintflow_core.diffusion.sampler import guide
from paintflow_core.diffusion.unet import _convolve, cross_attentions
from tests.diffusion.standins import Maker


@pytest.fixture(scope="module")
def networks():
    make = Maker()
    return make.networks(make.unet())


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(math.prod(shape)))


def assert_close(ours, expected):
    np.testing.assert_allclose(ours.numpy(), expected, atol=2e-5, rtol=1e-4)


def linear(layer, x):
    return np.asarray(x) @ layer.weight.numpy().T + (0 if layer.bias is None else layer.bias.numpy())


def normed(layer, x):
    x = np.asarray(x)
    standard = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + layer.eps)
    return standard * layer.weight.numpy() + layer.bias.numpy()


def attention(q, k, v, heads):
    outputs = []
    for queries, keys, values in zip(*(np.split(np.asarray(x), heads, axis=-1) for x in (q, k, v)), strict=True):
        weights = np.exp(queries @ keys.swapaxes(1, 2) / np.sqrt(keys.shape[-1]))
        outputs.append(weights / weights.sum(-1, keepdims=True) @ values)
    return np.concatenate(outputs, axis=-1)


def aligned(x, y):
    x, y = np.asarray(x), np.asarray(y)
    return y.std(1, keepdims=True) * (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True) + y.mean(1, keepdims=True)


def test_eq1_joins_mask_and_sketch_as_channels_and_loses_no_thin_line():
    noisy, masked = noise(2, 4, 3, 5), noise(2, 4, 3, 5) + 1
    mask, sketch = (noise(2, 1, 24, 40) > 2.4).float(), (noise(2, 1, 24, 40) < -2.4).float()
    small = [layer.numpy().reshape(2, 1, 3, 8, 5, 8).max(axis=(3, 5)) for layer in (mask, sketch)]
    assert_close(join_channels(noisy, mask, masked, sketch), np.concatenate([noisy, small[0], masked, small[1]], 1))


def test_eq3_is_a_mapper_on_eight_head_attention_over_the_penultimate_layer(networks):
    pixels, extractor, vision = noise(2, 3, 32, 32), networks.denoiser.extractor, networks.image_encoder.vision_model
    penultimate = vision.pre_layrnorm(vision.embeddings(pixels))
    for layer in vision.encoder.layers[:-1]:
        penultimate = layer(penultimate, None)
    features = normed(extractor.norm, penultimate)
    queries = linear(extractor.to_q, extractor.queries)
    gathered = attention(queries, linear(extractor.to_k, features), linear(extractor.to_v, features), heads=8)
    hidden = linear(extractor.mapper[0], linear(extractor.to_out, gathered))
    hidden = hidden * (1 + np.vectorize(math.erf)(hidden / math.sqrt(2))) / 2
    expected = normed(extractor.mapper[3], linear(extractor.mapper[2], hidden))
    assert expected.shape == (2, 16, 32)
    assert_close(extractor(patch_features(networks.image_encoder, pixels)), expected)


@pytest.mark.parametrize("strength", [0, 0.3, 1])
def test_eq4_and_eq6_in_every_cross_attention_layer(networks, strength):
    denoiser, reference, style, text = networks.denoiser, noise(2, 16, 32), 2 * noise(1, 48, 32) + 1, noise(2, 77, 32)
    pictures, words = denoiser.reference_memory(reference, 0.6, style, strength), text_memory(denoiser.unet, text, 1.7)
    layers = cross_attentions(denoiser.unet)
    assert len(layers) == sum(".attn2." in name for name in denoiser.unet.attn_processors) == 7
    for layer, *projections in zip(layers, denoiser.reference_keys, denoiser.reference_values, strict=True):
        queries = noise(1, 9, layer.to_q.out_features)
        keys, values = (
            (1 - strength) * linear(w, reference) + strength * aligned(linear(w, reference), linear(w, style))
            for w in projections
        )
        expected = 0.6 * attention(queries, keys, values, layer.heads)
        expected += 1.7 * attention(queries, linear(layer.to_k, text), linear(layer.to_v, text), layer.heads)
        assert_close(fuse(queries, pictures[layer] + words[layer], layer.heads), expected)


def test_eq5_is_scaled_dot_product_attention():
    queries, keys, values = noise(2, 5, 24), noise(2, 7, 24), noise(2, 7, 24).flip(1)
    assert_close(attend(queries, keys, values, 3), attention(queries, keys, values, 3))


def test_eq7_gives_each_channel_the_styles_mean_and_spread():
    content, style = noise(2, 16, 6), 3 * noise(2, 40, 6) - 2
    assert_close(adain(content, style), aligned(content, style))
    assert_close(adain(torch.ones(2, 1, 6), style), style.numpy().mean(1, keepdims=True))


def test_eq9_weighs_the_conditional_branch_against_the_unconditional():
    both = noise(2, 4, 3, 3)
    assert_close(guide(both, 3.0), 3 * both[1:].numpy() + (1 - 3) * both[:1].numpy())


@pytest.mark.parametrize("checkpointed", [False, True])
def test_training_starts_as_the_base_and_reaches_every_weight_but_the_texts(checkpointed):
    unet, joined, timesteps, features = Maker().unet(), noise(2, 10, 8, 8), torch.tensor([10, 700]), noise(2, 17, 48)
    denoiser = Denoiser.from_inpainting(Maker().unet(), 48)
    if checkpointed:
        denoiser.unet.enable_gradient_checkpointing()
    predicted = denoiser(joined, timesteps, features)
    with torch.no_grad():
        assert_close(predicted.detach(), unet(joined[:, :9], timesteps, denoiser.extractor(features)).sample.numpy())
    predicted.square().mean().backward()
    untouched = {name for name, weight in denoiser.named_parameters() if weight.grad is None}
    assert untouched == {
        name for name, _ in denoiser.named_parameters() if "attn2.to_k" in name or "attn2.to_v" in name
    }
    assert denoiser.unet.conv_in.weight.grad[:, 9].abs().min() > 0


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_deep_convolution_as_a_matrix_product_is_the_same_convolution(layout):
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(24, 96, 3, padding=1).to(memory_format=layout)
    features = torch.randn(2, 24, 3, 5).contiguous(memory_format=layout)
    with torch.no_grad():
        torch.testing.assert_close(_convolve(layer, features), layer(features))
