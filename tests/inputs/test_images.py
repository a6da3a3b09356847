import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageOps

from device.errors import DoorvaultError
from device.inputs.images import read_sample

GREY = np.random.default_rng(0).integers(0, 256, (60, 40), dtype=np.uint8)


@pytest.mark.parametrize(
    ("name", "image"),
    [
        *[(f"grey.{kind}", Image.fromarray(GREY)) for kind in ("png", "bmp", "tif", "pgm", "gif")],
        *[(f"{mode}.png", Image.fromarray(GREY).convert(mode)) for mode in ("P", "LA", "RGB", "RGBA")],
        ("16.png", Image.fromarray(GREY.astype(np.uint16) * 257)),
        ("12.tif", Image.fromarray(np.rint(GREY * (4095 / 255)).astype(np.uint16))),
        ("float.tif", Image.fromarray(GREY.astype(np.float32) / 255)),
    ],
)
def test_every_way_of_saving_grey_gives_the_same_pixels(tmp_path, name, image):
    image.save(tmp_path / name)
    assert np.array_equal(read_sample(tmp_path / name).pixels, GREY)


def test_ink_on_a_transparent_ground_lies_on_white(tmp_path):
    Image.fromarray(np.dstack([np.zeros_like(GREY), 255 - GREY])).save(tmp_path / "ink.png")
    assert np.array_equal(read_sample(tmp_path / "ink.png").pixels, GREY)


def test_a_phone_picture_is_turned_upright_and_reduced(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (4000, 3000), "red").save(tmp_path / "phone.jpg", exif=exif)
    sample = read_sample(tmp_path / "phone.jpg", dpi=1000)
    assert (sample.pixels.shape, sample.dpi) == ((2000, 1500, 3), 500)
    assert sample.pixels[0, 0, 0] > 250


@pytest.mark.parametrize(("tag", "flag", "dpi"), [(569, None, 569), (300, None, 300), (72, None, 500), (569, 400, 400)])
def test_resolution(tmp_path, tag, flag, dpi):
    Image.fromarray(GREY).save(tmp_path / "a.png", dpi=(tag, tag))
    assert read_sample(tmp_path / "a.png", flag).dpi == dpi


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation_is_undone(tmp_path, name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(GREY).save(tmp_path / "reference.png", exif=exif)
    Image.fromarray(GREY).save(tmp_path / name, exif=exif)
    with Image.open(tmp_path / "reference.png") as reference:
        assert np.array_equal(read_sample(tmp_path / name).pixels, ImageOps.exif_transpose(reference))


def test_reducing_in_strips_equals_reducing_whole(tmp_path):
    image = Image.fromarray(np.tile(GREY, (75, 2))[:4499])
    image.save(tmp_path / "tall.png")
    assert np.array_equal(read_sample(tmp_path / "tall.png").pixels, image.reduce(3))


@pytest.mark.parametrize(("mode", "name"), [("RGBA", "a.png"), ("I;16", "a.png"), ("CMYK", "a.jpg")])
def test_the_largest_image_is_read_in_600_mb(tmp_path, mode, name):
    Image.new(mode, (7200, 7200)).save(tmp_path / name, compress_level=1)
    script = (
        "import resource, sys; from device.inputs.images import read_sample;"
        "resource.setrlimit(resource.RLIMIT_AS, (600 << 20, 600 << 20)); print(read_sample(sys.argv[1]).pixels.shape)"
    )
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, "-c", script, tmp_path / name], capture_output=True, env=one_thread)
    assert done.stdout == b"(1800, 1800)\n", done.stderr


def truncated(path):
    Image.fromarray(GREY).save(path)
    os.truncate(path, 500)


def sparse(path):
    path.touch()
    os.truncate(path, 1 << 30)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.touch(), "empty"),
        (lambda path: path.mkdir(), "not a regular file"),
        (os.mkfifo, "not a regular file"),
        (lambda path: path.write_text("hello"), "not an image"),
        (truncated, "truncated"),
        (sparse, "limit is 64 MB"),
        (lambda path: path.write_bytes(b"P5 8000 8000 255 "), "million pixels"),
        (lambda path: path.write_bytes(b"P5 90000 90000 255 "), "million pixels"),
    ],
)
def test_a_bad_file_names_the_cause(tmp_path, make, cause):
    make(tmp_path / "a.png")
    with pytest.raises(DoorvaultError, match=rf"a\.png: .*{cause}"):
        read_sample(tmp_path / "a.png")
