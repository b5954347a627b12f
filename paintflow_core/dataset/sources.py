"""Algorithm 1, line 3: the pictures and their prompts, from DiffusionDB or from any folder."""

from __future__ import annotations

import csv
import hashlib
import io
import json
import logging
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from PIL import Image

from paintflow_core import images
from paintflow_core.dataset.recipe import Recipe, seed_of
from paintflow_core.dataset.shards import SPLITS
from paintflow_core.errors import PaintFlowError
from paintflow_core.folders import read_text

log = logging.getLogger(__name__)

SUFFIXES = {".png", ".jpg", ".jpeg", ".webp", ".avif", ".heic", ".heif", ".tif", ".tiff", ".bmp", ".gif"}
CAPTION_COLUMNS = ("text", "caption", "prompt")


class Source(NamedTuple):
    name: str  # its path inside the folder, or its name inside `archive`
    prompt: str
    family: str  # pictures of one family are alike, so they stay in one split
    path: Path
    archived: bool = False
    opaque: bool = True  # by its file's header; such a picture is no cut-out

    def read(self) -> Image.Image:
        if not self.archived:
            return images.to_srgb(images.read_picture(self.path))
        try:
            archive, members = _archive(self.path)
            return images.to_srgb(images.read_picture(io.BytesIO(archive.read(members[self.name]))))
        except (OSError, KeyError, zipfile.BadZipFile, zlib.error) as error:
            raise PaintFlowError(f"It is missing from {self.path.name}, or that file is damaged.") from error


@lru_cache(maxsize=32)
def _archive(path: Path) -> tuple[zipfile.ZipFile, dict[str, str]]:
    archive = zipfile.ZipFile(path)
    return archive, {PurePosixPath(member).name: member for member in archive.namelist()}


def find_sources(folder: Path, max_nsfw: float) -> list[Source]:
    if not folder.is_dir():
        raise PaintFlowError(f"There is no folder {folder}.")
    parts = {int(path.stem[5:]): path for path in folder.glob("*/part-[0-9][0-9][0-9][0-9][0-9][0-9].zip")}
    sources = list(_diffusiondb(folder, parts, max_nsfw) if parts else _captioned(folder))
    if not sources:
        raise PaintFlowError(f"There are no usable pictures in {folder}.")
    return sorted(sources)


def split_sources(sources: list[Source], recipe: Recipe) -> dict[str, list[Source]]:
    """Each split's pictures, shuffled. Folders called `train` and `test` keep theirs."""
    sources = sorted(sources, key=lambda source: seed_of(recipe.seed, source.name))
    given = [source.name.partition("/")[0] for source in sources]
    if set(given) == set(SPLITS):
        held_out = {source.family for source, split in zip(sources, given, strict=True) if split == "test"}
    else:
        families = list(dict.fromkeys(source.family for source in sources))
        share = recipe.test / (recipe.train + recipe.test)
        held_out = set(families[: max(round(share * len(families)), bool(recipe.test))])
    splits = {split: [s for s in sources if (s.family in held_out) == (split == "test")] for split in SPLITS}
    if recipe.train and not splits["train"]:
        raise PaintFlowError("There are too few pictures for both splits; add some, or use --test 0.")
    return splits


def _diffusiondb(folder: Path, parts: dict[int, Path], max_nsfw: float) -> Iterator[Source]:
    """The pictures of the parts that were downloaded, less those flagged as NSFW or blurred for it."""
    large = any(path.parent.name.startswith("diffusiondb-large") for path in parts.values())
    metadata = folder / ("metadata-large.parquet" if large else "metadata.parquet")
    safe = (pc.field("image_nsfw") <= max_nsfw) & (pc.field("prompt_nsfw") <= max_nsfw)
    try:
        table = pq.read_table(
            metadata, columns=["image_name", "prompt", "part_id"], filters=pc.field("part_id").isin(list(parts)) & safe
        )
    except (OSError, pa.ArrowException) as error:
        raise PaintFlowError(f"DiffusionDB's {metadata.name} is missing from {folder}, or damaged.") from error
    for name, prompt, part in zip(*table.to_pydict().values(), strict=True):
        prompt = _tidy(prompt or "")
        # People ran one prompt many times, and got near copies.
        yield Source(name, prompt, prompt.casefold() or name, parts[part], archived=True)


