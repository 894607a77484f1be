"""Image intake: whatever the user passes is checked once and becomes an array that kernels can read."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np

from fastrec.core.limits import MAX_IMAGE_SIDE, MAX_PIXELS

if TYPE_CHECKING:
    from PIL import Image

ImageLike: TypeAlias = Union[np.ndarray, "Image.Image", str, os.PathLike[str]]

KERNEL_DTYPES = (np.dtype(np.uint8), np.dtype(np.uint16), np.dtype(np.float32))
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# Squares and sums of larger pixels would overflow float32.
MAX_PIXEL_VALUE = 1e15


def image_name(image: ImageLike, index: int | None = None) -> str:
    """How an error message refers to an image."""
    name = "the image" if index is None else f"image {index}"
    return f"{name} ({os.fspath(image)})" if isinstance(image, str | os.PathLike) else name


def as_pixels(image: ImageLike, index: int | None = None) -> np.ndarray:
    """A finite (h, w) or (h, w, 3) array of uint8, uint16 or float32, with the image's own values.

    It is a view of the caller's array where possible, with any strides and perhaps empty. A second or fourth
    band is dropped. `index` is the image's place in its list, for error messages.
    """
    name = image_name(image, index)
    pixels = image if type(image) is np.ndarray else _to_array(image)
    if pixels.dtype.kind not in "buif":
        raise TypeError(f"{name} must be an array of real numbers, a Pillow image or a path, not {_kind(image)}")
    if pixels.ndim == 3 and 1 <= pixels.shape[2] <= 4:
        pixels = pixels[:, :, :3] if pixels.shape[2] >= 3 else pixels[:, :, 0]
    elif pixels.ndim != 2:
        raise ValueError(f"{name} has shape {pixels.shape}; expected (height, width) or (height, width, 1 to 4 bands)")
    height, width = pixels.shape[:2]
    if height * width > MAX_PIXELS or max(height, width) > MAX_IMAGE_SIDE:
        raise ValueError(
            f"{name} is {width} x {height}, over the limit of {MAX_PIXELS:,} pixels or {MAX_IMAGE_SIDE:,} a side"
        )
    if pixels.dtype.kind == "f" and pixels.size:
        largest = float(np.maximum(pixels.max(), -pixels.min()))
        if not np.isfinite(largest):
            raise ValueError(f"{name} has pixels that are not finite (NaN or infinity)")
        if largest > MAX_PIXEL_VALUE:
            raise ValueError(f"{name} has pixel values up to {largest:.3g}, over the limit of {MAX_PIXEL_VALUE:g}")
    return pixels if pixels.dtype in KERNEL_DTYPES and pixels.flags.aligned else pixels.astype(np.float32)


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """The (h, w) brightness of what `as_pixels` returned. A grey image is returned as it is."""
    return pixels if pixels.ndim == 2 else pixels @ LUMA


def as_image_list(images: Any) -> Sequence[ImageLike]:
    """The images of a call such as `fit`, still unread."""
    one_array = isinstance(images, np.ndarray) and (images.ndim == 2 or (images.ndim == 3 and images.shape[2] <= 4))
    if one_array or isinstance(images, str | os.PathLike) or not hasattr(images, "__iter__"):
        raise TypeError(f"images must be a list of images, not {_kind(images)}; for one image, pass [image]")
    return list(images)


def _to_array(image: Any) -> np.ndarray:
    if isinstance(image, np.ndarray):
        return np.asarray(image)
    from fastrec.core import decoding  # Pillow takes a while to import, and arrays do not need it

    if isinstance(image, str | os.PathLike):
        return decoding.read_image(image)
    return decoding.from_pillow(image) if isinstance(image, decoding.Image.Image) else np.asarray(image)


def _kind(value: Any) -> str:
    return f"an array of {value.dtype}, shape {value.shape}" if isinstance(value, np.ndarray) else type(value).__name__
