from numpy import ndarray

def describe(
    values: ndarray,
    width: int,
    height: int,
    step: int,
    bin_size: int,
    spacing: int,
    window: ndarray,
    first_row: int,
    out: ndarray,
) -> None: ...
