"""A reference's subject, placed where the sketch or the mask says, and tinted where the colour layer says."""

import cv2
import numpy as np
from PIL import Image

from paintflow_core.geometry import Box
from paintflow_core.layin.cutout import Selection, subject_in
from paintflow_core.layin.fit import Figure, into_mask, onto_outline
from paintflow_core.layin.match import contour
from paintflow_core.layin.outline import Outline, read_outline
from paintflow_core.layin.rasters import (
    bled,
    blurred,
    box_of,
    cropped,
    depth,
    grown,
    lab,
    laid,
    over,
    parts,
    resized,
    rgb,
    scaled,
    size_of,
    solid,
)
from paintflow_core.stages import Region

WIDEST_GAP = 0.45  # of an outline: a subject is there to be painted even if its whole underside was left undrawn
MOST_COPIES = 12


def figures(region: Region) -> tuple[list[Figure], np.ndarray | None]:
    """Where the subject goes, the largest place first, and the sketch's inner lines."""
    if region.sketch is None:
        whole = Figure.of(region.mask)
        return _apart(whole, 0, 0.15), None
    outline = read_outline(region.sketch, WIDEST_GAP)
    whole = Figure(outline.box, _kept_in(_silhouette(outline), outline, region.mask))
    return _apart(whole, 0.025, 0.08), outline.inner_lines(region.sketch)


def _silhouette(outline: Outline) -> np.ndarray:
    if outline.enclosed.sum() > 0.5 * outline.lines.sum():
        return outline.silhouette
    return solid(grown(outline.lines, 0.04 * max(outline.lines.shape)))  # a stick figure is given some flesh


def _kept_in(body: np.ndarray, outline: Outline, mask: np.ndarray) -> np.ndarray:
    """An outline that only strays from the mask is drawn back into it, so that the subject stays whole."""
    inside = resized(cropped(mask, outline.box), size_of(body)) > 0.5
    if not (body & ~inside).any() or (body & inside).sum() < 0.85 * body.sum():
        return body
    kept = body & (depth(inside) > 2)
    return kept if kept.any() else body


def _apart(whole: Figure, gap: float, least: float) -> list[Figure]:
    """One figure for each large group of shapes that stands clear of the others."""
    groups = [group & whole.body for group in parts(grown(whole.body, gap * max(whole.body.shape)), least)]
    if len(groups) == 1:
        return [Figure(whole.box, groups[0])]
    found = []
    for group in groups[:MOST_COPIES]:
        figure = Figure.of(resized(blurred(group, 0.5), scaled(size_of(group), 2)) >= 0.3)
        zoom = np.tile(np.array(whole.box.size) / size_of(group) / 2, 2)
        found.append(Figure(Box(*np.rint(zoom * figure.box).astype(int).tolist()).moved(*whole.box[:2]), figure.body))
    return found


def cut_for(reference: Image.Image, selection: Selection, figure: Figure, sketched: bool) -> Image.Image:
    """The cut-out, with enough pixels for its place and for the diffusion model's encoder."""
    return subject_in(reference, selection, contour(figure.body) if sketched else None, max(512, figure.box.side))


def placed(subject: Image.Image, places: list[Figure], region: Region) -> np.ndarray:
    """uint8 RGBA of the region's size. Where copies overlap, the lower one is in front."""
    size, fit = size_of(region.mask), into_mask if region.sketch is None else onto_outline
    box = box_of(region.mask).grown(8, size)
    picture = np.zeros((*box.size[::-1], 4), np.uint8)
    for figure in sorted(places, key=lambda figure: figure.box.y1):
        if own := figure.box.grown(figure.box.side // 4, size).overlap(box):
            part = picture[own.relative_to(box).slices]
            fitted = fit(subject, figure, own)
            part[:] = over(fitted, part) if part[..., 3].any() else fitted
    return laid(picture, box, size)


def tinted(colour: np.ndarray, alpha: np.ndarray, colours: np.ndarray) -> np.ndarray | None:
    """The picture recoloured where the colour layer lies on it, its light and shade kept; None if that is nowhere."""
    touched = Box.around((colours[..., 3] > 0) & (alpha > 0))
    if not touched:
        return None
    softness = 0.5 + touched.side / 250
    box = touched.grown(round(4 * softness) + 8, size_of(alpha))
    own, layer = lab(colour[box.slices]), colours[box.slices]
    drawn = layer[..., 3] >= layer[..., 3].max() / 2
    wanted = bled(lab(layer[..., :3]), drawn)
    # The tone that is replaced is the mean of what lies under each passage of colour, so its modelling stays.
    count, labels = cv2.connectedComponents(drawn.view(np.uint8))
    weights = alpha[box.slices].ravel() + 1e-6
    means = np.bincount(labels.ravel(), own[..., 0].ravel() * weights, count) / np.maximum(
        np.bincount(labels.ravel(), weights, count), 1e-9
    )
    tone = bled(means[labels][..., None], drawn)[..., 0]
    lightness = np.clip(0.75 * wanted[..., 0] + 0.25 * tone + 0.8 * (own[..., 0] - tone), 2, 99)
    strength = np.minimum(np.minimum(lightness / (wanted[..., 0] + 1), (105 - lightness) / (105 - wanted[..., 0])), 1)
    recoloured = np.dstack([lightness, 0.9 * wanted[..., 1:] * strength[..., None] + 0.1 * own[..., 1:]])
    amount = blurred(layer[..., 3], softness)[..., None] / 255
    result = colour.copy()
    np.copyto(result[box.slices], rgb(own + amount * (recoloured - own)), where=amount > 0.002)
    return result
