"""Fitting a cut-out to an outline, or into a mask."""

import cv2
import numpy as np
from PIL import Image

from paintflow_core.geometry import Box
from paintflow_core.layin.match import POINTS, contour, match
from paintflow_core.layin.outline import working_copy
from paintflow_core.layin.rasters import bled, box_of, resized, scaled, size_of, to_bytes
from paintflow_core.layin.warp import Warp, bent, posed


def fit(subject: Image.Image, box: Box, silhouette: np.ndarray, sketched: bool) -> np.ndarray:
    pixels = np.asarray(subject)
    source_box, coverage = working_copy(pixels[..., 3] > min(127, 0.4 * np.median(pixels[..., 3][pixels[..., 3] > 8])))
    source = coverage > 0.4
    found = min((match(contour(source, least), contour(silhouette)) for least in (0.04, 0.002)), key=lambda m: m.cost)
    warp = bent(found, silhouette, 3) if sketched else posed(found.pose, size_of(silhouette))
    places = (warp.places(box.size) + 0.5) * (source_box.side / max(source.shape)) + np.float32(source_box[:2]) - 0.5
    full = np.dstack([to_bytes(bled(pixels[..., :3], pixels[..., 3] > 127)), pixels[..., 3]])
    full[[0, -1], :, 3] = full[:, [0, -1], 3] = 0
    return cv2.remap(full, places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
