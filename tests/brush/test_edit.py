import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageFilter
from scipy import ndimage
from skimage import data

from paintflow_core import Cancelled, brush
from paintflow_core.edit import MANNERS
from paintflow_core.geometry import Layer
from paintflow_core.images import PRIMER, blank_canvas
from paintflow_core.region import crop_region
from tests.brush.studies import LOW, MIDDLE, RED, SIZE, apart, level, marks, oval, paint, streaked

SHAPE, MASK, CORE = (oval(MIDDLE, grown=margin) for margin in (0, 25, -12))


@pytest.mark.parametrize("contrast", [2, 8, 24])
def test_a_flat_subject_takes_the_contrast_of_the_canvas(contrast):
    canvas = streaked(contrast)
    assert 0.55 < marks(paint(canvas, SHAPE, MASK))[CORE].std() / marks(canvas).std() < 1.5


def test_the_subject_is_opaque_and_keeps_its_colour():
    canvas = streaked(20)
    painted = paint(canvas, SHAPE, MASK)
    assert abs(np.corrcoef(marks(painted)[CORE], marks(canvas)[CORE])[0, 1]) < 0.15
    red, green, blue = painted[CORE].mean(axis=0)
    assert red > green + 40 and red > blue + 40


def test_a_subject_is_no_lighter_than_a_dark_painting():
    assert paint(streaked(15, colour=(50, 40, 30)), SHAPE, MASK, (250, 250, 250))[CORE].mean() < 130


def test_the_palette_is_the_whole_painting_and_not_just_the_neighbourhood():
    sky = streaked(3, (900, 300), (170, 190, 220))
    landscape = sky.copy()
    landscape.paste(streaked(3, (400, 300), (30, 30, 25)), (500, 0))
    bird = oval(MIDDLE, sky.size)
    assert (
        paint(landscape, bird, colour=(25, 25, 25))[bird].mean()
        < 60
        < paint(sky, bird, colour=(25, 25, 25))[bird].mean()
    )


def test_looseness_runs_from_the_reference_to_the_painting():
    photo = data.astronaut()[: SIZE[1], 50 : 50 + SIZE[0]]
    errors = [apart(paint(streaked(20), SHAPE, MASK, photo, looseness=x), photo)[CORE].mean() for x in (0, 0.5, 1)]
    assert errors[0] < 8 and errors[0] < errors[1] / 1.5 and errors[1] < errors[2]


def test_an_eye_and_a_thread_survive_a_bold_hand():
    colour, shape = np.full((*SIZE[::-1], 3), 220, np.uint8), SHAPE.copy()
    colour[100:106, 170:176] = 10
    shape[30:60, 180:182] = True
    painted = paint(streaked(24), shape, MASK, colour).mean(axis=2)
    assert painted[102:104, 172:174].mean() < painted[CORE].mean() - 70
    assert painted[32:48, 180:182].mean() > painted[CORE].mean() - 25 > np.mean(streaked(24))


def test_glass_stays_transparent():
    canvas = streaked(20)
    painted = paint(canvas, 0.3 * SHAPE, MASK)
    assert np.corrcoef(marks(painted)[CORE], marks(canvas)[CORE])[0, 1] > 0.7
    assert (painted[CORE].mean(axis=0) - np.asarray(canvas)[CORE].mean(axis=0))[0] > 8


@pytest.mark.parametrize("manner", [None, "impasto"])
def test_guides_steer_the_strokes(manner):
    across, down = np.zeros((2, *SHAPE.shape), bool)
    across[::18], down[:, ::18] = True, True
    lying, standing = (
        paint(streaked(20), SHAPE, MASK, lay={"guides": g & CORE}, manner=manner) for g in (across, down)
    )
    assert level(lying, CORE) > 1.2 > 0.85 > level(standing, CORE)


