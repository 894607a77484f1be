"""Cutting objects out of images, and the base of the transformers that describe them."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from fastrec.core.annotations import as_boxes
from fastrec.core.images import ImageLike, as_image_list, as_pixels, image_name, to_grey


def crop_boxes(image: ImageLike, boxes: Any, margin: float = 0) -> list[np.ndarray]:
    """The pixels in each of (n, 4) boxes, widened on every side by the share `margin` and cut to the image."""
    pixels, boxes = as_pixels(image), as_boxes(boxes, "the boxes")
    widened = boxes + margin * (boxes - np.roll(boxes, 2, axis=1))
    corners = np.clip(np.hstack([np.floor(widened[:, :2]), np.ceil(widened[:, 2:])]), 0, pixels.shape[1::-1] * 2)
    crops = [pixels[y0:y1, x0:x1].copy() for x0, y0, x1, y1 in corners.astype(int)]
    for box, crop in zip(boxes, crops, strict=True):
        if not crop.size:
            raise ValueError(f"the box {box.tolist()} holds no pixel of {image_name(image)}")
    return crops


def resample(
    pixels: np.ndarray, centre: np.ndarray, axes: np.ndarray, side: int, bends: Any = 0, colour: bool = True
) -> np.ndarray:
    """A float32 patch, `side` pixels square, of the parallelogram centre + axes @ (u, v), with |u|, |v| <= 1 / 2.

    `centre` is on pixel edges, as boxes are. `bends`, (2, side, side), moves each sample in the image's x and y.
    Beyond the image its edge repeats. Without `colour` the patch is grey, which is faster.
    """
    reach = np.abs(axes).sum(axis=1) / 2 + 1 + np.abs(bends).max()
    size = np.array(pixels.shape[1::-1])
    start = np.clip(np.floor(centre - reach), 0, size - 1).astype(int)
    stop = np.clip(np.ceil(centre + reach), start + 1, size).astype(int)
    # Averaging first, along each axis of the image, keeps fine detail from aliasing.
    shrunk = np.clip(np.round((stop - start) * side / np.maximum(np.linalg.norm(axes, axis=1), side)), 1, None)
    window = pixels[start[1] : stop[1], start[0] : stop[0]]
    planes = np.atleast_3d(window if colour else to_grey(window))
    small = np.array([resize(planes[:, :, band], *shrunk.astype(int)) for band in range(planes.shape[2])])
    steps = (np.arange(side) + 0.5) / side - 0.5
    places = (centre - start)[:, None, None] + axes[:, :1, None] * steps + axes[:, 1:, None] * steps[:, None] + bends
    x, y = places * (shrunk / (stop - start))[:, None, None] - 0.5
    patch = np.moveaxis(_interpolate(small, x, y), 0, 2)
    return patch if len(small) == 3 else patch[:, :, 0]


def resize(plane: np.ndarray, width: int, height: int) -> np.ndarray:
    """One band at a new size, as float32."""
    if plane.shape == (height, width):
        return plane.astype(np.float32)
    picture = Image.fromarray(np.ascontiguousarray(plane, np.float32))
    return np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=3))


def grid_centres(side: int) -> np.ndarray:
    """(side * side, 2) the (x, y) of each cell's centre, row by row, in a grid over the unit square."""
    return (np.indices((side, side))[::-1].reshape(2, -1).T + 0.5) / side


def _interpolate(planes: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    _, height, width = planes.shape
    x, y = np.clip(x, 0, width - 1, dtype=np.float32), np.clip(y, 0, height - 1, dtype=np.float32)
    left, top, flat = np.floor(x), np.floor(y), planes.reshape(len(planes), -1)
    across, down = x - left, y - top
    first = top.astype(int) * width + left.astype(int)
    rows = []
    for row in (first, first + width * (down > 0)):
        near = flat.take(row, axis=1)
        rows.append(near + across * (flat.take(row + (across > 0), axis=1) - near))
    return rows[0] + down * (rows[1] - rows[0])


class CropTransformer(TransformerMixin, BaseEstimator):
    """Turns a list of pictures, one object in each and of any sizes, into (n, d) features. It needs no fitting."""

    def fit(self, X: Sequence[ImageLike], y: Any = None) -> Self:
        self._validate_params()
        return self

    def transform(self, X: Sequence[ImageLike]) -> np.ndarray:
        self._validate_params()
        crops = as_image_list(X)
        out = np.empty((len(crops), len(self.get_feature_names_out())))
        for index, crop in enumerate(crops):
            out[index] = self._describe_entry(crop, index)
        return out

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array(self._names(), object)

    def describe(self, pixels: np.ndarray) -> np.ndarray:
        """(d,) features of one checked, non-empty picture."""
        raise NotImplementedError

    def _names(self) -> list[str]:
        raise NotImplementedError

    def _describe_entry(self, crop: Any, index: int) -> np.ndarray:
        return self.describe(checked_crop(crop, index))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, False, True
        return tags


def checked_crop(crop: ImageLike, index: int | None) -> np.ndarray:
    pixels = as_pixels(crop, index)
    if not pixels.size:
        raise ValueError(f"{image_name(crop, index)} has no pixels")
    return pixels
