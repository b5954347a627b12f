"""What is measured. Each function takes a case's inputs and a result of the canvas's size.

A metric is None where the case gives it nothing to measure, such as CLIP-T without a prompt.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional
from torch_fidelity.metric_fid import KEY_METRIC_FID, fid_features_to_statistics, fid_statistics_to_metric

from paintflow_core import images
from paintflow_core.evaluation.cases import Inputs
from paintflow_core.evaluation.networks import Aesthetic, Clip, Inception, Texture
from paintflow_core.geometry import Box, scaled
from paintflow_core.images import as_seen
from paintflow_core.pixels import resized

GREY = (128, 128, 128)
GRAM_SIDE = 1024  # a larger canvas is scaled down to this
GRAM_CONTEXT = 64  # pixels round the mask at that scale, so that the network does not see the crop's border
SKETCH_SIDE = 256  # the mask's box is scaled to this
SKETCH_TOLERANCE = 4  # pixels at that scale by which an edge may miss its line
SKETCH_DIRECTIONS = 8
ENOUGH_FOR_FID = 2048  # with fewer pictures than Inception has features, their covariance is singular


@dataclass(frozen=True)
class Metric:
    label: str
    higher_is_better: bool
    digits: int
    meaning: str


METRICS = {
    "clip_t": Metric("CLIP-T", True, 3, "Likeness of the edited region to the prompt."),
    "clip_i": Metric("CLIP-I", True, 3, "Likeness of the edited region to the reference."),
    "gram": Metric(
        "Gram", True, 3, "Likeness of colour and texture under the mask to the rest of the canvas, up to 1."
    ),
    "fid": Metric("FID", False, 1, "Distance of all of a row's results from the real paintings. It has no interval."),
    "aesthetic": Metric("Aesthetic", True, 2, "Predicted rating of the whole picture, from 1 to 10."),
    "sketch": Metric("Sketch", True, 3, "How firmly the result's edges follow the sketch: 0 by chance, 1 at best."),
    "outside": Metric("Outside", False, 2, "Mean change outside the mask, in levels of 255."),
    "seconds": Metric("Seconds", False, 2, "Time for one edit, with the model warm and the files already read."),
}

Scores = dict[str, float | None]


def pixel_scores(inputs: Inputs, result: Image.Image) -> Scores:
    return {"sketch": sketch_agreement(inputs, result), "outside": change_outside(inputs, result)}


def change_outside(inputs: Inputs, result: Image.Image) -> float | None:
    change = cv2.absdiff(np.asarray(images.flatten(inputs.canvas)), np.asarray(images.flatten(result)))
    change[inputs.mask.box.slices][inputs.mask.pixels] = 0
    count = change.size - 3 * int(inputs.mask.pixels.sum())
    return int(change.sum(dtype=np.int64)) / count if count else None


def sketch_agreement(inputs: Inputs, result: Image.Image) -> float | None:
    """Brushwork has edges everywhere, so each point of the sketch is ranked against the rest of the mask.

    The question at each point is whether an edge runs along the line, more strongly than edges of that direction do
    where nothing was sketched.
    """
    if inputs.sketch is None:
        return None
    scale = SKETCH_SIDE / inputs.mask.box.side
    box = inputs.mask.box.grown(round(4 * SKETCH_TOLERANCE / scale), result.size)
    size = scaled(box.size, scale)
    inside = resized(inputs.mask.within(box), size) > 0.5
    drawn = resized(inputs.sketch.within(box), size)
    lines = drawn > drawn.max() / 3
    near = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * SKETCH_TOLERANCE + 1,) * 2)
    elsewhere = inside & (cv2.dilate(lines.view(np.uint8), near, iterations=2) == 0)
    lines &= inside
    if not (lines.any() and elsewhere.any()):
        return None

    rgb = np.asarray(as_seen(result.crop(box)).resize(size, Image.Resampling.BICUBIC), np.float32) / 255
    along_x, along_y = _slopes(cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab), sigma=2)
    normals = np.rint(_normals(drawn) / np.pi * SKETCH_DIRECTIONS) % SKETCH_DIRECTIONS
    wins = 0.0
    for direction in range(SKETCH_DIRECTIONS):
        angle = np.pi * direction / SKETCH_DIRECTIONS
        edge = np.linalg.norm(along_x * np.cos(angle) + along_y * np.sin(angle), axis=2)
        edge = cv2.dilate(edge, near).round(2)  # rounded, so that flat colour ties with itself
        others, own = np.sort(edge[elsewhere]), edge[lines & (normals == direction)]
        weaker, stronger = np.searchsorted(others, own, "left"), len(others) - np.searchsorted(others, own, "right")
        wins += (weaker - stronger).sum() / len(others)
    return float(wins / lines.sum())


def _slopes(picture: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    smooth = cv2.GaussianBlur(picture, (0, 0), sigma)
    return cv2.Sobel(smooth, cv2.CV_32F, 1, 0, scale=1 / 8), cv2.Sobel(smooth, cv2.CV_32F, 0, 1, scale=1 / 8)


def _normals(lines: np.ndarray) -> np.ndarray:
    """The angle across the nearest line, from the structure tensor."""
    x, y = _slopes(lines, sigma=1)
    xx, xy, yy = (cv2.GaussianBlur(product, (0, 0), 3) for product in (x * x, x * y, y * y))
    return np.arctan2(2 * xy, xx - yy) / 2


def clip_scores(clip: Clip, inputs: Inputs, result: Image.Image) -> Scores:
    edited = clip.picture(_squared(as_seen(result.crop(inputs.mask.box))))
    text, reference = _clip_targets(clip, inputs)
    return {
        "clip_t": None if text is None else float(edited @ text),
        "clip_i": None if reference is None else float(edited @ reference),
    }


@lru_cache(maxsize=1)  # each row's result for a case is scored in turn
def _clip_targets(clip: Clip, inputs: Inputs) -> tuple[Tensor | None, Tensor | None]:
    return (
        clip.text(inputs.edit.prompt) if inputs.edit.prompt else None,
        clip.picture(_squared(inputs.reference)) if inputs.reference else None,
    )


def _squared(picture: Image.Image) -> Image.Image:
    """Padded with grey, since CLIP's centre crop would cut the ends off a long subject."""
    side = min(max(picture.size), 512)
    rgba = picture.convert("RGBA").resize(scaled(picture.size, side / max(picture.size)), Image.Resampling.BICUBIC)
    square = Image.new("RGB", (side, side), GREY)
    square.paste(rgba, ((side - rgba.width) // 2, (side - rgba.height) // 2), rgba)
    return square


def aesthetic_scores(aesthetic: Aesthetic, inputs: Inputs, result: Image.Image) -> Scores:
    return {"aesthetic": aesthetic.rating(as_seen(result))}


def gram_scores(texture: Texture, inputs: Inputs, result: Image.Image) -> Scores:
    """The cosine between the Gram matrices (Gatys et al. 2016) of the paint under the mask and of the rest.

    Both are taken about the rest's mean features. Those are large and positive in any picture, so that with them left
    in, even another painter's work scores over 0.9.
    """
    style = _style_of_the_rest(texture, inputs)
    if style is None:
        return {"gram": None}
    scale = min(1, GRAM_SIDE / max(result.size))
    box = inputs.mask.box.grown(round(GRAM_CONTEXT / scale), result.size)
    stages = _weighted_features(texture, result.crop(box), inputs.mask.within(box), scale)
    cosines = [
        functional.cosine_similarity(_gram(features - mean, weights), gram, dim=0).item()
        for (features, weights), (mean, gram) in zip(stages, style, strict=True)
    ]
    return {"gram": float(np.mean(cosines))}


@lru_cache(maxsize=1)
def _style_of_the_rest(texture: Texture, inputs: Inputs) -> list[tuple[Tensor, Tensor]] | None:
    """The mean features and the Gram matrix of each stage."""
    rest = ~inputs.mask.within(Box(0, 0, *inputs.canvas.size))
    if not rest.any() or images.flatten(inputs.canvas).getcolors(1):  # a blank canvas has no style to match
        return None
    style = []
    for features, weights in _weighted_features(texture, inputs.canvas, rest, min(1, GRAM_SIDE / max(rest.shape))):
        mean = (features @ weights)[:, None]
        style.append((mean, _gram(features - mean, weights)))
    return style


def _weighted_features(
    texture: Texture, picture: Image.Image, where: np.ndarray, scale: float
) -> Iterator[tuple[Tensor, Tensor]]:
    """For each stage, its features (channels, cells), and each cell's share of `where`."""
    size = scaled(picture.size, scale)
    cover = torch.from_numpy(resized(where, size))[None]
    for features in texture.features(as_seen(picture.resize(size, Image.Resampling.LANCZOS))):
        weights = functional.adaptive_avg_pool2d(cover, (features.shape[1], features.shape[2])).flatten()
        yield features.flatten(1), (weights / weights.sum()).to(features)


def _gram(features: Tensor, weights: Tensor) -> Tensor:
    return ((features * weights) @ features.T).flatten()


def fid_features(inception: Inception, picture: Image.Image) -> list[float]:
    return inception.features(as_seen(picture)).tolist()


def fid(results: list[np.ndarray], real: list[np.ndarray]) -> float:
    """The Fréchet distance (Heusel et al. 2017) between two sets of Inception features."""
    features = torch.from_numpy(np.stack(results + real)).double()
    # Turning the axes onto the pictures' own span changes no distance, and spares a few pictures a 2048² eigenproblem.
    features = torch.linalg.qr(features.T, mode="r").R.T
    sides = map(fid_features_to_statistics, (features[: len(results)], features[len(results) :]))
    return max(0.0, fid_statistics_to_metric(*sides, verbose=False)[KEY_METRIC_FID])
