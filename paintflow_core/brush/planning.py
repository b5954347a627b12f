"""Which strokes to paint: large brushes first, then smaller ones where the picture is still wrong."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np

from paintflow_core.brush.bristles import COVER
from paintflow_core.brush.fields import blur, heading, magnitude, noise, ramp, resized, scaled, size_of, structure
from paintflow_core.brush.manners import Manner
from paintflow_core.brush.render import Surface, tiles
from paintflow_core.brush.strokes import CARRIED, KNOT_COLUMNS, KNOTS, LOADED, Plan, Strokes
from paintflow_core.brush.tracing import trace
from paintflow_core.brush.workers import in_parallel
from paintflow_core.stages import Report, unreported

EDGE = 60.0  # leaving the subject counts as a colour difference of this much


@dataclass(frozen=True, eq=False)
class Motif:
    """What is to be painted. All arrays are float32 and (h, w, ...)."""

    colour: np.ndarray  # CIELAB
    alpha: np.ndarray
    focus: np.ndarray  # from 0 to 1: where small, faithful strokes are needed
    lead: np.ndarray | None = None  # a structure tensor that steers strokes, added to the colour's own


def course(motif: Motif, manner: Manner, unit: float, rng: np.random.Generator) -> np.ndarray:
    """The broad run of the strokes, as a structure tensor: round the forms, and the hand's habit far from any."""
    size, brush = size_of(motif.alpha), manner.brush * unit
    shrink = max(1.0, brush / 2)
    small = scaled(size, 1 / shrink)
    edges = structure(blur(resized(np.dstack([motif.colour, motif.alpha * EDGE / 2]), small), 0.8), 2.5)
    edges /= np.sqrt(edges[..., 2:] + 0.5)  # so that one hard edge does not rule its whole neighbourhood
    habit = -0.5 + 0.55 * noise(small, 14, rng)
    if manner.swirl:
        eddies = heading(structure(blur(noise(small, 22, rng), 4), 1))
        habit = np.where(manner.swirl > 0.5, eddies, habit)
    habit_tensor = np.dstack([np.cos(2 * habit), np.sin(2 * habit), np.ones_like(habit)])
    return resized(edges + blur(edges, 9) + (0.12 + 0.3 * manner.swirl) * habit_tensor, size)


