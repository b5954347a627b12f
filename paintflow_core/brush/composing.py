"""From a motif to a plan, in a named manner or in a painter's hand."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from paintflow_core.brush.borrowing import borrow
from paintflow_core.brush.hand import Hand
from paintflow_core.brush.manners import MANNER_PIXEL, NAMED
from paintflow_core.brush.planning import Motif, course, plan_strokes
from paintflow_core.brush.strokes import Plan
from paintflow_core.pixels import blur
from paintflow_core.stages import Report


def in_manner(motif: Motif, name: str, unit: float, looseness: float, rng: np.random.Generator, report: Report) -> Plan:
    """Strokes that are drawn from nothing."""
    manner, unit = NAMED[name].loosened(looseness), _brush_unit(motif, unit)
    # Pigments reach neither black nor white, and leave room for the light on their ridges.
    gain, lift = np.array([[0.92, manner.chroma, manner.chroma], [4, 0, 0]], np.float32)
    motif = replace(motif, colour=motif.colour * gain + lift)
    return plan_strokes(motif, manner, unit, course(motif, manner, unit, rng), rng, report)


def in_hand(motif: Motif, hand: Hand, looseness: float, rng: np.random.Generator, report: Report) -> Plan:
    """Drawn strokes, repainted with the painter's own."""
    # Bold brushwork would drown the modelling of a photograph, so the bold painter overstates it.
    modelling = motif.colour - blur(motif.colour, 8 * hand.unit)
    motif = replace(motif, colour=motif.colour + 0.3 * looseness * hand.boldness * modelling)
    manner, unit = hand.manner(looseness), hand.unit + hand.clean * (_brush_unit(motif, hand.unit) - hand.unit)
    broad = course(motif, manner, unit, rng)
    plan = plan_strokes(motif, manner, unit, broad, rng, report)
    return replace(plan, borrowed=borrow(motif, hand, broad, looseness, rng))


def _brush_unit(motif: Motif, unit: float) -> float:
    """One of a manner's pixels, in the motif's. A small subject takes a small brush."""
    return max(0.6, min(MANNER_PIXEL * unit, motif.girth / 110))
