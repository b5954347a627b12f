"""Reading and writing pictures. Every interface reads through here, so a file means the same everywhere.

A picture, once read, is an upright 8-bit RGB or RGBA Pillow image whose `info` holds at most its RGB `icc_profile`.
"""

from __future__ import annotations

import io
import os
import struct
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageFile, ImageOps, UnidentifiedImageError

from paintflow_core.errors import PaintFlowError
from paintflow_core.folders import replacing
from paintflow_core.geometry import Size

Picture = str | os.PathLike[str] | IO[bytes] | Image.Image | np.ndarray

MAX_PIXELS = 150_000_000
MAX_SIDE = 32_000  # OpenCV warps with 16-bit coordinates
PRIMER = (244, 240, 230)  # bare canvas
FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".tif": "TIFF", ".tiff": "TIFF", ".webp": "WEBP"}

# Naming the decoders keeps out the ones that run other programs, such as EPS.
_DECODERS = ("PNG", "JPEG", "TIFF", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "JPEG2000", "PSD", "PPM")
_SAVING: dict[str, dict[str, Any]] = {
    # Brushwork is mostly noise: searching it for repeats takes far longer, for a few percent.
    "PNG": {"compress_level": 1, "compress_type": zlib.Z_RLE},
    "JPEG": {"quality": 95, "subsampling": 0},
    "TIFF": {"compression": "tiff_adobe_deflate"},
    "WEBP": {"quality": 95},
}
_SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))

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
            if not isinstance(source, ImageFile.ImageFile) and source.mode in ("RGB", "RGBA") and _is_plain(source):
                return source
            image = ImageOps.exif_transpose(source)
        else:
            file = closing.enter_context(Path(source).open("rb")) if isinstance(source, str | os.PathLike) else source
            image = _decode(file, name)
        return _in_rgb(image)


def read_reference(source: Picture, profile: bytes | None) -> Image.Image:
    """The reference, converted into the canvas's `profile` (None is sRGB)."""
    return in_profile(read_picture(source, "reference"), profile)


def in_profile(image: Image.Image, profile: bytes | None) -> Image.Image:
    own = image.info.get("icc_profile")
    if own == profile:
        return image
    converted = ImageCms.applyTransform(
        image, ImageCms.buildTransform(_cms(own), _cms(profile), image.mode, image.mode)
    )
    assert converted is not None
    return _with_profile(converted, profile)


def to_srgb(image: Image.Image) -> Image.Image:
    return in_profile(image, None)


def flatten(image: Image.Image) -> Image.Image:
    """The picture in RGB, with primer showing where it is transparent."""
    if image.mode == "RGB":
        return image
    flat = Image.new("RGB", image.size, PRIMER)
    flat.paste(image, mask=image)
    return _with_profile(flat, image.info.get("icc_profile"))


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


def format_for(path: str | os.PathLike[str]) -> str:
    """Pillow's name for the format that `path` asks for."""
    if (suffix := Path(path).suffix.lower()) not in FORMATS:
        raise PaintFlowError(f"Cannot tell how to save {Path(path).name}: end its name in {', '.join(FORMATS)}.")
    return FORMATS[suffix]


def encode(image: Image.Image, format: str = "PNG", **options: Any) -> bytes:
    """The picture as a file, with its colour profile and no other metadata."""
    if format == "WEBP" and max(image.size) > 16_383:
        raise PaintFlowError("WebP holds at most 16383 pixels a side: save this picture as PNG or TIFF.")
    if format == "JPEG" and image.mode == "RGBA":
        image = flatten(image)
    file = io.BytesIO()
    image.save(file, format, icc_profile=image.info.get("icc_profile"), **_SAVING.get(format, {}) | options)
    return file.getvalue()


def save(image: Image.Image, path: str | os.PathLike[str]) -> None:
    format = format_for(path)
    with replacing(Path(path)) as file:
        file.write(encode(image, format))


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
    except MemoryError as error:
        raise PaintFlowError(f"{what} does not fit in this computer's memory.") from error
    except Exception as error:  # each decoder has errors of its own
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
                paint = _in_rgb(_decode(archive.open(layer.attrib["src"]), name)).convert("RGBA")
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


def _in_rgb(image: Image.Image) -> Image.Image:
    profile = _profile_of(image)
    if image.mode.startswith("I") or image.mode == "F":
        image = _in_eight_bits(image)
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data and image.mode != "RGBA" else None
    if _space(profile) == "GRAY" and image.mode in ("L", "LA"):
        image = image.getchannel("L")
    if (_space(profile), image.mode) in (("GRAY", "L"), ("CMYK", "CMYK")):
        image = ImageCms.profileToProfile(image, _cms(profile), _SRGB, outputMode="RGB") or image
    if image.mode not in ("RGB", "RGBA"):
        image.info.pop("transparency", None)
        image = image.convert("RGB")
    if alpha:
        image.putalpha(alpha)
    return _with_profile(image, profile if _space(profile) == "RGB" else None)


def _in_eight_bits(grey: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep greys to white in place of scaling them."""
    levels = np.asarray(grey)
    scale = np.float32(255 if grey.mode == "F" else 255 / 65535)
    image = Image.fromarray(np.rint(levels * scale).clip(0, 255).astype(np.uint8))
    if "transparency" in grey.info:
        image.putalpha(Image.fromarray(levels != grey.info["transparency"]))
    return image


def _profile_of(image: Image.Image) -> bytes | None:
    """The embedded profile, or one that says what a PNG's own gamma says, so that its pixels can stay as they are."""
    gamma = image.info.get("gamma")
    if image.info.get("icc_profile") or not gamma or "srgb" in image.info or abs(gamma - 1 / 2.2) < 0.01:
        return image.info.get("icc_profile")
    profile = bytearray(_SRGB.tobytes())
    profile[24:36] = struct.pack(">6H", 2000, 1, 1, 0, 0, 0)  # the date, which would make equal profiles differ
    curve = profile.index(b"para") + 12  # the channels share one curve: (ax + b)^g from d upwards, cx below
    profile[curve : curve + 20] = struct.pack(">5i", round(65536 / gamma), 65536, 0, 0, 0)
    return bytes(profile)


def _space(profile: bytes | None) -> str | None:
    """The profile's colour space. Like a viewer, we ignore a profile that cannot be read."""
    try:
        return _cms(profile).profile.xcolor_space.strip() if profile else None
    except OSError:
        return None


def _cms(profile: bytes | None) -> ImageCms.ImageCmsProfile:
    return ImageCms.ImageCmsProfile(io.BytesIO(profile)) if profile else _SRGB


def _is_plain(image: Image.Image) -> bool:
    return not image.info or (set(image.info) == {"icc_profile"} and _space(image.info["icc_profile"]) == "RGB")


def _with_profile(image: Image.Image, profile: bytes | None) -> Image.Image:
    image.info = {"icc_profile": profile} if profile else {}
    return image
