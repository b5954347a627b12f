"""Removing and repairing: a hole is filled from the painting's own texture.

Patches are matched from coarse to fine (Wexler et al. 2007), with the paint's roughness as part of the match (Newson
et al. 2017). Averaged patches are blurred, so they give only the broad tones: the detail is copied, in whole passages,
from the canvas at its own resolution.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from paintflow_core.geometry import Box, Layer, box_of, scaled, tiles
from paintflow_core.layin.patches import REACH, STRIDE, carry_across, improve, vote
from paintflow_core.layin.rasters import to_bytes
from paintflow_core.pixels import blur, depth, extended, resized, seen_through, size_of, to_lab, to_rgb

DEEPEST = 100  # a deeper hole is matched on a smaller copy
SHALLOWEST = 20  # the coarsest level is the first on which the hole is no deeper than this
PIECE = 800  # the longest side of hole that is matched at once, on that copy
PAD = 3 * STRIDE
TILE = 512  # of the copying, which takes 40 bytes a pixel
ROUGHNESS = 5  # its weight against colour


@dataclass(frozen=True, eq=False)
class _Level:
    picture: np.ndarray  # float32 (h, w, 5); filled in place
    known: np.ndarray  # bool
    hole: np.ndarray  # bool; what is neither known nor hole is bare canvas, or beyond the edge
    sources: np.ndarray  # bool; the centres of patches that are all paint


def fill(canvas: np.ndarray, paint: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The canvas with `mask` filled from `paint`, which lies outside it and has at least one pixel."""
    hole_box, size = box_of(mask), size_of(mask)
    hole_depth = float(depth(np.pad(mask[hole_box.slices], 1)).max())
    zoom = int(np.ceil(hole_depth / DEEPEST))
    filled, paint = canvas.copy(), paint.copy()
    # A long hole, such as a scratch or an added margin, is filled piece by piece, each going on from the last.
    for piece in (tile.moved(*hole_box[:2]) for tile in tiles(hole_box.size, PIECE * zoom)):
        if not (own := Layer.trimmed(mask[piece.slices], piece[:2])):
            continue
        ahead = own.box.grown(round(8 + hole_depth), size)
        hole = Layer(ahead, mask[ahead.slices] & ~paint[ahead.slices])
        near = _with_paint(own.box, round(28 + 3 * hole_depth), paint, int(hole.pixels.sum()))
        picture = _filled(filled[near.slices], paint[near.slices], hole.within(near), zoom, rng)
        np.copyto(filled[own.box.slices], picture[own.box.relative_to(near).slices], where=own.pixels[..., None])
        paint[own.box.slices] |= own.pixels
    return filled


def _with_paint(box: Box, reach: int, paint: np.ndarray, wanted: int) -> Box:
    """`box` grown by `reach`, or by as much more as it takes to hold `wanted` pixels of paint."""
    near = box.grown(reach, size_of(paint))
    enough = near.size == size_of(paint) or np.count_nonzero(paint[near.slices]) >= wanted
    return near if enough else _with_paint(box, 2 * reach, paint, wanted)


def _filled(canvas: np.ndarray, paint: np.ndarray, mask: np.ndarray, zoom: int, rng: np.random.Generator) -> np.ndarray:
    while not (levels := _pyramid(canvas, paint, mask, zoom)) and zoom > 1:
        zoom //= 2
    if not levels:  # no patch of paint is whole
        return to_bytes(extended(canvas, paint))
    offsets = None
    for level in reversed(levels):
        offsets = _solved(level, offsets, level is levels[0], rng)
    assert offsets is not None
    return _copied(canvas, mask, levels[0], offsets, zoom, rng)


def _shrunk(picture: np.ndarray, factor: int) -> np.ndarray:
    """By a whole factor exactly, so that an offset on one level is a whole offset on the next."""
    if factor == 1:
        return picture
    picture = np.pad(picture, [(0, -n % factor) for n in picture.shape[:2]] + [(0, 0)] * (picture.ndim - 2), "edge")
    return resized(picture, scaled(size_of(picture), 1 / factor))


def _pyramid(canvas: np.ndarray, paint: np.ndarray, mask: np.ndarray, zoom: int) -> list[_Level]:
    """From fine to coarse, for as long as there is enough paint to copy."""
    colour, known, hole = to_lab(_shrunk(canvas, zoom)), _shrunk(paint, zoom) > 0.999, _shrunk(mask, zoom) > 0
    inner = cv2.erode(known.astype(np.uint8), None).astype(np.float32)
    share = np.maximum(cv2.blur(inner, (7, 7)), 1e-3)
    slopes = (np.minimum(np.abs(cv2.Sobel(colour[..., 0], -1, dx, 1 - dx, ksize=1)), 20) for dx in (1, 0))
    picture = np.dstack([colour, *(ROUGHNESS / 2 * cv2.blur(slope * inner, (7, 7)) / share for slope in slopes)])
    levels: list[_Level] = []
    while True:
        padded = np.pad(known, PAD)
        sources = cv2.erode(padded.view(np.uint8), np.ones((2 * REACH + 1,) * 2, np.uint8)) > 0
        if sources.sum() <= (0.25 * known.sum() if levels else 0):
            return levels
        levels.append(_Level(np.pad(picture, ((PAD, PAD), (PAD, PAD), (0, 0))), padded, np.pad(hole, PAD), sources))
        if depth(~known)[hole].max() <= SHALLOWEST:
            return levels
        picture, known, hole = _shrunk(picture, 2), _shrunk(known, 2) > 0.999, _shrunk(hole, 2) > 0


