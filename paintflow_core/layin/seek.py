"""Finding a sketched outline in a photograph, so that the sketch can say what to cut out and where it ends."""

from dataclasses import dataclass

import cv2
import numpy as np

from paintflow_core.layin.match import moved, normals, spread, turn
from paintflow_core.layin.rasters import overlap
from paintflow_core.layin.segment import DIRECTIONS, Photo, odds
from paintflow_core.pixels import blur
from paintflow_core.workers import kernel

PLAY = 5  # steps that a point may move each way in one round of snapping
STIFFNESS = 0.1  # the cost of a point moving one step more than its neighbour
SIGHTINGS = 10


@dataclass(frozen=True, eq=False)
class Sighting:
    area: np.ndarray  # bool; the outline as it lies on the photograph
    fit: float  # how well it lies along the subject's edge, less what it had to bend


def sightings(photo: Photo, outline: np.ndarray, guesses: list[np.ndarray], within: np.ndarray) -> list[Sighting]:
    """Places where the contour `outline` lies along edges and round a likely subject, the best first."""
    edges = photo.edges * cv2.dilate(within.astype(np.float32), None)[..., None]
    belief = blur(np.mean(guesses, axis=0), 2)
    centre, covariance = spread(outline)
    outline = (outline - centre) / np.sqrt(np.trace(covariance))
    found: list[Sighting] = []
    tried: list[np.ndarray] = []
    for placed in _placements(outline, edges, belief, [*guesses, within]):
        area = _filled(placed, within.shape)
        if area.any() and all(overlap(area, other) < 0.9 for other in tried):
            tried.append(area)
            found.append(_snapped(photo, placed, edges, within))
            if len(found) == SIGHTINGS:
                break
    return sorted(found, key=lambda sighting: -sighting.fit)


