import numpy as np

def filter_tile(
    padded: np.ndarray,
    top: int,
    left: int,
    column_taps: np.ndarray,
    row_taps: np.ndarray,
    synthesis: np.ndarray,
    carriers: np.ndarray,
    members: np.ndarray,
    leaks: np.ndarray,
    rings: np.ndarray,
    blurred: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
    stream: int,
) -> None: ...
