"""Reading a sketch: what its lines enclose, which of them lie inside, and which stay open."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import cKDTree
from skimage.morphology import skeletonize
from skimage.segmentation import watershed

from paintflow_core.geometry import Box, Size, box_of, scaled
from paintflow_core.layin.rasters import cropped, grown, laid, parts, solid
from paintflow_core.pixels import depth, resized, size_of

SIDE = 256  # a sketch is read at this size, whatever its own
MARGIN = 24


@dataclass(frozen=True, eq=False)
class Outline:
    """A sketch at working size. `box` is the part of the region that its arrays show."""

    box: Box
    lines: np.ndarray  # bool, as drawn
    spine: np.ndarray  # bool; the lines' middles, one pixel wide, with the gaps bridged
    enclosed: np.ndarray  # bool; up to the middle of the outermost line
    width: float  # of the lines

    @property
    def scale(self) -> float:
        """Region pixels to a working pixel."""
        return self.box.side / max(self.lines.shape)

    @property
    def open_lines(self) -> np.ndarray:
        """Lines that enclose nothing: a stalk, a mast, a leg drawn in one stroke."""
        return self.lines & grown(self.spine & ~grown(self.enclosed, self.width + 1), self.width + 1)

    @property
    def silhouette(self) -> np.ndarray:
        return self.enclosed | self.open_lines

    def on_region(self, values: np.ndarray, size: Size) -> np.ndarray:
        """A working array at full size, on a region of `size`."""
        return laid(resized(values, self.box.size), self.box, size)

    def sampled(self, picture: np.ndarray) -> np.ndarray:
        """A picture of the region at working size, with no pixels mixed."""
        return cv2.resize(cropped(picture, self.box), size_of(self.lines), interpolation=cv2.INTER_NEAREST_EXACT)

    def inner_lines(self, sketch: np.ndarray) -> np.ndarray:
        return sketch & (self.on_region(depth(self.enclosed) > self.width + 3, size_of(sketch)) > 0.5)


def working_copy(area: np.ndarray) -> tuple[Box, np.ndarray]:
    """The coverage of `area` at working size with an empty margin, and the box of the region that it shows."""
    tight = box_of(area)
    scale = SIDE / tight.side
    margin = int(np.ceil(MARGIN / scale))
    box = Box(tight.x0 - margin, tight.y0 - margin, tight.x1 + margin, tight.y1 + margin)
    return box, resized(np.pad(area[tight.slices], margin), scaled(box.size, scale))


def read_outline(sketch: np.ndarray, widest_gap: float) -> Outline:
    """Close the sketch's gaps, and find the shapes of which no more than the share `widest_gap` is undrawn."""
    box, coverage = working_copy(sketch)
    lines = coverage > min(0.5, 0.2 * coverage.max() + 0.3 * (box.side < 2 * SIDE))
    spine = skeletonize(lines)
    width = float(lines.sum() / max(spine.sum(), 1))
    blots = depth(lines) > 10  # areas that were coloured in rather than outlined
    if blots.any():
        blots = lines & grown(blots, 12)
        spine = skeletonize(lines & ~blots)
        width = float(np.clip((lines & ~blots).sum() / max(spine.sum(), 1), 2, 8))
    bridges = _bridges(spine, 3 * widest_gap * SIDE)
    body = solid(_trapped(lines | bridges))
    hollow = body & ~lines & ~bridges
    enclosed = solid(grown(hollow, width / 2 + 1) & body | (depth(body) > width / 2 + 2) | blots)
    undrawn = ~grown(lines, 2)
    for shape in parts(enclosed, 0.001):
        if undrawn[shape & (depth(shape) < 1.5)].mean() > widest_gap:
            enclosed &= ~shape
    return Outline(box, lines, spine | bridges, enclosed, width)


