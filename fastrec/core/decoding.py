"""Image files and Pillow images to upright arrays, at their full depth."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from fastrec.core.limits import MAX_IMAGE_SIDE, MAX_PIXELS

# Only these of Pillow's plug-ins see a file: some of the others start outside programs.
PLUGINS = {"JPEG": "Jpeg", "PNG": "Png", "BMP": "Bmp", "PPM": "Ppm", "GIF": "Gif", "WEBP": "WebP", "JPEG2000": "Jpeg2K"}
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".pbm", ".pgm", ".ppm", ".pnm", ".gif", ".webp", ".jp2", ".tif", ".tiff"}
)
TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
ORIENTATION_TAG = 274
NEEDS_CODECS = 'install the extra: pip install "fastrec-vision[codecs]"'
# TIFF's photometric interpretations that hold plain samples. Palette, CMYK and the rest go through Pillow.
WHITE_IS_ZERO, BLACK_IS_ZERO, RGB = 0, 1, 2
# YCbCr with JPEG compression, as aerial scenes often are. Its codec gives RGB.
YCBCR_JPEG = (6, 7)


class ImageFileError(OSError, ValueError):
    """An image file is damaged, too large, or of a kind that cannot be read."""


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """The pixels of an image file, (h, w) or (h, w, 3), turned as its EXIF says and with the file's own depth.

    Transparent parts are white, and bands past the third are left out. Of several pages or frames, the first is read.
    """
    with _opened(path) as (file, start):
        if start.startswith(TIFF_STARTS):
            return _read_tiff(file)
        picture = _read_header(file, start)
        orientation = _orientation(picture)
        deep = _read_deep_colour(picture, file)
        return _upright(_pillow_pixels(picture) if deep is None else deep, orientation)


def image_size(path: str | os.PathLike[str]) -> tuple[int, int]:
    """The width and height that `read_image` would give, from the file's header alone."""
    with _opened(path) as (file, start):
        if start.startswith(TIFF_STARTS):
            with _first_page(file) as page:
                width, height, orientation = page.imagewidth, page.imagelength, page.tags.valueof(ORIENTATION_TAG)
        else:
            picture = _read_header(file, start)
            (width, height), orientation = picture.size, _orientation(picture)
    return (height, width) if orientation in (5, 6, 7, 8) else (width, height)


def from_pillow(picture: Image.Image) -> np.ndarray:
    """The upright pixels of a Pillow image: (h, w) or (h, w, 3)."""
    _check_size(*picture.size)
    pixels = _pillow_pixels(picture)
    return _upright(pixels, _orientation(picture))  # in this order, since Pillow turns a TIFF as it loads it


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[tuple[BinaryIO, bytes]]:
    """The file and its first bytes. Whatever a decoder raises becomes an error that names the file."""
    with open(path, "rb") as file:
        start = file.read(16)
        file.seek(0)
        try:
            yield file, start
        except Exception as error:
            cause = "there is not enough memory" if isinstance(error, MemoryError) else error
            raise ImageFileError(f"cannot read the image {os.fspath(path)}: {cause}") from error


def _check_size(width: int, height: int, bands: int = 1) -> None:
    if width * height * max(bands, 4) > 4 * MAX_PIXELS or max(width, height) > MAX_IMAGE_SIDE:
        raise ValueError(
            f"it is {width} x {height}, over the limit of {MAX_PIXELS:,} pixels or {MAX_IMAGE_SIDE:,} a side"
        )


def _read_header(file: BinaryIO, start: bytes) -> Any:
    """`Image.open`, with fastrec's limit on pixels in place of Pillow's, which belongs to the whole process."""
    for name, plugin in PLUGINS.items():
        if name not in Image.OPEN:
            import_module(f"PIL.{plugin}ImagePlugin")
        opener, accepts = Image.OPEN[name]
        if accepts and accepts(start) is True:
            picture = opener(file, "")
            _check_size(*picture.size)
            return picture
    raise ValueError(f"it is not {', '.join(PLUGINS)} or TIFF" if start else "the file is empty")


def _orientation(picture: Image.Image) -> Any:
    # The base method: PNG's own would decode the whole image in search of a late EXIF block.
    return Image.Image.getexif(picture).get(ORIENTATION_TAG)


