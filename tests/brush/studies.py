"""Canvases in known hands, lay-ins, and ways to measure paint."""

from functools import cache

import numpy as np
from PIL import Image
from scipy import ndimage

from paintflow_core import Settings, brush
from paintflow_core.geometry import Layer
from paintflow_core.region import crop_region
from paintflow_core.stages import LayIn
from tests.pictures import ellipse

SIZE = (360, 300)
RED = (190, 60, 45)
MIDDLE, LOW = (120, 50, 240, 160), (120, 170, 240, 265)


@cache
def streaked(contrast, size=SIZE, colour=(110, 130, 100)):
    """Horizontal strokes whose lightness has a standard deviation of `contrast`, with a little grain."""
    rng = np.random.default_rng(1)
    streaks = ndimage.gaussian_filter(rng.normal(size=size[::-1]), (1.3, 7))
    lightness = contrast * (streaks / streaks.std() + 0.45 * rng.normal(size=size[::-1]))
    return Image.fromarray((lightness[..., None] + colour).clip(0, 255).astype(np.uint8))


def oval(box, size=SIZE, grown=0):
    return np.asarray(ellipse(size, np.add(box, (-grown, -grown, grown, grown)).tolist())) > 0


def paint(canvas, shape, mask=None, colour=RED, kind="subject", seed=0, lay=None, report=None, **settings):
    """The whole canvas with `colour` (one, or a picture) painted on `shape` (a mask, or an alpha)."""
    mask = shape > 0 if mask is None else mask
    region = crop_region(canvas, Layer.trimmed(mask))
    seen = region.box.slices
    colours = np.broadcast_to(np.array(colour, np.uint8), (*mask.shape, 3))[seen].copy()
    extras = {name: value[seen] if name == "guides" else value for name, value in (lay or {}).items()}
    lay_in = LayIn(kind, colours, (shape * mask)[seen].astype(np.float32), **extras)
    whole = np.array(canvas)
    whole[seen] = brush.paint_in(region, lay_in, Settings(**settings), seed, *filter(None, [report]))
    return whole


def marks(picture, sigma=3):
    """What is left of the lightness without its local mean."""
    grey = np.asarray(picture, float)[..., :3].mean(axis=2)
    return grey - ndimage.gaussian_filter(grey, sigma)


def level(picture, where):
    """How much more the paint changes downwards than across: over 1 for horizontal strokes."""
    down, across = np.gradient(ndimage.gaussian_filter(marks(picture), 1))
    return down[where].std() / across[where].std()


def apart(one, other):
    return np.abs(np.asarray(one, float) - np.asarray(other, float))
