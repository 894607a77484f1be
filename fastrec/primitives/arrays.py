"""Turning what users pass into arrays that a kernel can read."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike


def as_real(values: ArrayLike, name: str, dtype: DTypeLike = np.float64) -> np.ndarray:
    """An aligned, C-ordered array of `dtype`, copied only if need be. Values too large for it become infinite."""
    array = np.asarray(values)
    if array.dtype == dtype:
        flags = array.flags
        return array if flags.c_contiguous and flags.aligned else array.copy()
    if array.dtype.kind not in "buifO":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    with np.errstate(over="ignore"):
        return array.astype(dtype, order="C")
