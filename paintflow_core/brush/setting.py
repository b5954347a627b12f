"""Setting new paint among the old: a subject's reflected light, outline, edge and shadow, and a backdrop's join."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from paintflow_core.brush.fields import grade, magnitude, noise
from paintflow_core.brush.hand import Hand
from paintflow_core.brush.palette import from_palette
from paintflow_core.brush.planning import Motif
from paintflow_core.brush.strokes import CARRIED, DRYNESS, KNOTS, LOADED, RADIUS, THICKNESS, Strokes
from paintflow_core.brush.worksite import Merge, Site
from paintflow_core.edit import Settings
from paintflow_core.geometry import Box
from paintflow_core.pixels import blur, depth, extended, ramp, resized, size_of

JOIN = 22  # how far a backdrop and the paint beside it are worked into each other, in the hand's units
MOST_SHADOWS = 12


def reflected(motif: Motif, behind: np.ndarray, amount: float) -> np.ndarray:
    """The subject's colour with that of its surroundings thrown into it, most of all into its shadows."""
    colour = motif.colour.copy()
    around = blur(behind, motif.girth / 5)
    shaded = 0.4 + 0.6 * ramp(colour[..., 0] - blur(colour[..., 0], motif.girth / 4), 8, -12)
    colour[..., 1:] += (amount * shaded * ramp(colour[..., 0], 0, 35))[..., None] * (around - 0.3 * colour)[..., 1:]
    return colour


def joined(site: Site, motif: Motif, behind: np.ndarray, rng: np.random.Generator) -> tuple[Motif, Merge]:
    """A backdrop covers its mask. Next to other paint it takes on that paint's colour, and their strokes interlock."""
    beside = site.share(site.region.context) > 0.5
    inward = depth(~beside)
    reach = min(JOIN * site.unit, 0.2 * float(inward.max()))
    if not beside.any() or reach < 1:
        return motif, lambda box, old, paint: paint[..., :3]
    inward *= np.exp(0.35 * noise(site.size, reach, rng))  # so that the join does not trace the mask
    step = blur(extended(behind - motif.colour, beside), reach / 3)
    bare = ~site.region.painted[site.box.slices]

    def merge(box: Box, old: np.ndarray, paint: np.ndarray) -> np.ndarray:
        far = site.enlarged(inward, box) / reach
        cover = ramp(far + 0.15 * (site.relief(paint) - site.relief(old)), 0.35, 0.55) * ramp(far, 0, 0.15)
        return old + (paint[..., :3] - old) * np.maximum(cover, bare[box.slices])[..., None]

    return replace(motif, colour=motif.colour + step * ramp(inward, 3.5 * reach, -0.3 * reach)[..., None]), merge


