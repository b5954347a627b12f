"""Masks, sketches and colour layers, as people make them, turned into `Layer`s on the canvas."""

from __future__ import annotations

import cv2
import numpy as np
from PIL import Image

from paintflow_core.errors import PaintFlowError
from paintflow_core.geometry import Box, Layer, Size, at_most
from paintflow_core.images import Picture, in_profile, read_picture
from paintflow_core.pixels import resized


def read_mask(source: Picture | Layer, size: Size, name: str = "mask", under: str = "canvas") -> Layer | None:
    """White, or opaque on transparency, means repaint. None if nothing is marked."""
    if isinstance(source, Layer):
        return _on_canvas(source, size)
    image = _read_shaped(source, size, name, under)
    levels = np.asarray(image.convert("L"))
    if (opaque := _opaque(image)) is not None:
        # Strokes of any colour count, unless the painter used black to take some of the white away.
        dark, light = (levels[opaque] < 32).sum(), (levels[opaque] > 223).sum()
        marked = opaque & (levels > 127) if min(dark, light) > opaque.sum() / 10 else opaque
    else:
        low, high = int(levels.min()), int(levels.max())
        # Between the file's own extremes, so that grey on black and label images of 0 and 1 both work.
        marked = levels > ((low + high) // 2 if high - low > 32 or (low, high) == (0, 1) else 127)
    return Layer.trimmed(_resized(marked, size, share=0.25))


def read_sketch(source: Picture | Layer, size: Size) -> Layer | None:
    """The lines, of any colour: on transparency, on a plain ground or on photographed paper."""
    if isinstance(source, Layer):
        return _on_canvas(source, size)
    image = _read_shaped(source, size, "sketch", "canvas")
    lines = _opaque(image)
    if lines is None:
        lines = _lines_on_ground(np.asarray(image)[..., :3])
    return Layer.trimmed(_resized(lines, size, share=0.05))


def read_colours(source: Picture | Layer, size: Size, profile: bytes | None = None) -> Layer | None:
    """Rough colour on transparency, in the canvas's `profile`. In a file without transparency, white is unpainted."""
    if isinstance(source, Layer):
        return _on_canvas(source, size)
    image = _read_shaped(source, size, "colour layer", "canvas")
    if image.mode == "RGB" or image.getchannel("A").getextrema()[0] == 255:
        white = cv2.inRange(np.asarray(image)[..., :3], (240, 240, 240), (255, 255, 255))
        image = image.convert("RGBA")
        image.putalpha(Image.fromarray(~white))
    if image.size != size:
        image = image.resize(size, Image.Resampling.BILINEAR)
    box = image.getbbox()
    return box and Layer(Box(*box), np.asarray(in_profile(image.crop(box), profile)))


def read_selection(source: Picture | tuple[int, int, int, int], size: Size) -> Box | np.ndarray:
    """The subject on a reference of `size`: a box, or a bool array of the reference's shape."""
    whole = Box(0, 0, *size)
    if isinstance(source, tuple | list):
        if len(source) != 4:
            raise PaintFlowError("A box is four numbers: left, top, right and bottom.")
        (x0, x1), (y0, y1) = (sorted(round(edge) for edge in source[axis::2]) for axis in (0, 1))
        if box := Box(x0, y0, x1, y1).overlap(whole):
            return box
        raise PaintFlowError(f"The box {x0},{y0},{x1},{y1} covers nothing of the {size[0]}x{size[1]} reference.")
    if layer := read_mask(source, size, "selection", "reference"):
        return layer.within(whole)
    raise PaintFlowError("The selection is empty: mark the subject on the reference in white.")


def _on_canvas(layer: Layer, size: Size) -> Layer | None:
    box = layer.box.overlap(Box(0, 0, *size))
    return box and Layer.trimmed(layer.pixels[box.relative_to(layer.box).slices], box[:2])


def _read_shaped(source: Picture, size: Size, name: str, under: str) -> Image.Image:
    """The layer's picture, which may be a scaled copy of what lies under it but not another shape."""
    image = read_picture(source, name)
    (width, height), (full_width, full_height) = image.size, size
    rounding = max(width + height, full_width + full_height)
    if abs(width * full_height - height * full_width) > max(rounding, 0.01 * width * full_height):
        raise PaintFlowError(
            f"The {name} is {width}x{height}, which is not the shape of the {full_width}x{full_height} {under}."
        )
    return image


def _opaque(image: Image.Image) -> np.ndarray | None:
    """Where there are strokes on transparency, or None if the picture is not of that kind."""
    if image.mode != "RGBA":
        return None
    alpha = np.asarray(image.getchannel("A"))
    peak = int(alpha.max())
    return alpha > peak // 3 if alpha.min() <= peak // 3 else None


def _lines_on_ground(rgb: np.ndarray) -> np.ndarray:
    step = max(1, min(rgb.shape[:2]) // 256)
    sample = rgb[::step, ::step].reshape(-1, 3)
    ground = np.median(sample, axis=0)
    if (np.abs(sample - ground).max(axis=1) <= 3).mean() < 0.6:
        return _pencil_lines(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
    ink = np.zeros(rgb.shape[:2], np.uint8)
    for channel, level in enumerate(ground.tolist()):
        np.maximum(ink, cv2.LUT(rgb[..., channel], np.abs(np.arange(256) - level).astype(np.uint8)), out=ink)
    # Judged against the strongest ink nearby, a pale line counts and JPEG's ripples round a dark one do not.
    return (ink > ink.max() // 6) & (ink > cv2.dilate(ink, np.ones((17, 17), np.uint8)) // 2)


def _pencil_lines(grey: np.ndarray) -> np.ndarray:
    """Paper has grain and is lit unevenly, so a line is whatever stands out from the paper close by."""
    height, width = grey.shape
    shrink = max(1.0, max(width, height) / 512)
    paper = resized(cv2.medianBlur(resized(grey, at_most((width, height), 512)), 31), (width, height))
    ink = paper - cv2.GaussianBlur(grey.astype(np.float32), (0, 0), max(0.7, shrink / 4))
    if -ink.min() > ink.max():  # chalk on a dark ground
        ink = -ink
    grain = 1.5 * float(np.median(np.abs(ink[::3, ::3])))
    sure = max(6 * grain, 0.45 * float(ink.max()), 10)
    # A faint stretch counts where it continues a firm one. A notebook's ruled lines are fainter still.
    count, stretches = cv2.connectedComponents((ink > 0.7 * sure).view(np.uint8))
    firm = np.bincount(stretches[ink > sure], minlength=count) > 4 * shrink
    return firm[stretches]


def _resized(marked: np.ndarray, size: Size, share: float) -> np.ndarray:
    """When shrinking, a pixel is marked if `share` of it was, so that thin strokes survive."""
    if marked.shape[::-1] == tuple(size):
        return marked
    shrinking = marked.shape[1] > size[0]
    return resized(marked * np.uint8(255), size) > 255 * (share if shrinking else 0.5)