def _starts(error: np.ndarray, spacing: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns: in each cell of a grid, the worst of a few random pixels, if its error is over 1."""
    height, width = error.shape
    grid = np.mgrid[0:height:spacing, 0:width:spacing].reshape(2, -1, 1).astype(np.float32)
    tries = (grid + spacing * rng.random((2, grid.shape[1], 3), np.float32)).astype(np.intp)
    rows, columns = np.minimum(tries[0], height - 1), np.minimum(tries[1], width - 1)
    errors = error[rows, columns]
    cells = np.flatnonzero(errors.max(axis=1) > 1)
    worst = errors[cells].argmax(axis=1)
    return rows[cells, worst], columns[cells, worst]


def _layer(
    motif: Motif, manner: Manner, radius: float, share: float, below: np.ndarray, broad: np.ndarray,
    rng: np.random.Generator,
) -> Strokes:  # fmt: skip
    """One brush's strokes. `share` is its size against the main brush's: from 1 up, it covers everything."""
    seen = blur(motif.colour, 0.35 * radius)
    target = np.dstack([seen, motif.alpha * EDGE])
    if share >= 1:
        error = 2 * (motif.alpha > 0.5) * (1 - 0.6 * motif.focus * (share == 1))
    else:
        allowed = (5.5 / manner.finish + 0.9 * manner.broken) * share**-0.3 * (1 - 0.75 * motif.focus)
        wrong = magnitude(blur(below[..., :COVER], 0.35 * radius) - seen) + 40 * (motif.alpha - below[..., COVER])
        error = blur(wrong, 0.4 * radius) / allowed * (motif.alpha > 0.5)
    spacing = radius * (0.85 * np.sqrt(manner.length) if share >= 1 else 1.7)
    rows, columns = _starts(error, max(spacing, 1.5), rng)
    # Darks go down first and lights last, as in oil, and what matters most goes on top.
    focus = motif.focus[rows, columns]
    order = np.argsort(seen[rows, columns, 0] / 60 + rng.random(len(rows)) + (share < 1) * error[rows, columns] / 2)
    rows, columns, free = rows[order], columns[order], 1 - 0.85 * focus[order]
    count = len(rows)

    near = structure(target, max(1.0, 0.8 * radius))
    near *= min(1.0, 0.35 / share) * radius / np.sqrt(near[..., 2:] * radius**2 + 8)
    flow = heading(near + broad if motif.lead is None else near + broad + motif.lead)
    radii = radius * rng.uniform(0.72, 1.25, count)
    lengths = 2 * radii * manner.length * rng.uniform(0.55, 1.3, count) * (0.45 + 0.55 * free)
    tolerance = (8 + 5 / manner.finish + manner.broken) * (0.45 + 0.55 * free)
    turns = rng.normal(0, manner.scatter, count) * free
    starts = np.stack([columns + 0.5, rows + 0.5, radii, lengths, turns, tolerance], axis=1)
    knots, counts = np.empty((count, KNOTS, KNOT_COLUMNS), np.float32), np.empty(count, np.int32)
    known = below[..., :COVER] + seen * (1 - below[..., COVER:])
    trace(starts, target, known, flow, float(manner.modelling), knots, counts)

    # No two brushfuls are mixed alike, and none is mixed through.
    lightness = seen[rows, columns, 0]
    spread = np.array([manner.broken, 0.7 * manner.hues, manner.hues]) * min(1.0, share) ** 0.4
    spread = spread * (free * (0.35 + 0.65 * ramp(lightness, 0, 40)))[:, None]
    mixing = (rng.standard_normal((2, count, 3)).clip(-2, 2) * spread)[:, :, None]
    loaded, carried = knots[..., LOADED:CARRIED], knots[..., CARRIED:]
    dragged = carried - loaded
    loaded += mixing[0]
    carried[:] = loaded + dragged * (14 / (14 + magnitude(dragged)))[..., None] * free[:, None, None] + 1.6 * mixing[1]
    thickness = manner.impasto * rng.lognormal(-0.15, 0.5, count) * (0.45 + lightness / 110) * (0.3 + 0.7 * free)
    dryness = manner.dry * rng.uniform(0.3, 2.0, count) * free * min(1.0, 0.3 + share)
    touch = np.column_stack([rng.uniform(0, 256, (count, 2)), thickness / max(1, share) ** 1.5, dryness])
    return Strokes(knots, counts, touch.astype(np.float32))


def plan_strokes(
    motif: Motif, manner: Manner, unit: float, rng: np.random.Generator, report: Report = unreported
) -> Plan:
    """Plan a painting of `motif`, where one of the manner's pixels is `unit` of the motif's."""
    size, brush = size_of(motif.alpha), manner.brush * unit
    wash = np.dstack([blur(motif.colour, brush), ramp(blur(motif.alpha, 1), 0.75, 1)])
    finest = max(0.65, 0.55 * unit)
    shares = [2.2, 1, *np.geomspace(1, finest / brush, max(1, round(np.log2(brush / finest))) + 1)[1:]]
    plan = Plan(size, wash, None, manner, unit)
    surfaces, broad, layers = [Surface(plan, box, 1.0) for box in tiles(size)], course(motif, manner, unit, rng), []
    below = np.empty((*size[::-1], COVER + 1), np.float32)
    for done, share in enumerate(shares):
        report(done / len(shares))
        if layers:
            bounds = layers[-1].bounds()
            list(in_parallel(lambda surface: surface.lay(layers[-1], bounds), surfaces))
        for surface in surfaces:
            below[surface.box.slices] = surface.paint[..., : COVER + 1]
        layers.append(_layer(motif, manner, brush * share, share, below, broad, rng))
    return replace(plan, strokes=Strokes.joined(layers))
