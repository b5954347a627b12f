"""Every default of the diffusion models, in one place."""

from dataclasses import asdict, replace

from paintflow_core.edit import Settings
from paintflow_core.errors import PaintFlowError

PRESETS = {
    "paper": Settings(steps=50, guidance=3.0),
    "balanced": Settings(steps=20),
    "fast": Settings(steps=4, guidance=1.5),
}
MOST_FAST_STEPS = 50  # the steps that LCM-LoRA was distilled from

# The paper's own, and a light pass of the brush.
TRAINED = Settings(
    guidance=3.0,
    text_weight=1.0,
    reference_scale=1.0,
    sketch_scale=1.0,
    style_strength=1.0,
    strength=1.0,
    brushwork=0.3,
    negative_prompt="",
)

# From common practice with these checkpoints. NOT YET TUNED ON REAL WEIGHTS.
PRETRAINED = Settings(
    guidance=5.0,
    text_weight=1.0,
    reference_scale=0.6,
    sketch_scale=0.8,
    style_strength=0.3,
    strength=0.8,
    brushwork=0.3,
    negative_prompt="photograph, photorealistic, 3d render, picture frame, watermark, text, low quality",
)
OIL_WORDS = "oil painting, visible brushstrokes"


def settle(settings: Settings, trained: bool, on_gpu: bool) -> Settings:
    """Fill every diffusion setting that was left open: from the preset first, and then from the model."""
    preset = settings.preset or ("balanced" if on_gpu or trained else "fast")
    if preset == "fast" and trained:
        raise PaintFlowError("The fast preset needs the pretrained model: with trained weights use balanced or paper.")
    if preset == "fast" and (settings.steps or 0) > MOST_FAST_STEPS:
        raise PaintFlowError(f"The fast preset takes at most {MOST_FAST_STEPS} steps, and is made for 2 to 8.")
    settled = TRAINED if trained else PRETRAINED
    if settings.style_strength == 0:
        settled = replace(settled, brushwork=0.0)  # the brush would bring the canvas's style back
    for layer in (PRESETS[preset], settings):
        settled = replace(settled, **{name: value for name, value in asdict(layer).items() if value is not None})
    return replace(settled, preset=preset)


def full_prompt(prompt: str, trained: bool) -> str:
    """Stable Diffusion must be told to paint in oils. The painter's words come first, where they count most."""
    return prompt if trained else ", ".join(filter(None, (prompt, OIL_WORDS)))