def seated(
    site: Site, motif: Motif, behind: np.ndarray, opacity: np.ndarray, settings: Settings, rng: np.random.Generator
) -> Merge:
    """A subject casts a shadow, and the strokes round it break into its edge. Both end short of the mask's edge."""
    region, hand, looseness = site.region, site.hand, settings.looseness
    free = depth(site.share(region.mask) > 0.99)
    opacity = opacity * np.maximum(ramp(free, 0.5, 3), motif.alpha)
    slip = (2 + 5 * looseness) * max(1, site.unit)  # a stroke may overshoot the edge, but not stick out like a tab
    opacity *= ramp(depth(motif.alpha < 0.1), slip, slip - 2)
    sturdy = ramp(blur(motif.alpha, 3 * max(1, site.unit)), 0.24, 0.45)  # an edge may break, but not a mast or a leg
    heights = (region.box.y0 + site.box.y0 + np.arange(site.size[1] + 1) * site.zoom) / region.canvas_size[1]
    shade = _shadows(motif, heights, hand, rng) if hand and settings.shadow else None
    if hand and shade is not None:
        shade *= ramp(free, 0.5, 7 * site.unit) * site.share(region.painted)
        # The shadow is a pigment of the painter's, darker and cooler than the ground, whose strokes show through it.
        lit = np.average(behind, (0, 1), shade + 1e-9)
        dim = from_palette((lit * [0.52, 0.7, 0.7] - [0, 0, 9])[None], hand.palette, 0.9)[0]
        dim[0] = min(dim[0], 0.7 * lit[0])
        glaze = (dim - 0.4 * lit).astype(np.float32)

    def merge(box: Box, old: np.ndarray, paint: np.ndarray) -> np.ndarray:
        cover, firm = paint[..., 3], site.enlarged(sturdy, box)
        if hand:
            relief = site.relief(old)
            if shade is not None:
                dark = site.enlarged(shade, box)
                dark += hand.boldness * (0.85 * ramp(dark * (1 - 0.5 * relief), 0.2, 0.7) - dark)  # whole strokes
                old = old + dark[..., None] * (glaze - 0.6 * old)
            # Along the edge, whichever paint stands out more, the old or the new, lies on top.
            spread, width = blur(cover, (0.8 + 2 * looseness * hand.freedom) * site.pixel), 0.16 + 0.25 * hand.softness
            give = looseness * firm * (0.22 + 0.33 * hand.freedom) * (1 - 0.75 * hand.outline)
            won = ramp(spread - give * (relief - 0.7 * hand.freedom * site.relief(paint)), 0.5 - width, 0.5 + width)
            broken = np.maximum(won * ramp(spread, 0, 0.15), ramp(spread, 0.85, 1))
            cover = cover + np.minimum(1, 2.5 * looseness * firm) * (1 - hand.clean) * (broken - cover)
        cover = np.maximum(cover, site.enlarged(motif.alpha, box) * (1 - firm)) * site.enlarged(opacity, box)
        return old + (paint[..., :3] - old) * cover[..., None]

    return merge


def outline(motif: Motif, behind: np.ndarray, hand: Hand, looseness: float, rng: np.random.Generator) -> Strokes:
    """Dark strokes along the silhouette, if the painter draws so; most of all where it would be lost."""
    unit, inside = hand.unit, (blur(motif.alpha, 0.8 * hand.unit) > 0.65).view(np.uint8)
    spines = []
    for contour in cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        points, start = contour[:, 0] + 0.5, 0.0
        while start < len(points) and len(points) > 30 * unit:
            length = rng.uniform(14, 34) * unit
            along = start + np.linspace(0, length, KNOTS)
            spines.append(points[(along[:, None] + np.arange(-3, 4) * unit).astype(int) % len(points)].mean(axis=1))
            start += length * rng.uniform(0.55, 0.9)
    places = np.reshape(spines, (-1, KNOTS, 2))
    at = places[..., 1].astype(int), places[..., 0].astype(int)
    own, back = blur(motif.colour, 2 * unit)[at], blur(behind, 3 * unit)[at]
    lost = ramp(magnitude(own - back), 45, 12)
    # Thin parts have no room for a line on each side, and the canvas's border is no edge of the subject.
    room = ramp(blur(motif.alpha, 4 * max(1, unit))[at], 0.27, 0.5) * (blur(motif.alpha, unit)[at] < 0.98)
    weight = hand.outline * min(1.0, 2 * looseness) * (0.9 + 0.65 * lost)

    count = len(places)
    strokes = Strokes.blank(count)
    pressure = np.sin(np.linspace(0.45, 2.8, KNOTS)) * rng.uniform(0.45, 1.25, (count, 1))
    strokes.knots[..., :RADIUS] = places + rng.normal(0, 0.45 * unit, (count, 1, 2))
    strokes.knots[..., RADIUS] = (0.45 + 1.45 * weight * pressure * (0.3 + 0.7 * room)) * min(unit, motif.girth / 130)
    ink = hand.ink + rng.uniform(0.0, 0.35, (count, 1, 1)) * (own * [0.6, 1, 1] - hand.ink)
    ink[..., 0] = np.minimum(ink[..., 0], own[..., 0])
    ink += (own - ink) * ramp(room, 0.3, 0)[..., None]
    strokes.knots[..., LOADED:CARRIED], strokes.knots[..., CARRIED:] = ink, (ink + own) / 2
    strokes.touch[:, :THICKNESS] = rng.uniform(0, 256, (count, 2))
    strokes.touch[:, DRYNESS] = rng.uniform(0.3, 1.2, count)
    return strokes[(weight.mean(axis=1) > rng.uniform(0.15, 1.25, count)) & (room.mean(axis=1) > 0.1)]


