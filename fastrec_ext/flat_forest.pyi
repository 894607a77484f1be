from numpy import ndarray

BLOCK: int

def walk(
    nodes: ndarray,
    trees: ndarray,
    rows: ndarray,
    names: ndarray | None,
    leaves: ndarray | None,
    values: ndarray | None,
    means: ndarray | None,
) -> None: ...
def all_finite(rows: ndarray) -> bool: ...
