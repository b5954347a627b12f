"""Where PaintFlow keeps things, and how it writes a file without risking the one that is there."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from platformdirs import user_data_path

from paintflow_core.errors import PaintFlowError


def home() -> Path:
    return Path(os.environ.get("PAINTFLOW_HOME") or user_data_path("PaintFlow", appauthor=False)).expanduser()


def weights_folder() -> Path:
    """`weights/` in a checkout, and under the home folder when installed from a wheel."""
    checkout = Path(__file__).parent.parent
    return (checkout if (checkout / "weights" / "README.md").exists() else home()) / "weights"


@contextmanager
def explained(verb: str, path: Path) -> Iterator[None]:
    """Turns the system's refusal into one sentence."""
    try:
        yield
    except OSError as error:
        raise PaintFlowError(f"Could not {verb} {path}: {(error.strerror or str(error)).lower()}.") from error


def make_folder(path: Path) -> None:
    with explained("make the folder", path):
        path.mkdir(parents=True, exist_ok=True)


def read_text(path: Path) -> str:
    """A text file that a user wrote, as editors and spreadsheets save one: UTF-8, UTF-16 or Windows-1252."""
    from charset_normalizer import from_path

    with explained("read", path):
        found = from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False).best()
    if found is None:
        raise PaintFlowError(f"{path} is not readable text: save it as UTF-8.")
    return str(found).replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole and on disk. After a failure `path` is as it was."""
    draft = path.parent / f".{uuid.uuid4().hex}.part"
    try:
        with explained("write", path):
            with draft.open("x+b") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()
