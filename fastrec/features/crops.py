"""Cutting objects out of images, and the base of the transformers that describe them."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

import fastrec_ext as ext
from fastrec.core.annotations import as_boxes
from fastrec.core.images import LUMA, ImageLike, as_image_list, as_pixels, image_name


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
    pixels: np.ndarray,
    centre: np.ndarray,
    axes: np.ndarray,
    side: int,
    bends: np.ndarray | None = None,
    colour: bool = True,
) -> np.ndarray:
    """A float32 patch, `side` pixels square, of the parallelogram centre + axes @ (u, v), with |u|, |v| <= 1 / 2.

    `centre` is on pixel edges, as boxes are. `bends`, (2, side, side), moves each sample in the image's x and y.
    Beyond the image its edge repeats. Without `colour` the patch is grey, which is faster.
    """
    margin = 1 if bends is None else 1 + float(np.abs(bends).max())
    spans, counts, maps = [], [], []
    for middle, (along_u, along_v), length in zip(centre.tolist(), axes.tolist(), pixels.shape[1::-1], strict=True):
        reach = (abs(along_u) + abs(along_v)) / 2 + margin
        start = min(max(math.floor(middle - reach), 0), length - 1)
        stop = min(max(math.ceil(middle + reach), start + 1), length)
        # Averaging first, along each axis of the image, keeps fine detail from aliasing.
        counts.append(max(round((stop - start) * side / max(math.hypot(along_u, along_v), side)), 1))
        spans.append(slice(start, stop))
        maps.append((middle - start, along_u, along_v, counts[-1] / (stop - start)))
    small = resize(pixels[spans[1], spans[0]], counts[0], counts[1], colour)
    patch = np.empty((side, side, small.shape[2]), np.float32)
    ext.crops.sample(small, maps[0], maps[1], bends, patch)
    return patch if patch.shape[2] == 3 else patch[:, :, 0]


def resize(pixels: np.ndarray, width: int, height: int, colour: bool = True) -> np.ndarray:
    """(height, width, 1 or 3) float32, from what `as_pixels` returned. Without `colour` it is grey."""
    bands = 3 if pixels.ndim == 3 else 1
    out = np.empty((height, width, bands if colour else 1), np.float32)
    ext.crops.resize(np.ascontiguousarray(pixels).reshape(len(pixels), -1), bands, LUMA, out)
    return out


def grid_centres(side: int) -> np.ndarray:
    """(side * side, 2) the (x, y) of each cell's centre, row by row, in a grid over the unit square."""
    return (np.indices((side, side))[::-1].reshape(2, -1).T + 0.5) / side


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
