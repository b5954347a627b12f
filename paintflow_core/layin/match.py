"""Matching two silhouettes: the pose that brings one onto the other, and which point answers to which."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist

from paintflow_core.layin.rasters import closed, parts
from paintflow_core.pixels import depth
from paintflow_core.workers import kernel

POINTS = 128
MOST_STRETCH = 1.6  # of the proportions, by the pose alone


@dataclass(frozen=True, eq=False)
class Match:
    pose: np.ndarray  # (2, 3), from the source's pixels to the target's
    source: np.ndarray  # (n, 2) points on the source's contour
    target: np.ndarray  # (n, 2) the points of the target's contour that they answer to
    trust: np.ndarray  # (n,) in [0, 1]; low where one shape has a part that the other lacks
    cost: float  # about 0.1 for a tracing, and over 0.6 for unrelated shapes


def contour(silhouette: np.ndarray, least: float = 0.04, count: int = POINTS) -> np.ndarray:
    """Evenly spaced points round the silhouette. Its parts, down to `least` of the largest, are joined first."""
    whole, *others = parts(closed(silhouette, 0.008 * max(silhouette.shape)) | silhouette, least)[:8]
    joined = whole.astype(np.uint8)
    for part in others:
        start = np.argwhere(part)[depth(joined == 0)[part].argmin()]
        anchors = np.argwhere(joined)
        end = anchors[np.square(anchors - start).sum(axis=1).argmin()]
        joined = cv2.line(joined | part, start[::-1].tolist(), end[::-1].tolist(), 1, 2)
    edge = max(cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)[:, 0]
    edge = gaussian_filter1d(edge.astype(np.float64), 1.5, axis=0, mode="wrap")
    edge = np.vstack([edge, edge[:1]])
    along = np.concatenate([[0], np.linalg.norm(np.diff(edge, axis=0), axis=1).cumsum()])
    stops = np.linspace(0, along[-1], count, endpoint=False)
    points = np.stack([np.interp(stops, along, edge[:, axis]) for axis in (0, 1)], axis=1)
    return points + 0.5 * normals(points)  # from the middle of the edge's pixels out to the edge itself


def tangents(points: np.ndarray) -> np.ndarray:
    step = np.concatenate([points[1:], points[:1]]) - np.concatenate([points[-1:], points[:-1]])
    return step / np.maximum(np.linalg.norm(step, axis=1, keepdims=True), 1e-9)


def normals(points: np.ndarray) -> np.ndarray:
    """Outwards, for a contour that runs the way `contour` gives it."""
    return tangents(points)[:, ::-1] * (-1, 1)


def moved(points: np.ndarray, pose: np.ndarray) -> np.ndarray:
    return points @ pose[:, :2].T + pose[:, 2]


def turn(degrees: float, mirrored: bool = False) -> np.ndarray:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]]) * (-1 if mirrored else 1, 1)


def spread(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and covariance of a shape: half its area's and half its edge's, so that thin parts count."""
    m = cv2.moments(points.astype(np.float32))
    centre, covariance = points.mean(axis=0), np.cov(points.T) / 2 + np.eye(2) / 4
    if m["m00"] > 1:
        centre = (centre + np.array([m["m10"], m["m01"]]) / m["m00"]) / 2
        covariance = (covariance + np.array([[m["mu20"], m["mu11"]], [m["mu11"], m["mu02"]]]) / m["m00"]) / 2
    return centre, covariance


def match(source: np.ndarray, target: np.ndarray) -> Match:
    """The best match of two contours. Turning and mirroring must each earn their place."""
    tries = []
    for mirrored in (False, True):
        upright, *turned = _poses(source, target, mirrored, range(0, 360, 15))
        turned.sort(key=lambda pose: _handicapped(_roughly_apart(source, target, pose), pose))
        tries += [_refined(source, target, pose) for pose in (upright, *turned[:2])]
    return min(tries, key=lambda found: _handicapped(found.cost, found.pose))


def unlikeness(source: np.ndarray, target: np.ndarray) -> float:
    """The cost of a quick match, with both shapes about upright."""
    source, target = source[::2], target[::2]
    poses = [pose for mirrored in (False, True) for pose in _poses(source, target, mirrored, [0])]
    return min(_refined(source, target, pose, 1).cost for pose in poses)


def _poses(source: np.ndarray, target: np.ndarray, mirrored: bool, angles: Iterable[int]) -> Iterator[np.ndarray]:
    """The source turned by each angle, then given the target's centre, width and height."""
    (source_centre, source_spread), (target_centre, target_spread) = spread(source), spread(target)
    for degrees in angles:
        turned = turn(degrees, mirrored)
        scales = np.sqrt(np.diag(target_spread) / np.diag(turned @ source_spread @ turned.T))
        linear = _tempered(scales[:, None] * turned)
        yield np.column_stack([linear, target_centre - linear @ source_centre])