def _solved(level: _Level, coarser: np.ndarray | None, last: bool, rng: np.random.Generator) -> np.ndarray:
    """Fills the level's picture, and returns the offsets of its lattice."""
    picture, hole, sources = level.picture, level.hole, level.sources
    lattice = np.s_[1::STRIDE, 1::STRIDE]
    active = cv2.dilate(hole.view(np.uint8), np.ones((7, 7), np.uint8))[lattice] > 0
    nodes = np.argwhere(active) * STRIDE + 1
    offsets = np.zeros((*active.shape, 2), np.int64)
    choices = np.argwhere(sources)
    wanted = choices[rng.integers(len(choices), size=len(nodes))]
    if coarser is not None:
        parents = np.minimum(((nodes - PAD) // 2 + PAD) // STRIDE, np.array(coarser.shape[:2]) - 1)
        wanted = np.clip(nodes + 2 * coarser[*parents.T], 0, np.array(hole.shape) - 1)
        if not sources[*wanted.T].all():
            wanted = distance_transform_edt(~sources, return_distances=False, return_indices=True)[:, *wanted.T].T
    offsets[active] = wanted - nodes

    inwards = depth(~level.known)
    says = np.where(active, 1 / (1 + inwards[lattice] / 2), 0).astype(np.float32)  # structure flows in from the edge
    weights = np.repeat((level.known + np.float32(0.45) * hole)[..., None], picture.shape[2], axis=2)
    if coarser is None:
        picture[hole] = picture[level.known].mean(axis=0)
        carry_across(picture, level.known, hole)
    else:
        vote(picture, hole, nodes, offsets, says)
    guess = picture[hole]
    reach = max(hole.shape) / 2 if coarser is None or not last else 24
    radii = np.geomspace(1.5, reach, 12 if coarser is None else 6)[:, None]
    jumps = np.rint(rng.uniform(-1, 1, (997, len(radii), 2)) * radii).astype(np.int64)
    toll, deep = sources.astype(np.float32), inwards[hole].max() > 2 * REACH
    for sweep in range(7 if last else 14):
        settled = coarser is not None or sweep > (2 if last else 6)  # the first guess must outlast the random start
        improve(picture, weights, toll, nodes, offsets, jumps, 0.16 if settled else 0.02, sweep)
        if settled:
            vote(picture, hole, nodes, offsets, says)
        if not (last and deep):
            pull = 0.05 if coarser is not None else 0.3 if deep else 0.7  # back to the guess, or lines wander
            picture[hole] += pull * (guess - picture[hole])
        if deep and settled:
            toll += 0.5 * (sources * _wear(nodes + offsets[active], hole.shape) - toll)
    return offsets


def _wear(used: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A toll on paint that is copied again and again, which would show as a pattern or a flat patch."""
    uses = np.bincount(used @ (shape[1], 1), minlength=shape[0] * shape[1]).reshape(shape).astype(np.float32)
    return 1 + 0.45 * np.clip(cv2.blur(uses, (7, 7)) * STRIDE**2 - 1, 0, 4)


def _copied(
    canvas: np.ndarray, mask: np.ndarray, level: _Level, offsets: np.ndarray, zoom: int, rng: np.random.Generator
) -> np.ndarray:
    """Real paint at full resolution, each pixel from one place only, with its tones evened out across the joins."""
    unpadded = np.s_[PAD:-PAD, PAD:-PAD]
    box = box_of(level.hole[unpadded]).grown(4, size_of(level.hole[unpadded]))
    hole = level.hole[unpadded][box.slices]
    place = Box(*(zoom * edge for edge in box))
    # Joins wander, so that the lattice does not show.
    wander = rng.uniform(-2, 2, (*scaled(box.size, 1 / 3)[::-1], 2)).astype(np.float32)
    shifts = (offsets * zoom).astype(np.int32)
    paint = np.empty((*place.size[::-1], 3), np.uint8)
    for tile in tiles(place.size, TILE):
        y, x = np.ogrid[tile.moved(*place[:2]).slices]
        astray = seen_through(wander, tile, place.size)
        i, j = (((n / np.float32(zoom) + PAD + astray[..., k]) / STRIDE).astype(np.int32) for k, n in enumerate((y, x)))
        sources = (shifts[i, j] + np.dstack(np.broadcast_arrays(y, x)))[..., ::-1].astype(np.float32)
        paint[tile.slices] = cv2.remap(canvas, sources, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)

    seen = _shrunk(paint, zoom).astype(np.float32)
    known = level.known[unpadded][box.slices]
    error = to_rgb(level.picture[unpadded][box.slices][..., :3]) - seen
    counted = hole | known & (cv2.dilate(hole.view(np.uint8), None) > 0)
    correction = blur(error * counted[..., None], 1.5) / np.maximum(blur(counted, 1.5), 1e-3)[..., None]
    rim = counted & known
    if rim.any():
        step = extended(error - correction, rim)
        correction += blur(step, 1) * np.exp(-depth(~known) / 4)[..., None]
    for tile in tiles(place.size, TILE):
        paint[tile.slices] = to_bytes(paint[tile.slices] + seen_through(correction, tile, place.size))
    return Layer(place, paint).within(Box(0, 0, *size_of(mask)))
