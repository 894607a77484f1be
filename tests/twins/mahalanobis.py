import numpy as np
from scipy.stats import multivariate_normal


def log_likelihoods(rows, means, covariances):
    """(k, n) Gaussian log densities, each row's missing features struck out of the means and covariances."""
    out = np.zeros((len(means), len(rows)))
    for column, row in enumerate(rows):
        seen = ~np.isnan(row)
        for index, (mean, covariance) in enumerate(zip(means, covariances, strict=True)):
            if seen.any():
                out[index, column] = multivariate_normal.logpdf(row[seen], mean[seen], covariance[np.ix_(seen, seen)])
    return out
