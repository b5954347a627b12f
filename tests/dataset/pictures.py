"""Small sources whose right answers are known."""

import numpy as np
from PIL import Image, ImageDraw


def photograph(seed, size=(80, 64)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 255, (4, 5, 3), np.uint8)).resize(size)


def cut_out(seed):
    picture = Image.new("RGBA", (60, 50))
    colour = tuple(np.random.default_rng(seed).integers(0, 255, 3).tolist())
    ImageDraw.Draw(picture).ellipse((4, 4, 55, 45), colour)
    return picture


def captioned_folder(folder, cut_outs=16, photographs=6):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(cut_outs):
        cut_out(number).save(folder / f"ball{number}.png")
        (folder / f"ball{number}.txt").write_text(f"A ball on a table, number {number}")
    for number in range(photographs):
        photograph(number).save(folder / f"view{number}.jpg")
        (folder / f"view{number}.txt").write_text("a misty landscape")
    return folder
