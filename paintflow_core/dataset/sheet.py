"""Contact sheets: labelled rows of square pictures, to judge a dataset or a run by eye."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from paintflow_core import images
from paintflow_core.dataset.shards import Sample

TILE, LINE, GAP = 192, 20, 4


def contact_sheet(samples: Sequence[Sample], count: int = 10) -> Image.Image:
    """A random few of the samples."""
    chosen = [samples[i] for i in np.random.default_rng(0).permutation(len(samples))[:count]]
    return grid(
        ["photograph", "oil", "masked", "sketch", "reference"],
        [
            (
                f"{s.kind}, {s.manner}: {s.subject and f'[{s.subject}] '}{s.prompt}",
                [s.photo, s.oil, hole(s.oil, s.mask), ~s.sketch, s.reference()],
            )
            for s in sorted(chosen, key=lambda sample: sample.kind, reverse=True)
        ],
    )


def hole(picture: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return np.where(mask[..., None], np.uint8(128), picture)


def grid(
    headings: Sequence[str], rows: Sequence[tuple[str, Sequence[np.ndarray | Image.Image]]], tile: int = TILE
) -> Image.Image:
    """Each row is a caption and its pictures."""
    sheet = Image.new("RGB", (len(headings) * (tile + GAP) + GAP, LINE + len(rows) * (tile + LINE)), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    for column, heading in enumerate(headings):
        draw.text((GAP + column * (tile + GAP), 3), heading, "black", font)
    for row, (caption, pictures) in enumerate(rows):
        top = LINE + row * (tile + LINE)
        draw.text((GAP, top + tile + 1), caption[:200], "dimgrey", font)
        for column, picture in enumerate(pictures):
            shown = images.flatten(images.read_picture(picture))
            shown = ImageOps.pad(shown, (tile, tile), Image.Resampling.LANCZOS, images.PRIMER)
            sheet.paste(shown, (GAP + column * (tile + GAP), top))
    return sheet
