"""A smooth warp that never folds: a lattice over the target, each of whose nodes knows its place on the source."""

import cv2
import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded

from paintflow_core.layin.match import Match, moved
from paintflow_core.layin.rasters import resized, scaled, size_of

NODES = 40  # along the longer side
LEAST_AREA = 0.25  # no cell shows less of the source than this share of what the pose gives it


def read_shifts(shifts: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """float32 (h, w, 2): the lattice read smoothly along a row `x` and a column `y`, each 0 to 1 across the target."""

    def spline(places: np.ndarray, count: int) -> np.ndarray:
        away = np.abs(np.clip(places * count - 0.5, 0, count - 1)[:, None] - np.arange(count))
        weights = np.maximum(1.5 - away, 0) ** 2 - 3 * np.maximum(0.5 - away, 0) ** 2
        return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)

    down, across = spline(y, shifts.shape[0]), spline(x, shifts.shape[1])
    return np.dstack([down @ shifts[..., axis].astype(np.float32) @ across.T for axis in (0, 1)])


def bent(found: Match, body: np.ndarray, stiffness: float) -> np.ndarray:
    """The shifts (rows, columns, 2) that take the target's points to the posed source's, and bend `body` least.

    The air round the body is softer than the body, so that legs can move apart without dragging each other.
    """
    size = size_of(body)
    columns, rows = (max(n, 4) for n in scaled(size, NODES / max(size)))
    cell = np.array(size) / (columns, rows)
    wanted = moved(found.source, found.pose) - found.target
    sample = _bilinear((found.target + 0.5) / cell - 0.5, rows, columns)
    pull = sample.T @ sparse.diags(found.trust * 128 / len(wanted))
    bending, stretching = _differences(rows, columns)
    stiff = stiffness * (0.1 + 0.9 * np.minimum(2 * resized(body, (columns, rows)), 1))
    taut = np.full((rows, columns), 0.02)
    for _ in range(12):
        energy = pull @ sample + 1e-5 * sparse.eye(rows * columns)
        for difference, weight in ((bending, stiff), (stretching, stiff * taut)):
            energy += difference.T @ sparse.diags(abs(difference) @ weight.ravel() / 3) @ difference
        shifts = _solved(energy, pull @ wanted).reshape(rows, columns, 2)
        pinched = _areas(shifts / cell) < LEAST_AREA
        if not pinched.any():
            return shifts
        near = cv2.dilate(np.pad(pinched, (0, 1)).astype(np.uint8), np.ones((4, 4), np.uint8)) > 0
        stiff, taut = np.where(near, 2 * stiff, stiff), np.where(near, 2 * taut, taut)
    while (_areas(shifts / cell) < LEAST_AREA).any():
        shifts *= 0.8
    return shifts


def _areas(shifts: np.ndarray) -> np.ndarray:
    """The least Jacobian over the four corners of each cell."""
    across, down = np.diff(shifts, axis=1) + np.array([1, 0]), np.diff(shifts, axis=0) + np.array([0, 1])
    corners = [(a, d) for a in (across[:-1], across[1:]) for d in (down[:, :-1], down[:, 1:])]
    return np.min([a[..., 0] * d[..., 1] - a[..., 1] * d[..., 0] for a, d in corners], axis=0)


def _bilinear(points: np.ndarray, rows: int, columns: int) -> sparse.csr_matrix:
    """The matrix that reads the lattice at `points`."""
    corner = np.clip(np.floor(points), 0, (columns - 2, rows - 2)).astype(int)
    u, v = (points - corner).T
    weights = np.stack([(1 - u) * (1 - v), u * (1 - v), (1 - u) * v, u * v], axis=1)
    nodes = (corner @ (1, columns))[:, None] + (0, 1, columns, columns + 1)
    starts = np.arange(0, weights.size + 1, 4)
    return sparse.csr_matrix((weights.ravel(), nodes.ravel(), starts), (len(points), rows * columns))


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
