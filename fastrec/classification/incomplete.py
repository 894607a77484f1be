"""Learning from rows with missing features, by expectation-maximisation."""

from dataclasses import replace

import numpy as np

from fastrec.classification.gaussians import Gaussians, group_by_missing
from fastrec.classification.shrinkage import Regularisation, regularised_covariances
from fastrec.classification.statistics import Sample, Statistics, diagonals

MAX_ROUNDS = 30
# Rounds end when no filled value moves by more than this many standard deviations, nor any variance by this share.
TOLERANCE = 0.01


def expected_statistics(
    batch: Sample, n_classes: int, structure: str, earlier: Statistics | None
) -> tuple[Statistics, Sample]:
    """The batch's moments, averaged over what its NaNs might be, and the batch with those at their means.

    Each round takes the distribution of the missing values, given the row's class and its other values, from the
    last round's Gaussians. Their covariance is added to the scatter, which filling in alone would understate.
    """
    absent = np.isnan(batch.rows)
    if not absent.any():
        return Statistics.of(batch, n_classes, structure), batch
    filled = replace(batch, rows=np.where(absent, _first_guess(batch, n_classes, earlier)[batch.classes], batch.rows))
    statistics = Statistics.of(filled, n_classes, structure)
    low, high = statistics.low, statistics.high
    varying = (statistics if earlier is None else earlier + statistics).varying
    constant = ~np.isin(np.arange(len(low)), varying)
    n_rows = len(batch) * (1 if earlier is None else 1 + earlier.counts.sum() / batch.weights.sum())
    # The fewer the rows, the less their correlations are trusted.
    caution = Regularisation(len(low) / (len(low) + n_rows), n_classes * len(low) / (n_classes * len(low) + n_rows))
    for _ in range(MAX_ROUNDS):
        whole = statistics if earlier is None else earlier + statistics
        rows, doubt = _expect(batch, Gaussians(whole.means, regularised_covariances(whole, caution)), statistics)
        rows[:, constant], doubt[..., constant] = filled.rows[:, constant], 0
        moved = np.abs(rows - filled.rows).max(axis=0) / np.sqrt(whole.within_variances)
        filled, before = replace(batch, rows=rows), statistics.scatter
        statistics = Statistics.of(filled, n_classes, structure)
        statistics = replace(statistics, scatter=statistics.scatter + doubt, low=low, high=high)
        widened = np.abs(diagonals((statistics.scatter - before).sum(axis=0)[None])) / whole.counts.sum()
        if max(moved.max(), (widened / whole.within_variances).max()) < TOLERANCE:
            break
    return statistics, filled


def _first_guess(batch: Sample, n_classes: int, earlier: Statistics | None) -> np.ndarray:
    """(k, d) each class's mean of the values seen, or all classes' where it has none."""
    weights = ~np.isnan(batch.rows) * batch.weights[:, None]
    sums, counts = np.zeros((2, n_classes, batch.rows.shape[1]))
    np.add.at(sums, batch.classes, np.nan_to_num(batch.rows) * weights)
    np.add.at(counts, batch.classes, weights)
    low, high = np.fmin.reduce(batch.rows), np.fmax.reduce(batch.rows)
    if earlier is not None:
        sums, counts = sums + earlier.counts[:, None] * earlier.means, counts + earlier.counts[:, None]
        low, high = np.fmin(low, earlier.low), np.fmax(high, earlier.high)
    with np.errstate(invalid="ignore"):
        means = np.where(counts > 0, sums / counts, sums.sum(axis=0) / counts.sum(axis=0))
    return np.nan_to_num(np.clip(means, low, high))  # the clip keeps a constant feature exactly constant


def _expect(batch: Sample, gaussians: Gaussians, like: Statistics) -> tuple[np.ndarray, np.ndarray]:
    """The rows filled in, and the summed covariance of what was filled, in the shape of the scatter."""
    rows, doubt = batch.rows.copy(), np.zeros_like(like.scatter)
    for index in np.unique(batch.classes):
        own = np.flatnonzero(batch.classes == index)
        if gaussians.diagonal:
            absent = np.isnan(rows[own])
            rows[own] = np.where(absent, gaussians.means[index], rows[own])
            doubt[index] = batch.weights[own] @ absent * gaussians.covariances[index]
            continue
        for members, missing in group_by_missing(rows[own]):
            if missing.size:
                chosen = own[members]
                rows[chosen], covariances = gaussians.condition(index, rows[chosen], missing)
                places = missing[:, :, None], missing[:, None]
                np.add.at(doubt[index % len(doubt)], places, batch.weights[chosen, None, None] * covariances)
    return rows, doubt
