"""Turning what users pass into arrays that a kernel can read."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike


def as_real(values: ArrayLike, name: str, keep: tuple[DTypeLike, ...] = (), dtype: DTypeLike = float) -> np.ndarray:
    """An aligned, C-ordered array of `dtype`, or of its own type if that is in `keep`. It copies only if it must."""
    array = np.asarray(values)
    if array.dtype != dtype and array.dtype not in keep:
        if array.dtype.kind not in "buifO":
            raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
        return array.astype(dtype, order="C")
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned else array.copy()
