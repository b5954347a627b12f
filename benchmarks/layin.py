"""Stage 2 alone: the CPU time of each kind of lay-in at two sizes, and how well it places the subjects of some cases.

    python benchmarks/layin.py [CASES_JSON] [--selections FOLDER] [--quick]

Each case names a canvas, mask, sketch and reference, and `subject`, the ideal placement. FOLDER may hold a selection
on the reference for any case, as NAME.png.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from paintflow_core import Edit, Settings, layin
from paintflow_core.example import example
from paintflow_core.images import read_picture
from paintflow_core.layers import read_mask, read_selection, read_sketch
from paintflow_core.region import crop_region
from paintflow_core.stages import Region


def region_of(canvas: Image.Image, mask: Image.Image | Path, sketch: Image.Image | Path) -> Region:
    return crop_region(canvas, read_mask(mask, canvas.size), read_sketch(sketch, canvas.size))


def timings(side: int) -> dict[str, float]:
    """CPU-seconds on the example, enlarged until its mask is `side` pixels long."""
    canvas, edit = example()
    zoom = side / read_mask(edit.mask, canvas.size).box.side
    size = round(canvas.width * zoom), round(canvas.height * zoom)
    sketched = region_of(canvas.resize(size), edit.mask.resize(size), edit.sketch.resize(size))
    bare = replace(sketched, sketch=None)
    photo = edit.reference.resize((4240, 2830))
    jobs = {
        "12 MP photograph": (sketched, Edit(reference=photo)),
        "the same again": (sketched, Edit(reference=photo)),
        "cut-out": (sketched, Edit(reference=layin.cut_out(edit.reference))),
        "scene": (bare, Edit(reference=photo, settings=Settings(whole_picture=True))),
        "shapes": (sketched, Edit(prompt="red")),
        "fill": (bare, Edit()),
        "ground": (bare, Edit(prompt="sky, sea and sand")),
    }
    seconds = {}
    for name, job in jobs.items():
        start = time.process_time()
        layin.lay_in(*job)
        seconds[f"{name}, {side} px"] = time.process_time() - start
    return seconds


def overlaps(cases: Path, selections: Path | None) -> dict[str, float]:
    found = {}
    for case in json.loads(cases.read_text("utf-8")):
        canvas, reference, ideal = (
            read_picture(cases.parent / case[key]) for key in ("canvas", "reference", "subject")
        )
        region = region_of(canvas, cases.parent / case["mask"], cases.parent / case["sketch"])
        marked = selections / f"{case['name']}.png" if selections else None
        selection = read_selection(marked, reference.size) if marked and marked.exists() else None
        laid = layin.lay_in(region, Edit(reference=reference, selection=selection)).alpha > 0.5
        wanted = np.asarray(ideal.crop(region.box))[..., 3] > 127
        found[f"IoU, {case['name']}"] = (laid & wanted).sum() / (laid | wanted).sum()
    return found | {"IoU, mean": np.mean(list(found.values()))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", type=Path, nargs="?")
    parser.add_argument("--selections", type=Path)
    parser.add_argument("--quick", action="store_true", help="leave out the large size")
    args = parser.parse_args()
    layin.warm_up()
    figures = timings(512) | ({} if args.quick else timings(2048))
    if args.cases:
        figures |= overlaps(args.cases, args.selections)
    for name, figure in figures.items():
        print(f"{name:36} {figure:6.3f}{'' if name.startswith('IoU') else ' CPU-s'}")
    print(json.dumps({name: round(float(figure), 3) for name, figure in figures.items()}))


if __name__ == "__main__":
    main()