def _filled(points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.fillPoly(np.zeros(shape, np.uint8), [np.rint(points * 16).astype(np.int32)], 1, shift=4) > 0


def _placements(
    outline: np.ndarray, edges: np.ndarray, belief: np.ndarray, areas: list[np.ndarray]
) -> list[np.ndarray]:
    """The outline in many poses, each climbed to from a start near one of `areas`; the best first."""
    rng = np.random.default_rng(0)
    near = np.dstack([blur(cv2.dilate(edges[..., n], None), 2) for n in range(DIRECTIONS)])
    steps = rng.standard_normal((1009, 6)) * (rng.random((1009, 6)) < 0.5)
    _, own_spread = spread(outline * 100)
    climbed = []
    for mirrored in (False, True):
        shape = (outline * (-1, 1))[::-1] if mirrored else outline
        starts = []
        for area in areas:
            y, x = np.nonzero(area)
            size = np.log(np.sqrt((x.var() + y.var() + 1) / np.trace(own_spread)) * 100)
            count = 60 // len(areas)
            scatter = rng.standard_normal((count, 6)) * (0.3 * np.exp(size), 0.3 * np.exp(size), 0.25, 0.1, 0.15, 0)
            starts.append((x.mean(), y.mean(), size, 0, 0, 0) + scatter * np.linspace(0, 1.2, count)[:, None])
        poses = np.concatenate(starts)
        scores = _climb(np.ascontiguousarray(shape[::2]), poses, steps, near, belief.cumsum(axis=1))
        for score, (x, y, size, stretch, angle, shear) in zip(scores, poses, strict=True):
            linear = turn(np.degrees(angle)) @ [
                [np.exp(size + stretch), shear * np.exp(size)],
                [0, np.exp(size - stretch)],
            ]
            climbed.append((score, moved(shape, np.column_stack([linear, (x, y)]))))
    return [points for _, points in sorted(climbed, key=lambda pair: -pair[0])[:60]]


@kernel
def _direction(x: float, y: float) -> int:
    """Which of the eight undirected angles a vector lies nearest."""
    a, b = abs(x), abs(y)
    n = int(b > 0.1989 * a) + int(b > 0.6682 * a) + int(b > 1.4966 * a) + int(b > 5.0273 * a)
    return n if x * y >= 0 else (DIRECTIONS - n) % DIRECTIONS


@kernel
def _climb(
    shape: np.ndarray, poses: np.ndarray, steps: np.ndarray, edges: np.ndarray, summed: np.ndarray
) -> np.ndarray:
    """Improves each pose (x, y, log size, log stretch, angle, shear) in place by random steps, and gives its score.

    `summed` is the belief summed along each row, so that a walk round the outline adds up the belief inside it.
    """
    height, width = summed.shape
    believed = summed[:, -1].sum()
    scores, pose = np.full(len(poses), -9.0), np.zeros(6)
    for n in range(len(poses)):
        for attempt in range(140):
            reach = 0.16 * (1 - attempt / 170) * (attempt > 0)
            for k in range(6):
                unit = np.exp(poses[n, 2]) if k < 2 else 0.7
                pose[k] = poses[n, k] + reach * unit * steps[(n * 149 + attempt) % len(steps), k]
            wide, tall, lean = np.exp(pose[2] + pose[3]), np.exp(pose[2] - pose[3]), pose[5] * np.exp(pose[2])
            cos, sin = np.cos(pose[4]), np.sin(pose[4])
            along = inside = area = last_x = last_y = 0.0
            for k in range(-1, len(shape)):
                a, b = wide * shape[k, 0] + lean * shape[k, 1], tall * shape[k, 1]
                x, y = pose[0] + cos * a - sin * b, pose[1] + sin * a + cos * b
                if k >= 0:
                    u, v = (x + last_x + 1) / 2, (y + last_y + 1) / 2
                    area += u * (last_y - y)
                    if 0 <= v < height and u >= 0:
                        inside += summed[int(v), min(int(u), width - 1)] * (last_y - y)
                        if u < width:
                            along += edges[int(v), int(u), _direction(last_y - y, x - last_x)]
                last_x, last_y = x, y
            score = along / len(shape) + inside / (abs(area) + believed + 1)
            score -= 0.6 * pose[3] ** 2 + 0.2 * pose[4] ** 2 + 0.5 * pose[5] ** 2
            if score > scores[n]:
                scores[n] = score
                for k in range(6):
                    poses[n, k] = pose[k]
    return scores


def _snapped(photo: Photo, placed: np.ndarray, edges: np.ndarray, within: np.ndarray) -> Sighting:
    """Bends a placed outline onto the edges nearby, learning the subject's colours as it goes."""
    radius = np.sqrt(placed.var(axis=0).sum())
    apart = np.square(placed[:, None] - placed[None]).sum(axis=2) / radius**2
    points = snapped = placed
    for step, reach in ((radius / 22, 0.4), (radius / 32, 0.22), (radius / 55, 0.15)):
        area = _filled(snapped, within.shape) & within
        subject = np.tanh(odds(photo, area, ~area, 0.3) / 2)
        shifts, score = _snap(points, normals(points), step, edges, blur(subject, 0.7))
        snapped = points + shifts
        weights = np.exp(-apart / (2 * reach**2))
        points = points + weights @ shifts / weights.sum(axis=1, keepdims=True)
    basis = np.column_stack([placed, np.ones(len(placed))])
    bend = np.sqrt(np.square(snapped - basis @ np.linalg.lstsq(basis, snapped)[0]).sum(axis=1).mean()) / radius
    return Sighting(_filled(snapped, within.shape) & within, float(score * np.exp(-4 * bend)))


@kernel
def _snap(
    points: np.ndarray, outwards: np.ndarray, step: float, edges: np.ndarray, subject: np.ndarray
) -> tuple[np.ndarray, float]:
    """Each point's best shift, like its neighbours' and onto an edge with subject inside it; and the score."""
    count, side = len(points), 2 * PLAY + 1
    height, width = subject.shape
    gains = np.zeros((count, side, side), np.float32)
    for n in range(count):
        nx, ny = outwards[n, 0], outwards[n, 1]
        direction = _direction(nx, ny)
        for i in range(side):
            for j in range(side):
                x, y = points[n, 0] + (j - PLAY) * step + 0.5, points[n, 1] + (i - PLAY) * step + 0.5
                gain = 0.35 if -2 < x < width + 2 and -2 < y < height + 2 else 0.0  # the frame is an edge of sorts
                if 1 <= x < width - 1 and 1 <= y < height - 1:
                    gain = edges[int(y), int(x), direction]
                    for away in (-3.5, -1.5, 1.5, 3.5):
                        v, u = min(max(int(y + away * ny), 0), height - 1), min(max(int(x + away * nx), 0), width - 1)
                        gain -= 0.125 * np.sign(away) * subject[v, u]
                gains[n, i, j] = gain - 0.002 * ((i - PLAY) ** 2 + (j - PLAY) ** 2)
    # The walk starts before the first point and ends after the last, so that the closed outline needs no start.
    lead = count // 8
    totals, between = np.zeros((count + 2 * lead, side, side), np.float32), np.zeros((side, side), np.float32)
    for n in range(1, len(totals)):
        for i in range(side):
            for j in range(side):
                between[i, j] = -1e9
                for k in range(max(j - 2, 0), min(j + 3, side)):
                    between[i, j] = max(between[i, j], totals[n - 1, i, k] - STIFFNESS * (k - j) ** 2)
        for i in range(side):
            for j in range(side):
                best = -1e9
                for k in range(max(i - 2, 0), min(i + 3, side)):
                    best = max(best, between[k, j] - STIFFNESS * (k - i) ** 2)
                totals[n, i, j] = best + gains[(n - lead) % count, i, j]
    shifts = np.zeros((count, 2))
    i, j = divmod(int(np.argmax(totals[-1])), side)
    score = totals[-1, i, j] / len(totals)
    for n in range(len(totals) - 1, lead - 1, -1):
        shifts[(n - lead) % count, 0], shifts[(n - lead) % count, 1] = (j - PLAY) * step, (i - PLAY) * step
        best, to_i, to_j = -1e9, i, j
        for v in range(max(to_i - 2, 0), min(to_i + 3, side)):
            for u in range(max(to_j - 2, 0), min(to_j + 3, side)):
                total = totals[n - 1, v, u] - STIFFNESS * ((v - to_i) ** 2 + (u - to_j) ** 2)
                if total > best:
                    best, i, j = total, v, u
    return shifts, score
