"""One-click selection with Segment Anything (Kirillov et al. 2023), once its weights have been downloaded.

Its answer goes into `Edit.selection` or the mask, so painting never needs it. Torch is imported on first use.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache
from threading import Lock
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from PIL import Image

from paintflow_core import downloads
from paintflow_core.errors import PaintFlowError
from paintflow_core.geometry import Size, scaled
from paintflow_core.images import flatten
from paintflow_core.layin.guess import without_false_holes
from paintflow_core.layin.rasters import parts
from paintflow_core.pixels import resized, to_lab

if TYPE_CHECKING:
    import torch

SIDE = 1024  # SAM's input; its masks come at a quarter of this
MEAN, DEVIATION = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)

Point = tuple[float, float]
_one_at_a_time = Lock()  # the encoder takes gigabytes, and a second click should wait for the first one's embedding


def is_ready() -> bool:
    return downloads.is_downloaded("cutout")


def select(
    image: Image.Image,
    points: Sequence[Point] = (),
    box: Sequence[float] | None = None,
    excluded: Sequence[Point] = (),
) -> np.ndarray:
    """The thing at `points` or in `box`, less whatever lies at `excluded`, as a bool array of the image's shape."""
    if not len(points) and box is None:
        raise PaintFlowError("Click on the subject, or draw a box round it.")
    scale = SIDE / max(image.size)
    small = flatten(image.resize(scaled(image.size, scale), Image.Resampling.BILINEAR, reducing_gap=2))
    with _one_at_a_time:
        logits, scores = _decoded(
            _embedding(small.tobytes(), small.size),
            np.reshape([*points, *excluded], (-1, 2)) * scale,
            [1] * len(points) + [0] * len(excluded),
            None if box is None else np.array(box) * scale,
        )
    candidates = [resized(mask, (SIDE, SIDE))[: small.height, : small.width] for mask in logits]
    # A click could mean a patch, a part or the whole. Of the likely answers, a painter wants the whole.
    likely = [mask for mask, score in zip(candidates, scores, strict=True) if score > scores.max() - 0.1]
    chosen = max(likely, key=lambda mask: (mask > 0).mean() * ((mask > 0).mean() < 0.9))
    kept = np.any([np.zeros(chosen.shape, bool), *parts(chosen > 0, 0.01)], axis=0)
    if kept.any() and not len(excluded):  # SAM leaves the coffee out of a cup, and the seeds out of a sunflower
        kept = without_false_holes(to_lab(np.asarray(small)), kept)
    chosen = np.where(kept == (chosen > 0), chosen, np.where(kept, 4, -4))
    return cv2.resize(np.clip(128 + 16 * chosen, 0, 255).astype(np.uint8), image.size) > 127


@cache
def _model() -> Any:
    folder = downloads.folder(downloads.SAM)
    import torch
    from safetensors import SafetensorError
    from transformers import SamModel

    try:
        model = SamModel.from_pretrained(folder, local_files_only=True)
    except (OSError, ValueError, SafetensorError) as error:
        raise PaintFlowError("The selection model is damaged: run `paintflow weights download cutout`.") from error
    return model.to("cuda" if torch.cuda.is_available() else "cpu").eval()


@lru_cache(maxsize=4)
def _embedding(pixels: bytes, size: Size) -> torch.Tensor:
    model = _model()
    import torch

    square = np.zeros((SIDE, SIDE, 3), np.float32)
    square[: size[1], : size[0]] = (
        np.frombuffer(pixels, np.uint8).reshape(*size[::-1], 3) - np.array(MEAN)
    ) / DEVIATION
    with torch.inference_mode():
        return model.get_image_embeddings(torch.from_numpy(square).permute(2, 0, 1)[None].to(model.device))


def _decoded(
    embedding: torch.Tensor, points: np.ndarray, labels: list[int], box: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Mask logits (n, 256, 256) and their scores: three guesses for a lone click, otherwise one."""
    import torch

    prompts = {}
    if labels:
        prompts["input_points"] = embedding.new_tensor(points)[None, None]
        prompts["input_labels"] = torch.tensor(labels, device=embedding.device)[None, None]
    if box is not None:
        prompts["input_boxes"] = embedding.new_tensor(box)[None, None]
    with torch.inference_mode():
        found = _model()(image_embeddings=embedding, multimask_output=len(labels) == 1 and box is None, **prompts)
    return found.pred_masks[0, 0].float().cpu().numpy(), found.iou_scores[0, 0].float().cpu().numpy()
