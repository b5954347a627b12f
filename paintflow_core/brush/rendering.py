"""From a plan to pixels: paint the strokes on a surface, then light it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
from numpy import float32 as f32

from paintflow_core.brush import bristles, fields, ribbons
from paintflow_core.brush.bristles import BARE, CHANNELS, COVER, HEIGHT
from paintflow_core.brush.fields import grade, magnitude
from paintflow_core.brush.strokes import Borrowed, Plan, Strokes
from paintflow_core.geometry import Box, Size, scaled, tiles
from paintflow_core.images import PRIMER, check_size
from paintflow_core.pixels import blur, ramp, resized, seen_through, size_of, to_lab, to_rgb
from paintflow_core.stages import Report, unreported
from paintflow_core.workers import in_parallel

TILE = 256
WET_PIXELS = 10_000_000  # in the tiles in hand, at some 150 bytes each: many cores must not multiply the memory
APRON = 9  # how far the blurs of borrowed paint reach, in the hand's units
GRAIN = 0.7  # borrowed detail finer than this, in the manner's pixels, is canvas and cracks more than strokes
THREAD_SPACING = 2.7  # of the weave, in the manner's pixels


class Surface:
    """Wet paint on `box` of a canvas that shows the plan at `size`."""

    def __init__(self, plan: Plan, box: Box, size: Size) -> None:
        self.plan, self.box, self.size = plan, box, size
        self.scale = max(size) / max(plan.size)
        wash = self._seen(plan.wash)
        self.paint = np.zeros((*box.size[::-1], CHANNELS), np.float32)
        cover = np.maximum(wash[..., COVER:], 1e-3)  # a trace of cover gives every pixel a colour
        self.paint[..., :COVER], self.paint[..., COVER:HEIGHT] = wash[..., :COVER] * cover, cover
        self.paint[..., BARE] = 1
        linen = THREAD_SPACING * plan.unit * self.scale / bristles.THREAD * bristles.TILE
        self.tooth = seen_through(bristles.textures()[2], box, (linen, linen), cv2.BORDER_WRAP)
        self.grain: np.ndarray | float = 0.0  # the finest of the borrowed paint, which lies over every stroke

    def _touched_by(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        x0, y0, x1, y1 = (edge / self.scale for edge in self.box)
        return (low[0] < x1) & (low[1] < y1) & (high[0] > x0) & (high[1] > y0)

    def lay(self, strokes: Strokes, draft: bool = False) -> None:
        near, manner = strokes[self._touched_by(strokes.bounds[:2], strokes.bounds[2:])], self.plan.manner
        bristles.lay(
            self.paint, self.tooth, self.box.x0, self.box.y0, f32(self.scale), f32(self.plan.unit),
            near.knots, near.counts, near.touch, bristles.textures(), f32(manner.wet), f32(manner.soft), draft,
        )  # fmt: skip

    def _seen(self, field: np.ndarray) -> np.ndarray:
        return seen_through(field, self.box, self.size)

    def _ribbons(self, borrowed: Borrowed, source: np.ndarray, paint: np.ndarray) -> np.ndarray:
        """The CIELAB `paint` with the ribbons over it."""
        for layer in borrowed.layers:
            centres, reach = layer.ribbons[:, :2].T, 1.5 * layer.length
            laid = np.zeros((*self.box.size[::-1], 8), np.float32)
            ribbons.lay(
                laid, self.box.x0, self.box.y0, f32(self.scale),
                layer.ribbons[self._touched_by(centres - reach, centres + reach)],
                f32(layer.length), f32(layer.radius), f32(layer.feather),
                source, f32(max(size_of(source)) / max(borrowed.size)),
                layer.source_mean, f32(max(size_of(layer.source_mean)) / max(borrowed.size)),
            )  # fmt: skip
            detail, tint, share, squares = np.split(laid, [3, 6, 7], axis=2)
            # Where ribbons are blended their textures partly cancel; give most of that contrast back.
            detail = detail * (share / np.sqrt(squares + 1e-9)) ** 0.85 / fields.EIGHT_BIT_GAIN
            paint = paint + share * (self._seen(layer.target_mean) - paint) + detail + tint
        return paint

    def borrow(self, borrowed: Borrowed, source: np.ndarray) -> None:
        """Repaint what is drawn. `source` is the painting in OpenCV's 8-bit CIELAB, at any size."""
        cover, pixel = self.paint[..., COVER:HEIGHT], max(0.8, self.plan.unit) * self.scale
        drawn, motif, shown = self.paint[..., :COVER] / cover, self._seen(borrowed.motif), self._seen(borrowed.drawn)
        paint = self._ribbons(borrowed, source, drawn)
        # A ribbon may bring along a piece of something depicted, or miss a feature. Both stray further than brushwork.
        stray = blur(paint - motif, 1.05 * pixel)
        paint -= stray * (1 - 1 / np.hypot(1, magnitude(stray) / borrowed.latitude / (1 - shown)))[..., None]
        smooth, shown = blur(paint, GRAIN * pixel), shown[..., None]
        self.grain = (paint - smooth) * (1 - 0.5 * shown) * (1 - borrowed.clean)
        smooth += borrowed.facets * (drawn - blur(motif, GRAIN * pixel))
        self.paint[..., :COVER] = (drawn + (smooth - drawn) * (1 - shown) * (1 - 0.9 * borrowed.clean)) * cover
        # Real paint has its own relief, until it is enlarged past what its photograph can show.
        enlarged = grade(self.scale * max(borrowed.size) / max(size_of(source)), 1.2, 2.5)
        self.paint[..., HEIGHT:] *= max(enlarged, 0.8 * borrowed.facets, borrowed.clean)

    def lit(self) -> np.ndarray:
        """(h, w, 4): CIELAB and cover, under a soft gallery light from the upper left."""
        paint = self.paint[..., : COVER + 1].copy()
        paint[..., :COVER] /= paint[..., COVER:]
        paint[..., :COVER] += self.grain
        weave = self.tooth * self.paint[..., BARE] * f32(self.plan.manner.weave)
        height = self.paint[..., HEIGHT] + np.float32(0.16) * weave
        towards_light = np.array([[-0.15, -0.3, 0], [-0.2, 0, 0.2], [0, 0.3, 0.15]], np.float32)
        slope = cv2.filter2D(height, -1, towards_light * self.plan.unit * self.scale, borderType=cv2.BORDER_REPLICATE)
        # Oil is translucent, so its shadows are shallow and keep their colour; only the steepest ridges glint.
        shade = slope / (1 + np.abs(slope))
        glint = np.square(np.maximum(shade - 0.25, 0))
        lightness = paint[..., 0]
        lightness += shade * (5 + 0.1 * lightness) + 0.5 * glint * (100 - lightness) + 0.5 * weave
        return paint


