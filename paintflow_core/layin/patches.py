"""Compiled kernels of the fill: PatchMatch (Barnes et al. 2009) on a lattice of nodes, and what is made from it.

A node is a (y, x) in the hole, and its offset leads to a patch of real paint. Arrays are padded by `REACH`.
"""

import numpy as np

from paintflow_core.workers import kernel

REACH = 4  # from a patch's centre to its edge
STRIDE = 3  # between nodes
CHANNELS = 5  # L, a, b, and the roughness of the paint across and down


@kernel
def carry_across(picture: np.ndarray, known: np.ndarray, hole: np.ndarray) -> None:
    """A first guess in place: each pixel follows the line through it whose two ends agree best, as a horizon's do."""
    height, width = hole.shape
    ends, lengths = np.zeros((2, CHANNELS), np.float32), np.zeros(2)
    for y in range(height):
        for x in range(width):
            if not hole[y, x]:
                continue
            total, mixed = 0.0, np.zeros(CHANNELS)
            for direction in range(16):
                dy, dx = np.sin(direction * np.pi / 16), np.cos(direction * np.pi / 16)
                unrest = gap = 0.0
                for side in range(2):
                    lengths[side], seen = 0, 0
                    for step in range(1, height + width):
                        v, u = round(y + (2 * side - 1) * step * dy), round(x + (2 * side - 1) * step * dx)
                        if not (0 <= v < height and 0 <= u < width) or seen == 5:
                            break
                        if known[v, u]:
                            for c in range(CHANNELS):
                                if not seen:
                                    ends[side, c], lengths[side] = picture[v, u, c], step
                                unrest += (picture[v, u, c] - ends[side, c]) ** 2 / 8
                            seen += 1
                if lengths[0] and lengths[1]:
                    share, span = lengths[1] / (lengths[0] + lengths[1]), lengths[0] + lengths[1]
                    for c in range(CHANNELS):
                        gap += (ends[0, c] - ends[1, c]) ** 2
                elif lengths[0] or lengths[1]:
                    share, span, unrest = 1.0 * (lengths[0] > 0), 3 * (lengths[0] + lengths[1]), 2 * unrest + 300
                else:
                    continue
                level = 1 + 20 * np.exp(-gap / 120) if direction == 0 else 1.0  # pictures lie in level bands
                weight = level / (span**1.5 * (unrest + gap + 30) ** 2)
                total += weight
                for c in range(CHANNELS):
                    mixed[c] += weight * (share * ends[0, c] + (1 - share) * ends[1, c])
            if total:
                for c in range(CHANNELS):
                    picture[y, x, c] = mixed[c] / total


@kernel
def _distance(picture: np.ndarray, weights: np.ndarray, at: int, to: int, row: int, limit: float) -> float:
    """Between the patches that start at `at` and `to` in the flattened picture."""
    total = np.float32(0)
    for line in range(2 * REACH + 1):
        here, there = np.uint64(at + line * row), np.uint64(to + line * row)
        for k in range((2 * REACH + 1) * CHANNELS):
            step = picture[here + np.uint64(k)] - picture[there + np.uint64(k)]
            total += weights[here + np.uint64(k)] * step * step
        if total > limit:
            break
    return float(total)


@kernel
def improve(
    picture: np.ndarray,
    weights: np.ndarray,
    toll: np.ndarray,
    nodes: np.ndarray,
    offsets: np.ndarray,
    jumps: np.ndarray,
    loyalty: float,
    sweep: int,
) -> None:
    """One sweep, in place: each node tries its neighbours' offsets and some `jumps` from its own.

    `toll` scales the cost of each source, and is 0 where a patch is not all paint. Every neighbour that copies from
    elsewhere adds the share `loyalty`, so that whole passages of brushwork are copied together.
    """
    height, width = toll.shape
    flat, flat_weights, row = picture.ravel(), weights.ravel(), width * CHANNELS
    tried = np.zeros((5 + jumps.shape[1], 2), np.int64)
    for turn in range(len(nodes)):
        n = len(nodes) - 1 - turn if sweep % 2 else turn
        y, x = nodes[n, 0], nodes[n, 1]
        i, j = y // STRIDE, x // STRIDE
        best = 1e30
        for k in range(len(tried)):
            if k < 5:
                v, u = i + (0, -1, 1, 0, 0)[k], j + (0, 0, 0, -1, 1)[k]
                dy, dx = offsets[v, u, 0], offsets[v, u, 1]
            else:
                jump = (turn + 31 * sweep) % len(jumps)
                dy, dx = offsets[i, j, 0] + jumps[jump, k - 5, 0], offsets[i, j, 1] + jumps[jump, k - 5, 1]
            tried[k, 0], tried[k, 1] = dy, dx
            fresh = 0 <= y + dy < height and 0 <= x + dx < width and toll[y + dy, x + dx] > 0
            for earlier in range(min(k, 5)):
                fresh = fresh and (tried[earlier, 0] != dy or tried[earlier, 1] != dx)
            if not fresh:
                continue
            # Near paint is likelier to belong, and paint at the same height is at the same distance from the eye.
            factor = toll[y + dy, x + dx] * (1 + (0.3 * abs(dx) + 3 * abs(dy)) / (height + width))
            for v, u in ((i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)):
                if offsets[v, u, 0] != dy or offsets[v, u, 1] != dx:
                    factor *= 1 + loyalty
            at = (y - REACH) * row + (x - REACH) * CHANNELS
            cost = factor * (_distance(flat, flat_weights, at, at + dy * row + dx * CHANNELS, row, best / factor) + 20)
            if cost < best:
                best, offsets[i, j, 0], offsets[i, j, 1] = cost, dy, dx


@kernel
def vote(picture: np.ndarray, hole: np.ndarray, nodes: np.ndarray, offsets: np.ndarray, says: np.ndarray) -> None:
    """In place: each pixel of the hole becomes the mean of the patches that cover it, weighted by `says`."""
    for n in range(len(nodes)):
        i, j = nodes[n, 0] // STRIDE, nodes[n, 1] // STRIDE
        for y in range(nodes[n, 0] - 1, nodes[n, 0] + 2):
            for x in range(nodes[n, 1] - 1, nodes[n, 1] + 2):
                if not hole[y, x]:
                    continue
                total = 0.0
                picture[y, x] = 0
                for v in range(i - 1, i + 2):
                    for u in range(j - 1, j + 2):
                        if says[v, u] > 0:
                            weight = says[v, u] / (2 + (v * STRIDE + 1 - y) ** 2 + (u * STRIDE + 1 - x) ** 2)
                            total += weight
                            for c in range(CHANNELS):
                                picture[y, x, c] += weight * picture[y + offsets[v, u, 0], x + offsets[v, u, 1], c]
                for c in range(CHANNELS):
                    picture[y, x, c] /= total
