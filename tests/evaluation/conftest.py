"""Small networks of the same kinds as the published ones, saved as their publishers save them."""

import json
import sys
from unittest.mock import patch

import open_clip
import pytest
import timm
import torch
from huggingface_hub import constants
from PIL import Image
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional
from torch_fidelity import feature_extractor_inceptionv3 as fidelity

from paintflow_core.cli import main
from tests.evaluation.pictures import REGION, ball, strokes

TINY_CLIP = {
    "embed_dim": 768,
    "quick_gelu": True,
    "vision_cfg": {"image_size": 32, "layers": 1, "width": 16, "head_width": 8, "patch_size": 8},
    "text_cfg": {"context_length": 8, "vocab_size": 49408, "width": 16, "heads": 2, "layers": 1},
}


@pytest.fixture
def empty_hub(tmp_path, monkeypatch):
    """A Hugging Face cache with nothing in it, and no way to fill it."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return tmp_path / "hub"


@pytest.fixture(scope="session")
def texture_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("networks") / "tiny-resnet"
    torch.manual_seed(0)
    timm.models.save_for_hf(timm.create_model("test_resnet"), folder, safe_serialization=True)
    return folder


@pytest.fixture(scope="session")
def tiny_clip():
    """Taught just two things, a red ball and a green one, so that the order of its scores is known."""
    torch.manual_seed(0)
    model, preprocess = open_clip.CLIP(**TINY_CLIP), open_clip.image_transform(32, is_train=False)
    grounds = strokes(7), Image.new("RGB", strokes(7).size, "grey")
    balls = [ball(colour, ground).crop(REGION) for ground in grounds for colour in ("red", "green")]
    pictures = torch.stack([preprocess(picture) for picture in balls])
    words = open_clip.tokenize(["a red ball", "a green ball"], context_length=8)
    optimiser = torch.optim.Adam(model.parameters(), 0.003)
    for _ in range(30):
        likeness = model.encode_image(pictures, normalize=True) @ model.encode_text(words, normalize=True).T
        optimiser.zero_grad()
        functional.cross_entropy(5 * likeness, torch.tensor([0, 1, 0, 1])).backward()
        optimiser.step()
    return model.eval().requires_grad_(False)


@pytest.fixture(scope="session")
def clip_folder(tiny_clip, tmp_path_factory):
    folder = tmp_path_factory.mktemp("networks") / "tiny-clip"
    folder.mkdir()
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": TINY_CLIP}))
    save_file(tiny_clip.state_dict(), folder / "open_clip_model.safetensors")
    return folder


@pytest.fixture(scope="session")
def aesthetic_head(tiny_clip, tmp_path_factory):
    """With the published keys and shapes. It rates a picture 5, plus its likeness to a red ball three times over."""
    shapes = {0: (1024, 768), 2: (128, 1024), 4: (64, 128), 6: (16, 64), 7: (1, 16)}
    weights = {}
    for index, shape in shapes.items():
        weights |= {f"layers.{index}.weight": torch.eye(*shape), f"layers.{index}.bias": torch.zeros(shape[0])}
    red = tiny_clip.encode_text(open_clip.tokenize(["a red ball"], context_length=8), normalize=True)[0]
    weights["layers.0.weight"][0], weights["layers.7.bias"][0] = 3 * red, 5
    file = tmp_path_factory.mktemp("networks") / "head.pth"
    torch.save(weights, file)
    return file


@pytest.fixture(scope="session")
def inception_file(tmp_path_factory):
    """The library cannot build its network without weights, so loading them is skipped this once."""
    torch.manual_seed(0)
    kind = fidelity.FeatureExtractorInceptionV3
    with patch.object(fidelity, "load_state_dict_from_url"), patch.object(kind, "load_state_dict"):
        model = kind("inception-v3-compat", ["2048"])
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            layer.weight *= 6**0.5  # He's scale, at which a signal survives forty layers
    file = tmp_path_factory.mktemp("networks") / "inception.pth"
    torch.save(model.state_dict(), file)
    return file


@pytest.fixture
def paintflow(tmp_path, monkeypatch):
    """Runs the command in `tmp_path`, and returns 0 or the sentence that it exits with."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["paintflow", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code

    return run
