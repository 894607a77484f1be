"""What a classifier remembers of its training data: the same, however the data was cut into batches."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from fastrec.core.state import State
from fastrec.core.threads import chunks

# Features are refused beyond this, so that sums of their squares stay finite. Less spread than its inverse is none.
MAX_VALUE = 1e100
# A class whose variance is under this share of the whole data's has none: the rest is rounding.
NEGLIGIBLE = 1e-20
# The variance assumed for a feature that varies between classes but within none, as a share of its whole variance.
ASSUMED_SPREAD = 0.01
# Multiplications in one call of BLAS, so that Ctrl-C gets through.
CHUNK_COST = 2**34
# Odd numbers whose multiples scatter the bits of a row.
MIXER, COLUMN_MIXER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD1342543DE82EF95)


@dataclass(frozen=True)
class Sample:
    """Training rows, (n, d), with the (n,) index of each one's class and its (n,) weight."""

    rows: np.ndarray
    classes: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Any) -> "Sample":
        return Sample(self.rows[chosen], self.classes[chosen], self.weights[chosen])

    def __add__(self, other: "Sample") -> "Sample":
        return Sample(*(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))

    def only(self, features: np.ndarray) -> "Sample":
        return replace(self, rows=self.rows.take(features, axis=1))

    @classmethod
    def from_state(cls, state: State, n_classes: int, d: int) -> "Sample":
        rows = state.array("rows", float, (None, d), -MAX_VALUE, MAX_VALUE)
        classes = state.array("classes", np.int64, (len(rows),), 0, n_classes - 1)
        return cls(rows, classes, state.array("weights", float, (len(rows),), 5e-324, MAX_VALUE))

    def thinned(self, most: int) -> "Sample":
        """At most `most` distinct rows, shared evenly among the classes. Equal rows become one, with their weights.

        Rows are ranked by a hash of their values, so thinning batch by batch keeps what thinning once would.
        """
        bits = (self.rows + 0.0).view(np.uint64)
        bits ^= bits >> np.uint64(32)
        bits += np.arange(1, bits.shape[1] + 1, dtype=np.uint64) * COLUMN_MIXER
        for _ in range(2):
            bits *= MIXER
            bits ^= bits >> np.uint64(29)
        hashes = bits.sum(axis=1)
        order = np.lexsort((hashes, self.classes))
        classes = self.classes[order]
        starts = np.flatnonzero(np.append(True, (np.diff(hashes[order]) != 0) | (np.diff(classes) != 0)))
        classes, weights = classes[starts], np.add.reduceat(self.weights[order], starts)
        ranks = np.arange(len(starts)) - np.searchsorted(classes, classes)
        kept = np.sort(np.argsort(ranks, kind="stable")[:most])
        return Sample(self.rows[order[starts[kept]]], classes[kept], weights[kept])


