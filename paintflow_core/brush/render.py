"""From a plan to pixels: paint the strokes on a surface, then light it."""

from __future__ import annotations

from collections.abc import Iterator

import cv2
import numpy as np

from paintflow_core.brush import bristles
from paintflow_core.brush.bristles import BARE, CHANNELS, COVER, HEIGHT
from paintflow_core.brush.fields import resized, scaled, size_of, to_rgb
from paintflow_core.brush.strokes import Plan, Strokes
from paintflow_core.brush.workers import in_parallel
from paintflow_core.geometry import Box, Size
from paintflow_core.stages import Report, unreported

TILE = 384
THREAD_SPACING = 2.7  # of the weave, in the manner's pixels


def tiles(size: Size) -> list[Box]:
    width, height = size
    return [
        Box(x, y, min(x + TILE, width), min(y + TILE, height))
        for y in range(0, height, TILE)
        for x in range(0, width, TILE)
    ]


def seen_through(field: np.ndarray, box: Box, zoom: tuple[float, float], border: int) -> np.ndarray:
    """`box` of `field` as it would be if enlarged by `zoom`."""
    x, y = ((corner + 0.5) / factor - 0.5 for corner, factor in zip(box[:2], zoom, strict=True))
    back = np.array([[1 / zoom[0], 0, x], [0, 1 / zoom[1], y]])
    return cv2.warpAffine(field, back, box.size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=border)


class Surface:
    """Wet paint on `box` of a canvas that is `scale` times the plan's size."""

    def __init__(self, plan: Plan, box: Box, scale: float) -> None:
        self.plan, self.box, self.scale = plan, box, scale
        zoom = np.divide(plan.size, size_of(plan.wash)) * scale
        wash = seen_through(plan.wash, box, tuple(zoom), cv2.BORDER_REPLICATE)
        self.paint = np.zeros((*box.size[::-1], CHANNELS), np.float32)
        self.paint[..., :COVER] = wash[..., :COVER] * wash[..., COVER:]
        self.paint[..., COVER] = wash[..., COVER]
        self.paint[..., BARE] = 1
        thread = THREAD_SPACING * plan.unit * scale / bristles.THREAD
        self.tooth = seen_through(bristles.textures()[2], box, (thread, thread), cv2.BORDER_WRAP)

    def lay(self, strokes: Strokes, bounds: np.ndarray) -> None:
        x0, y0, x1, y1 = np.divide(self.box, self.scale).tolist()
        near = strokes[(bounds[:, 0] < x1) & (bounds[:, 1] < y1) & (bounds[:, 2] > x0) & (bounds[:, 3] > y0)]
        manner = self.plan.manner
        bristles.lay(
            self.paint, self.tooth, self.box.x0, self.box.y0, np.float32(self.scale), np.float32(self.plan.unit),
            near.knots, near.counts, near.touch, bristles.textures(), np.float32(manner.wet), np.float32(manner.soft),
        )  # fmt: skip

    def lit(self) -> np.ndarray:
        """(h, w, 4): CIELAB and cover, under a soft gallery light from the upper left."""
        paint = self.paint[..., : COVER + 1].copy()
        paint[..., :COVER] /= np.maximum(paint[..., COVER:], 1e-4)
        weave = self.tooth * self.paint[..., BARE] * np.float32(self.plan.manner.weave)
        height = self.paint[..., HEIGHT] + np.float32(0.16) * weave
        towards_light = np.array([[-0.15, -0.3, 0], [-0.2, 0, 0.2], [0, 0.3, 0.15]], np.float32)
        slope = cv2.filter2D(height, -1, towards_light * self.plan.unit * self.scale, borderType=cv2.BORDER_REPLICATE)
        # Oil is translucent, so its shadows are shallow and keep their colour; only the steepest ridges glint.
        shade = slope / (1 + np.abs(slope))
        glint = np.square(np.maximum(shade - 0.25, 0))
        lightness = paint[..., 0]
        lightness += shade * (3.5 + 0.11 * lightness) + 0.5 * glint * (100 - lightness) + 0.5 * weave
        return paint


def render_paint(plan: Plan, size: Size) -> Iterator[tuple[Box, np.ndarray]]:
    """The lit paint, tile by tile, at a size no smaller than the plan's."""
    scale, bounds = max(np.divide(size, plan.size)), plan.strokes.bounds()

    def tile(box: Box) -> tuple[Box, np.ndarray]:
        surface = Surface(plan, box.grown(1, size), scale)
        surface.lay(plan.strokes, bounds)
        return box, surface.lit()[box.relative_to(surface.box).slices]

    return in_parallel(tile, tiles(size))


def render(plan: Plan, size: Size | None = None, report: Report = unreported) -> np.ndarray:
    """The finished painting as uint8 RGB."""
    size = size or plan.size
    painted = size if size[0] >= plan.size[0] else plan.size
    picture, count = np.empty((*painted[::-1], 3), np.uint8), len(tiles(painted))
    for done, (box, paint) in enumerate(render_paint(plan, painted), 1):
        picture[box.slices] = to_rgb(paint[..., :COVER])
        report(done / count)
    return resized(picture, size)


def replay(plan: Plan, size: Size | None = None, frames: int = 48) -> Iterator[np.ndarray]:
    """The painting as it grows, as uint8 RGB: the wash, then a few large strokes a frame, then many small ones."""
    size = size or plan.size
    scale = max(1.0, *np.divide(size, plan.size))
    surface = Surface(plan, Box(0, 0, *scaled(plan.size, scale)), scale)
    stops = np.round(np.linspace(0, 1, frames) ** 3 * len(plan.strokes)).astype(int)
    for start, stop in zip([0, *stops], stops, strict=False):
        strokes = plan.strokes[start:stop]
        surface.lay(strokes, strokes.bounds())
        yield resized(to_rgb(surface.lit()[..., :COVER]), size)
