"""The real loading code, on small random networks of the published kinds."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from torch.nn import functional

from paintflow_core import downloads
from paintflow_core.dataset import detection, pidinet
from paintflow_core.dataset.build import build
from paintflow_core.dataset.recipe import Recipe
from paintflow_core.errors import PaintFlowError
from tests.dataset.pictures import captioned_folder, photograph

RING = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]  # clockwise


def test_pidinets_kernels_weigh_the_pixel_differences_of_its_paper():
    kernel, x = torch.randn(1, 1, 3, 3), torch.randn(1, 1, 5, 5)

    def at(y, dx, reach=1):
        return x[0, 0, 2 + y * reach, 2 + dx * reach]

    weight = {place: kernel[0, 0, 1 + place[0], 1 + place[1]] for place in RING}
    expected = {
        pidinet.central: sum(weight[p] * (at(*p) - at(0, 0)) for p in RING),
        pidinet.angular: sum(weight[p] * (at(*p) - at(*RING[(i + 1) % 8])) for i, p in enumerate(RING)),
        pidinet.radial: sum(w * (at(*p, 2) - at(*p)) for w, p in zip(kernel.flatten()[1:], sorted(RING), strict=True)),
    }
    for plain, value in expected.items():
        assert functional.conv2d(x, plain(kernel), padding="same")[0, 0, 2, 2].isclose(value, atol=1e-4)


def pidinet_checkpoint(path, width=4, side=3):
    shapes, before = {"init_block.weight": (width, 3, 3, 3), "classifier.weight": (1, 4, 1, 1)}, width
    for stage, (blocks, after) in enumerate([(3, width), (4, 2 * width), (4, 4 * width), (4, 4 * width)]):
        if stage:
            shapes[f"block{stage + 1}_1.shortcut.weight"] = (after, before, 1, 1)
        for block in range(1, blocks + 1):
            shapes[f"block{stage + 1}_{block}.conv1.weight"] = (before, 1, 3, 3)
            shapes[f"block{stage + 1}_{block}.conv2.weight"] = (after, before, 1, 1)
            before = after
        shapes |= {f"dilations.{stage}.conv2_{n}.weight": (side, side, 3, 3) for n in (1, 2, 3, 4)}
        shapes[f"dilations.{stage}.conv1.weight"] = (side, after, 1, 1)
        shapes[f"attentions.{stage}.conv1.weight"] = (4, side, 1, 1)
        shapes[f"attentions.{stage}.conv2.weight"] = (1, 4, 3, 3)
        shapes[f"conv_reduces.{stage}.conv.weight"] = (1, side, 1, 1)
    torch.manual_seed(0)
    weights = {f"module.{name}": 0.3 * torch.randn(shape) for name, shape in shapes.items()}
    torch.save({"epoch": 19, "state_dict": weights}, path)
    return path


def test_pidinet_runs_from_a_checkpoint_in_the_published_form(tmp_path):
    network = pidinet.PiDiNet(pidinet_checkpoint(tmp_path / "pidinet.pth"), torch.device("cpu"))
    strength = network(np.asarray(photograph(0)))
    assert strength.shape == (64, 80) and 0 <= strength.min() < strength.max() <= 1


def test_a_checkpoint_with_more_than_weights_is_not_unpickled(tmp_path):
    stored = torch.load(pidinet_checkpoint(tmp_path / "pidinet.pth"))
    torch.save({**stored, "arguments": SimpleNamespace()}, tmp_path / "pidinet.pth")
    with pytest.raises(PaintFlowError, match="not a PiDiNet checkpoint"):
        pidinet.PiDiNet(tmp_path / "pidinet.pth", torch.device("cpu"))


def small_grounding_dino(folder):
    words = {"[PAD]": 0, "[UNK]": 100, "[CLS]": 101, "[SEP]": 102, "[MASK]": 103, ".": 1012, "ball": 1013}
    vocabulary = {f"[unused{number}]": number for number in range(1014) if number not in words.values()} | words
    backbone = transformers.SwinConfig(embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, out_indices=[2, 3, 4])
    text = {
        "vocab_size": 1014,
        "hidden_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "intermediate_size": 8,
    }
    config = transformers.GroundingDinoConfig(
        backbone_config=backbone, text_config=text, d_model=32, num_queries=6, encoder_layers=1, decoder_layers=2,
        encoder_ffn_dim=16, decoder_ffn_dim=16, encoder_attention_heads=2, decoder_attention_heads=2,
    )  # fmt: skip
    torch.manual_seed(0)
    transformers.GroundingDinoForObjectDetection(config).save_pretrained(folder)
    pictures = transformers.GroundingDinoImageProcessor(size={"shortest_edge": 128, "longest_edge": 128})
    transformers.GroundingDinoProcessor(pictures, transformers.BertTokenizer(vocabulary)).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def boxes_for_masks(monkeypatch):
    """In place of SAM, which has tests of its own: the mask is the box."""

    def select(picture, box):
        mask = np.zeros(picture.size[::-1], bool)
        x0, y0, x1, y1 = np.clip(box, 0, None).astype(int)
        mask[y0:y1, x0:x1] = True
        return mask

    monkeypatch.setattr(detection.sam, "select", select)
    monkeypatch.setattr(downloads, "folder", lambda repo: None)


def test_a_build_with_the_papers_networks(tmp_path, boxes_for_masks, in_process):
    folder = captioned_folder(tmp_path / "pictures", 0, 5)
    for number in range(4):
        (folder / f"view{number}.txt").write_text("a photo of a ball")
    weights, edges = small_grounding_dino(tmp_path / "dino"), str(pidinet_checkpoint(tmp_path / "pidinet.pth"))
    recipe = Recipe(train=5, test=0, size=64, detector_weights=weights, pidinet=edges)
    samples = list(build(folder, tmp_path / "out", recipe)["train"])
    assert [sample.kind for sample in samples] == ["foreground"] * 4 + ["background"]
    assert all(sample.subject == "ball" and sample.prompt.endswith("ball") for sample in samples[:4])
    assert any(sample.sketch.any() for sample in samples)


def test_a_missing_detector_stops_the_build_before_anything_is_written(tmp_path, in_process):
    with pytest.raises(PaintFlowError, match="add --download"):
        build(captioned_folder(tmp_path / "pictures"), tmp_path / "out", Recipe(detector_weights=str(tmp_path)))
    assert not (tmp_path / "out").exists()


def test_detr_keeps_only_what_the_prompt_names_and_each_thing_once(boxes_for_masks):
    class Found:
        config, device = SimpleNamespace(id2label={0: "cat", 1: "car", 2: "person"}), "cpu"

        def __call__(self, **_):
            logits = torch.tensor([[9.0, 0, 0, 0], [8, 0, 0, 0], [0, 9, 0, 0], [0, 0, 0, 9]])
            boxes = torch.tensor([[0.25, 0.5, 0.5, 0.5], [0.26, 0.5, 0.5, 0.5], [0.75, 0.5, 0.2, 0.2], [0.5] * 4])
            return SimpleNamespace(logits=logits[None], pred_boxes=boxes[None])

    detector = detection.Detr(transformers.DetrImageProcessor(), Found())
    ((subject, mask),) = detection.segment(detector, np.asarray(photograph(0)), ["ginger kittens", "carpet"])
    assert subject == "ginger kittens" and mask[16:48, :40].all() and mask.sum() == 32 * 40
