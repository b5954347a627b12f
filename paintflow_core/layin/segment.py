"""Telling a subject from its background by colour, texture and edges, on a small copy of the photograph.

As in GrabCut (Rother et al. 2004), a colour model and a cut refine each other. Here the model is a histogram over the
photograph's own palette that varies from place to place, and the cut takes a soft prior.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from paintflow_core.geometry import scaled
from paintflow_core.pixels import blur, resized, size_of, to_lab
from paintflow_core.workers import kernel

SWATCHES = 128
DIRECTIONS = 8
CELLS = 8  # the local colour model's grid, along the longer side


@dataclass(frozen=True, eq=False)
class Photo:
    colour: np.ndarray  # float32 (h, w, 3); CIELAB, bent so that shading matters less than hue
    swatch: np.ndarray  # int (h, w); each pixel's entry in the palette
    kinship: np.ndarray  # (n, n); how alike the swatches are, each row summing to 1
    edges: np.ndarray  # float32 (h, w, direction) in [0, 1]; low within texture
    edge_strength: np.ndarray  # float32 (h, w); in any direction


def read_photo(rgb: np.ndarray, side: int) -> Photo:
    """`rgb` should be about twice `side`: its finest detail becomes the texture."""
    size = scaled(size_of(rgb), side / max(rgb.shape[:2]))
    fine = to_lab(rgb)
    rough = resized(np.abs(fine[..., 0] - blur(fine[..., 0], 1.2)), size)
    colour = resized(fine, size)
    colour[..., 1:] *= (80 / (colour[..., :1] + 30)) * 1.5
    colour[..., 1:] /= np.sqrt(1 + np.linalg.norm(colour[..., 1:], axis=2, keepdims=True) / 50)
    colour[..., 0] = 7 * np.sqrt(colour[..., 0] + 4)
    calm = cv2.bilateralFilter(colour, 5, 14, 2)
    texture = 7 * np.log(0.7 + cv2.medianBlur(cv2.medianBlur(rough, 5), 5))
    swatch, palette = _quantised(np.dstack([calm, texture]))
    apart = np.square(palette[:, None] - palette[None]).sum(axis=2)
    reach = np.sort(apart, axis=1)[:, min(3, len(palette) - 1)] + 4
    kinship = np.exp(-apart / (0.6 * reach[:, None]))
    return Photo(colour, swatch, kinship / kinship.sum(axis=1, keepdims=True), *_edges(calm))


def _quantised(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """k-means, started from colours that are far apart so that a small bright beak gets a swatch of its own."""
    pixels = features.reshape(-1, features.shape[2])
    sample = pixels[:: max(1, len(pixels) // 3000) | 1].copy()
    channels = np.ascontiguousarray(sample.T)
    palette, apart = [], np.full(len(sample), 1e6, np.float32)
    for chance in np.random.default_rng(0).random(SWATCHES):
        odds = apart.cumsum()
        palette.append(sample[min(np.searchsorted(odds, np.float32(chance) * odds[-1]), len(sample) - 1)])
        apart = np.minimum(apart, np.square(channels - palette[-1][:, None]).sum(axis=0))
    centres = np.unique(np.array(palette), axis=0)

    def nearest(points: np.ndarray) -> np.ndarray:
        closeness = np.vstack([centres.T, -np.square(centres).sum(axis=1) / 2])
        batches = np.array_split(np.pad(points, ((0, 0), (0, 1)), constant_values=1), len(points) // 512 + 1)
        return np.concatenate([(batch @ closeness).argmax(axis=1) for batch in batches])

    for _ in range(2):
        labels = nearest(sample)
        totals = np.stack([np.bincount(labels, channel, len(centres)) for channel in channels], axis=1)
        centres = ((totals + centres) / (np.bincount(labels, minlength=len(centres))[:, None] + 1)).astype(np.float32)
    return nearest(pixels).reshape(features.shape[:2]), centres


def _edges(colour: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Colour gradients at two scales, each measured against how busy its neighbourhood is."""
    total = np.zeros_like(colour)
    for sigma in (0.6, 1.5):
        soft = blur(colour, sigma)
        dx, dy = (cv2.Sobel(soft, -1, n, 1 - n) * (0.5 + sigma) / 8 for n in (1, 0))
        tensor = np.dstack([np.einsum("ijk,ijk->ij", a, b) for a, b in ((dx, dx), (dx, dy), (dy, dy))])
        power = tensor[..., 0] + tensor[..., 2]
        busy = blur(np.sqrt(power), 4) ** 2
        total += tensor / (power + 2.5 * busy + 8)[..., None] / 2
    angles = np.arange(DIRECTIONS) * np.pi / DIRECTIONS
    across = total @ np.array([np.cos(angles) ** 2, np.sin(2 * angles), np.sin(angles) ** 2], np.float32)
    along = np.roll(across, DIRECTIONS // 2, axis=2)
    return np.sqrt(np.maximum(across - 0.7 * along, 0)), np.sqrt(total[..., 0] + total[..., 2])


def odds(photo: Photo, inside: np.ndarray, outside: np.ndarray, local: float = 0.6) -> np.ndarray:
    """float32 (h, w): the log odds that each pixel is subject, given weighted examples of subject and background."""
    height, width = photo.swatch.shape
    columns, rows = scaled((width, height), CELLS / max(height, width))
    count = len(photo.kinship)
    cell = (np.arange(height) * rows // height)[:, None] * columns + np.arange(width) * columns // width
    index = (cell * count + photo.swatch).ravel()
    near_rows, near_columns = (
        np.exp(-0.5 * np.subtract.outer(np.arange(n), np.arange(n)) ** 2 / 0.8) for n in (rows, columns)
    )
    near = np.kron(near_rows, near_columns)
    likelihoods = []
    for weights in (inside, outside):
        counts = np.bincount(index, weights.ravel(), rows * columns * count).reshape(-1, count) @ photo.kinship
        everywhere = counts.sum(axis=0) / max(counts.sum(), 1e-6)
        around = near @ counts + 0.1 * height * width / (rows * columns) * everywhere
        around /= np.maximum(around.sum(axis=1, keepdims=True), 1e-6)
        likelihoods.append(local * around + (1 - local) * everywhere)
    # A colour seen in neither is more likely the subject's (a beak, a foot), since most of the background was seen.
    floor = 0.012 * (likelihoods[0] + likelihoods[1])
    table = np.log((likelihoods[0] + floor + 3e-4) / (likelihoods[1] + floor + 2e-5)).astype(np.float32)
    return _looked_up(table.reshape(rows, columns, count), photo.swatch)


@kernel
def _looked_up(table: np.ndarray, swatch: np.ndarray) -> np.ndarray:
    rows, columns, _ = table.shape
    height, width = swatch.shape
    values = np.zeros((height, width), np.float32)
    for y in range(height):
        v = min(max((y + 0.5) * rows / height - 0.5, 0.0), rows - 1.0)
        i, i1 = int(v), min(int(v) + 1, rows - 1)
        for x in range(width):
            u = min(max((x + 0.5) * columns / width - 0.5, 0.0), columns - 1.0)
            j, j1, k = int(u), min(int(u) + 1, columns - 1), swatch[y, x]
            upper = table[i, j, k] + (u - j) * (table[i, j1, k] - table[i, j, k])
            lower = table[i1, j, k] + (u - j) * (table[i1, j1, k] - table[i1, j, k])
            values[y, x] = upper + (v - i) * (lower - upper)
    return values


def cut(photo: Photo, gain: np.ndarray, smoothness: float = 1.0, steps: int = 60) -> np.ndarray:
    """bool: the area that holds the most `gain` for the shortest outline, where outline along an edge is cheap."""
    price = (5 * smoothness * (0.08 + np.exp(-7 * photo.edge_strength**2))).astype(np.float32)
    return _relaxed_cut(np.ascontiguousarray(gain, np.float32), price, steps) > 0.5


@kernel
def _relaxed_cut(gain: np.ndarray, price: np.ndarray, steps: int) -> np.ndarray:
    """Weighted total variation, by the primal-dual method of Chambolle and Pock (2011)."""
    height, width = gain.shape
    area = np.zeros((height, width), np.float32)
    ahead = np.zeros((height + 1, width + 1), np.float32)
    across, down = np.zeros_like(ahead), np.zeros_like(ahead)
    zero, one, primal, dual = np.float32(0), np.float32(1), np.float32(0.125), np.float32(1)
    for _ in range(steps):
        for y in range(height):
            for x in range(width):
                flow = across[y + 1, x + 1] - across[y + 1, x] + down[y + 1, x + 1] - down[y, x + 1]
                new = min(max(area[y, x] + primal * (flow + gain[y, x]), zero), one)
                ahead[y, x], area[y, x] = new + new - area[y, x], new
            ahead[y, width] = ahead[y, width - 1]
        for x in range(width):
            ahead[height, x] = ahead[height - 1, x]
        for y in range(height):
            for x in range(width):
                a = across[y + 1, x + 1] + dual * (ahead[y, x + 1] - ahead[y, x])
                b = down[y + 1, x + 1] + dual * (ahead[y + 1, x] - ahead[y, x])
                shrink = price[y, x] / max(np.sqrt(a * a + b * b), price[y, x])
                across[y + 1, x + 1], down[y + 1, x + 1] = a * shrink, b * shrink
    return area


@kernel
def barrier(colour: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The least range of colour that any path from a seed must cross (Zhang et al. 2015, minimum barrier distance)."""
    height, width, _ = colour.shape
    least = np.full((height, width), np.float32(1e4))
    high, low = colour.copy(), colour.copy()
    for sweep in range(4):
        step = 1 - 2 * (sweep % 2)
        for row in range(height):
            y = row if step > 0 else height - 1 - row
            for column in range(width):
                x = column if step > 0 else width - 1 - column
                if seeds[y, x]:
                    least[y, x] = 0
                    continue
                for v, u in ((y - step, x), (y, x - step)):
                    if 0 <= v < height and 0 <= u < width and least[v, u] < least[y, x]:
                        span = np.float32(0)
                        for c in range(3):
                            span += max(high[v, u, c], colour[y, x, c]) - min(low[v, u, c], colour[y, x, c])
                        if span < least[y, x]:
                            least[y, x] = span
                            for c in range(3):
                                high[y, x, c] = max(high[v, u, c], colour[y, x, c])
                                low[y, x, c] = min(low[v, u, c], colour[y, x, c])
    return least
