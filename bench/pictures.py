"""The images that the cases run on, made from a photograph that scikit-learn ships."""

from functools import cache

import numpy as np
from sklearn.datasets import load_sample_image


@cache
def picture(width, height, form="float32"):
    """A grey (height, width) image: "float32", "uint8", or "strided" (float32, every other column of a wider one)."""
    grey = load_sample_image("china.jpg")[..., 1]
    tiled = np.pad(grey, ((0, height), (0, width)), "symmetric")[:height, :width]
    if form == "strided":
        return np.repeat(tiled.astype(np.float32), 2, axis=1)[:, ::2]
    return np.ascontiguousarray(tiled, form)
