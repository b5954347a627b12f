import io
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms, PngImagePlugin

from paintflow_core import PaintFlowError, images
from tests.pictures import quadrants, swapped_profile

UNDO_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def saved(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file


def difference(image, expected):
    assert image.size == expected.size
    return np.abs(np.asarray(image, int) - np.asarray(expected, int)).mean()


@pytest.mark.parametrize("orientation", UNDO_ORIENTATION)
@pytest.mark.parametrize("format", ["JPEG", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_a_turned_photograph_is_read_upright(format, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = saved(quadrants().transpose(UNDO_ORIENTATION[orientation]), format, exif=exif.tobytes())
    assert difference(images.read_picture(file), quadrants()) < 8


@pytest.mark.parametrize(
    ("mode", "format"),
    [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("P", "PNG"), ("P", "GIF"), ("RGB", "BMP"), ("LAB", "TIFF")],
)
def test_every_colour_mode_looks_the_same(mode, format):
    stored = quadrants().quantize() if mode == "P" else quadrants().convert(mode)
    assert difference(images.read_picture(saved(stored, format)), quadrants()) < 3


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_sixteen_bit_grey_is_scaled_and_not_clipped(format):
    grey = Image.fromarray(np.array([[0, 128 * 257, 65535]], np.uint16))
    assert np.asarray(images.read_picture(saved(grey, format)))[0].tolist() == [[0] * 3, [128] * 3, [255] * 3]


@pytest.mark.parametrize(("mode", "key"), [("L", 0), ("P", 0), ("I;16", 0), ("RGB", (0, 0, 0))])
def test_a_transparent_colour_becomes_alpha(mode, key):
    stored = Image.fromarray(np.array([[0, 200]], np.uint8)).convert(mode)
    picture = images.read_picture(saved(stored, transparency=key))
    assert np.asarray(picture)[0, :, 3].tolist() == [0, 255]


@pytest.mark.parametrize("format", ["GIF", "WEBP", "PNG", "MPO"])
def test_an_animation_gives_its_first_frame(format):
    file = saved(quadrants(), format, save_all=True, append_images=[Image.new("RGB", quadrants().size)])
    assert difference(images.read_picture(file).convert("RGB"), quadrants()) < 8


def openraster(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "image/openraster")
        archive.writestr(
            "stack.xml",
            '<image w="2" h="1"><stack><layer src="red.png" visibility="hidden"/>'
            '<layer src="red.png" x="1" opacity="0.5"/><layer src="white.png"/></stack></image>',
        )
        for name, (size, colour) in members.items():
            archive.writestr(f"{name}.png", saved(Image.new("RGB", size, colour)).getvalue())
    return file


def test_openraster_gives_its_merged_image_or_else_its_layers_flattened():
    layers = {"red": ((1, 1), "red"), "white": ((2, 1), "white")}
    assert images.read_picture(openraster(**layers, mergedimage=((2, 1), "blue"))).getpixel((0, 0)) == (0, 0, 255)
    assert np.asarray(images.read_picture(openraster(**layers)))[0].tolist() == [[255] * 4, [255, 127, 127, 255]]


def test_a_reference_is_converted_into_the_canvas_profile():
    reference = images.read_reference(Image.new("RGBA", (2, 2), (255, 0, 0, 90)), swapped_profile())
    assert reference.getpixel((0, 0)) == pytest.approx((0, 0, 255, 90), abs=2)
    assert images.to_srgb(reference).getpixel((0, 0)) == pytest.approx((255, 0, 0, 90), abs=2)


def test_a_png_with_its_own_gamma_keeps_its_pixels_and_its_look():
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", 100_000))
    picture = images.read_picture(saved(Image.new("RGB", (2, 2), (55, 55, 55)), pnginfo=chunks))
    assert picture.getpixel((0, 0)) == (55, 55, 55)
    assert images.to_srgb(picture).getpixel((0, 0)) == pytest.approx((128, 128, 128), abs=1)


@pytest.mark.parametrize("profile", [b"nonsense", ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()])
def test_a_profile_that_does_not_fit_is_ignored(profile):
    picture = images.read_reference(saved(quadrants(), icc_profile=profile), None)
    assert (picture.info, difference(picture, quadrants())) == ({}, 0)


@pytest.mark.parametrize("suffix", [".PNG", ".Jpg", ".tif", ".webp"])
@pytest.mark.parametrize("source", ["JPEG", "TIFF"])
def test_a_saved_picture_keeps_its_profile_and_drops_its_location(tmp_path, source, suffix):
    exif = Image.Exif()
    exif.get_ifd(0x8825)[27] = b"Rue Lepic"
    exif[0x010E] = "Rue Lepic"
    file = saved(quadrants(), source, exif=exif.tobytes(), xmp=b"<x>Rue Lepic</x>", icc_profile=swapped_profile())
    assert b"Rue Lepic" in file.getvalue()
    path = tmp_path / f"nuit étoilée 星{suffix}"
    images.save(images.read_picture(file), path)
    assert images.read_picture(path).info == {"icc_profile": swapped_profile()}
    assert b"Rue Lepic" not in path.read_bytes()


def test_paths_files_images_and_arrays_give_the_same_picture(tmp_path):
    path, pixels = tmp_path / "a.png", np.asarray(quadrants())
    quadrants().save(path)
    with path.open("rb") as file, Image.open(path) as image:
        for source in path, str(path), file, file, image, pixels, pixels / 255, pixels.astype(np.uint16) * 257:
            assert difference(images.read_picture(source), quadrants()) == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "does not exist"),
        (b"", "not a picture"),
        (b"Dear Theo,", "not a picture"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a picture"),
        (saved(quadrants(), "JPEG").getvalue()[:-150], "damaged or cut short"),
        (saved(quadrants(), "PNG").getvalue()[:80], "damaged or cut short"),
        (openraster().getvalue()[:60], "damaged or cut short"),
    ],
    ids=["missing", "empty", "text", "eps", "jpeg", "png", "ora"],
)
def test_a_bad_file_gets_one_sentence_that_names_it(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "night.png").write_bytes(content)
    with pytest.raises(PaintFlowError, match=rf"^The canvas .*night\.png .*{cause}.*\.$"):
        images.read_picture(tmp_path / "night.png", "canvas")


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
@pytest.mark.parametrize("side", [12_500, 30_000])
def test_a_picture_over_the_limit_is_refused_before_it_is_decoded(tmp_path, side):
    png = bytearray(saved(quadrants()).getvalue())
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "huge.png").write_bytes(png)
    script = """
import resource, sys
from paintflow_core import images
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 100 * 2**20,) * 2)
images.read_picture(sys.argv[1])
"""
    run = subprocess.run([sys.executable, "-c", script, tmp_path / "huge.png"], capture_output=True, text=True)
    assert run.stderr.strip().endswith("over the limit of 150 megapixels.")


def test_a_failed_save_leaves_the_old_file_whole(tmp_path):
    (tmp_path / "old.webp").write_bytes(b"yesterday's work")
    with pytest.raises(PaintFlowError, match="16383"):
        images.save(Image.new("RGB", (17_000, 1)), tmp_path / "old.webp")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"yesterday's work"]
