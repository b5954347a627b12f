"""Photograph to oil painting."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from PIL import Image

from paintflow_core import images
from paintflow_core.brush.composing import in_hand, in_manner
from paintflow_core.brush.focus import find_focus
from paintflow_core.brush.hand import Hand, read_hand, unit_of
from paintflow_core.brush.palette import toned
from paintflow_core.brush.planning import Motif
from paintflow_core.brush.rendering import render, replay
from paintflow_core.brush.strokes import Plan
from paintflow_core.edit import CONTROLS, SEED
from paintflow_core.errors import PaintFlowError
from paintflow_core.geometry import at_most, scaled
from paintflow_core.images import Picture
from paintflow_core.pixels import resized, to_lab
from paintflow_core.stages import Report, share_of, unreported

LIKE_ENLARGED = 1.3  # a borrowed hand has no original beside it, and shows better a little larger than life
REPLAY_SIDE, REPLAY_FRAMES, FRAME_MS, LAST_MS = 900, 48, 110, 2500


def plan_painting(
    photo: Picture, like: Picture | None = None, seed: int = 0, manner: str | None = None, report: Report = unreported
) -> Plan:
    """The strokes of `stylize`, for `render` or `replay`. Given both, `like` lends only its colours to `manner`."""
    SEED.check("seed", seed)
    if manner is not None:
        CONTROLS["manner"].check("manner", manner)
    image, rng = images.read_picture(photo, "photo"), np.random.default_rng(seed)
    unit = min(1, unit_of(image.size))
    hand = None if like is None else _hand_of(like, image.info.get("icc_profile"), LIKE_ENLARGED * unit)
    colour = to_lab(resized(np.asarray(images.flatten(image)), scaled(image.size, unit / unit_of(image.size))))
    motif = Motif(colour, np.ones(colour.shape[:2], np.float32), find_focus(colour, unit))
    if hand:
        motif = replace(motif, colour=toned(colour, motif.alpha > 0, hand.palette, 0.65), habit=hand.run)
    if hand and not manner:
        return in_hand(motif, hand, 0.7, rng, report)
    return in_manner(motif, manner or "classic", unit, 0.5, rng, report)


def _hand_of(like: Picture, profile: bytes | None, unit: float) -> Hand:
    painting = images.in_profile(images.read_picture(like, "painting"), profile)
    pixels, own_unit = np.asarray(painting), unit_of(painting.size)
    usable = pixels[..., 3] == 255 if painting.mode == "RGBA" else np.ones(pixels.shape[:2], bool)
    hand = read_hand(np.ascontiguousarray(pixels[..., :3]), usable, own_unit, unit / own_unit)
    if hand is None:
        raise PaintFlowError("The painting is too small to learn its brushwork from: use a larger picture of it.")
    return hand


def stylize(
    photo: Picture,
    like: Picture | None = None,
    seed: int = 0,
    manner: str | None = None,
    report: Report = unreported,
) -> Image.Image:
    """Paint `photo` in oils: in a named `manner`, or in the hand and colours of the painting `like`.

    The result keeps the photo's size, transparency and colour profile.
    """
    image = images.read_picture(photo, "photo")
    plan = plan_painting(image, like, seed, manner, share_of(report, 0, 0.5))
    return framed(render(plan, image.size, share_of(report, 0.5, 1)), image)


def framed(pixels: np.ndarray, photo: Image.Image) -> Image.Image:
    """A rendering as a picture, with the transparency and colour profile of its photo."""
    painting = Image.fromarray(pixels)
    if photo.mode == "RGBA":
        painting.putalpha(photo.getchannel("A").resize(painting.size))
    painting.info.update(photo.info)
    return painting


def replay_file(plan: Plan, photo: Image.Image, format: str, report: Report = unreported) -> bytes:
    """The painting of `photo` as it grows, as an animated GIF or WEBP."""
    frames = []
    for pixels in replay(plan, at_most(photo.size, REPLAY_SIDE), REPLAY_FRAMES):
        frames.append(images.as_seen(framed(pixels, photo)))
        report(len(frames) / REPLAY_FRAMES)
    return images.animation(frames, [FRAME_MS] * (len(frames) - 1) + [LAST_MS], format)


def warm_up() -> None:
    """Compile the kernels, or load them from the disk cache."""
    speckle = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    stylize(speckle, like=speckle)
