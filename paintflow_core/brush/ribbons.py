"""Kernels that find a ribbon of the painter's own paint to suit a place, and lay it there.

A ribbon's frame is x, y, heading and bend. The point `along` and `across` it lies on a parabola, so a curved
stroke of the painter's can be straightened, and bent again to follow the subject.
"""

from __future__ import annotations

import math

import numpy as np
from numpy import float32 as f32

from paintflow_core.workers import kernel

# The columns of a ribbon: its frame on the subject, its frame on the painting, whether it is turned end for end
# or side for side (1 or -1), the gain on its contrast, and the colour added to it.
FRAME, DONOR, END, SIDE, GAIN, TINT, RIBBON_COLUMNS = 0, 4, 8, 9, 10, 11, 14
# The columns of a candidate or a place, after its frame: its mean colour, its contrast, and a candidate's fault.
MEAN, CONTRAST, FAULT, SITE_COLUMNS = 4, 7, 8, 9

COLOUR_COST = 0.008  # for each CIELAB unit between a ribbon's colour and that of its place
CONTRAST_COST = 0.6  # for a contrast that is e times too high or too low
TURN_COST = 0.05  # for a right angle, since the weave and the light on the impasto turn with the ribbon


@kernel
def sample(field: np.ndarray, frame: np.ndarray, end: float, side: float, grid: np.ndarray, out: np.ndarray) -> float:
    """Put the field's values at the frame's `grid` in `out`, scaled to length 1. Returns their root mean square."""
    cos, sin, total = math.cos(frame[2]), math.sin(frame[2]), 1e-6
    for m in range(len(grid)):
        along = grid[m, 0] * end
        across = grid[m, 1] * side + frame[3] * along * along / 2
        i = min(max(int(frame[1] + along * sin + across * cos), 0), field.shape[0] - 1)
        j = min(max(int(frame[0] + along * cos - across * sin), 0), field.shape[1] - 1)
        for c in range(3):
            out[3 * m + c] = field[i, j, c]
            total += field[i, j, c] ** 2
    for m in range(len(out)):
        out[m] /= math.sqrt(total)
    return math.sqrt(total / len(grid))


@kernel
def describe(field: np.ndarray, candidates: np.ndarray, grid: np.ndarray, patterns: np.ndarray) -> None:
    for n in range(len(candidates)):
        candidates[n, CONTRAST] = sample(field, candidates[n], 1.0, 1.0, grid, patterns[n])


@kernel
def _dot(a: np.ndarray, b: np.ndarray) -> f32:
    total = f32(0)
    for m in range(len(a)):
        total += a[m] * b[m]
    return total


