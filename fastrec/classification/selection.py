"""Choosing features by how well they separate the classes.

`fisher_ratio` and `bhattacharyya_distance` score one feature at a time, for scikit-learn's `SelectKBest` and
`SelectPercentile`. `ForwardSelector` judges features together.
"""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from fastrec.classification.arguments import has_missing
from fastrec.classification.statistics import NEGLIGIBLE, Sample, Statistics
from fastrec.core.limits import MAX_COVARIANCE_VALUES


def fisher_ratio(X: Any, y: Any) -> np.ndarray:
    """(d,) each feature's variance between classes over its variance within them; 0 for a constant feature."""
    statistics = _single_feature_moments(X, y)
    centre = np.average(statistics.means, 0, statistics.counts)
    between = np.average((statistics.means - centre) ** 2, 0, statistics.counts) * (statistics.high > statistics.low)
    return between / _least_variances(statistics)


def bhattacharyya_distance(X: Any, y: Any) -> np.ndarray:
    """(d,) each feature's Bhattacharyya distance between Gaussian classes, which also sees a difference in spread.

    With more than two classes it is -log of the mean of exp(-distance) over pairs, weighted as in the bound on the
    Bayes error. So the pairs that are hard to tell apart count most.
    """
    statistics = _single_feature_moments(X, y)
    # A class has at least one row's worth of the pooled variance, or one that is constant by chance would win.
    variances = np.maximum(statistics.scatter, _least_variances(statistics)) / statistics.counts[:, None]
    variances[:, statistics.high == statistics.low] = 1
    first, second = np.triu_indices(len(variances), 1)
    gaps = statistics.means[first] - statistics.means[second]
    distances = _distances(gaps, (variances[first] + variances[second]) / 2, variances[first], variances[second])
    return _over_pairs(distances, statistics.counts)


