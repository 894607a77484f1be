"""Summing weighted votes into a grid of any dimension."""

import math
import operator
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

import fastrec_ext as ext
from fastrec.core.limits import MAX_ACCUMULATOR_AXES, MAX_ACCUMULATOR_CELLS
from fastrec.core.threads import chunks, parallel_map
from fastrec.primitives.arrays import as_real

KINDS = {np.dtype(name): kind for kind, name in enumerate(("float64", "float32", "int64", "int32"))}  # read in place
CHUNK = 2**18  # votes in one kernel call, which bounds both a converted copy and the wait for Ctrl-C
# Threads fill grids of their own, which are then added. A part must be large enough to repay its grid.
MAX_PARTS = 8
MIN_VOTES_PER_CELL = 16
CELLS_PER_PAGE = 512
MIN_LAZY_CELLS = 2**14  # smaller arrays reuse memory that is already mapped


def hough_accumulate(
    coordinates: ArrayLike, weights: ArrayLike | None, shape: int | Sequence[int], *, n_jobs: int | None = None
) -> np.ndarray:
    """Sum each vote's weight into the cell `floor(coordinates)`.

    Parameters
    ----------
    coordinates : (n, d), where column i indexes axis i; or (n,) for one axis. Votes outside the grid, or at NaN,
        are dropped.
    weights : (n,), or one number for all, or None to count the votes. They must be finite.
    shape : the grid's d sides.
    n_jobs : threads, which help when there are many more votes than cells. They do not change the answer.

    Returns
    -------
    A float64 array of `shape`.
    """
    sides = _as_shape(shape)
    points, values = np.asarray(coordinates), np.asarray(1.0 if weights is None else weights)
    if points.ndim == 1 and (len(sides) == 1 or points.size == 0):
        points = points.reshape(-1, len(sides))
    if points.shape[1:] != (len(sides),):
        raise ValueError(f"coordinates must have shape (n, {len(sides)}) for a grid of {sides}, not {points.shape}")
    n, n_cells = len(points), math.prod(sides)
    if values.ndim == 0:
        values = np.broadcast_to(values, n)
    if values.shape != (n,):
        raise ValueError(f"weights must have shape ({n},), one for each vote, not {values.shape}")

    def fill(part: slice) -> np.ndarray:
        # Adding to an untouched page of zeros costs two page faults, so pages that will be hit are written first.
        grid = np.zeros(n_cells + 1)
        if n_cells >= MIN_LAZY_CELLS and n * CELLS_PER_PAGE > n_cells:
            grid[::CELLS_PER_PAGE] = 0
        for start in range(part.start, part.stop, CHUNK):
            rows = slice(start, min(start + CHUNK, part.stop))
            votes = *_readable(points[rows], "coordinates"), *_readable(values[rows], "weights")
            if not ext.hough.accumulate(*votes, sides, grid):
                index = start + np.isfinite(votes[2]).argmin()
                raise ValueError(f"weights must be finite, but weights[{index}] is {values[index]}")
        return grid[:-1]

    n_parts = min(n // max(MIN_VOTES_PER_CELL * n_cells, CHUNK), MAX_PARTS)
    if n_parts <= 1:
        total = fill(slice(0, n))
    else:
        total, *others = parallel_map(fill, chunks(n, -(-n // n_parts)), n_jobs)
        for grid in others:
            total += grid
    return total.reshape(sides)


def _as_shape(shape: int | Sequence[int]) -> tuple[int, ...]:
    try:
        sides = tuple(map(operator.index, shape if hasattr(shape, "__len__") else [shape]))  # type: ignore[arg-type]
    except TypeError:
        raise TypeError(f"shape must hold whole numbers, not {shape!r}") from None
    if not 1 <= len(sides) <= MAX_ACCUMULATOR_AXES or min(sides) < 0:
        raise ValueError(f"shape must have 1 to {MAX_ACCUMULATOR_AXES} sides, none negative, not {sides}")
    if math.prod(side or 1 for side in sides) > MAX_ACCUMULATOR_CELLS:
        raise ValueError(f"shape {sides} is over the limit of {MAX_ACCUMULATOR_CELLS:,} cells")
    return sides


def _readable(values: np.ndarray, name: str) -> tuple[np.ndarray, int]:
    if values.dtype not in KINDS or not values.flags.aligned:
        values = as_real(values, name)
    return values, KINDS[values.dtype]
