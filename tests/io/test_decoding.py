"""Image files come out upright and at their full depth."""

import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

from fastrec.core.decoding import from_pillow
from fastrec.io import ImageFileError, image_size, read_image

RNG = np.random.default_rng(0)
BYTES = RNG.integers(1, 255, (5, 7, 4), np.uint8)
WORDS = RNG.integers(256, 65535, (5, 7, 5), np.uint16)
FLOATS = RNG.normal(size=(5, 7, 3)).astype(np.float32)
RGB, DEEP = np.ascontiguousarray(BYTES[..., :3]), np.ascontiguousarray(WORDS[..., :3])


def assert_reads_as(path, expected):
    assert_array_equal(read_image(path), expected, strict=True)
    assert image_size(path) == expected.shape[1::-1]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["翅.png", "a.jpg", "a.tif", "palette.tif", "a.webp"])
def test_orientation(tmp_path, name, orientation):
    picture = Image.fromarray(RGB).convert("P" if "palette" in name else "RGB")
    exif = Image.Exif()
    exif[274] = orientation
    picture.save(tmp_path / f"plain {name}")
    picture.save(tmp_path / name, exif=exif)
    with Image.open(tmp_path / f"plain {name}") as plain:
        turned = Image.fromarray(np.asarray(plain.convert("RGB")))
    turned.getexif()[274] = orientation
    expected = np.asarray(ImageOps.exif_transpose(turned))
    assert_reads_as(tmp_path / name, expected)
    with open(tmp_path / name, "rb") as file:
        assert_array_equal(from_pillow(Image.open(file)), expected)


@pytest.mark.parametrize(
    ("name", "mode", "result"),
    [("a.png", "P", "RGB"), ("a.gif", "P", "RGB"), ("a.tif", "CMYK", "RGB"), ("a.png", "1", "L"), ("a.tif", "1", "L"),
     ("a.png", "RGBA", "RGB"), ("a.png", "LA", "L"), ("a.bmp", "L", "L"), ("a.ppm", "RGB", "RGB"),
     ("a.jp2", "RGB", "RGB")],
)  # fmt: skip
def test_modes(tmp_path, name, mode, result):
    picture = Image.fromarray(RGB).convert(mode)
    picture.save(tmp_path / name)
    assert_reads_as(tmp_path / name, np.asarray(picture.convert(result)))


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_transparent_parts_are_white(tmp_path, name):
    drawing = np.zeros((1, 3, 4), np.uint8)
    drawing[0, :, 3] = 0, 51, 255
    Image.fromarray(drawing).save(tmp_path / name)
    assert read_image(tmp_path / name)[0, :, 0].tolist() == [255, 204, 0]


@pytest.mark.parametrize(
    ("pixels", "options", "expected"),
    [
        (DEEP, {"photometric": "rgb"}, DEEP),
        (DEEP, {"photometric": "rgb", "byteorder": ">", "compression": "lzw", "bigtiff": True}, DEEP),
        (np.moveaxis(DEEP, 2, 0), {"photometric": "rgb", "planarconfig": "separate"}, DEEP),
        (FLOATS, {"photometric": "rgb"}, FLOATS),
        (WORDS, {"photometric": "minisblack", "planarconfig": "contig"}, DEEP),
        (WORDS[..., 0], {"photometric": "miniswhite"}, 65535 - WORDS[..., 0]),
        (BYTES, {"photometric": "rgb", "extrasamples": ["unassalpha"]}, RGB),
        (np.dstack([RGB, 255 * (BYTES[..., 3] % 2)]), {"photometric": "rgb", "extrasamples": ["unspecified"]}, RGB),
    ],
)
def test_tiff(tmp_path, pixels, options, expected):
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    assert_reads_as(tmp_path / "a.tif", expected)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (imagecodecs.png_encode(DEEP), DEEP),
        (imagecodecs.png_encode(WORDS[..., 0].copy()), WORDS[..., 0]),
        (imagecodecs.png_encode(WORDS[..., :2].copy()), WORDS[..., 0]),
        (imagecodecs.jpeg2k_encode(DEEP, reversible=True), DEEP),
        (b"P6 7 5 65535\n" + DEEP.astype(">u2").tobytes(), DEEP),
        (b"P3 7 5 65535\n" + " ".join(map(str, DEEP.ravel())).encode(), DEEP),
        (b"P5 7 5 65535\n" + WORDS[..., 0].astype(">u2").tobytes(), WORDS[..., 0]),
    ],
    ids=["png", "grey png", "two-band png", "jp2", "ppm", "plain ppm", "pgm"],
)
def test_sixteen_bits(tmp_path, content, expected):
    (tmp_path / "a").write_bytes(content)
    assert_reads_as(tmp_path / "a", expected)


def test_without_the_codecs_extra_depth_is_kept_or_refused(tmp_path):
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(DEEP))
    for name, pixels in (("deep", DEEP), ("grey", WORDS[..., 0]), ("bytes", RGB)):
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels, compression="lzw")
    tifffile.imwrite(tmp_path / "zip.tif", DEEP, compression="zlib")
    script = """
import sys
sys.modules["imagecodecs"] = None
from fastrec.core.decoding import read_image
for name in sys.argv[1:]:
    try:
        print(read_image(name).sum())
    except OSError as error:
        print("fastrec-vision[codecs]" in str(error))
"""
    paths = [tmp_path / name for name in ("deep.png", "deep.tif", "grey.tif", "bytes.tif", "zip.tif")]
    printed = subprocess.check_output([sys.executable, "-c", script, *paths], text=True).split()
    assert printed == ["True", "True", str(WORDS[..., 0].sum()), str(RGB.sum()), str(DEEP.sum())]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tif"])
def test_pillows_own_limit_does_not_apply(tmp_path, monkeypatch, name):
    Image.fromarray(RGB).save(tmp_path / name)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 4)
    assert_reads_as(tmp_path / name, RGB)
    assert Image.MAX_IMAGE_PIXELS == 4


def test_a_large_jpeg_tiff_has_its_colours(tmp_path, monkeypatch):
    scene = np.full((32, 48, 3), (200, 90, 30), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", scene, photometric="rgb", compression="jpeg", tile=(16, 16))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 4)
    np.testing.assert_allclose(read_image(tmp_path / "a.tif"), scene, atol=2)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.7])
def test_a_damaged_file_is_named(tmp_path, name, kept):
    path = tmp_path / name
    Image.fromarray(RNG.integers(0, 255, (64, 64), np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ImageFileError, match=name):
        read_image(path)
