"""Our loop against diffusers' own pipeline, from the same files and noise."""

import numpy as np
import pytest
import torch
from diffusers import DPMSolverMultistepScheduler, LCMScheduler

from paintflow_core import PaintFlow, Settings, downloads
from paintflow_core.diffusion import stock
from paintflow_core.diffusion.conditions import clip_pixels
from paintflow_core.diffusion.defaults import full_prompt
from paintflow_core.diffusion.memory import Place
from paintflow_core.stages import unreported
from tests.diffusion.scenes import CANVAS, EDIT, blotches, cut_out, marked, region_of, ring, varied

# The mask lies on the latent grid, where our max-pool and diffusers' nearest neighbour agree.
REGION = region_of(blotches((64, 64)), marked((64, 64), (16, 8, 56, 48)), ring((64, 64), (36, 28), 14))


@pytest.fixture(scope="module")
def plain(hub):
    return stock.load_pipeline("scribble", Place.choose("cpu"))


def theirs(pipeline, frame, start, settings):
    pipeline.set_ip_adapter_scale(settings.reference_scale)
    return stock.call(
        pipeline,
        frame.canvas if start is None else start,
        frame.mask,
        stock.scribble_hint(frame),
        seed=7,
        prompt=full_prompt("a fox", trained=False),
        negative_prompt=settings.negative_prompt,
        ip_adapter_image=clip_pixels(cut_out(), 32)[None],
        num_inference_steps=settings.steps,
        guidance_scale=settings.guidance,
        strength=1.0 if start is None else settings.strength,
        controlnet_conditioning_scale=settings.sketch_scale,
        output_type="latent",
    )


def assert_parity(model, pipeline, laid=False, **options):
    frame, settings = model.frame(REGION), model.settle(Settings(style_strength=0, text_weight=1, **options))
    start = np.where(REGION.mask[..., None], blotches((64, 64), 5), REGION.canvas) if laid else None
    with torch.no_grad():
        ours = model.sample(frame, "a fox", cut_out(), start, settings, 7, unreported)[0]
    expected = theirs(pipeline, frame, start, settings)
    assert (ours - expected).norm() / expected.norm() < 1e-5


@pytest.mark.parametrize(
    "options",
    [
        {"reference_scale": 1.0, "sketch_scale": 1.0},
        {"steps": 5, "laid": True},
        {"steps": 3, "guidance": 1.0},
    ],
)
def test_parity_of_the_paper_preset(pretrained, plain, options):
    assert_parity(pretrained, plain, preset="paper", **options)


@pytest.mark.parametrize("laid", [False, True])
def test_parity_of_the_balanced_preset(pretrained, plain, laid, monkeypatch):
    monkeypatch.setattr(plain, "scheduler", DPMSolverMultistepScheduler.from_config(plain.scheduler.config))
    assert_parity(pretrained, plain, laid, preset="balanced")


def test_parity_of_the_fast_preset(pretrained):
    pipeline = stock.load_pipeline("scribble", Place.choose("cpu"))
    pipeline.scheduler = LCMScheduler.from_config(pipeline.scheduler.config)
    pipeline.load_lora_weights(downloads.folder(downloads.LCM_LORA), weight_name=downloads.LORA_WEIGHTS)
    assert_parity(pretrained, pipeline, preset="fast")
    assert_parity(pretrained, pipeline, laid=True, preset="fast")


@pytest.mark.parametrize("control", ["scribble", "inpaint"])
def test_the_baselines_paint_and_only_scribble_takes_the_sketch(hub, control):
    flow = PaintFlow(control, stock.Baseline.load(control, "cpu"))
    result = flow.paint(CANVAS, varied(steps=2))
    changed = (np.asarray(result.image) != CANVAS).any(axis=2)
    assert changed[EDIT.mask].mean() > 0.99 and not changed[~EDIT.mask].any()
    assert result.unused == (() if control == "scribble" else ("sketch",))
