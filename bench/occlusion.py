"""Covering part of an object, for the accuracy benchmarks."""

import numpy as np


def occlude(image: np.ndarray, box: np.ndarray, donor: np.ndarray, random: np.random.Generator) -> tuple:
    """The image with the left or right third of the box under an upside-down piece of `donor`, and the covered mask."""
    third = (box[2] - box[0]) / 3
    start = box[0] + 2 * third * random.integers(2)
    y, x = np.indices(image.shape[:2])
    covered = (x >= start) & (x < start + third) & (y >= box[1] - 4) & (y < box[3] + 4)
    if not covered.any():
        return image, covered
    y, x = y[covered] - y[covered].min(), x[covered] - x[covered].min()
    top, left = (random.integers(max(side - at.max(), 1)) for side, at in zip(donor.shape, (y, x), strict=False))
    hidden = image.copy()
    hidden[covered] = donor[::-1][(top + y) % donor.shape[0], (left + x) % donor.shape[1]]
    return hidden, covered
