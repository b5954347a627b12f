"""A source picture as the square photograph x_s. A cut-out is first set in front of something."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from paintflow_core.dataset.masks import smooth_noise
from paintflow_core.dataset.sources import Source
from paintflow_core.errors import PaintFlowError
from paintflow_core.geometry import Box
from paintflow_core.images import is_cut_out

SMALLEST_SIDE = 32  # pixels
CUT_OUT_SPAN = (0.5, 0.9)  # of the scene's side
CUT_OUT_TILT = 15  # degrees


class Scene(NamedTuple):
    photo: np.ndarray  # uint8 RGB
    alpha: np.ndarray | None = None  # bool; the subject, if the source was a cut-out
    backdrop: str = ""


def set_scene(source: Source, backdrop: Source | None, size: int, seed: int, vary: bool) -> Scene:
    """A cut-out stands before `backdrop`. With `vary`, a photograph is cropped and mirrored at random."""
    rng = np.random.default_rng(seed)
    picture = source.read()
    if min(picture.size) < SMALLEST_SIDE:
        raise PaintFlowError(f"It is only {picture.width} x {picture.height} pixels.")
    if not is_cut_out(picture):
        photo = np.array(_square(picture, size, rng if vary else None))
        if photo.std(axis=(0, 1)).max() < 2:
            raise PaintFlowError("It is blank.")
        return Scene(photo)

    subject = _placed(picture, size, rng)
    ground, name = _backdrop(backdrop, size, rng)
    ground.paste(subject, mask=subject)
    return Scene(np.array(ground), np.asarray(subject)[..., 3] > 127, name)


def _square(picture: Image.Image, size: int, rng: np.random.Generator | None) -> Image.Image:
    share, x, y, mirrored = (
        (rng.uniform(0.55, 1), rng.random(), rng.random(), rng.random() < 0.5) if rng else (1, 0.5, 0.5, False)
    )
    side = min(picture.size) * share
    left, top = (picture.width - side) * x, (picture.height - side) * y
    crop = (left, top, min(left + side, picture.width), min(top + side, picture.height))
    square = picture.convert("RGB").resize((size, size), Image.Resampling.LANCZOS, crop, reducing_gap=3)
    return ImageOps.mirror(square) if mirrored else square


def _placed(cut_out: Image.Image, size: int, rng: np.random.Generator) -> Image.Image:
    box = Box.around(np.asarray(cut_out.getchannel("A")) > 127)
    if box is None:
        raise PaintFlowError("It is blank.")
    subject = cut_out.crop(box)
    subject.thumbnail((2 * size, 2 * size))
    subject = subject.rotate(rng.uniform(-CUT_OUT_TILT, CUT_OUT_TILT), Image.Resampling.BICUBIC, expand=True)
    subject = subject.crop(subject.getbbox())
    scale = size * rng.uniform(*CUT_OUT_SPAN) / max(subject.size)
    width, height = (max(1, round(side * scale)) for side in subject.size)
    subject = subject.resize((width, height), Image.Resampling.LANCZOS)
    layer = Image.new("RGBA", (size, size))
    corner = int(rng.integers(size - width + 1)), int(rng.integers(size - height + 1))
    layer.paste(ImageOps.mirror(subject) if rng.random() < 0.5 else subject, corner)
    return layer


def _backdrop(source: Source | None, size: int, rng: np.random.Generator) -> tuple[Image.Image, str]:
    """A crop of `source`, or else a ground of two muted colours."""
    if source:
        with suppress(PaintFlowError):  # a bad picture is logged when its own turn comes
            return _square(source.read(), size, rng), source.name
    above, below = rng.uniform(50, 200, (2, 1)) + rng.uniform(-45, 45, (2, 3))
    blend = (np.linspace(0, 0.6, size)[:, None] + 0.4 * smooth_noise(size, 5, rng))[..., None]
    return Image.fromarray((above + (below - above) * blend).astype(np.uint8)), ""
