"""What one stroke does to the surface: bristle tracks, pickup, dry drag and a ridge of paint."""

from __future__ import annotations

import math
from functools import cache

import numpy as np
from numpy import float32 as f32

from paintflow_core.brush.strokes import CARRIED, DRYNESS, LOADED, RADIUS, THICKNESS, TUFT_U, TUFT_V, X, Y
from paintflow_core.workers import kernel

# The channels of a surface, after CIELAB: the share of the pixel that is painted, the paint's height, and how
# much of the weave it has yet to fill. Colour is stored multiplied by cover.
COVER, HEIGHT, BARE, CHANNELS = 3, 4, 5, 6
TILE = 256  # the side of the repeating textures
THREAD = 8  # texels from one thread of the weave to the next


def _tiling_noise(rng: np.random.Generator, across: float, along: float) -> np.ndarray:
    frequency = 2 * np.pi * np.fft.fftfreq(TILE)
    keep = np.exp(-((frequency[:, None] * across) ** 2 + (frequency * along) ** 2) / 2)
    field = np.fft.ifft2(np.fft.fft2(rng.standard_normal((TILE, TILE))) * keep).real
    return (field - field.mean()) / field.std()


@cache
def textures() -> np.ndarray:
    """(3, TILE, TILE), each of unit variance: clumps of bristles and single hairs, both along x, and linen."""
    rng = np.random.default_rng(0)
    clumps = 0.7 * _tiling_noise(rng, 1.8, 13) + 0.55 * _tiling_noise(rng, 5, 14) + 0.25 * _tiling_noise(rng, 2, 2)
    hairs = _tiling_noise(rng, 1.0, 7) + 0.3 * _tiling_noise(rng, 1, 1)
    y, x = np.mgrid[:TILE, :TILE] * np.pi / THREAD
    y, x = y + 0.5 * _tiling_noise(rng, 6, 14), x + 0.5 * _tiling_noise(rng, 14, 6)
    over = np.sin(x) * np.sin(y)  # which of the two threads is on top
    weft = np.abs(np.sin(y)) * (1 + 0.5 * over + 0.25 * _tiling_noise(rng, 3, 12))
    warp = np.abs(np.sin(x)) * (1 - 0.5 * over + 0.25 * _tiling_noise(rng, 12, 3))
    planes = [clumps, hairs, np.maximum(weft, warp) + 0.16 * _tiling_noise(rng, 2, 2)]
    return np.stack([(plane - plane.mean()) / plane.std() for plane in planes]).astype(f32)


@kernel
def _texel(planes: np.ndarray, plane: int, u: f32, v: f32) -> f32:
    j, i = int(u), int(v)
    s, t = u - f32(j), v - f32(i)
    i, j, below, right = i & (TILE - 1), j & (TILE - 1), (i + 1) & (TILE - 1), (j + 1) & (TILE - 1)
    top = planes[plane, i, j] + s * (planes[plane, i, right] - planes[plane, i, j])
    bottom = planes[plane, below, j] + s * (planes[plane, below, right] - planes[plane, below, j])
    return top + t * (bottom - top)


@kernel
def _unit(value: f32) -> f32:
    return min(max(value, f32(0)), f32(1))


@kernel
def _tangent(knots: np.ndarray, count: int, k: int) -> tuple[f32, f32]:
    before, after = max(k - 1, 0), min(k + 1, count - 1)
    dx, dy = knots[after, X] - knots[before, X], knots[after, Y] - knots[before, Y]
    length = f32(math.sqrt(dx * dx + dy * dy)) + f32(1e-6)
    return dx / length, dy / length


