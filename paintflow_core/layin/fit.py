"""Fitting a cut-out to an outline, or into a mask."""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image
from scipy.ndimage import distance_transform_edt

from paintflow_core.geometry import Box, scaled
from paintflow_core.layin.cutout import body_of
from paintflow_core.layin.match import Match, contour, match, moved
from paintflow_core.layin.outline import working_copy
from paintflow_core.layin.rasters import closed, grown, to_bytes
from paintflow_core.layin.warp import Anchors, bent, landings, read_shifts
from paintflow_core.pixels import depth, extended, resized, size_of

ALL_PARTS = 0.002  # the `least` at which even a balloon's basket counts
UNLIKE = 0.52  # the cost of a match past which bending would only disfigure the subject
UNBENT = np.zeros((2, 2, 2))


@dataclass(frozen=True, eq=False)
class Figure:
    """A silhouette at working size, and the box of the full-size picture that it shows."""

    box: Box
    body: np.ndarray
    sticks: bool = False  # drawn as a stick figure, which has a pose but no thickness

    @classmethod
    def of(cls, area: np.ndarray) -> "Figure":
        box, coverage = working_copy(area)
        return cls(box, coverage >= 0.4 * coverage.max())

    @property
    def enlargement(self) -> np.ndarray:
        """(3, 3), from working pixels to the picture's."""
        x, y = np.array(self.box.size) / size_of(self.body)
        return np.array([[x, 0, self.box.x0 + (x - 1) / 2], [0, y, self.box.y0 + (y - 1) / 2], [0, 0, 1]])


def onto_outline(subject: Image.Image, target: Figure, room: Figure, box: Box) -> tuple[np.ndarray, bool]:
    """uint8 RGBA of `box`: the subject posed and bent onto the target's silhouette, and kept in `room`, the mask.

    The flag says whether it was bent. An outline that is nothing like the subject gives only its place and size.
    """
    source = Figure.of(body_of(np.asarray(subject)[..., 3]))
    outline, main, whole = contour(target.body), contour(source.body), contour(source.body, ALL_PARTS)
    found = match(main, outline)
    if not np.array_equal(main, whole):  # a small detached part may have been drawn or left out
        found = min(found, match(whole, outline), key=lambda one: one.cost)
    if found.cost > UNLIKE:
        hull = cv2.fillConvexPoly(np.zeros(target.body.shape, np.uint8), cv2.convexHull(outline.astype(np.int32)), 1)
        to_target = np.linalg.inv(target.enlargement) @ room.enlargement
        allowed = cv2.warpAffine(room.body.astype(np.uint8), to_target[:2], size_of(hull)) > 0
        space = grown(hull > 0, 0.05 * max(hull.shape)) & allowed
        pose = _unbent(source.body, space if space.any() else hull > 0, found)
        if _zoom(pose) > 0.55 * _zoom(found.pose):
            return _rendered(subject, source, target, pose, UNBENT, box), False
    # The closer the outline, the more closely it is followed.
    stiffness = 150 if target.sticks else float(np.exp(np.interp(found.cost, (0.2, 0.42, 0.6), np.log((1.5, 6, 200)))))
    anchors = Anchors(found.target, moved(found.source, found.pose), found.trust)
    shifts = bent(anchors, target.body, stiffness)
    if kept := _kept_in(room, target, anchors, moved(whole, found.pose), shifts):
        shifts = bent(kept, target.body, stiffness)
    return _rendered(subject, source, target, found.pose, shifts, box), True


