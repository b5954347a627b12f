"""Drawn shapes with no reference: filled with colour, and modelled with light and shade."""

from collections.abc import Sequence

import cv2
import numpy as np

from paintflow_core.geometry import box_of
from paintflow_core.layin.outline import Outline, read_outline, working_copy
from paintflow_core.layin.rasters import cropped, grown, laid, mottling, over, to_bytes
from paintflow_core.pixels import blur, depth, extended, ramp, resized, size_of, to_lab, to_rgb
from paintflow_core.stages import Region

WIDEST_GAP = 0.22  # of a shape's edge; a line that leaves more open than this stays a line
LIGHT = np.array([-0.5, -0.62, 0.6], np.float32)  # from the upper left, as in most paintings
MOST_CELLS = 48  # more than these are hatching, not shapes
EARTHS = np.array([[48, 30, 34], [68, 8, 44], [42, -2, -24], [50, -16, 24]], np.float32)  # sienna, ochre, blue, green


def shapes(
    region: Region, named: Sequence[np.ndarray], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray | None, int]:
    """uint8 RGBA of the region's size, the guides, and how many shapes or lines the colour layer left uncoloured.

    Those take the `named` colours (CIELAB), the largest first, or else colours from the painting.
    """
    size, box = size_of(region.mask), box_of(region.mask)
    box = (box if region.sketch is None else box.union(box_of(region.sketch))).grown(8, size)
    colours = None if region.colours is None else region.colours[box.slices]
    if region.sketch is None:
        assert colours is not None
        return laid(_daubs(colours, region.mask[box.slices]), box, size), None, 0
    picture, guides, uncoloured = _outlined(region.sketch[box.slices], colours, list(named) or _borrowed(region), rng)
    if colours is not None and (apart := _beside(colours, picture[..., 3]))[..., 3].any():
        picture = over(picture, _daubs(apart, region.mask[box.slices]))
    return laid(picture, box, size), laid(guides, box, size) if guides.any() else None, uncoloured


def _outlined(
    sketch: np.ndarray, colours: np.ndarray | None, spare: list[np.ndarray], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, int]:
    outline, size = read_outline(sketch, WIDEST_GAP), size_of(sketch)
    drawn = np.zeros((*outline.lines.shape, 4), np.uint8) if colours is None else outline.sampled(colours)
    local, shade, uncoloured = _cells(outline, drawn, spare)
    colour = _modelled(local, shade + 0.06 * mottling(size_of(shade), (5, 5), rng))
    accent = blur(outline.lines & (depth(outline.enclosed) > outline.width), 0.6)
    colour[..., 0] *= 1 - 0.4 * accent - 0.25 * (outline.open_lines & (drawn[..., 3] == 0))

    # The shapes' edges are smoothed at working size and cut at full size; open lines stay as they were drawn.
    edge = min(0.5, 0.4 / outline.scale)
    alpha = ramp(outline.on_region(blur(outline.enclosed, 1.0), size), 0.5 - edge, 0.5 + edge)
    lines = sketch & (outline.on_region(grown(outline.open_lines, 1.5), size) > 0)
    alpha = np.maximum(alpha, np.minimum(2.2 * blur(lines, max(0.7, outline.scale / 2)), 1))
    picture = np.dstack([outline.on_region(to_rgb(colour), size), to_bytes(alpha * 255)])
    return picture, lines | outline.inner_lines(sketch), uncoloured


