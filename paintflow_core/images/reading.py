"""From a file, a Pillow image or an array to a picture, within the limits."""

from __future__ import annotations

import os
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

import numpy as np
import pillow_heif
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from paintflow_core.errors import PaintFlowError, is_out_of_memory
from paintflow_core.geometry import Size
from paintflow_core.images.colour import PRIMER, in_profile, in_rgb, is_plain

Picture = str | os.PathLike[str] | IO[bytes] | Image.Image | np.ndarray

MAX_PIXELS = 150_000_000
MAX_SIDE = 32_000  # OpenCV warps with 16-bit coordinates

# Naming the decoders keeps out the ones that run other programs, such as EPS.
_DECODERS = ("PNG", "JPEG", "TIFF", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "JPEG2000", "PSD", "PPM")

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # `check_size` refuses these


def read_picture(source: Picture, name: str = "picture") -> Image.Image:
    """The picture as a viewer shows it. `name` is its part in the edit, for messages."""
    with _explaining(source, name), ExitStack() as closing:
        if isinstance(source, np.ndarray):
            image = _from_array(source, name)
        elif isinstance(source, Image.Image):
            check_size(source.size, name)
            if not isinstance(source, ImageFile.ImageFile) and source.mode in ("RGB", "RGBA") and is_plain(source):
                return source
            image = ImageOps.exif_transpose(source)
        else:
            file = closing.enter_context(Path(source).open("rb")) if isinstance(source, str | os.PathLike) else source
            image = _decode(file, name)
        return in_rgb(image)


def read_reference(source: Picture, profile: bytes | None) -> Image.Image:
    """The reference, converted into the canvas's `profile` (None is sRGB)."""
    return in_profile(read_picture(source, "reference"), profile)


def blank_canvas(size: Size) -> Image.Image:
    check_size(size, "canvas")
    return Image.new("RGB", size, PRIMER)


def check_size(size: Size, name: str = "picture") -> None:
    width, height = size
    if min(size) < 1:
        raise PaintFlowError(f"The {name} is {width}x{height} pixels, but each side must be at least 1.")
    if width * height > MAX_PIXELS:
        raise PaintFlowError(f"The {name} is {width}x{height}, over the limit of {MAX_PIXELS // 10**6} megapixels.")
    if max(size) > MAX_SIDE:
        raise PaintFlowError(f"The {name} is {width}x{height}, over the limit of {MAX_SIDE} pixels a side.")


@contextmanager
def _explaining(source: Picture, name: str) -> Iterator[None]:
    """Turns whatever a decoder raises into one sentence."""
    path = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    what = f"The {name} {Path(path).name}" if isinstance(path, str | os.PathLike) else f"The {name}"
    try:
        yield
    except PaintFlowError:
        raise
    except FileNotFoundError as error:
        raise PaintFlowError(f"The {name} {path} does not exist.") from error
    except (IsADirectoryError, PermissionError) as error:
        raise PaintFlowError(f"{what} cannot be opened: {str(error.strerror).lower()}.") from error
    except UnidentifiedImageError as error:
        raise PaintFlowError(f"{what} is not a picture in a format that PaintFlow reads.") from error
    except Image.DecompressionBombError as error:
        raise PaintFlowError(f"{what} is over the limit of {MAX_PIXELS // 10**6} megapixels.") from error
    except Exception as error:  # each decoder has errors of its own
        if is_out_of_memory(error):
            raise PaintFlowError(f"{what} does not fit in this computer's memory.") from error
        raise PaintFlowError(f"{what} is damaged or cut short, and cannot be read.") from error


def _decode(file: IO[bytes], name: str) -> Image.Image:
    file.seek(0)
    if file.read(4) == b"PK\x03\x04":
        return _read_openraster(zipfile.ZipFile(file), name)
    image = Image.open(file, formats=_DECODERS)
    check_size(image.size, name)
    ImageOps.exif_transpose(image, in_place=True)
    return image.copy()  # the pixels alone: the file's tags would follow them into an exported TIFF


def _read_openraster(archive: zipfile.ZipFile, name: str) -> Image.Image:
    """The merged image, or the flattened layers of a file from before the format had one."""
    if "stack.xml" not in archive.namelist():
        raise UnidentifiedImageError
    if "mergedimage.png" in archive.namelist():
        return _decode(archive.open("mergedimage.png"), name)
    root = ElementTree.fromstring(archive.read("stack.xml"))
    size = int(root.attrib["w"]), int(root.attrib["h"])
    check_size(size, name)

    def flattened(stack: ElementTree.Element) -> Image.Image:
        sheet = Image.new("RGBA", size)
        for layer in reversed(stack):
            if layer.tag not in ("layer", "stack") or layer.get("visibility") == "hidden":
                continue
            if layer.get("composite-op", "svg:src-over") != "svg:src-over":
                raise PaintFlowError(f"The {name} has blended layers and no merged image: export it as PNG first.")
            if layer.tag == "stack":
                paint = flattened(layer)
            else:
                paint = in_rgb(_decode(archive.open(layer.attrib["src"]), name)).convert("RGBA")
            opacity = float(layer.get("opacity", 1))
            paint.putalpha(paint.getchannel("A").point([round(level * opacity) for level in range(256)]))
            sheet.alpha_composite(paint, (int(layer.get("x", 0)), int(layer.get("y", 0))))
        return sheet

    return flattened(root)


def _from_array(array: np.ndarray, name: str) -> Image.Image:
    """Whole numbers run to 255, or to 65535 in uint16; floats run to 1."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim not in (2, 3) or array.shape[2:] not in ((), (2,), (3,), (4,)):
        raise PaintFlowError(f"The {name} is an array of shape {array.shape}, not height x width x channels.")
    check_size((array.shape[1], array.shape[0]), name)
    if array.dtype != np.uint8:
        white = 65535 if array.dtype == np.uint16 else 1 if array.dtype.kind in "bf" else 255
        if not (array.min() >= 0 and array.max() <= white * 1.001):
            raise PaintFlowError(f"The {name} is an array of {array.dtype} with values outside 0 to {white}.")
        array = np.rint(array * np.float32(255 / white)).astype(np.uint8)
    return Image.fromarray(array).copy()  # Pillow would share the caller's memory
