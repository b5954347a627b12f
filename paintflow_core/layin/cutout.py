"""Cutting the subject out of a reference: by its alpha, by an exact selection, or by finding it in the photograph."""

from functools import lru_cache

import cv2
import numpy as np
from PIL import Image

from paintflow_core.errors import PaintFlowError
from paintflow_core.geometry import Box, Size, box_of, scaled
from paintflow_core.images import flatten, is_cut_out
from paintflow_core.layin.guess import edge_support, find_subject, main_part, without_false_holes
from paintflow_core.layin.match import contour
from paintflow_core.layin.rasters import cropped, grown, parts, signed_depth, solid, to_bytes
from paintflow_core.layin.segment import Photo, cut, odds, read_photo
from paintflow_core.pixels import blur, ramp, resized, size_of

Selection = Box | np.ndarray | None

VIEW = 768  # a photograph is read at this size, whatever its own,
SEARCH = 176  # searched at this,
TRIM = 300  # and the subject alone is then cut again at this


def cut_out(reference: Image.Image, selection: Selection = None) -> Image.Image:
    """The subject as RGBA, cropped to itself."""
    return subject_in(reference, selection, None, max(reference.size))


def subject_in(reference: Image.Image, selection: Selection, outline: np.ndarray | None, side: int) -> Image.Image:
    """The cut-out, no longer than `side`. The contour `outline` says what shape to look for."""
    whole = Box(0, 0, *reference.size)
    chosen = box_of(selection) if isinstance(selection, np.ndarray) else selection or whole
    box = chosen.grown(max(4, chosen.side // 7), reference.size)
    view = _crop(reference, box, VIEW)
    marked = selection[box.slices] if isinstance(selection, np.ndarray) else None
    if marked is None:
        marked = cropped(np.ones(chosen.size[::-1], bool), box.relative_to(chosen))
    coverage = resized(marked, view.size)
    within = coverage >= coverage.max() / 2
    own_alpha = is_cut_out(reference)
    area: np.ndarray | None
    if own_alpha:
        area = _opaque_parts(np.asarray(view)[..., 3] * within)
    else:
        view = flatten(view)
        if selection is None and view.getcolors(1):
            raise PaintFlowError("The reference is blank: it is one plain colour, with no subject to cut out.")
        shape = b"" if outline is None else outline.tobytes()
        area = _found(view.tobytes(), view.size, within.tobytes(), isinstance(selection, np.ndarray), shape)

    zoom = np.array(box.size) / view.size
    tight = box_of(within if area is None else area > 0.3).grown(2, view.size)
    place = Box(*np.rint(np.tile(zoom, 2) * tight).astype(int).tolist())
    subject = _crop(reference, place.moved(*box[:2]), side).convert("RGBA")
    if area is None:
        alpha = resized(marked[place.slices], subject.size)
    elif own_alpha:
        alpha = resized(marked[place.slices], subject.size) * np.asarray(subject)[..., 3] / 255
        alpha *= resized(area[tight.slices], subject.size) > 0
    else:
        alpha = ramp(resized(area[tight.slices], subject.size), 0.35, 0.75)
    subject.putalpha(Image.fromarray(to_bytes(alpha * 255)))
    return subject


def _crop(picture: Image.Image, box: Box, side: int) -> Image.Image:
    if box.side <= side:
        return picture.crop(box)
    factor = box.side // side
    rough = picture.reduce(factor, box) if factor > 1 else picture.crop(box)
    return rough.resize(scaled(box.size, side / box.side), Image.Resampling.HAMMING)


def body_of(alpha: np.ndarray) -> np.ndarray:
    """Where a cut-out is, even if it is glass."""
    return alpha > min(127, 0.4 * np.median(alpha[alpha > alpha.max() // 32]))


def _opaque_parts(alpha: np.ndarray) -> np.ndarray:
    """Round what the alpha shows, less the crumbs that an eraser missed."""
    if not alpha.any():
        raise PaintFlowError("The reference is blank: it is transparent where the subject should be.")
    body = body_of(alpha)
    count, labels = cv2.connectedComponents(solid(grown(body | (alpha > 24), 0.03 * max(body.shape))).view(np.uint8))
    masses = np.bincount(labels[body], minlength=count)
    return (masses > 0.02 * masses.max())[labels].astype(np.float32)


@lru_cache(maxsize=8)
def _found(pixels: bytes, size: Size, selected: bytes, drawn: bool, shape: bytes) -> np.ndarray | None:
    """The subject's coverage of the view, or None where the selection is the subject. Kept for the next try."""
    rgb = np.frombuffer(pixels, np.uint8).reshape(*size[::-1], 3)
    within = np.frombuffer(selected, bool).reshape(size[::-1])
    if min(size) < 16 or max(size) > 10 * min(size):
        return None
    photo = read_photo(rgb, SEARCH)
    allowed = resized(within, size_of(photo.swatch)) > 0.5
    if not allowed.any() or (drawn and _is_exact(photo, allowed)):
        return None
    outline = np.frombuffer(shape).reshape(-1, 2) if shape else contour(np.pad(allowed, 4)) if drawn else None
    area = find_subject(photo, allowed, outline)
    if area is None:
        return None
    return _trimmed(rgb, resized(without_false_holes(photo.colour, area), size), within)


def _is_exact(photo: Photo, selection: np.ndarray) -> bool:
    """A mask made by a model or with care runs along edges. A lasso runs through the background, outside them."""
    inwards = signed_depth(selection)
    own, outside, inside = (edge_support(photo, inwards > offset) for offset in (0, -4, 4))
    if not own.size:
        return False
    return bool(own.mean() > 1.25 * max(side.mean() if side.size else 0 for side in (outside, inside)))


def _trimmed(rgb: np.ndarray, rough: np.ndarray, within: np.ndarray) -> np.ndarray:
    """Cuts again, closer up, near the edge of a rough cut: this finds ears, feet and the gaps between legs."""
    box = box_of(rough >= rough.max() / 2)
    box = box.grown(max(8, box.side // 12), size_of(rough))
    photo = read_photo(rgb[box.slices], TRIM)
    size = size_of(photo.swatch)
    area = resized(rough[box.slices], size) > 0.5
    inwards = signed_depth(area)
    prior = np.clip(inwards / 3, -2, 1.5) + 6 * (inwards > 14)
    sure = np.clip(np.abs(inwards) / 4, 0, 1) ** 2
    gain = odds(photo, area * sure, ~area * sure, 0.85) + prior - 0.3
    closer = cut(photo, np.where(resized(within[box.slices], size) > 0.5, gain, -9), 0.6, 40)
    if closer.sum() > area.sum() / 2:
        area = without_false_holes(
            photo.colour, np.any(parts(closer, 0.004), axis=0) & main_part(grown(closer, 3), prior)
        )
    coverage = np.zeros_like(rough)
    coverage[box.slices] = resized(blur(area, 0.7), box.size)
    return coverage if coverage.max() > 0.5 else rough
