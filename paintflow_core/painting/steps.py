"""One step of a painting's history, or one candidate: a patch with the inputs that made it, or an extension."""

from __future__ import annotations

import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from PIL import Image
from pydantic import NonNegativeInt, PlainSerializer, PlainValidator, StringConstraints

from paintflow_core import images
from paintflow_core.edit import CONTROLS, Edit, Settings
from paintflow_core.geometry import Box, Layer, Size, at_most
from paintflow_core.painting.stored import File, Stored
from paintflow_core.stages import Result

THUMBNAIL_SIDE = 160

Id = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")]
InputName = Literal["mask", "sketch", "colours", "reference", "selection"]


def new_id() -> str:
    return uuid.uuid4().hex


def _read_settings(values: object) -> Settings:
    if not isinstance(values, dict):
        raise ValueError("not a table of settings")
    return Settings(**{name: value for name, value in values.items() if name in CONTROLS})


def _write_settings(settings: Settings) -> dict[str, Any]:
    chosen = {name: CONTROLS[name].kind(value) for name, value in vars(settings).items() if value is not None}
    return {name: _text(value) if isinstance(value, str) else value for name, value in chosen.items()}


class Margins(NamedTuple):
    left: NonNegativeInt
    top: NonNegativeInt
    right: NonNegativeInt
    bottom: NonNegativeInt

    def around(self, size: Size) -> Size:
        return self.left + size[0] + self.right, self.top + size[1] + self.bottom


@dataclass(frozen=True)
class Input:
    """A layer has a file and a box on the canvas, a reference has a file, and a selection has one or the other."""

    file: File | None = None
    box: Box | None = None

    @classmethod
    def of(cls, value: Any) -> Input:
        if isinstance(value, tuple):
            return cls(box=_plain(value))
        if isinstance(value, Layer):
            return cls(Stored.of_image("inputs", Image.fromarray(value.pixels)), _plain(value.box))
        return cls(Stored.of_image("inputs", value if isinstance(value, Image.Image) else Image.fromarray(value)))

    def value(self) -> Any:
        if not self.file:
            return self.box
        image = self.file.decode()
        if self.box:
            return Layer(self.box, np.array(image))
        return np.array(image) if image.mode == "1" else image


@dataclass(frozen=True, eq=False)
class Step:
    box: Box  # what it covers, on the canvas as the step left it
    file: File | None = None  # the patch of an edit
    margins: Margins | None = None  # what an extension added
    id: Id = field(default_factory=new_id)
    time: float = field(default_factory=time.time)
    prompt: str = ""
    seed: int = 0
    settings: Annotated[Settings, PlainValidator(_read_settings), PlainSerializer(_write_settings)] = field(
        default_factory=Settings
    )
    model: str = ""  # empty for an extension, and for a picture that was proposed as it is
    seconds: float = 0.0
    notes: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()
    inputs: dict[InputName, Input] = field(default_factory=dict)

    @classmethod
    def of_patch(cls, box: Box, patch: Image.Image, **details: Any) -> Step:
        step = cls(_plain(box), Stored.of_image("patches", patch), **details)
        vars(step)["pixels"] = patch.copy()  # no need to decode what was just encoded
        return step

    @classmethod
    def of_result(cls, result: Result) -> Step:
        edit = result.edit
        given = {name: getattr(edit, name) for name in ("mask", "sketch", "colours", "reference", "selection")}
        return cls.of_patch(
            result.box,
            result.patch,
            prompt=_text(edit.prompt),
            seed=int(edit.seed),
            settings=edit.settings,
            model=_text(result.model),
            seconds=float(result.seconds),
            notes=tuple(map(_text, result.notes)),
            unused=tuple(result.unused),
            inputs={name: Input.of(value) for name, value in given.items() if value is not None},
        )

    @cached_property
    def pixels(self) -> Image.Image:
        """The patch that canvases are put together from. Not to be changed."""
        assert self.file
        return self.file.decode()

    @property
    def patch(self) -> Image.Image | None:
        """What an edit puts over `box`, in the canvas's mode and profile. An extension has none."""
        return self.pixels.copy() if self.file else None

    @cached_property
    def thumbnail(self) -> Image.Image:
        """The patch in small, or bare primer in the new shape of an extended canvas."""
        if not self.file:
            return images.blank_canvas(at_most(self.box.size, THUMBNAIL_SIDE))
        return images.shrunk(self.pixels, THUMBNAIL_SIDE)

    @property
    def edit(self) -> Edit:
        """The inputs, ready to paint with again. Layers lie where they did on the canvas of that time."""
        values = {str(name): kept.value() for name, kept in self.inputs.items()}
        return Edit(prompt=self.prompt, seed=self.seed, settings=self.settings, **values)

    def files(self) -> Iterator[Stored]:
        yield from filter(None, [self.file, *(kept.file for kept in self.inputs.values())])


def _plain(box: tuple) -> Box:
    return Box(*map(int, box))  # NumPy's integers have no place in JSON


def _text(text: str) -> str:
    return text.encode(errors="replace").decode()  # nor has half a surrogate pair
