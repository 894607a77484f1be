from numpy import ndarray

def project(cells: ndarray, starts: ndarray, matrices: ndarray, length: int, out: ndarray) -> None: ...
def compare(z: ndarray, matrices: ndarray, out: ndarray) -> None: ...
def judge(
    similarities: ndarray,
    coefficients: ndarray,
    classes: ndarray,
    facings: ndarray,
    step: float,
    limit: float,
    boxes: ndarray,
    verdicts: ndarray,
) -> None: ...
