"""A still life, modelled from a few solids, for the brush to paint as the example's canvas."""

import numpy as np
from PIL import Image
from scipy import ndimage

WIDTH, HEIGHT = 1200, 900
Y, X = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)
LIGHT = np.array([-0.6, -0.5, 0.62])


def still_life(seed: int = 3) -> Image.Image:
    rng = np.random.default_rng(seed)

    def clouds(across: float, down: float) -> np.ndarray:
        noise = ndimage.gaussian_filter(rng.normal(size=(HEIGHT // 4, WIDTH // 4)), (down / 4, across / 4))
        return ndimage.zoom(noise / noise.std(), 4, order=1)

    glow = np.exp(-((X - 620) ** 2 + (Y - 260) ** 2) / 520**2)
    scene = mix((38, 84, 106), (138, 186, 178), 0.85 * glow + 0.07 * clouds(60, 90) + 0.05 * clouds(10, 26))
    wood = mix((176, 112, 44), (236, 192, 98), 0.85 - X / 2600 + 0.1 * clouds(160, 9) + 0.06 * clouds(30, 5))
    edge = 505 + X * 0.012
    lay(scene, (92, 58, 40), Y - edge + 5)
    lay(scene, wood, Y - edge)

    folds = clouds(46, 22)
    across, down = X + 0.55 * (Y - 600) + 5 * folds, Y - 0.1 * X + 5 * folds
    cloth = mix((160, 178, 200), (250, 246, 230), 0.75 + 0.2 * np.sin(across / 42 + 1.2 * folds))
    lay(cloth, (62, 100, 168), 7 - np.abs(np.minimum(655 - across + 0.9 * (Y - 540), down - 520) - 34))
    lay(scene, cloth, np.minimum(655 - across + 0.9 * (Y - 540) - 0.0011 * (Y - 540) ** 2, down - 520))

    shadow(scene, 420, 668, 170, 36)
    bouquet(scene)
    for x, y, turn, dark, light in (
        (500, 700, -0.3, (176, 128, 20), (255, 232, 70)),
        (165, 745, 0.2, (170, 70, 20), (255, 164, 40)),
        (365, 790, 0.35, (176, 128, 20), (255, 232, 70)),
    ):
        shadow(scene, x + 34, y + 36, 70, 22)
        solid(scene, x, y, 62, 48, turn, dark, light)
    return Image.fromarray(scene.clip(0, 255).astype(np.uint8))


def sunflowers() -> Image.Image:
    """The jug of flowers alone, on transparency."""
    on_black, on_white = (np.full((HEIGHT, WIDTH, 3), level) for level in (0.0, 255.0))
    bouquet(on_black)
    bouquet(on_white)
    alpha = 255 - (on_white - on_black)[..., :1]
    return Image.fromarray(np.dstack([on_black * 255 / np.maximum(alpha, 1), alpha]).clip(0, 255).astype(np.uint8))


def bouquet(scene):
    rng = np.random.default_rng(1)
    jug(scene, 320, 400, 690)
    for x, y, turn in (190, 395, 2.7), (455, 385, 0.5), (255, 300, 4.0), (410, 270, 5.4), (120, 300, 3.3):
        solid(scene, x, y, 70, 26, turn, (24, 66, 44), (108, 150, 66))
    for x, y, radius in (345, 130, 98), (170, 215, 100), (505, 235, 104), (330, 315, 92):
        along = np.clip((Y - y) / (410 - y), 0, 1)
        lay(scene, (58, 104, 52), np.minimum(6 - np.abs(X - x - (320 - x) * along), np.minimum(Y - y, 408 - Y)))
        sunflower(scene, x, y, radius, rng)


def mix(dark, light, share):
    return np.array(dark) + (np.array(light) - np.array(dark)) * np.clip(share, 0, 1)[..., None]


def lay(scene, colour, depth):
    """Covers the scene where `depth`, the distance inside a shape in pixels, is positive."""
    scene += (np.asarray(colour) - scene) * np.clip(depth + 0.5, 0, 1)[..., None]


def lit(u, v, dark, light, gloss=70):
    """The colour of a surface whose normal leans by u to the right and v downwards."""
    facing = np.clip(LIGHT[0] * u + LIGHT[1] * v + LIGHT[2] * np.sqrt(np.clip(1 - u * u - v * v, 0, 1)), 0, 1)
    return mix(dark, light, facing * 1.1) + gloss * facing[..., None] ** 40


def solid(scene, x, y, length, width, turn, dark, light, gloss=60):
    reach = int(length) + 2
    near = np.s_[max(0, int(y) - reach) : int(y) + reach, max(0, int(x) - reach) : int(x) + reach]
    dx, dy, cos, sin = X[near] - x, Y[near] - y, np.cos(turn), np.sin(turn)
    p, q = (dx * cos + dy * sin) / length, (dy * cos - dx * sin) / width
    lay(scene[near], lit(p * cos - q * sin, p * sin + q * cos, dark, light, gloss), (1 - np.hypot(p, q)) * width)


def shadow(scene, x, y, across, down):
    depth = np.clip(2.2 * (1.1 - np.hypot((X - x) / across, (Y - y) / down)), 0, 1)
    scene *= 1 - depth[..., None] * (0.48, 0.45, 0.3)


def jug(scene, x, top, foot):
    def profile(y):
        return np.interp((y - top) / (foot - top), [0, 0.08, 0.2, 0.4, 0.58, 0.8, 1], [70, 54, 66, 112, 124, 106, 66])

    level = Y - 16 * np.sqrt(np.clip(1 - ((X - x) / 120) ** 2, 0, 1))  # seen from a little above
    radius = ndimage.gaussian_filter1d(profile(level), 10, axis=0)
    u, v = np.clip((X - x) / radius, -1, 1), -0.6 * np.gradient(radius, axis=0)
    glaze = lit(u, v, (14, 26, 84), (62, 112, 204), gloss=150)
    lay(glaze, lit(u, v, (120, 124, 140), (250, 240, 208)), 13 - np.abs(level - top - 150))
    lay(scene, glaze, np.minimum(radius - np.abs(X - x), np.minimum(level - top + 14, foot - 14 - level)))


def sunflower(scene, x, y, radius, rng):
    for reach, dark, light in (0.68, (176, 98, 14), (240, 176, 30)), (0.58, (214, 142, 16), (255, 222, 58)):
        for turn in rng.permutation(np.linspace(0, 2 * np.pi, 15, endpoint=False)) + rng.normal(0, 0.09, 15):
            centre = x + reach * radius * np.cos(turn), y + 0.92 * reach * radius * np.sin(turn)
            solid(scene, *centre, radius * rng.uniform(0.3, 0.4), radius * 0.11, turn, dark, light, gloss=0)
    solid(scene, x, y, radius * 0.38, radius * 0.35, 0, (50, 26, 14), (146, 80, 28), gloss=0)
    solid(scene, x + 2, y + 2, radius * 0.16, radius * 0.14, 0, (92, 84, 26), (44, 30, 14), gloss=0)