def _roughly_apart(source: np.ndarray, target: np.ndarray, pose: np.ndarray) -> float:
    placed = moved(source[::2], pose)
    apart = cdist(placed, target[::2]) / _radius(target)
    apart += 0.15 * (1 - np.sign(np.linalg.det(pose[:, :2])) * tangents(placed) @ tangents(target[::2]).T)
    return float(apart.min(axis=0).mean() + apart.min(axis=1).mean())


def _handicapped(cost: float, pose: np.ndarray) -> float:
    """Subjects stand upright and face as they were photographed, unless the outline clearly says otherwise."""
    up = pose[:, 1]
    tilt = abs(np.arctan2(up[0], up[1])) / (np.pi / 2)
    stretch = np.log(np.linalg.cond(pose[:, :2]))
    mirrored = np.linalg.det(pose[:, :2]) < 0
    return float((cost + 0.03) * (1 + 0.5 * min(tilt, 1.3) ** 1.5 + 0.25 * stretch) + 0.02 * mirrored + 0.06 * tilt)


def _tempered(linear: np.ndarray) -> np.ndarray:
    """The same turn and area, with the change of proportions held to `MOST_STRETCH`."""
    left, scales, right = np.linalg.svd(linear)
    scales = np.maximum(scales, 1e-3)
    stretch = min(scales[0] / scales[1], MOST_STRETCH) ** 0.5
    return left * (np.sqrt(scales.prod()) * np.array([stretch, 1 / stretch])) @ right


def _radius(points: np.ndarray) -> float:
    return float(np.sqrt(points.var(axis=0).sum())) + 1e-6


def _refined(source: np.ndarray, target: np.ndarray, pose: np.ndarray, rounds: int = 2) -> Match:
    if np.linalg.det(pose[:, :2]) < 0:
        source = source[::-1]
    for _ in range(rounds):
        answers, trust, _ = pair_up(moved(source, pose), target)
        weights = trust + 0.05
        from_centre, to_centre = np.average(source[answers], 0, weights), np.average(target, 0, weights)
        a, b = source[answers] - from_centre, target - to_centre
        # The ridge keeps the pose where it was along a direction that the points say nothing of.
        ridge = 0.01 * (weights @ np.square(a)).sum() + 1e-6
        linear = np.linalg.solve(a.T * weights @ a + ridge * np.eye(2), a.T * weights @ b + ridge * pose[:, :2].T).T
        if np.linalg.det(linear) * np.linalg.det(pose[:, :2]) > 0:
            linear = _tempered(linear)
            pose = np.column_stack([linear, to_centre - linear @ from_centre])
    answers, trust, cost = pair_up(moved(source, pose), target)
    return Match(pose, source[answers], target, trust, cost)


def pair_up(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """For each target point, in order round the contours, its source point and the trust in it; and the mean cost."""
    radius = _radius(target)
    apart = cdist(target, source) / radius
    facing = tangents(target) @ tangents(source).T
    costs = 1.2 * apart + 0.3 * (1 - facing)
    step = np.linalg.norm(target - np.roll(target, 1, axis=0), axis=1).mean() + 1e-6
    answers, strain = _cheapest_path(costs, source / step, target / step)
    chosen = np.arange(len(target)), answers
    trust = np.clip(facing[chosen] + 0.3, 0, 1) * np.exp(-2 * gaussian_filter1d(strain, 1, mode="wrap") ** 2)
    return answers, trust, float((costs[chosen] + strain).mean())


@kernel
def _cheapest_path(costs: np.ndarray, source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Elastic matching by dynamic programming. It goes twice round, and keeps the middle lap, to need no start."""
    rows, columns = costs.shape
    total, previous = np.zeros(columns), np.zeros(columns)
    came = np.zeros((2 * rows, columns), np.int32)
    strains = np.zeros((2 * rows, columns))
    for lap in range(2 * rows):
        i = lap % rows
        step_x, step_y = target[i, 0] - target[i - 1, 0], target[i, 1] - target[i - 1, 1]
        total, previous = previous, total
        least = previous.min()
        for j in range(columns):
            best = 1e30
            for skip in range(columns // 6):
                k = j - skip
                skipped = 0.2 * max(skip - 2, 0)
                if least + skipped >= best:
                    break
                if previous[k] + skipped < best:
                    dx, dy = source[j, 0] - source[k, 0] - step_x, source[j, 1] - source[k, 1] - step_y
                    strain = 0.25 * np.sqrt(dx * dx + dy * dy) + skipped
                    if previous[k] + strain < best:
                        best, came[lap, j], strains[lap, j] = previous[k] + strain, k % columns, strain
            total[j] = best + costs[i, j]
    answers, strained = np.zeros(rows, np.int64), np.zeros(rows)
    j = int(np.argmin(total))
    for lap in range(2 * rows - 1, rows // 2 - 1, -1):
        answers[lap % rows], strained[lap % rows] = j, strains[lap, j]
        j = came[lap, j]
    return answers, strained
