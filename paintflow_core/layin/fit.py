"""Fitting a cut-out to an outline, or into a mask."""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from paintflow_core.geometry import Box
from paintflow_core.layin.cutout import body_of
from paintflow_core.layin.match import contour, match, turn
from paintflow_core.layin.outline import working_copy
from paintflow_core.layin.rasters import bled, depth, grown, resized, scaled, size_of, to_bytes
from paintflow_core.layin.warp import bent, read_shifts

ALL_PARTS = 0.002  # the `least` at which even a balloon's basket counts


@dataclass(frozen=True, eq=False)
class Figure:
    """A silhouette at working size, and the box of the full-size picture that it shows."""

    box: Box
    body: np.ndarray

    @classmethod
    def of(cls, area: np.ndarray) -> "Figure":
        box, coverage = working_copy(area)
        return cls(box, coverage >= 0.4 * coverage.max())

    @property
    def enlargement(self) -> np.ndarray:
        """(3, 3), from working pixels to the picture's."""
        x, y = np.array(self.box.size) / size_of(self.body)
        return np.array([[x, 0, self.box.x0 + (x - 1) / 2], [0, y, self.box.y0 + (y - 1) / 2], [0, 0, 1]])


def onto_outline(subject: Image.Image, target: Figure, box: Box) -> np.ndarray:
    """uint8 RGBA of `box`: the subject posed and bent onto the target's silhouette."""
    source = Figure.of(body_of(np.asarray(subject)[..., 3]))
    outline, main, whole = contour(target.body), contour(source.body), contour(source.body, ALL_PARTS)
    # A small detached part may have been drawn or left out.
    found = min(
        (match(own, outline) for own in ([main] if np.array_equal(main, whole) else [main, whole])),
        key=lambda m: m.cost,
    )
    # A close outline is followed closely. One that is little like the subject gives it only its place and its lean.
    stiffness = float(np.exp(np.interp(found.cost, (0.2, 0.45, 0.8), np.log((1.5, 6, 60)))))
    return _rendered(subject, source, target, found.pose, bent(found, target.body, stiffness), box)


def into_mask(subject: Image.Image, target: Figure, box: Box) -> np.ndarray:
    """uint8 RGBA of `box`: the subject, unbent, as large as it can be inside the target with room for its edge."""
    source = Figure.of(body_of(np.asarray(subject)[..., 3]))
    inwards = depth(target.body)
    room = inwards > min(0.15 * inwards.max(), 0.035 * max(inwards.shape))
    pose = _largest_inside(source.body, room, np.eye(2))
    # A mask in the subject's own shape says which way it faces.
    found = match(contour(source.body), contour(target.body))
    left, _, right = np.linalg.svd(found.pose[:, :2])
    angle = np.degrees(np.arctan2(-(left @ right)[0, 1], (left @ right)[1, 1]))
    if abs(angle) < 30:
        turned = _largest_inside(source.body, room, turn(angle, np.linalg.det(left @ right) < 0))
        if np.linalg.norm(turned[:, :2]) > 1.15 * np.linalg.norm(pose[:, :2]):
            pose = turned
    return _rendered(subject, source, target, pose, np.zeros((2, 2, 2)), box)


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
    zoom = float(np.sqrt(abs(np.linalg.det(forth))))
    pixels = _prepared(subject, min(1, 1.3 * zoom))
    shrink = np.array(size_of(pixels)) - 4, np.array(subject.size)
    back = np.linalg.inv(forth)[:2] * (shrink[0] / shrink[1])[:, None]
    back[:, 2] += 2 + (shrink[0] / shrink[1] - 1) / 2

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
    pixels = np.pad(subject.resize(scaled(subject.size, scale), Image.Resampling.LANCZOS), ((2, 2), (2, 2), (0, 0)))
    body = pixels[..., 3] >= 0.6 * np.percentile(pixels[..., 3][pixels[..., 3] >= pixels[..., 3].max() // 8], 50)
    fringe = max(1.0, min(subject.size[0] * scale, 1000) / 400)
    core = depth(body) > fringe
    clean = core | (body & ~grown(core, fringe + 1))  # a mast is all fringe, and keeps it
    return np.dstack([to_bytes(bled(pixels[..., :3], clean)), pixels[..., 3]])
