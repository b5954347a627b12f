"""A whole edit with each preset, beside diffusers' stock pipeline (DDIM, 50 steps, guidance 3).

Both sides run the very same full-size networks, with random weights, on one device, dtype and memory format. Stock
is handed its inputs ready cropped; ours is `flow.paint` on the whole canvas, with previews and AdaIN, and with the
stages that stock lacks (cut-out, lay-in, brushwork) off. The JSON holds the speed-ups for another try with a new
seed, when our embeddings are cached. The table also gives them for new inputs, and the time with every stage on.
On a CUDA card, run it with and without PAINTFLOW_CUDA_GRAPHS=1.
"""

import argparse
import json
import statistics
import sys
import time
from dataclasses import replace
from itertools import count
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

import torch
from diffusers import StableDiffusionControlNetInpaintPipeline

from paintflow_core import PaintFlow, Settings
from paintflow_core.diffusion import stock
from paintflow_core.diffusion.lora import Lora
from paintflow_core.diffusion.memory import NOTHING, Place, arrange
from paintflow_core.diffusion.model import Model
from paintflow_core.diffusion.networks import quietly
from paintflow_core.edit import PRESETS
from paintflow_core.example import example
from paintflow_core.images import flatten, read_picture
from paintflow_core.pipeline import read_edit
from paintflow_core.region import crop_region
from tests.diffusion.standins import FULL, Maker

SEEDS = count()


def build(place, side):
    """Our model, and the stock pipeline round the same networks."""
    make = Maker(replace(FULL, sample_size=side // 8), place.device, place.dtype)
    unet = make.unet()
    adapter = make.adapter(unet)
    networks = make.networks(unet, adapter)
    arrange(networks, place, NOTHING)
    originals = {key: weight.to("cpu", torch.float16) for key, weight in unet.state_dict().items()}
    lora = Lora(unet, {key: weight.cpu() for key, weight in make.lora(unet).items()}, Path(), lambda: originals)

    parts = networks.vae, networks.text_encoder, networks.tokenizer, unet, networks.controlnet, networks.scheduler
    nested = {
        part: {key.removeprefix(f"{part}."): weight for key, weight in adapter.items() if key.startswith(part)}
        for part in ("image_proj", "ip_adapter")
    }
    with quietly():
        pipeline = StableDiffusionControlNetInpaintPipeline(*parts, None, None, networks.image_encoder, False)
        pipeline.load_ip_adapter(nested, "", "", image_encoder_folder=None)
    pipeline.set_progress_bar_config(disable=True)
    return Model(networks, place, lora), pipeline


def median_seconds(run, repeats):
    """`run` ends with a picture in main memory, so the device has finished."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def measure(model, pipeline, canvas, edit, repeats):
    flow = PaintFlow("pretrained", model)
    edit, mask, sketch, _ = read_edit(edit, canvas)
    frame = model.frame(crop_region(canvas, mask, sketch))

    def theirs(steps):
        options = {"prompt": edit.prompt, "ip_adapter_image": flatten(edit.reference), "guidance_scale": 3.0}
        inputs = frame.canvas, frame.mask, stock.scribble_hint(frame), next(SEEDS)
        stock.call(pipeline, *inputs, num_inference_steps=steps, controlnet_conditioning_scale=0.8, **options)

    def ours(preset, new=False, every_stage=False, steps=None):
        seed, ground, asked = next(SEEDS), canvas, edit
        if new:
            ground, reference = (
                picture.point(lambda level: level ^ seed % 256) for picture in (canvas, edit.reference)
            )
            asked = replace(edit, reference=reference, prompt=f"{edit.prompt} {seed}")
        bare = {} if every_stage else {"whole_picture": True, "strength": 1, "brushwork": 0}
        flow.paint(
            ground, replace(asked, seed=seed, settings=Settings(preset=preset, steps=steps, **bare)), print_nothing
        )

    theirs(1)
    seconds = {"stock": median_seconds(lambda: theirs(50), repeats)}
    if model.place.device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
    for preset in PRESETS:
        if preset != "balanced":  # which needs nothing that paper has not prepared
            ours(preset, steps=1)
        seconds[preset] = median_seconds(lambda preset=preset: ours(preset), repeats)
    seconds["new inputs"] = max(0, median_seconds(lambda: ours("fast", new=True), repeats) - seconds["fast"])
    default = model.settle(Settings()).preset
    flow.warm_up()
    seconds[f"{default}, every stage"] = median_seconds(lambda: ours(default, new=True, every_stage=True), repeats)
    return seconds, frame


def print_nothing(progress):
    """A listener, so that progress and previews are paid for."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="on a CPU, a 128 px picture in place of 256")
    parser.add_argument("--device", help="cuda, mps or cpu; the best there is by default")
    parser.add_argument("--side", type=int, help="the model's picture size, a multiple of 64")
    for name in ("canvas", "mask", "sketch", "reference"):
        parser.add_argument(f"--{name}", type=Path, help="in place of the example's")
    options = parser.parse_args()

    place = Place.choose(options.device)
    on_cpu = place.device.type == "cpu"
    side = options.side or ((128 if options.quick else 256) if on_cpu else 512)
    canvas, edit = example()
    edit = replace(edit, **{name: path for name in ("mask", "sketch", "reference") if (path := getattr(options, name))})
    canvas = flatten(read_picture(options.canvas or canvas))
    seconds, frame = measure(*build(place, side), canvas, edit, repeats=1 if on_cpu else 3 if options.quick else 7)

    device = torch.cuda.get_device_name() if place.device.type == "cuda" else place.device.type
    print(f"{device}, {place.dtype}, {frame.size[0]}x{frame.size[1]}, torch {torch.__version__}")
    print(f"{'':24}{'seconds':>9}{'speed-up':>10}{'with new inputs':>17}")
    extra = seconds.pop("new inputs")
    for name, taken in seconds.items():
        ratios = f"{seconds['stock'] / taken:9.2f}x{seconds['stock'] / (taken + extra):16.2f}x"
        print(f"{name:24}{taken:9.3f}{ratios if name in PRESETS else ''}")
    print(f"A new prompt, reference and canvas add {extra:.3f} s to any preset, as measured on fast.")
    if place.device.type == "cuda":
        print(f"Peak GPU memory in use: {torch.cuda.max_memory_allocated() / 1e9:.2f} GB")
        print(f"CUDA graphs: {'on' if place.has_graphs else 'off'}")
    print(json.dumps({preset: round(seconds["stock"] / seconds[preset], 2) for preset in PRESETS}))


if __name__ == "__main__":
    main()
