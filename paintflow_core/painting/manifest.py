"""Everything that there is to know about a painting, as one value, and that value as painting.json."""

from __future__ import annotations

import io
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from PIL import Image
from pydantic import NonNegativeInt, PositiveInt, TypeAdapter, ValidationError

from paintflow_core.errors import PaintFlowError
from paintflow_core.geometry import Box
from paintflow_core.painting.steps import Id, Step, new_id
from paintflow_core.painting.stored import File, Stored

VERSION = 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Manifest:
    version: int = VERSION
    id: Id = field(default_factory=new_id)
    size: tuple[PositiveInt, PositiveInt]  # before any extension
    mode: Literal["RGB", "RGBA"]
    original: File | None = None  # None for a blank canvas
    steps: tuple[Step, ...] = ()
    undone: tuple[Step, ...] = ()  # in the order in which redo brings them back
    candidates: tuple[Step, ...] = ()
    chosen: NonNegativeInt = 0
    attachments: dict[str, File] = field(default_factory=dict)

    def files(self) -> dict[str, Stored]:
        of_steps = (file for step in self.steps + self.undone + self.candidates for file in step.files())
        return {file.name: file for file in (self.original, *of_steps, *self.attachments.values()) if file}


_SCHEMA = TypeAdapter(Manifest)


class Damaged(Exception):
    """The manifest makes no sense. The message says where."""


def to_json(manifest: Manifest) -> bytes:
    return _SCHEMA.dump_json(manifest, exclude_none=True)


def history_in(text: bytes | None) -> list[list[str]] | None:
    """Which painting a manifest is of, and which steps it has done and undone, without reading any picture."""
    try:
        values = json.loads(text or b"")
        return [[values["id"]], *([step["id"] for step in values.get(part, ())] for part in ("steps", "undone"))]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def from_json(text: bytes, read: Callable[[str], Stored]) -> Manifest:
    """`read` fetches a file by its name."""
    try:
        values = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Damaged("it is cut short or is not JSON") from error
    version = values.get("version") if isinstance(values, dict) else None
    if not isinstance(version, int) or version < 1:
        raise Damaged("it has no version")
    if version > VERSION:
        raise PaintFlowError(
            f"This painting was saved by a newer PaintFlow (format {version}; this one reads up to {VERSION}), "
            "so update PaintFlow to open it."
        )
    try:
        manifest = _SCHEMA.validate_python(values, context={"read": read})
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ").lower()
        raise Damaged(f"at {'.'.join(map(str, first['loc']))}, {reason}") from error
    _check_geometry(manifest)
    return manifest


def _check_geometry(manifest: Manifest) -> None:
    def after(steps: tuple[Step, ...], canvas: Box) -> Box:
        for step in steps:
            if step.margins and not step.file:
                canvas = Box(0, 0, *step.margins.around(canvas.size))
                fits = step.box == canvas
            else:
                fits = not step.margins and step.box.overlap(canvas) == step.box and _is_patch(step, manifest.mode)
            if not fits:
                raise Damaged(f"step {step.id} does not fit the canvas")
        return canvas

    current = after(manifest.steps, Box(0, 0, *manifest.size))
    after(manifest.undone, current)
    if after(manifest.candidates, current) != current or manifest.chosen >= max(1, len(manifest.candidates)):
        raise Damaged("its candidates do not fit the canvas")


def _is_patch(step: Step, mode: str) -> bool:
    if not step.file or not step.file.data:
        return bool(step.file)  # a lost file is for `salvage`
    try:
        header = Image.open(io.BytesIO(step.file.data), formats=["PNG"])
    except (OSError, Image.DecompressionBombError):
        return False
    return (header.size, header.mode) == (step.box.size, mode)


def salvage(manifest: Manifest) -> tuple[Manifest, list[str]]:
    """The manifest without what lost files have cost it, and a sentence for the painter on each loss."""
    losses = []

    def whole(steps: tuple[Step, ...], kind: str) -> tuple[Step, ...]:
        kept = []
        for number, step in enumerate(steps, 1):
            if step.file and not step.file.data:
                losses.append(f"{kind} {number} was left out, because its file is missing or damaged.")
                continue
            inputs = {name: given for name, given in step.inputs.items() if not given.file or given.file.data}
            if lost := " and ".join(name for name in step.inputs if name not in inputs):
                losses.append(f"{kind} {number} is whole, but the saved copy of its {lost} is missing or damaged.")
            kept.append(replace(step, inputs=inputs))
        return tuple(kept)

    steps = whole(manifest.steps, "Step")
    undone = whole(manifest.undone, "Undone step")
    candidates = whole(manifest.candidates, "Candidate")
    chosen_id = manifest.candidates[manifest.chosen].id if manifest.candidates else None
    chosen = next((index for index, step in enumerate(candidates) if step.id == chosen_id), 0)
    attachments = {name: file for name, file in manifest.attachments.items() if file.data}
    if len(attachments) < len(manifest.attachments):
        losses.append("A picture of the edit in progress was left out, because its file is missing or damaged.")
    salvaged = replace(
        manifest, steps=steps, undone=undone, candidates=candidates, chosen=chosen, attachments=attachments
    )
    return salvaged, losses
