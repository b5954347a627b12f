"""Which kind of lay-in the inputs call for, and what to tell the painter about it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from PIL import Image, ImageOps
from threadpoolctl import ThreadpoolController

from paintflow_core.edit import Edit
from paintflow_core.errors import PaintFlowError
from paintflow_core.geometry import Box, box_of
from paintflow_core.images import flatten, is_cut_out
from paintflow_core.layin.cutout import Selection
from paintflow_core.layin.fill import fill
from paintflow_core.layin.ground import MOST_BANDS, ground
from paintflow_core.layin.scale import enlarged, reduced
from paintflow_core.layin.shapes import shapes
from paintflow_core.layin.subject import cut_for, figures, placed, tinted
from paintflow_core.layin.words import Words, read_words
from paintflow_core.pixels import size_of
from paintflow_core.stages import LayIn, Region

MOST_QUOTED = 8  # words, in a note


# The matrices here are small: BLAS's threads would spend longer waiting for each other than working.
@ThreadpoolController().wrap(limits=1, user_api="blas")
def lay_in(region: Region, edit: Edit) -> LayIn | None:
    """What goes where. None when the inputs hold nothing that can be laid in: words alone, or a mask on bare canvas."""
    words, rng = read_words(edit.prompt), np.random.default_rng(edit.seed)
    laid: LayIn | None
    if isinstance(edit.reference, Image.Image):
        laid = enlarged(_from_reference(reduced(region), edit, edit.reference), region)
    elif region.sketch is not None or region.colours is not None:
        laid = enlarged(_from_drawing(reduced(region), words, rng), region)
    else:
        laid = _from_words(region, edit, words, rng)
    if laid is None:
        return None
    manner = words.manner if laid.kind != "fill" and not edit.settings.manner else None
    notes, unused = laid.notes, laid.unused
    if manner:
        notes += (f"The prompt set the manner: {manner}.",)
    if manner or not edit.prompt:
        unused = tuple(name for name in unused if name != "prompt")
    return replace(laid, manner=manner, notes=notes, unused=unused)


def subject_of(region: Region, edit: Edit) -> Image.Image | None:
    """What `lay_in` would take from the reference, without the work of fitting it."""
    if not isinstance(edit.reference, Image.Image):
        return None
    region = reduced(region)
    if _is_scene(region, edit, edit.reference):
        return edit.reference
    return cut_for(edit.reference, _selection(edit), figures(region)[0][0], region.sketch is not None)


def _selection(edit: Edit) -> Selection:
    assert edit.selection is None or isinstance(edit.selection, Box | np.ndarray)
    return edit.selection


def _is_scene(region: Region, edit: Edit, reference: Image.Image) -> bool:
    pointed_out = region.sketch is not None or edit.selection is not None or is_cut_out(reference)
    return edit.settings.whole_picture or (region.blank and not pointed_out)


def _from_reference(region: Region, edit: Edit, reference: Image.Image) -> LayIn:
    if _is_scene(region, edit, reference):
        box = box_of(region.mask)
        scene = ImageOps.fit(flatten(reference), box.size, Image.Resampling.LANCZOS)
        idle = {"prompt": True, "sketch": region.sketch is not None, "selection": edit.selection is not None}
        laid = _covering("scene", np.asarray(scene), region, unused=tuple(name for name in idle if idle[name]))
        laid = replace(laid, subject=reference)
    else:
        laid = _subject(region, edit, reference)
    if region.colours is None:
        return laid
    colour = tinted(laid.colour, laid.alpha, region.colours)
    return replace(laid, unused=(*laid.unused, "colours")) if colour is None else replace(laid, colour=colour)


def _subject(region: Region, edit: Edit, reference: Image.Image) -> LayIn:
    places, guides = figures(region)
    subject = cut_for(reference, _selection(edit), places[0], region.sketch is not None)
    picture, notes = placed(subject, places, region)
    colour, alpha = _split(picture, region)
    return LayIn("subject", colour, alpha, guides, subject=subject, notes=tuple(notes), unused=("prompt",))


def _from_drawing(region: Region, words: Words, rng: np.random.Generator) -> LayIn:
    picture, guides, uncoloured = shapes(region, [colour.lab for colour in words.colours], rng)
    used = [colour.name for colour in words.colours[:uncoloured]]
    notes = []
    if used:
        notes.append(f"The shapes took their colours from the prompt, the largest first: {_listed(used)}.")
    elif uncoloured:
        notes.append("No colour was given for the shapes, so they were chosen: name some in the prompt, or draw them.")
    colour, alpha = _split(picture, region)
    return LayIn("shapes", colour, alpha, guides, notes=(*notes, *_unread(words)), unused=() if used else ("prompt",))


def _from_words(region: Region, edit: Edit, words: Words, rng: np.random.Generator) -> LayIn | None:
    paint, mask = region.context, region.mask
    if words.colours and not words.removing:
        colours = words.colours[:MOST_BANDS]
        note = f"A ground was brushed in from top to bottom: {_listed([colour.name for colour in colours])}."
        return _covering("ground", ground(colours, box_of(mask).size, rng), region, notes=(note, *_unread(words)))
    if not words.removing and (words.manner or edit.settings.manner) and not words.others:
        if (region.painted & mask).any():
            note = "What was in the mask was painted over again."
            return LayIn("scene", region.canvas, region.painted & mask, notes=(note,))
        if not paint.any():
            return None
    elif not paint.any() or (edit.prompt and not words.removing):
        return None
    return LayIn("fill", fill(region.canvas, paint, mask, rng), mask)


def _covering(
    kind: Literal["scene", "ground"],
    picture: np.ndarray,
    region: Region,
    notes: tuple[str, ...] = (),
    unused: tuple[str, ...] = (),
) -> LayIn:
    """A lay-in of the whole mask, from a picture of the mask's box."""
    box, (width, height) = box_of(region.mask), size_of(region.mask)
    colour = np.pad(picture, ((box.y0, height - box.y1), (box.x0, width - box.x1), (0, 0)), "edge")
    return LayIn(kind, colour, region.mask, notes=notes, unused=unused)


def _split(picture: np.ndarray, region: Region) -> tuple[np.ndarray, np.ndarray]:
    """RGBA as a lay-in's colour and alpha."""
    alpha = picture[..., 3] * region.mask
    if not alpha.any():
        raise PaintFlowError("Nothing that was drawn lies inside the mask: draw the mask over the sketch.")
    return np.ascontiguousarray(picture[..., :3]), alpha / np.float32(255)


def _unread(words: Words) -> tuple[str, ...]:
    if not words.others:
        return ()
    return (f"Nothing was made of {_listed(words.others)}: painting things from words needs the diffusion model.",)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f"“{name[:40]}”" for name in names[:MOST_QUOTED]) + (
        " and more" if len(names) > MOST_QUOTED else ""
    )


def warm_up() -> None:
    """Loads the compiled kernels, or compiles them the first time, with a small subject and a small fill."""
    away = np.hypot(*np.ogrid[-32:32, -32:32])
    canvas = np.dstack([np.where(away < 14, 200, 60).astype(np.uint8)] * 3)
    region = Region(Box(0, 0, 64, 64), (64, 64), canvas, away >= 0, away < 12, None, None)
    for reference in (Image.fromarray(canvas), None):
        lay_in(region, Edit(reference=reference))
