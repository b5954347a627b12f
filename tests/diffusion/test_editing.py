"""Whole edits through `flow.paint`."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from diffusers.models.autoencoders.autoencoder_tiny import AutoencoderTinyOutput
from PIL import Image
from torch.nn import functional

from paintflow_core import Cancelled, Edit, PaintFlow, PaintFlowError, Settings, brush, diffusion, layin
from paintflow_core.diffusion import memory, sampler
from paintflow_core.diffusion.conditions import clip_pixels, patch_features
from paintflow_core.diffusion.defaults import OIL_WORDS
from paintflow_core.diffusion.model import Model
from paintflow_core.diffusion.pretrained import load_lora, load_pretrained
from paintflow_core.images import blank_canvas
from tests.diffusion.scenes import CANVAS, EDIT, SIZE, blotches, cut_out, marked, ring, varied

COLOURS = np.dstack([blotches(SIZE, 9), marked(SIZE, (70, 50, 100, 80)) * np.uint8(255)])
OTHER = {"prompt": "a red fox", "reference": cut_out(2), "sketch": marked(SIZE, (65, 60, 105, 62))}
WEIGHTS = {"prompt": "text_weight", "reference": "reference_scale", "sketch": "sketch_scale"}


def paint(model, edit=EDIT, canvas=CANVAS, **options):
    return PaintFlow("model", model).paint(canvas, edit, **options)


def pixels(model, edit=EDIT, **options):
    return np.asarray(paint(model, edit, **options).image).astype(int)


@contextmanager
def inputs_of(layer):
    """The first argument of each call."""
    seen = []
    with layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
        yield seen


class ExactAutoencoder(torch.nn.Module):
    """Folds each 8x8 block of pixels into channels, and unfolds it with a cast of colour."""

    config = SimpleNamespace(block_out_channels=[0] * 4, latent_channels=192, scaling_factor=100)

    def __init__(self, cast):
        super().__init__()
        self.cast = torch.tensor(cast).view(3, 1, 1) / 127.5

    def encode(self, pictures):
        return AutoencoderTinyOutput(functional.pixel_unshuffle(pictures, 8))

    def decode(self, latents):
        return SimpleNamespace(sample=functional.pixel_shuffle(latents, 8) + self.cast)


@pytest.mark.parametrize(
    ("box", "preset", "cast"),
    [
        ((1500, 300, 2200, 900), "paper", (0, 0, 0)),
        ((2840, 1500, 3000, 1700), "balanced", (8, -5, 4)),
        ((0, 100, 2000, 1500), "fast", (0, 0, 0)),
    ],
)
def test_an_oracle_puts_a_known_picture_in_its_place_on_a_large_canvas(pretrained, monkeypatch, box, preset, cast):
    """Red and green tell x and y, so the oracle learns from the context alone what part of the canvas it is shown."""
    size, spot = (3000, 1700), (box[2] - 90, (box[1] + box[3]) / 2, 60)

    def known(x, y):
        blue = 60 + 140 * np.clip((spot[2] - np.hypot(x - spot[0], y - spot[1])) / 30, 0, 1)
        return np.dstack(np.broadcast_arrays(20 + x / 14, 20 + y / 8, blue))

    def oracle(networks, conditions, latents, timestep):
        hole = conditions.channels[0, 0].repeat_interleave(8, 0).repeat_interleave(8, 1).numpy() > 0
        context = (functional.pixel_shuffle(conditions.channels[0, 1:] / 100, 8).numpy() + 1) * 127.5
        middle = np.pad(np.ones(np.subtract(hole.shape, 128), bool), 64)  # clear of any mirrored margin
        rows, columns = np.nonzero(~hole & middle) if (~hole & middle).sum() > 5000 else np.nonzero(~hole)
        x = np.polyval(np.polyfit(columns, (context[0, rows, columns] - 20) * 14, 1), np.arange(hole.shape[1]))
        y = np.polyval(np.polyfit(rows, (context[1, rows, columns] - 20) * 8, 1), np.arange(hole.shape[0]))
        target = torch.tensor(known(x[None], y[:, None]) / 127.5 - 1).float().permute(2, 0, 1)[None]
        signal = networks.scheduler.alphas_cumprod[int(timestep)]
        return (latents - signal.sqrt() * 100 * functional.pixel_unshuffle(target, 8)) / (1 - signal).sqrt()

    monkeypatch.setattr(sampler, "predict_noise", oracle)
    monkeypatch.setattr(type(pretrained.networks), "size", 512)
    model = Model(replace(pretrained.networks, vae=ExactAutoencoder(cast)), pretrained.place)
    truth = known(np.arange(size[0], dtype="f")[None], np.arange(size[1], dtype="f")[:, None]).round().astype(np.uint8)
    mask, canvas = marked(size, box), truth.copy()
    canvas[mask] = 255, 0, 255
    painted = np.asarray(
        paint(model, Edit(mask, prompt="a spot", settings=Settings(preset=preset, steps=3, brushwork=0)), canvas).image
    )
    assert np.abs(painted[mask].astype(np.int16) - truth[mask]).max() <= 7  # the spot, 2 px astray, would be 9 out
    assert np.array_equal(painted[~mask], canvas[~mask])


def test_each_condition_and_each_weight_changes_the_picture(model):
    first = pixels(model)
    edits = [replace(EDIT, **{name: value}) for name, value in OTHER.items()] + [replace(EDIT, seed=4)]
    edits += [varied(**{name: 0.15}) for name in (*WEIGHTS.values(), "style_strength")]
    edits += [varied(guidance=6), varied(negative_prompt="blue"), varied(preset="balanced")]
    for edit in edits:
        assert np.abs(pixels(model, edit) - first)[EDIT.mask].mean() > 0.2, edit
    assert np.array_equal(first[~EDIT.mask], CANVAS[~EDIT.mask])


@pytest.mark.parametrize("name", WEIGHTS)
def test_a_weight_of_zero_lets_nothing_of_its_input_through(model, name):
    edit = varied(replace(EDIT, colours=COLOURS), strength=0.6, style_strength=0, **{WEIGHTS[name]: 0})
    result = paint(model, edit)
    assert result.unused == (name,)
    assert result.image.tobytes() == paint(model, replace(edit, **{name: OTHER[name]})).image.tobytes()


def test_without_style_or_at_full_strength_no_brush_runs(model, monkeypatch):
    for stage in ("paint_in", "resurface"):
        monkeypatch.delattr(brush, stage)
    paint(model, varied(style_strength=0, strength=0.8, brushwork=None))
    monkeypatch.delattr(layin, "lay_in")
    assert paint(model, replace(EDIT, colours=COLOURS)).unused == ("colours",)


def test_by_default_pretrained_starts_from_the_painted_lay_in_and_ends_with_the_brush(pretrained, monkeypatch):
    laid, calls = blotches(SIZE, 8), []
    monkeypatch.setattr(brush, "paint_in", lambda region, *_: laid[region.box.slices])
    monkeypatch.setattr(brush, "resurface", lambda region, picture, *rest: calls.append(rest[:2]) or 255 - picture)
    with (
        inputs_of(pretrained.networks.vae.encoder) as encoded,
        inputs_of(pretrained.networks.denoiser.unet.conv_in) as steps,
    ):
        painted = pixels(pretrained, replace(EDIT, settings=Settings(preset="balanced", steps=5)))
    assert len(steps) == 4 and calls == [(0.3, 80 / 64)]
    np.testing.assert_allclose((encoded[0][0, :, 32, 32] + 1) * 127.5, laid[65, 85], atol=4)
    plain = pixels(pretrained, replace(EDIT, settings=Settings(preset="balanced", steps=5, brushwork=0)))
    assert np.array_equal(painted[EDIT.mask], 255 - plain[EDIT.mask])


@pytest.mark.parametrize(
    ("inputs", "strength", "steps"),
    [
        ({"prompt": "a fox"}, None, 5),
        ({"prompt": "a fox"}, 0.4, 2),
        ({"colours": COLOURS}, None, 4),
        ({}, None, 4),
    ],
)
def test_words_start_from_noise_and_colours_or_a_bare_mask_from_a_lay_in(pretrained, inputs, strength, steps):
    settings = Settings(preset="paper", steps=5, strength=strength, style_strength=0)
    with inputs_of(pretrained.networks.denoiser.unet.conv_in) as seen:
        paint(pretrained, Edit(EDIT.mask, settings=settings, **inputs))
    assert len(seen) == steps


def test_told_to_remove_something_it_does_not_paint_it(pretrained):
    bare = Edit(EDIT.mask, settings=Settings(steps=2, brushwork=0))
    assert np.array_equal(pixels(pretrained, replace(bare, prompt="remove the boat")), pixels(pretrained, bare))


def test_what_each_network_receives(pretrained):
    networks, size = pretrained.networks, (900, 600)
    wanted, other = marked((300, 200), (10, 30, 280, 70)), marked((300, 200), (60, 110, 250, 190))
    reference, subject = (
        Image.fromarray(np.dstack([blotches((300, 200), 21), shown * np.uint8(255)]))
        for shown in (wanted | other, wanted)
    )
    edit = replace(EDIT, mask=ring(size, (450, 300), 200), sketch=ring(size, (450, 300), 200), reference=reference)
    with (
        inputs_of(networks.controlnet.controlnet_cond_embedding) as hints,
        inputs_of(networks.vae.encoder) as pictures,
        inputs_of(networks.denoiser.unet.conv_in) as joined,
        inputs_of(networks.image_encoder.vision_model.embeddings) as references,
    ):
        paint(pretrained, varied(replace(edit, selection=(2, 20, 290, 80)), style_strength=0), blotches(size))
    hint, hole = hints[0][0], (pictures[0][0] == 0).all(dim=0)
    assert hint.shape == (3, 64, 64) and hint.unique().tolist() == [0, 1] and hint.mean() < 0.1  # white on black
    assert 100 < hole.sum() < 250  # a ring one pixel wide, in mid grey, at a tenth of its size
    assert torch.equal(joined[0][0, 4] > 0, hole.view(8, 8, 8, 8).any(dim=3).any(dim=1))
    assert (references[-1][0] - clip_pixels(subject, 32)).abs().mean() < 0.01


def test_a_trained_model_paints_with_the_function_that_training_fits(trained, monkeypatch):
    networks, steps, predict = trained.networks, [], sampler.predict_noise
    monkeypatch.setattr(sampler, "predict_noise", lambda *step: steps.append((*step, predict(*step))) or steps[-1][-1])
    with inputs_of(networks.denoiser.unet.conv_in) as joined:
        paint(trained, varied(replace(EDIT, prompt=""), style_strength=0, whole_picture=True))
    *_, timestep, noise = steps[0]
    assert joined[0].shape[1] == 10 and joined[0][0, 9].unique().tolist() == [0, 1]
    references = torch.stack([torch.zeros(3, 32, 32), clip_pixels(EDIT.reference, 32)])
    features = patch_features(networks.image_encoder, references)
    torch.testing.assert_close(noise, networks.denoiser(joined[0].expand(2, -1, -1, -1), timestep.expand(2), features))


def test_a_blank_canvas_is_painted_in_oils_from_the_painters_words(pretrained):
    embedding, tokenizer = pretrained.networks.text_encoder.get_input_embeddings(), pretrained.networks.tokenizer
    with inputs_of(embedding) as ids:
        result = paint(
            pretrained, Edit(prompt="a bay, as by turner", settings=Settings(brushwork=0)), blank_canvas((90, 70))
        )
    negative, positive = (
        tokenizer.decode(row, skip_special_tokens=True).replace(" ,", ",") for row in ids[0].view(2, -1)
    )
    assert positive == f"a bay, as by turner, {OIL_WORDS}" and "photograph" in negative
    assert result.patch.size == (90, 70) and np.asarray(result.patch).std() > 5
    with pytest.raises(PaintFlowError, match="nothing to paint from"):
        paint(pretrained, Edit(), blank_canvas((90, 70)))


def test_the_last_of_500_words_still_counts(model):
    first, second = (
        pixels(model, replace(EDIT, prompt="🎨 " + "a " * 500 + last)) for last in ("goose" * 9, "heron" * 9)
    )
    assert not np.array_equal(first, second)


def test_any_input_may_be_absent(model):
    for absent in (["prompt"], ["reference"], ["sketch"], list(OTHER)):
        for style in (0, 1):
            edit = replace(EDIT, **{name: "" if name == "prompt" else None for name in absent})
            result = paint(model, varied(edit, steps=1, style_strength=style))
            assert not result.unused and (np.asarray(result.image) != CANVAS).any(axis=2)[EDIT.mask].mean() > 0.9


def test_progress_rises_with_previews_that_differ_from_the_canvas_only_in_the_mask(pretrained):
    seen = []
    paint(pretrained, varied(steps=4), progress=seen.append)
    shares, previews = [progress.done for progress in seen], [progress for progress in seen if progress.preview]
    assert shares == sorted(shares) and shares[-1] == 1 and len(previews) == 3
    box, preview = previews[-1].box, previews[-1].preview
    change = np.abs(np.asarray(preview.resize(box.size)).astype(int) - CANVAS[box.slices]).mean(axis=2)
    assert np.median(change[~EDIT.mask[box.slices]]) < 2 < 10 < np.median(change[EDIT.mask[box.slices]])


@pytest.mark.parametrize("preset", ["balanced", "fast"])
def test_half_precision_paints_what_single_precision_paints(pretrained, preset):
    networks, edit = load_pretrained(torch.float16), varied(preset=preset, steps=3, strength=0.8)
    half = Model(networks, memory.Place(torch.device("cpu"), torch.float16), load_lora(networks))
    assert np.abs(pixels(half, edit) - pixels(pretrained, edit))[EDIT.mask].mean() < 1


def test_the_cached_model_keeps_nothing_from_an_edit(hub):
    model, cancel = diffusion.load("pretrained", "cpu"), Event()
    first = pixels(model)
    fast = pixels(model, replace(varied(preset="fast"), **OTHER))
    with pytest.raises(Cancelled):
        paint(model, varied(steps=9), progress=lambda progress: progress.preview and cancel.set(), cancel=cancel)
    assert np.array_equal(pixels(model), first)
    assert np.array_equal(pixels(model, replace(varied(preset="fast"), **OTHER)), fast)


def test_five_tabs_at_once_each_get_their_own_picture(pretrained):
    edits = [replace(varied(preset=("paper", "fast")[tab % 2]), seed=tab, prompt=f"goose {tab}") for tab in range(5)]
    with ThreadPoolExecutor(5) as tabs:
        together = list(tabs.map(lambda edit: pixels(pretrained, edit), edits))
    assert all(np.array_equal(pixels(pretrained, edit), shown) for edit, shown in zip(edits, together, strict=True))


@pytest.mark.parametrize("part", ["unet", "decoder"])
def test_a_nan_is_an_error_and_the_next_edit_is_sound(model, part):
    first, last_layer = pixels(model), (model.networks.denoiser.unet if part == "unet" else model.networks.vae.decoder)
    with (
        last_layer.conv_out.register_forward_hook(lambda *call: call[-1] * torch.nan),
        pytest.raises(PaintFlowError, match="overflowed"),
    ):
        paint(model)
    assert np.array_equal(pixels(model), first)


def test_out_of_memory_it_offloads_and_tries_again_before_it_gives_up(hub):
    model = diffusion.load("pretrained", "cpu")
    expected, enough = pixels(model), memory.ENCODERS

    def allocate(*_):
        if model.offload < enough:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    model.networks.denoiser.unet.conv_out.register_forward_hook(allocate)
    assert np.array_equal(pixels(model), expected) and model.offload == memory.ENCODERS
    enough = memory.EVERYTHING + 1
    with pytest.raises(PaintFlowError, match="out of memory"):
        paint(model)
    enough = memory.EVERYTHING
    assert np.array_equal(pixels(model), expected)