def _kept_in(room: Figure, target: Figure, anchors: Anchors, edge: np.ndarray, shifts: np.ndarray) -> Anchors | None:
    """Anchors that draw back whatever part of the posed `edge` the mask would cut off, or None if there is no need.

    A mask that hides much of the outline, or a narrow strip across it, puts the subject behind something.
    """
    to_room = np.linalg.inv(room.enlargement) @ target.enlargement
    reach = closed(room.body, 0.03 * max(room.body.shape))

    def in_room(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, y = np.clip(np.rint(moved(points, to_room[:2])), 0, np.array(size_of(reach)) - 1).astype(int).T
        return y, x

    landed = landings(edge, shifts, size_of(target.body))
    astray = ~reach[in_room(landed)]
    inner = depth(room.body) > 2.5
    if not (astray.any() and inner.any()) or room.body[in_room(np.argwhere(target.body)[:, ::-1])].mean() < 0.88:
        return None
    nearest = distance_transform_edt(~inner, return_distances=False, return_indices=True)
    homes = moved(nearest[::-1, *in_room(landed[astray])].T, np.linalg.inv(to_room)[:2])
    return Anchors(
        np.vstack([anchors.target, homes]),
        np.vstack([anchors.source, edge[astray]]),
        np.concatenate([anchors.trust * room.body[in_room(anchors.target)], np.full(len(homes), 6)]),
    )


def into_mask(subject: Image.Image, target: Figure, box: Box) -> np.ndarray:
    """uint8 RGBA of `box`: the subject as large as it can be inside the target, with room for its edge."""
    source = Figure.of(body_of(np.asarray(subject)[..., 3]))
    inwards = depth(target.body)
    space = inwards > min(0.2 * inwards.max(), 0.035 * max(inwards.shape))
    edge = contour(space)
    found = match(contour(source.body), edge)
    pose = _unbent(source.body, space, found)
    limbed = space.sum() < 0.8 * cv2.contourArea(cv2.convexHull(edge.astype(np.float32)))
    if limbed and found.cost < 0.45 and _zoom(found.pose) > 1.35 * _zoom(pose):  # the mask is a drawing of the subject
        return onto_outline(subject, Figure(target.box, space), target, box)[0]
    return _rendered(subject, source, target, pose, UNBENT, box)


def _zoom(pose: np.ndarray) -> float:
    return float(np.sqrt(abs(np.linalg.det(pose[:2, :2]))))


def _unbent(body: np.ndarray, space: np.ndarray, found: Match) -> np.ndarray:
    """The largest pose in `space`: as photographed, or turned and mirrored as in `found` if that is much larger."""
    pose = _largest_inside(body, space, np.eye(2))
    left, _, right = np.linalg.svd(found.pose[:, :2])
    turned = left @ right
    if turned[1, 1] < np.cos(np.radians(30)):
        return pose
    other = _largest_inside(body, space, turned)
    return other if _zoom(other) > 1.15 * _zoom(pose) else pose


def _largest_inside(body: np.ndarray, room: np.ndarray, turned: np.ndarray) -> np.ndarray:
    """The pose at which `body` is largest while all but a trace of it is in `room`, by bisection at half size."""
    walls = 1 - resized(room, scaled(size_of(room), 0.5))
    corners = cv2.convexHull(cv2.findNonZero(body.view(np.uint8)))[:, 0] @ turned.T
    low, extent = corners.min(axis=0), np.ptp(corners, axis=0) + 1
    upright = cv2.warpAffine(
        body.astype(np.float32), np.column_stack([turned, -low]), np.ceil(extent).astype(int).tolist()
    )
    least, most = 0.01, float(min(size_of(room) / extent))
    corner = np.array(np.unravel_index(depth(room).argmax(), room.shape)[::-1], float)
    for _ in range(8):
        scale = (least + most) / 2
        stamp = resized(upright, scaled(size_of(upright), scale / 2))[: len(walls), : walls.shape[1]]
        spill = cv2.matchTemplate(walls, stamp, cv2.TM_CCORR)
        places = np.argwhere(spill <= 0.002 * stamp.sum() + 1e-3)[:, ::-1]
        if len(places):
            least, corner = scale, 2 * places[np.square(places - places.mean(axis=0)).sum(axis=1).argmin()]
        else:
            most = scale
    return np.column_stack([least * turned, corner - least * low])


def _rendered(
    subject: Image.Image, source: Figure, target: Figure, pose: np.ndarray, shifts: np.ndarray, box: Box
) -> np.ndarray:
    forth = target.enlargement @ np.vstack([pose, (0, 0, 1)]) @ np.linalg.inv(source.enlargement)
    zoom = _zoom(forth)
    pixels = _prepared(subject, min(1, 1.3 * zoom))
    shrink = (np.array(size_of(pixels)) - 4) / subject.size
    back = np.linalg.inv(forth)[:2] * shrink[:, None]
    back[:, 2] += 2 + (shrink - 1) / 2

    x, y = np.arange(box.x0, box.x1, dtype=np.float32), np.arange(box.y0, box.y1, dtype=np.float32)
    width, height = target.box.size
    shifts = shifts * np.diag(target.enlargement)[:2]
    places = read_shifts(shifts, (x + 0.5 - target.box.x0) / width, (y + 0.5 - target.box.y0) / height)
    places[..., 0] += x
    places[..., 1] += y[:, None]
    fitted = cv2.remap(pixels, cv2.transform(places, back), None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    if zoom > 1.3 and np.median(pixels[..., 3][pixels[..., 3] > 32]) > 240:  # an enlarged edge stays an edge
        fitted[..., 3] = cv2.LUT(fitted[..., 3], to_bytes(120 + (np.arange(256) - 112) * min(zoom / 1.3, 4)))
    return fitted


def _prepared(subject: Image.Image, scale: float) -> np.ndarray:
    """RGBA with a clear border of two pixels. Colour runs on past the edge, in place of the old background's fringe."""
    sized = subject.resize(scaled(subject.size, scale), Image.Resampling.LANCZOS)
    pixels = np.pad(np.asarray(sized), ((2, 2), (2, 2), (0, 0)))
    body = pixels[..., 3] >= 0.6 * np.percentile(pixels[..., 3][pixels[..., 3] >= pixels[..., 3].max() // 8], 50)
    fringe = max(1.0, min(subject.size[0] * scale, 1000) / 400)
    core = depth(body) > fringe
    clean = core | (body & ~grown(core, fringe + 1))  # a mast is all fringe, and keeps it
    return np.dstack([to_bytes(extended(pixels[..., :3], clean)), pixels[..., 3]])
