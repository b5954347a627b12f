"""What only a CUDA card can show, on the full-size architecture."""

import gc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from threading import Event

import numpy as np
import pytest
import torch

from paintflow_core import Cancelled, PaintFlow, PaintFlowError, diffusion
from paintflow_core.diffusion import memory
from paintflow_core.diffusion.graphs import Graphs
from paintflow_core.diffusion.lora import Lora
from paintflow_core.diffusion.model import Model
from tests.diffusion.scenes import CANVAS, EDIT, cut_out, varied
from tests.diffusion.standins import FULL, Maker

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")


@pytest.fixture(autouse=True)
def with_graphs(monkeypatch):
    monkeypatch.setenv("PAINTFLOW_CUDA_GRAPHS", "1")


def release():
    gc.collect()
    torch.cuda.empty_cache()


def full_size():
    """With its weights in main memory, as after loading."""
    place = memory.Place.choose("cuda")
    make = Maker(FULL, place.device, place.dtype)
    unet = make.unet()
    networks = make.networks(unet, make.adapter(unet))
    lora = {key: weight.cpu() for key, weight in make.lora(unet).items()}
    for network in networks.modules:
        network.cpu()
    originals = {key: weight.clone() for key, weight in unet.state_dict().items()}
    release()
    return PaintFlow("pretrained", Model(networks, place, Lora(unet, lora, Path(), lambda: originals)))


@pytest.fixture(scope="class")
def flow():
    yield full_size()
    release()


def painted(flow, edit=EDIT, **options):
    return np.asarray(flow.paint(CANVAS, edit, **options).patch).astype(int)


def distance(first, second):
    return np.abs(first - second).mean()


class TestOneCachedModel:
    def test_an_edit_of_any_preset_and_shape_fits_in_6_gb(self, flow):
        torch.cuda.reset_peak_memory_stats()
        flow.model.warm_up()
        for preset in ("fast", "balanced"):
            painted(flow, varied(preset=preset, steps=None))
        for size in ((1024, 768), (300, 900)):
            flow.paint(np.full((*size, 3), 200, np.uint8), replace(EDIT, mask=None, sketch=None))
        print(torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved())
        assert torch.cuda.max_memory_reserved() < 6e9

    def test_replayed_graphs_match_eager_steps_for_new_conditions(self, flow, monkeypatch):
        edits = [EDIT, replace(varied(sketch_scale=0.3), prompt="a fox", reference=cut_out(2)), varied(guidance=1)]
        replayed = [painted(flow, edit) for edit in edits]
        monkeypatch.setattr(Graphs, "bind", lambda self, given, _: lambda *step: self._step(given, *step))
        for edit, picture in zip(edits, replayed, strict=True):
            assert np.array_equal(painted(flow, edit), picture)
        assert distance(replayed[0], replayed[1]) > 1

    def test_the_model_keeps_nothing_from_an_edit(self, flow):
        first, cancel = painted(flow), Event()
        painted(flow, replace(varied(preset="fast"), prompt="a fox", reference=cut_out(2)))
        with pytest.raises(Cancelled):
            painted(flow, varied(steps=9), progress=lambda progress: progress.preview and cancel.set(), cancel=cancel)
        assert np.array_equal(painted(flow), first)

    def test_five_threads_each_get_their_own_picture(self, flow):
        edits = [replace(EDIT, seed=seed, prompt="goose " * 10 * seed) for seed in range(5)]
        with ThreadPoolExecutor(5) as threads:
            together = list(threads.map(lambda edit: painted(flow, edit), edits))
        assert all(np.array_equal(painted(flow, edit), picture) for edit, picture in zip(edits, together, strict=True))


@pytest.fixture
def cap():
    def limit(gigabytes):
        torch.cuda.set_per_process_memory_fraction(gigabytes * 1e9 / torch.cuda.get_device_properties(0).total_memory)

    yield limit
    torch.cuda.set_per_process_memory_fraction(1.0)


def test_short_of_memory_it_offloads_and_paints_the_same_picture(cap):
    expected = painted(full_size())
    flow = full_size()
    for gigabytes, offload in ((4.3, memory.ENCODERS), (2, memory.EVERYTHING)):
        release()
        cap(gigabytes)
        assert distance(painted(flow), expected) < 1
        assert flow.model.offload == offload
    cap(0.05)
    release()
    with pytest.raises(PaintFlowError, match="out of memory"):
        painted(flow)


def test_half_precision_on_the_card_paints_what_the_cpu_paints(hub, trained_folder):
    for name in ("pretrained", trained_folder):
        on_card, on_cpu = (PaintFlow("model", diffusion.load(name, device)) for device in ("cuda", "cpu"))
        assert distance(painted(on_card), painted(on_cpu)) < 1
