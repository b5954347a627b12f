"""Small pictures of a case and its results, for the report and the study."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from paintflow_core import images
from paintflow_core.evaluation.ledger import Ledger, code_digest, digest, file_name
from paintflow_core.geometry import Box, Layer
from paintflow_core.pixels import resized

if TYPE_CHECKING:
    from paintflow_core.evaluation.cases import Case, Inputs

SIDE = 640


def view(picture: Image.Image, box: Box | None = None, side: int = SIDE) -> Image.Image:
    """`box` of the picture, no larger than `side`, in sRGB and with no metadata."""
    return images.as_seen(images.shrunk(picture.crop(box), side))


def save(case: Case, inputs: Callable[[], Inputs], out: Path, ledger: Ledger) -> dict[str, Any]:
    """Saves what the case asks for: close up, whole, and its reference. Returns their paths and the close-up's box."""

    def make(part: str, path: Path) -> dict[str, Any]:
        read = inputs()
        if part == "reference":
            assert read.reference
            images.save(view(read.reference), path)
            return {}
        box = read.close_up if part == "close" else Box(0, 0, *read.canvas.size)
        images.save(_marked(read, box), path)
        return {"box": list(box)}

    paths, made = {}, {}
    for part in ("close", "whole", "reference") if "reference" in case.files else ("close", "whole"):
        paths[part] = f"previews/{file_name(case.name)}.{part}.jpg"
        key = digest(code_digest("evaluation/cases.py", "evaluation/previews.py"), case.digest, part)
        made[part] = ledger.file(key, out / paths[part], partial(make, part))
    return {"close_up": made["close"]["box"], "previews": paths}


def _marked(inputs: Inputs, box: Box) -> Image.Image:
    """The canvas with the mask as a pale veil and the sketch in ink."""
    shown = view(inputs.canvas, box)
    rgb = np.array(shown, np.float32)

    def cover(layer: Layer) -> np.ndarray:
        return resized(layer.within(box), shown.size)[..., None]

    rgb += (255 - rgb) * 0.6 * cover(inputs.mask)
    if inputs.sketch:
        rgb += (20 - rgb) * np.minimum(1, 2 * cover(inputs.sketch))
    return Image.fromarray(rgb.round().astype(np.uint8))