def _upright(pixels: np.ndarray, orientation: Any) -> np.ndarray:
    """EXIF orientations 5 to 8 swap the axes; then 2, 3, 6 and 7 mirror x, and 3, 4, 7 and 8 mirror y."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    x_step, y_step = (-1 if orientation in mirrored else 1 for mirrored in ((2, 3, 6, 7), (3, 4, 7, 8)))
    return np.require(pixels[::y_step, ::x_step], pixels.dtype.newbyteorder("="), ["C", "W"])


def _pillow_pixels(picture: Image.Image) -> np.ndarray:
    if picture.mode in ("I", "F") or picture.mode.startswith("I;16"):
        pixels = np.asarray(picture)
        is_16_bit = picture.mode == "I" and picture.format in ("PNG", "PPM")
        return pixels.astype(np.uint16) if is_16_bit else pixels
    mode = "L" if picture.mode in ("1", "L", "LA", "La") else "RGB"
    has_alpha = picture.has_transparency_data
    mode += "A" * has_alpha
    return _visible_bands(np.asarray(picture if picture.mode == mode else picture.convert(mode)), has_alpha)


def _visible_bands(pixels: np.ndarray, has_alpha: bool) -> np.ndarray:
    """One or three bands. If the band after them is a real alpha, the picture is laid over white."""
    if pixels.ndim == 2:
        return pixels
    n_colours = 3 if pixels.shape[2] >= 3 else 1
    colour = pixels[..., :n_colours]
    if has_alpha and pixels.shape[2] > n_colours and pixels.dtype.kind == "u":
        alpha, opaque = pixels[..., n_colours], np.iinfo(pixels.dtype).max
        n_clear, n_opaque = np.count_nonzero(alpha == 0), np.count_nonzero(alpha == opaque)
        # Many programs mark any fourth band as alpha. A mask is mostly clear or opaque; infrared is not.
        if n_clear + n_opaque > alpha.size / 2 and max(n_clear, n_opaque) < alpha.size:
            colour, seen_through = colour.copy(), alpha < opaque
            weight = alpha[seen_through][:, None] / np.float32(opaque)
            colour[seen_through] = np.rint(colour[seen_through] * weight + opaque * (1 - weight))
    return colour if n_colours == 3 else colour[..., 0]


def _read_deep_colour(picture: Any, file: BinaryIO) -> np.ndarray | None:
    """The pixels of a colour file with over 8 bits a sample, which Pillow would cut to 8. None for other files."""
    if picture.format not in ("PNG", "PPM", "JPEG2000") or len(picture.getbands()) == 1:
        return None
    decoder, _, offset, arguments = picture.tile[0]
    if picture.format == "PPM":
        if decoder == "raw" or arguments[-1] < 256:
            return None
        file.seek(offset)
        count = picture.height * picture.width * 3
        samples = np.fromfile(file, ">u2", count) if decoder == "ppm" else np.fromfile(file, np.uint16, count, " ")
        return samples.reshape(picture.height, picture.width, 3)
    if picture.format == "PNG" and ";16" not in arguments:
        return None
    file.seek(0)
    content = file.read()
    # JPEG 2000 gives the first band's depth, less one, 42 bytes after the start of its code stream.
    if picture.format == "JPEG2000" and content[content.index(b"\xff\x4f\xff\x51") + 42] & 0x7F < 8:
        return None
    try:
        import imagecodecs
    except ImportError:
        raise ValueError(f"it has 16-bit colour; to read that, {NEEDS_CODECS}") from None
    decode: Any = imagecodecs.png_decode if picture.format == "PNG" else imagecodecs.jpeg2k_decode
    return _visible_bands(decode(content), has_alpha=True)


@contextmanager
def _first_page(file: BinaryIO) -> Iterator[Any]:
    import tifffile

    with tifffile.TiffFile(file) as tiff:
        if not tiff.pages:
            raise ValueError("it holds no image, and may have been cut short")
        page = tiff.pages.first
        _check_size(page.imagewidth, page.imagelength, page.samplesperpixel * page.imagedepth)
        yield page


def _read_tiff(file: BinaryIO) -> np.ndarray:
    import tifffile
    from PIL import TiffImagePlugin

    with _first_page(file) as page:
        is_plain = page.photometric in (WHITE_IS_ZERO, BLACK_IS_ZERO, RGB) and page.bitspersample in (8, 16, 32, 64)
        is_plain |= (page.photometric, page.compression) == YCBCR_JPEG
        has_codec = page.compression in tifffile.TIFF.DECOMPRESSORS and page.predictor in tifffile.TIFF.UNPREDICTORS
        if is_plain and has_codec:
            return _upright(_tiff_pixels(page), page.tags.valueof(ORIENTATION_TAG))
        if page.samplesperpixel > 1 and np.max(page.bitspersample) > 8:
            cause = f"with this compression; {NEEDS_CODECS}" if is_plain else "that is not 16 or 32-bit RGB"
            raise ValueError(f"it has deep colour {cause}")
    file.seek(0)
    try:
        return from_pillow(TiffImagePlugin.TiffImageFile(file))
    except (Image.DecompressionBombError, SyntaxError) as error:
        raise ValueError(f"Pillow refuses this TIFF ({error})" + (f"; {NEEDS_CODECS}" if is_plain else "")) from error


def _tiff_pixels(page: Any) -> np.ndarray:
    planes = page.asarray(squeeze=False)[:, 0]  # (separate bands, h, w, interleaved bands)
    pixels = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
    if page.photometric == WHITE_IS_ZERO:
        pixels = ~pixels if pixels.dtype.kind == "u" else -pixels
    n_colours = 1 if page.photometric in (WHITE_IS_ZERO, BLACK_IS_ZERO) else 3
    has_alpha = pixels.shape[2] == n_colours + 1 and any(page.extrasamples)  # 0 marks a band that is not alpha
    return _visible_bands(pixels, has_alpha)
