"""Scanning a pyramid: cells, then leaves, then votes, then the peaks of the Hough space, a tile at a time.

Cell (i, j) of a level is centred on ((i + 0.5) * pitch, (j + 0.5) * pitch). Voters are patches centred on cells.
Tiles overlap by the reach of a vote, so they give the very answer that one large tile would.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

import fastrec_ext as ext
from fastrec.core.threads import free_threads, parallel_map
from fastrec.detection.codebook import TILE, VOTES, Codebook
from fastrec.detection.geometry import PATCH, Geometry
from fastrec.detection.hypotheses import SUPPORT_SIDE, Hypotheses
from fastrec.features.pyramid import CELL, CHANNELS, Pyramid

SPACING = 2
"""Cells from one voter to the next. Patches that overlap more than this say little that is new."""
TILE_SIDE = TILE - PATCH + 1
"""The most cells along a tile's side."""
ROW_BYTES = CHANNELS * TILE
MARGIN = 4  # as in fastrec_ext/ballots.pxd
# A cell's smoothed value and its neighbours' depend on votes this much further away.
SMOOTHING_REACH = 3
# The Parzen window's weight at its centre.
WINDOW_PEAK = 9
# Where a peak's votes came from is estimated from this many trees.
TRACED_TREES = 4
# An object may be a little larger than the image.
MAX_OVERHANG = 1.3
# Images smaller than this are done sooner by one thread.
THREADED_CELLS = 4000
# Cells in one call of the kernel: on one thread, few enough for Ctrl-C; on several, few enough to share out evenly.
GROUP_CELLS = 100_000, 1000
PEAK = np.dtype(
    [
        ("box", float, 4),
        ("window", float, 4),
        ("height", float),
        ("origin", np.int64, 4),
        ("support", np.float32, (SUPPORT_SIDE, SUPPORT_SIDE)),
    ]
)
"""A row of Hypotheses as the kernel writes it, with votes not yet divided by `full_height`."""


class Tile(NamedTuple):
    level: int
    pitch: float
    maps: list[int]
    voters: tuple[int, int, int, int]
    """The cells that vote: left, top, right, bottom."""
    core: tuple[int, int, int, int]
    """The cells in which this tile looks for peaks."""


@dataclass(frozen=True)
class Tally:
    """What a tile's voters said."""

    voters: np.ndarray
    leaves: np.ndarray
    hough: np.ndarray
    """(n_maps, rows, columns), smoothed for the tile's maps."""
    corner: tuple[int, int]
    """The cell of the level that hough[:, 0, 0] stands for."""
    trace: Callable[[int, int, int, np.ndarray], None]
    """trace(map, x, y, out) fills `out` with the votes for a cell of `voters` from each cell around it."""


def tiles_of(width: int, height: int, geometry: Geometry) -> list[Tile]:
    tiles = []
    for level, (size, maps) in enumerate(geometry.levels):
        if size > MAX_OVERHANG * min(math.sqrt(width * height), min(width, height) * geometry.cells / 2):
            break
        pitch = size / geometry.cells
        across = _spans(max(round(width / pitch), 1), geometry.reach[0], TILE_SIDE)
        for top, bottom, core_top, core_bottom in _spans(max(round(height / pitch), 1), geometry.reach[1], TILE_SIDE):
            tiles += [
                Tile(level, pitch, maps, (left, top, right, bottom), (core_left, core_top, core_right, core_bottom))
                for left, right, core_left, core_right in across
            ]
    return tiles


def vote(pyramid: Pyramid, tile: Tile, geometry: Geometry, codebook: Codebook) -> Tally:
    """Steps 1 to 3, and the Parzen window of step 4, for one tile."""
    scanner = ext.voting.Scanner(pyramid, geometry, codebook, [tile])
    voters, leaves, hough, shape = scanner.vote(0)
    return Tally(
        np.frombuffer(voters, np.int32),
        np.frombuffer(leaves, np.int32).reshape(-1, len(codebook.trees)),
        np.frombuffer(hough, np.float32).reshape(shape),
        (tile.voters[0] - geometry.reach[0] - MARGIN, tile.voters[1] - geometry.reach[1] - MARGIN),
        scanner.trace,
    )


def full_height(geometry: Geometry, codebook: Codebook) -> float:
    """The peak that an object would get if every vote of its patches had full weight and fell on its centre."""
    return geometry.cells**2 * len(codebook.trees) * VOTES * WINDOW_PEAK / SPACING**2


def find_peaks(
    pyramid: Pyramid, geometry: Geometry, codebook: Codebook, floors: np.ndarray, n_jobs: int | None = 1
) -> Hypotheses:
    """The local maxima of every level's Hough map that are higher than their class's floor."""
    unit = full_height(geometry, codebook)
    squares = [math.ceil(2 * reach / SUPPORT_SIDE) for reach in geometry.reach]
    traced = min(TRACED_TREES, len(codebook.trees))
    thresholds = floors[geometry.maps] * unit

    def scan(tiles: list[Tile]) -> bytes:
        return ext.voting.Scanner(pyramid, geometry, codebook, tiles).find_peaks(thresholds, traced, *squares)

    large = pyramid.width * pyramid.height > THREADED_CELLS * (CELL * geometry.finest) ** 2
    n_threads = free_threads(n_jobs) if large else 1
    groups = _groups(tiles_of(pyramid.width, pyramid.height, geometry), GROUP_CELLS[n_threads > 1])
    peaks = np.frombuffer(b"".join(parallel_map(scan, groups, n_threads)), PEAK)
    peaks = peaks[np.lexsort(peaks["origin"].T)]  # an order that tiling does not change
    maps = peaks["origin"][:, 3]
    return Hypotheses(
        boxes=peaks["box"],
        classes=geometry.maps[maps],
        backwards=maps >= len(floors),
        heights=peaks["height"] / unit,
        windows=peaks["window"],
        support=peaks["support"] * (len(codebook.trees) / traced / unit),
        origins=peaks["origin"],
        looks=np.zeros(len(peaks)),
        beyond=np.zeros(len(peaks)),
    )


def _groups(tiles: list[Tile], cells: int) -> Iterator[list[Tile]]:
    """Runs of tiles, each but the last with at least so many cells."""
    first = total = 0
    for stop, tile in enumerate(tiles, 1):
        left, top, right, bottom = tile.voters
        total += (right - left) * (bottom - top)
        if total >= cells or stop == len(tiles):
            yield tiles[first:stop]
            first, total = stop, 0


@lru_cache(maxsize=256)
def _spans(length: int, reach: int, side: int) -> list[tuple[int, int, int, int]]:
    """Cut a row of cells into tiles: (first voter, end of voters, first of core, end of core).

    The cores run one cell past each end of the row, for objects that the image's edge cuts in half.
    """
    halo = reach + SMOOTHING_REACH
    count = 1 if length <= side else math.ceil(length / (side - 2 * halo))
    cuts = [-1, *(length * k // count for k in range(1, count)), length + 1]
    return [(max(a - halo, 0), min(b + halo, length), a, b) for a, b in itertools.pairwise(cuts)]