@dataclass(frozen=True)
class Statistics:
    """Weighted moments of k classes in d features."""

    counts: np.ndarray
    """(k,) total weight."""
    means: np.ndarray
    """(k, d)"""
    scatter: np.ndarray
    """Sum of weight (x - mean)(x - mean)': (k, d, d) if full, (1, d, d) summed if tied, (k, d) if diagonal."""
    low: np.ndarray
    """(d,) least value of each feature."""
    high: np.ndarray
    """(d,) greatest value of each feature."""

    @staticmethod
    def scatter_shape(structure: str, n_classes: int, d: int) -> tuple[int, ...]:
        return {"full": (n_classes, d, d), "tied": (1, d, d), "diagonal": (n_classes, d)}[structure]

    @classmethod
    def of(cls, sample: Sample, n_classes: int, structure: str) -> "Statistics":
        d = sample.rows.shape[1]
        counts, means = np.bincount(sample.classes, sample.weights, n_classes), np.zeros((n_classes, d))
        scatter = np.zeros(cls.scatter_shape(structure, n_classes, d))
        order = np.argsort(sample.classes, kind="stable")
        residuals, weights = sample.rows[order], sample.weights[order]
        ends = np.searchsorted(sample.classes[order], np.arange(n_classes + 1))
        members = [slice(start, stop) for start, stop in pairwise(ends)]
        for index in np.flatnonzero(counts):
            own = residuals[members[index]]
            first = own[0].copy()  # measured from one of the rows, a constant feature gives exact zeros
            own -= first
            shift = weights[members[index]] @ own / counts[index]
            own -= shift
            means[index] = first + shift
        residuals *= np.sqrt(weights)[:, None]
        for total, rows in zip(scatter, members if len(scatter) > 1 else [slice(None)], strict=True):
            _add_squares(total, residuals[rows])
        return cls(counts, means, scatter, sample.rows.min(axis=0), sample.rows.max(axis=0))

    def __add__(self, other: "Statistics") -> "Statistics":
        """The moments of both together: scatter gains n m / (n + m) times the square of the gap between the means."""
        counts, gaps, scatter = self.counts + other.counts, other.means - self.means, self.scatter + other.scatter
        shares = other.counts / np.where(counts > 0, counts, 1)
        weighted = gaps * np.sqrt(self.counts * shares)[:, None]
        for total, rows in zip(scatter, weighted[:, None] if len(scatter) > 1 else [weighted], strict=True):
            _add_squares(total, rows)
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Statistics(counts, self.means + shares[:, None] * gaps, scatter, low, high)

    def only(self, features: np.ndarray) -> "Statistics":
        scatter = select_features(self.scatter, features)
        return replace(
            self, means=self.means[:, features], scatter=scatter, low=self.low[features], high=self.high[features]
        )

    @cached_property
    def varying(self) -> np.ndarray:
        """Indices of the features that are not constant. If all are, the first stands in."""
        return np.flatnonzero(self.high > self.low) if (self.high > self.low).any() else np.zeros(1, int)

    @cached_property
    def pooled(self) -> np.ndarray:
        """The covariance within classes: (d, d), or (d,) if diagonal."""
        return self.scatter.sum(axis=0) / self.counts.sum()

    @cached_property
    def total_variances(self) -> np.ndarray:
        """(d,) variance of each feature over all classes; 1 for a constant one."""
        centre = np.average(self.means, 0, self.counts)
        variances = diagonals(self.pooled[None])[0] + np.average((self.means - centre) ** 2, 0, self.counts)
        return np.where((self.high > self.low) & (variances > MAX_VALUE**-2), variances, 1)

    @cached_property
    def within_variances(self) -> np.ndarray:
        """(d,) variance of each feature within classes, never zero."""
        variances = diagonals(self.pooled[None])[0]
        return np.where(variances > NEGLIGIBLE * self.total_variances, variances, ASSUMED_SPREAD * self.total_variances)

    @classmethod
    def from_state(cls, state: State, n_classes: int, structure: str) -> "Statistics":
        counts = state.array("counts", float, (n_classes,), 0, MAX_VALUE)
        means = state.array("means", float, (n_classes, None), -MAX_VALUE, MAX_VALUE)
        d = means.shape[1]
        state.require(d > 0 and counts.any(), "there are no features or no samples")
        scatter = state.array("scatter", float, cls.scatter_shape(structure, n_classes, d), -1e305, 1e305)
        low, high = (state.array(name, float, (d,), -MAX_VALUE, MAX_VALUE) for name in ("low", "high"))
        return cls(counts, means, scatter, low, high)


def diagonals(covariances: np.ndarray) -> np.ndarray:
    """(k, d) variances, from (k, d, d) matrices or from (k, d) variances."""
    return covariances if covariances.ndim == 2 else np.einsum("kii->ki", covariances)


def select_features(covariances: np.ndarray, features: np.ndarray) -> np.ndarray:
    """The part of (k, d, d) or (k, d) covariances that concerns the features with these indices."""
    return covariances[:, features] if covariances.ndim == 2 else covariances[:, features[:, None], features]


def _add_squares(total: np.ndarray, rows: np.ndarray) -> None:
    for part in chunks(len(rows), max(1, CHUNK_COST // total.size)):
        total += rows[part].T @ rows[part] if total.ndim == 2 else np.einsum("ij,ij->j", rows[part], rows[part])
