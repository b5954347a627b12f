"""Which strokes to paint: large brushes first, then smaller ones where the picture is still wrong."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np
from PIL import Image

from paintflow_core.brush import fields
from paintflow_core.brush.bristles import COVER
from paintflow_core.brush.fields import heading, magnitude, noise, structure
from paintflow_core.brush.manners import Manner
from paintflow_core.brush.rendering import TILE, Surface
from paintflow_core.brush.strokes import CARRIED, DRYNESS, LOADED, RADIUS, THICKNESS, Plan, Strokes
from paintflow_core.brush.tracing import trace
from paintflow_core.geometry import at_most, scaled, tiles
from paintflow_core.pixels import blur, ramp, resized, size_of, to_rgb
from paintflow_core.stages import Report
from paintflow_core.workers import in_parallel

EDGE = 60.0  # leaving the subject counts as a colour difference of this much
PREVIEW_SIDE = 400


@dataclass(frozen=True, eq=False)
class Motif:
    """What is to be painted. All arrays are float32 and (h, w, ...)."""

    colour: np.ndarray  # CIELAB
    alpha: np.ndarray
    focus: np.ndarray  # from 0 to 1: where small, faithful strokes are needed
    guides: np.ndarray | None = None  # from 0 to 1: lines for the strokes to follow
    habit: np.ndarray | None = None  # a structure tensor of any size: how the neighbouring paint runs
    behind: np.ndarray | None = None  # CIELAB: the paint that is there already, to show under previews

    @property
    def girth(self) -> float:
        """The side of a square of the same area."""
        return float(np.sqrt(self.alpha.sum()))


def course(motif: Motif, manner: Manner, unit: float, rng: np.random.Generator) -> np.ndarray:
    """The broad run of the strokes, as a structure tensor: round the forms, and the hand's habit far from any."""
    size, brush = size_of(motif.alpha), manner.brush * unit
    shrink = max(1.0, brush / 2)
    small = scaled(size, 1 / shrink)
    edges = structure(blur(resized(np.dstack([motif.colour, motif.alpha * EDGE / 2]), small), 0.8), 2.5)
    edges /= np.sqrt(edges[..., 2:] + 0.5)  # so that one hard edge does not rule its whole neighbourhood
    if motif.guides is not None and motif.guides.any():
        lines = structure(blur(resized(motif.guides, small), 1), 4)
        edges += 5 * lines / (lines[..., 2].max() + 1e-9) ** 0.5 / np.sqrt(lines[..., 2:] + 1e-6)
    if manner.swirl > 0.5:
        slant = heading(structure(noise((small[0] + 120, small[1] + 120), 30, rng), 3)[60:-60, 60:-60])
    else:
        slant = -0.4 + 0.4 * noise(small, 24, rng)
    habit = np.dstack([np.cos(2 * slant), np.sin(2 * slant), np.ones_like(slant)])
    if motif.habit is not None:
        habit = 0.3 * habit + 2 * resized(motif.habit, small)
    return resized(edges + blur(edges, 9) + (0.2 + 0.25 * manner.swirl) * habit, size)


