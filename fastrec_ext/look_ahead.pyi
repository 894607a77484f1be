import numpy as np

def exponentiate(maps: np.ndarray, gains: np.ndarray, offsets: np.ndarray, peaks: np.ndarray) -> None: ...
def merge(
    maps: np.ndarray,
    map_frames: np.ndarray,
    gains: np.ndarray,
    offsets: np.ndarray,
    frames: np.ndarray,
    out: np.ndarray,
) -> None: ...
def propagate(
    values: np.ndarray,
    frames: np.ndarray,
    floors: np.ndarray,
    order: np.ndarray,
    mean: np.ndarray,
    covariance: np.ndarray,
    stand_ins: np.ndarray,
    seen: np.ndarray,
) -> float: ...
