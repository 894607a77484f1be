"""Mean-shift clustering, as a scikit-learn estimator."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from fastrec.primitives.arrays import as_real
from fastrec.primitives.modes import number_cells, scaled_cells
from fastrec.primitives.parzen import LARGEST_COORDINATE, Space, climb, distinct_modes, estimate_radius, nearest

KERNELS = ("flat", "gaussian")


class MeanShift(ClusterMixin, BaseEstimator):
    """Clusters about the modes of a kernel density. With scikit-learn's arguments it gives scikit-learn's clusters.

    Parameters
    ----------
    bandwidth : one number, or (n_features,) of them: a flat kernel's radius, or a Gaussian's standard deviation.
        None takes the mean radius that holds 30% of the points, or the Gaussian of the same variance as that ball;
        finding it takes time that grows as n².
    seeds : (n_seeds, n_features) starting points. None starts from every point, or from the bins.
    bin_seeding : start from the occupied bins of a grid one bandwidth apart, which is much faster.
    min_bin_freq : the fewest points that make a bin a seed.
    cluster_all : if False, points further than a bandwidth from every centre get the label -1.
    n_jobs : threads, which do not change the answer.
    max_iter : the most iterations for a seed.
    kernel : "flat" or "gaussian".
    scale_axis : the column, if any, that holds the natural log of each point's scale. In the other columns a point's
        bandwidth is then `bandwidth` times its scale, and its kernel is lowered to keep the same mass.

    Attributes
    ----------
    cluster_centers_ : (n_clusters, n_features), densest first.
    densities_ : (n_clusters,), the probability density at each centre.
    labels_ : (n_samples,), each point's nearest centre.
    bandwidth_ : (n_features,), the bandwidth used.
    n_iter_ : the most iterations that any seed took.
    """

    def __init__(
        self,
        *,
        bandwidth: ArrayLike | None = None,
        seeds: ArrayLike | None = None,
        bin_seeding: bool = False,
        min_bin_freq: int = 1,
        cluster_all: bool = True,
        n_jobs: int | None = None,
        max_iter: int = 300,
        kernel: str = "flat",
        scale_axis: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.seeds = seeds
        self.bin_seeding = bin_seeding
        self.min_bin_freq = min_bin_freq
        self.cluster_all = cluster_all
        self.n_jobs = n_jobs
        self.max_iter = max_iter
        self.kernel = kernel
        self.scale_axis = scale_axis

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> "MeanShift":
        """Cluster the (n_samples, n_features) points. One of weight 2 counts as two, and one of weight 0 as none."""
        data = validate_data(self, X, dtype=[np.float64, np.float32])
        self._check_parameters()
        kept, counts = _as_counts(sample_weight, len(data))
        space = self._make_space(data[kept], counts)
        everything = space.enter(data)
        points = everything[kept]
        seeds = self._choose_seeds(space, points, counts)

        # A bandwidth of zero is estimated where most points coincide. Each distinct point is then a cluster.
        gaussian, max_iter = (self.kernel == "gaussian", self.max_iter) if space.radius else (False, 0)
        ends, sums, iterations = climb(space, points, counts, seeds, gaussian, max_iter, self.n_jobs)
        if not sums.any():
            raise ValueError("no point is within the bandwidth of any seed; try other seeds or a larger bandwidth")
        ends, sums = (ends if space.radius else seeds)[sums > 0], sums[sums > 0]
        best = distinct_modes(space, ends, sums)
        labels, within = nearest(space, ends[best], everything, self.n_jobs)

        self._space = space
        self.bandwidth_ = space.units * space.radius
        self.cluster_centers_ = space.leave(ends[best]).astype(data.dtype)
        with np.errstate(over="ignore"):
            shares = sums[best] / (len(points) if counts is None else counts.sum())
            self.densities_ = shares * np.exp(-space.log_volume(gaussian))
        self.labels_ = labels if self.cluster_all else np.where(within, labels, -1)
        self.n_iter_ = int(iterations.max())
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """(n_samples,): each point's nearest centre."""
        check_is_fitted(self)
        points = self._space.enter(validate_data(self, X, dtype=np.float64, reset=False))
        return nearest(self._space, self._space.enter(self.cluster_centers_), points, self.n_jobs)[0]

    def _check_parameters(self) -> None:
        if self.kernel not in KERNELS:
            raise ValueError(f"kernel must be one of {', '.join(KERNELS)}, not {self.kernel!r}")
        for name, value, least in (("min_bin_freq", self.min_bin_freq, 1), ("max_iter", self.max_iter, 0)):
            if not isinstance(value, Integral) or value < least:
                raise ValueError(f"{name} must be a whole number, at least {least}, not {value!r}")
        axis, d = self.scale_axis, self.n_features_in_
        if axis is not None and not (isinstance(axis, Integral) and -d <= axis < d):
            raise ValueError(f"scale_axis must be None or one of the {d} columns, not {axis!r}")
        if axis is not None and self.bandwidth is None:
            raise ValueError("scale_axis needs a bandwidth: the columns have different units, so none can be estimated")

    def _make_space(self, data: np.ndarray, counts: np.ndarray | None) -> Space:
        d = self.n_features_in_
        axis = None if self.scale_axis is None else self.scale_axis % d
        if self.bandwidth is None:
            radius = estimate_radius(Space(np.ones(d), 1.0, None).enter(data), counts, self.n_jobs)
            return Space(np.ones(d), radius / math.sqrt(d + 2) if self.kernel == "gaussian" else radius, None)
        widths = as_real(self.bandwidth, "bandwidth")
        if widths.shape not in ((), (d,)) or not ((widths > 1 / LARGEST_COORDINATE) & (widths < math.inf)).all():
            raise ValueError(f"bandwidth must be one positive, finite number or {d} of them, not {self.bandwidth!r}")
        if isinstance(self.bandwidth, Real):  # left undivided, so that points exactly a bandwidth apart stay so
            return Space(np.ones(d), float(widths), axis)
        return Space(np.ones(d) * widths, 1.0, axis)

    def _choose_seeds(self, space: Space, points: np.ndarray, counts: np.ndarray | None) -> np.ndarray:
        if self.seeds is not None:
            seeds = check_array(self.seeds, dtype=np.float64, input_name="seeds")
            if seeds.shape[1] != points.shape[1]:
                raise ValueError(f"seeds must have {points.shape[1]} columns, as X has, not {seeds.shape[1]}")
            return space.enter(seeds)
        if not self.bin_seeding or not space.radius:
            return points
        if space.scale_axis is None:
            cells = np.rint(points / space.radius)
            starts = cells * space.radius
        else:
            size = np.full(points.shape[1], space.radius)
            size[-1] *= space.units[space.scale_axis]
            cells, starts = scaled_cells(np.column_stack([points[:, :-1], space.log_scales(points)]), size), points
        numbers = number_cells(cells)
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))
        seeds = starts[firsts[np.bincount(numbers, counts) >= self.min_bin_freq]]
        if len(seeds) == 0:
            raise ValueError(f"no bin holds min_bin_freq={self.min_bin_freq} points; lower it or raise the bandwidth")
        return points if len(seeds) == len(points) else seeds  # as in scikit-learn, when binning saves nothing


def _as_counts(sample_weight: ArrayLike | None, n: int) -> tuple[Any, np.ndarray | None]:
    """Which points have weight, and their weights, scaled up if need be so that each counts at least once."""
    if sample_weight is None:
        return slice(None), None
    weights = as_real(sample_weight, "sample_weight")
    if weights.shape not in ((), (n,)):
        raise ValueError(f"sample_weight must have shape ({n},), not {weights.shape}")
    if not ((weights >= 0) & (weights < LARGEST_COORDINATE)).all():
        raise ValueError("sample_weight must be finite and not negative")
    if not weights.any():
        raise ValueError("every sample_weight is zero")
    weights = np.broadcast_to(weights, n)
    kept = weights > weights.max() / LARGEST_COORDINATE
    return kept, weights[kept] / min(1, weights[kept].min())
