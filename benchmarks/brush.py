"""How fast the brush is: photo to painting against Im2Oil, its growth up to 24 MP, and edits on canvases of any size.

python benchmarks/brush.py [--quick] [--photo FILE] [--painting FILE]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial

from PIL import Image, ImageDraw
from skimage import data

from paintflow_core import Edit, PaintFlow, images, stylize
from paintflow_core.layers import read_mask, read_sketch

# Im2Oil's released code (Tong et al. 2022): its mean on these three photos at 512 px, on one core of an AMD EPYC.
# It is quoted, not run here, so the ratio holds only on a like processor.
IM2OIL_CPU_SECONDS = 159
PHOTOS = ("astronaut", "chelsea", "coffee")
REGION = 512


def timed(job, runs):
    """The median seconds on the clock, and on all cores together."""
    spent = []
    for _ in range(runs):
        wall, cpu = time.perf_counter(), time.process_time()
        job()
        spent.append((time.perf_counter() - wall, time.process_time() - cpu))
    return tuple(map(statistics.median, zip(*spent, strict=True)))


def peak_megabytes(job):
    """Of arrays, which are nearly all that the brush holds."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def warming_up():
    """Seconds for a new process to import and warm the brush: with no compiled kernels, and then with them."""
    command = [sys.executable, "-c", "from paintflow_core import brush; brush.warm_up()"]
    with tempfile.TemporaryDirectory() as cache:
        start = partial(subprocess.run, command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
        return timed(start, 1)[0], timed(start, 1)[0]


def cup_edit(canvas):
    """A photographed cup, still to be cut out, into a region in the middle of the canvas."""
    x, y = (canvas.width - REGION) // 2, (canvas.height - REGION) // 2
    mask, sketch = Image.new("L", canvas.size), Image.new("L", canvas.size)
    ImageDraw.Draw(mask).rectangle((x, y, x + REGION - 1, y + REGION - 1), 255)
    ImageDraw.Draw(sketch).ellipse((x + 40, y + 50, x + REGION - 40, y + REGION - 50), outline=255, width=4)
    layers = read_mask(mask, canvas.size), read_sketch(sketch, canvas.size)
    return Edit(*layers, reference=Image.fromarray(data.coffee()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="fewer runs of each")
    parser.add_argument("--photo", help="the photo for the large sizes")
    parser.add_argument("--painting", help="the painting to edit and to borrow from")
    arguments = parser.parse_args()
    runs, figures = 3 if arguments.quick else 7, {"cores": os.cpu_count()}

    def row(name, label, wall, cpu, note=""):
        figures[name] = {"seconds": round(wall, 3), "cpu_seconds": round(cpu, 3)}
        print(f"{label:44}{wall:9.2f}{cpu:9.2f}  {note}", flush=True)

    first, later = warming_up()
    figures |= {"first_compile_seconds": round(first, 1), "cached_start_seconds": round(later, 1)}
    print(f"Import and warm up: {first:.1f} s the first time ever, {later:.1f} s after that\n")
    flow = PaintFlow.load("brush")
    flow.warm_up()

    print(f"{'':44}{'seconds':>9}{'CPU':>9}")
    small = [Image.fromarray(getattr(data, name)()).resize((512, 512)) for name in PHOTOS]
    wall, render = map(statistics.mean, zip(*(timed(partial(stylize, each), runs) for each in small), strict=True))
    figures["times_faster_than_im2oil"] = round(IM2OIL_CPU_SECONDS / render)
    row("stylize_512", "stylize, 512 px", wall, render, f"{IM2OIL_CPU_SECONDS / render:.0f} times less CPU than Im2Oil")

    photo = images.read_picture(arguments.photo or data.stereo_motorcycle()[0])
    painting = images.read_picture(arguments.painting) if arguments.painting else None
    painting = painting or stylize(photo.resize((1200, 800)), manner="impressionist")
    row("stylize_like_512", "stylize like a painting, 512 px", *timed(partial(stylize, small[0], painting), runs))

    for size in ((1200, 800), (3000, 2000), (6000, 4000)):
        job, megapixels = partial(stylize, photo.resize(size)), size[0] * size[1] / 1e6
        (wall, cpu), peak = timed(job, 1 if arguments.quick else 3), peak_megabytes(job)
        name, note = f"stylize_{megapixels:.0f}mp", f"{cpu / megapixels:.2f} CPU s a megapixel, peak {peak:.0f} MB"
        row(name, f"stylize, {megapixels:.0f} MP", wall, cpu, note)
        figures[name]["peak_megabytes"] = round(peak)

    for size in ((1200, 800), (3000, 2000), (9000, 6000)):
        canvas, megapixels = painting.resize(size), size[0] * size[1] / 1e6
        wall, cpu = timed(partial(flow.paint, canvas, cup_edit(canvas)), runs)
        name, label = f"edit_on_{megapixels:.0f}mp", f"edit of {REGION} px with cut-out, on {megapixels:.0f} MP"
        row(name, label, wall, cpu, f"{cpu / render:.1f} renders of 512 px")
        figures[name]["renders"] = round(cpu / render, 1)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
