import csv
import json
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from paintflow_core import Edit, PaintFlow
from paintflow_core.edit import Settings
from paintflow_core.errors import PaintFlowError
from paintflow_core.training import monitor
from paintflow_core.training.trainer import train
from tests.diffusion.standins import downloaded
from tests.training import small

UNET = "unet/diffusion_pytorch_model.safetensors"


@pytest.fixture(autouse=True)
def quick_pictures(monkeypatch):
    monkeypatch.setattr(monitor, "STEPS", 2)


def checkpoint(out):
    return torch.load(out / "training/checkpoint.pt")


def assert_same_run(first, second, **tolerance):
    first, second = checkpoint(first), checkpoint(second)
    for part in ("weights", "average"):
        torch.testing.assert_close(first[part], second[part], **tolerance)
    losses = [[record["loss"] for record in run["history"]] for run in (first, second)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)


@pytest.fixture(scope="module")
def trained(base, dataset, tmp_path_factory):
    out = tmp_path_factory.mktemp("weights")
    train(dataset, out, small.config(base))
    return out


def test_the_folder_paints_as_it_is_and_holds_the_curves(trained):
    sample = small.sample(5)
    edit = Edit(sample.mask, sample.sketch, reference=sample.reference(), prompt="a ball", settings=Settings(steps=2))
    changed = (np.asarray(PaintFlow.load(trained).paint(sample.oil, edit).image) != sample.oil).any(axis=2)
    assert changed[sample.mask].mean() > 0.9 and not changed[~sample.mask].any()
    with (trained / "training/loss.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["step"] for row in rows] == ["1", "2", "3"] and float(rows[-1]["test_loss"]) > 0
    assert {"loss.png", "0000003.png"} <= {path.name for path in (trained / "training").iterdir()}


def test_the_unet_learns_while_text_attention_and_the_encoders_stay_the_bases(trained, base):
    before, after = load_file(base / UNET), load_file(trained / UNET)
    sketch_channel = after["conv_in.weight"][:, 9:]
    assert sketch_channel.shape[1] == 1 and sketch_channel.abs().min() > 0
    kept = {name for name in before if name != "conv_in.weight" and before[name].half().equal(after[name])}
    assert kept == {name for name in before if "attn2.to_k" in name or "attn2.to_v" in name}
    for part in ("vae", "text_encoder", "image_encoder"):
        before, after = (load_file(next((folder / part).glob("*.safetensors"))) for folder in (base, trained))
        assert all(before[name].half().equal(after[name]) for name in before)


def test_the_saved_weights_are_the_moving_average(trained):
    saved, stored = load_file(trained / "semantics.safetensors")["extractor.queries"], checkpoint(trained)
    assert saved.equal(stored["average"]["extractor.queries"].half())
    assert not saved.equal(stored["weights"]["extractor.queries"].half())


def test_a_paused_run_resumes_to_the_same_bits(trained, base, dataset, tmp_path):
    assert train(dataset, tmp_path, small.config(base), minutes=0).step == 1
    assert train(dataset, tmp_path, small.config(base, workers=1)).step == 3
    assert_same_run(tmp_path, trained, atol=0, rtol=0)


def test_accumulation_and_gradient_checkpointing_change_nothing(trained, base, dataset, tmp_path):
    train(dataset, tmp_path, small.config(base, device_batch_size=1, gradient_checkpointing=True))
    assert_same_run(tmp_path, trained, atol=5e-4, rtol=0)


def test_two_processes_under_accelerate_train_as_one_does(trained, base, dataset, tmp_path):
    settings = {**small.SETTINGS, "base": str(base), "device_batch_size": 1}
    (tmp_path / "run.toml").write_text("\n".join(f"{key} = {json.dumps(value)}" for key, value in settings.items()))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = f"-m accelerate.commands.launch --multi_gpu --num_processes 2 --main_process_port {port} -m paintflow_core"
    options = ["train", dataset, "--config", tmp_path / "run.toml", "--out", tmp_path / "out"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        done = subprocess.run([sys.executable, *launch.split(), *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("The weights are in") == 1
    assert_same_run(tmp_path / "out", trained, atol=5e-4, rtol=0)


def test_the_published_base_learns_in_mixed_precision(dataset, tmp_path):
    with downloaded(tmp_path / "cache"):
        config = small.config("pretrained", epochs=8, precision="bf16", cached_views=2, learning_rate=3e-3)
        train(dataset, tmp_path / "out", config)
    losses = [record["loss"] for record in checkpoint(tmp_path / "out")["history"]]
    assert np.mean(losses[-5:]) < 0.85 * np.mean(losses[:3])


def test_nothing_is_overwritten_or_mixed(trained, base, dataset, tmp_path):
    with pytest.raises(PaintFlowError, match="another learning_rate"):
        train(dataset, trained, small.config(base, learning_rate=0.5))
    with pytest.raises(PaintFlowError, match="another dataset"):
        train(small.write_dataset(tmp_path / "other", first=10), trained, small.config(base))
    with pytest.raises(PaintFlowError, match="something other than a run"):
        train(dataset, base, small.config(base))


def test_a_run_that_diverges_stops_and_saves_no_weights(base, dataset, tmp_path):
    with pytest.raises(PaintFlowError, match="not finite"):
        train(dataset, tmp_path, small.config(base, learning_rate=1e30))
    assert not (tmp_path / "paintflow.json").exists()
