"""What passes between the stages of an edit: region, lay-in, diffusion, brushwork, blend."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

import cv2
import numpy as np
from PIL import Image

from paintflow_core.edit import Edit
from paintflow_core.geometry import Box, Size


@dataclass(frozen=True, eq=False)
class Region:
    """A crop round the mask with its context, at the canvas's own resolution. All arrays are (h, w, ...)."""

    box: Box  # where the crop lies on the canvas
    canvas_size: Size
    canvas: np.ndarray  # uint8 RGB; primer where the canvas is transparent
    painted: np.ndarray  # bool; False on bare or transparent canvas
    mask: np.ndarray  # bool; True means repaint, and there is at least one
    sketch: np.ndarray | None  # bool; True on a line, which may stray outside the mask
    colours: np.ndarray | None  # uint8 RGBA
    swatches: np.ndarray | None = None  # (n, 3) uint8 RGB: samples of paint from all over the canvas

    @cached_property
    def context(self) -> np.ndarray:
        """The paint that stays, from which the manner and the style are read."""
        return self.painted & ~self.mask

    @cached_property
    def blank(self) -> bool:
        return not self.painted.any()


@dataclass(frozen=True, eq=False)
class LayIn:
    """What goes where, before any brushwork. Its arrays have the region's height and width."""

    kind: Literal["subject", "shapes", "scene", "ground", "fill"]
    colour: np.ndarray  # uint8 RGB; runs on a little past the edge of `alpha`, so that strokes have no fringe
    alpha: np.ndarray  # float32 in [0, 1], or bool if it has no soft edge; 0 outside the mask
    guides: np.ndarray | None = None  # bool; the sketch's inner lines, which steer the strokes
    manner: str | None = None  # the manner that the prompt names
    subject: Image.Image | None = None  # the RGBA cut-out, before it was fitted
    notes: tuple[str, ...] = ()  # sentences for the painter on what was made of the inputs
    unused: tuple[str, ...] = ()  # the fields of `Edit` that had no part in it

    def over(self, canvas: np.ndarray) -> np.ndarray:
        """A copy of `canvas` with the colour laid flat on it."""
        if self.alpha.dtype == bool:
            return cv2.copyTo(self.colour, self.alpha.view(np.uint8), canvas.copy())
        return cv2.blendLinear(self.colour, canvas, self.alpha, 1 - self.alpha)


class Report(Protocol):
    """Called by a stage as it goes, with its share done and perhaps a small RGB picture of `box` of the region.

    It raises `Cancelled` when the user has asked to stop.
    """

    def __call__(self, done: float, preview: Image.Image | None = None, box: Box | None = None) -> None: ...


def unreported(done: float, preview: Image.Image | None = None, box: Box | None = None) -> None:
    """The `Report` of a job that nobody watches."""


def share_of(report: Report, start: float, end: float) -> Report:
    """The `Report` of a step that takes its job from `start` to `end`."""
    return lambda done, preview=None, box=None: report(start + done * (end - start), preview, box)


@dataclass(frozen=True)
class Progress:
    stage: str  # in a painter's words
    done: float  # of the whole edit, from 0 to 1
    preview: Image.Image | None = None
    box: Box | None = None  # the part of the canvas that `preview` shows


@dataclass(frozen=True, eq=False)
class Result:
    """A painted edit: `patch` goes over `canvas` at `box`."""

    canvas: Image.Image
    box: Box
    patch: Image.Image  # in the canvas's mode; the canvas's own pixels outside the mask
    edit: Edit  # as read: layers are `Layer`s, the reference is an image, the selection a `Box` or a bool array
    model: str
    seconds: float
    notes: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()  # the inputs that this model could not use

    @cached_property
    def image(self) -> Image.Image:
        """The whole canvas with the edit in it."""
        whole = self.canvas.copy()
        whole.paste(self.patch, self.box[:2])
        return whole
