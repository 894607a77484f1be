"""Regularised class covariances, and choosing the regularisation by leaving out one row at a time.

    covariance_k = (1 - shrinkage) ((1 - pooling_k) S_k + pooling_k S) + shrinkage D

S_k is the class's own covariance, S the pooled one, and D a diagonal target. No choice depends on a feature's unit.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastrec.classification.held_out import STEP_COST, Jury
from fastrec.classification.statistics import NEGLIGIBLE, Sample, Statistics, diagonals

# The candidates, each list with the most cautious first, which a later one must clearly beat.
# A class of average size gets this pooling; a smaller one gets more.
POOLINGS = (1.0, 0.7, 0.3, 0.03)
SHRINKAGES = np.array([1, 0.9, 0.75, 0.5, 0.3, 0.15, 0.06, 0.02, 5e-3, 1e-3, 1e-4, 1e-6])
# D holds each feature's variance within classes, or follows its squared range. The second suits features
# that are nearly always the same, such as a picture's corner pixels, whose variance understates their surprises.
TARGETS = ("variance", "range")
# With shrinkage off, a covariance that is singular still gets this much.
LEAST_SHRINKAGE = 1e-9


class Regularisation(NamedTuple):
    shrinkage: float
    pooling: float = 0.0
    target: str = "variance"
    temperature: float = 1.0


# For data too scarce to leave any out.
CAUTIOUS = Regularisation(0.5, 1.0)


def regularised_covariances(statistics: Statistics, choice: Regularisation) -> np.ndarray:
    """(k, d, d), (1, d, d) if the classes share one, or (k, d) variances."""
    own, shared = _mixture(statistics, choice.pooling)
    expand = (slice(None), *[None] * statistics.pooled.ndim)
    covariances = (1 - choice.shrinkage) * own[expand] * statistics.scatter[: len(own)]
    covariances += (1 - choice.shrinkage) * shared[expand] * statistics.pooled
    target = _target(statistics, choice.target)
    diagonals(covariances)[:] += choice.shrinkage * target
    if choice.shrinkage < LEAST_SHRINKAGE:
        singular = [_is_singular(covariance, target) for covariance in covariances]
        diagonals(covariances)[singular] += LEAST_SHRINKAGE * np.maximum(target, diagonals(covariances)[singular])
    return covariances


def choose_regularisation(statistics: Statistics, sample: Sample, jury: Jury) -> Regularisation:
    """The candidate whose posteriors are best on the jury's rows, each left out in turn."""
    best, least = CAUTIOUS, np.inf
    if len(np.unique(jury.held.classes)) > 1:
        likely = int(np.abs(np.log(SHRINKAGES * (1 + 1 / jury.scarcity))).argmin())
        for target in TARGETS:
            for pooling, log_likelihoods in held_out_log_likelihoods(statistics, sample, jury.held, target):
                index, temperature, loss = jury.choose(log_likelihoods, likely)
                if loss < least - STEP_COST:
                    best, least = Regularisation(float(SHRINKAGES[index]), pooling, target, temperature), loss
    return best


def held_out_log_likelihoods(
    statistics: Statistics, sample: Sample, held: Sample, target: str
) -> Iterator[tuple[float, np.ndarray]]:
    """Each pooling, with the (len(SHRINKAGES), k, n) log-likelihoods of the held rows, each left out of the moments.

    Without a row of weight w, its class's mean moves away, so that its residual u becomes f u with
    f = count / (count - w), and the scatter loses w f u u'.
    """
    units = _target(statistics, target) ** -0.5  # in which D is the identity
    centre = np.average(statistics.means, 0, statistics.counts)
    rows, means = (held.rows - centre) * units, (statistics.means - centre) * units
    diagonal = statistics.scatter.ndim == 2
    scatter = statistics.scatter * (units**2 if diagonal else np.outer(units, units))
    if not diagonal and len(sample) < len(units):
        # The rows lie in a subspace. If they are all that there are, the classes do not differ outside it.
        basis = np.linalg.qr(((sample.rows - centre) * units).T)[0]
        rows, means, scatter = rows @ basis, means @ basis, basis.T @ scatter @ basis
    total = statistics.counts.sum()
    pooled = scatter.sum(axis=0) / total
    stretch = 1 / (1 - held.weights / statistics.counts[held.classes])
    removed = held.weights * stretch
    for pooling in POOLINGS if len(scatter) > 1 else POOLINGS[:1]:
        own, shared = _mixture(statistics, pooling)
        deviances = np.empty((len(SHRINKAGES), len(means), len(held)))
        for index in range(len(means)):
            mine, which = held.classes == index, index % len(own)
            if index == which:
                covariance = own[index] * scatter[index] + shared[index] * pooled
                spectrum = _Spectrum(covariance, rows, means, held.classes)
            if diagonal:
                deviances[:, index] = spectrum.diagonal_deviances(index, mine, stretch, removed * own[which])
            else:
                lost = removed * (own[which] * mine + shared[which] / total)
                deviances[:, index] = spectrum.deviances(index, np.where(mine, stretch, 1), lost)
        yield pooling, -0.5 * deviances


