"""The modes of weighted points in (x, y, log scale): mean-shift as the detector needs it, without scikit-learn."""

import numpy as np
from numpy.typing import ArrayLike

import fastrec_ext as ext
from fastrec.primitives.arrays import as_real

# Beyond this many points, those in a cell of half a bandwidth act as one. That bounds the work of a step however
# crowded the points are, and narrows the kernel by 1% at most.
MAX_UNPOOLED = 1024
POOLING_CELL = 0.5


def find_modes(
    points: ArrayLike, weights: ArrayLike, bandwidth: ArrayLike, *, normalise: bool = True
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Climb from every point to a mode of a Gaussian Parzen density, and merge modes within a bandwidth.

    Parameters
    ----------
    points : (n, 3) as x, y and the natural log of scale.
    weights : (n,), not negative.
    bandwidth : (3,) standard deviations. A point's own, in x and y, are `bandwidth[:2]` times its scale.
    normalise : whether a kernel's height falls as 1 / scale**2, so that its mass is the same at any scale.

    Returns
    -------
    modes : (m, 3), densest first.
    density : (m,), on a scale where a lone point's is its weight (over scale**2 if `normalise`).
    labels : (n,), each point's mode.
    """
    points, weights = as_real(points, "points"), as_real(weights, "weights")
    bandwidth = as_real(bandwidth, "bandwidth")
    n = weights.size
    if points.shape != (n, 3) or weights.ndim != 1 or bandwidth.shape != (3,):
        shapes = f"{points.shape}, {weights.shape} and {bandwidth.shape}"
        raise ValueError(f"points, weights and bandwidth must have shapes (n, 3), (n,) and (3,), not {shapes}")
    cells = None
    if n > MAX_UNPOOLED and weights.min() >= 0:  # pooling would hide a negative weight from the kernel's check
        points, weights, cells = _pool(points, weights, bandwidth)
        n = len(points)
    modes, density, labels = np.empty((n, 3)), np.empty(n), np.empty(n, np.int64)
    count = n and ext.mean_shift.find_modes(points, weights, bandwidth.tolist(), normalise, modes, density, labels)
    return modes[:count], density[:count], labels if cells is None else labels[cells]


def scaled_cells(points: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Each point's cell in a grid whose last axis is log scale, and whose other sides are `size` times the scale."""
    level = np.floor(points[:, -1] / size[-1])
    scale = np.exp((level + 0.5) * size[-1])
    return np.column_stack([*(np.floor(points[:, j] / (size[j] * scale)) for j in range(len(size) - 1)), level])


def number_cells(cells: np.ndarray) -> np.ndarray:
    """For (n, d) grid cells, (n,) numbers from 0 that are equal where the cells are."""
    numbers = np.empty(len(cells), np.int64)
    ext.mean_shift.number_cells(as_real(cells, "cells"), numbers)
    return numbers


@np.errstate(all="ignore")  # values that are not finite stay so, and the kernel refuses them
def _pool(points: np.ndarray, weights: np.ndarray, bandwidth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centre of mass and the weight of each occupied cell, and each point's cell."""
    cells = number_cells(scaled_cells(points, POOLING_CELL * bandwidth))
    totals = np.bincount(cells, weights)
    shares = np.where(totals[cells] > 0, weights, 1.0)  # a cell without weight still needs a centre
    shares /= np.bincount(cells, shares)[cells]
    return np.column_stack([np.bincount(cells, shares * column) for column in points.T]), totals, cells
