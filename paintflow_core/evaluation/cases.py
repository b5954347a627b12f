"""The edits that every row is given: from a cases file, or from a dataset's test split."""

from __future__ import annotations

import json
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from paintflow_core import images
from paintflow_core.dataset.shards import Sample, Split, is_dataset
from paintflow_core.edit import MAX_SEED, Edit
from paintflow_core.errors import PaintFlowError
from paintflow_core.evaluation.ledger import Ledger, code_digest, digest, file_digest, file_name
from paintflow_core.folders import read_text, replacing
from paintflow_core.geometry import Box, Layer
from paintflow_core.pipeline import read_edit

PICTURES = ("canvas", "mask", "sketch", "colours", "reference", "selection")
Advance = Callable[[float, str], None]  # the share done, and what is being done


class _Entry(BaseModel):
    """One case, as a cases file has it."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True)

    name: Annotated[str, Field(min_length=1)]
    canvas: Annotated[str, Field(min_length=1)]
    mask: str | None = None
    sketch: str | None = None
    colours: str | None = None
    reference: str | None = None
    selection: str | None = None
    prompt: str | None = None
    seed: Annotated[int, Field(ge=0, le=MAX_SEED)] | None = None
    subject: Any = None  # an ideal answer, which other scorers use and we do not


@dataclass(frozen=True, eq=False)
class Inputs:
    """A case, read as the pipeline reads it."""

    canvas: Image.Image
    edit: Edit
    mask: Layer
    sketch: Layer | None

    @cached_property
    def reference(self) -> Image.Image | None:
        """In sRGB, and cut down to its subject where a selection or its own transparency marks one."""
        picture, selection = self.edit.reference, self.edit.selection
        if not isinstance(picture, Image.Image):
            return None
        subject = images.to_srgb(picture).convert("RGBA")
        if isinstance(selection, np.ndarray):
            subject.putalpha(Image.fromarray(np.asarray(subject.getchannel("A")) * selection))
        return subject.crop(subject.getbbox())

    @cached_property
    def close_up(self) -> Box:
        """A square round the mask with some of its surroundings, as far as the canvas allows."""
        box, (width, height) = self.mask.box, self.canvas.size
        side = max(64, round(1.5 * box.side))
        across, down = min(side, width), min(side, height)
        x = min(max(0, (box.x0 + box.x1 - across) // 2), width - across)
        y = min(max(0, (box.y0 + box.y1 - down) // 2), height - down)
        return Box(x, y, x + across, y + down)


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    files: dict[str, Path]  # by the names in PICTURES
    prompt: str
    seed: int

    @cached_property
    def digest(self) -> str:
        return digest({part: file_digest(path) for part, path in self.files.items()}, self.prompt, self.seed)

    def read(self) -> Inputs:
        files: dict[str, Any] = dict(self.files)
        canvas = images.read_picture(files.pop("canvas"), "canvas")
        edit, mask, sketch, _ = read_edit(Edit(**files, prompt=self.prompt, seed=self.seed), canvas)
        return Inputs(canvas, edit, mask, sketch)


def read_cases(path: Path, seed: int = 0, limit: int | None = None) -> list[Case]:
    """The first `limit` cases of a cases file. `seed` is for those that name none."""
    try:
        listed = json.loads(read_text(path), object_pairs_hook=partial(_without_repeats, path))
    except json.JSONDecodeError as error:
        raise PaintFlowError(
            f"{path} is not valid JSON at line {error.lineno}, column {error.colno} ({error.msg})."
        ) from error
    if not (isinstance(listed, list) and listed and all(isinstance(entry, dict) for entry in listed)):
        raise PaintFlowError(f'{path} must hold a list of cases, such as [{{"name": "fox", "canvas": "wood.jpg"}}].')
    cases = [
        _case(entry, f"Case {number} of {path}", path.parent, seed) for number, entry in enumerate(listed[:limit], 1)
    ]
    name, count = Counter(case.name for case in cases).most_common(1)[0]
    if count > 1:
        raise PaintFlowError(f"{path} has {count} cases named {name!r}: give each its own name.")
    return cases


def _without_repeats(path: Path, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise PaintFlowError(f"A case in {path} gives {key!r} {count} times.")
    return dict(pairs)


def _case(fields: dict[str, Any], where: str, folder: Path, seed: int) -> Case:
    try:
        entry = _Entry.model_validate(fields)
    except ValidationError as error:
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")  # a typo explains the rest
        key = fault["loc"][0] if fault["loc"] else "key"
        if fault["type"] == "extra_forbidden":
            known = ", ".join(("name", *PICTURES, "prompt", "seed"))
            raise PaintFlowError(f"{where} has the unknown key {key!r}; the keys are {known}.") from None
        if fault["type"] == "missing":
            raise PaintFlowError(f"{where} has no {key}.") from None
        raise PaintFlowError(f"{where} has a wrong {key}: {fault['msg'].lower()}.") from None
    # A file written on Windows has backslashes in its paths.
    files = {part: folder / text.replace("\\", "/") for part in PICTURES if (text := getattr(entry, part))}
    for part, file in files.items():
        if not file.is_file():
            raise PaintFlowError(f"{where} names the {part} {file}, which does not exist.")
    return Case(tidied(entry.name), files, tidied(entry.prompt or ""), seed if entry.seed is None else entry.seed)


def tidied(text: str) -> str:
    """With one spelling of each accent and space, so that texts which look the same are the same."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def unpack_dataset(dataset: Path, folder: Path, limit: int | None, ledger: Ledger, advance: Advance) -> Path:
    """Writes the test split into `folder` as pictures and a cases file, which other tools can be given too."""
    if not is_dataset(dataset):
        raise PaintFlowError(f"{dataset} is not a folder made by `paintflow dataset`: give one, or a cases file.")
    split = Split(dataset, "test")
    made_from = digest([file_digest(path) for path in split.paths], code_digest("evaluation/cases.py"))
    count = min(len(split), limit or len(split))
    entries = []
    for index in range(count):
        advance(index / count, "Reading the test split")
        sample = split[index]
        entry = {"name": sample.id, "prompt": sample.prompt}
        for part in ("canvas", "mask", "sketch", "reference"):
            entry[part] = f"{file_name(sample.id)}/{part}.png"
            ledger.file(digest(made_from, index, part), folder / entry[part], partial(_save_part, sample, part))
        entries.append(entry)
    with replacing(folder / "cases.json") as file:
        file.write(json.dumps(entries, indent=1).encode())
    return folder / "cases.json"


def _save_part(sample: Sample, part: str, path: Path) -> dict[str, Any]:
    """Neither the canvas nor the reference holds the answer, or leaving it or copying it would score best."""
    if part == "reference":
        picture = sample.reference("photo")
    elif part == "canvas":
        picture = Image.fromarray(cv2.inpaint(sample.oil, sample.mask.astype(np.uint8), 3, cv2.INPAINT_TELEA))
    elif part == "sketch":
        picture = Image.fromarray(sample.sketch)
    else:
        picture = Image.fromarray(sample.mask)
    images.save(picture, path)
    return {}


def pictures_in(folder: Path, deep: bool = False) -> list[Path]:
    """Going by their names, and without hidden files such as the "._" twins that macOS leaves."""
    if not folder.is_dir():
        raise PaintFlowError(f"{folder} is not a folder.")
    suffixes = {suffix for suffix, format in Image.registered_extensions().items() if format in Image.OPEN} | {".ora"}
    found = folder.rglob("*") if deep else folder.iterdir()
    return sorted(path for path in found if path.suffix.lower() in suffixes and not path.name.startswith("."))
