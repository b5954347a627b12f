"""The code round the loop: what the model is shown of a region, and how its picture goes back."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from paintflow_core.diffusion.conditions import CLIP_MEAN, CLIP_SPREAD, clip_pixels
from paintflow_core.diffusion.frame import Frame
from paintflow_core.geometry import Box
from tests.diffusion.scenes import blotches, marked, region_of, ring


@st.composite
def masks(draw):
    size = draw(st.sampled_from([(8, 8), (416, 391), (3000, 60), (9, 900), (1300, 700), (1, 1)]))
    x, y = (draw(st.integers(0, length - 1)) for length in size)
    return marked(size, (x, y, draw(st.integers(x + 1, size[0])), draw(st.integers(y + 1, size[1]))))


@settings(max_examples=60)
@given(masks(), st.sampled_from([(512, 64), (128, 32), (96, 8)]))
def test_any_region_is_framed_whole_and_unstretched_and_goes_back_in_place(mask, model):
    canvas = blotches(mask.shape[::-1], cells=2)
    frame = Frame.around(region_of(canvas, mask), *model)
    assert frame.canvas.shape[:2] == frame.mask.shape == frame.size[::-1] and frame.mask.any()
    assert not any(length % model[1] for length in frame.size) and np.prod(frame.size) <= model[0] ** 2
    assert mask[frame.window.slices].sum() == mask.sum()
    stretch = np.abs(np.divide(frame.window.size, frame.enlargement) - frame.inner.size).max()
    assert stretch <= 1 + 1 / frame.enlargement
    back = frame.put_back(255 - frame.canvas)
    assert np.array_equal(back[~mask], canvas[~mask])
    if min(frame.inner.size) > 16:
        assert np.abs(back[mask].astype(int) - (255 - canvas[mask])).mean() < 4


@pytest.mark.parametrize(("side", "pen"), [(3000, 1), (3000, 150), (512, 3), (512, 40), (130, 1), (130, 10)])
def test_the_hint_is_one_closed_line_4_px_wide_whatever_the_pen_and_the_scale(side, pen):
    size, centre = (side, side), (side // 2, side // 2)
    region = region_of(blotches(size), ring(size, centre, side * 2 // 5, -1), ring(size, centre, side // 4, pen))
    lines = Frame.around(region, 512, 64).sketch
    assert 3 <= 2 * cv2.distanceTransform(lines.view(np.uint8), cv2.DIST_L2, 5).max() <= 8
    assert cv2.connectedComponents((~lines).view(np.uint8), connectivity=4)[0] == 3
    assert np.abs(np.hypot(*(np.argwhere(lines) - 256).T) - 128).max() < 12


def test_a_filled_shape_is_hinted_by_its_outline_and_lines_outside_the_mask_are_dropped():
    size, mask = (512, 512), marked((512, 512), (60, 60, 450, 450))
    stray = marked(size, (5, 5, 500, 8))
    lines = Frame.around(region_of(blotches(size), mask, ring(size, (256, 256), 120, -1) | stray), 512).sketch
    assert lines.sum() > 2500 and np.abs(np.hypot(*(np.argwhere(lines) - 256).T) - 120).max() < 6
    assert Frame.around(region_of(blotches(size), mask, stray), 512).sketch is None


def test_drift_that_varies_across_the_picture_leaves_no_seam_and_no_old_paint():
    size, mask = (512, 512), marked((512, 512), (150, 150, 360, 360))
    truth = blotches(size)
    canvas = np.where(mask[..., None], np.uint8(255), truth)
    drift = np.array([9, -6, 3]) + np.linspace(-12, 12, 512)[None, :, None]
    mended = Frame.around(region_of(canvas, mask), 512).without_drift((truth + drift).round().astype(np.uint8))
    error = np.abs(mended.astype(int) - truth)
    assert error[mask & ~marked(size, (153, 153, 357, 357))].max() <= 1
    assert error[mask].mean() < 2


def test_style_crops_show_only_paint_that_stays():
    size, mask = (900, 700), marked((900, 700), (300, 200, 600, 500))
    painted = ~marked(size, (0, 0, 900, 150))
    canvas = np.where((mask | ~painted)[..., None], np.uint8(0), blotches(size))
    region = replace(region_of(canvas, mask), painted=painted)
    crops = Frame.around(region, 512).style_crops()
    assert len({crop.tobytes() for crop in crops}) == 3
    assert all(np.asarray(crop).min() > 0 and crop.width == crop.height > 120 for crop in crops)
    assert Frame.around(replace(region, painted=mask), 512).style_crops() == []


@pytest.mark.parametrize("cut_out", [True, False])
def test_clip_sees_both_ends_of_a_long_subject(cut_out):
    picture = Image.new("RGBA", (900, 100), "green")
    picture.paste("red", (0, 0, 60, 100))
    picture.paste("blue", (840, 0, 900, 100))
    if cut_out:
        picture = picture.crop((-700, -50, 1000, 900))
    pixels = clip_pixels(picture, 224).permute(1, 2, 0).numpy()
    np.testing.assert_allclose((pixels * CLIP_SPREAD + CLIP_MEAN)[112, [3, -3]], [[1, 0, 0], [0, 0, 1]], atol=0.02)
    shown = Box.around(np.abs(pixels).max(axis=2) > 0.02)  # the rest is what guidance takes for no reference
    assert shown.size == (224, 25 if cut_out else 224)
