"""Colour modes, profiles and transparency."""

from __future__ import annotations

import io
import struct

import numpy as np
from PIL import Image, ImageCms

from paintflow_core.geometry import at_most

PRIMER = (244, 240, 230)  # bare canvas
_SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))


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


def as_seen(image: Image.Image) -> Image.Image:
    """In sRGB without transparency, for whatever ignores both: networks, and players of animations."""
    return flatten(to_srgb(image))


def is_cut_out(image: Image.Image) -> bool:
    """Whether the alpha marks out a subject, and not just a screenshot's rounded corners."""
    if image.mode != "RGBA":
        return False
    samples = image.resize(at_most(image.size, 256), Image.Resampling.NEAREST)
    return bool((np.asarray(samples)[..., 3] < 128).mean() > 0.03)


def in_rgb(image: Image.Image) -> Image.Image:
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


def is_plain(image: Image.Image) -> bool:
    return not image.info or (set(image.info) == {"icc_profile"} and _space(image.info["icc_profile"]) == "RGB")


def _with_profile(image: Image.Image, profile: bytes | None) -> Image.Image:
    image.info = {"icc_profile": profile} if profile else {}
    return image
