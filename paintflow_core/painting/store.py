"""A painting's folder. Pictures go in first and the manifest last, so a kill at any moment leaves a whole painting."""

from __future__ import annotations

import json
import os
import posixpath
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from paintflow_core import folders
from paintflow_core.errors import PaintFlowError
from paintflow_core.folders import explained
from paintflow_core.painting.manifest import Damaged, Manifest, from_json, history_in, salvage, to_json
from paintflow_core.painting.stored import NAME, SHELVES, Stored

MANIFEST, DRAFT, LOCK = "painting.json", "draft.json", ".lock"
LOCK_SECONDS = 60
NO_DRAFT = b"{}"
_HALF_WRITTEN = re.compile(r"(\w+/)?\.[0-9a-f]{32}\.part")
_LITTER = {LOCK, ".DS_Store", "Thumbs.db", "desktop.ini"}  # a folder with only these in it is empty


class Conflict(PaintFlowError):
    """Another tab or program has changed the history. Nothing was done; `Painting.reload` catches up."""


class NotSaved(PaintFlowError):
    """The change was made in memory but is not on disk. `Painting.save`, or the next change, tries again."""


class Contents(NamedTuple):
    manifest: Manifest
    draft: bytes
    losses: list[str]


class Store:
    """One reader and writer of a folder. It remembers what it last saw there, and so notices any other writer."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self._seen: dict[str, bytes | None] = {MANIFEST: None, DRAFT: None}
        self._saved: Manifest | None = None
        self._whole: set[str] = set()  # the pictures known to be on disk and undamaged
        self.shared = False  # another writer has been here

    def create(self, manifest: Manifest, draft: bytes) -> None:
        self._refuse_unless_empty()
        with explained("write", self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            with self.locked():
                self._refuse_unless_empty()
                try:
                    self._write(manifest, draft)
                    _sync(self.folder.parent)
                except BaseException:  # leave it empty, for another try
                    for name in (MANIFEST, DRAFT):
                        (self.folder / name).unlink(missing_ok=True)
                    for shelf in SHELVES:
                        shutil.rmtree(self.folder / shelf, ignore_errors=True)
                    raise

    def load(self) -> Contents:
        with explained("read", self.folder), ExitStack() as stack:
            if not (self.folder / MANIFEST).exists():
                raise PaintFlowError(f"There is no saved painting in {self.folder}.")
            with suppress(OSError):  # a read-only folder takes no lock, and has no writer to wait for
                stack.enter_context(self.locked())
            seen = {name: self._read(name) for name in self._seen}
            try:
                manifest, losses = salvage(from_json(seen[MANIFEST] or b"", cache(self._read_picture)))
            except Damaged as error:
                raise PaintFlowError(f"The manifest {self.folder / MANIFEST} is damaged: {error}.") from error
        if manifest.original and not manifest.original.data:
            raise PaintFlowError(f"The original picture {self.folder / manifest.original.name} is missing or damaged.")
        if (draft := seen[DRAFT]) is None:
            draft = NO_DRAFT
        elif not _is_json_object(draft):
            draft = NO_DRAFT
            losses.append("The strokes in progress were left out, because their file is damaged.")
        self._seen, self._saved, self._whole = seen, manifest, set(manifest.files())
        return Contents(manifest, draft, losses)

    def save(self, manifest: Manifest, draft: bytes) -> None:
        try:
            with explained("write", self.folder):
                if not (self.folder / MANIFEST).exists():
                    raise PaintFlowError(f"The painting's folder {self.folder} has been moved or deleted.")
                with self.locked():
                    self._look_for_other_writers()
                    self._write(manifest, draft)
        except Conflict:
            raise
        except PaintFlowError as error:
            raise NotSaved(
                f"{str(error).removesuffix('.')}; the work is still in memory and can be exported."
            ) from error

    def outdated(self) -> bool:
        with explained("read", self.folder):
            now = self._read(MANIFEST)
        return now not in (None, self._seen[MANIFEST]) and history_in(now) != history_in(self._seen[MANIFEST])

    def touched(self) -> bool:
        """Whether anyone else has written here since this store last did."""
        with suppress(OSError, PaintFlowError):  # the next save will say what is wrong
            return any(self._read(name) not in (None, seen) for name, seen in self._seen.items())
        return False

    def holds(self, path: Path) -> bool:
        """Whether `path` is one of the files that the painting is saved in."""
        path, folder = path.resolve(), self.folder.resolve()
        return path.parent in [folder / shelf for shelf in SHELVES] or path in [folder / MANIFEST, folder / DRAFT]

    @contextmanager
    def locked(self) -> Iterator[None]:
        lock = FileLock(self._inside(LOCK))
        try:
            lock.acquire(timeout=LOCK_SECONDS, poll_interval=0.005)
        except Timeout as error:
            raise PaintFlowError(f"Another program is keeping {self.folder} busy.") from error
        try:
            yield
        finally:
            lock.release()

    def _look_for_other_writers(self) -> None:
        """Another's confirmed work stops the save. Their unconfirmed work does not: they still hold it, as we do."""
        now = {name: self._read(name) for name in self._seen}
        if now == self._seen:
            return
        self.shared = True
        if self.outdated():
            raise Conflict("This painting was changed in another tab or program, so reload it to go on.")
        self._seen, self._saved = now, None

    def _write(self, manifest: Manifest, draft: bytes) -> None:
        if manifest is not self._saved:
            files = manifest.files()
            present = self._listing()
            new = files.keys() - (self._whole & present)
            for shelf in {name.partition("/")[0] for name in new}:
                self._inside(shelf).mkdir(exist_ok=True)
                for name in new:
                    if name.startswith(shelf):
                        self._replace(name, files[name].data)
                _sync(self.folder / shelf)
            self._replace(MANIFEST, to_json(manifest))
            _sync(self.folder)
            self._saved, self._whole = manifest, set(files)
            self._sweep(present - self._whole)
        if draft != (self._seen[DRAFT] or NO_DRAFT):
            self._replace(DRAFT, draft)

    def _replace(self, name: str, data: bytes) -> None:
        with folders.replacing(self._inside(name)) as file:
            file.write(data)
        if name in self._seen:
            self._seen[name] = data

    def _listing(self) -> set[str]:
        shelves = [shelf for shelf in ("", *SHELVES) if self._inside(shelf).is_dir()]
        return {posixpath.join(shelf, entry) for shelf in shelves for entry in os.listdir(self.folder / shelf)}  # noqa: PTH208

    def _sweep(self, unused: set[str]) -> None:
        """Remove pictures that nothing refers to any more, and what a killed writer left half written."""
        for name in unused:
            if NAME.fullmatch(name) or _HALF_WRITTEN.fullmatch(name):
                with suppress(OSError):  # the painting is saved, and the next sweep will try again
                    (self.folder / name).unlink()

    def _read(self, name: str) -> bytes | None:
        path = self._inside(name)
        return path.read_bytes() if path.is_file() else None

    def _read_picture(self, name: str) -> Stored:
        return Stored.of_file(name, self._inside(name))

    def _inside(self, name: str) -> Path:
        path = self.folder
        for part in Path(name).parts:
            path /= part
            if path.is_symlink():
                raise PaintFlowError(f"{path} is a link, and a painting may only use files inside its own folder.")
        return path

    def _refuse_unless_empty(self) -> None:
        with explained("write", self.folder):
            if (self.folder / MANIFEST).exists():
                raise PaintFlowError(f"{self.folder} already holds a painting: open it, or choose another folder.")
            if self.folder.exists() and {path.name for path in self.folder.iterdir()} - _LITTER:
                raise PaintFlowError(f"{self.folder} already holds other files, so choose a new or empty folder.")


def _is_json_object(text: bytes) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def _sync(folder: Path) -> None:
    """Put a folder's list of names on disk, so that a rename outlives a power cut."""
    with suppress(OSError):  # Windows and some network drives cannot
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
