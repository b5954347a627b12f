"""A smooth warp that never folds: a lattice over the target, each of whose nodes knows its place on the source."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded
from scipy.ndimage import map_coordinates

from paintflow_core.geometry import Size, scaled
from paintflow_core.pixels import resized, size_of

NODES = 40  # along the longer side
MOST_MAGNIFIED = 2.2  # no cell of the body is stretched more than this in any direction, beyond the pose
MOST_MAGNIFIED_AIR = 6


class Anchors(NamedTuple):
    """Points of the target, the points of the posed source that they should show, and how much that matters."""

    target: np.ndarray
    source: np.ndarray
    trust: np.ndarray


def landings(points: np.ndarray, shifts: np.ndarray, size: Size) -> np.ndarray:
    """Where points of the posed source come to lie on the target. The lattice runs the other way, so this iterates."""
    rows, columns, _ = shifts.shape
    landed = points
    for _ in range(12):
        x, y = ((landed + 0.5) * (columns, rows) / size - 0.5).T
        here = np.column_stack([map_coordinates(shifts[..., n], (y, x), order=1, mode="nearest") for n in (0, 1)])
        landed = landed + 0.5 * (points - here - landed)
    return landed


def read_shifts(shifts: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """float32 (h, w, 2): the lattice read smoothly along a row `x` and a column `y`, each 0 to 1 across the target."""

    def spline(places: np.ndarray, count: int) -> np.ndarray:
        away = np.abs(np.clip(places * count - 0.5, 0, count - 1)[:, None] - np.arange(count))
        weights = np.maximum(1.5 - away, 0) ** 2 - 3 * np.maximum(0.5 - away, 0) ** 2
        return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)

    down, across = spline(y, shifts.shape[0]), spline(x, shifts.shape[1])
    return np.dstack([down @ shifts[..., axis].astype(np.float32) @ across.T for axis in (0, 1)])


def bent(anchors: Anchors, body: np.ndarray, stiffness: float) -> np.ndarray:
    """The shifts (rows, columns, 2) that take the target's points to the posed source's, and bend `body` least.

    The air round the body is softer than the body, so that legs can move apart without dragging each other.
    """
    size = size_of(body)
    columns, rows = (max(n, 4) for n in scaled(size, NODES / max(size)))
    cell = np.array(size) / (columns, rows)
    wanted = anchors.source - anchors.target
    sample = _bilinear((anchors.target + 0.5) / cell - 0.5, rows, columns)
    pull = sample.T @ sparse.diags(anchors.trust)
    bending, stretching = _differences(rows, columns)
    solid = np.minimum(2 * resized(body, (columns, rows)), 1)
    stiff = stiffness * (0.1 + 0.9 * solid)
    least = np.where(solid[1:, 1:] + solid[:-1, :-1] > 1, 1 / MOST_MAGNIFIED, 1 / MOST_MAGNIFIED_AIR)
    taut = np.full((rows, columns), 0.02)
    for _ in range(10):
        energy = pull @ sample + 1e-5 * sparse.eye(rows * columns)
        for difference, weight in ((bending, stiff), (stretching, stiff * taut)):
            energy += difference.T @ sparse.diags(abs(difference) @ weight.ravel() / 3) @ difference
        shifts = _solved(energy, pull @ wanted).reshape(rows, columns, 2)
        pinched = _narrowest(shifts / cell) < least
        if not pinched.any():
            return shifts
        near = cv2.dilate(np.pad(pinched, (0, 1)).astype(np.uint8), np.ones((4, 4), np.uint8)) > 0
        stiff, taut = np.where(near, 2 * stiff, stiff), np.where(near, 2 * taut, taut)
    while (_narrowest(shifts / cell) < 1 / MOST_MAGNIFIED_AIR).any():
        shifts *= 0.8
    return shifts


def _narrowest(shifts: np.ndarray) -> np.ndarray:
    """The Jacobian's least singular value over the four corners of each cell, negative where the cell is folded."""
    across, down = np.diff(shifts, axis=1) + np.array([1, 0]), np.diff(shifts, axis=0) + np.array([0, 1])
    corners = [(a, d) for a in (across[:-1], across[1:]) for d in (down[:, :-1], down[:, 1:])]
    turning = [np.hypot(a[..., 0] + d[..., 1], a[..., 1] - d[..., 0]) for a, d in corners]
    shearing = [np.hypot(a[..., 0] - d[..., 1], a[..., 1] + d[..., 0]) for a, d in corners]
    return np.subtract(turning, shearing).min(axis=0) / 2


def _bilinear(points: np.ndarray, rows: int, columns: int) -> sparse.csr_matrix:
    """The matrix that reads the lattice at `points`."""
    corner = np.clip(np.floor(points), 0, (columns - 2, rows - 2)).astype(int)
    u, v = (points - corner).T
    weights = np.stack([(1 - u) * (1 - v), u * (1 - v), (1 - u) * v, u * v], axis=1)
    nodes = (corner @ (1, columns))[:, None] + (0, 1, columns, columns + 1)
    starts = np.arange(0, weights.size + 1, 4)
    return sparse.csr_matrix((weights.ravel(), nodes.ravel(), starts), (len(points), rows * columns))


@lru_cache(maxsize=8)
def _differences(rows: int, columns: int) -> tuple[sparse.csr_matrix, sparse.csr_matrix]:
    """The lattice's second differences (a thin plate's bending) and its first (stretching)."""

    def order(down: int, across: int) -> sparse.csr_matrix:
        return sparse.kron(
            sparse.csr_matrix(np.diff(np.eye(rows), down, axis=0)),
            sparse.csr_matrix(np.diff(np.eye(columns), across, axis=0)),
            "csr",
        )

    return sparse.vstack([order(2, 0), order(0, 2), 1.4 * order(1, 1)]), sparse.vstack([order(1, 0), order(0, 1)])


def _solved(energy: sparse.spmatrix, load: np.ndarray) -> np.ndarray:
    lower = sparse.tril(energy, format="coo")
    bands = np.zeros(((lower.row - lower.col).max() + 1, len(load)))
    bands[lower.row - lower.col, lower.col] = lower.data
    return solveh_banded(bands, load, lower=True, check_finite=False)
