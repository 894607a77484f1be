"""Gabor filters with a round envelope as one-dimensional passes, run over an image tile by tile."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

import fastrec_ext as ext
from fastrec.core.threads import chunks, parallel_map

# A tile's kept rows stay in the second-level cache, and its margins, which are filtered twice, are a small share.
TILE_HEIGHT, TILE_WIDTH = 256, 768
# The kernel works on whole blocks, so it reads and writes up to this many floats past the end of a row.
SPARE = 128
# Two Gaussians of variances a and b, sampled every `step` rows between them, equal one of variance a + b up to
# aliases of 2 exp(-2 pi^2 ab / (a + b) / step^2). This least ab / (a + b) / step^2 keeps those under 4e-5.
ALIAS_MARGIN = 0.55
# Each of the two is cut off at this many standard deviations, which loses 1e-5 of it.
PASS_REACH = 4.4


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
        """How many rows and columns are read on each side of a tile."""
        step, n_taps = self.synthesis.shape
        return self.column_taps.shape[1] - 1 + step * (n_taps // 2), self.row_taps.shape[1] - 1


def wave(offsets: np.ndarray, sigma: float | np.ndarray, frequency: float | np.ndarray) -> np.ndarray:
    """The one-dimensional Gabor function: a normal density times exp(i frequency offset)."""
    return np.exp(-0.5 * (offsets / sigma) ** 2 + 1j * frequency * offsets) / (math.sqrt(2 * math.pi) * sigma)


def half_taps(radius: int, sigma: float, frequencies: np.ndarray) -> np.ndarray:
    """(n, radius + 1, 2) cosine and sine taps at the offsets 0 to radius."""
    return wave(np.arange(radius + 1), sigma, frequencies[:, None]).astype(np.complex64)[..., None].view(np.float32)


def column_passes(sigma: float, radius: int, frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Analysis and synthesis taps that together act as the Gabor function, skipping as many rows as can be."""
    step = int(sigma / math.sqrt(4 * ALIAS_MARGIN))
    if step < 2:
        return half_taps(radius, sigma, frequencies), np.ones((1, 1), np.float32)
    # Synthesis runs on every row, so it gets the smaller of the two variances.
    late = math.sqrt(sigma**2 / 2 * (1 - math.sqrt(max(0, 1 - 4 * ALIAS_MARGIN * (step / sigma) ** 2))))
    early = math.sqrt(sigma**2 - late**2)
    n_taps = 2 * math.ceil(PASS_REACH * late / step - 0.25)
    synthesis = wave(np.arange(step)[:, None] - step * (np.arange(n_taps) - (n_taps - 1) // 2), late, 0).real
    synthesis /= synthesis.sum(axis=1, keepdims=True)
    return half_taps(math.ceil(PASS_REACH * early), early, frequencies), synthesis.astype(np.float32)


def border_indices(positions: np.ndarray, n: int, mode: str) -> np.ndarray:
    """The pixel, of n, that stands at each position under a `scipy.ndimage` border mode."""
    if mode == "wrap":
        return positions % n
    if mode in ("nearest", "constant") or n == 1:
        return np.minimum(np.maximum(positions, 0), n - 1)
    period = 2 * n if mode == "reflect" else 2 * n - 2
    folded = positions % period
    return np.where(folded < n, folded, period - folded - (mode == "reflect"))


def cut_out(grey: np.ndarray, rows: np.ndarray, columns: np.ndarray, mode: str, fill: float = 0) -> np.ndarray:
    """The pixels at these rows and columns, which may lie outside the image."""
    height, width = grey.shape
    across = border_indices(columns, width, mode)
    first = across.min()
    piece = grey[border_indices(rows, height, mode), first : across.max() + 1].take(across - first, axis=1)
    if mode == "constant":
        piece = piece.astype(float)
        piece[(rows < 0) | (rows >= height)] = piece[:, (columns < 0) | (columns >= width)] = fill
    return piece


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
    top, left = map(max, zip(*(passes.margins for passes in envelopes), strict=True))
    left += -left % 8

    def run_tile(tile: tuple[slice, slice]) -> None:
        rows, columns = tile
        width = columns.stop - columns.start
        pitch = (width + 2 * left + 79) // 16 * 16
        down, across = np.arange(rows.start - top, rows.stop + top), columns.start - left + np.arange(pitch)
        piece = cut_out(grey, down, across, mode, fill)
        # Rounding and aliasing grow with the pixels' values, so the tile's level is taken off first.
        level = float(piece[top : len(piece) - top : 4, left : left + width : 4].mean(dtype=float))
        padded = _aligned(piece.shape, np.empty)
        np.subtract(piece, np.result_type(piece, np.float32).type(level), out=padded, casting="same_kind")
        row_floats = (2 * width + SPARE + 31) // 32 * 32 + 16  # an odd number of cache lines, so rows do not collide
        scratch = _aligned((6, row_floats + 2 * left), np.zeros)
        for passes, responses in zip(envelopes, out[:, :, rows, columns], strict=True):
            rings = _aligned((len(responses) + 1, passes.synthesis.shape[1], row_floats), np.zeros)
            blurred = _aligned((len(passes.synthesis), row_floats), np.zeros)
            ext.gabor.filter_tile(padded, top, left, *passes, rings, blurred, scratch, responses.view(np.float32))
            if gain:
                responses += np.complex64(gain * level)

    parallel_map(run_tile, tiles(*grey.shape), n_jobs)


def _aligned(shape: tuple[int, ...], allocate: Callable[..., np.ndarray]) -> np.ndarray:
    """A float32 array that starts on a cache line."""
    size = math.prod(shape)
    memory = allocate(size + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + size].reshape(shape)
