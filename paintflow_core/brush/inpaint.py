"""Stage 4 of an edit: a lay-in, or a diffusion model's picture, painted in the canvas's hand."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from paintflow_core.brush import setting
from paintflow_core.brush.borrowing import borrow
from paintflow_core.brush.composing import in_hand, in_manner
from paintflow_core.brush.fields import grade
from paintflow_core.brush.focus import find_focus, thin_parts
from paintflow_core.brush.hand import Hand
from paintflow_core.brush.palette import toned
from paintflow_core.brush.planning import Motif, course
from paintflow_core.brush.strokes import Plan
from paintflow_core.brush.worksite import Site
from paintflow_core.edit import Settings
from paintflow_core.geometry import Box
from paintflow_core.pixels import blur, extended, ramp, seen_through, size_of, to_lab
from paintflow_core.stages import LayIn, Region, Report, share_of, unreported

BACKDROPS = ("scene", "ground")
# How far each kind of lay-in takes on the painting's colours. Those that the user chose stay nearly as they are.
TONING = {"subject": 1.0, "scene": 0.7, "shapes": 0.45, "ground": 0.2}
HAZE = 18  # the most that the air round a subject lightens its darks


def paint_in(region: Region, lay_in: LayIn, settings: Settings, seed: int, report: Report = unreported) -> np.ndarray:
    """The region with the lay-in painted in the canvas's hand, as uint8 RGB."""
    if lay_in.kind == "fill" or not lay_in.alpha.any():
        return lay_in.over(region.canvas)
    site, rng, looseness = Site.of(region), np.random.default_rng(seed), settings.looseness
    hand, backdrop = site.hand, lay_in.kind in BACKDROPS
    report(0.1)

    behind = site.colour(region.canvas)
    motif, opacity = _motif(site, lay_in)
    if hand:
        motif = _in_scene(site, hand, motif, behind, lay_in.kind, looseness)
    if backdrop:
        motif, merge = setting.joined(site, replace(motif, alpha=np.ones_like(motif.alpha)), behind, rng)
    else:
        merge = setting.seated(site, motif, behind, opacity, settings, rng)

    def planning(done: float, preview: Image.Image | None = None, box: Box | None = None) -> None:
        report(0.1 + 0.6 * done, preview, site.box)

    # A prompt that is all there is to go by has its way. Beside a reference, "glazed" may be said of the jug.
    named = settings.manner or (lay_in.manner if not hand or (backdrop and lay_in.subject is None) else None)
    motif = replace(motif, behind=behind)
    if hand and not named:
        plan = in_hand(motif, hand, looseness, rng, planning)
        if not backdrop:
            plan = replace(plan, accents=setting.outline(motif, behind, hand, looseness, rng))
    else:
        plan = in_manner(motif, named or "classic", site.unit, looseness, rng, planning)
    return site.rendered(plan, region.canvas, merge, share_of(report, 0.7, 1))


def _motif(site: Site, lay_in: LayIn) -> tuple[Motif, np.ndarray]:
    """The lay-in as a solid shape, and its opacity apart: glass, or a thread finer than a pixel, is still painted."""
    alpha = site.share(lay_in.alpha)
    opacity = cv2.dilate(alpha, np.ones((5, 5), np.uint8))
    shape = alpha / np.maximum(opacity, min(0.1, alpha.max()) + 1e-9)
    opacity = extended(opacity[..., None], shape > 0.5)[..., 0]
    colour = extended(site.colour(lay_in.colour), ramp(shape, 0.6, 0.95))
    focus = find_focus(colour, site.unit)
    if lay_in.kind not in BACKDROPS:
        focus = np.maximum(focus, (0.85 - 0.5 * (site.hand.clean if site.hand else 1)) * thin_parts(shape))
    return Motif(colour, shape, focus, None if lay_in.guides is None else site.share(lay_in.guides)), opacity


def _in_scene(site: Site, hand: Hand, motif: Motif, behind: np.ndarray, kind: str, looseness: float) -> Motif:
    """The motif in the painting's colours, and with the run of the strokes round it."""
    region, palette = site.region, hand.palette
    if region.swatches is not None and len(region.swatches):  # a bird in the sky is not mixed from sky alone
        far = to_lab(region.swatches[None])[0]
        # But it is seen through the same air, so the darks of distant parts are veiled as those near it are.
        far[:, 0] = np.maximum(far[:, 0], min(np.percentile(palette[:, 0], 0.5), np.percentile(far[:, 0], 0.5) + HAZE))
        palette = np.vstack([palette, far])
    # A few strokes on a bare canvas are not yet a palette.
    standing = min(1, 1.5 * np.count_nonzero(hand.room) / motif.alpha.sum(), 2.5 * region.painted.mean())
    # Nor is a plain or freshly laid ground, which lacks white only for want of a white thing.
    plain = grade(np.ptp(np.percentile(palette[:, 0], [1, 99])), 24, 12)
    standing *= 1 - 0.65 * max(plain, hand.clean)
    motif = replace(motif, colour=toned(motif.colour, motif.alpha > 0.5, palette, looseness * standing * TONING[kind]))
    if kind == "subject":
        motif = replace(motif, colour=setting.reflected(motif, behind, 0.25 * looseness * standing))
    x, y = (round(corner / site.zoom) for corner in site.box[:2])
    habit = seen_through(hand.run, Box(0, 0, *site.size).moved(x, y), size_of(hand.lab))
    # Dabs fall the same way on everything, but long strokes follow the subject's form.
    return replace(motif, habit=habit if kind in BACKDROPS else habit * (0.35 + 3 * (1 - hand.sweep) ** 3))


def resurface(region: Region, picture: np.ndarray, amount: float, enlargement: float, seed: int) -> np.ndarray:
    """A light pass over a diffusion model's `picture` of the region, as uint8 RGB.

    An `amount` of the canvas's brushwork goes over it, and all of the grain that is finer than the model's pixels.
    """
    if not amount:
        return picture
    site, rng = Site.of(region), np.random.default_rng(seed)
    colour = site.colour(picture)
    motif = Motif(colour, np.ones_like(colour[..., 0]), np.zeros_like(colour[..., 0]))
    if site.hand:  # the model has done the drawing, so ribbons are enough
        manner = replace(site.hand.manner(amount), weave=0)
        borrowed = replace(borrow(motif, site.hand, course(motif, manner, site.unit, rng), 0.5, rng), facets=0, clean=0)
        plan = Plan(site.size, np.dstack([colour, motif.alpha]), manner, site.unit, borrowed=borrowed)
    else:
        plan = in_manner(motif, "glazed", site.unit, 0.5, rng, unreported)
    missing = max(amount, grade(enlargement, 1, 2))

    def merge(box: Box, old: np.ndarray, paint: np.ndarray) -> np.ndarray:
        change = paint[..., :3] - old
        coarse = blur(change, min(0.9 * max(1, enlargement), 3 * site.pixel))
        return old + amount * coarse + missing * (change - coarse)

    return site.rendered(plan, picture, merge, unreported)