def _source(plan: Plan, size: Size) -> np.ndarray:
    """The borrowed painting in 8-bit CIELAB, no finer than a rendering at `size` can show."""
    assert plan.borrowed
    paint, shown = plan.borrowed.paint, scaled(plan.borrowed.size, max(size) / max(plan.size))
    return cv2.cvtColor(resized(paint, shown) if shown[0] < 0.9 * paint.shape[1] else paint, cv2.COLOR_RGB2Lab)


def render_tiles(
    plan: Plan,
    size: Size,
    apron: int,
    finish: Callable[[Box, Box, np.ndarray], None],
    report: Report,
    wanted: np.ndarray | None = None,
) -> None:
    """Paint the plan at `size` on every core, or just the tiles that hold a `wanted` pixel.

    `finish` gets each tile, the tile with an `apron` round it that leaves room for blurs, and the lit paint of that.
    """
    source = _source(plan, size) if plan.borrowed else None
    side = int(np.clip(TILE + 16 * (apron - 1), TILE, 4 * TILE))
    boxes = [box for box in tiles(size, side) if wanted is None or wanted[box.slices].any()]

    def tile(box: Box) -> None:
        surface = Surface(plan, box.grown(apron, size), size)
        surface.lay(plan.strokes)
        if plan.borrowed and source is not None:
            surface.borrow(plan.borrowed, source)
        surface.lay(plan.accents)
        finish(box, surface.box, surface.lit())

    at_once = max(1, WET_PIXELS // (side + 2 * apron) ** 2)
    for done, _ in enumerate(in_parallel(tile, boxes, at_once), 1):
        report(done / len(boxes))


def _sizes(plan: Plan, size: Size | None) -> tuple[Size, Size]:
    """The size that is asked for, and the size to paint at: strokes finer than a pixel would be lost."""
    size = size or plan.size
    check_size(size, "size")
    return size, size if max(size) >= max(plan.size) else plan.size


def render(plan: Plan, size: Size | None = None, report: Report = unreported) -> np.ndarray:
    """The finished painting as uint8 RGB."""
    size, painted = _sizes(plan, size)
    picture = np.empty((*painted[::-1], 3), np.uint8)

    def finish(box: Box, around: Box, paint: np.ndarray) -> None:
        picture[box.slices] = to_rgb(paint[box.relative_to(around).slices][..., :COVER])

    apron = round(APRON * max(0.8, plan.unit) * max(painted) / max(plan.size)) if plan.borrowed else 1
    render_tiles(plan, painted, apron, finish, report)
    return resized(picture, size)


def replay(plan: Plan, size: Size | None = None, frames: int = 48) -> Iterator[np.ndarray]:
    """The painting as it grows, as uint8 RGB: the wash, then a few large strokes a frame, then many small ones."""
    size, painted = _sizes(plan, size)
    surface = Surface(plan, Box(0, 0, *painted), painted)
    borrowing = frames // 2 if plan.borrowed else 0
    stops = np.round(np.linspace(1, 0, frames - borrowing)[::-1] ** 3 * len(plan.strokes)).astype(int)
    primer = to_lab(np.array([[PRIMER]]))
    for frame, (start, stop) in enumerate(pairwise([0, *stops]), 1):
        surface.lay(plan.strokes[start:stop])
        paint, untouched = surface.lit()[..., :COVER], ramp(surface.paint[..., BARE:], 0.9, 1)
        pale = 0.9 * grade(frame / len(stops), 0.8, 0.2)  # the wash deepens as the first strokes go down
        yield resized(to_rgb(paint + pale * untouched * (primer - paint)), size)
    if plan.borrowed:
        source, drawn, layers = _source(plan, painted), surface.paint, plan.borrowed.layers
        ends = np.cumsum([len(layer.ribbons) for layer in layers])
        for stop in np.linspace(0, ends[-1], borrowing + 1)[1:].astype(int):
            laid = [
                replace(layer, ribbons=layer.ribbons[: max(0, stop - end + len(layer.ribbons))])
                for layer, end in zip(layers, ends, strict=True)
            ]
            surface.paint = drawn.copy()
            surface.borrow(replace(plan.borrowed, layers=laid), source)
            yield resized(to_rgb(surface.lit()[..., :COVER]), size)
