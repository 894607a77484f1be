"""Dense SIFT."""

import math
from functools import lru_cache
from numbers import Integral

import numpy as np

import fastrec_ext as ext
from fastrec.core.images import ImageLike, as_pixels
from fastrec.core.limits import MAX_DESCRIPTORS
from fastrec.core.threads import chunks, parallel_map
from fastrec.features.pyramid import PADDING, fill_brightness, value_range

MAX_BIN_SIZE = 256
# Rows of descriptors in a chunk. Neighbouring chunks both pool the cells between them.
CHUNK_ROWS = 64


def dense_sift(
    image: ImageLike, step: int = 4, bin_size: int = 4, n_jobs: int | None = -1
) -> tuple[np.ndarray, np.ndarray]:
    """SIFT descriptors on a regular grid, laid out as VLFeat's `dsift` with its flat window lays them out.

    A descriptor is 4 x 4 cells, `bin_size` pixels apart, of 8 orientations each, in the order (y, x, orientation).
    It is scaled to length 1, clipped at 0.2, and scaled to length 512. A flat patch gives zeros.

    Returns (n, 2) positions, the (x, y) of each descriptor's centre, row by row, and (n, 128) uint8 descriptors.
    An image under `3 * bin_size + 1` pixels a side has none.
    """
    for name, value, limit in (("step", step, 2**20), ("bin_size", bin_size, MAX_BIN_SIZE)):
        if not isinstance(value, Integral) or not 1 <= value <= limit:
            raise ValueError(f"{name} must be a whole number of pixels from 1 to {limit}, not {value!r}")
    step, bin_size = int(step), int(bin_size)
    pixels = as_pixels(image)
    height, width = pixels.shape[:2]
    rows, columns = (max(0, (side - 1 - 3 * bin_size) // step + 1) for side in (height, width))
    if rows * columns > MAX_DESCRIPTORS:
        raise ValueError(f"{rows * columns:,} descriptors are over the limit of {MAX_DESCRIPTORS:,}; use a larger step")
    positions = np.empty((rows, columns, 2))
    positions[:, :, 0] = np.arange(columns) * step + 1.5 * bin_size
    positions[:, :, 1] = np.arange(rows)[:, None] * step + 1.5 * bin_size
    descriptors = np.empty((rows, columns, 128), np.uint8)
    if descriptors.size:
        values = np.empty(height * width + PADDING, np.uint16)
        values[-PADDING:] = 0
        low, high = value_range(pixels, 0, n_jobs)
        fill_brightness(pixels, low, high, 1, values[:-PADDING].reshape(1, height, width), n_jobs)
        geometry = (width, height, step, bin_size, math.gcd(step, bin_size), flat_window(bin_size))
        parallel_map(
            lambda part: ext.sift.describe(values, *geometry, part.start, descriptors[part]),
            chunks(rows, max(1, CHUNK_ROWS * 4 // max(step, 4))),
            n_jobs,
        )
    return positions.reshape(-1, 2), descriptors.reshape(-1, 128)


@lru_cache(maxsize=16)
def flat_window(bin_size: int) -> np.ndarray:
    """(16,) weight of each cell: the mean over its pixels of SIFT's Gaussian window, whose sigma is two cells."""
    offsets = np.arange(1 - bin_size, bin_size) / bin_size + np.arange(-1.5, 2)[:, None]
    means = np.exp(-(offsets**2) / 8).mean(axis=1)
    return np.outer(means, means).astype(np.float32).ravel()
