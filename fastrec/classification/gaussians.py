"""Gaussian class densities, with missing features integrated out."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

import fastrec_ext as ext
from fastrec.core.threads import chunks

# Numbers in the largest temporary array.
BLOCK = 2**20
# A larger matrix is factorised in halves, so that Ctrl-C gets through.
LARGEST_BLOCK = 1500


class Gaussians:
    """k Gaussians, from (k, d) means and covariances that are (k, d, d), (1, d, d) if shared, or (k, d) variances."""

    def __init__(self, means: np.ndarray, covariances: np.ndarray) -> None:
        self.means = np.ascontiguousarray(means)
        self.covariances = covariances
        self.diagonal = covariances.ndim == 2
        if self.diagonal:
            if not (covariances > 0).all():
                raise ValueError("a covariance is not positive definite")
            self.whitening = covariances**-0.5
            self.log_determinants = np.log(covariances).sum(axis=1)
        else:
            self.whitening = np.array([_whitening(covariance) for covariance in covariances])
            self.log_determinants = -2 * np.log(np.einsum("kii->ki", self.whitening)).sum(axis=1)

    @property
    def row_cost(self) -> int:
        """About how many multiplications a row takes."""
        return self.means.size if len(self.whitening) == 1 else self.whitening.size

    def log_likelihoods(self, rows: np.ndarray, incomplete: bool) -> np.ndarray:
        """(k, n) log density of (n, d) rows, up to a term that all classes share. NaN is allowed if `incomplete`."""
        if self.diagonal:
            return -0.5 * self._diagonal_deviances(rows, incomplete)
        if not incomplete:
            return -0.5 * self._deviances(rows)
        deviances = np.empty((len(self.means), len(rows)))
        for members, missing in group_by_missing(rows):
            deviances[:, members] = self._marginal_deviances(rows[members], missing)
        return -0.5 * deviances

    def draw(self, index: int, n: int, random: np.random.Generator) -> np.ndarray:
        """(n, d) rows from one class."""
        noise = random.standard_normal((n, self.means.shape[1]))
        if self.diagonal:
            return self.means[index] + noise / self.whitening[index]
        return self.means[index] + noise @ np.linalg.cholesky(self.covariances[index % len(self.covariances)]).T

    def whiten(self, index: int, rows: np.ndarray) -> np.ndarray:
        """The rows in coordinates where this class is a standard normal."""
        residuals, whitening = rows - self.means[index], self.whitening[index % len(self.whitening)]
        return residuals * whitening if self.diagonal else residuals @ whitening.T

    def condition(self, index: int, rows: np.ndarray, missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Given one class and the rest of each row: the rows with their (n, m) `missing` features at their means,
        and the (n, m, m) covariances of those features."""
        inverses, _ = self._missing_blocks(index, missing)
        return self.means[index] + self._likeliest_residuals(index, rows, missing, inverses), inverses

    def _deviances(self, rows: np.ndarray) -> np.ndarray:
        """(k, n) of -2 log density: the squared Mahalanobis distance plus the log determinant."""
        if len(self.whitening) == 1:  # the quadratic term is shared
            slopes, offsets = self._linear
            return slopes @ (rows - self.means[0]).T + offsets
        distances = np.empty((len(self.means), len(rows)))
        scratch = np.empty((2, rows.shape[1] * ext.mahalanobis.ROWS_AT_ONCE))
        ext.mahalanobis.squared_distances(rows, self.means, self._panels, scratch, distances)
        distances += self.log_determinants[:, None]
        return distances

    def _diagonal_deviances(self, rows: np.ndarray, incomplete: bool) -> np.ndarray:
        seen = ~np.isnan(rows) if incomplete else None
        deviances = np.empty((len(self.means), len(rows)))
        for index, out in enumerate(deviances):
            whitened = self.whiten(index, rows)
            if seen is not None:
                whitened[~seen] = 0
            np.einsum("ij,ij->i", whitened, whitened, out=out)
        return deviances + (self.log_determinants[:, None] if seen is None else np.log(self.covariances) @ seen.T)

    def _marginal_deviances(self, rows: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """With precision P, the marginal's distance is the least over the missing values m, and its covariance
        has the determinant det(covariance) det(P[m, m]). So only an m x m block is ever inverted."""
        if not missing.size:
            return self._deviances(rows)
        deviances = np.empty((len(self.means), len(rows)))
        for index in range(len(self.means)):
            if index < len(self.whitening):
                inverses, log_determinants = self._missing_blocks(index, missing)
                log_determinants += self.log_determinants[index]
                whitening = self.whitening[index]
            whitened = self._likeliest_residuals(index, rows, missing, inverses) @ whitening.T
            deviances[index] = np.einsum("ij,ij->i", whitened, whitened) + log_determinants
        return deviances

    def _missing_blocks(self, index: int, missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inverse and the log determinant of P[m, m] for each row, worked out once for a run of like rows."""
        new = np.append(True, (missing[1:] != missing[:-1]).any(axis=1))
        patterns, runs = missing[new], np.cumsum(new) - 1
        blocks = self._precisions[index % len(self.whitening)][patterns[:, :, None], patterns[:, None]]
        return np.linalg.inv(blocks)[runs], np.linalg.slogdet(blocks)[1][runs]

    def _likeliest_residuals(
        self, index: int, rows: np.ndarray, missing: np.ndarray, inverses: np.ndarray
    ) -> np.ndarray:
        residuals, places = rows - self.means[index], (np.arange(len(rows))[:, None], missing)
        residuals[places] = 0
        slopes = (residuals @ self._precisions[index % len(self.whitening)])[places]
        residuals[places] = -np.einsum("nij,nj->ni", inverses, slopes)
        return residuals

    @cached_property
    def _precisions(self) -> np.ndarray:
        return self.whitening.transpose(0, 2, 1) @ self.whitening

    @cached_property
    def _linear(self) -> tuple[np.ndarray, np.ndarray]:
        centres = self.whiten(0, self.means)
        return -2 * centres @ self.whitening[0], (centres**2).sum(axis=1, keepdims=True)

    @cached_property
    def _panels(self) -> np.ndarray:
        """The whitening matrices in the order in which the kernel reads them."""
        k, d, _ = self.whitening.shape
        height = ext.mahalanobis.PANEL_ROWS
        padded = np.pad(self.whitening, ((0, 0), (0, -d % height), (0, 0)))
        panels = (padded[:, top : top + height, : top + height] for top in range(0, d, height))
        return np.ascontiguousarray(np.hstack([panel.transpose(0, 2, 1).reshape(k, -1) for panel in panels]))


def group_by_missing(rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Groups of rows that lack equally many features: their indices, and the (n, m) indices of those features.

    Rows that lack the same features come together.
    """
    absent = np.isnan(rows)
    order = np.lexsort(np.packbits(absent, axis=1).T)
    counts = absent.sum(axis=1)[order]
    for count in np.unique(counts).tolist():
        members = order[counts == count]
        for part in chunks(len(members), max(1, BLOCK // (count**2 + rows.shape[1]))):
            yield members[part], np.nonzero(absent[members[part]])[1].reshape(len(members[part]), count)


def _whitening(covariance: np.ndarray) -> np.ndarray:
    """The lower triangular W for which W covariance W' is the identity."""
    if len(covariance) > LARGEST_BLOCK:
        half = len(covariance) // 2
        top = _whitening(covariance[:half, :half])
        coupling = covariance[half:, :half] @ top.T
        bottom = _whitening(covariance[half:, half:] - coupling @ coupling.T)
        return np.block([[top, np.zeros(coupling.T.shape)], [-bottom @ coupling @ top, bottom]])
    factor, failed = lapack.dpotrf(covariance, lower=True)
    if failed:
        raise ValueError("a covariance is not positive definite")
    return lapack.dtrtri(factor, lower=True)[0]
