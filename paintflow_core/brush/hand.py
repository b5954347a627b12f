"""Reading a painting: how boldly it is brushed, with what strokes, outlines and colours."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from paintflow_core.brush import fields
from paintflow_core.brush.fields import coherence, grade, magnitude, structure
from paintflow_core.brush.manners import NAMED, Manner
from paintflow_core.geometry import Size, scaled
from paintflow_core.pixels import blur, depth, extended, resized, size_of, to_lab

USUAL_SIDE = 1100  # the sizes in this package were chosen on whole paintings about this many pixels across
MARGIN = 5  # pixels of the usual size beside a mask or bare canvas, which say nothing of the hand
PALETTE_SAMPLES = 1200


def unit_of(canvas: Size) -> float:
    """How many of this canvas's pixels make one of the usual size."""
    ratio = float(np.sqrt(canvas[0] * canvas[1])) / USUAL_SIDE
    return max(ratio, ratio**0.7, 0.4)  # strokes shrink more slowly than a small picture, or they would vanish


@dataclass(frozen=True, eq=False)
class Hand:
    """A sample of a painter's work, and what was measured on it. Lengths are in pixels of `lab`."""

    paint: np.ndarray  # uint8 RGB, at the painting's own resolution
    lab: np.ndarray  # the same in CIELAB, at the resolution of the plan
    room: np.ndarray  # how far each pixel of `lab` lies inside the paint that may be borrowed
    run: np.ndarray  # a small structure tensor: how the strokes run, carried on over the mask
    palette: np.ndarray  # (n, 3) CIELAB, as often as each colour is used
    ink: np.ndarray  # the CIELAB colour of the painter's dark lines
    unit: float  # one pixel of the usual size, made larger for a painter of broad strokes
    contrast: float  # the median difference in lightness between a stroke and its neighbours
    nearest: Manner  # the mixture of named manners that is most like this hand

    # Each of these runs from 0 to 1.
    sweep: float  # from dabs every way to long strokes side by side
    softness: float  # from crisp edges to blended ones
    boldness: float  # from a glaze with no stroke to be seen to a picture that is all strokes
    facets: float  # how far forms are built of flat, separate strokes that are too quiet to be bold
    outline: float  # how much the painter draws in dark lines
    clean: float  # how far each stroke is whole and free of grain, as a knife leaves it, or this package

    @property
    def freedom(self) -> float:
        """From 0, a close finish, to 1: how far this painter lets detail go, in whichever way."""
        return min(1, max(self.boldness, self.facets, 1.3 * self.softness * grade(self.contrast, 0.4, 1.2)))

    def manner(self, looseness: float) -> Manner:
        """For the strokes that are drawn and not borrowed."""
        bold = max(self.boldness, self.facets) * 2 * looseness
        under_ribbons = Manner(
            brush=2.6 + 1.2 * bold + 2.5 * self.facets,
            length=2.5 + 2.5 * self.sweep,
            handling=0,
            finish=2 / (1 + 1.8 * bold),
            broken=bold * min(self.contrast, 1.6),
            hues=bold,
            wet=0.25,
            dry=0.3,
            soft=0.4 * self.softness,
            modelling=0.8 / (1 + 3 * bold),
            impasto=0.25 + 0.5 * self.boldness,
            weave=0.5,
        )
        return under_ribbons.towards(self.nearest.loosened(looseness), self.clean)


def read_hand(paint: np.ndarray, usable: np.ndarray, unit: float, scale: float) -> Hand | None:
    """The hand of the `usable` part of `paint`, for a plan of `scale` times its size. None if there is too little.

    Medians tell brushwork, which is everywhere, from the edges of the things depicted, which are few.
    """
    size, unit = scaled(size_of(paint), scale), unit * scale
    room = depth(np.pad(resized(usable.astype(np.uint8) * 255, size) == 255, 1))[1:-1, 1:-1]
    if np.count_nonzero(room > max(3, 2 * MARGIN * unit)) < (24 * unit) ** 2:
        return None
    lab = to_lab(resized(paint, size))
    usual = scaled(size, min(1, 1 / unit))
    seen, inside = resized(lab, usual), resized(room, usual) > MARGIN * unit
    at = np.flatnonzero(inside)
    at = at[:: len(at) // 50_000 + 1]

    def sampled(field: np.ndarray) -> np.ndarray:
        return field.reshape(-1, *field.shape[2:])[at]

    lightness = np.ascontiguousarray(seen[..., 0])
    fine, medium, coarse = (blur(lightness, sigma) for sigma in (0.8, 3.2, 12.8))
    marks = np.abs(sampled(fine - medium))
    grain, contrast, broad = (
        float(np.median(np.abs(band))) for band in (sampled(lightness - fine), marks, sampled(medium - coarse))
    )
    # Marks on otherwise calm paint are things, like twigs or folds, and not the painter's habit.
    habitual = grade(np.percentile(marks, 95) / (contrast + 1e-3), 9.5, 6.5)
    run = structure(fine - medium, 7)
    aligned = coherence(sampled(run))
    sweep = grade(np.median(aligned), 0.15, 0.65)
    boldness = grade(contrast, 0.2, 3.2) * (0.35 + 0.65 * max(grade(sweep, 0.1, 0.5), grade(contrast, 3, 5.5)))

    crisp, blunt = (np.hypot(*map(sampled, fields.slopes(plane))) for plane in (lightness, blur(lightness, 1.6)))
    strongest = blunt >= np.percentile(blunt, 97)
    sharpness = np.median(crisp[strongest] / (blunt[strongest] + 1e-3))
    whole = np.median(coherence(sampled(structure(lightness, 1.5))))
    clean = grade(whole, 0.6, 0.68) * grade(contrast, 0.7, 1.3) * grade(grain, 1.8, 1.4)

    colours = sampled(seen)
    lines = sampled(cv2.morphologyEx(blur(lightness, 1.3), cv2.MORPH_BLACKHAT, np.ones((9, 9), np.uint8))) * aligned**2
    drawn = np.percentile(lines, 98)
    inks = colours[lines >= drawn]
    ink = np.median(inks[inks[:, 0] <= np.median(inks[:, 0])], axis=0)

    hues = np.median(magnitude((colours - sampled(blur(seen, 0.8)))[:, 1:]))
    nearest = NAMED["classic"].towards(NAMED["impasto"], grade(grain, 0.65, 1.05))
    small = scaled(usual, 1 / 8)
    known = resized(inside.astype(np.float32), small) ** 4
    return Hand(
        paint,
        lab,
        room,
        run=blur(extended(resized(run / (run[..., 2:] + 0.02), small), known), 2),
        palette=colours[np.linspace(0, len(colours) - 1, PALETTE_SAMPLES).astype(int)],
        ink=ink,
        unit=unit * float(np.clip(np.sqrt((broad + 0.1) / (contrast + 0.1)), 0.95, 1.3)),
        contrast=contrast,
        nearest=nearest.towards(NAMED["expressionist"], grade(hues, 0.5, 0.95)),
        sweep=sweep,
        softness=grade(sharpness, 2.0, 1.4) * (1 - clean),
        boldness=boldness,
        facets=grade(sweep, 0.1, 0.6) * grade(contrast, 0.4, 1.2) * habitual * (1 - 0.75 * boldness),
        outline=grade(drawn, 3, 6.5) * grade(sweep, 0.15, 0.55) * habitual * grade(ink[0], 50, 32) * (1 - clean),
        clean=clean,
    )
