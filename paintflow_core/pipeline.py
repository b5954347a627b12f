"""One edit, stage by stage. The model decides which stages run."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from threading import Event
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from paintflow_core import brush, layin
from paintflow_core.edit import CONTROLS, Edit
from paintflow_core.errors import Cancelled, PaintFlowError
from paintflow_core.geometry import Box, Layer
from paintflow_core.images import Picture, read_picture, read_reference
from paintflow_core.layers import read_colours, read_mask, read_selection, read_sketch
from paintflow_core.region import blend, crop_region, implied_mask, scattered_parts
from paintflow_core.stages import Progress, Region, Report, Result

if TYPE_CHECKING:
    from paintflow_core.diffusion import Model

REPAIR_GAP = 24  # pixels between losses that are repaired each in its own crop


@dataclass(frozen=True, eq=False)
class _Painted:
    picture: np.ndarray  # the whole region, uint8 RGB
    cover: np.ndarray  # how thickly each pixel was painted
    notes: tuple[str, ...]
    unused: tuple[str, ...]


@dataclass(frozen=True)
class _Watch:
    """Tells the caller how one region's stages are going, and stops them when asked."""

    progress: Callable[[Progress], None] | None
    cancel: Event | None
    region: Box
    index: int
    count: int

    def stage(self, name: str, start: float, end: float) -> Report:
        def report(done: float, preview: Image.Image | None = None, box: Box | None = None) -> None:
            if self.cancel and self.cancel.is_set():
                raise Cancelled
            if self.progress:
                shown = box.moved(*self.region[:2]) if box else self.region
                share = (self.index + start + done * (end - start)) / self.count
                self.progress(Progress(name, share, preview, shown if preview else None))

        report(0)
        return report


@dataclass(frozen=True)
class PaintFlow:
    """A loaded model. It keeps nothing from an edit, so one can serve many paintings and threads."""

    name: str
    model: Model | None = None  # None for `brush`

    @classmethod
    def load(cls, model: str | os.PathLike[str] = "auto") -> PaintFlow:
        """`auto`, `brush`, `pretrained`, or a folder made by `paintflow train`."""
        if (model := resolve(model)) == "brush":
            return cls("brush")
        from paintflow_core import diffusion

        return cls(str(model), diffusion.load(model))

    def warm_up(self) -> None:
        """Does ahead of time what the first edit would otherwise wait for."""
        layin.warm_up()
        brush.warm_up()

    def paint(
        self,
        canvas: Picture,
        edit: Edit,
        progress: Callable[[Progress], None] | None = None,
        cancel: Event | None = None,
    ) -> Result:
        """Paints `edit` on a copy of `canvas`. Setting `cancel` stops it with `Cancelled`."""
        start = time.perf_counter()
        canvas = read_picture(canvas, "canvas")
        edit, mask, sketch, colours = read_edit(edit, canvas)
        unused = _strayed(mask, sketch=sketch, colours=colours)
        sketch, colours = None if "sketch" in unused else sketch, None if "colours" in unused else colours
        repair = not (sketch or colours or edit.reference or edit.prompt or self.model)
        parts = list(scattered_parts(mask, REPAIR_GAP)) if repair else [mask]

        patch = canvas.crop(mask.box)
        notes: tuple[str, ...] = ()
        for index, part in enumerate(parts):
            region = crop_region(canvas, part, sketch, colours, damaged=mask if len(parts) > 1 else None)
            watch = _Watch(progress, cancel, region.box, index, len(parts))
            painted = _brushed(region, edit, watch)
            blend(patch, mask.box, region, painted.picture, painted.cover)
            notes, unused = notes + painted.notes, unused + painted.unused
        watch.stage("Done", 1, 1)
        seconds = time.perf_counter() - start
        return Result(canvas, mask.box, patch, edit, self.name, seconds, _once(notes), _once(unused))


def resolve(model: str | os.PathLike[str]) -> str:
    """The model that a name stands for on this computer, as things are now."""
    return "brush" if model == "auto" else str(model)


def installed_models() -> list[str]:
    """What `PaintFlow.load` can load without a download."""
    return ["brush"]


def read_edit(edit: Edit, canvas: Image.Image) -> tuple[Edit, Layer, Layer | None, Layer | None]:
    """Reads and checks every input before any costly work. Returns the edit as read, and its three layers."""
    profile = canvas.info.get("icc_profile")
    mask = None if edit.mask is None else read_mask(edit.mask, canvas.size)
    if edit.mask is not None and not mask:
        raise PaintFlowError("The mask is empty: mark the part to repaint, in white or with strokes on transparency.")
    sketch = None if edit.sketch is None else read_sketch(edit.sketch, canvas.size)
    colours = None if edit.colours is None else read_colours(edit.colours, canvas.size, profile)
    reference = None if edit.reference is None else read_reference(edit.reference, profile)
    selection = None
    if edit.selection is not None:
        if not reference:
            raise PaintFlowError("A selection marks the subject on a reference, but there is no reference.")
        selection = read_selection(edit.selection, reference.size)
    covering = edit.settings.whole_picture and reference is not None
    mask = mask or implied_mask(canvas, [layer for layer in (sketch, colours) if layer], covering)
    prompt = (edit.prompt or "").strip()
    edit = replace(
        edit, mask=mask, sketch=sketch, colours=colours, reference=reference, selection=selection, prompt=prompt
    )
    return edit, mask, sketch, colours


def _strayed(mask: Layer, **layers: Layer | None) -> tuple[str, ...]:
    """The names of the layers that were drawn nowhere near the mask."""
    return tuple(name for name, layer in layers.items() if layer and not layer.box.overlap(mask.box))


def _brushed(region: Region, edit: Edit, watch: _Watch) -> _Painted:
    """Stages 2 and 4: the `brush` model."""
    watch.stage("Laying in", 0, 0.3)
    lay_in = layin.lay_in(region, edit)
    if lay_in is None and edit.prompt:
        raise PaintFlowError(
            "Painting things from words alone needs the diffusion model: "
            "add a reference or a sketch, name some colours, or download the pretrained weights."
        )
    if lay_in is None:
        raise PaintFlowError("There is nothing to paint from: add a reference, a sketch or a prompt.")
    picture = brush.paint_in(region, lay_in, edit.settings, edit.seed, watch.stage("Painting strokes", 0.3, 1))
    idle = [
        name for name, control in CONTROLS.items() if control.diffusion and getattr(edit.settings, name) is not None
    ]
    return _Painted(picture, lay_in.alpha, lay_in.notes, (*lay_in.unused, *idle))


def _once(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
