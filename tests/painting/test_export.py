import io
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageSequence

from paintflow_core import PaintFlowError, Painting, images
from tests import pictures
from tests.painting.making import files_in, noise, paint, same
from tests.painting.test_saving import disk_full_after, photo_with_location


def flattened_layers(file):
    """An OpenRaster file as an editor shows it: from its layers, and not from its merged image."""
    with zipfile.ZipFile(file) as archive:
        root = ElementTree.fromstring(archive.read("stack.xml"))
        sheet = Image.new("RGBA", (int(root.get("w")), int(root.get("h"))))
        for layer in reversed(root.findall("stack/layer")):
            picture = Image.open(archive.open(layer.get("src"))).convert("RGBA")
            sheet.alpha_composite(picture, (int(layer.get("x")), int(layer.get("y"))))
    return sheet


def visible(image):
    pixels = np.array(image.convert("RGBA"))
    return pixels * (pixels[..., 3:] > 0)


@pytest.mark.parametrize("name", ["nuit étoilée.PNG", "夜.tif", "night.ora"])
def test_lossless_exports_keep_pixels_transparency_and_profile(tmp_path, folder, name):
    source = noise((64, 48), mode="RGBA")
    source.info["icc_profile"] = pictures.swapped_profile()
    expected = paint(Painting.from_image(source, folder))
    Painting.open(folder).export(tmp_path / name)
    exported = images.read_picture(tmp_path / name)
    assert same(exported, expected) and exported.info["icc_profile"] == pictures.swapped_profile()


@pytest.mark.parametrize("format", ["png", "JPEG", "tiff", "webp"])
def test_exports_are_upright_and_say_nothing_of_where_the_photo_was_taken(tmp_path, format):
    file = io.BytesIO()
    Painting.from_image(photo_with_location(tmp_path)).export(file, format)
    exported = Image.open(file)
    assert exported.format == format.upper() and exported.size == (64, 96)
    assert not exported.getexif().get_ifd(0x8825) and b"Giverny" not in file.getvalue()
    assert exported.getpixel((8, 8)) == pytest.approx((50, 70, 190), abs=6)


def test_openraster_has_a_named_layer_for_each_step_with_only_what_it_changed(painting):
    paint(painting, prompt='a <fox> & "hen"\x00')
    painting.extend(left=10, bottom=3)
    expected = paint(painting, (0, 0, 30, 30), 2)
    data = painting.encode("ora")
    assert data[30:54] == b"mimetypeimage/openraster"
    archive = zipfile.ZipFile(io.BytesIO(data))
    layers = ElementTree.fromstring(archive.read("stack.xml")).findall("stack/layer")
    names = [layer.get("name").strip() for layer in layers]
    assert names == ["3. Edit", "2. Extended canvas", '1. a <fox> & "hen"', "Original"]
    first = np.asarray(Image.open(archive.open(layers[2].get("src"))))
    assert same(first[..., 3] > 0, painting.steps[0].edit.mask.pixels) and layers[2].get("x") == "14"
    assert same(flattened_layers(io.BytesIO(data)).convert("RGB"), expected)
    assert max(Image.open(archive.open("Thumbnails/thumbnail.png")).size) <= 256


@pytest.mark.parametrize(("name", "steps"), [("making.webp", 3), ("making.gif", 3), ("long.gif", 250)])
def test_a_timelapse_runs_from_the_original_to_the_current_canvas(tmp_path, name, steps):
    painting = Painting.from_image(pictures.quadrants())
    painting.extend(top=16)
    start = painting.current
    for number in range(steps):
        picture = painting.current
        picture.paste((number * 5 % 7 * 40, 255, 0), (number * 16 % 96, 0, number * 16 % 96 + 16, 48))
        painting.propose(picture)
        painting.confirm()
    painting.export(tmp_path / name, timelapse=True)
    with Image.open(tmp_path / name) as animation:
        frames = [np.asarray(frame.convert("RGB"), int) for frame in ImageSequence.Iterator(animation)]
    assert min(steps, 60) < len(frames) <= 122
    assert np.abs(frames[0] - start).mean() < 4 and np.abs(frames[-1] - painting.current).mean() < 4


def test_a_failed_export_leaves_the_existing_file_whole(painting, tmp_path):
    (out := tmp_path / "out").mkdir()
    for name in ("a.png", "a.ora", "a.gif", "a.xyz"):
        (out / name).write_bytes(b"earlier")
    before = files_in(out)
    for name in before:
        with disk_full_after(0), pytest.raises(PaintFlowError, match=r"no space|Cannot tell"):
            painting.export(out / name)
    with pytest.raises(PaintFlowError, match="time-lapse"):
        painting.export(out / "a.png", timelapse=True)
    with pytest.raises(PaintFlowError, match="Could not write"):
        painting.export(tmp_path / "nowhere" / "a.png")
    assert files_in(out) == before


def test_an_export_cannot_replace_the_paintings_own_files(painting, folder):
    paint(painting)
    with pytest.raises(PaintFlowError, match="somewhere else"):
        painting.export(next((folder / "original").iterdir()))
    painting.export(folder / "finished.png")
    paint(painting, seed=2)
    assert (folder / "finished.png").exists() and not Painting.open(folder).losses
