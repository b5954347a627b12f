from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

from paintflow_core.dataset import edges, masks
from paintflow_core.dataset.pairs import Segment, make_pairs
from paintflow_core.dataset.scenes import Scene
from paintflow_core.dataset.sources import Source
from paintflow_core.edit import MANNERS
from paintflow_core.geometry import Box

SOURCE = Source("a.png", "two balls", "a", Path("a.png"))


def disc(x, y, radius, size=96):
    return np.hypot(*(np.indices((size, size)) - np.reshape((y, x), (2, 1, 1)))) <= radius


@pytest.mark.parametrize("seed", range(5))
def test_masks_grow_irregularly_by_three_to_six_pixels(seed):
    segment = disc(128, 128, 70, 256)
    grown, distance = masks.distort(segment, np.random.default_rng(seed)), distance_transform_edt(~segment)
    assert grown[distance <= 3].all() and not grown[distance > 6].any()
    assert 0.15 < grown[(distance > 4) & (distance <= 5)].mean() < 0.85


def test_empty_tiny_and_overwhelming_segments_are_filtered():
    assert [masks.usable(disc(48, 48, radius)) for radius in (-1, 3, 20, 90)] == [False, False, True, False]
    assert not masks.usable(~disc(48, 30, 40)), "the ground round a subject"


def test_backgrounds_keep_fainter_edges():
    photo = np.full((96, 96, 3), 100, np.uint8)
    photo[:, 24:], photo[:, 72:] = 200, 228
    strength = edges.canny(photo)
    columns = {kind: edges.binarise(strength, level)[48].nonzero()[0] for kind, level in edges.THRESHOLDS.items()}
    assert columns["foreground"] == pytest.approx([23.5], abs=1)
    assert columns["background"] == pytest.approx([23.5, 71.5], abs=1)


def test_each_object_gets_its_own_mask_sketch_and_reference():
    left, right = disc(25, 48, 14), disc(72, 48, 14)
    photo = np.full((96, 96, 3), 220, np.uint8)
    photo[left], photo[right] = (170, 20, 20), (20, 20, 170)
    samples = make_pairs(SOURCE, Scene(photo), [Segment("red ball", left), Segment("blue ball", right)], seed=1)
    assert len({sample.seed for sample in samples}) == 2
    for sample, segment, channel in zip(samples, (left, right), (0, 2), strict=True):
        assert sample.sketch.sum() > 70 and distance_transform_edt(~segment)[sample.sketch].max() <= 2
        assert sample.mask[segment].all() and sample.mask.sum() > segment.sum()
        reference = np.asarray(sample.reference())
        assert reference.shape == (29, 29, 4) and reference[14, 14, :3].argmax() == channel
        assert 1 < np.abs(sample.oil.astype(int) - photo).mean() < 30


def test_without_a_subject_a_half_crop_is_masked_and_the_manners_vary():
    photo = np.full((48, 48, 3), 90, np.uint8)
    samples = [sample for seed in range(25) for sample in make_pairs(SOURCE, Scene(photo), [], seed)]
    boxes = {Box.around(sample.segment) for sample in samples}
    assert {box.size for box in boxes} == {(24, 24)} and len(boxes) > 20
    assert {sample.kind for sample in samples} == {"background"}
    assert {sample.manner for sample in samples} == set(MANNERS)
