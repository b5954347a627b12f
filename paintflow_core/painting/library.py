"""The paintings saved under the home folder. A painting's name is text in a file, and never part of a path."""

from __future__ import annotations

import io
import json
import re
import shutil
import time
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from paintflow_core import folders, images
from paintflow_core.errors import PaintFlowError
from paintflow_core.folders import explained
from paintflow_core.geometry import Size
from paintflow_core.images import shrunk
from paintflow_core.painting.painting import Painting
from paintflow_core.painting.steps import new_id
from paintflow_core.painting.store import DRAFT, MANIFEST

SHELF, TRASH = "paintings", "trash"
NAME, COVER = "name.txt", "cover.jpg"
UNTITLED = "Untitled"
LONGEST_NAME = 120
COVER_SIDE = 640


class Summary(NamedTuple):
    cover: bytes  # a small JPEG in sRGB
    size: Size
    steps: int


@dataclass(frozen=True)
class Entry:
    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def name(self) -> str:
        return tidy(self._read(NAME).decode("utf-8-sig", errors="replace"))

    @property
    def changed(self) -> float:
        """When it was last painted or drawn on."""
        times = [0.0]
        for name in (MANIFEST, DRAFT):
            with suppress(OSError):
                times.append((self.folder / name).stat().st_mtime)
        return max(times)

    def open(self) -> Painting:
        return Painting.open(self.folder)

    def summary(self) -> Summary:
        """What a gallery shows. The cover is made again only when the picture has changed."""
        cover = self._read(COVER)
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):  # no cover, or a spoilt one
            token, width, height, steps = json.loads(Image.open(io.BytesIO(cover), formats=["JPEG"]).info["comment"])
            manifest = json.loads(self._read(MANIFEST))
            if token == (manifest["steps"] or [manifest])[-1]["id"]:
                return Summary(cover, (width, height), steps)
        painting = self.open()
        small = images.to_srgb(shrunk(painting.current, COVER_SIDE))
        comment = json.dumps([painting.token, *painting.size, len(painting.steps)])
        cover = images.encode(small, "JPEG", quality=88, comment=comment)
        with suppress(PaintFlowError), folders.replacing(self.folder / COVER) as file:  # only a cache
            file.write(cover)
        return Summary(cover, painting.size, len(painting.steps))

    def rename(self, name: str) -> None:
        with folders.replacing(self.folder / NAME) as file:
            file.write(tidy(name).encode())

    def duplicate(self) -> Entry:
        return create(self.open(), f"{self.name[: LONGEST_NAME - 7]} (copy)")

    def delete(self) -> Entry:
        """Move it to the trash, where it stays until `restore` or `erase`."""
        return self._move(TRASH)

    def restore(self) -> Entry:
        return self._move(SHELF)

    def erase(self) -> None:
        """Remove a painting in the trash for good."""
        if self.folder.parent.name != TRASH:
            raise PaintFlowError("Only a deleted painting can be erased.")
        with explained("erase", self.folder):
            shutil.rmtree(self.folder)

    def _move(self, place: str) -> Entry:
        target = folders.home() / place / self.id
        with explained("move", self.folder):
            target.parent.mkdir(exist_ok=True)
            if target.exists() and target != self.folder:
                target = target.with_name(_new_folder_name())
            return Entry(self.folder.rename(target))

    def _read(self, name: str) -> bytes:
        path = self.folder / name
        with suppress(OSError):
            if path.is_file() and not path.is_symlink():
                return path.read_bytes()
        return b""


def create(painting: Painting, name: str) -> Entry:
    """Save `painting` as a new one of the library. It goes on saving itself there."""
    entry = Entry(folders.home() / SHELF / _new_folder_name())
    painting.save(entry.folder)
    entry.rename(name)
    return entry


def entries() -> list[Entry]:
    """Every painting, the last worked on first."""
    return sorted(_within(SHELF), key=lambda entry: entry.changed, reverse=True)


def deleted() -> list[Entry]:
    return sorted(_within(TRASH), key=lambda entry: entry.changed, reverse=True)


def find(id: str) -> Entry:
    """`id` may come from anywhere, such as an address: it is only compared with the folders that are there."""
    for entry in _within(SHELF):
        if entry.id == id:
            return entry
    raise PaintFlowError("That painting is not in the gallery: it may have been deleted.")


def tidy(name: str) -> str:
    """The name on one line of a sensible length."""
    visible = "".join(" " if unicodedata.category(letter) in ("Cc", "Cs") else letter for letter in name)
    return " ".join(visible.split())[:LONGEST_NAME] or UNTITLED


def file_name(name: str, suffix: str) -> str:
    """A name for a download that every system accepts, and that names no folder."""
    stem = re.sub(r'[<>:"/\\|?*]', "-", tidy(name))[:60].strip(". -")
    return f"{stem or UNTITLED}{suffix}"


def _within(place: str) -> list[Entry]:
    return [Entry(manifest.parent) for manifest in (folders.home() / place).glob(f"*/{MANIFEST}")]


def _new_folder_name() -> str:
    return f"{time.strftime('%Y-%m-%d')}-{new_id()[:10]}"
