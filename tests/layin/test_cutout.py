import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from skimage import data

from paintflow_core import downloads
from paintflow_core.errors import PaintFlowError
from paintflow_core.geometry import Box
from paintflow_core.layin import cut_out, sam
from tests.layin.drawings import BROWN, area, beast, colour_layer, disc, overlap, photograph


def likeness(subject, truth):
    """How well a cut-out matches the true area, each cropped to itself."""
    found = np.asarray(subject)[..., 3] > 127
    found, truth = (Image.fromarray(a[Box.around(a).slices]).resize((150, 150)) for a in (found, truth))
    return overlap(np.asarray(found), np.asarray(truth))


def test_a_cut_out_keeps_its_own_alpha_and_loses_its_crumbs():
    pixels = np.array(beast())
    pixels[140:160, 150:200, 3] = 90
    clean = Image.fromarray(pixels.copy())
    pixels[2:4, 290:294] = 255
    subject = cut_out(Image.fromarray(pixels))
    assert subject.crop(subject.getbbox()).tobytes() == clean.crop(clean.getbbox()).tobytes()


@pytest.mark.parametrize("kind", ["nothing", "box", "lasso"])
def test_a_subject_is_found_in_a_photograph(kind):
    photo, truth = photograph(beast())
    lasso = area([(55, 120), (110, 55), (370, 140), (375, 350), (140, 355)], 420)
    subject = cut_out(photo, {"nothing": None, "box": Box(60, 65, 360, 340), "lasso": lasso}[kind])
    assert subject.mode == "RGBA"
    assert likeness(subject, truth) > 0.93


def test_an_exact_mask_is_kept_as_it_is():
    photo, truth = photograph(beast())
    truth[170:200, 200:260] = False  # no refinement would leave this hole
    truth = np.asarray(Image.fromarray(truth))  # Pillow's True is 255
    alpha = np.asarray(cut_out(photo, truth))[..., 3] > 0
    assert np.array_equal(alpha[Box.around(alpha).slices], truth[Box.around(truth).slices])


def test_the_cup_and_saucer_come_off_the_red_table_whole():
    alpha = np.asarray(cut_out(Image.fromarray(data.coffee())))[..., 3] > 127
    assert Box.around(alpha).size == pytest.approx((405, 372), abs=16)
    assert alpha.mean() == pytest.approx(0.75, abs=0.05)


def test_a_handle_keeps_its_hole_and_a_white_label_stays():
    jug = disc(130, 150, 90) | (disc(230, 150, 45) & ~disc(240, 150, 24))
    pixels = np.where(jug[..., None] & ~disc(120, 150, 25)[..., None], BROWN, 255).astype(np.uint8)
    assert likeness(cut_out(Image.fromarray(pixels)), jug) > 0.96


def test_rounded_corners_do_not_make_a_photograph_a_cut_out():
    photo, truth = photograph(beast())
    photo.putalpha(Image.fromarray(np.hypot(*np.ogrid[-210:210, -210:210]) < 290))
    assert likeness(cut_out(photo), truth) > 0.9


def test_a_box_picks_one_of_several_cut_outs():
    pixels = colour_layer(disc(70, 150, 50), (200, 0, 0)) + colour_layer(disc(220, 150, 60), (0, 0, 200))
    subject = np.asarray(cut_out(Image.fromarray(pixels), Box(5, 80, 140, 220)))
    assert np.unique(subject[subject[..., 3] > 0], axis=0).tolist() == [[200, 0, 0, 255]]


@pytest.mark.parametrize("blank", [Image.new("RGB", (90, 60), "white"), Image.new("RGBA", (90, 60))])
def test_a_blank_reference_is_named(blank):
    with pytest.raises(PaintFlowError, match="reference is blank"):
        cut_out(blank)


def test_painting_and_asking_after_sam_import_no_torch():
    code = "from paintflow_core.layin import sam, warm_up; sam.is_ready(); warm_up()"
    code += "; import sys; print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "False\n"


@pytest.fixture
def fresh_sam():
    yield
    sam._model.cache_clear()
    sam._embedding.cache_clear()


def test_sam_reads_a_picture_once_for_many_clicks(tmp_path, monkeypatch, fresh_sam):
    """A small SAM with random weights: this proves the wiring, and nothing of the masks."""
    from transformers import SamConfig, SamModel

    vision = {
        "hidden_size": 16,
        "patch_size": 128,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "mlp_dim": 16,
        "global_attn_indexes": [],
    }
    SamModel(
        SamConfig(vision_config=vision, prompt_encoder_config={"patch_size": 128}, mask_decoder_config={"mlp_dim": 16})
    ).save_pretrained(tmp_path)
    monkeypatch.setattr(downloads, "folder", lambda repo: tmp_path)
    photo = Image.fromarray(data.coffee())
    for prompt in ({"points": [(300, 200)]}, {"box": (9, 9, 400, 300)}, {"points": [(9, 9)], "excluded": [(99, 99)]}):
        chosen = sam.select(photo, **prompt)
        assert (chosen.shape, chosen.dtype) == ((400, 600), bool)
    assert sam._embedding.cache_info().misses == 1

    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    sam._model.cache_clear()
    with pytest.raises(PaintFlowError, match="damaged"):
        sam.select(photo, [(1, 1)])