@pytest.mark.parametrize(("box", "shadow", "shaded"), [(LOW, True, True), (LOW, False, False), (MIDDLE, True, False)])
def test_only_a_subject_on_the_ground_casts_a_shadow(box, shadow, shaded):
    canvas, mask = streaked(8), oval(box, grown=20)
    change = paint(canvas, oval(box), mask, shadow=shadow).mean(axis=2) - np.asarray(canvas).mean(axis=2)
    below = change[box[3] + 2 : box[3] + 7, 165:195].mean()
    assert below < -6 if shaded else abs(below) < 3
    assert np.abs(change[mask & ~ndimage.binary_erosion(mask)]).max() <= 3
    assert not change[~mask].any()


@pytest.mark.parametrize("manner", MANNERS)
def test_a_ground_leaves_no_primer(manner):
    canvas = blank_canvas((150, 120))
    mask = oval((-20, 10, 130, 140), canvas.size)
    painted = paint(canvas, mask, colour=(40, 60, 110), kind="ground", lay={"manner": manner})
    assert apart(painted[mask], PRIMER).max(axis=1).min() > 60
    assert apart(painted[mask].mean(axis=0), (40, 60, 110)).max() < 20


def test_a_scene_joins_the_paint_beside_it():
    canvas, mask = streaked(8), np.zeros(SIZE[::-1], bool)
    mask[:, 180:] = True
    columns = paint(canvas, mask, colour=(200, 170, 90), kind="scene")[..., 0].mean(axis=0)
    gap = columns[-30:].mean() - columns[:180].mean()
    assert gap > 25 and np.abs(np.diff(columns)).max() < gap / 10


def test_which_manner_wins():
    def painted(canvas, kind, named=None, **chosen):
        return paint(canvas, SHAPE, kind=kind, lay={"manner": named}, **chosen).tobytes()

    canvas, bare = streaked(8), blank_canvas(SIZE)
    assert painted(canvas, "subject", "glazed") == painted(canvas, "subject")
    assert painted(canvas, "subject", manner="glazed") != painted(canvas, "subject")
    assert painted(canvas, "ground", "glazed") == painted(canvas, "ground", manner="glazed")
    assert painted(bare, "subject", "glazed") == painted(bare, "subject", "impasto", manner="glazed")
    assert painted(bare, "subject") == painted(bare, "subject", manner="classic")


def test_a_subject_on_our_own_paint_is_in_its_manner():
    def roughness(manner):
        canvas = brush.stylize(Image.new("RGB", SIZE, (120, 150, 110)), manner=manner)
        return marks(paint(canvas, SHAPE, MASK, (170, 130, 90)))[CORE].std(), marks(canvas).std()

    smooth, rough = roughness("glazed"), roughness("expressionist")
    assert rough[0] > 2 * smooth[0]
    for subject, canvas in (smooth, rough):
        assert 0.55 < subject / canvas < 1.6


def test_a_fine_scan_is_painted_at_its_own_resolution():
    canvas = streaked(12, (900, 900)).resize((2700, 2700), Image.Resampling.NEAREST)
    box = (1100, 900, 1700, 1400)
    painted, core = paint(canvas, oval(box, canvas.size)), oval(box, canvas.size, -40)
    near = np.s_[800:1500, 1000:1800]
    assert 0.5 < marks(painted[near], 1)[core[near]].std() / marks(np.asarray(canvas)[near], 1).std() < 1.3


def test_a_fill_is_only_composited():
    painted = paint(streaked(8), SHAPE, MASK, kind="fill")
    assert (painted[SHAPE] == RED).all() and (painted == streaked(8))[~SHAPE].all()


def test_the_seed_alone_decides_the_picture(monkeypatch):
    def picture(seed):
        return paint(streaked(20), oval((20, 20, 340, 200)), seed=seed).tobytes()

    monkeypatch.setattr(os, "cpu_count", lambda: 1)
    alone = picture(1)
    monkeypatch.setattr(os, "cpu_count", lambda: 7)
    with ThreadPoolExecutor(3) as tabs:
        first, other, second = tabs.map(picture, (1, 2, 1))
    assert first == second == alone != other