def worst_places(error: np.ndarray, spacing: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns: in each cell of a grid, the worst of a few random pixels, if its error is over 1."""
    height, width = error.shape
    grid = np.mgrid[0:height:spacing, 0:width:spacing].reshape(2, 1, -1).astype(np.float32)
    tries = (grid + spacing * rng.random((2, 3, grid.shape[2]), np.float32)).astype(np.intp)
    rows, columns = np.minimum(tries[0], height - 1), np.minimum(tries[1], width - 1)
    errors = error[rows, columns]
    cells = np.flatnonzero(errors.max(axis=0) > 1)
    worst = errors[:, cells].argmax(axis=0)
    return rows[worst, cells], columns[worst, cells]


def _clutter(colour: np.ndarray, unit: float) -> np.ndarray:
    tensor = structure(blur(colour[..., 0], 0.6 * unit), 2.5 * unit)
    aimless = np.sqrt((tensor[..., 2] - magnitude(tensor[..., :2])).clip(0))
    aimless, energy = blur(aimless, 7 * unit), blur(np.sqrt(tensor[..., 2].clip(0)), 7 * unit)
    return 3.2 * unit * aimless * ramp(aimless / (energy + 1e-3), 0.45, 0.78)


def _squinted(colour: np.ndarray, radius: float) -> np.ndarray:
    """The picture without what is too small for this brush, but with its edges as sharp as they were."""
    if radius < 1.6:
        return blur(colour, 0.3 * radius)
    seen = cv2.convertScaleAbs(fields.to_eight_bit(colour))
    for _ in range(min(8, round((radius / 3) ** 2) + 1)):
        seen = cv2.medianBlur(seen, 5 if radius > 2.4 else 3)
    return cv2.transform(
        blur(seen, 0.5), np.column_stack([np.eye(3), -fields.EIGHT_BIT_OFFSET]) / fields.EIGHT_BIT_GAIN[:, None]
    )


@dataclass(frozen=True, eq=False)
class _Sitting:
    """What every layer of one painting works from."""

    motif: Motif
    manner: Manner
    brush: float  # the main brush's half width
    broad: np.ndarray  # the `course`
    clutter: np.ndarray  # how busy the motif is every way at once, as in gravel or leaves, in CIELAB units
    rng: np.random.Generator

    def layer(self, share: float, below: np.ndarray) -> Strokes:
        """The strokes of a brush `share` times the main one, over the paint `below`."""
        motif, manner, rng, radius = self.motif, self.manner, self.rng, share * self.brush
        seen = _squinted(motif.colour, radius)
        bare = 1 - below[..., COVER]
        below = below[..., :COVER] + seen * bare[..., None]
        error = self._error(share, magnitude(below - seen) + 22 * manner.finish * (bare + motif.alpha - 1).clip(0))
        rows, columns = worst_places(error, max(1.5, radius * (np.sqrt(manner.length) if share >= 1 else 1.8)), rng)
        # Darks go down first and lights last, as in oil, and the corrections that matter most go on top.
        order = np.argsort(seen[rows, columns, 0] / 60 + rng.random(len(rows)) + (share < 1) * error[rows, columns] / 2)
        at, count = (rows[order], columns[order]), len(order)
        free, busy = 1 - 0.85 * motif.focus[at], np.minimum(self.clutter[at], 12)

        target = cv2.merge([seen, motif.alpha * EDGE])
        shrunk = resized(target, scaled(size_of(seen), min(1, 2 / radius)))
        near = structure(blur(shrunk, 0.6), 1.6)
        near *= min(1.0, 0.35 / share) / np.sqrt(near[..., 2:] + 2) * min(radius, 2)
        flow = resized(near, size_of(seen)) + self.broad
        radii = radius * rng.uniform(0.7, 1.25, count)
        lengths = 2 * radii * manner.length * rng.uniform(0.55, 1.3, count) * (0.45 + 0.55 * free) / (1 + busy / 10)
        tolerances = (8 + 4 / manner.finish + manner.broken) * (0.45 + 0.55 * free)
        turns = rng.normal(0, manner.scatter + 0.02 * busy) * free
        starts = np.stack([at[1] + 0.5, at[0] + 0.5, radii, lengths, turns, tolerances], axis=1)
        strokes = Strokes.blank(count)
        trace(starts, target, below, flow, float(manner.modelling), strokes.knots, strokes.counts)
        # No hand's aim is perfect, and the misses are what make an edge look painted.
        strokes.knots[..., :RADIUS] += (rng.normal(0, 0.11 / manner.finish, (2, count)) * radii * free).T[:, None]
        self._load(strokes, share, seen[at][:, 0], free, busy)
        return strokes

    def _error(self, share: float, wrong: np.ndarray) -> np.ndarray:
        """Over 1 where this brush is needed. One larger than the main brush is needed everywhere."""
        motif, manner = self.motif, self.manner
        if share > 1:
            return 2 * (motif.alpha > 0.5)
        # A painter suggests gravel or grass, and does not copy it: small brushes leave clutter be.
        allowed = (2.7 * share**-0.7 + self.clutter * max(0, 0.45 / share - 1)) / manner.finish + 0.7 * manner.broken
        allowed += motif.focus * (np.minimum(0.22 * allowed, 2) - allowed)
        error = blur(wrong, 0.45 * share * self.brush) / allowed
        if share > 0.4:
            anyway = (manner.handling if share == 1 else 0) + 0.5 * ramp(self.clutter, 2, 10)
            error += self.rng.random(error.shape, np.float32) < anyway**2 * 0.8
        return error * (motif.alpha > 0.5)

    def _load(self, strokes: Strokes, share: float, lightness: np.ndarray, free: np.ndarray, busy: np.ndarray) -> None:
        """Put paint on the brush. No two brushfuls are mixed alike, and none is mixed through."""
        manner, rng, count = self.manner, self.rng, len(strokes)
        spread = np.array([manner.broken, 0.6 * manner.hues, manner.hues]) * min(1.0, share) ** 0.4
        spread = spread * (0.35 + 0.65 * ramp(lightness, 0, 40))[:, None]
        spread[:, 0] += 0.45 * busy * (share > 0.4)
        mixing = (rng.standard_normal((2, count, 3)).clip(-2, 2) * spread * free[:, None])[:, :, None].astype(
            np.float32
        )
        loaded, carried = strokes.knots[..., LOADED:CARRIED], strokes.knots[..., CARRIED:]
        dragged = carried - loaded
        loaded += mixing[0]
        carried[:] = loaded + dragged * (12 * free[:, None] / (12 + magnitude(dragged)))[..., None] + 1.6 * mixing[1]
        thickness = manner.impasto * rng.lognormal(-0.15, 0.5, count) * (0.55 + lightness / 130) * (0.3 + 0.7 * free)
        strokes.touch[:, :THICKNESS] = rng.uniform(0, 256, (count, 2))
        strokes.touch[:, THICKNESS] = thickness / max(1, share) ** 0.7
        strokes.touch[:, DRYNESS] = manner.dry * rng.uniform(0.3, 2.2, count) * free * min(1.0, 0.3 + share)


def _preview(paint: np.ndarray, behind: np.ndarray) -> Image.Image:
    size = at_most(size_of(paint), PREVIEW_SIDE)
    paint = resized(paint, size)
    return Image.fromarray(to_rgb(paint[..., :COVER] + resized(behind, size) * (1 - paint[..., COVER:])))


def plan_strokes(
    motif: Motif, manner: Manner, unit: float, broad: np.ndarray, rng: np.random.Generator, report: Report
) -> Plan:
    """Plan a painting of `motif`, where one of the manner's pixels is `unit` of the motif's."""
    size, brush = size_of(motif.alpha), manner.brush * unit
    wash = np.dstack([blur(motif.colour, brush / 2.5), ramp(blur(motif.alpha, 1.3 * unit / manner.finish), 0.8, 1)])
    finest = max(0.65, 0.55 * unit)
    shares = [2.2, *np.geomspace(1, finest / brush, max(1, round(np.log2(brush / finest))) + 1)]
    plan = Plan(size, wash, manner, unit)
    surfaces, layers = [Surface(plan, box, size) for box in tiles(size, TILE)], [Strokes.blank()]
    sitting = _Sitting(motif, manner, brush, broad, _clutter(motif.colour, unit), rng)
    below = np.empty((*size[::-1], COVER + 1), np.float32)

    def catch_up(surface: Surface) -> None:
        surface.lay(layers[-1], draft=True)
        below[surface.box.slices] = surface.paint[..., : COVER + 1]

    for done, share in enumerate(shares):
        list(in_parallel(catch_up, surfaces))
        report(done / len(shares), None if motif.behind is None else _preview(below, motif.behind))
        layers.append(sitting.layer(share, below))
    return replace(plan, strokes=Strokes.joined(layers))
