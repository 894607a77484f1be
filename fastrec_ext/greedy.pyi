from numpy import ndarray

def select(
    boxes: ndarray,
    windows: ndarray,
    support: ndarray,
    unary: ndarray,
    gain_weight: float,
    overlap_weight: float,
    max_overlap: float,
    floor_: float,
    best: ndarray,
    shares: ndarray,
    overlaps: ndarray,
    merits: ndarray,
    order: ndarray,
) -> int: ...
