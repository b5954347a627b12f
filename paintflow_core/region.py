"""Stages 1 and 5: crop round the mask with its context, and put the paint back."""

from __future__ import annotations

from collections.abc import Iterator

import cv2
import numpy as np
from PIL import Image

from paintflow_core.errors import PaintFlowError
from paintflow_core.geometry import Box, Layer, Size, tiles
from paintflow_core.images import PRIMER, flatten
from paintflow_core.stages import Region

CONTEXT = 0.75  # on each side, as a share of the mask's longer side
LEAST_CONTEXT = 64  # pixels
BLEND_TILE = 1024  # so that blending takes no more memory on a large mask


def implied_mask(canvas: Image.Image, drawn: list[Layer], whole_picture: bool) -> Layer:
    """The mask when none is given: round what is drawn, or all of a canvas that is blank or to be covered."""
    if drawn and not whole_picture:
        return _around(drawn, canvas)
    if whole_picture or _is_uniform(canvas):
        return Layer(Box(0, 0, *canvas.size), np.ones(canvas.size[::-1], bool))
    raise PaintFlowError("There is no mask: mark the part of the painting to repaint, or sketch an outline on it.")


def unless_astray(layer: Layer | None, mask: Layer, size: Size) -> Layer | None:
    """The sketch or colours, or None if they miss the mask. An outline round the whole mask does not miss it."""
    if not layer or not (near := layer.box.overlap(_with_context(mask, size))):
        return None
    drawn, masked = layer.pixels[near.relative_to(layer.box).slices], mask.within(near)
    if drawn.ndim == 3:
        return layer if (masked & (drawn[..., 3] > 0)).any() else None
    return layer if (lines := Box.around(drawn)) and masked[lines.slices].any() else None


def scattered_parts(mask: Layer, gap: int) -> Iterator[Layer]:
    """The mask's parts that lie more than about `gap` apart, so that each crack or loss gets a small crop."""
    height, width = mask.pixels.shape
    rows = np.logical_or.reduceat(mask.pixels, np.arange(0, height, gap), axis=0)
    cells = np.logical_or.reduceat(rows, np.arange(0, width, gap), axis=1)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(cells.view(np.uint8))
    for label, (x, y, across, down, _) in enumerate(stats[1:].tolist(), 1):
        pixels = mask.pixels[y * gap : (y + down) * gap, x * gap : (x + across) * gap]
        own = (labels[y : y + down, x : x + across] == label).repeat(gap, axis=0).repeat(gap, axis=1)
        origin = mask.box.x0 + x * gap, mask.box.y0 + y * gap
        if part := Layer.trimmed(pixels & own[: pixels.shape[0], : pixels.shape[1]], origin):
            yield part


def crop_region(
    canvas: Image.Image,
    mask: Layer,
    sketch: Layer | None = None,
    colours: Layer | None = None,
    damaged: Layer | None = None,
) -> Region:
    """Stage 1. `damaged` is the whole mask when `mask` is one part of it: the other parts are no example to follow."""
    box = _with_context(mask, canvas.size)
    crop = canvas.crop(box)
    rgb, inside = np.asarray(flatten(crop)), mask.within(box)
    painted = np.zeros_like(inside) if _is_uniform(crop) else ~_bare(rgb)
    if crop.mode == "RGBA":
        painted &= np.asarray(crop.getchannel("A")) > 127
    if damaged:
        painted &= inside | ~damaged.within(box)
    swatches = np.asarray(flatten(canvas.resize((32, 32), Image.Resampling.NEAREST))).reshape(-1, 3)
    swatches = swatches[(swatches != PRIMER).any(axis=1) & (swatches != 255).any(axis=1)]
    lines, patches = (layer.within(box) if layer else None for layer in (sketch, colours))
    return Region(box, canvas.size, rgb, painted, inside, lines, patches, swatches)


def blend(patch: Image.Image, box: Box, region: Region, picture: np.ndarray, cover: np.ndarray) -> None:
    """Stage 5. Puts the masked part of `picture` into `patch`, which shows `box` of the canvas.

    `cover` is how thickly each pixel was painted, which matters where the canvas was transparent.
    """
    shared = box.overlap(region.box)
    assert shared is not None
    for tile in (tile.moved(*shared[:2]) for tile in tiles(shared.size, BLEND_TILE)):
        part, place = tile.relative_to(region.box).slices, tile.relative_to(box)
        paint, inside = picture[part], region.mask[part]
        if patch.mode == "RGBA":
            change = cv2.absdiff(paint, region.canvas[part]).max(axis=2)
            thickness = np.maximum(cover[part], np.minimum(change / np.float32(32), 1))
            inside = inside & (thickness > 0)
            paint = _lifted_off_primer(paint, thickness, np.asarray(patch.crop(place).getchannel("A")))
        patch.paste(Image.fromarray(paint), place[:2], Image.fromarray(inside))


def _with_context(mask: Layer, size: Size) -> Box:
    return mask.box.grown(max(LEAST_CONTEXT, round(CONTEXT * mask.box.side)), size)


def _lifted_off_primer(paint: np.ndarray, cover: np.ndarray, old_alpha: np.ndarray) -> np.ndarray:
    """The RGBA that looks like `paint` over primer, and is transparent where no paint went."""
    alpha = (cover + old_alpha / np.float32(255) * (1 - cover))[..., None]
    colour = (paint - np.array(PRIMER, np.float32) * (1 - alpha)) / np.maximum(alpha, 1e-3)
    return np.rint(np.dstack([colour, alpha * 255])).clip(0, 255).astype(np.uint8)


def _around(drawn: list[Layer], canvas: Image.Image) -> Layer:
    extent = drawn[0].box.union(drawn[-1].box)
    margin = max(8, extent.side // 8)  # room for a painted edge and a shadow
    box = extent.grown(margin, canvas.size)
    marks = [layer.within(box) for layer in drawn]
    marked = np.any([mark if mark.ndim == 2 else mark[..., 3] > 0 for mark in marks], axis=0)
    edges, _ = cv2.findContours(marked.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = cv2.convexHull(np.vstack(edges))
    pixels = np.zeros(marked.shape, np.uint8)
    cv2.fillConvexPoly(pixels, hull, 1)
    cv2.polylines(pixels, [hull], True, 1, 2 * margin)
    return Layer(box, pixels.view(bool))


def _is_uniform(image: Image.Image) -> bool:
    return flatten(image).getcolors(1) is not None


def _bare(rgb: np.ndarray) -> np.ndarray:
    """Patches of untouched primer or white. Real paint is never so even."""
    even = cv2.inRange(rgb, PRIMER, PRIMER) | cv2.inRange(rgb, (255, 255, 255), (255, 255, 255))
    return cv2.morphologyEx(even, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8)) > 0
