import os
import shutil
import subprocess
import sys
from threading import Event
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, scan_cache_dir, try_to_load_from_cache
from typer.testing import CliRunner

from paintflow_core import Cancelled, PaintFlow, PaintFlowError, downloads
from paintflow_core.cli import commands
from paintflow_core.downloads import SAM, download, folder, is_downloaded
from tests.hub import Hub, filler

WEIGHTS = f"{SAM.id}/model.safetensors"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 50_000)
    files = filler("pretrained") | filler("cutout") | {f"{SAM.id}/pytorch_model.bin": b"a pickle"}
    with Hub(files) as served, served.in_use(tmp_path / "cache é"):
        yield served


def stored():
    return (folder(SAM) / "model.safetensors").read_bytes()


def test_only_the_listed_files_come_and_progress_runs_to_the_end(hub):
    assert not is_downloaded("cutout")
    seen = []
    download("cutout", lambda done, total: seen.append(done / total))
    assert [name for name, _ in hub.sent] == list(filler("cutout"))
    assert is_downloaded("cutout") and not is_downloaded("pretrained")
    assert stored() == hub.files[WEIGHTS]
    assert seen == sorted(seen) and seen[-1] == 1 and len(set(seen)) > 6


def test_other_programs_find_the_files_in_the_cache(hub):
    download("cutout")
    assert try_to_load_from_cache(SAM.id, "model.safetensors") == str(folder(SAM) / "model.safetensors")
    assert not scan_cache_dir(downloads.cache_folder()).warnings


def test_the_bundles_hold_no_pickles_and_have_the_size_that_the_docs_give():
    paths = [path for bundle in downloads.BUNDLES.values() for repo in bundle.repos for path in repo.files]
    assert all(path.endswith((".safetensors", ".json", ".txt")) for path in paths)
    assert downloads.readable(downloads.BUNDLES["pretrained"].size) == "5.6 GB"


def test_a_cancelled_download_goes_on_from_the_same_byte(hub):
    cancel = Event()
    with pytest.raises(Cancelled):
        download("cutout", lambda done, total: done > 100_000 and cancel.set(), cancel)
    assert not is_downloaded("cutout")
    hub.sent.clear()
    download("cutout")
    assert hub.sent == [(WEIGHTS, 150_000)]
    assert stored() == hub.files[WEIGHTS]


def test_a_dropped_connection_is_taken_up_again(hub):
    hub.cut_after = 120_000
    download("cutout")
    assert hub.sent[-1] == (WEIGHTS, 100_000)
    assert stored() == hub.files[WEIGHTS]


def test_garbled_weights_are_not_kept(hub):
    hub.garbled = True
    with pytest.raises(PaintFlowError, match="arrived damaged"):
        download("cutout")
    assert not is_downloaded("cutout")
    hub.garbled = False
    download("cutout")
    assert stored() == hub.files[WEIGHTS]


def test_downloading_again_replaces_only_what_is_damaged_even_after_a_new_commit(hub):
    download("cutout")
    (folder(SAM) / "model.safetensors").write_bytes(hub.files[WEIGHTS][::-1])
    hub.sent.clear()
    hub.commit = "1" * 40
    download("cutout")
    assert hub.sent == [(WEIGHTS, 0)]
    assert stored() == hub.files[WEIGHTS]


def test_a_refusal_says_so_and_leaves_the_brush(hub):
    hub.refusal = 403
    with pytest.raises(PaintFlowError, match=r"refused stable-diffusion-v1-5/.*HTTP 403"):
        download("pretrained")
    assert PaintFlow.load("auto").name == "brush"
    with pytest.raises(PaintFlowError, match="paintflow weights download pretrained"):
        PaintFlow.load("pretrained")


def test_no_connection_says_so(hub):
    hub.__exit__()
    with pytest.raises(PaintFlowError, match="check the network"):
        download("cutout")


def test_too_little_room_is_noticed_before_anything_is_fetched(hub, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=50_000_000))
    with pytest.raises(PaintFlowError, match="has 50 MB free"):
        download("pretrained")
    assert not hub.sent


def test_two_downloads_of_one_bundle_do_not_mix(hub):
    def meanwhile(done, total):
        with pytest.raises(PaintFlowError, match="already being downloaded"):
            download("cutout")

    download("cutout", meanwhile)
    assert stored() == hub.files[WEIGHTS]


def test_the_command_shows_size_and_licences_and_asks_first(hub):
    declined = CliRunner().invoke(commands, ["weights", "download"], input="n\n")
    assert "5.6 GB" in declined.output and "CreativeML OpenRAIL-M" in declined.output
    assert not hub.sent
    assert CliRunner().invoke(commands, ["weights", "download"], input="y\n").exit_code == 0
    assert is_downloaded("pretrained")


def test_a_laptop_with_nothing_downloaded_imports_no_torch_and_asks_no_hub(hub, tmp_path):
    script = (
        "import sys; from paintflow_core import PaintFlow, pipeline;"
        "print(PaintFlow.load().name, pipeline.installed_models()[0], 'torch' in sys.modules)"
    )
    environment = os.environ | hub.environment(tmp_path)
    ran = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert ran.stdout.split() == ["brush", "brush", "False"]
    assert not hub.sent
