"""Pictures as a painting keeps them: encoded once, and named after their bytes.

A name therefore proves that its file is whole, a file is never rewritten, and a reference used a hundred times is
kept once.
"""

from __future__ import annotations

import hashlib
import io
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated
from weakref import WeakValueDictionary

from PIL import Image
from pydantic import PlainSerializer, PlainValidator, ValidationInfo

from paintflow_core import images
from paintflow_core.errors import PaintFlowError

SHELVES = ("original", "patches", "inputs")
NAME = re.compile(rf"({'|'.join(SHELVES)})/[0-9a-f]{{32}}\.[a-z0-9]{{1,8}}")


@dataclass(frozen=True, eq=False)
class Stored:
    name: str  # its path in the painting's folder
    data: bytes = field(repr=False)  # empty if the file turned out to be missing or damaged

    @classmethod
    def of_bytes(cls, shelf: str, data: bytes, suffix: str) -> Stored:
        name = f"{shelf}/{digest(data)}{suffix}"
        return _held.setdefault(name, cls(name, data))

    @classmethod
    def of_file(cls, name: str, path: Path) -> Stored:
        """The file that should hold `name`. It is always checked, but kept in memory once however many have it open."""
        if path.is_file():
            with path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest().startswith(Path(name).stem):
                    file.seek(0)
                    return _held.get(name) or _held.setdefault(name, cls(name, file.read()))
        return cls(name, b"")

    @classmethod
    def of_image(cls, shelf: str, image: Image.Image) -> Stored:
        """A PNG of the pixels and their colour profile, and of nothing else that the picture came with."""
        profile = image.info.get("icc_profile")
        key = (shelf, image.mode, image.size, profile, digest(image.tobytes()))
        if not (stored := _encoded.get(key)):
            stored = _encoded[key] = cls.of_bytes(shelf, images.encode(image), ".png")
        return stored

    def decode(self) -> Image.Image:
        try:
            image = Image.open(io.BytesIO(self.data), formats=["PNG"])
            image.load()
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            raise PaintFlowError(f"The painting's file {self.name} is not a picture.") from error
        return image


_held: WeakValueDictionary[str, Stored] = WeakValueDictionary()
# Encoding a large reference takes twenty times as long as recognising it.
_encoded: WeakValueDictionary[tuple, Stored] = WeakValueDictionary()


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _read(name: object, info: ValidationInfo) -> Stored:
    if not isinstance(name, str) or not NAME.fullmatch(name):
        raise ValueError("not the name of a file inside the painting's folder")
    assert info.context
    return info.context["read"](name)


# In the manifest a picture is its name.
File = Annotated[Stored, PlainValidator(_read), PlainSerializer(lambda stored: stored.name)]
