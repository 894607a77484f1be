"""An image at many sizes, as 16-bit planes whose values do not depend on the image's dtype or range."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

import fastrec_ext as ext
from fastrec.core.images import LUMA
from fastrec.core.threads import chunks, parallel_map

CHANNELS = 14
"""Bytes in a cell; fastrec_ext/cell_grid.pxd lists them."""
CELL = 4
"""Pixels along a cell's side."""
POLARITY_CHANNELS, COLOUR_CHANNELS, CONTRAST_CHANNEL = slice(8, 11), slice(11, 13), 13
NO_COLOUR = 128

# Kernels read whole vectors, so a buffer runs on a little past its last plane.
PADDING = 32
# Colour is only ever read once a cell, so it starts at half the first level's size.
FIRST_COLOUR_LEVEL = 2
SMALLEST_SIDE = 8
BAND_PIXELS = 2**18
FULL_SCALE = 65535
# Red against green, and blue against yellow. Each spans the image's range twice over, hence the halves.
OPPONENTS = np.array([[0.5, -0.5, 0], [-0.25, -0.25, 0.5]])


@dataclass(frozen=True)
class Pyramid:
    """Level k has pixels `first_step * 2 ** (k / 2)` times as wide as the image's."""

    values: np.ndarray
    table: np.ndarray
    """(n_levels, 3 or 5) width, height, and where the brightness and colour planes start in `values`."""
    first_step: int
    width: int
    height: int

    @classmethod
    def of(
        cls,
        pixels: np.ndarray,
        finest: float,
        colour: bool,
        n_jobs: int | None = 1,
        span: tuple[float, float] | None = None,
    ) -> "Pyramid":
        """The pyramid of what `as_pixels` returned, if not empty, with detail down to `finest` image pixels.

        A piece of a larger image takes that image's `span`, from `usual_range`.
        """
        height, width = pixels.shape[:2]
        first_step = 2 ** int(math.log2(max(min(finest, height, width), 1)))
        table, size = _layout(width, height, first_step, 3 if colour and _has_colour(pixels) else 1)
        values = np.empty(size + PADDING, np.uint16)
        values[size:] = 0
        low, high = span or usual_range(pixels, n_jobs)
        fill_brightness(pixels, low, high, first_step, _planes(values, table[0], 0, 1), n_jobs)
        if table.shape[1] > 3:
            mixes = np.full((2, 4), 2**15, np.float32)
            mixes[:, :3] = OPPONENTS * _gain(low, high)
            _reduce(pixels, low, mixes, 2 * first_step, _planes(values, table[FIRST_COLOUR_LEVEL], 1, 2), n_jobs)
        parallel_map(
            lambda plane: ext.planes.shrink(values, table, plane, FIRST_COLOUR_LEVEL if plane else 0),
            range(table.shape[1] - 2),
            n_jobs if size > BAND_PIXELS else 1,
        )
        return cls(values, table, first_step, width, height)

    @property
    def has_colour(self) -> bool:
        return self.table.shape[1] > 3

    def in_grey(self) -> "Pyramid":
        return replace(self, table=self.table[:, :3].copy())

    def cells(self, frames: np.ndarray, rows: int, columns: int, cell: int = CELL) -> np.ndarray:
        """(n, rows, CHANNELS, columns) cells, `cell` samples wide, of each of (n, 7) frames; see `frames_of`.

        Cells beyond the image see its reflection.
        """
        out = np.empty((len(frames), rows, CHANNELS, columns), np.uint8)
        ext.cells.describe(self.values, self.table, self.first_step, frames, cell, out)
        return out


def frames_of(
    centres: np.ndarray, pitches: np.ndarray, rows: int, columns: int, turns: np.ndarray | None = None
) -> np.ndarray:
    """(n, 7) frames for grids of cells with (n, 2) centres and (n, 2) cell widths and heights, in image pixels.

    `turns`, (n, 2, 2), takes a grid's axes to the image's. A frame is the affine map from a cell's indices to its
    centre, then a gain in contrast, here 1.
    """
    frames = np.zeros((len(centres), 7))
    if turns is None:
        frames[:, 0:5:4] = pitches
    else:
        frames[:, [0, 1, 3, 4]] = (turns * pitches[:, None, :]).reshape(-1, 4)
    frames[:, 2:6:3] = centres - frames[:, 0:4:3] * ((columns - 1) / 2) - frames[:, 1:5:3] * ((rows - 1) / 2)
    frames[:, 6] = 1
    return frames


