"""The picture that a painting begins from, kept as the very file that was given."""

from __future__ import annotations

import io
import os
import re
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
from PIL import Image

from paintflow_core import images
from paintflow_core.errors import PaintFlowError
from paintflow_core.painting.manifest import Manifest
from paintflow_core.painting.stored import Stored

# A reloaded tab opens its painting again while the old one lingers, and a scan can take a gigabyte.
_bases: WeakValueDictionary[tuple, Image.Image] = WeakValueDictionary()


def read_original(picture: images.Picture) -> tuple[Image.Image, Stored]:
    """The canvas, and the file that it came from, byte for byte. Pixels that came from no file become a PNG."""
    base = images.read_picture(picture, "canvas")
    if isinstance(picture, Image.Image | np.ndarray):
        base = base.copy()  # the caller may go on to change theirs
        return base, Stored.of_image("original", base)
    if isinstance(picture, str | os.PathLike):
        name, data = picture, Path(picture).read_bytes()
    else:
        picture.seek(0)
        name, data = getattr(picture, "name", ""), picture.read()
    suffix = Path(str(name)).suffix.lower()
    return base, Stored.of_bytes("original", data, suffix if re.fullmatch(r"\.[a-z0-9]{1,8}", suffix) else ".picture")


def base_of(manifest: Manifest, decoded: Image.Image | None = None) -> Image.Image:
    """The first canvas, which nobody may draw on. `decoded` spares reading the original again."""
    key = manifest.original and manifest.original.name, manifest.size, manifest.mode
    return _bases.setdefault(key, _bases.get(key) or decoded or _decode(manifest))


def _decode(manifest: Manifest) -> Image.Image:
    if not manifest.original:
        base = images.blank_canvas(manifest.size)
    else:
        base = images.read_picture(io.BytesIO(manifest.original.data), "original picture")
    if base.size != manifest.size:
        raise PaintFlowError("The painting's manifest is damaged: its size is not that of the original picture.")
    return base if base.mode == manifest.mode else base.convert(manifest.mode)
