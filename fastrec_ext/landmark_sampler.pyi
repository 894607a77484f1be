import numpy as np

def advance(
    values: np.ndarray,
    frames: np.ndarray,
    floors: np.ndarray,
    stand_ins: np.ndarray,
    order: np.ndarray,
    mean: np.ndarray,
    upper: np.ndarray,
    normals: np.ndarray,
    seed: int,
    first: int,
    root: np.ndarray,
    particles: np.ndarray,
    log_weights: np.ndarray,
    weights: np.ndarray,
    parents: np.ndarray,
    means: np.ndarray,
) -> float: ...
