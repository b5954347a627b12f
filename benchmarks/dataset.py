"""How fast Algorithm 1 runs, stage by stage, and whether the trainer's loader keeps up.

python benchmarks/dataset.py [--quick] [--pictures FOLDER] [--detector detr]
"""

import argparse
import json
import tempfile
import time
from collections import defaultdict
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from skimage import data

from paintflow_core.brush import stylize
from paintflow_core.dataset import edges, masks
from paintflow_core.dataset.build import build
from paintflow_core.dataset.crew import Crew
from paintflow_core.dataset.pairs import make_pairs
from paintflow_core.dataset.recipe import Recipe
from paintflow_core.dataset.scenes import set_scene
from paintflow_core.dataset.sources import find_sources
from paintflow_core.dataset.subjects import by_rules
from paintflow_core.edit import MANNERS
from paintflow_core.training.config import read_config
from paintflow_core.training.views import view
from paintflow_core.workers import own_cores

BUDGET = 1.5  # CPU-seconds a sample for rendering, edges and masks from alpha


def write_pictures(folder):
    """scikit-image's photographs, each whole and as an oval cut-out."""
    folder.mkdir()
    for name, caption in {"astronaut": "a woman", "chelsea": "a cat", "coffee": "a cup", "rocket": "a rocket"}.items():
        photo = Image.fromarray(getattr(data, name)())
        alpha = Image.new("L", photo.size)
        ImageDraw.Draw(alpha).ellipse((0, 0, *photo.size), 255)
        photo.save(folder / f"{name}.jpg")
        Image.merge("RGBA", (*photo.split(), alpha)).save(folder / f"{name}.png")
        (folder / f"{name}.txt").write_text(caption)
    return folder


def time_stages(pictures, count, detector):
    """Mean CPU-seconds for each stage, in one process, over `count` draws."""
    spent = defaultdict(list)

    @contextmanager
    def timing(stage):
        start = time.process_time()
        yield
        spent[stage].append(time.process_time() - start)

    sources, recipe = find_sources(pictures, 1), Recipe(detector=detector)
    stylize(data.chelsea()[:64, :64])  # compiles the kernels
    with closing(Crew(recipe, 1)) as crew:
        crew.check(photographs=True)
        for seed in range(count):
            source, rng = sources[seed % len(sources)], np.random.default_rng(seed)
            with timing("reading"):
                scene = set_scene(source, None, recipe.size, seed, vary=True)
            with timing("rendering"):
                stylize(scene.photo, manner=MANNERS[seed % len(MANNERS)], seed=seed)
            with timing("edges"):
                edges.binarise(edges.canny(scene.photo), edges.THRESHOLDS["foreground"])
            with timing("subjects"):
                subjects = by_rules(source.prompt)
            with timing("masks from alpha"):
                segment = masks.background_crop(recipe.size, rng) if scene.alpha is None else scene.alpha
                masks.usable(segment), masks.distort(segment, rng)
            if detector != "none" and scene.alpha is None and subjects and seed < len(sources):
                with timing(f"masks from {detector} and SAM"):
                    crew.segments(scene.photo, subjects)
            if seed < 3:
                (sample,) = make_pairs(source, scene, [], seed)
                with timing("encoding"):
                    sample.to_row()
    return {stage: float(np.mean(seconds)) for stage, seconds in spent.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--pictures", type=Path, help="a captioned folder with some cut-outs")
    parser.add_argument("--detector", default="none", help="also time detr or grounding-dino, if downloaded")
    options = parser.parse_args()
    count, cores = 20 if options.quick else 100, own_cores()

    with tempfile.TemporaryDirectory() as scratch:
        pictures = options.pictures or write_pictures(Path(scratch, "pictures"))
        stages = time_stages(pictures, count, options.detector)

        start = time.perf_counter()
        recipe = Recipe(train=count * cores, test=0, variations=count * cores, shard_size=20, detector="none")
        samples = build(pictures, Path(scratch, "dataset"), recipe)["train"]
        whole = len(samples) / (time.perf_counter() - start)

        config = read_config("paper")
        start = time.process_time()
        for seed, sample in enumerate(samples):
            view(sample, config, 224, seed)
        loader = len(samples) / (time.process_time() - start)
        stored = sum(path.stat().st_size for path in samples.paths) / len(samples)

    print(f"{'stage, at 512 px':32}{'CPU-s a sample':>16}{'samples a CPU-s':>18}{'core-hours for 50,000':>24}")
    for stage, seconds in {**stages, "all of them": sum(stages.values())}.items():
        print(f"{stage:32}{seconds:16.4f}{1 / max(seconds, 1e-6):18,.1f}{seconds * 50_000 / 3600:24.2f}")
    core = sum(stages[stage] for stage in ("rendering", "edges", "masks from alpha"))
    figures = {
        "cpu_seconds": {stage: round(seconds, 4) for stage, seconds in stages.items()},
        "rendering_edges_masks_cpu_seconds": round(core, 3),
        "cores": cores,
        "build_samples_per_second": round(whole, 2),
        "build_hours_for_50000": round(50_000 / whole / 3600, 2),
        "gigabytes_for_50000": round(stored * 50_000 / 1e9, 1),
        "loader_samples_per_cpu_second": round(loader, 1),
    }
    print(f"\nRendering, edges and masks from alpha: {core:.2f} CPU-s a sample, of the {BUDGET} allowed.")
    print(f"A whole build on {cores} cores, start-up included: {whole:.2f} samples a second, so 50,000 take", end=" ")
    print(f"{figures['build_hours_for_50000']} hours and {figures['gigabytes_for_50000']} GB.")
    print(f"Each of the trainer's loader workers prepares {loader:.0f} samples a second.")
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