def _captioned(folder: Path) -> Iterator[Source]:
    """A caption is in `cat.txt` or `cat.png.txt` beside its picture, or in a `metadata` table of its folder."""
    files = {
        path: _key(name)
        for path in sorted(folder.rglob("*"))
        if "/." not in "/" + (name := path.relative_to(folder).as_posix()) and path.is_file()
    }
    pictures = {path: key for path, key in files.items() if path.suffix.lower() in SUFFIXES}
    sidecars = {key: path for path, key in files.items() if path.suffix.lower() == ".txt"}
    listed: dict[str, str] = {}
    for path in files:
        if path.name.lower() in ("metadata.csv", "metadata.jsonl"):
            prefix = path.parent.relative_to(folder)
            captions = {_key((prefix / name.replace("\\", "/")).as_posix()): text for name, text in _table(path)}
            if captions.keys().isdisjoint(pictures.values()):
                raise PaintFlowError(f"No file_name in {path} names a picture in that folder.")
            listed |= captions

    for path, key in pictures.items():
        name = path.relative_to(folder).as_posix()
        sidecar = sidecars.get(f"{key}.txt") or sidecars.get(f"{key.rpartition('.')[0]}.txt")
        try:
            prompt = _tidy(read_text(sidecar) if sidecar else listed.get(key, ""))
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
                opaque = _is_opaque(file)
        except (OSError, PaintFlowError) as error:
            log.warning("Skipped %s: %s", name, error)
            continue
        if not prompt:
            log.warning("%s has no caption.", name)
        yield Source(name, prompt, digest, path, opaque=opaque)


def _is_opaque(file: IO[bytes]) -> bool:
    try:
        return not Image.open(file).has_transparency_data
    except Exception:  # reading it will say what is wrong
        return False


def _table(path: Path) -> Iterator[tuple[str, str]]:
    """File names and captions, from a table in the form of Hugging Face's image folders."""
    text = read_text(path)
    for line, row in _json_rows(path, text) if path.suffix.lower() == ".jsonl" else _csv_rows(path, text):
        row = {_column(name): value for name, value in row.items()}
        column = next((name for name in CAPTION_COLUMNS if name in row), None)
        if column is None or not isinstance(row.get("filename"), str):
            raise PaintFlowError(f"Line {line} of {path} needs a file_name, and a text, caption or prompt.")
        yield row["filename"].strip(), str(row[column] or "")


def _json_rows(path: Path, text: str) -> Iterator[tuple[int, dict]]:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                yield number, dict(json.loads(line).items())
        except (ValueError, AttributeError) as error:
            raise PaintFlowError(f"Line {number} of {path} is not one JSON object.") from error


def _csv_rows(path: Path, text: str) -> Iterator[tuple[int, dict]]:
    """The header is the first line with a file_name column, and shows which separator is in use."""
    lines = text.splitlines(keepends=True)
    for start, line in enumerate(lines[:20]):
        for separator in ",;\t|":
            header = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if len(header) < 2 or "filename" not in map(_column, header):
                continue
            rows = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True, strict=True)
            try:
                for cells in rows:
                    if any(cells[len(header) :]):
                        raise csv.Error(f"it has more cells than the header, so put quotes round any {separator!r}")
                    if any(cell.strip() for cell in cells):
                        yield start + 1 + rows.line_num, dict(zip(header, cells + [""] * len(header), strict=False))
            except csv.Error as error:
                raise PaintFlowError(f"Line {start + 1 + rows.line_num} of {path} cannot be read: {error}.") from error
            return
    raise PaintFlowError(f"{path} needs a header with the columns file_name and text.")


def _column(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _key(name: str) -> str:
    """A file's name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", name).casefold()


def _tidy(caption: str) -> str:
    return unicodedata.normalize("NFC", " ".join(caption.replace("\0", " ").split()))
