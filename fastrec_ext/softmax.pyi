from numpy import ndarray

def moments(
    scores: ndarray, log_prior: ndarray, gains: ndarray, log_totals: ndarray, means: ndarray, covariances: ndarray
) -> None: ...
