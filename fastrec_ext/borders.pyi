from numpy import ndarray

def cut_out(
    grey: ndarray, left: int, down: ndarray, across: ndarray, level: float, beyond: float, out: ndarray
) -> None: ...
