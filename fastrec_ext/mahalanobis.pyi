import numpy as np

ROWS_AT_ONCE: int
PANEL_ROWS: int

def squared_distances(
    rows: np.ndarray, means: np.ndarray, panels: np.ndarray, scratch: np.ndarray, out: np.ndarray
) -> None: ...
