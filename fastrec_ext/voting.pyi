from numpy import ndarray

def route(
    nodes: ndarray, trees: ndarray, weights: ndarray, screens: ndarray, grid: ndarray, voters: ndarray, leaves: ndarray
) -> int: ...
def cast(
    weights: ndarray, ballots: ndarray, voters: ndarray, leaves: ndarray, row_bytes: int, hough: ndarray
) -> None: ...
def smooth(plane: ndarray) -> None: ...
def find_peaks(
    plane: ndarray, threshold: float, left: int, top: int, right: int, bottom: int, peaks: ndarray
) -> int: ...
def trace(
    weights: ndarray,
    ballots: ndarray,
    voters: ndarray,
    leaves: ndarray,
    n_trees: int,
    row_bytes: int,
    reach_x: int,
    reach_y: int,
    label: int,
    peaks: ndarray,
    bin_x: int,
    bin_y: int,
    support: ndarray,
    aspects: ndarray,
) -> None: ...