class _Spectrum:
    """Rows and means along the axes of one covariance, where shrinking it only changes the variances."""

    def __init__(self, covariance: np.ndarray, rows: np.ndarray, means: np.ndarray, classes: np.ndarray) -> None:
        if covariance.ndim == 2:
            covariance, axes = np.linalg.eigh(covariance)
            rows, means = rows @ axes, means @ axes
            self.residuals = rows - means[classes]
        self.rows, self.means = rows, means
        self.variances = np.outer(1 - SHRINKAGES, np.maximum(covariance, 0)) + SHRINKAGES[:, None]
        self.precisions, self.log_determinants = 1 / self.variances, np.log(self.variances).sum(axis=1, keepdims=True)

    def deviances(self, index: int, stretch: np.ndarray, lost: np.ndarray) -> np.ndarray:
        """(len(SHRINKAGES), n) -2 log density under one class, whose covariance loses `lost` u u' for each row.

        It is exact, by the Sherman-Morrison formula and the determinant lemma.
        """
        offsets, lost = (self.rows - self.means[index]) * stretch[:, None], np.outer(1 - SHRINKAGES, lost)
        remaining = np.maximum(1 - lost * (self.precisions @ (self.residuals**2).T), 1e-12)
        gained = lost * (self.precisions @ (offsets * self.residuals).T) ** 2 / remaining
        return self.precisions @ (offsets**2).T + gained + np.log(remaining) + self.log_determinants

    def diagonal_deviances(self, index: int, mine: np.ndarray, stretch: np.ndarray, lost: np.ndarray) -> np.ndarray:
        """The same for variances alone. A row stays in the pooled part, which is alike for all classes."""
        squares = (self.rows - self.means[index]) ** 2
        deviances = self.precisions @ squares.T + self.log_determinants
        removed, stretched = squares[mine] * lost[mine, None], squares[mine] * stretch[mine, None] ** 2
        for out, shrinkage, variances in zip(deviances, SHRINKAGES, self.variances, strict=True):
            left = np.maximum(variances - (1 - shrinkage) * removed, shrinkage)
            out[mine] = (stretched / left + np.log(left)).sum(axis=1)
        return deviances


def _mixture(statistics: Statistics, pooling: float) -> tuple[np.ndarray, np.ndarray]:
    """For each covariance, the factors of the class's scatter and of the pooled covariance."""
    counts = statistics.counts
    if len(statistics.scatter) == 1 or (pooling == 1 and statistics.scatter.ndim == 3):
        return np.zeros(1), np.ones(1)
    # A class without any spread, such as one of a single row, has only the others' to go by.
    spread = (diagonals(statistics.scatter) > NEGLIGIBLE * np.outer(counts, statistics.total_variances)).any(axis=1)
    borrowed = np.where(spread, pooling * counts[counts > 0].mean(), 1)
    whole = borrowed + spread * (1 - pooling) * counts
    return spread * (1 - pooling) / whole, borrowed / whole


def _target(statistics: Statistics, target: str) -> np.ndarray:
    if target == "variance":
        return statistics.within_variances
    squares = np.maximum((statistics.high - statistics.low) ** 2, statistics.within_variances)
    return squares * np.mean(statistics.within_variances / squares)


def _is_singular(covariance: np.ndarray, target: np.ndarray) -> bool:
    """Whether the others leave some feature with next to no variance of its own."""
    variances = diagonals(covariance[None])[0]
    try:
        left = variances if covariance.ndim == 1 else np.diag(np.linalg.cholesky(covariance)) ** 2
    except np.linalg.LinAlgError:
        return True
    return bool((left <= np.maximum(1e-3 * LEAST_SHRINKAGE * variances, NEGLIGIBLE * target)).any())