@kernel
def lay(
    surface: np.ndarray,
    tooth: np.ndarray,
    left: int,
    top: int,
    scale: f32,
    unit: f32,
    all_knots: np.ndarray,
    counts: np.ndarray,
    touch: np.ndarray,
    planes: np.ndarray,
    wet: f32,
    soft: f32,
    draft: bool,
) -> None:
    """Paint strokes on the part of a surface whose corner is at (`left`, `top`), `scale` times the plan's size.

    A pixel depends only on the strokes over it, so tiles can be painted apart and still join. A `draft` has flat
    colour alone, which is enough to plan by and several times as quick.
    """
    one, half = f32(1), f32(0.5)
    for n in range(len(counts)):
        knots, count = all_knots[n], counts[n]
        length, widest = f32(1e-3), f32(0.3)
        for k in range(count):
            widest = max(widest, knots[k, RADIUS])
            if k:
                length += f32(math.sqrt((knots[k, X] - knots[k - 1, X]) ** 2 + (knots[k, Y] - knots[k - 1, Y]) ** 2))
        pitch = f32(2.6) / (unit * f32(math.sqrt(math.sqrt(widest / unit))))  # texels to a pixel of the plan
        hair = _unit(f32(0.75) * scale / pitch)  # hairs finer than a pixel average out
        close = _unit(f32(0.5) * scale / pitch - f32(0.6))  # and a large rendering shows finer ones
        thickness = touch[n, THICKNESS] * min(one, f32(0.25) + widest / (f32(4) * unit))
        dryness, blunt = touch[n, DRYNESS], f32(0.45) + f32(0.55) * (touch[n, TUFT_U] % one)
        travelled, pixel = f32(0), one / scale
        for k in range(count - 1):
            ax, ay, bx, by = knots[k, X], knots[k, Y], knots[k + 1, X], knots[k + 1, Y]
            step = f32(math.sqrt((bx - ax) ** 2 + (by - ay) ** 2)) + f32(1e-6)
            (tax, tay), (tbx, tby) = _tangent(knots, count, k), _tangent(knots, count, k + 1)
            first, last = k == 0, k == count - 2
            reach = max(knots[k, RADIUS], knots[k + 1, RADIUS]) * f32(1.6 if first or last else 1.3) + pixel
            i0, i1 = int((min(ay, by) - reach) * scale) - top, int((max(ay, by) + reach) * scale) + 1 - top
            j0, j1 = int((min(ax, bx) - reach) * scale) - left, int((max(ax, bx) + reach) * scale) + 1 - left
            for i in range(max(i0, 0), min(i1, surface.shape[0])):
                y = (f32(i + top) + half) * pixel
                for j in range(max(j0, 0), min(j1, surface.shape[1])):
                    x = (f32(j + left) + half) * pixel
                    # The pixel belongs to this piece if it lies between the normals at its two ends.
                    past, short = (x - ax) * tax + (y - ay) * tay, (bx - x) * tbx + (by - y) * tby
                    if (past < 0 and not first) or (short <= 0 and not last):
                        continue
                    t = _unit(past / max(past + short, f32(1e-6)))
                    tx, ty = tax + t * (tbx - tax), tay + t * (tby - tay)
                    across = (y - ay - t * (by - ay)) * tx - (x - ax - t * (bx - ax)) * ty
                    radius = knots[k, RADIUS] + t * (knots[k + 1, RADIUS] - knots[k, RADIUS])
                    if abs(across) > radius * f32(1.2) + half * pixel:
                        continue
                    along = travelled + t * step + min(past, f32(0)) - min(short, f32(0))
                    if draft:
                        tip = max(-along / blunt, along - length + radius * half, f32(0))
                        cover = _unit(radius + f32(0.35) - f32(math.sqrt(across * across + tip * tip)))
                        for c in range(3):
                            loaded = knots[k, LOADED + c] + t * (knots[k + 1, LOADED + c] - knots[k, LOADED + c])
                            surface[i, j, c] += cover * (loaded - surface[i, j, c])
                        surface[i, j, COVER] += cover * (one - surface[i, j, COVER])
                        continue
                    done, side = _unit(along / length), across / radius

                    u = touch[n, TUFT_U] + (along + widest * f32(2)) * pitch * f32(0.45)
                    v = touch[n, TUFT_V] + (across + side * widest + widest * f32(6)) * half * pitch
                    clump = _texel(planes, 0, u, v)
                    fine = _texel(planes, 1, u * f32(1.6), v * f32(1.6)) * hair
                    if close > 0:
                        fine += f32(0.6) * close * _texel(planes, 1, u * f32(3.1), v * f32(4.3))
                    # The brush lands round and lifts off ragged, each clump of bristles in its own time.
                    tip = max(-along / blunt, along - length - clump * f32(0.35) * radius, f32(0))
                    inside = radius * (one + f32(0.06) * clump) - f32(math.sqrt(across * across + tip * tip))
                    cover = _unit((inside * scale + half) / (one + soft * radius * scale))
                    if cover <= 0:
                        continue
                    # As it empties, the brush touches only with its fullest bristles and on the highest ground.
                    empty = dryness * done * (done + f32(0.5) * side * side)
                    catch = f32(0.3) * clump + f32(0.16) * fine + f32(0.22) * tooth[i, j] * surface[i, j, BARE]
                    cover *= _unit(f32(2.2) * (one - empty + catch * min(one, f32(0.3) + f32(2) * empty)))

                    streak = _unit(wet * (f32(0.25) + done * half + f32(0.4) * clump + f32(0.2) * fine))
                    mixed = cover * (one - wet * f32(0.45) * done * _unit(half - half * clump) * surface[i, j, COVER])
                    for c in range(3):
                        loaded = knots[k, LOADED + c] + t * (knots[k + 1, LOADED + c] - knots[k, LOADED + c])
                        carried = knots[k, CARRIED + c] + t * (knots[k + 1, CARRIED + c] - knots[k, CARRIED + c])
                        surface[i, j, c] += mixed * (loaded + streak * (carried - loaded) - surface[i, j, c])
                    surface[i, j, COVER] += mixed * (one - surface[i, j, COVER])

                    # Paint is pushed to the stroke's flanks and left in a lump where the brush landed.
                    rim = _unit(inside / (f32(0.3) * radius + half * unit) + f32(0.1) * fine)
                    load = thickness * (f32(1.15) - f32(0.75) * done)
                    body = rim * (f32(0.8) + f32(0.7) * side * side + f32(0.3) * side * (blunt - f32(0.7)) * f32(4))
                    height = load * (body + f32(0.42) * clump + f32(0.22) * fine) + f32(0.35) * surface[i, j, HEIGHT]
                    surface[i, j, HEIGHT] += cover * (height - surface[i, j, HEIGHT])
                    surface[i, j, BARE] *= one - cover * min(f32(0.9), f32(0.55) * load)
            travelled += step
