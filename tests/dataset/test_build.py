import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace

import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest
from PIL import Image

from paintflow_core.dataset.build import LOG, SHEET, build
from paintflow_core.dataset.recipe import Recipe
from paintflow_core.dataset.shards import Split, write_shard
from paintflow_core.errors import PaintFlowError
from tests.dataset.pictures import captioned_folder, cut_out

RECIPE = Recipe(train=40, test=10, size=48, variations=6, shard_size=5, detector="none")
OPTIONS = "--train 40 --test 10 --size 48 --variations 6 --shard-size 5 --detector none".split()  # noqa: SIM905


def shards(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("*/*.parquet")}


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    return captioned_folder(tmp_path_factory.mktemp("pictures"))


@pytest.fixture(scope="module")
def built(pictures, tmp_path_factory):
    out = tmp_path_factory.mktemp("dataset")
    build(pictures, out, RECIPE, workers=1)
    return out


def test_four_foregrounds_to_one_background_and_no_picture_in_both_splits(built):
    train, test = Split(built, "train"), Split(built, "test")
    assert Counter(train.column("kind")) == {"foreground": 32, "background": 8}
    assert Counter(test.column("kind")) == {"foreground": 8, "background": 2}
    used = [{*split.column("source"), *split.column("backdrop")} - {""} for split in (train, test)]
    assert not used[0] & used[1] and any(train.column("backdrop"))
    assert len({*train.column("seed"), *test.column("seed")}) == 50
    assert Image.open(built / SHEET).height > 1000


def test_a_cut_outs_mask_is_its_alpha(built):
    for sample in Split(built, "test"):
        if sample.kind == "foreground":
            colour = cut_out(int(sample.source[4:-4])).getpixel((30, 25))[:3]
            assert np.median(sample.photo[sample.segment], axis=0) == pytest.approx(colour, abs=4)
            assert sample.subject == "ball" and not sample.sketch[~sample.mask].any()


def test_datasets_opens_the_folder(built, tmp_path):
    import datasets

    write_shard(tmp_path / "empty.parquet", [])  # as when none of a shard's pictures has a subject
    files = {split: [str(built / split / "*.parquet"), str(tmp_path / "empty.parquet")] for split in ("train", "test")}
    loaded = datasets.DatasetDict.from_parquet(files, cache_dir=tmp_path)
    assert loaded.num_rows == {"train": 40, "test": 10}
    assert np.array_equal(loaded["test"][7]["oil"], Split(built, "test")[7].oil)


def test_a_killed_build_leaves_no_workers_and_resumes_to_the_same_bytes(pictures, built, tmp_path, in_process):
    command = [sys.executable, "-m", "paintflow_core", "dataset", pictures, "--out", tmp_path, "--workers", "2"]
    with subprocess.Popen([*command, *OPTIONS]) as process:
        while not any(tmp_path.glob("*/*.parquet")) and process.poll() is None:
            time.sleep(0.005)
        workers = psutil.Process(process.pid).children()
        process.kill()
    assert 0 < len(shards(tmp_path)) < 10
    build(pictures, tmp_path, RECIPE)
    assert shards(tmp_path) == shards(built)
    while any(worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE for worker in workers):
        assert psutil.wait_procs(workers, timeout=0.1) and time.time() < workers[0].create_time() + 300


def test_the_processes_of_a_launch_share_the_shards(pictures, built, tmp_path, monkeypatch, in_process):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    assert build(pictures, tmp_path, RECIPE) is None and len(shards(tmp_path)) == 5
    monkeypatch.setenv("RANK", "0")
    assert build(pictures, tmp_path, RECIPE) and shards(tmp_path) == shards(built)


def test_bad_pictures_are_logged_and_skipped(tmp_path, in_process):
    folder = captioned_folder(tmp_path / "pictures", 8, 0)
    (folder / "cut.png").write_bytes((folder / "ball0.png").read_bytes()[:90])
    Image.new("RGB", (64, 64), "white").save(folder / "blank.png")
    Image.new("RGBA", (64, 64)).save(folder / "clear.png")
    cut_out(0).resize((8, 8)).save(folder / "speck.png")
    train = build(folder, tmp_path / "out", Recipe(test=0, size=48, detector="none"))["train"]
    assert Counter(train.column("kind")) == {"foreground": 8, "background": 2}
    assert all(source.startswith("ball") for source in train.column("source"))
    logged = (tmp_path / "out" / LOG).read_text()
    assert all(f"Skipped {name}.png" in logged for name in ("cut", "clear", "speck"))


def test_pictures_without_subjects_are_explained_and_can_be_backgrounds(tmp_path, in_process):
    folder, recipe = captioned_folder(tmp_path / "pictures", 0, 3), Recipe(test=0, size=48, detector="none")
    Image.new("RGB", (64, 64), "white").save(folder / "blank.png")
    with pytest.raises(PaintFlowError, match="--background-share 1"):
        build(folder, tmp_path / "out", recipe)
    assert len(build(folder, tmp_path / "out", replace(recipe, background_share=1))["train"]) == 3
    assert "Skipped blank.png: It is blank." in (tmp_path / "out" / LOG).read_text()


def test_another_recipe_cannot_be_mixed_in(pictures, built, in_process):
    with pytest.raises(PaintFlowError, match=r"other settings \(seed\)"):
        build(pictures, built, replace(RECIPE, seed=1))


def test_damaged_and_later_shards_are_named(built, tmp_path):
    (tmp_path / "train").mkdir()
    path, whole = tmp_path / "train/00000.parquet", (built / "train/00000.parquet").read_bytes()
    for damaged in (whole[:-100], whole[:1500] + bytes(50) + whole[1550:]):
        path.write_bytes(damaged)
        with pytest.raises(PaintFlowError, match=r"00000\.parquet is damaged"):
            list(Split(tmp_path))
    table = pq.read_table(built / "train/00000.parquet")
    pq.write_table(table.replace_schema_metadata({"paintflow.dataset.version": "2"}), path)
    with pytest.raises(PaintFlowError, match="newer PaintFlow"):
        Split(tmp_path)
