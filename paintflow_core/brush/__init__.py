"""Stage 4: read a canvas's hand, plan strokes, and render them as paint. docs/brushwork.md tells how."""

from paintflow_core.brush.inpaint import paint_in, resurface
from paintflow_core.brush.photo import framed, plan_painting, replay_file, stylize, warm_up
from paintflow_core.brush.rendering import render, replay
from paintflow_core.brush.strokes import Plan
from paintflow_core.geometry import fitted

__all__ = [
    "Plan",
    "fitted",
    "framed",
    "paint_in",
    "plan_painting",
    "render",
    "replay",
    "replay_file",
    "resurface",
    "stylize",
    "warm_up",
]
