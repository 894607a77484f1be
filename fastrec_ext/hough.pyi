from collections.abc import Sequence

from numpy import ndarray

def accumulate(
    coordinates: ndarray, coordinate_kind: int, weights: ndarray, weight_kind: int, shape: Sequence[int], grid: ndarray
) -> bool: ...
