"""Weights on disk, the choice of model and device, and the defaults."""

import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from typer.testing import CliRunner

from paintflow_core import PaintFlow, PaintFlowError, Settings, diffusion, downloads, pipeline
from paintflow_core.cli import commands
from paintflow_core.diffusion import defaults, devices
from paintflow_core.diffusion.conditions import token_chunks
from paintflow_core.diffusion.lora import Lora
from paintflow_core.diffusion.networks import load_folder, load_tokenizer, save_folder
from paintflow_core.diffusion.pretrained import load_base
from paintflow_core.diffusion.unet import cross_attentions
from paintflow_core.downloads import ADAPTER_WEIGHTS, HALF_WEIGHTS, INPAINTING, IP_ADAPTER, LCM_LORA, LORA_WEIGHTS
from tests.diffusion.standins import FULL, Maker


def count(weights):
    return sum(weight.numel() for weight in weights)


def test_at_full_size_the_shapes_and_names_are_those_of_the_published_files():
    make = Maker(FULL, "meta")
    unet = make.unet()
    adapter, lora = make.adapter(unet), make.lora(unet)
    networks = make.networks(unet, adapter)
    sizes = [count(network.parameters()) for network in (unet, *networks.modules[1:])]
    assert sizes == [859_535_364, 361_279_120, 83_653_863, 123_060_480, 632_076_800]
    assert (networks.size, networks.factor, networks.unit) == (512, 8, 64)
    # What is left of each published file's bytes, after its half-precision values, is its header.
    assert len(adapter) == 83 and 0 < 98_183_288 - 2 * count(adapter.values()) < 10_000
    assert len(lora) == 834 and 0 < 134_621_556 - 2 * count(lora.values()) < 140_000
    widths = [320] * 2 + [640] * 2 + [1280] * 5 + [640] * 3 + [320] * 3 + [1280]
    assert [len(adapter[f"ip_adapter.{number}.to_k_ip.weight"]) for number in range(1, 32, 2)] == widths
    assert [layer.to_k.out_features for layer in cross_attentions(unet)] == widths
    Lora(unet, lora, "the LoRA", dict)

    with torch.device("meta"):
        trained, features = make.networks(make.unet()).denoiser, torch.empty(2, 257, 1280)
        assert networks.denoiser.extractor(features).shape == trained.extractor(features).shape == (2, 16, 768)
        assert trained(torch.empty(2, 10, 64, 64), torch.empty(2), features).shape == (2, 4, 64, 64)


def test_clips_real_vocabulary_in_the_published_layout_gives_clips_ids(hub, tmp_path):
    from open_clip.tokenizer import SimpleTokenizer

    theirs, folder = SimpleTokenizer(), shutil.copytree(downloads.folder(INPAINTING) / "tokenizer", tmp_path / "real")
    special = {"<start_of_text>": "<|startoftext|>", "<end_of_text>": "<|endoftext|>"}
    (folder / "vocab.json").write_text(
        json.dumps({special.get(token, token): n for token, n in theirs.encoder.items()})
    )
    (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *map(" ".join, theirs.bpe_ranks)]), "utf-8")
    prompts = ["", "A Cézanne still life 🎨, " + "apples and pears " * 30]
    (empty, _), (first, second) = token_chunks(load_tokenizer(folder), prompts, 77).tolist()
    ids = theirs.encode(prompts[1])
    assert empty == [49406] + [49407] * 76
    assert first == [49406, *ids[:75], 49407] and second == [49406, *ids[75:]] + [49407] * (151 - len(ids))


def test_the_base_for_training_saves_and_loads_as_a_weights_folder(hub, tmp_path):
    networks = load_base(queries=4)
    save_folder(networks, tmp_path, torch.float32)
    for saved, loaded in zip(networks.modules, load_folder(tmp_path).modules, strict=True):
        torch.testing.assert_close(loaded.state_dict(), saved.state_dict(), rtol=0, atol=0)
    assert not any(str(downloads.cache_folder()) in file.read_text("utf-8") for file in tmp_path.rglob("*.json"))


def spoil(file, fault):
    """Returns what the error should say."""
    weights = {key: weight.clone() for key, weight in load_file(file).items()}
    key = next(key for key in sorted(weights, reverse=True) if key.endswith("weight"))
    content = file.read_bytes()
    file.unlink()
    if fault == "cut short":
        file.write_bytes(content[:-100])
    elif fault == "a pickle":
        torch.save(weights, file.with_name("pytorch_model.bin" if file.stem == "model" else f"{file.stem}.bin"))
    elif fault == "wrong shape":
        save_file(weights | {key: torch.ones(3)}, file)
    elif fault == "extra key":
        save_file(weights | {"stowaway": torch.ones(3)}, file)
        return "unknown key stowaway"
    else:
        del weights[key]
        save_file(weights, file)
        return "lack .*weight"
    return "missing or damaged"