def _shadows(motif: Motif, heights: np.ndarray, hand: Hand, rng: np.random.Generator) -> np.ndarray | None:
    """From 0 to 1, or None if all is in the air. `heights` is how far down the canvas each row lies."""
    # Things that stand apart each have their own, but a hoof that has come loose is no thing.
    _, parts = cv2.connectedComponents((depth(motif.alpha <= 0.5) < 3 * max(1, hand.unit)).view(np.uint8))
    areas = np.bincount(parts.ravel(), motif.alpha.ravel())[1:]
    things = [part + 1 for part in np.argsort(-areas)[:MOST_SHADOWS] if areas[part] > 0.03 * areas.max()]
    each = (_shadow(replace(motif, alpha=motif.alpha * (parts == thing)), heights, hand, rng) for thing in things)
    shades = [shade for shade in each if shade is not None]
    return np.max(shades, axis=0) if shades else None


def _shadow(motif: Motif, heights: np.ndarray, hand: Hand, rng: np.random.Generator) -> np.ndarray | None:
    inside = motif.alpha > 0.5
    box = Box.around(inside)
    if box is None:
        return None
    width, height = box.size
    body = inside[box.slices]
    lowest = np.where(body.any(axis=0), height - body[::-1].argmax(axis=0), 0)  # of each column
    feet = np.flatnonzero(lowest > 0.87 * height)
    stance = (feet[-1] - feet[0]) / width
    # Things stand in the lower part of a picture, and the broader their stance the higher they may.
    grounded = grade(heights[box.y1] + 0.12 * min(stance, 0.6), 0.68, 0.78)
    if not grounded:
        return None

    size = size_of(inside)
    y, x = np.ogrid[-box.y0 : size[1] - box.y0, -box.x0 : size[0] - box.x0]
    # The pool lies under the bulk of the body, and slips away from the side on which the subject is lit.
    columns = np.nonzero(body[height // 3 :])[1]
    lightness = motif.colour[box.slices][height // 3 :, :, 0][body[height // 3 :]]
    lit_from = np.clip(np.mean((columns - columns.mean()) * lightness) / (width + 1), -1, 1)
    left, right = (np.percentile(columns, [3, 97]) + feet[[0, -1]]) / 2
    half_width, half_height = 0.62 * (right - left) + 0.05 * width, 0.075 * np.sqrt(width * height)
    slope = np.clip(np.polyfit(feet, lowest[feet], 1)[0], -0.15, 0.15) if len(feet) > 2 else 0
    across = x - (left + right) / 2 + 0.05 * width * lit_from
    down = y - np.percentile(lowest[feet], 65) - slope * across + 0.15 * half_height
    pool = np.hypot(across / half_width, down / half_height).astype(np.float32)
    streaks = resized(noise((max(1, size[0] // 6), size[1]), 1.3 * hand.unit, rng), size)
    pool = ramp(pool + 0.16 * grade(hand.contrast, 0.1, 1.2) * streaks, 1.2, 0.45)  # a glaze has a soft shadow

    sunk = np.roll(motif.alpha, round(0.012 * height) + 1, axis=0) * ramp(y, 0.84 * height, 0.95 * height)
    contact = ramp(blur(sunk, 0.012 * height + 0.5), 0, 0.7)
    return grounded * (1 - (1 - 0.85 * pool) * (1 - 0.7 * contact))
