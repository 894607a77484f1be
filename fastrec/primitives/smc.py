"""The two steps of Sequential Monte Carlo that every model shares: reweighting and resampling."""

import math
import operator
import os
import random
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

import fastrec_ext as ext
from fastrec.core.limits import MAX_SMC_WEIGHTS
from fastrec.primitives.arrays import as_real

__all__ = ["METHODS", "Weights", "effective_sample_size", "resample", "reweight"]

METHODS = ("systematic", "stratified", "residual", "multinomial")
INDEX = np.dtype(np.int64)

_entropy = random.Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_entropy.seed)  # or forked processes would repeat each other


@dataclass(slots=True, eq=False)
class Weights:
    """The particles' weights after an observation."""

    weights: np.ndarray
    """(n,), summing to 1."""
    log_weights: np.ndarray
    """(n,), their logarithms, which stay exact where `weights` underflow. Pass them to the next `reweight`."""
    ess: float
    """The effective sample size, from 1 to n."""
    log_evidence: float
    """The log of the likelihood's mean under the earlier weights. Its sum over steps is the model's log evidence."""


def reweight(log_weights: ArrayLike, log_likelihood: ArrayLike) -> Weights:
    """Multiply each particle's weight by its likelihood, and normalise, all in the log domain.

    Both arguments are (n,) and may hold -inf. `log_weights` need not be normalised: zeros mean equal weights.
    """
    kernel = ext.smc
    n = kernel.usable_length(log_weights)
    if not 0 < n <= MAX_SMC_WEIGHTS or kernel.usable_length(log_likelihood) != n:
        log_weights = _as_vector(log_weights, "log_weights")
        log_likelihood = _as_vector(log_likelihood, "log_likelihood")
        n = len(log_weights)
        if len(log_likelihood) != n:
            raise ValueError(f"there are {n} log_weights but {len(log_likelihood)} values of log_likelihood")
    both = np.empty((2, n))  # malloc keeps one block for the next call, but would return two to the system
    ess, log_evidence = kernel.reweight(log_weights, log_likelihood, n, both)
    if not math.isfinite(log_evidence):
        for name, values in (("log_weights", log_weights), ("log_likelihood", log_likelihood)):
            if not (valid := np.less(values, np.inf)).all():
                raise ValueError(f"{name} holds NaN or +inf, at index {valid.argmin()}")
        raise ValueError("every particle's weight is zero, or log_weights + log_likelihood overflows")
    return Weights(both[0], both[1], ess, log_evidence)


def effective_sample_size(weights: ArrayLike) -> float:
    """sum(weights)**2 / sum(weights**2), for (n,) weights on any scale."""
    scaled = _rescale(weights)
    return float(scaled.sum() ** 2 / np.square(scaled).sum())


def resample(
    weights: ArrayLike,
    method: str = "systematic",
    random_state: "int | np.random.Generator | np.random.RandomState | None" = None,
    *,
    size: int | None = None,
) -> np.ndarray:
    """Draw particles in proportion to their weights.

    Parameters
    ----------
    weights : (n,), not negative, on any scale.
    method : one of `METHODS`. All are unbiased; "systematic" is the fastest and usually adds the least noise.
    random_state : a seed, a NumPy generator (which is advanced), or None for fresh randomness.
    size : how many to draw; n by default.

    Returns
    -------
    (size,) int64 indices. The systematic and stratified schemes give them in ascending order.
    """
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    kernel = ext.smc
    n = kernel.usable_length(weights)
    if not 0 < n <= MAX_SMC_WEIGHTS:
        weights = _as_vector(weights, "weights")
        n = len(weights)
    if size is None:
        size = n
    elif not 0 <= operator.index(size) <= MAX_SMC_WEIGHTS:
        raise ValueError(f"size must be from 0 to {MAX_SMC_WEIGHTS:,}, not {size}")
    scheme, seed, indices = METHODS.index(method), _draw_seed(random_state), np.empty(size, INDEX)
    scratch = np.empty(2 * n) if method in ("residual", "multinomial") else None
    if not kernel.resample(weights, n, scheme, seed, indices, size, scratch):
        kernel.resample(_rescale(weights), n, scheme, seed, indices, size, scratch)
    return indices


def _as_vector(values: ArrayLike, name: str) -> np.ndarray:
    array = np.asarray(values)
    if array.ndim != 1 or not 0 < len(array) <= MAX_SMC_WEIGHTS:
        raise ValueError(f"{name} must have shape (n,) with n from 1 to {MAX_SMC_WEIGHTS:,}, not {array.shape}")
    return as_real(array, name)


def _rescale(values: ArrayLike) -> np.ndarray:
    """The weights over their largest, so that their sum can neither overflow nor underflow."""
    weights = _as_vector(values, "weights")
    valid = (weights >= 0) & (weights < np.inf)
    if not valid.all():
        index = valid.argmin()
        raise ValueError(f"weights must be finite and not negative, but weights[{index}] is {weights[index]}")
    if not weights.any():
        raise ValueError("the weights are all zero")
    with np.errstate(over="ignore"):  # NumPy 1 warns falsely on dividing by a subnormal number
        return weights / weights.max()


def _draw_seed(random_state: "int | np.random.Generator | np.random.RandomState | None") -> int:
    """The seed of the kernel's own stream. Making a NumPy generator would take longer than a small resampling."""
    if random_state is None:
        return _entropy.getrandbits(64)
    if hasattr(random_state, "random"):
        return math.floor(random_state.random() * 2.0**53)
    if not hasattr(random_state, "__index__"):
        raise TypeError(f"random_state must be an integer, a NumPy generator or None, not {random_state!r}")
    return operator.index(random_state) % 2**64
