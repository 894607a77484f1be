"""Scanning a pyramid: cells, then leaves, then votes, then the peaks of the Hough space, a tile at a time.

Cell (i, j) of a level is centred on ((i + 0.5) * pitch, (j + 0.5) * pitch). Voters are patches centred on cells.
Tiles overlap by the reach of a vote, so they give the very answer that one large tile would.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

import fastrec_ext as ext
from fastrec.core.boxes import from_centres
from fastrec.core.threads import parallel_map
from fastrec.detection.codebook import TILE, VOTES, Codebook
from fastrec.detection.geometry import PATCH, Geometry
from fastrec.detection.hypotheses import SUPPORT_SIDE, Hypotheses
from fastrec.features.pyramid import CELL, CHANNELS, Pyramid

SPACING = 2
"""Cells from one voter to the next. Patches that overlap more than this say little that is new."""
TILE_SIDE = TILE - PATCH + 1
"""The most cells along a tile's side."""
ROW_BYTES = CHANNELS * TILE
MARGIN = 4  # as in fastrec_ext/voting.pyx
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


@dataclass(frozen=True)
class Tile:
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
    left, top, right, bottom = tile.voters
    columns, rows = right - left, bottom - top
    grid = np.empty((1, rows + PATCH - 1, CHANNELS, TILE), np.uint8)
    frame = np.array([[tile.pitch, 0, tile.pitch * (1 - PATCH / 2), 0, tile.pitch, tile.pitch * (1 - PATCH / 2), 1]])
    pyramid.fill_tile(frame, left, top, columns + PATCH - 1, grid)
    voters, leaves = codebook.route(
        grid, _all_cells()[-top % SPACING : rows : SPACING, -left % SPACING : columns : SPACING].flatten()
    )
    pad_x, pad_y = (reach + MARGIN for reach in geometry.reach)
    hough = np.zeros((len(geometry.maps), rows + 2 * pad_y, (columns + 2 * pad_x + 7) // 8 * 8), np.float32)
    ext.voting.cast(codebook.weights, codebook.ballots, voters, leaves, ROW_BYTES, hough)
    for label in tile.maps:
        ext.voting.smooth(hough[label])
    return Tally(voters, leaves, hough, (left - pad_x, top - pad_y))


def trace(
    tally: Tally,
    geometry: Geometry,
    codebook: Codebook,
    n_trees: int,
    label: int,
    peaks: np.ndarray,
    square: Sequence[int],
    support: np.ndarray,
) -> np.ndarray:
    """Fill `support` with the votes for each peak from each square of cells, and return the peaks' log aspects."""
    aspects = np.empty(len(peaks))
    (reach_x, reach_y), (across, down) = geometry.reach, square
    votes = codebook.weights, codebook.ballots, tally.voters, tally.leaves
    ext.voting.trace(*votes, n_trees, ROW_BYTES, reach_x, reach_y, label, peaks, across, down, support, aspects)
    return aspects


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
    thresholds = (floors[geometry.maps] * unit).tolist()

    def scan(tile: Tile) -> list[tuple[np.ndarray, ...]]:
        tally = vote(pyramid, tile, geometry, codebook)
        x, y = tally.corner
        core = tile.core[0] - x, tile.core[1] - y, tile.core[2] - x, tile.core[3] - y
        found: list[tuple[np.ndarray, ...]] = []
        for label in tile.maps:
            peaks = np.empty((256, 5))
            while (n := ext.voting.find_peaks(tally.hough[label], thresholds[label], *core, peaks)) > len(peaks):
                peaks = np.empty((n, 5))
            if n:
                support = np.empty((n, SUPPORT_SIDE, SUPPORT_SIDE), np.float32)
                aspects = trace(tally, geometry, codebook, traced, label, peaks[:n], squares, support)
                found.append((peaks[:n], support, aspects, np.array([[x, y, tile.pitch, tile.level, label]])))
        return found

    tiles = tiles_of(pyramid.width, pyramid.height, geometry)
    large = pyramid.width * pyramid.height > THREADED_CELLS * (CELL * geometry.finest) ** 2
    found = [part for parts in parallel_map(scan, tiles, n_jobs if large else 1) for part in parts]
    found.append(
        (np.empty((0, 5)), np.empty((0, SUPPORT_SIDE, SUPPORT_SIDE), np.float32), np.empty(0), np.ones((1, 5)))
    )
    peaks, support, aspects, places = (np.concatenate(column) for column in zip(*found, strict=True))
    places = np.repeat(places, [len(part[0]) for part in found], axis=0)
    cells, pitch = peaks[:, :2] + places[:, :2], places[:, 2:3]
    middle = (cells + peaks[:, 2:4] + 0.5) * pitch
    extent = np.exp(aspects[:, None] * [0.5, -0.5]) * geometry.cells * pitch
    reach = np.array(squares) * (SUPPORT_SIDE / 2)
    support *= len(codebook.trees) / traced / unit
    everything = Hypotheses(
        boxes=from_centres(middle, extent),
        classes=geometry.maps[places[:, 4].astype(np.intp)],
        backwards=places[:, 4] >= len(floors),
        heights=peaks[:, 4] / unit,
        windows=np.concatenate([cells - reach, cells + reach], axis=1) * pitch,
        support=support,
        origins=np.concatenate([cells, places[:, 3:]], axis=1).astype(np.intp),
        looks=np.zeros(len(peaks)),
        beyond=np.zeros(len(peaks)),
    )
    return everything[np.lexsort(everything.origins.T)]  # an order that tiling does not change


@lru_cache(maxsize=256)
def _spans(length: int, reach: int, side: int) -> list[tuple[int, int, int, int]]:
    """Cut a row of cells into tiles: (first voter, end of voters, first of core, end of core).

    The cores run one cell past each end of the row, for objects that the image's edge cuts in half.
    """
    halo = reach + SMOOTHING_REACH
    count = 1 if length <= side else math.ceil(length / (side - 2 * halo))
    cuts = [-1, *(length * k // count for k in range(1, count)), length + 1]
    return [(max(a - halo, 0), min(b + halo, length), a, b) for a, b in itertools.pairwise(cuts)]


@lru_cache(maxsize=1)
def _all_cells() -> np.ndarray:
    return (np.arange(TILE)[:, None] * ROW_BYTES + np.arange(TILE)).astype(np.int32)
