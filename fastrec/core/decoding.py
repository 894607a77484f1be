"""Image files and Pillow images to arrays."""

import os

import numpy as np
from PIL import Image, ImageOps


def from_pillow(picture: Image.Image) -> np.ndarray:
    """The upright pixels of a Pillow image: (h, w) or (h, w, 3)."""
    picture = ImageOps.exif_transpose(picture)
    return np.asarray(picture if picture.mode in ("L", "I;16", "I", "F") else picture.convert("RGB"))


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """The upright pixels of an image file: (h, w) or (h, w, 3)."""
    with Image.open(path) as picture:
        return from_pillow(picture)
