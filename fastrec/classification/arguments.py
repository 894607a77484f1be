"""Checking the arguments of `BayesClassifier`."""

from typing import Any

import numpy as np

from fastrec.classification.statistics import MAX_VALUE, Statistics
from fastrec.core.limits import MAX_COVARIANCE_VALUES

STRUCTURES = ("full", "tied", "diagonal")


def has_missing(rows: np.ndarray) -> bool:
    """Whether any value is NaN. Infinite and huge ones are refused."""
    largest = np.maximum(rows.max(), -rows.min())
    missing = bool(np.isnan(largest))
    if (np.fmax.reduce(np.abs(rows), axis=None) if missing else largest) > MAX_VALUE:
        raise ValueError(f"X contains infinity or a value beyond {MAX_VALUE:g}; mark a missing value with NaN")
    return missing


def as_weights(sample_weight: Any, n: int) -> np.ndarray:
    weights = _numbers(1 if sample_weight is None else sample_weight, "sample_weight")
    if weights.shape not in ((), (n,)):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n} samples")
    if not ((weights >= 0) & (weights <= MAX_VALUE**0.5)).all():
        raise ValueError("sample_weight must be finite and not negative")
    if not weights.any():
        raise ValueError("sample_weight must have at least one weight above zero")
    return np.broadcast_to(weights, n)


def as_priors(priors: Any, counts: np.ndarray) -> np.ndarray:
    """(k,) priors. A class that has no samples yet gets none."""
    if priors is None:
        return counts / counts.sum()
    if isinstance(priors, str):
        return (counts > 0) / np.count_nonzero(counts)
    values = _numbers(priors, "priors")
    if values.shape != counts.shape:
        raise ValueError(f"priors has shape {values.shape}, but there are {len(counts)} classes")
    if not (values >= 0).all() or not abs(values.sum() - 1) < 1e-6:
        raise ValueError(
            f"priors must not be negative and must sum to 1, but {values.tolist()} sum to {values.sum():g}"
        )
    if not values[counts > 0].any():
        raise ValueError("priors are zero for every class that has samples")
    values *= counts > 0
    return values / values.sum()


def as_known_covariances(covariance: Any, n_classes: int, d: int) -> np.ndarray:
    """(1, d, d) or (k, d, d), from one matrix or one for each class."""
    matrices = _numbers(covariance, "covariance")
    if matrices.shape not in ((d, d), (n_classes, d, d)):
        raise ValueError(f"covariance has shape {matrices.shape}; a known one must be {(d, d)} or {(n_classes, d, d)}")
    matrices = matrices.reshape(-1, d, d)
    if not np.isfinite(matrices).all() or not np.allclose(matrices, matrices.transpose(0, 2, 1)):
        raise ValueError("covariance must be finite and symmetric")
    return matrices


def choose_structure(covariance: Any, may_simplify: bool, n_classes: int, d: int) -> str:
    """The form of the scatter to gather. Automatic shrinkage takes a simpler one where matrices would be huge."""
    if not isinstance(covariance, str):
        return "diagonal"  # the covariance is known, so the cheapest will do
    for structure in STRUCTURES[STRUCTURES.index(covariance) :]:
        size = np.prod(Statistics.scatter_shape(structure, n_classes, d), dtype=float)
        if size <= MAX_COVARIANCE_VALUES:
            return structure
        if not may_simplify:
            break
    raise ValueError(
        f"covariance={covariance!r} for {n_classes} classes of {d} features takes {size:,.0f} numbers, over the limit "
        f"of {MAX_COVARIANCE_VALUES:,}; select fewer features, or use 'tied' or 'diagonal'"
    )


def _numbers(values: Any, name: str) -> np.ndarray:
    try:
        return np.array(values, float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from error
