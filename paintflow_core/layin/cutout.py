"""Cutting the subject out of a reference."""

import cv2
import numpy as np
from PIL import Image

from paintflow_core.geometry import Box
from paintflow_core.layin.rasters import parts, resized, scaled


def cut_out(reference: Image.Image, selection: Box | np.ndarray | None = None) -> Image.Image:
    if reference.mode == "RGBA":
        return reference
    small = np.array(reference.resize(scaled(reference.size, 160 / max(reference.size))))
    if isinstance(selection, np.ndarray):
        alpha = selection
    else:
        labels = np.zeros(small.shape[:2], np.uint8)
        cv2.setRNGSeed(0)
        cv2.grabCut(small, labels, (6, 6, small.shape[1] - 12, small.shape[0] - 12), None, None, 3, cv2.GC_INIT_WITH_RECT)
        alpha = resized(parts(labels & 1)[0], reference.size) > 0.5
    return Image.fromarray(np.dstack([reference, alpha * np.uint8(255)]))
