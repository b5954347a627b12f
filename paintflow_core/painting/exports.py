"""The ways out: a flat picture, OpenRaster with a layer for each step, or a time-lapse."""

from __future__ import annotations

from pathlib import Path

from paintflow_core import folders, images
from paintflow_core.errors import PaintFlowError
from paintflow_core.painting.canvas import Canvas, CanvasImage
from paintflow_core.painting.openraster import openraster
from paintflow_core.painting.timelapse import timelapse as animate


def encode(canvas: Canvas, format: str, timelapse: bool) -> bytes:
    """`format` is a file suffix, in any case and with or without its dot."""
    suffix = "." + format.lower().removeprefix(".")
    if suffix == ".gif" or (timelapse and suffix == ".webp"):
        return animate(canvas, suffix[1:].upper())
    if timelapse:
        raise PaintFlowError(f"A time-lapse is saved as .webp or .gif, not as {suffix}.")
    if suffix == ".ora":
        return openraster(canvas)
    if suffix not in images.FORMATS:
        known = ", ".join(images.FORMATS)
        raise PaintFlowError(f"Cannot tell how to export that: end its name in {known}, .ora or .gif.")
    return images.encode(CanvasImage(canvas), images.FORMATS[suffix])


def save(canvas: Canvas, path: Path, format: str | None, timelapse: bool) -> None:
    with folders.replacing(path) as file:
        file.write(encode(canvas, format or path.suffix, timelapse))
