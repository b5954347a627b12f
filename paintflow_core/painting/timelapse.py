"""The making of a painting as an animation, in which each step fades in."""

from __future__ import annotations

import math
from collections.abc import Iterator

from PIL import Image

from paintflow_core import images
from paintflow_core.geometry import Box, at_most
from paintflow_core.painting.canvas import Canvas

SIDE = 960
MOST_FRAMES = 120  # a longer history loses its fades, and then shows several steps in each frame
FADE_FRAMES = 4
FADE_MS, FIRST_MS, LAST_MS = 60, 800, 2500
STEP_MS, ALL_STEPS_MS = 600, 15_000


def timelapse(canvas: Canvas, format: str) -> bytes:
    """An animated WEBP or GIF, in sRGB since players ignore profiles."""
    count = max(1, len(canvas.steps))
    fade = max(1, min(FADE_FRAMES, MOST_FRAMES // count))
    stride = math.ceil(count / MOST_FRAMES)
    pause = max(FADE_MS, min(STEP_MS, ALL_STEPS_MS * stride // count))
    frames: list[Image.Image] = []
    durations: list[int] = []
    for number, state in enumerate(_states(canvas)):
        if number % stride and number != len(canvas.steps):
            continue
        shown = images.to_srgb(state.copy())
        if frames:
            last = frames[-1]
            frames += [Image.blend(last, shown, index / fade) for index in range(1, fade)]
            durations += [FADE_MS] * (fade - 1)
        frames.append(shown)
        durations.append(pause)
    durations[0], durations[-1] = FIRST_MS, LAST_MS
    return images.animation(frames, durations, format)


def _states(canvas: Canvas) -> Iterator[Image.Image]:
    """One small picture, before any step and then after each. Room that is added later is there from the start."""
    size = at_most(canvas.size, SIDE)
    across, down = size[0] / canvas.size[0], size[1] / canvas.size[1]
    state = Image.new("RGB", size, images.PRIMER)
    state.info = dict(canvas.base.info)
    for step, box in reversed(list(canvas.placed())):
        place = Box(round(box.x0 * across), round(box.y0 * down), round(box.x1 * across), round(box.y1 * down))
        if min(place.size) > 0 and not (step and step.margins):
            pixels = step.pixels if step else canvas.base
            state.paste(images.flatten(pixels.resize(place.size, Image.Resampling.LANCZOS, reducing_gap=2)), place)
        yield state
