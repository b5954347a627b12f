"""Finding the subject of a photograph: many guesses at where it is, each refined, and the most thing-like kept."""

from functools import partial

import cv2
import numpy as np

from paintflow_core.geometry import box_of
from paintflow_core.layin.match import POINTS, contour, unlikeness
from paintflow_core.layin.rasters import grown, overlap, parts, signed_depth, solid
from paintflow_core.layin.seek import Sighting, sightings
from paintflow_core.layin.segment import DIRECTIONS, Photo, barrier, cut, odds
from paintflow_core.pixels import blur, depth

_ROUND = np.linspace(0, 2 * np.pi, POINTS, endpoint=False)
CIRCLE = 100 * np.column_stack([np.cos(_ROUND), -np.sin(_ROUND)])


def find_subject(photo: Photo, within: np.ndarray, outline: np.ndarray | None) -> np.ndarray | None:
    """The likeliest subject inside `within`, shaped like the contour `outline` if there is one."""
    backgrounds = _backgrounds(within)
    areas = _by_contrast(photo, within, backgrounds)
    if not areas:
        return None
    surest = backgrounds[len(backgrounds) // 2]
    strange = odds(photo, ~surest, surest, 0.5)
    merit = partial(_merit, photo, within, _centrality(within), strange)
    seen = sightings(photo, CIRCLE if outline is None else outline, areas, within)
    seen.sort(key=lambda sighting: -12 * np.log(max(sighting.fit, 1e-3)) - merit(sighting.area))
    distinct = [one for n, one in enumerate(seen) if all(overlap(one.area, better.area) < 0.95 for better in seen[:n])]
    for sighting in distinct[:3]:
        # An outline that lies badly on the picture must not force its shape on the cut.
        for strength in np.interp(sighting.fit, (0.45, 0.75), (0.5, 1)) * np.array([0.8, 2.5]):
            areas.append(_by_outline(photo, sighting, within, strength))
    areas = [area for area in areas if area.any()]
    worth = np.array([merit(area) for area in areas])
    if outline is not None:
        # A sketch that fits nowhere shows another pose, and has little say.
        say = np.interp(max((sighting.fit for sighting in seen), default=0), (0.42, 0.6), (1.5, 6.5))
        for n, area in enumerate(areas):
            worth[n] -= say * np.log(0.12 + min(unlikeness(contour(np.pad(area, 4)), outline), 0.8))
    return areas[worth.argmax()] if np.isfinite(worth).any() else None


def _backgrounds(within: np.ndarray) -> list[np.ndarray]:
    """What may be taken for background: all that is outside the selection, or else some of the frame."""
    if within.mean() <= 0.92:
        return [~within]
    height, width = within.shape
    rim = max(1, round(0.02 * max(height, width)))
    frame = np.ones_like(within)
    frame[rim:-rim, rim:-rim] = False
    # People, plants and towers rise from the foot of the picture, and may fill its width.
    open_below, above = frame.copy(), frame.copy()
    open_below[rim:, width // 8 : width - width // 8] = False
    above[round(0.4 * height) :] = False
    return [edge | ~within for edge in (frame, open_below, above)]


def _by_contrast(photo: Photo, within: np.ndarray, backgrounds: list[np.ndarray]) -> list[np.ndarray]:
    """Distinct areas that stand out from one of the backgrounds."""
    central = _centrality(within)
    found: list[np.ndarray] = []
    for background in backgrounds:
        apart = barrier(blur(photo.colour, 1), background)
        strange = blur(1 / (1 + np.exp(2 - odds(photo, ~background, background))), 1.5)
        for belief in (apart * np.sqrt(central), strange * np.sqrt(central), apart * strange * central):
            levels = (255 * belief / max(belief.max(), 1e-6)).astype(np.uint8)
            split = max(cv2.threshold(levels[within], 0, 1, cv2.THRESH_OTSU)[0], 1)
            prior = np.clip(2.5 * (levels / split - 1), -2, 2)
            area = (prior > 0) & ~background
            for weight in (0.6, 0.3, 0.2):
                gain = odds(photo, area, ~area + 2.0 * background) + weight * prior - 0.3 - background
                area = main_part(cut(photo, np.where(within, gain, -9), steps=40), prior)
            if area.any() and all(overlap(area, other) < 0.95 for other in found):
                found.append(area)
    return found


def _by_outline(photo: Photo, sighting: Sighting, within: np.ndarray, strength: float) -> np.ndarray:
    """The area that a sighted outline stands for. Where the colours are clear they overrule it."""
    area = sighting.area
    inwards = signed_depth(area)
    prior = strength * np.tanh(inwards / 4 + 0.1)
    # What lies just outside the outline may be a part that was not drawn, so it says little of the background.
    doubt = np.where((inwards > -0.16 * np.sqrt(area.sum())) & within, 0.01, 1)
    for _ in range(2):
        gain = odds(photo, area * np.clip(inwards / 5, 0.2, 1), ~area * doubt) + prior - 0.3
        area = main_part(cut(photo, np.where(within, gain, -9), 0.7, 40), prior)
        doubt = np.maximum(doubt, 0.5)
    return area


def main_part(area: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The connected part that the prior favours most."""
    count, labels = cv2.connectedComponents(area.view(np.uint8))
    if count < 3:
        return area
    favour = np.bincount(labels.ravel(), np.exp(np.clip(prior, -3, 2) / 2).ravel())
    return labels == 1 + favour[1:].argmax()


def _centrality(within: np.ndarray) -> np.ndarray:
    box = box_of(within)
    y, x = np.ogrid[: within.shape[0], : within.shape[1]]
    away = ((2 * x + 1 - box.x0 - box.x1) / box.size[0]) ** 2 + ((2 * y + 1 - box.y0 - box.y1) / box.size[1]) ** 2
    return np.exp(-1.2 * away).astype(np.float32)


def edge_support(photo: Photo, area: np.ndarray) -> np.ndarray:
    """For each pixel on the rim of `area`, how strong an edge of the photograph runs along it."""
    soft = blur(area, 1.5)
    y, x = np.nonzero(
        cv2.morphologyEx(area.view(np.uint8), cv2.MORPH_GRADIENT, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    )
    angle = np.arctan2(cv2.Sobel(soft, -1, 0, 1)[y, x], cv2.Sobel(soft, -1, 1, 0)[y, x])
    return photo.edges[y, x, np.rint(angle * DIRECTIONS / np.pi).astype(int) % DIRECTIONS]


def _merit(photo: Photo, within: np.ndarray, central: np.ndarray, strange: np.ndarray, area: np.ndarray) -> float:
    """How much an area is like a photograph's subject. `strange` is the log odds that a pixel is not background."""
    area = solid(area)
    support = edge_support(photo, area)
    if not support.size:
        return -np.inf
    inside, outside = (
        np.bincount(photo.swatch[side], minlength=len(photo.kinship)) @ photo.kinship / side.sum()
        for side in (area, ~area)
    )
    inwards = signed_depth(area)
    beside, rim = (inwards < 0) & (inwards > -8) & within, area & (inwards < 6)
    hull = cv2.contourArea(cv2.convexHull(cv2.findNonZero(area.view(np.uint8)))) + 1
    spanned = np.prod(box_of(area).size) / np.prod(box_of(within).size)
    return float(
        4.2 * np.log(support + 0.08).mean()  # edged all round
        + 4.2 * np.log(1.01 - np.sqrt(inside * outside).sum())  # unlike the rest in colour
        + 1.4 * np.log((central * area).sum() / (central * within).sum())  # large
        + 3.5 * np.log(central[area].mean())  # central
        + 0.8 * np.log(support.size / np.sqrt(area.sum()))  # with its limbs,
        + 2.5 * np.log(min(area.sum() / hull, 1))  # but not straggling
        - 4.0 * (strange[beside] > 1).sum() / max(beside.sum(), 1)  # with no part left behind
        - 7.0 * (strange[rim] < 0).mean()  # and no background taken along
        - 5.0 * np.mean([area[0].mean(), area[:, 0].mean(), area[:, -1].mean(), 0.3 * area[-1].mean()])  # uncropped
        + 3.2 * np.log(min(spanned, 0.8)) * (not within.all())  # filling the painter's selection
    )


def without_false_holes(colour: np.ndarray, area: np.ndarray) -> np.ndarray:
    """Fills the holes, except those like the one in a jug's handle: thin-walled, with the same colour beyond."""
    whole = solid(area)
    inwards, box = depth(whole), box_of(whole)
    for hole in parts(whole & ~area, 0.05)[:8]:
        wall = float(inwards[hole].min())
        if hole.sum() > 0.004 * whole.sum() and wall < 0.1 * np.sqrt(whole.sum()):
            beyond = grown(hole, wall + 5) & ~whole
            colours = [np.percentile(colour[side], (25, 75), axis=0) for side in (hole, beyond)]
            gap = box_of(hole)
            # Between legs the ground lies in shadow, and matches less closely.
            low = gap.y1 > box.y0 + 0.7 * box.size[1] and gap.size[1] > 0.7 * gap.size[0]
            if np.linalg.norm(colours[0] - colours[1], axis=1).max() < (18 if low else 6):
                whole &= ~hole
    return whole
