import numpy as np
import pytest
import torch

from paintflow_core.training.base import load_base
from paintflow_core.training.batches import Views, batches, view_numbers
from paintflow_core.training.objective import Objective
from paintflow_core.training.views import view
from tests.training import small


@pytest.fixture(scope="module")
def networks(base):
    networks = load_base(str(base), 4)
    networks.denoiser.unet.register_to_config(sample_size=4)
    return networks


def batch_of(networks, config, numbers):
    views = Views([small.sample(seed) for seed in range(3)], config, networks)
    return next(batches(views, [np.array(numbers)], networks, lambda seconds: None))


def test_the_loss_is_equation_2_by_diffusers_own_unet(networks, base):
    config = small.config(base, drop_reference=0, drop_sketch=0)
    objective, batch = Objective(networks, config), batch_of(networks, config, [0, 1])
    draws = objective.draw(step=0, count=2)
    signal = networks.scheduler.alphas_cumprod[draws.timesteps].view(2, 1, 1, 1)
    noisy = signal.sqrt() * batch.latents + (1 - signal).sqrt() * draws.noise
    mask, sketch = (layer.view(2, 1, 4, 8, 4, 8).any(5).any(3) for layer in (batch.mask, batch.sketch))
    joined = torch.cat([noisy, mask, batch.masked_latents, sketch], dim=1)
    # At the start W_ref is a copy of the text's W, so the stock U-Net given c_ref is ε_θ with text off.
    predicted = networks.denoiser.unet(joined, draws.timesteps, networks.denoiser.extractor(batch.features)).sample
    loss = objective.loss(networks.denoiser, batch, draws)
    torch.testing.assert_close(loss, (draws.noise - predicted).square().mean())
    loss.backward()
    assert all(weight.grad is not None for weight in networks.denoiser.extractor.parameters())


def test_conditions_are_dropped_independently_at_their_rates(networks, base):
    config = small.config(base, drop_reference=0.2, drop_sketch=0.5)
    objective = Objective(networks, config)
    draws = objective.draw(step=0, count=5000)
    dropped = [~draws.keep_reference, ~draws.keep_sketch, ~(draws.keep_reference | draws.keep_sketch)]
    assert [float(each.float().mean()) for each in dropped] == pytest.approx([0.2, 0.5, 0.1], abs=0.02)

    batch, keep = batch_of(networks, config, [0, 1]), torch.tensor([True, False])
    joined, _, features = objective.inputs(batch, draws.part(slice(2))._replace(keep_reference=keep, keep_sketch=~keep))
    assert features[0].equal(batch.features[0]) and features[1].equal(objective.no_reference[0])
    assert not joined[0, 9].any() and joined[1, 9].any()


@pytest.mark.parametrize("emphasis", [0, 0.5])
def test_timesteps_are_uniform_unless_noise_is_emphasised(networks, base, emphasis):
    steps = Objective(networks, small.config(base, noise_emphasis=emphasis)).draw(0, 20_000).timesteps
    assert (steps.min(), steps.max()) == (0, 999)
    chances = (networks.scheduler.alphas_cumprod**-emphasis).view(4, 250).sum(1)
    torch.testing.assert_close((steps // 250).bincount() / 20_000, chances / chances.sum(), atol=0.01, rtol=0)


def test_every_epoch_shows_each_sample_once_in_a_new_order_and_view(base):
    numbers = np.concatenate([view_numbers(step, 10, small.config(base)) for step in range(5)])
    assert sorted(numbers[:10]) == list(range(10)) and sorted(numbers[10:]) == list(range(10, 20))
    assert list(numbers[:10]) != list(numbers[10:] - 10)


def test_the_cache_holds_what_the_loader_gives(networks, base):
    loaded, cached = (batch_of(networks, small.config(base, cached_views=count), [4, 0]) for count in (0, 2))
    torch.testing.assert_close(cached, loaded, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_a_view_keeps_the_pair_aligned_and_varies_the_reference(base, seed):
    sample, config = small.sample(seed, 64), small.config(base, loose_mask=1)
    shown = view(sample, config, 16, seed)
    subject = shown["oil"][0] > 150
    assert shown["mask"][0][subject].all() and shown["mask"].sum() > sample.mask.sum()
    assert shown["sketch"].any() and subject[shown["sketch"][0]].all()
    assert shown["context"].equal(shown["oil"])
    assert view(sample, small.config(base, context="photo"), 16, seed)["context"][:, 0, 0].tolist() == [128] * 3
    assert shown["reference"][:, 8, 8].argmax() == 0
    assert not shown["reference"].equal(view(sample, config, 16, seed + 100)["reference"])
