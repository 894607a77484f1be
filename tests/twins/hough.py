"""Hough accumulation in plain NumPy."""

import numpy as np


def hough_accumulate(coordinates, weights, shape):
    coordinates = np.asarray(coordinates, float)
    inside = ((coordinates >= 0) & (coordinates < shape)).all(axis=1)
    cells = np.ravel_multi_index(coordinates[inside].astype(int).T, shape)
    return np.bincount(cells, np.asarray(weights, float)[inside], np.prod(shape)).reshape(shape)
