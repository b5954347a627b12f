"""A stored sample as the model is shown it: varied, so that it learns to follow a painter and not to copy."""

import cv2
import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageOps
from torch import Tensor

from paintflow_core.dataset.masks import distance_from, smooth_noise
from paintflow_core.dataset.shards import Sample
from paintflow_core.diffusion.conditions import clip_pixels
from paintflow_core.geometry import Box
from paintflow_core.training.config import Config


def view(sample: Sample, config: Config, reference_side: int, seed: int) -> dict[str, Tensor]:
    """Pictures are uint8 (3, h, w), layers bool (1, h, w), and the reference is CLIP's input."""
    rng = np.random.default_rng(seed)
    mask, sketch = sample.mask, sample.sketch
    if rng.random() < config.loose_mask:
        mask = loosened(mask, rng)
    if rng.random() < config.outline_sketch and sample.kind == "foreground":
        sketch = outline(sample.segment)
    width = int(rng.integers(1, max(1, len(sketch) // 128) + 1))  # up to the width that painting draws
    sketch = (cv2.dilate(sketch.astype(np.uint8), np.ones((width, width), np.uint8)) > 0) & mask
    reference = varied(sample.reference("photo" if rng.random() < config.photo_reference else "oil"), rng)

    mirror = -1 if rng.random() < 0.5 else 1
    layers = {"oil": sample.oil, "context": getattr(sample, config.context), "mask": mask, "sketch": sketch}
    return {
        **{
            name: torch.from_numpy(np.atleast_3d(a)[:, ::mirror].transpose(2, 0, 1).copy())
            for name, a in layers.items()
        },
        "reference": clip_pixels(reference, reference_side),
        "seed": torch.tensor(seed),
    }


def loosened(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A box or a blob round the mask, as people draw them. A mask that hugs the subject gives its outline away."""
    size = len(mask)
    loose = np.zeros(mask.shape, np.uint8)
    if rng.random() < 0.4 and (box := Box.around(mask)):
        left, top, right, bottom = (int(margin) for margin in rng.integers(0, size // 8 + 1, 4))
        loose[max(0, box.y0 - top) : box.y1 + bottom, max(0, box.x0 - left) : box.x1 + right] = 1
        return loose > 0
    cv2.fillConvexPoly(loose, cv2.convexHull(cv2.findNonZero(mask.astype(np.uint8))), 1)
    return mask | (distance_from(loose > 0) <= smooth_noise(size, 4, rng) * size / 8)


def outline(segment: np.ndarray) -> np.ndarray:
    """The subject's contour alone, which is all that most people sketch."""
    return segment & (cv2.erode(segment.astype(np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) == 0)


def varied(reference: Image.Image, rng: np.random.Generator) -> Image.Image:
    """The reference in another pose and light. As cut, it would be the answer's own pixels."""
    cut_out = reference.getchannel("A").getextrema() != (255, 255)
    width, height = reference.size
    if cut_out:
        stretch = np.exp(rng.uniform(-0.25, 0.25))
        reference = reference.resize((max(1, round(width * stretch)), height), Image.Resampling.BILINEAR)
        reference = reference.rotate(rng.uniform(-25, 25), Image.Resampling.BILINEAR, expand=True)
    else:
        left, top, right, bottom = rng.uniform(0, 0.2, 4) * (width, height, width, height)
        reference = reference.crop((int(left), int(top), width - int(right), height - int(bottom)))
    for enhancer, reach in ((ImageEnhance.Brightness, 0.1), (ImageEnhance.Color, 0.15)):
        reference = enhancer(reference).enhance(1 + rng.uniform(-reach, reach))
    return ImageOps.mirror(reference) if rng.random() < 0.5 else reference
