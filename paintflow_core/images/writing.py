"""From pictures to files."""

from __future__ import annotations

import io
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from paintflow_core.errors import PaintFlowError
from paintflow_core.folders import replacing
from paintflow_core.geometry import at_most
from paintflow_core.images.colour import flatten

FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".tif": "TIFF", ".tiff": "TIFF", ".webp": "WEBP"}

_SAVING: dict[str, dict[str, Any]] = {
    # Brushwork is mostly noise: searching it for repeats takes far longer, for a few percent.
    "PNG": {"compress_level": 1, "compress_type": zlib.Z_RLE},
    "JPEG": {"quality": 95, "subsampling": 0},
    "TIFF": {"compression": "tiff_adobe_deflate"},
    "WEBP": {"quality": 95},
}


def format_for(path: str | os.PathLike[str]) -> str:
    """Pillow's name for the format that `path` asks for."""
    if (suffix := Path(path).suffix.lower()) not in FORMATS:
        raise PaintFlowError(f"Cannot tell how to save {Path(path).name}: end its name in {', '.join(FORMATS)}.")
    return FORMATS[suffix]


def encode(image: Image.Image, format: str = "PNG", **options: Any) -> bytes:
    """The picture as a file, with its colour profile and no other metadata."""
    if format == "WEBP" and max(image.size) > 16_383:
        raise PaintFlowError("WebP holds at most 16383 pixels a side: save this picture as PNG or TIFF.")
    if format == "JPEG" and image.mode == "RGBA":
        image = flatten(image)
    file = io.BytesIO()
    image.save(file, format, icc_profile=image.info.get("icc_profile"), **_SAVING.get(format, {}) | options)
    return file.getvalue()


def save(image: Image.Image, path: str | os.PathLike[str]) -> None:
    format = format_for(path)
    with replacing(Path(path)) as file:
        file.write(encode(image, format))


def shrunk(image: Image.Image, side: int) -> Image.Image:
    """A copy to show, no longer than `side`."""
    return image.resize(at_most(image.size, side), Image.Resampling.LANCZOS, reducing_gap=2)


def animation(frames: list[Image.Image], milliseconds: list[int], format: str) -> bytes:
    """`format` is GIF or WEBP."""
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
