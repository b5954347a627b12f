"""A reference's subject, placed where the sketch or the mask says, and tinted where the colour layer says."""

from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from paintflow_core.geometry import Box, box_of, scaled
from paintflow_core.layin.cutout import Selection, subject_in
from paintflow_core.layin.fit import Figure, into_mask, onto_outline
from paintflow_core.layin.match import contour
from paintflow_core.layin.outline import read_outline
from paintflow_core.layin.rasters import grown, laid, over, parts, solid
from paintflow_core.pixels import blur, extended, resized, size_of, to_lab, to_rgb
from paintflow_core.stages import Region

WIDEST_GAP = 0.45  # of an outline: a subject is there to be painted even if its whole underside was left undrawn
MOST_COPIES = 12


def figures(region: Region) -> tuple[list[Figure], np.ndarray | None]:
    """Where the subject goes, the largest place first, and the sketch's inner lines."""
    if region.sketch is None:
        whole = Figure.of(region.mask)
        return _apart(whole, 0, 0.15), None
    outline = read_outline(region.sketch, WIDEST_GAP)
    whole = Figure(outline.box, outline.silhouette)
    if outline.enclosed.sum() < outline.lines.sum():
        whole = Figure(outline.box, solid(grown(outline.lines, 0.055 * max(outline.lines.shape))), sticks=True)
    guides = outline.inner_lines(region.sketch)
    return _apart(whole, 0.025, 0.08), guides if guides.any() else None


def _apart(whole: Figure, gap: float, least: float) -> list[Figure]:
    """One figure for each large group of shapes that stands clear of the others."""
    groups = [group & whole.body for group in parts(grown(whole.body, gap * max(whole.body.shape)), least)]
    if len(groups) == 1:
        return [replace(whole, body=groups[0])]
    found = []
    for group in groups[:MOST_COPIES]:
        figure = Figure.of(resized(blur(group, 0.5), scaled(size_of(group), 2)) >= 0.3)
        zoom = np.tile(np.array(whole.box.size) / size_of(group) / 2, 2)
        box = Box(*np.rint(zoom * figure.box).astype(int).tolist()).moved(*whole.box[:2])
        found.append(replace(whole, box=box, body=figure.body))
    return found


def cut_for(reference: Image.Image, selection: Selection, figure: Figure, sketched: bool) -> Image.Image:
    """The cut-out, with enough pixels for its place and for the diffusion model's encoder."""
    return subject_in(reference, selection, contour(figure.body) if sketched else None, max(512, figure.box.side))


def placed(subject: Image.Image, places: list[Figure], region: Region) -> tuple[np.ndarray, list[str]]:
    """uint8 RGBA of the region's size, with the lower copies in front, and notes for the painter."""
    size, room = size_of(region.mask), Figure.of(region.mask)
    box = box_of(region.mask).grown(16, size)
    picture = np.zeros((*box.size[::-1], 4), np.uint8)
    notes = []
    for figure in sorted(places, key=lambda figure: figure.box.y1):
        if not (own := figure.box.grown(figure.box.side // 8, size).overlap(box)):
            continue
        if region.sketch is None:
            fitted = into_mask(subject, figure, own)
        else:
            fitted, followed = onto_outline(subject, figure, room, own)
            if not followed:
                notes = ["The outline is too unlike the subject to bend it onto, so it gave only the place and size."]
        part = picture[own.relative_to(box).slices]
        part[:] = over(fitted, part) if part[..., 3].any() else fitted
    if len(places) > 1:
        where = "parts of the mask" if region.sketch is None else "outlines"
        notes.append(f"The subject was painted in each of {len(places)} separate {where}.")
    if picture[..., 3][~region.mask[box.slices]].sum() > 0.02 * picture[..., 3].sum():
        notes.append("The subject reaches outside the mask, and stops at its edge: widen the mask to see all of it.")
    return laid(picture, box, size), notes


def tinted(colour: np.ndarray, alpha: np.ndarray, colours: np.ndarray) -> np.ndarray | None:
    """The picture recoloured where the colour layer lies on it, its light and shade kept; None if that is nowhere."""
    touched = Box.around((colours[..., 3] > 0) & (alpha > 0))
    if not touched:
        return None
    softness = 0.5 + touched.side / 250
    box = touched.grown(round(4 * softness) + 8, size_of(alpha))
    own, layer = to_lab(colour[box.slices]), colours[box.slices]
    drawn = layer[..., 3] >= layer[..., 3].max() / 2
    wanted = extended(to_lab(layer[..., :3]), drawn)
    # The tone that is replaced is the mean of what lies under each passage of colour, so its modelling stays.
    count, labels = cv2.connectedComponents(drawn.view(np.uint8))
    weights = alpha[box.slices].ravel() + 1e-6
    means = np.bincount(labels.ravel(), own[..., 0].ravel() * weights, count) / np.maximum(
        np.bincount(labels.ravel(), weights, count), 1e-9
    )
    tone = extended(means[labels][..., None], drawn)[..., 0]
    lightness = np.clip(0.75 * wanted[..., 0] + 0.25 * tone + 0.8 * (own[..., 0] - tone), 2, 99)
    strength = np.minimum(np.minimum(lightness / (wanted[..., 0] + 1), (105 - lightness) / (105 - wanted[..., 0])), 1)
    recoloured = np.dstack([lightness, 0.9 * wanted[..., 1:] * strength[..., None] + 0.1 * own[..., 1:]])
    amount = blur(layer[..., 3], softness)[..., None] / 255
    result = colour.copy()
    np.copyto(result[box.slices], to_rgb(own + amount * (recoloured - own)), where=amount > 0.002)
    return result
