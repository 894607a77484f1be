"""Gabor filters with a round envelope as one-dimensional passes, run over an image tile by tile."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

import fastrec_ext as ext
from fastrec.core.threads import chunks, parallel_map

# A tile's kept rows stay in the second-level cache, and its margins, which are filtered twice, are a small share.
TILE_HEIGHT, TILE_WIDTH = 512, 768
# A larger output is written past the cache.
CACHE_BYTES = 2**24
# The kernel works on whole blocks, so it reads and writes up to this many floats past the end of a row.
SPARE = 64
# Rows are kept at least this many to a standard deviation of the envelope, and this many interpolate each output
# row. Analysis leaves out a Gaussian LATE steps wide, which synthesis makes up, and reaches EARLY_REACH of its own
# standard deviations. No frequency's gain is then off by more than 1e-4 of the peak.
ROWS_PER_SIGMA, N_TAPS, LATE, EARLY_REACH = 1.5, 6, 0.77, 4.0


class Passes(NamedTuple):
    """The filters of one envelope, in the form that `fastrec_ext.gabor.filter_tile` describes."""

    column_taps: np.ndarray
    row_taps: np.ndarray
    synthesis: np.ndarray
    carriers: np.ndarray
    members: np.ndarray
    leaks: np.ndarray

    @property
    def margins(self) -> tuple[int, int]:
        """How many rows and columns are read on each side of a tile: the columns in whole cache lines."""
        step, n_taps = self.synthesis.shape
        return self.column_taps.shape[1] - 1 + step * (n_taps // 2), (self.row_taps.shape[1] + 14) // 16 * 16


def wave(offsets: np.ndarray, sigma: float | np.ndarray, frequency: float | np.ndarray) -> np.ndarray:
    """The one-dimensional Gabor function: a normal density times exp(i frequency offset)."""
    return np.exp(-0.5 * (offsets / sigma) ** 2 + 1j * frequency * offsets) / (math.sqrt(2 * math.pi) * sigma)


def half_taps(radius: int, sigma: float, frequencies: np.ndarray) -> np.ndarray:
    """(n, radius + 1, 2) cosine and sine taps at the offsets 0 to radius."""
    return wave(np.arange(radius + 1), sigma, frequencies[:, None]).astype(np.complex64)[..., None].view(np.float32)


def column_passes(sigma: float, radius: int, frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Analysis and synthesis taps that together act as the Gabor function, skipping as many rows as can be."""
    step = int(sigma / ROWS_PER_SIGMA)
    if step < 2:
        return half_taps(radius, sigma, frequencies), np.ones((1, 1), np.float32)
    early = math.sqrt(sigma**2 - (LATE * step) ** 2)
    reach = math.ceil(EARLY_REACH * early)
    rows = np.arange(-reach - N_TAPS * step, reach + N_TAPS * step)[:, None]
    offsets = rows - step * (np.arange(N_TAPS) - (N_TAPS - 1) // 2)
    kept, wanted = wave(offsets, early, 0).real * (abs(offsets) <= reach), wave(rows - np.arange(step), sigma, 0).real
    synthesis = np.linalg.solve(kept.T @ kept, kept.T @ wanted).T  # least squares
    return half_taps(reach, early, frequencies), synthesis.astype(np.float32, order="C")


def border_indices(positions: np.ndarray, n: int, mode: str) -> np.ndarray:
    """The pixel, of n, that stands at each position under a `scipy.ndimage` border mode."""
    if mode == "wrap":
        return positions % n
    if mode in ("nearest", "constant") or n == 1:
        return np.minimum(np.maximum(positions, 0), n - 1)
    period = 2 * n if mode == "reflect" else 2 * n - 2
    folded = positions % period
    return np.where(folded < n, folded, period - folded - (mode == "reflect"))


def cut_out(grey: np.ndarray, top: int, left: int, level: float, mode: str, fill: float, out: np.ndarray) -> None:
    """Fill `out` with the pixels from (left, top) on, less `level`. It may reach beyond the image."""
    down, across = (_sources(*axis, mode) for axis in zip((top, left), out.shape, grey.shape, strict=True))
    ext.borders.cut_out(grey, left, down, across, level, fill - level, out)


@lru_cache(maxsize=64)
def _sources(first: int, count: int, n: int, mode: str) -> np.ndarray:
    """`border_indices` of a run of positions, with -1 for the constant beyond the image."""
    positions = first + np.arange(count, dtype=np.int64)
    indices = border_indices(positions, n, mode)
    return np.where(indices == positions, indices, -1) if mode == "constant" else indices


def tiles(height: int, width: int) -> list[tuple[slice, slice]]:
    """Rows and columns of tiles of about equal size."""
    down, across = (
        chunks(n, math.ceil(n / math.ceil(n / most))) if n else []
        for n, most in ((height, TILE_HEIGHT), (width, TILE_WIDTH))
    )
    return [(rows, columns) for rows in down for columns in across]


def run_passes(
    grey: np.ndarray,
    envelopes: Sequence[Passes],
    out: np.ndarray,
    n_jobs: int | None,
    gain: complex = 0,
    mode: str = "reflect",
    fill: float = 0,
) -> None:
    """Fill `out` (n_envelopes, n_filters, h, w) complex64. `gain` is the filters' response to a constant 1."""
    stream = out.nbytes > CACHE_BYTES and not gain

    def run_tile(task: tuple[tuple[slice, slice], int]) -> None:
        (rows, columns), index = task
        passes, responses = envelopes[index], out[index, :, rows, columns]
        (n_filters, height, width), (top, left), (step, n_taps) = (
            responses.shape,
            passes.margins,
            passes.synthesis.shape,
        )
        # Rounding and aliasing grow with the pixels' values, so the tile's level is taken off first.
        level = float(grey[rows, columns][::8, ::8].mean(dtype=float))
        padded = aligned((height + 2 * top, _pitch(width + 2 * left)), np.empty)
        cut_out(grey, rows.start - top, columns.start - left, level, mode, fill, padded)
        rings = aligned((n_filters + 1, n_taps, _pitch(2 * width)), np.zeros)
        blurred = aligned((step, _pitch(2 * width)), np.zeros)
        scratch = aligned((4 + 2 * len(passes.members), padded.shape[1]), np.zeros)
        ext.gabor.filter_tile(padded, top, left, *passes, rings, blurred, scratch, responses.view(np.float32), stream)
        if gain:
            responses += np.complex64(gain * level)

    parallel_map(run_tile, itertools.product(tiles(*grey.shape), range(len(envelopes))), n_jobs)


def _pitch(floats: int) -> int:
    """A row's length with room to spare: an odd number of cache lines, so that rows do not collide in the cache."""
    return (floats + SPARE + 15) // 32 * 32 + 16


def aligned(shape: tuple[int, ...], allocate: Callable[..., np.ndarray]) -> np.ndarray:
    """A float32 array that starts on a cache line."""
    size = math.prod(shape)
    memory = allocate(size + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + size].reshape(shape)
