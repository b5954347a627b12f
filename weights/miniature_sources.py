"""Gathers the miniature's captioned pictures from two Debian packages.

    python weights/miniature_sources.py UNPACKED_PACKAGES OUT

Each cut-out comes in several colours, so that no shape gives its colour away and prompts have colours to name.
All the colours of one cut-out go to the same split.
"""

import io
import re
import struct
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from paintflow_core import images
from paintflow_core.dataset.recipe import seed_of
from paintflow_core.dataset.subjects import by_rules
from paintflow_core.pixels import to_lab

COLOURS = {
    "red": (200, 35, 35),
    "orange": (235, 130, 25),
    "yellow": (235, 210, 45),
    "green": (55, 155, 55),
    "blue": (45, 90, 205),
    "purple": (135, 55, 175),
    "white": (230, 230, 228),
    "black": (38, 38, 42),
}
ALBUMS = ("erase", "explore_monuments", "explore_world_animals", "explore_farm_animals")
SIGNS = r"symbols|roadsigns|flags|mirror"
# The subjects and scenes that PaintFlow is benchmarked on.
KEPT_OUT = r"""balloon|junk|ship|boat|daffodil|fox|glass|gander|goose|gosling|horse|pitcher|pelican|oak|coffee|mug
    |cow|calf|bull|dog|duck|drake|kitten|\bcat\b|house|owl\b|macaw|lorikeet|rosella|sheep|lamb|\bram\b|sunflower
    |birthplace|montstmichel|machupicchu|pontdugard|canyondechelly|greatwall"""


def cut_outs(root: Path) -> Iterator[tuple[str, str, Image.Image]]:
    stamps = root / "usr/share/tuxpaint/stamps"
    for path in sorted(stamps.rglob("*.png")):
        name, words = path.relative_to(stamps).with_suffix("").as_posix(), path.with_suffix(".txt")
        if words.exists() and not re.search(SIGNS, name):
            yield name, words.read_text("utf-8").partition("\n")[0], images.read_picture(path).convert("RGBA")


def photographs(root: Path) -> Iterator[tuple[str, str, Image.Image]]:
    for album in ALBUMS:
        for name, data in qt_resources((root / f"usr/share/gcompris-qt/rcc/{album}.rcc").read_bytes()):
            if name.endswith(".webp"):
                caption = re.sub(r"_|(?=[A-Z])", " ", name.removesuffix(".webp")).lower()
                yield f"{album}/{name[:-5]}", caption, images.read_picture(io.BytesIO(data)).convert("RGB")


def qt_resources(rcc: bytes, node: int = 0) -> Iterator[tuple[str, bytes]]:
    version, tree, contents, names = struct.unpack_from(">4I", rcc, 4)
    name, flags, children, first = struct.unpack_from(">IHII", rcc, tree + node * (22 if version > 1 else 14))
    if flags & 2:
        for child in range(first, first + children):
            yield from qt_resources(rcc, child)
    else:
        (letters,), (size,) = (
            struct.unpack_from(">H", rcc, names + name),
            struct.unpack_from(">I", rcc, contents + first),
        )
        data = rcc[contents + first + 4 :][:size]
        yield (
            rcc[names + name + 6 :][: 2 * letters].decode("utf-16-be"),
            zlib.decompress(data[4:]) if flags & 1 else data,
        )


def recoloured(cut_out: Image.Image, colour: tuple[int, int, int] | None, turn: float) -> Image.Image:
    """The cut-out with its hues turned and then, keeping its shading, dyed in `colour`."""
    pixels = np.array(cut_out)
    values = to_lab(pixels[..., :3])
    values[..., 1:] = values[..., 1:] @ [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]
    if colour:
        values = (values - values[pixels[..., 3] > 127].mean(axis=0)) * (0.7, 0.3, 0.3) + to_lab(np.array([[colour]]))
    pixels[..., :3] = cv2.cvtColor(np.float32(values), cv2.COLOR_Lab2RGB).clip(0, 1) * 255
    return Image.fromarray(pixels)


def main(root: Path, out: Path) -> None:
    for name, caption, picture in [*cut_outs(root), *photographs(root)]:
        if re.search(KEPT_OUT, f"{name.rpartition('/')[2]} {caption}", re.IGNORECASE | re.VERBOSE):
            continue
        rng = np.random.default_rng(seed_of(name))
        versions = [(caption, picture)]
        if picture.mode == "RGB":
            picture.thumbnail((384, 384))
        elif np.asarray(picture)[..., 3].max() > 127:
            picture.thumbnail((144, 144))
            words = next(iter(by_rules(caption)), "thing").split()
            thing = " ".join([word for word in words[:-1] if word not in COLOURS] + words[-1:])
            versions += [(thing, recoloured(picture, None, rng.uniform(1, 5.3))) for _ in range(2)]
            for colour in rng.choice(list(COLOURS), 3, replace=False):
                versions.append((f"{colour} {thing}", recoloured(picture, COLOURS[colour], 0)))
        folder = out / ("test" if seed_of(name, "split") % 8 == 0 else "train") / name
        folder.mkdir(parents=True, exist_ok=True)
        for number, (text, version) in enumerate(versions):
            version.save(folder / f"{number}.webp", quality=88)
            (folder / f"{number}.txt").write_text(text, "utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
