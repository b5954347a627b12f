"""The real loading code, on small networks that lie where the published ones would."""

import os
import shutil

import open_clip
import pytest
import torch
from torch_fidelity import feature_extractor_inceptionv3 as fidelity

from paintflow_core.errors import PaintFlowError
from paintflow_core.evaluation import networks
from paintflow_core.evaluation.choices import Choices
from tests.evaluation.conftest import TINY_CLIP
from tests.evaluation.pictures import ball, strokes

PICTURE = ball("red", strokes(0))
pytestmark = pytest.mark.usefixtures("empty_hub")


def put_in_cache(cache, repository, file, name):
    home = cache / f"models--{repository.replace('/', '--')}"
    for folder in ("refs", "snapshots/abc"):
        (home / folder).mkdir(parents=True)
    (home / "refs/main").write_text("abc")
    shutil.copy(file, home / "snapshots/abc" / name)


@pytest.fixture
def small_architectures(monkeypatch):
    for name in ("ViT-H-14", "ViT-L-14-quickgelu"):
        monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, name, TINY_CLIP)


def test_the_default_networks_are_found_in_the_hubs_cache(empty_hub, small_architectures, clip_folder, aesthetic_head):
    for repository in ("laion/CLIP-ViT-H-14-laion2B-s32B-b79K", "timm/vit_large_patch14_clip_224.openai"):
        put_in_cache(empty_hub, repository, clip_folder / "open_clip_model.safetensors", "open_clip_model.safetensors")
    put_in_cache(empty_hub, "trl-lib/ddpo-aesthetic-predictor", aesthetic_head, "aesthetic-model.pth")

    clip, from_folder = networks.load_clip(Choices.clip, False), networks.load_clip(str(clip_folder), False)
    assert clip.name == "ViT-H-14:laion2b_s32b_b79k"
    assert torch.equal(clip.picture(PICTURE), from_folder.picture(PICTURE))
    rating = networks.load_aesthetic(Choices.aesthetic, None, False).rating(PICTURE)
    assert rating == pytest.approx(5 + 3 * float(clip.picture(PICTURE) @ clip.text("a red ball")), abs=1e-4)


def test_large_networks_are_fetched_only_when_asked_for(small_architectures, clip_folder, aesthetic_head, monkeypatch):
    asked = []

    def hub(repo_id, filename, **_):
        asked.append(repo_id)
        return str(aesthetic_head if filename.endswith(".pth") else clip_folder / filename)

    monkeypatch.setattr(open_clip.pretrained, "hf_hub_download", hub)
    monkeypatch.setattr(networks, "hf_hub_download", hub)
    with pytest.raises(PaintFlowError, match="laion2b_s32b_b79k is not downloaded: add --download"):
        networks.load_clip(Choices.clip, download=False)
    with pytest.raises(PaintFlowError, match="predictor is not downloaded: add --download"):
        networks.load_aesthetic(str(clip_folder), None, download=False)
    assert not asked

    assert networks.load_aesthetic(Choices.aesthetic, None, download=True).rating(PICTURE) > 5
    assert asked == ["timm/vit_large_patch14_clip_224.openai", "trl-lib/ddpo-aesthetic-predictor"]


def test_inception_comes_through_its_library_or_says_why_not(inception_file, monkeypatch):
    monkeypatch.setattr(fidelity, "load_state_dict_from_url", lambda url, **_: torch.load(inception_file))
    assert networks.load_inception(None).features(PICTURE).std() > 0

    def offline(url, **_):
        raise OSError("no route")

    monkeypatch.setattr(fidelity, "load_state_dict_from_url", offline)
    with pytest.raises(PaintFlowError, match=r"could not be loaded \(no route\): see --fid-network"):
        networks.load_inception(None)


def test_a_pickle_that_holds_code_is_not_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save(MakesAFolder(), tmp_path / "inception.pth")
    with pytest.raises(PaintFlowError, match="could not be loaded"):
        networks.load_inception(tmp_path / "inception.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("fault", ["absent", "cut short"])
def test_a_folder_without_whole_weights_never_gives_a_random_network(clip_folder, texture_folder, tmp_path, fault):
    for folder, load in (
        (clip_folder, lambda name: networks.load_clip(name, False)),
        (texture_folder, networks.load_texture),
    ):
        copy = shutil.copytree(folder, tmp_path / folder.name)
        weights = next(copy.glob("*.safetensors"))
        weights.unlink() if fault == "absent" else weights.write_bytes(weights.read_bytes()[:5000])
        with pytest.raises(PaintFlowError, match=f"{folder.name} could not be loaded"):
            load(str(copy))


@pytest.mark.parametrize("name", ["resnet50.a1_in1k", "resnet5O", "resnet10t.untrained"])
def test_a_gram_network_that_is_not_here_is_not_replaced(name):
    with pytest.raises(PaintFlowError, match=f"{name} could not be loaded"):
        networks.load_texture(name)


def test_a_networks_digest_follows_its_weights(clip_folder):
    first, same, changed = (networks.load_clip(str(clip_folder), False) for _ in range(3))
    changed.model.visual.proj.data[0, 0] += 1
    assert first.digest == same.digest != changed.digest
