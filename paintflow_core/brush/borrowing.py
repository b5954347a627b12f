"""Repainting a motif with ribbons of the painter's own paint, broad ones first and narrow ones on the details."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from paintflow_core.brush import fields, ribbons
from paintflow_core.brush.fields import grade, heading, magnitude, structure
from paintflow_core.brush.hand import Hand
from paintflow_core.brush.planning import Motif, worst_places
from paintflow_core.brush.ribbons import CONTRAST, DONOR, FAULT, FRAME, GAIN, MEAN, SITE_COLUMNS, TINT
from paintflow_core.brush.strokes import Borrowed, RibbonLayer
from paintflow_core.geometry import scaled
from paintflow_core.pixels import blur, depth, ramp, resized, size_of
from paintflow_core.workers import in_parallel

BROAD = 13  # half the width of the first ribbons, in the hand's units
RADIUS = 6.0  # each layer is searched at the size that gives its ribbons this half width
CANDIDATES = 3600
BATCH = 256  # places to a thread


def borrow(motif: Motif, hand: Hand, course: np.ndarray, looseness: float, rng: np.random.Generator) -> Borrowed:
    """`course` is the broad run of the strokes, as a structure tensor."""
    search, free = _Search(motif, hand, course, looseness, rng), 0.4 + 1.2 * looseness
    room = float(np.percentile(hand.room[hand.room > 0][::3], 80)) * RADIUS / search.length
    broad = max(3.0, min(BROAD * hand.unit * (0.7 + 0.6 * looseness), motif.girth / 8, room))
    narrow = max(2.5, 0.42 * broad)

    def stands_out(low: float, high: float) -> np.ndarray:
        """The motif's detail between two scales, against what this painter would let go."""
        detail = blur(magnitude(blur(motif.colour, low) - blur(motif.colour, high)), 0.55 * high)
        return detail / (free * (1.5 + 2 * hand.freedom + 0.55 * hand.contrast))

    details = 0.42 * stands_out(narrow / 5, narrow) * (1 + 1.5 * motif.focus)
    layers = [
        search.layer(broad, np.full_like(details, 2), 25 + (40 + 50 * hand.boldness) * looseness),
        search.layer(narrow, details, 5 + (10 + 90 * hand.boldness) * looseness),
    ]
    sharp = 0.45 * (1 - 0.7 * hand.softness) * ramp(stands_out(0.3, 2 * hand.unit), 0.8, 2.2)
    drawn = np.maximum(sharp, 0.65 * motif.focus**2)
    return Borrowed(
        hand.paint,
        size_of(hand.lab),
        layers,
        motif=motif.colour,
        latitude=free * (1.5 + (0.9 + 3.6 * hand.freedom) * hand.contrast),
        drawn=drawn + (1 - drawn) * 0.7 * grade(looseness, 0.45, 0),
        facets=min(1, 2.2 * looseness * hand.facets),
        clean=hand.clean,
    )


