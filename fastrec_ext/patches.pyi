import numpy as np

def to_grey(rows: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None: ...
def halve(plane: np.ndarray, first: int, out: np.ndarray) -> None: ...
def cut(
    plane: np.ndarray,
    shrink: float,
    origin_x: float,
    origin_y: float,
    centres: np.ndarray,
    steps: np.ndarray,
    out: np.ndarray,
) -> None: ...
