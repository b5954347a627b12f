"""The contact sheet of `paintflow weights check`: the example, painted with one thing changed at a time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont, ImageOps

from paintflow_core.edit import PRESETS, Edit, Settings
from paintflow_core.example import example
from paintflow_core.images import blank_canvas, flatten, read_picture
from paintflow_core.pipeline import PaintFlow, read_edit
from paintflow_core.stages import Progress

TILE = 400
CAPTION = 52
GAP = 12
COLUMNS = 4


class Trial(NamedTuple):
    title: str
    expected: str
    canvas: Image.Image
    edit: Edit


def contact_sheet(flow: PaintFlow, every_preset: bool, advance: Callable[[float, str], None]) -> Image.Image:
    """Without `every_preset` only the default one runs, since the others take many minutes on a CPU."""
    canvas, edit = example()
    edit, mask, sketch, _ = read_edit(edit, canvas)
    close_up = mask.box.grown(mask.box.side // 4, canvas.size)
    marked = canvas.copy()
    marked.paste("white", mask.box, Image.fromarray(mask.pixels).convert("L").point(lambda level: level // 3))
    if sketch:
        marked.paste("black", sketch.box, Image.fromarray(sketch.pixels))
    tiles = [
        _tile(marked.crop(close_up), "Mask and sketch", f"Prompt: {edit.prompt}"),
        _tile(read_picture(edit.reference or canvas), "Reference", ""),
    ]
    trials = _trials(flow, canvas, edit, every_preset)

    def watch(index: int, progress: Progress) -> None:
        advance((index + progress.done) / len(trials), trials[index].title)

    flow.warm_up()
    for index, trial in enumerate(trials):
        result = flow.paint(trial.canvas, trial.edit, partial(watch, index))
        shown = result.image.crop(close_up if trial.canvas is canvas else None)
        tiles.append(_tile(shown, f"{trial.title}, {result.seconds:.1f} s", trial.expected))

    across, down = TILE + GAP, TILE + CAPTION + GAP
    sheet = Image.new("RGB", (GAP + COLUMNS * across, GAP + -(-len(tiles) // COLUMNS) * down), "white")
    for index, tile in enumerate(tiles):
        sheet.paste(tile, (GAP + index % COLUMNS * across, GAP + index // COLUMNS * down))
    return sheet


def _trials(flow: PaintFlow, canvas: Image.Image, edit: Edit, every_preset: bool) -> list[Trial]:
    assert flow.model
    default = flow.model.settle(Settings()).preset
    # From noise and without brushwork, so that the brush cannot cover for a network that does not work.
    alone = partial(Settings, strength=1, brushwork=0)
    changes = [
        (f"Defaults ({default})", "The reference in the outline, as oil paint", Settings()),
        ("No brushwork", "The same, with a smoother surface", Settings(brushwork=0)),
        ("The model alone", "The same subject and outline, more freely drawn", alone()),
        ("Alone, no prompt", "The subject from the reference", alone(text_weight=0)),
        ("Alone, no reference", "The prompt's subject, in other colours", alone(reference_scale=0)),
        ("Alone, no sketch", "The subject in another pose or place", alone(sketch_scale=0)),
        ("Alone, style 0", "Nearer the photograph", alone(style_strength=0)),
        ("Alone, style 1", "Nearer the canvas; the subject may fade", alone(style_strength=1)),
    ]
    trials = [Trial(title, expected, canvas, replace(edit, settings=settings)) for title, expected, settings in changes]
    trials.append(Trial("Mask alone", "Background, with no seam", canvas, Edit(mask=edit.mask)))
    for style in ("", ", in the style of Van Gogh"):
        prompt = f"a harbour at dusk{style}"
        trials.append(Trial("Blank canvas", f"Prompt: {prompt}", blank_canvas((768, 576)), Edit(prompt=prompt)))
    for preset in PRESETS if every_preset else ():
        if preset != default and (preset != "fast" or flow.name == "pretrained"):
            changed = replace(edit, settings=Settings(preset=preset))
            trials.append(Trial(f"Preset {preset}", "Much like the defaults", canvas, changed))
    return trials


def _tile(picture: Image.Image, title: str, expected: str) -> Image.Image:
    tile = Image.new("RGB", (TILE, TILE + CAPTION), "white")
    tile.paste(ImageOps.pad(flatten(picture), (TILE, TILE), Image.Resampling.LANCZOS, "gainsboro"))
    draw = ImageDraw.Draw(tile)
    draw.text((0, TILE + 4), title, "black", ImageFont.load_default(18))
    draw.text((0, TILE + 28), expected, "dimgrey", ImageFont.load_default(15))
    return tile