def _split(colour: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """A picture's local colour and its detail, at the size of the search."""
    seen = resized(colour, scaled(size_of(colour), scale))
    mean = blur(seen, 0.7 * RADIUS)
    return mean, blur(seen, 0.8) - mean


@dataclass(frozen=True, eq=False)
class _Search:
    motif: Motif
    hand: Hand
    course: np.ndarray
    looseness: float
    rng: np.random.Generator

    @property
    def length(self) -> float:
        """Half a ribbon's, at the size of the search."""
        return RADIUS * (1.3 + 1.5 * self.hand.sweep)

    @property
    def grid(self) -> np.ndarray:
        """The points, along and across a ribbon, at which it is compared."""
        points = np.mgrid[-4:5, -3:4].reshape(2, -1).T / [4.4, 3.4]
        return (points[points[:, 0] ** 4 + points[:, 1] ** 2 < 1] * [self.length, RADIUS]).astype(np.float32)

    def layer(self, radius: float, need: np.ndarray, plainest: float) -> RibbonLayer:
        """Ribbons wherever `need` is over 1, with at least the `plainest` percentile of the painter's contrast."""
        hand, rng, scale, grid = self.hand, self.rng, RADIUS / radius, self.grid
        (source_mean, source), (target_mean, target) = _split(hand.lab, scale), _split(self.motif.colour, scale)
        room = resized(hand.room, size_of(source)) * scale
        allowed = room >= min(self.length + RADIUS / 2, 0.8 * room.max())
        candidates, patterns = self._candidates(source_mean, source, allowed)
        places = self._places(target_mean, target, need)
        least = np.percentile(candidates[:, CONTRAST], min(plainest, 90)) + 1e-3
        places[:, CONTRAST] = least * (0.5 + 0.5 * ramp(places[:, MEAN], 5, 35))  # shadows are painted more quietly

        chosen = np.zeros((len(places), ribbons.RIBBON_COLUMNS), np.float32)
        firsts = rng.integers(CANDIDATES, size=len(places))
        nudges = (rng.normal(0, [1.6, 1.6, 0.05, 0], (16, 4)) * 0.9 ** np.arange(16)[:, None]).astype(np.float32)

        def choose(start: int) -> None:
            part, painting = slice(start, start + BATCH), (candidates, patterns, source, allowed)
            ribbons.choose(places[part], firsts[part], target, *painting, grid, nudges, chosen[part])

        list(in_parallel(choose, range(0, len(places), BATCH)))
        chosen[:, FRAME:DONOR], own = places[:, :MEAN], places[:, MEAN:CONTRAST]

        # A bold stroke is one flat colour, and keeps some of the colour that the painter gave it.
        bold = self.looseness * hand.boldness
        stray = source_mean[chosen[:, DONOR + 1].astype(int), chosen[:, DONOR].astype(int)] - own
        kept = (0.12 * self.looseness + 0.28 * bold) * 25 / (25 + magnitude(stray))
        chosen[:, TINT:] = 0.7 * bold * own + kept[:, None] * stray
        chosen[:, GAIN] *= 1 + 0.4 * bold
        for frame in (FRAME, DONOR):
            chosen[:, frame : frame + 4] *= np.array([1 / scale, 1 / scale, 1, scale], np.float32)
        return RibbonLayer(
            chosen,
            self.length / scale,
            radius,
            feather=0.68 - 0.5 * hand.boldness,
            source_mean=fields.to_eight_bit(source_mean),
            target_mean=(1 - 0.7 * bold) * target_mean,
        )

    def _candidates(self, mean: np.ndarray, detail: np.ndarray, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sites on the painting, each along its own strokes, and their patterns of detail."""
        at = np.divmod(self.rng.choice(np.flatnonzero(allowed), CANDIDATES), allowed.shape[1])
        run = structure(detail[..., 0], 0.7 * RADIUS)
        sites, patterns = self._sites(run, mean, *at), np.empty((CANDIDATES, 3 * len(self.grid)), np.float32)
        ribbons.describe(detail, sites, self.grid, patterns)
        # Strokes that run one way make the best donors; a speckled passage is mostly something depicted, like leaves.
        aligned, speckle = fields.coherence(run[at]), run[at][:, 2] + 1e-4
        sites[:, FAULT] = (0.12 + 0.48 * self.hand.sweep) * np.maximum(0, np.percentile(aligned, 80) - aligned)
        sites[:, FAULT] += 0.1 * np.maximum(0, np.log(speckle / np.median(speckle)))
        return sites, patterns

    def _places(self, mean: np.ndarray, detail: np.ndarray, need: np.ndarray) -> np.ndarray:
        """Sites on the motif, in the order of painting: those on edges go on top."""
        alpha, course, need = (resized(field, size_of(mean)) for field in (self.motif.alpha, self.course, need))
        near = structure(np.dstack([detail, 25 * blur(alpha, 0.7)]), 0.6 * RADIUS)
        wanted = need * (depth(alpha < 0.1) < RADIUS)
        rows, columns = worst_places(wanted, 0.8 * np.sqrt(self.length * RADIUS), self.rng)
        order = np.argsort(near[rows, columns, 2] * self.rng.lognormal(0, 0.6, len(rows)))
        return self._sites(near / np.sqrt(near[..., 2:] + 3) + 1.5 * course, mean, rows[order], columns[order])

    def _sites(self, flow: np.ndarray, mean: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Frames that follow the structure tensor `flow`, with the local colour at each."""
        angle, reach, turns = heading(flow[rows, columns]), 0.6 * self.length, []
        for way in (-reach, reach):
            i = np.clip(rows + way * np.sin(angle), 0, flow.shape[0] - 1).astype(int)
            j = np.clip(columns + way * np.cos(angle), 0, flow.shape[1] - 1).astype(int)
            turns.append(np.sin(2 * (heading(flow[i, j]) - angle)) / 2)
        sites, bend = np.zeros((len(rows), SITE_COLUMNS), np.float32), (turns[1] - turns[0]) / (2 * reach)
        sites[:, :CONTRAST] = np.column_stack([columns + 0.5, rows + 0.5, angle, bend, mean[rows, columns]])
        return sites
