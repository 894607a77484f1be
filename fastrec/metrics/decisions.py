"""What a classifier's decisions cost, and how its error falls as it rejects more."""

from typing import Any

import numpy as np


def as_cost_matrix(cost: Any, n_classes: int) -> np.ndarray:
    """The checked (n_classes, n_classes) matrix cost[true, decided]. None makes every mistake cost 1."""
    if cost is None:
        return 1 - np.eye(n_classes)
    try:
        matrix = np.array(cost, float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"cost must be a matrix of numbers, cost[true, decided]: {error}") from error
    if matrix.shape != (n_classes, n_classes):
        raise ValueError(f"cost has shape {matrix.shape}, but {n_classes} classes need {(n_classes, n_classes)}")
    if not np.isfinite(matrix).all():
        raise ValueError("cost has values that are not finite")
    return matrix


def expected_cost(
    y_true: Any,
    y_pred: Any,
    cost: Any = None,
    *,
    labels: Any = None,
    reject_cost: float | None = None,
    reject_label: Any = None,
    sample_weight: Any = None,
) -> float:
    """The mean of cost[true, decided] over (n,) true and decided labels. With no `cost` it is the error rate.

    `labels` orders the matrix; by default it is the sorted labels that occur. Given `reject_cost`, a decision
    that equals `reject_label` costs that.
    """
    true, decided = (np.asarray(values, object) for values in (y_true, y_pred))
    if true.ndim != 1 or true.shape != decided.shape or not len(true):
        raise ValueError(f"y_true and y_pred must be equally long lists of labels, not {true.shape}, {decided.shape}")
    kept = np.ones(len(true), bool) if reject_cost is None else decided != reject_label
    if labels is None:
        labels = sorted({*true, *decided[kept]})
    costs = np.full(len(true), reject_cost or 0.0, float)
    rows, columns = _indices(true, labels, "y_true"), _indices(decided[kept], labels, "y_pred")
    costs[kept] = as_cost_matrix(cost, len(labels))[rows[kept], columns]
    return float(np.average(costs, weights=sample_weight))


def error_reject_curve(
    y_true: Any, probabilities: Any, *, labels: Any = None, cost: Any = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Error among the accepted samples, the share rejected, and the `reject_cost` that gives them, each (m,).

    `probabilities` is (n, n_classes), in the order of `labels` (by default the sorted labels of `y_true`).
    The curve starts where nothing is rejected. With `cost`, the error is the mean cost of the accepted decisions.
    """
    true, posteriors = np.asarray(y_true), np.asarray(probabilities, float)
    labels = np.unique(true) if labels is None else labels
    if true.ndim != 1 or not len(true) or posteriors.shape != (len(true), len(labels)):
        raise ValueError(
            f"probabilities has shape {posteriors.shape}, but there are {len(true)} samples and {len(labels)} labels; "
            "if y_true lacks a class, pass labels=classifier.classes_"
        )
    if not np.isfinite(posteriors).all():
        raise ValueError("probabilities has values that are not finite")
    matrix = as_cost_matrix(cost, len(labels))
    risks = posteriors @ matrix
    incurred, least = matrix[_indices(true, labels, "y_true"), risks.argmin(axis=1)], risks.min(axis=1)
    thresholds, groups, counts = np.unique(least, return_inverse=True, return_counts=True)
    accepted = np.cumsum(counts)
    error = np.cumsum(np.bincount(groups, incurred)) / accepted
    return error[::-1], 1 - accepted[::-1] / len(true), thresholds[::-1]


def _indices(values: np.ndarray, labels: Any, what: str) -> np.ndarray:
    places = {label: index for index, label in enumerate(labels)}
    try:
        return np.array([places[value] for value in values.tolist()], int)
    except KeyError as error:
        raise ValueError(f"{what} has the label {error}, which is not in labels") from None
