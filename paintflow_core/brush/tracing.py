"""Where one stroke goes: along the flow from its start, for as long and as wide as its colour is right."""

from __future__ import annotations

import math

import numpy as np

from paintflow_core.brush.strokes import CARRIED, KNOTS, LOADED, RADIUS, X, Y
from paintflow_core.workers import kernel

STEPS = 12  # the most that a stroke takes each way from its start


@kernel
def _pixel(field: np.ndarray, x: float, y: float) -> tuple[int, int]:
    return min(max(int(y), 0), field.shape[0] - 1), min(max(int(x), 0), field.shape[1] - 1)


@kernel
def _misfit(target: np.ndarray, x: float, y: float, row: int, column: int) -> float:
    """How wrong the colour of the target at (`row`, `column`) would be at (`x`, `y`), squared."""
    i, j = _pixel(target, x, y)
    total = 0.0
    for c in range(target.shape[2]):
        total += (target[i, j, c] - target[row, column, c]) ** 2
    return total


@kernel
def _heading(flow: np.ndarray, x: float, y: float, cos: float, sin: float) -> tuple[float, float]:
    """The unit vector along the structure tensor `flow`, turned by the angle of `cos` and `sin`."""
    i, j = _pixel(flow, x, y)
    double = flow[i, j, 0] / (math.sqrt(flow[i, j, 0] ** 2 + flow[i, j, 1] ** 2) * 1.0001 + 1e-9)
    dx, dy = math.sqrt((1 + double) / 2), math.copysign(math.sqrt((1 - double) / 2), flow[i, j, 1])
    return dx * cos - dy * sin, dx * sin + dy * cos


@kernel
def trace(
    starts: np.ndarray,
    target: np.ndarray,
    below: np.ndarray,
    flow: np.ndarray,
    modelling: float,
    knots: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Fill `knots` and `counts`. A start is x, y, radius, length, a turn from the flow, and a colour tolerance.

    `target` is CIELAB and a fourth channel that jumps at the subject's edge; `below` is the paint so far.
    """
    path = np.empty((2 * STEPS + 1, 3))
    for n in range(len(starts)):
        x0, y0, radius, length = starts[n, 0], starts[n, 1], starts[n, 2], starts[n, 3]
        cos, sin, tolerance = math.cos(starts[n, 4]), math.sin(starts[n, 4]), starts[n, 5] ** 2
        row, column = _pixel(target, x0, y0)
        steps = min(STEPS, int(length / radius / 1.4) + 1)
        step, first, last = length / 2 / steps, STEPS, STEPS
        start_x, start_y = _heading(flow, x0, y0, cos, sin)
        for way in (-1, 1):
            x, y = x0, y0
            dx, dy = way * start_x, way * start_y
            for taken in range(steps + 1):
                if taken and _misfit(target, x + dx * radius * 0.6, y + dy * radius * 0.6, row, column) > tolerance:
                    if taken > 1:
                        break
                    x, y, taken = x - dx * step * 0.7, y - dy * step * 0.7, -1  # a dab, at the least
                # The brush is pressed less, and kept aside, where its flank would cross an edge.
                left = right = radius
                for share in (1.0, 0.7, 0.4):
                    if _misfit(target, x + dy * radius * share, y - dx * radius * share, row, column) > tolerance:
                        left = radius * (share - 0.25)
                    if _misfit(target, x - dy * radius * share, y + dx * radius * share, row, column) > tolerance:
                        right = radius * (share - 0.25)
                at, aside = STEPS + way * abs(taken), (right - left) / 2
                path[at, 0], path[at, 1], path[at, 2] = x - dy * aside, y + dx * aside, (left + right) / 2
                first, last = min(first, at), max(last, at)
                if taken < 0:
                    break
                fx, fy = _heading(flow, x, y, cos, sin)
                agreement = fx * dx + fy * dy
                if taken and abs(agreement) < 0.6:
                    break
                dx, dy = dx + 1.2 * agreement * fx, dy + 1.2 * agreement * fy
                norm = math.sqrt(dx * dx + dy * dy)
                dx, dy = dx / norm, dy / norm
                x, y = x + dx * step, y + dy * step

        count = min(KNOTS, max(2, int((last - first) * step / (1.5 * radius)) + 2))
        counts[n] = count
        for k in range(KNOTS):
            done = min(k, count - 1) / (count - 1)
            place = first + (last - first) * (done if n % 3 else 1 - done)
            # A hand does not jitter: each knot is a weighted mean of the path about it.
            x = y = width = total = 0.0
            for at in range(max(first, int(place) - 2), min(last, int(place) + 3) + 1):
                weight = max(0.0, (1.0 if done * (1 - done) == 0 else 2.2) - abs(at - place))
                x, y, width = x + weight * path[at, 0], y + weight * path[at, 1], width + weight * path[at, 2]
                total += weight
            x, y = x / total, y / total
            knots[n, k, X], knots[n, k, Y] = x, y
            knots[n, k, RADIUS] = max(0.45, width / total * (0.92 + done * (0.55 - 0.8 * done)))
            i, j = _pixel(target, x, y)
            for c in range(3):
                own = target[row, column, c]
                knots[n, k, LOADED + c] = own + modelling * (target[i, j, c] - own)
                dragged = knots[n, k - 1, CARRIED + c] if k else below[i, j, c]
                knots[n, k, CARRIED + c] = 0.6 * dragged + 0.4 * below[i, j, c]