def test_progress_rises_with_previews_and_can_cancel():
    seen = []
    paint(streaked(8), SHAPE, MASK, report=lambda done, preview=None, box=None: seen.append((done, preview, box)))
    shares = [done for done, _, _ in seen]
    assert shares == sorted(shares) and shares[-1] == pytest.approx(1)
    _, preview, box = next(step for step in reversed(seen) if step[1])
    red, green, _ = preview.getpixel((preview.width // 2, preview.height // 2))
    assert preview.size == box.size and red > green + 40

    def cancel(done, preview=None, box=None):
        if done > 0.7:
            raise Cancelled

    with pytest.raises(Cancelled):
        paint(streaked(8), SHAPE, MASK, report=cancel)


@pytest.mark.filterwarnings("error")
@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    size=st.sampled_from([(1, 1), (8, 8), (2, 90), (37, 41), (130, 110), (900, 12)]),
    corners=st.tuples(*[st.floats(0, 1)] * 4),
    contrast=st.sampled_from([None, 0.3, 20]),
    kind=st.sampled_from(["subject", "shapes", "scene", "ground"]),
    looseness=st.sampled_from([0, 0.5, 1]),
)
def test_any_mask_on_any_canvas_is_painted(size, corners, contrast, kind, looseness):
    canvas = blank_canvas(size) if contrast is None else streaked(contrast, (900, 110)).crop((0, 0, *size))
    (x0, x1), (y0, y1) = (sorted(int(c * (side - 1)) for c in corners[i::2]) for i, side in enumerate(size))
    mask = np.zeros(size[::-1], bool)
    mask[y0 : y1 + 1, x0 : x1 + 1] = True
    painted = paint(canvas, mask, kind=kind, looseness=looseness).astype(int)
    assert (painted == canvas)[~mask].all()
    assert (painted[..., 0] - painted[..., 1])[mask].max() > 25
    region = crop_region(canvas, Layer.trimmed(mask))
    assert apart(brush.resurface(region, region.canvas, 0.5, 2, 0), region.canvas).mean() < 20


def test_a_very_long_canvas():
    canvas, mask = streaked(8, (8000, 200)), np.zeros((200, 8000), bool)
    mask[60:140, 7000:] = True
    assert paint(canvas, mask, kind="ground")[90:110, 7100:, 0].mean() > 160


def test_resurfacing_gives_back_the_grain_that_enlarging_lost():
    region = crop_region(streaked(14), Layer.trimmed(MASK))
    inside = CORE[region.box.slices]
    soft = np.asarray(Image.fromarray(region.canvas).filter(ImageFilter.GaussianBlur(2)))
    restored, light = (brush.resurface(region, soft, 0.3, enlargement, 0) for enlargement in (4, 1))
    original, lost, little, regained = (
        marks(each, 1.5)[inside].std() for each in (region.canvas, soft, light, restored)
    )
    assert lost < little < regained and 0.6 < regained / original < 1.3
    assert apart(*(ndimage.gaussian_filter(each, (5, 5, 0), output=float) for each in (restored, soft))).max() < 6
    assert (restored == soft)[~region.mask].all()
    assert (brush.resurface(region, soft, 0, 4, 0) == soft).all()


def test_two_things_cast_two_shadows():
    canvas, mask = streaked(4), np.zeros(SIZE[::-1], bool)
    mask[160:, 10:350] = True
    shapes = oval((30, 190, 100, 265)) | oval((260, 190, 330, 265))
    change = (paint(canvas, shapes, mask).mean(axis=2) - np.asarray(canvas).mean(axis=2))[266:270]
    assert max(change[:, 55:75].mean(), change[:, 285:305].mean()) < -6
    assert not change[:, 150:210].any()


def test_a_white_thing_stays_light_on_a_fresh_ground():
    ground = brush.stylize(Image.new("RGB", (800, 600), (130, 100, 70)))
    cup = oval((300, 200, 460, 340), ground.size)
    assert paint(ground, cup, colour=(245, 245, 245))[cup].mean() > 195
