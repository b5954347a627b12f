"""One edit, stage by stage. The model decides which stages run."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from threading import Event

import numpy as np
from PIL import Image

from paintflow_core import brush, diffusion, layin
from paintflow_core.edit import CONTROLS, Edit
from paintflow_core.errors import Cancelled, PaintFlowError
from paintflow_core.geometry import Box, Layer
from paintflow_core.images import Picture, read_picture, read_reference
from paintflow_core.layers import read_colours, read_mask, read_selection, read_sketch
from paintflow_core.layin.words import read_words
from paintflow_core.region import blend, crop_region, implied_mask, scattered_parts, unless_astray
from paintflow_core.stages import LayIn, Progress, Region, Report, Result

REPAIR_GAP = 24  # pixels between losses that are repaired each in its own crop
NOTHING_TO_PAINT = "There is nothing to paint from: add a reference, a sketch or a prompt."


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
    model: diffusion.Painter | None = None  # None for `brush`

    @classmethod
    def load(cls, model: str | os.PathLike[str] = "auto") -> PaintFlow:
        """`auto`, `brush`, `pretrained`, or a folder made by `paintflow train`."""
        if (model := resolve(model)) == "brush":
            return cls("brush")
        return cls(str(model), diffusion.load(model))

    def warm_up(self) -> None:
        """Does ahead of time what the first edit would otherwise wait for."""
        layin.warm_up()
        brush.warm_up()
        if self.model:
            self.model.warm_up()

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
        sketch, colours = (unless_astray(layer, mask, canvas.size) for layer in (sketch, colours))
        unused = ("sketch",) * (sketch is not edit.sketch) + ("colours",) * (colours is not edit.colours)
        repair = not (sketch or colours or edit.reference or edit.prompt or self.model)
        parts = list(scattered_parts(mask, REPAIR_GAP)) if repair else [mask]

        patch = None
        notes: tuple[str, ...] = ()
        for index, part in enumerate(parts):
            region = crop_region(canvas, part, sketch, colours, damaged=mask if len(parts) > 1 else None)
            watch = _Watch(progress, cancel, region.box, index, len(parts))
            painted = _diffused(self.model, region, edit, watch) if self.model else _brushed(region, edit, watch)
            patch = patch or canvas.crop(mask.box)  # not sooner: painting needs the memory
            blend(patch, mask.box, region, painted.picture, painted.cover)
            notes, unused = notes + painted.notes, unused + painted.unused
        assert patch
        watch.stage("Done", 1, 1)
        seconds = time.perf_counter() - start
        return Result(canvas, mask.box, patch, edit, self.name, seconds, _once(notes), _once(unused))


def resolve(model: str | os.PathLike[str]) -> str:
    """The model that a name stands for on this computer, as things are now."""
    return (diffusion.automatic() or "brush") if model == "auto" else str(model)


def installed_models() -> list[str]:
    """What `PaintFlow.load` can load without a download."""
    return ["brush", *diffusion.installed()]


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
        raise PaintFlowError(NOTHING_TO_PAINT)
    picture = brush.paint_in(region, lay_in, edit.settings, edit.seed, watch.stage("Painting strokes", 0.3, 1))
    idle = [
        name for name, control in CONTROLS.items() if control.diffusion and getattr(edit.settings, name) is not None
    ]
    return _Painted(picture, lay_in.alpha, lay_in.notes, (*lay_in.unused, *idle))


def _diffused(model: diffusion.Painter, region: Region, edit: Edit, watch: _Watch) -> _Painted:
    """Stages 2 to 4: the lay-in if the sampler is to start from one, diffusion, and the canvas's own surface."""
    if region.blank and not (edit.prompt or edit.reference or edit.sketch or edit.colours):
        raise PaintFlowError(NOTHING_TO_PAINT)
    asked, settings = edit.settings, model.settle(edit.settings)
    region, edit, unused = _switched_off(region, replace(edit, settings=settings))
    in_colour, drawn = edit.reference is not None or region.colours is not None, region.sketch is not None
    if not (in_colour or drawn) and read_words(edit.prompt).removing:
        edit = replace(edit, prompt="")  # told to remove the boat, a diffusion model paints a boat
    # Words and lines alone start from noise unless a strength is asked for. A bare mask starts from its fill.
    laid = settings.strength != 1 and (in_colour or asked.strength or not (edit.prompt or drawn))

    watch.stage("Laying in", 0, 0.1)
    lay_in = layin.lay_in(region, edit) if laid else None
    subject = lay_in.subject if lay_in else layin.subject_of(region, edit)
    start = _underpainting(region, lay_in, edit, watch.stage("Underpainting", 0.1, 0.3)) if laid else None
    frame = model.frame(region)
    idle = {
        "sketch": drawn and not lay_in and frame.sketch is None,
        "colours": region.colours is not None and (not lay_in or "colours" in lay_in.unused),
        "manner": asked.manner and not (lay_in and settings.style_strength),
    }
    unused += tuple(name for name in idle if idle[name])
    notes = lay_in.notes if lay_in and subject else ()  # its other notes speak of what the brush cannot do
    if idle["colours"] and not laid:
        notes += ("The colours count only at a strength below 1.",)

    picture = model.paint(region, edit, subject, start, watch.stage("Diffusing", 0.3 if laid else 0, 0.85))
    if settings.brushwork:
        watch.stage("Painting strokes", 0.85, 1)
        picture = brush.resurface(region, picture, settings.brushwork, frame.enlargement, edit.seed)
    return _Painted(picture, region.mask, notes, unused)


def _switched_off(region: Region, edit: Edit) -> tuple[Region, Edit, tuple[str, ...]]:
    """Takes away each input whose weight is 0, so that no stage can let it back in, and names those."""
    settings = edit.settings
    weights = {"prompt": settings.text_weight, "reference": settings.reference_scale, "sketch": settings.sketch_scale}
    off = tuple(name for name, weight in weights.items() if getattr(edit, name) and not weight)
    if "prompt" in off:
        edit = replace(edit, prompt="")
    if "reference" in off:
        edit = replace(edit, reference=None, selection=None)
    if "sketch" in off:
        region, edit = replace(region, sketch=None), replace(edit, sketch=None)
    return region, edit, off


def _underpainting(region: Region, lay_in: LayIn | None, edit: Edit, report: Report) -> np.ndarray | None:
    """What the sampler starts from: the lay-in in the canvas's hand, flat if style is off, or else the old paint."""
    if lay_in is None:
        return region.canvas if region.painted[region.mask].any() else None
    if edit.settings.style_strength:
        return brush.paint_in(region, lay_in, edit.settings, edit.seed, report)
    return lay_in.over(region.canvas)


def _once(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
