import numpy as np

def advance(
    values: np.ndarray,
    frames: np.ndarray,
    floors: np.ndarray,
    stand_ins: np.ndarray,
    order: np.ndarray,
    mean: np.ndarray,
    root: np.ndarray,
    normals: np.ndarray,
    seed: int,
    first: int,
    particles: np.ndarray,
    log_weights: np.ndarray,
    weights: np.ndarray,
    parents: np.ndarray,
) -> float: ...