def _bridges(spine: np.ndarray, widest: float) -> np.ndarray:
    """Straight lines that join loose ends to each other, or to a line that they stop just short of."""
    neighbours = cv2.boxFilter(spine.astype(np.uint8), -1, (3, 3), normalize=False)
    ends = np.argwhere(spine & (neighbours == 2))[:, ::-1]
    bridges = np.zeros(spine.shape, np.uint8)
    if not 0 < len(ends) < 200:  # hatching has more ends than that, and `_trapped` closes it
        return bridges > 0
    points = np.argwhere(spine)[:, ::-1]
    tree = cKDTree(points)
    heading = np.array([_heading(spine, x, y) for x, y in ends])
    steps = ends[None] - ends[:, None]
    length = np.maximum(np.linalg.norm(steps, axis=2), 1e-6)
    ahead = np.einsum("ijk,ik->ij", steps, heading) / length
    cost = length * (2 - (ahead + ahead.T) / 2)
    # Ends that point away from each other belong to one stroke, or to strokes that overlap.
    cost[(length > widest) | (length < 1) | (ahead + ahead.T < -1.2)] = np.inf
    inside = depth(solid(spine)) > 3
    free = ~inside[ends[:, 1], ends[:, 0]]
    reach = np.full(len(ends), np.inf)
    landing = ends.copy()
    for n, end in enumerate(ends):
        near = points[tree.query_ball_point(end, 0.06 * SIDE)]
        distance = np.linalg.norm(near - end, axis=1)
        distance[(near - end) @ heading[n] <= 0.3 * distance] = np.inf
        reach[n], landing[n] = distance.min(), near[distance.argmin()]
    for i, j in zip(*np.unravel_index(np.argsort(cost, axis=None, kind="stable"), cost.shape), strict=True):
        if not np.isfinite(cost[i, j]):
            break
        if free[i] and free[j] and length[i, j] <= 3 * min(reach[i], reach[j]) + 6:
            trial = cv2.line(np.zeros_like(bridges), ends[i].tolist(), ends[j].tolist(), 1)
            # A long bridge must close the figure, and not tie two legs together.
            walls = spine | (bridges > 0)
            if length[i, j] < 0.06 * SIDE or not _already_closed(walls, trial > 0):
                bridges |= trial
                free[[i, j]] = False
    for n in np.flatnonzero(free & np.isfinite(reach)).tolist():
        cv2.line(bridges, ends[n].tolist(), landing[n].tolist(), 1)
    return bridges > 0


def _already_closed(walls: np.ndarray, bridge: np.ndarray) -> bool:
    return bool(solid(walls | bridge).sum() < 2 * solid(walls).sum() and solid(walls).sum() > 5 * walls.sum())


def _heading(spine: np.ndarray, x: int, y: int, reach: int = 7) -> np.ndarray:
    """The direction in which a line runs out at its end."""
    _, labels = cv2.connectedComponents(spine[y - reach : y + reach + 1, x - reach : x + reach + 1].astype(np.uint8))
    away = reach - np.argwhere(labels == labels[reach, reach]).mean(axis=0)[::-1]
    return away / max(np.linalg.norm(away), 1e-6)


def _trapped(walls: np.ndarray) -> np.ndarray:
    """The walls and what they enclose, even through small leaks: where a ball rolled in from outside cannot go."""
    room = depth(~walls)

    def rolled(radius: float) -> np.ndarray:
        """1 where the ball's centre can go, 2 in the rooms that it cannot enter."""
        _, rooms = cv2.connectedComponents((room > radius).astype(np.uint8), connectivity=4)
        return np.where(rooms == rooms[0, 0], 1, 2 * (rooms > 0))

    tries = {radius: rolled(radius) for radius in (0, 2, 4, 7, 11)}
    areas = {radius: np.count_nonzero(~grown(markers == 1, radius + 0.5)) for radius, markers in tries.items()}
    hull = cv2.fillConvexPoly(np.zeros(walls.shape, np.uint8), cv2.convexHull(np.argwhere(walls)[:, ::-1]), 1)
    radius = next(r for r in tries if areas[r] >= max(areas.values()) - 0.2 * hull.sum())
    if radius == 0:
        return walls
    return walls | (watershed(-room, tries[radius], mask=~walls) != 1)
