"""Hyperspherical coordinates: a vector as its length and its direction's angles."""

from typing import Any

import numpy as np


def to_hyperspherical(vectors: Any) -> tuple[np.ndarray, np.ndarray]:
    """The lengths (...) and angles (..., d - 1) of real vectors (..., d).

    x[i] = length sin(a[0]) ... sin(a[i - 1]) cos(a[i]), and the last coordinate ends in a sine instead. The last
    angle is circular, from -pi to pi; the others lie from 0 to pi. An angle that the vector leaves open is 0.
    """
    vectors = _as_real(vectors, "vectors", 2) + 0.0  # the sum turns -0.0, whose angle is pi, into 0.0
    largest = np.maximum(np.abs(vectors).max(axis=-1, keepdims=True), np.finfo(vectors.dtype).tiny)
    vectors /= largest
    tails = np.sqrt(np.cumsum(vectors[..., ::-1] ** 2, axis=-1))[..., ::-1]
    opposite = np.concatenate([tails[..., 1:-1], vectors[..., -1:]], axis=-1)
    return tails[..., 0] * largest[..., 0], np.arctan2(opposite, vectors[..., :-1])


def from_hyperspherical(lengths: Any, angles: Any) -> np.ndarray:
    """The vectors (..., d) with these lengths (...) and angles (..., d - 1): the inverse of `to_hyperspherical`."""
    angles = _as_real(angles, "angles", 1)
    one = np.ones_like(angles[..., :1])
    sines = np.concatenate([one, np.cumprod(np.sin(angles), axis=-1)], axis=-1)
    return _as_real(np.expand_dims(lengths, -1), "lengths", 1) * sines * np.concatenate([np.cos(angles), one], axis=-1)


def _as_real(values: Any, what: str, least: int) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind not in "buif":
        raise TypeError(f"{what} must be real, not {array.dtype}; give a complex jet as its real and imaginary parts")
    if array.ndim == 0 or array.shape[-1] < least:
        raise ValueError(f"{what} have shape {array.shape}; the last axis must be at least {least} long")
    if not np.isfinite(array).all():
        raise ValueError(f"{what} must be finite")
    return array if array.dtype == np.float32 else array.astype(float)
