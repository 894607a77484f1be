"""A Parzen density over weighted points, and the steps of mean-shift on it, each in chunks on threads."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

import fastrec_ext as ext
from fastrec.core.threads import chunks, parallel_map
from fastrec.primitives.arrays import as_real

LARGEST_COORDINATE = 1e100  # so that no square or sum overflows
LARGEST_LOG_SCALE = 50
NEIGHBOUR_SHARE = 0.3  # scikit-learn's default quantile for a bandwidth
WORK_PER_CHUNK = 2**21  # coordinates that a chunk may read in one pass, at worst: a few milliseconds


@dataclass(frozen=True)
class Space:
    """The coordinates that the kernel works in: a window is a ball of `radius`, and any log scale comes last."""

    units: np.ndarray  # (d,), in the caller's order of columns
    radius: float
    scale_axis: int | None

    def enter(self, points: np.ndarray) -> np.ndarray:
        axis = self.scale_axis
        if axis is not None and np.abs(points[:, axis]).max() > LARGEST_LOG_SCALE:
            raise ValueError(f"column {axis} must hold the log of scale, within ±{LARGEST_LOG_SCALE}")
        with np.errstate(over="ignore"):
            inside = points if (self.units == 1).all() else points / self.units
        if float(max(inside.max(), -inside.min())) > LARGEST_COORDINATE:
            raise ValueError(f"coordinates must lie within ±{LARGEST_COORDINATE:g}")
        return as_real(inside if axis is None else inside[:, self._order()], "X")

    def leave(self, points: np.ndarray) -> np.ndarray:
        return (points if self.scale_axis is None else points[:, np.argsort(self._order())]) * self.units

    def log_scales(self, points: np.ndarray) -> np.ndarray:
        return points[:, -1] * self.units[self.scale_axis]

    def index(self, points: np.ndarray, weights: np.ndarray | None = None) -> Any:
        """A search tree over points that have entered this space."""
        precisions = None if self.scale_axis is None else np.exp(-2 * self.log_scales(points))
        return ext.mean_shift.build_tree(points, weights, precisions)

    def log_volume(self, gaussian: bool) -> float:
        """The log of the integral, in the caller's units, of a kernel of height 1 at scale 1."""
        d = len(self.units)
        unit = d / 2 * math.log(2 * math.pi) if gaussian else d / 2 * math.log(math.pi) - math.lgamma(d / 2 + 1)
        return unit + float(np.log(self.units * self.radius).sum()) if self.radius else -math.inf

    def _order(self) -> list[Any]:
        return [*(j for j in range(len(self.units)) if j != self.scale_axis), self.scale_axis]


def estimate_radius(points: np.ndarray, counts: np.ndarray | None, n_jobs: int | None) -> float:
    """scikit-learn's `estimate_bandwidth`: the mean radius about a point that holds 30% of all the points."""
    rank = max(1, int(NEIGHBOUR_SHARE * (len(points) if counts is None else counts.sum())))

    def radii(part: slice) -> np.ndarray:
        squares = cdist(points[part], points, "sqeuclidean")
        if counts is None:
            squares.partition(rank - 1, axis=1)
            return np.sqrt(squares[:, rank - 1])
        order, rows = squares.argsort(axis=1), np.arange(len(squares))
        return np.sqrt(squares[rows, order[rows, (counts[order].cumsum(axis=1) >= rank).argmax(axis=1)]])

    parts = chunks(len(points), max(1, WORK_PER_CHUNK // 4 // points.size))  # small enough to stay in the cache
    return float(np.average(np.concatenate(parallel_map(radii, parts, n_jobs)), weights=counts))


def climb(
    space: Space,
    points: np.ndarray,
    weights: np.ndarray | None,
    seeds: np.ndarray,
    gaussian: bool,
    max_iter: int,
    n_jobs: int | None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each seed settles, the sum of weight × kernel there (zero if it is out of reach), and its iterations."""
    if space.scale_axis is not None:  # a wider kernel is lower, so that each point adds the same mass
        with np.errstate(over="ignore"):
            heights = np.exp((1 - points.shape[1]) * space.log_scales(points))
        if heights.max() > LARGEST_COORDINATE:
            raise ValueError(f"the scales in column {space.scale_axis} are too small for {points.shape[1]} columns")
        weights = heights if weights is None else weights * heights
    tree = space.index(points, weights)
    ends, sums, iterations = seeds.copy(), np.empty(len(seeds)), np.empty(len(seeds), np.int64)

    def run(part: slice) -> None:
        tree.climb(ends[part], gaussian, space.radius, min(max_iter, 2**62), sums[part], iterations[part])

    parallel_map(run, _parts(seeds, points), n_jobs)
    return ends, sums, iterations


def distinct_modes(space: Space, ends: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """The indices of the ends with no denser mode within a bandwidth, densest first. Ties go as in scikit-learn."""
    order = np.lexsort([*ends.T[::-1], sums])[::-1]
    ranked = ends[order]
    tree, leaders = space.index(ranked), np.full(len(ranked), -1, np.int64)
    for part in _parts(ranked, ranked):
        tree.merge(ranked, space.radius, leaders, part.start, part.stop)
    return order[leaders == np.arange(len(ranked))]


def nearest(space: Space, modes: np.ndarray, points: np.ndarray, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest mode, measured in that mode's bandwidths, and whether it lies within one."""
    tree, labels, squares = space.index(modes), np.empty(len(points), np.int64), np.empty(len(points))
    parallel_map(lambda part: tree.nearest(points[part], labels[part], squares[part]), _parts(points, modes), n_jobs)
    return labels, np.sqrt(squares) <= space.radius


def _parts(queries: np.ndarray, indexed: np.ndarray) -> list[slice]:
    return chunks(len(queries), min(max(1, WORK_PER_CHUNK // indexed.size), 2**16))