def _beside(colours: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """The colour layer without the scribbles that only say what colour a shape is."""
    count, labels = cv2.connectedComponents((colours[..., 3] > 0).view(np.uint8))
    apart = np.bincount(labels.ravel(), alpha.ravel(), count) < 128 * np.bincount(labels.ravel())
    return np.dstack([colours[..., :3], colours[..., 3] * apart[labels]])


def _daubs(colours: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The colour layer as it was drawn, its colours run together a little and its separate forms rounded."""
    covered = colours[..., 3] > 0
    if not covered.any():
        return colours
    box, coverage = working_copy(covered)
    small = size_of(coverage)
    weighted = (
        resized(cropped(colours[..., :3] * covered[..., None], box), small) / np.maximum(coverage, 0.01)[..., None]
    )
    local = blur(extended(to_lab(to_bytes(weighted)), coverage >= 0.5 * coverage.max()), 1)
    if covered[mask].mean() < 0.85:  # more than that is a background blocked in, and has no form
        local = _modelled(local, 0.8 * extended(_shading(coverage > 0)[..., None], coverage > 0)[..., 0])
    return np.dstack([laid(resized(to_rgb(local), box.size), box, size_of(mask)), colours[..., 3]])


def _cells(outline: Outline, drawn: np.ndarray, spare: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, int]:
    """The flat colour (CIELAB) and the shading of each area that the lines close off."""
    given, given_colour = drawn[..., 3] > 63, to_lab(drawn[..., :3])
    _, labels, stats, _ = cv2.connectedComponentsWithStats(
        (outline.enclosed & ~outline.spine).view(np.uint8), connectivity=4
    )
    areas = stats[1:, cv2.CC_STAT_AREA]
    cells = [labels == n + 1 for n in np.argsort(-areas, kind="stable")[:MOST_CELLS] if areas[n] > outline.width**2]
    local, known = np.zeros_like(given_colour), np.zeros_like(given)
    shade = 0.6 * _shading(outline.enclosed)
    uncoloured, last_area, chink = 0, np.inf, 0.01 * outline.enclosed.sum()
    colours_to_go_round = (areas >= chink).sum() <= len(spare)
    for cell in cells:
        box = box_of(cell).grown(2, size_of(cell)).slices
        scribbled = (cell & given)[box]
        if scribbled.sum() > 0.02 * cell.sum() or (scribbled & (depth(cell[box]) > 8)).any():
            paint = blur(extended(given_colour[box], scribbled), 1.5)
        elif known.any() and cell.sum() < chink:
            continue  # a chink between lines takes its neighbours' colour
        else:
            # With too few colours, shapes of one size (petals, windows) share one, and then the list comes round again.
            if colours_to_go_round or cell.sum() < 0.7 * last_area:
                uncoloured, last_area = uncoloured + 1, cell.sum()
            lap, n = divmod(uncoloured - 1, len(spare))
            paint = np.broadcast_to(spare[n] + ((0, -11, 9)[lap % 3], 0, 0), local[box].shape)
        local[box][cell[box]] = paint[cell[box]]
        shade[box] += 0.4 * _shading(cell[box])
        known |= cell
    lines = outline.open_lines & ~known
    if lines.any():
        near = given & grown(lines, 3)
        uncoloured += not near.any()
        local[lines] = extended(given_colour, near)[lines] if near.any() else spare[min(uncoloured, len(spare)) - 1]
    return extended(local, known | lines), extended(shade[..., None], outline.enclosed | lines)[..., 0], uncoloured


def _shading(body: np.ndarray) -> np.ndarray:
    """From -1 in shadow to 1 in full light, and 0 outside: the shape blown up like a cushion, and lit."""
    inward = depth(np.pad(body, 1))[1:-1, 1:-1]
    inward = blur(inward, 0.8 + 0.03 * float(inward.max()))
    # Each part is as thick as it is wide, so a leg rounds off as fully as a body does.
    thickness = blur(cv2.dilate(inward, None, iterations=round(0.6 * float(inward.max())) + 1), 4)
    height = np.sqrt(inward * np.maximum(2 * thickness - inward, 0))
    soft = blur(height, 1 + 0.2 * float(inward.max()))
    height += ramp(inward, 0, 0.5 * float(inward.max()) + 1) * (soft - height)
    across, down = (cv2.Sobel(height, -1, dx, 1 - dx) / 8 for dx in (1, 0))
    facing = (LIGHT[2] - across * LIGHT[0] - down * LIGHT[1]) / np.sqrt(1 + across**2 + down**2)
    reflected = 0.7 * np.maximum(-facing - 0.05, 0)  # light thrown back into the far side of the shadow
    return body * np.clip((np.maximum(facing, -0.05) + reflected - 0.52) / 0.48, -1, 1)


def _modelled(local: np.ndarray, shade: np.ndarray) -> np.ndarray:
    """Warm lights and cool shadows on a flat colour, in CIELAB."""
    light, dark = np.maximum(shade, 0) ** 2, np.maximum(-shade, 0)
    colour = local * np.dstack([1 - 0.42 * dark, *[1 - 0.25 * dark - 0.12 * light] * 2])
    colour[..., 0] += light * np.minimum(17, 0.6 * (100 - local[..., 0]))
    colour[..., 2] += 8 * light - 7 * dark
    return colour


def _borrowed(region: Region) -> list[np.ndarray]:
    """Colours from the painting that will show against the paint under the mask; earth colours on bare canvas."""
    step = max(1, max(region.mask.shape) // 96)
    canvas, mask = to_lab(region.canvas[::step, ::step]), region.mask[::step, ::step]
    behind = np.median(canvas[mask] if mask.any() else canvas[0], axis=0)
    paint = canvas[region.painted[::step, ::step]]
    paint = paint[paint[:, 0] > 28]  # nothing darker can be modelled
    chosen: list[np.ndarray] = []
    for _ in range(3 if len(paint) else 0):
        apart = np.min([np.linalg.norm(paint - colour, axis=1) for colour in (behind, *chosen)], axis=0)
        liked = apart + 0.4 * np.hypot(paint[:, 1], paint[:, 2])
        pick = np.argsort(liked, kind="stable")[int(0.985 * (len(paint) - 1))]
        if apart[pick] > 24:
            chosen.append(paint[pick])
    return chosen or sorted(EARTHS, key=lambda earth: bool(np.linalg.norm(earth - behind) < 30))
