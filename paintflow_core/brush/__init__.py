"""Stage 4: read a canvas's hand, plan strokes, and render them as paint. docs/brushwork.md tells how."""

from paintflow_core.brush.inpaint import paint_in, resurface
from paintflow_core.brush.photo import fitted, framed, plan_painting, stylize, warm_up
from paintflow_core.brush.rendering import render, replay
from paintflow_core.brush.strokes import Plan

__all__ = [
    "Plan",
    "fitted",
    "framed",
    "paint_in",
    "plan_painting",
    "render",
    "replay",
    "resurface",
    "stylize",
    "warm_up",
]