def usual_range(pixels: np.ndarray, n_jobs: int | None = 1) -> tuple[float, float]:
    """The values that count as black and white. A few hot or dead pixels do not move them."""
    return value_range(pixels, min(4, len(pixels) // 32), n_jobs)


def value_range(pixels: np.ndarray, spare_rows: int = 0, n_jobs: int | None = 1) -> tuple[float, float]:
    """The least and greatest value, but for the most extreme `spare_rows` rows."""
    lows, highs = np.empty((2, len(pixels)), np.float32)
    parallel_map(
        lambda band: ext.planes.row_ranges(_rows(pixels, band), lows[band], highs[band]), _bands(pixels, 1), n_jobs
    )
    lows.sort()
    highs.sort()
    low, high = float(lows[spare_rows]), float(highs[-1 - spare_rows])
    return (low, high) if high > low else (float(lows[0]), float(highs[-1]))


def fill_brightness(
    pixels: np.ndarray, low: float, high: float, factor: int, out: np.ndarray, n_jobs: int | None
) -> None:
    """Fill (1, h, w) `out` with the brightness, `factor` times smaller, with `low` to `high` spread over 16 bits."""
    mixes = np.zeros((1, 4), np.float32)
    mixes[0, :3] = (LUMA if pixels.ndim == 3 else 1) * _gain(low, high)
    _reduce(pixels, low, mixes, factor, out, n_jobs)


def _has_colour(pixels: np.ndarray) -> bool:
    """False also for a grey picture that is stored with three bands. A sparse sample usually settles it."""
    if pixels.ndim == 2:
        return False
    parts = [
        pixels[:: 1 + len(pixels) // 8, :: 1 + pixels.shape[1] // 8],
        *(pixels[band] for band in _bands(pixels, 1)),
    ]
    return any((part[:, :, 0] != part[:, :, band]).any() for part in parts for band in (1, 2))


def _gain(low: float, high: float) -> float:
    return FULL_SCALE / max(high - low, 1e-30)


def _reduce(
    pixels: np.ndarray, low: float, mixes: np.ndarray, factor: int, out: np.ndarray, n_jobs: int | None
) -> None:
    def reduce_band(band: slice) -> None:
        part = out[:, band.start // factor : -(-band.stop // factor)]
        ext.planes.reduce(_rows(pixels, band), 3 if pixels.ndim == 3 else 1, factor, low, mixes, part)

    parallel_map(reduce_band, _bands(pixels, factor), n_jobs)


def _bands(pixels: np.ndarray, multiple: int) -> list[slice]:
    return chunks(len(pixels), multiple * max(1, BAND_PIXELS // (pixels.shape[1] * multiple)))


def _rows(pixels: np.ndarray, band: slice) -> np.ndarray:
    return np.ascontiguousarray(pixels[band]).reshape(band.stop - band.start, -1)


def _planes(values: np.ndarray, level: np.ndarray, first: int, count: int) -> np.ndarray:
    width, height, *starts = level.tolist()
    return values[starts[first] : starts[first] + count * height * width].reshape(count, height, width)


@lru_cache(maxsize=64)
def _layout(width: int, height: int, first_step: int, planes: int) -> tuple[np.ndarray, int]:
    table, size, level = [], 0, 0
    while level <= FIRST_COLOUR_LEVEL or max(width, height) > SMALLEST_SIDE * first_step * 2 ** (level / 2):
        step = first_step * 2 ** (level / 2)
        columns, rows = math.ceil(width / step), math.ceil(height / step)
        table.append([columns, rows, *(size + plane * rows * columns for plane in range(planes))])
        size += rows * columns * (planes if level >= FIRST_COLOUR_LEVEL else 1)
        level += 1
    return np.array(table, np.int64), size
