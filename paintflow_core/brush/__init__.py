"""Stage 4: read a canvas's hand, plan strokes, and render them as paint."""

from paintflow_core.brush.inpaint import paint_in, resurface, warm_up
from paintflow_core.brush.photo import plan_painting, stylize
from paintflow_core.brush.render import render, replay

__all__ = ["paint_in", "plan_painting", "render", "replay", "resurface", "stylize", "warm_up"]
