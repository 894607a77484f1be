from numpy import ndarray

def describe(
    values: ndarray,
    table: ndarray,
    first_step: float,
    frames: ndarray,
    cell: int,
    left: int,
    top: int,
    columns: int,
    out: ndarray,
) -> None: ...