@kernel
def choose(
    places: np.ndarray,
    firsts: np.ndarray,
    target: np.ndarray,
    candidates: np.ndarray,
    patterns: np.ndarray,
    source: np.ndarray,
    allowed: np.ndarray,
    grid: np.ndarray,
    nudges: np.ndarray,
    ribbons: np.ndarray,
) -> None:
    """Fill in each ribbon's donor, turn and gain. `target` and `source` hold detail alone, without local colour.

    The best donor has the pattern of light and dark that the subject has there, so that the painter's own strokes
    describe the form. Where the subject is plainer than the painter ever is (a place's CONTRAST), pattern counts
    for less, and a typical stroke for more. Each place tries its own third of the candidates, from `firsts` on,
    so that no one stroke is stamped all over.
    """
    wanted, seen = np.empty((4, patterns.shape[1]), np.float32), np.empty(patterns.shape[1], np.float32)
    frame = np.empty(4, np.float32)
    for n in range(len(places)):
        place, ribbon, own = places[n], ribbons[n], 0.0
        for turn in range(4):
            own = sample(target, place, 1.0 - 2 * (turn & 1), 1.0 - (turn & 2), grid, wanted[turn])
        contrast = max(0.9 * own, place[CONTRAST])
        told = own / contrast
        least, best, best_turn, fixed = 1e9, 0, 0, 0.0
        for tried in range(len(candidates) // 3 + 1):
            k = (firsts[n] + tried) % len(candidates)
            apart = 0.0
            for c in range(MEAN, MEAN + 3):
                apart += (candidates[k, c] - place[c]) ** 2
            unlike = COLOUR_COST * math.sqrt(apart) + candidates[k, FAULT] * (1 - 0.7 * told)
            turned = abs(candidates[k, 2] - place[2])
            unlike += TURN_COST * min(turned, math.pi - turned)
            ratio = candidates[k, CONTRAST] / contrast
            floor = unlike + CONTRAST_COST * (ratio + 1 / ratio - 2)
            if floor + 0.1 * told < least:
                for turn in range(4):
                    cost = floor + told * (1 - _dot(patterns[k], wanted[turn]))
                    if cost < least:
                        least, best, best_turn, fixed = cost, k, turn, unlike
        found = candidates[best, CONTRAST] * 1.0
        for c in range(4):
            ribbon[DONOR + c] = candidates[best, c]
        for nudge in range(len(nudges)):
            for c in range(4):
                frame[c] = ribbon[DONOR + c] + nudges[nudge, c]
            i, j = int(frame[1]), int(frame[0])
            if 0 <= i < allowed.shape[0] and 0 <= j < allowed.shape[1] and allowed[i, j]:
                ratio = sample(source, frame, 1.0, 1.0, grid, seen) / contrast
                cost = fixed + CONTRAST_COST * (ratio + 1 / ratio - 2) + told * (1 - _dot(seen, wanted[best_turn]))
                if cost < least:
                    least, found = cost, ratio * contrast
                    for c in range(4):
                        ribbon[DONOR + c] = frame[c]
        ribbon[END], ribbon[SIDE] = 1 - 2 * (best_turn & 1), 1 - (best_turn & 2)
        ribbon[GAIN] = min(1.1, contrast / found)


@kernel
def _cubic(t: f32) -> tuple[f32, f32, f32, f32]:
    """Weights of a sharp cubic: a bilinear copy of a stroke is visibly softer than the stroke beside it."""
    s, k = f32(1) - t, f32(-0.7)
    before, after = k * t * s * s, k * s * t * t
    here = f32(1) + t * t * ((k + f32(2)) * t - (k + f32(3)))
    return before, here, f32(1) - before - here - after, after


@kernel
def lay(
    out: np.ndarray,
    left: int,
    top: int,
    scale: f32,
    ribbons: np.ndarray,
    length: f32,
    radius: f32,
    feather: f32,
    source: np.ndarray,
    source_scale: f32,
    mean: np.ndarray,
    mean_scale: f32,
) -> None:
    """Add the ribbons, topmost first, to `out`, whose corner is at (`left`, `top`), `scale` times the plan's size.

    `source` is the painting in OpenCV's 8-bit CIELAB, and `mean` its local colour in the same units. The channels
    of `out` are the detail (3), the tint (3), the cover and the sum of the squares of the ribbons' shares.
    """
    one, half = f32(1), f32(0.5)
    for n in range(len(ribbons) - 1, -1, -1):
        ribbon = ribbons[n]
        x, y, bend = ribbon[FRAME], ribbon[FRAME + 1], ribbon[FRAME + 3]
        cos, sin = f32(math.cos(ribbon[FRAME + 2])), f32(math.sin(ribbon[FRAME + 2]))
        donor_cos, donor_sin = f32(math.cos(ribbon[DONOR + 2])), f32(math.sin(ribbon[DONOR + 2]))
        flank = radius + abs(bend) * length * length / 2
        wide, tall = abs(cos) * length + abs(sin) * flank, abs(sin) * length + abs(cos) * flank
        for i in range(max(int((y - tall) * scale) - top, 0), min(int((y + tall) * scale) + 1 - top, out.shape[0])):
            dy = (f32(i + top) + half) / scale - y
            for j in range(
                max(int((x - wide) * scale) - left, 0), min(int((x + wide) * scale) + 1 - left, out.shape[1])
            ):
                if out[i, j, 6] > 0.98:
                    continue
                dx = (f32(j + left) + half) / scale - x
                along = dx * cos + dy * sin
                across = dy * cos - dx * sin - bend * along * along * half
                far = (along / length) ** 4 + (across / radius) ** 2
                if far >= 1:
                    continue
                share = min(one, (one - f32(math.sqrt(far))) / feather) * (one - out[i, j, 6])
                along *= ribbon[END]
                across = across * ribbon[SIDE] + ribbon[DONOR + 3] * along * along * half
                u = ribbon[DONOR] + along * donor_cos - across * donor_sin
                v = ribbon[DONOR + 1] + along * donor_sin + across * donor_cos

                su = min(max(u * source_scale - half, one), f32(source.shape[1] - 3))
                sv = min(max(v * source_scale - half, one), f32(source.shape[0] - 3))
                mu = min(max(u * mean_scale - half, f32(0)), f32(mean.shape[1] - 1.01))
                mv = min(max(v * mean_scale - half, f32(0)), f32(mean.shape[0] - 1.01))
                row, column, mi, mj = int(sv), int(su), int(mv), int(mu)
                xs, ys, s, t = _cubic(su - f32(column)), _cubic(sv - f32(row)), mu - f32(mj), mv - f32(mi)
                for c in range(3):
                    value = f32(0)
                    for a in range(4):
                        for b in range(4):
                            value += ys[a] * xs[b] * f32(source[row + a - 1, column + b - 1, c])
                    value -= (one - t) * (mean[mi, mj, c] + s * (mean[mi, mj + 1, c] - mean[mi, mj, c]))
                    value -= t * (mean[mi + 1, mj, c] + s * (mean[mi + 1, mj + 1, c] - mean[mi + 1, mj, c]))
                    out[i, j, c] += share * ribbon[GAIN] * value
                    out[i, j, 3 + c] += share * ribbon[TINT + c]
                out[i, j, 6] += share
                out[i, j, 7] += share * share