@pytest.mark.parametrize("fault", ["cut short", "a pickle", "wrong shape", "extra key", "lost key"])
@pytest.mark.parametrize(
    "file", ["unet/diffusion_pytorch_model.safetensors", "image_encoder/model.safetensors", "semantics.safetensors"]
)
def test_a_faulty_weights_folder_gets_one_sentence(trained_folder, tmp_path, file, fault, capfd):
    folder = shutil.copytree(trained_folder, tmp_path / "copy")
    with pytest.raises(PaintFlowError, match=spoil(folder / file, fault)):
        PaintFlow.load(folder)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("fault", ["extra key", "lost key"])
@pytest.mark.parametrize(
    ("repo", "file"), [(INPAINTING, f"vae/{HALF_WEIGHTS}"), (IP_ADAPTER, ADAPTER_WEIGHTS), (LCM_LORA, LORA_WEIGHTS)]
)
def test_the_published_files_load_strictly_and_a_download_mends_them(hub, repo, file, fault):
    with pytest.raises(PaintFlowError, match=f"{spoil(downloads.folder(repo) / file, fault)}.*weights download"):
        PaintFlow.load("pretrained")
    downloads.download("pretrained")
    assert (downloads.folder(repo) / file).read_bytes() == hub.files[f"{repo.id}/{file}"]


@pytest.mark.parametrize(
    ("manifest", "message"),
    [('{"format": 2}', "later PaintFlow"), ("{", "damaged"), ("[]", "damaged"), (None, "no model called")],
)
def test_a_manifest_that_cannot_be_read(trained_folder, tmp_path, manifest, message):
    file = shutil.copytree(trained_folder, tmp_path / "copy") / diffusion.MANIFEST
    file.write_text(manifest) if manifest else file.unlink()
    with pytest.raises(PaintFlowError, match=message):
        PaintFlow.load(file.parent)


def test_auto_prefers_trained_weights_then_pretrained_and_only_with_a_gpu(hub, trained_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(diffusion, "weights_folder", lambda: tmp_path)
    monkeypatch.setattr(diffusion, "best_device", lambda: devices.Device("cuda", "RTX 4090"))
    shutil.copytree(trained_folder, tmp_path / "miniature")
    assert pipeline.resolve("auto") == "pretrained"
    shutil.copytree(trained_folder, tmp_path / "paper")
    assert PaintFlow.load("auto").name == "paper"
    assert sorted(pipeline.installed_models()) == ["brush", "miniature", "paper", "pretrained"]
    monkeypatch.setattr(diffusion, "best_device", lambda: devices.Device("cpu", "CPU"))
    assert pipeline.resolve("auto") == "brush"


@pytest.mark.parametrize(
    ("cuda", "capability", "kind", "remedy"),
    [
        ("13.0", (8, 9), "cuda", None),
        (None, None, "cpu", "whl/cu130"),
        ("13.0", None, "cpu", "driver of your RTX is too old for CUDA 13.0"),
        ("13.0", (6, 1), "cpu", "whl/cu126"),
    ],
)
def test_a_card_that_torch_cannot_use_is_noticed(monkeypatch, cuda, capability, kind, remedy):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(devices.platform, "system", lambda: "Windows")
    monkeypatch.setattr(devices, "_nvidia_card", lambda: "RTX")
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: capability is not None)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "RTX")
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_86", "sm_90a", "sm_120", "compute_120"])
    device = devices.best_device.__wrapped__()
    assert device.kind == kind and (remedy in device.remedy if remedy else device.remedy is None)


def test_defaults_follow_the_model_the_device_and_the_preset():
    gpu, cpu = (defaults.settle(Settings(), False, on_gpu) for on_gpu in (True, False))
    assert (gpu.preset, gpu.steps, cpu.preset, cpu.steps) == ("balanced", 20, "fast", 4)
    assert (gpu.strength, gpu.reference_scale, gpu.sketch_scale, gpu.style_strength) == (0.8, 0.6, 0.8, 0.3)
    trained = defaults.settle(Settings(preset="paper", looseness=0.2), True, False)
    assert (trained.steps, trained.guidance, trained.strength, trained.style_strength) == (50, 3, 1, 1)
    assert trained.looseness == 0.2 and defaults.settle(trained, False, True) == trained
    for settings, is_trained in ((Settings(preset="fast"), True), (Settings(preset="fast", steps=51), False)):
        with pytest.raises(PaintFlowError, match="The fast preset"):
            defaults.settle(settings, is_trained, True)


def test_weights_check_paints_a_contact_sheet(hub, tmp_path):
    ran = CliRunner().invoke(commands, ["weights", "check", "--model", "pretrained", "--out", str(tmp_path / "a.png")])
    assert ran.exit_code == 0, ran.exception
    sheet = np.asarray(Image.open(tmp_path / "a.png"))
    tiles = [sheet[12 + 464 * (n // 4) :, 12 + 412 * (n % 4) :][:400, :400] for n in range(13)]
    assert len({tile.tobytes() for tile in tiles}) >= 12 and all(tile.std() > 10 for tile in tiles)
