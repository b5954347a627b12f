"""The making of a painting as an animation, in which each step fades in."""

from __future__ import annotations

import io
import math
from collections.abc import Iterator

import numpy as np
from PIL import Image

from paintflow_core import images
from paintflow_core.geometry import Box
from paintflow_core.painting.canvas import Canvas
from paintflow_core.painting.steps import fitted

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
    return animation(frames, durations, format)


def animation(frames: list[Image.Image], milliseconds: list[int], format: str) -> bytes:
    if format == "GIF":
        # One palette and no dither, so that what did not change neither shimmers nor takes room again.
        sample = [*frames[:: max(1, len(frames) // 16)], frames[-1]]
        colours = Image.fromarray(np.vstack([np.asarray(frame.reduce(3)) for frame in sample]))
        palette = colours.quantize(255, Image.Quantize.FASTOCTREE)  # median cut would lose a small subject's colours
        frames = [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]
    file = io.BytesIO()
    options = {"quality": 85, "method": 1, "kmax": 0} if format == "WEBP" else {}  # kmax: no key frames
    frames[0].save(file, format, save_all=True, append_images=frames[1:], duration=milliseconds, loop=0, **options)
    return file.getvalue()


def _states(canvas: Canvas) -> Iterator[Image.Image]:
    """One small picture, before any step and then after each. Room that is added later is there from the start."""
    size = fitted(canvas.size, SIDE)
    across, down = size[0] / canvas.size[0], size[1] / canvas.size[1]
    state = Image.new("RGB", size, images.PRIMER)
    state.info = dict(canvas.base.info)
    for step, box in reversed(list(canvas.placed())):
        place = Box(round(box.x0 * across), round(box.y0 * down), round(box.x1 * across), round(box.y1 * down))
        if min(place.size) > 0 and not (step and step.margins):
            pixels = step.pixels if step else canvas.base
            state.paste(images.flatten(pixels.resize(place.size, Image.Resampling.LANCZOS, reducing_gap=2)), place)
        yield state
