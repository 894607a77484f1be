"""Numba, for loops that only training runs. Import this module from modules that `fit` imports, and from no others."""

from collections.abc import Callable
from typing import Any

import numba


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first use, without the GIL, and keep the result on disk if there is anywhere to keep it."""
    try:
        return numba.njit(function, nogil=True, error_model="numpy", cache=True)
    except RuntimeError:  # no cache folder is writable
        return numba.njit(function, nogil=True, error_model="numpy")
