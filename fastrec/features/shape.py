"""Shape as features: Procrustes coordinates and centroid size."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastrec.features.alignment import Alignment, align, procrustes


class ProcrustesShape(TransformerMixin, BaseEstimator):
    """Turns (n, k, 2) landmarks into 2 k coordinates free of position, size and heading, and the log centroid size.

    `fit` finds the mean shape, `mean_`, to which `transform` aligns each shape. A missing landmark is NaN and stays
    so. With `reflection`, a mirror image has the same shape. With `size=False` the last column is left out.
    """

    def __init__(self, reflection: bool = False, size: bool = True) -> None:
        self.reflection = reflection
        self.size = size

    def fit(self, X: Any, y: Any = None) -> Self:
        self.mean_ = procrustes(_as_shapes(X), self.reflection).mean
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.describe(align(_as_shapes(X), self.mean_, self.reflection))

    def describe(self, alignment: Alignment) -> np.ndarray:
        """`transform`, of shapes that are already aligned to `mean_`."""
        coordinates = alignment.aligned.reshape(len(alignment.aligned), -1)
        if not self.size:
            return coordinates
        # Centroid size is the root of the summed squared distances from the centroid. The mean fills any gaps.
        whole = np.where(np.isnan(alignment.aligned), self.mean_, alignment.aligned)
        sizes = alignment.scales * np.linalg.norm(whole - whole.mean(axis=1, keepdims=True), axis=(1, 2))
        return np.column_stack([coordinates, np.log(sizes)])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        names = [f"{axis}{index}" for index in range(len(self.mean_)) for axis in "xy"]
        return np.array(names + ["log_centroid_size"] * bool(self.size), object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags


def _as_shapes(X: Any) -> np.ndarray:
    """Also takes rows of x0, y0, x1, y1, ..., and a reader's list of (1, k, 2) arrays."""
    try:
        shapes = np.asarray(X, float)
    except ValueError as error:
        raise ValueError("every shape must have the same number of points, with NaN for a missing one") from error
    if (shapes.ndim == 2 and shapes.shape[1] % 2 == 0) or (shapes.ndim == 4 and shapes.shape[1::2] == (1, 2)):
        return shapes.reshape(len(shapes), -1, 2)
    return shapes