class ForwardSelector(SelectorMixin, BaseEstimator):
    """Adds, one at a time, the feature that most increases the separability of the classes, given those chosen.

    So a copy of a chosen feature is passed over, and a feature that only helps beside another is found.

    Parameters
    ----------
    n_features : int
        How many to choose; all, if there are fewer.
    criterion : "bhattacharyya" or "fisher"
        The Bhattacharyya distance between classes with their own covariances, or trace(within^-1 between).

    Attributes
    ----------
    order_ : (n_features,) indices of the features, in the order of their choice
    scores_ : (n_features,) the criterion after each choice
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_features": [Interval(Integral, 1, None, closed="left")],
        "criterion": [StrOptions({"bhattacharyya", "fisher"})],
    }

    def __init__(self, n_features: int = 10, criterion: str = "bhattacharyya") -> None:
        self.n_features = n_features
        self.criterion = criterion

    def fit(self, X: Any, y: Any) -> Self:
        self._validate_params()
        sample = _as_sample(*validate_data(self, X, y, dtype=float))
        statistics = _moments(sample)
        n_chosen = min(self.n_features, self.n_features_in_)
        search = _Search(sample, statistics, n_chosen, self.criterion == "fisher")
        # Constant features come last, whatever rounding makes of their scores.
        free = np.where(statistics.high > statistics.low, 0, -1e300)
        self.order_, self.scores_ = np.zeros(n_chosen, int), np.zeros(n_chosen)
        for step in range(n_chosen):
            scores = search.scores()
            best = int((scores + free).argmax())
            self.order_[step], self.scores_[step], free[best] = best, scores[best], -np.inf
            search.add(best)
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.order_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class _Search:
    """Both criteria are sums over features, once each is conditioned on those before it.

    So the search keeps, under every covariance that the criterion uses, each feature's conditional variance and the
    conditional gaps between means. Adding a feature is one step of a Cholesky factorisation, and needs only that
    feature's column of each covariance: no d x d matrix is ever built.
    """

    def __init__(self, sample: Sample, statistics: Statistics, n_chosen: int, fisher: bool) -> None:
        self.counts, self.fisher = statistics.counts, fisher
        k, d = statistics.means.shape
        self.first, self.second = np.triu_indices(k, 1)
        self.residuals = [sample.rows[sample.classes == index] - mean for index, mean in enumerate(statistics.means)]
        shares = self.counts / self.counts.sum()
        # Each row of `mixtures` makes one covariance out of the classes' scatter matrices.
        pooled = np.full(k, 1 / self.counts.sum())
        if fisher:
            self.mixtures = pooled[None]
            self.gaps = np.sqrt(shares)[:, None] * (statistics.means - shares @ statistics.means)
        else:
            # A class borrows a row's worth of the pooled covariance for each feature to be chosen.
            own = (np.eye(k) + n_chosen * pooled) / (self.counts + n_chosen)[:, None]
            self.mixtures = np.vstack([(own[self.first] + own[self.second]) / 2, own])
            self.gaps = statistics.means[self.first] - statistics.means[self.second]
        if len(self.mixtures) * d * n_chosen > 4 * MAX_COVARIANCE_VALUES:
            raise ValueError(f"choosing {n_chosen} of {d} features for {k} classes is over the limit; choose fewer")
        # A copy of a chosen feature has no variance left, so each keeps one row's worth.
        self.floor = _least_variances(statistics) / self.counts.sum()
        self.variances = np.maximum(self.mixtures @ statistics.scatter, self.floor)
        self.factors, self.n_chosen = np.zeros((len(self.mixtures), n_chosen, d)), 0
        self.totals = np.zeros(len(self.gaps))

    def scores(self) -> np.ndarray:
        """(d,) the criterion if each feature were added."""
        totals = self.totals[:, None] + self._gains()
        return totals.sum(axis=0) if self.fisher else _over_pairs(totals, self.counts)

    def add(self, feature: int) -> None:
        self.totals += self._gains()[:, feature]
        columns = self.mixtures @ np.array([own[:, feature] @ own for own in self.residuals])
        columns -= (self.factors[:, None, : self.n_chosen, feature] @ self.factors[:, : self.n_chosen])[:, 0]
        spread = np.sqrt(self.variances[:, feature, None])
        factor = self.factors[:, self.n_chosen] = columns / spread
        self.gaps = self.gaps - self.gaps[:, feature, None] * (factor / spread)[: len(self.gaps)]
        self.variances = np.maximum(self.variances - factor**2, self.floor)
        self.n_chosen += 1

    def _gains(self) -> np.ndarray:
        if self.fisher:
            return self.gaps**2 / self.variances
        joint, own = np.split(self.variances, [len(self.gaps)])
        return _distances(self.gaps, joint, own[self.first], own[self.second])


def _as_sample(rows: np.ndarray, y: np.ndarray) -> Sample:
    check_classification_targets(y)
    has_missing(rows)
    labels, classes = np.unique(y, return_inverse=True)
    if len(labels) < 2:
        raise ValueError("y has only 1 class; separability needs two or more")
    if len(labels) ** 2 * rows.shape[1] > 4 * MAX_COVARIANCE_VALUES:
        raise ValueError(f"y has {len(labels):,} classes: too many pairs to compare on {rows.shape[1]:,} features")
    return Sample(rows, classes, np.ones(len(rows)))


def _single_feature_moments(X: Any, y: Any) -> Statistics:
    rows, y = check_X_y(X, y, accept_sparse="csr", dtype=float)  # SelectKBest promises to take sparse rows
    return _moments(_as_sample(rows.toarray() if issparse(rows) else rows, y))


def _moments(sample: Sample) -> Statistics:
    return Statistics.of(sample, sample.classes.max() + 1, "diagonal")


def _least_variances(statistics: Statistics) -> np.ndarray:
    """(d,) the pooled variances, kept just above zero."""
    return np.maximum(statistics.pooled, NEGLIGIBLE * statistics.total_variances)


def _distances(gaps: np.ndarray, joint: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Bhattacharyya distances in one dimension, from the gap between means and the mean and own variances."""
    return gaps**2 / (8 * joint) + (np.log(joint / first) + np.log(joint / second)) / 4


def _over_pairs(distances: np.ndarray, counts: np.ndarray) -> np.ndarray:
    first, second = np.triu_indices(len(counts), 1)
    least = distances.min(axis=0)
    return least - np.log(np.average(np.exp(least - distances), 0, np.sqrt(counts[first] * counts[second])))
