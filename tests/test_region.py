import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from paintflow_core.geometry import Box, Layer
from paintflow_core.images import PRIMER, flatten
from paintflow_core.region import blend, crop_region, scattered_parts
from tests.pictures import meadow


@st.composite
def masked_canvases(draw):
    width, height = draw(st.integers(1, 300)), draw(st.integers(1, 300))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    canvas = rng.integers(0, 256, (height, width, draw(st.sampled_from([3, 4]))), np.uint8)
    mask = np.zeros((height, width), bool)
    for _ in range(draw(st.integers(1, 5))):
        x, y = draw(st.integers(0, width - 1)), draw(st.integers(0, height - 1))
        mask[y : y + draw(st.integers(1, 40)), x : x + draw(st.integers(1, 40))] = True
    return canvas, mask


@settings(max_examples=60)
@given(masked_canvases())
def test_paint_goes_back_inside_the_mask_and_nowhere_else(case):
    pixels, mask = case
    canvas, layer = Image.fromarray(pixels).copy(), Layer.trimmed(mask)
    flat = np.asarray(flatten(canvas))
    region = crop_region(canvas, layer)
    patch = canvas.crop(layer.box)
    blend(patch, layer.box, region, 255 - region.canvas, np.ones(region.mask.shape, np.float32))
    canvas.paste(patch, layer.box[:2])
    assert np.array_equal(np.asarray(canvas)[~mask], pixels[~mask])
    assert np.array_equal(np.asarray(canvas)[mask][:, :3], 255 - flat[mask])


@settings(max_examples=60)
@given(masked_canvases(), st.integers(1, 40))
def test_scattered_parts_hold_each_masked_pixel_once(case, gap):
    _, mask = case
    whole = Box(0, 0, *mask.shape[::-1])
    parts = [part.within(whole) for part in scattered_parts(Layer.trimmed(mask), gap)]
    assert np.array_equal(np.sum(parts, axis=0), mask)


def test_far_losses_are_apart_and_near_ones_together():
    mask = np.zeros((500, 500), bool)
    mask[10, 10] = mask[14, 15] = mask[400, 300] = True
    assert [part.box for part in scattered_parts(Layer.trimmed(mask), 24)] == [(10, 10, 16, 15), (300, 400, 301, 401)]


def test_a_region_does_not_grow_with_the_canvas():
    mask = Layer(Box(1000, 1000, 1100, 1080), np.ones((80, 100), bool))
    assert (
        crop_region(Image.new("RGB", (2000, 2000)), mask).box == crop_region(Image.new("RGB", (5000, 4000)), mask).box
    )


def test_primer_and_transparency_are_not_paint():
    canvas = meadow((90, 60)).convert("RGBA")
    canvas.paste((*PRIMER, 255), (0, 0, 30, 60))
    canvas.paste((0, 0, 0, 0), (60, 0, 90, 60))
    region = crop_region(canvas, Layer(Box(40, 20, 50, 30), np.ones((10, 10), bool)))
    assert Box.around(region.painted) == (30, 0, 60, 60)
