"""What a run has already worked out, filed under a digest of all that went into it, so that a run can resume."""

from __future__ import annotations

import hashlib
import json
import re
import sqlite3
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from paintflow_core.errors import PaintFlowError

LEDGER = "ledger.sqlite"
_PACKAGE = Path(__file__).parent.parent
_LIBRARIES = (
    *("numpy", "numba", "scipy", "scikit-image", "pillow", "opencv-python-headless"),
    *("torch", "diffusers", "transformers", "timm", "open_clip_torch", "torch-fidelity"),
)
_RESERVED = r"con|prn|aux|nul|com\d|lpt\d"  # on Windows


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str | None:
    """None if the file cannot be read. Whoever needs its contents then says why."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def tree_digest(*paths: Path) -> str:
    """Of the files at or under `paths`."""
    files = [file for path in paths for file in (path, *sorted(path.rglob("*"))) if file.is_file()]
    return digest([(file.name, file_digest(file)) for file in files if "__pycache__" not in file.parts])


@cache
def code_digest(*parts: str) -> str:
    """Of the package's own modules, the named `parts` of it and its libraries: a change to any can change a result."""
    paths = *sorted(_PACKAGE.glob("*.py")), *(_PACKAGE / part for part in ("images", *parts))
    return digest(tree_digest(*paths), [version(library) for library in _LIBRARIES])


def file_name(name: str) -> str:
    """`name` if it is safe as a file's name on every system, or else a safe one that no other name shares."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", name) and not re.fullmatch(_RESERVED, name):
        return name
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    return "-".join([*re.findall(r"[a-z0-9]+", letters[:48]), digest(name)[:8]])


class Ledger:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute("CREATE TABLE IF NOT EXISTS known (key TEXT PRIMARY KEY, value TEXT)")

    def value(self, key: str, work_out: Callable[[], Any]) -> Any:
        """What `work_out` returns, or returned before under this key."""
        return (self._read(key) or self._write(key, {"value": work_out()}))["value"]

    def file(self, key: str, path: Path, make: Callable[[Path], dict[str, Any]]) -> dict[str, Any]:
        """Has `make` write `path`, unless it still is the file made under this key. Adds the file's `digest`."""
        known = self._read(key)
        if known and known["digest"] == file_digest(path):
            return known
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # if `make` fails, no picture from other inputs is left in its place
        return self._write(key, make(path) | {"digest": file_digest(path)})

    def _read(self, key: str) -> dict[str, Any] | None:
        found = self._database.execute("SELECT value FROM known WHERE key = ?", [key]).fetchone()
        return json.loads(found[0]) if found else None

    def _write(self, key: str, record: dict[str, Any]) -> dict[str, Any]:
        with self._database:
            self._database.execute("REPLACE INTO known VALUES (?, ?)", [key, json.dumps(record)])
        return record


@contextmanager
def open_ledger(folder: Path) -> Iterator[Ledger]:
    """Takes `folder` for one run."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / LEDGER).exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
            raise PaintFlowError(f"{folder} holds other files: give --out a new folder, or that of an earlier run.")
        with FileLock(folder / ".lock", timeout=0), closing(sqlite3.connect(folder / LEDGER)) as database:
            yield Ledger(database)
    except Timeout:
        raise PaintFlowError(f"Another evaluation is running in {folder}.") from None
    except sqlite3.Error as error:
        raise PaintFlowError(f"Could not use {folder / LEDGER} ({error}): give --out a new folder.") from error
    except OSError as error:
        raise PaintFlowError(f"Could not use {error.filename or folder}: {str(error.strerror).lower()}.") from error
