"""Parzen-window class densities: a Gaussian window on every training row."""

import numpy as np

from fastrec.classification.gaussians import BLOCK, Gaussians
from fastrec.classification.statistics import Sample, select_features
from fastrec.core.threads import chunks

# The widths tried, in standard deviations of the class. Widest first, so that it wins a tie.
BANDWIDTHS = 2.0 ** np.arange(1, -6.1, -0.5)


class Parzen:
    """A class's window has that class's covariance in `gaussians`, times the square of `bandwidth`."""

    def __init__(self, gaussians: Gaussians, sample: Sample, bandwidth: float) -> None:
        self.gaussians, self.sample, self.bandwidth = gaussians, sample, bandwidth
        self.row_cost = sample.rows.size
        self._members = [sample[sample.classes == index] for index in range(len(gaussians.means))]
        self._centres = [gaussians.whiten(index, own.rows) for index, own in enumerate(self._members)]

    def log_likelihoods(self, rows: np.ndarray, incomplete: bool) -> np.ndarray:
        """(k, n) log density of (n, d) rows, up to a term that all classes share. NaN is allowed if `incomplete`."""
        if not incomplete:
            return self._sum_windows(rows, np.array([self.bandwidth]))[0]
        result = np.zeros((len(self._members), len(rows)))
        patterns, groups = np.unique(np.isnan(rows), axis=0, return_inverse=True)
        for group, absent in enumerate(patterns):
            if not absent.all():
                members = groups.ravel() == group
                marginal = self._marginal(np.flatnonzero(~absent))
                result[:, members] = marginal.log_likelihoods(rows[members][:, ~absent], False)
        return result

    def held_out_log_likelihoods(self, held: Sample) -> np.ndarray:
        """(len(BANDWIDTHS), k, n) for training rows, each without its own window."""
        return self._sum_windows(held.rows, BANDWIDTHS, held.classes)

    def draw(self, index: int, n: int, random: np.random.Generator) -> np.ndarray:
        """(n, d) rows from one class."""
        own = self._members[index]
        noise = self.gaussians.draw(index, n, random) - self.gaussians.means[index]
        return random.choice(own.rows, n, p=own.weights / own.weights.sum()) + self.bandwidth * noise

    def _marginal(self, features: np.ndarray) -> "Parzen":
        gaussians = Gaussians(self.gaussians.means[:, features], select_features(self.gaussians.covariances, features))
        return Parzen(gaussians, self.sample.only(features), self.bandwidth)

    def _sum_windows(self, rows: np.ndarray, bandwidths: np.ndarray, left_out: np.ndarray | None = None) -> np.ndarray:
        result = np.full((len(bandwidths), len(self._members), len(rows)), -np.inf)
        for index, (own, centres) in enumerate(zip(self._members, self._centres, strict=True)):
            lengths, shares = np.einsum("ij,ij->i", centres, centres), own.weights / own.weights.sum()
            for part in chunks(len(rows) if len(own) else 0, max(1, BLOCK // 16 // max(len(own), 1))):
                whitened = self.gaussians.whiten(index, rows[part])
                distances = whitened @ (-2 * centres.T) + lengths  # less the row's own squared length
                mass = np.ones(len(whitened))
                if left_out is not None:
                    inside = np.flatnonzero(left_out[part] == index)
                    selves = distances[inside].argmin(axis=1)
                    distances[inside, selves], mass[inside] = np.inf, 1 - shares[selves]
                nearest = distances.min(axis=1)
                distances -= nearest[:, None]
                nearest += np.einsum("ij,ij->i", whitened, whitened)
                for out, rate in zip(result[:, index], -0.5 / bandwidths**2, strict=True):
                    # The floor keeps exp out of the slow, subnormal range.
                    out[part] = np.log(np.exp(np.maximum(rate * distances, -600)) @ shares / mass) + rate * nearest
        return result - 0.5 * self.gaussians.log_determinants[:, None]
