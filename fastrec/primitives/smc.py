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
    fields = ext.smc.reweight(log_weights, log_likelihood, MAX_SMC_WEIGHTS)
    if fields is None:
        before, change = _as_vector(log_weights, "log_weights"), _as_vector(log_likelihood, "log_likelihood")
        fields = ext.smc.reweight(before, change, MAX_SMC_WEIGHTS)
        if fields is None:
            raise ValueError(f"there are {len(before)} log_weights but {len(change)} values of log_likelihood")
    if not math.isfinite(fields[3]):
        for name, values in (("log_weights", log_weights), ("log_likelihood", log_likelihood)):
            if not (valid := _as_vector(values, name) < np.inf).all():
                raise ValueError(f"{name} holds NaN or +inf, at index {valid.argmin()}")
        raise ValueError("every particle's weight is zero, or log_weights + log_likelihood overflows")
    return Weights(*fields)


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
    if size is not None and not 0 <= operator.index(size) <= MAX_SMC_WEIGHTS:
        raise ValueError(f"size must be from 0 to {MAX_SMC_WEIGHTS:,}, not {size}")
    draw, scheme, seed = ext.smc.resample, METHODS.index(method), _draw_seed(random_state)
    indices = draw(weights, MAX_SMC_WEIGHTS, scheme, seed, size)
    if indices is None:
        indices = draw(_as_vector(weights, "weights"), MAX_SMC_WEIGHTS, scheme, seed, size)
    if indices is None:
        indices = draw(_rescale(weights), MAX_SMC_WEIGHTS, scheme, seed, size)
    assert indices is not None
    return indices


def _as_vector(values: ArrayLike, name: str) -> np.ndarray:
    array = np.asarray(values)
    if array.ndim != 1 or not 0 < len(array) <= MAX_SMC_WEIGHTS:
        raise ValueError(f"{name} must have shape (n,) with n from 1 to {MAX_SMC_WEIGHTS:,}, not {array.shape}")
    return as_real(array, name).view(np.float64)  # the kernel knows only this spelling of the native byte order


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
