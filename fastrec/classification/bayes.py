"""The Bayes classifier: class densities and priors give posteriors, and the decision of least expected cost."""

from dataclasses import fields
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from fastrec.classification import arguments
from fastrec.classification.decision import Policy
from fastrec.classification.gaussians import Gaussians
from fastrec.classification.held_out import Jury
from fastrec.classification.incomplete import expected_statistics
from fastrec.classification.parzen import BANDWIDTHS, Parzen
from fastrec.classification.shrinkage import Regularisation, choose_regularisation, regularised_covariances
from fastrec.classification.statistics import Sample, Statistics, select_features
from fastrec.core.blas import serial_blas
from fastrec.core.model_file import Saveable
from fastrec.core.state import State
from fastrec.core.threads import chunks, parallel_map

# Training rows kept for choosing the shrinkage and the bandwidth.
JURY_SIZE = 1500
# A chunk of rows takes about this many multiplications (milliseconds), and has no more values than stay in cache.
CHUNK_COST, CHUNK_VALUES = 2**27, 2**16
# Rows drawn to estimate the Bayes error, which then has a standard error of at most 0.001.
N_DRAWS = 50_000
SAVED_ATTRIBUTES = ("priors", "covariances", "shrinkage", "pooling", "temperature", "bandwidth")


class BayesClassifier(Saveable, ClassifierMixin, BaseEstimator):
    """Bayes' rule over Gaussian or Parzen-window class densities. NaN marks a missing feature.

    Parameters
    ----------
    covariance : "full", "tied", "diagonal" or array
        A matrix for each class, one for all, or variances alone. A (d, d) or (n_classes, d, d) array is taken as known.
    shrinkage : "auto", float from 0 to 1, or None
        How far covariances move towards the features' pooled variances. "auto" also lets classes borrow from each
        other and softens overconfident posteriors, all as far as it helps rows that are left out.
    priors : (n_classes,) array, "uniform" or None
        None is each class's share of the training weight.
    cost : (n_classes, n_classes) array, optional
        cost[true, decided], in the order of `classes_`. By default every mistake costs 1.
    reject_cost : float, optional
        The cost of not deciding. `predict` gives `reject_label` where every decision is expected to cost more.
    density : "gaussian" or "parzen"
        "parzen" puts a window, shaped like the class's covariance, on every training row.
    bandwidth : "auto" or float
        The window's width, in standard deviations of the class.
    n_jobs : int, optional
        Threads for predicting; -1 is every core. It does not change the answer.

    Attributes
    ----------
    classes_, priors_ : (n_classes,)
    means_ : (n_classes, d)
    covariances_ : (n_classes, d, d), (1, d, d) if the classes share one, or (n_classes, d) if diagonal
    shrinkage_, pooling_, temperature_, bandwidth_ : float
        The settings in use. `bandwidth_` is None for Gaussian densities.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "covariance": [StrOptions(set(arguments.STRUCTURES)), "array-like"],
        "shrinkage": [StrOptions({"auto"}), Interval(Real, 0, 1, closed="both"), None],
        "priors": [StrOptions({"uniform"}), "array-like", None],
        "reject_cost": [Interval(Real, None, None, closed="neither"), None],
        "density": [StrOptions({"gaussian", "parzen"})],
        "bandwidth": [StrOptions({"auto"}), Interval(Real, 1e-6, 1e6, closed="both")],
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        covariance: Any = "full",
        shrinkage: str | float | None = "auto",
        priors: Any = None,
        cost: Any = None,
        reject_cost: float | None = None,
        reject_label: Any = None,
        density: str = "gaussian",
        bandwidth: str | float = "auto",
        n_jobs: int | None = -1,
    ) -> None:
        self.covariance = covariance
        self.shrinkage = shrinkage
        self.priors = priors
        self.cost = cost
        self.reject_cost = reject_cost
        self.reject_label = reject_label
        self.density = density
        self.bandwidth = bandwidth
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from (n, d) rows and their (n,) labels. A weight of 2 counts a row twice."""
        return self._learn(X, y, None, sample_weight, first=True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch. Batches of complete rows give the model that `fit` gives on them all.

        The first call needs `classes`, unless its batch holds every class.
        """
        return self._learn(X, y, classes, sample_weight, first=not self.__sklearn_is_fitted__())

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """(n, n_classes) log posteriors."""
        return self._posteriors(self._check_rows(X), self.temperature_, in_logs=True)

    def predict_proba(self, X: Any) -> np.ndarray:
        """(n, n_classes) posteriors. Missing features are integrated out."""
        return self._posteriors(self._check_rows(X), self.temperature_)

    def expected_cost(self, X: Any) -> np.ndarray:
        """(n, n_classes) what deciding on each class is expected to cost."""
        posteriors = self.predict_proba(X)
        return Policy.of(self, self.classes_).risks(posteriors)

    def predict(self, X: Any) -> np.ndarray:
        """(n,) the class of least expected cost, or `reject_label`. Costs may be changed after `fit`."""
        posteriors = self.predict_proba(X)
        return Policy.of(self, self.classes_).decide(posteriors)[1]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. A rejection counts as wrong."""
        decided, true = self.predict(X), column_or_1d(y)
        check_consistent_length(decided, true, sample_weight)
        return float(np.average(decided == true, weights=sample_weight))

    def bayes_error(self, X: Any = None, random_state: Any = 0) -> float:
        """An estimate of the least error that these features allow: the mean of 1 - the largest posterior.

        The mean is over `X`, which needs no labels, or else over rows drawn from the fitted densities.
        """
        if X is not None:
            return float(1 - self.predict_proba(X).max(axis=1).mean())
        check_is_fitted(self)
        random, error = np.random.default_rng(random_state), 0.0
        for index in np.flatnonzero(self.priors_).tolist():
            n = int(np.ceil(N_DRAWS * self.priors_[index]))
            for part in chunks(n, max(1, 16 * CHUNK_VALUES // self.n_features_in_)):
                rows = np.zeros((part.stop - part.start, self.n_features_in_))
                rows[:, self._features] = self._density.draw(index, len(rows), random)
                error += self.priors_[index] * (1 - self._posteriors(rows, 1).max(axis=1)).sum() / n
        return float(error)

    def _learn(self, X: Any, y: Any, classes: Any, sample_weight: Any, first: bool) -> Self:
        before = dict(vars(self))
        try:
            self._validate_params()
            with serial_blas():
                self._gather(self._check_batch(X, y, classes, sample_weight, first), first)
                self._estimate()
        except BaseException:  # a refused batch must not cost what earlier ones taught
            self.__dict__ = before
            raise
        return self

    def _check_batch(self, X: Any, y: Any, classes: Any, sample_weight: Any, first: bool) -> Sample:
        rows, y = validate_data(self, X, y, dtype=float, order="C", ensure_all_finite=False, reset=first)
        arguments.has_missing(rows)
        check_classification_targets(y)
        if first:
            self.classes_ = np.unique(y if classes is None else classes)
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"classes={classes} is not the same as on the first call: {self.classes_}")
        unknown = set(np.unique(y).tolist()) - set(self.classes_.tolist())
        if unknown:
            raise ValueError(f"y has the labels {sorted(unknown)}, which are not in the first call's classes")
        Policy.of(self, self.classes_)  # bad costs are refused now, not at the first prediction
        weights = arguments.as_weights(sample_weight, len(rows))
        batch = Sample(rows, np.searchsorted(self.classes_, y).astype(np.int64), weights)
        return batch if weights.all() else batch[weights > 0]

    def _gather(self, batch: Sample, first: bool) -> None:
        """Add a batch to the moments, and to the rows that are kept."""
        k, d = len(self.classes_), self.n_features_in_
        structure = arguments.choose_structure(self.covariance, self.shrinkage == "auto", k, d)
        if not first and (structure, self.density) != (self._structure, self._density_name):
            raise ValueError("covariance and density cannot change between calls of partial_fit; call fit")
        statistics, batch = expected_statistics(batch, k, structure, None if first else self._statistics)
        if not first:
            statistics, batch = self._statistics + statistics, self._sample + batch
        self._structure: str = structure
        self._density_name: str = self.density
        self._statistics: Statistics = statistics
        self._sample: Sample = batch.thinned(len(batch) if self.density == "parzen" else JURY_SIZE)

    def _estimate(self) -> None:
        """Priors, covariances and densities, from what was gathered."""
        self.priors_ = arguments.as_priors(self.priors, self._statistics.counts)
        known = not isinstance(self.covariance, str)
        # A constant feature says nothing about the class, and has no variance to divide by.
        self._features = np.arange(self.n_features_in_) if known else self._statistics.varying
        sample = self._sample.only(self._features).thinned(JURY_SIZE)
        jury = Jury(sample, self._statistics.counts, self.priors_)
        if known:
            choice = Regularisation(0)
            self.covariances_ = arguments.as_known_covariances(self.covariance, *self._statistics.means.shape)
        else:
            if isinstance(self.shrinkage, str):
                choice = choose_regularisation(self._statistics.only(self._features), sample, jury)
            else:
                choice = Regularisation(self.shrinkage or 0)
            self.covariances_ = regularised_covariances(self._statistics, choice)
        self.shrinkage_, self.pooling_, self.temperature_ = float(choice.shrinkage), choice.pooling, choice.temperature
        self.bandwidth_: float | None = None
        if self.density == "parzen":
            self.bandwidth_, self.temperature_ = 1.0 if self.bandwidth == "auto" else float(self.bandwidth), 1.0
        self._build_density()
        if isinstance(self._density, Parzen) and self.bandwidth == "auto" and len(jury.held):
            best, self.temperature_, _ = jury.choose(self._density.held_out_log_likelihoods(jury.held))
            self.bandwidth_ = self._density.bandwidth = float(BANDWIDTHS[best])

    def _build_density(self) -> None:
        self.means_ = self._statistics.means
        gaussians = Gaussians(self.means_[:, self._features], select_features(self.covariances_, self._features))
        self._density: Gaussians | Parzen = (
            Parzen(gaussians, self._sample.only(self._features), self.bandwidth_) if self.bandwidth_ else gaussians
        )
        self._log_priors = np.log(self.priors_, where=self.priors_ > 0, out=np.full_like(self.priors_, -np.inf))

    def _check_rows(self, X: Any) -> np.ndarray:
        # scikit-learn's checks take several times as long as classifying a row.
        ready = type(X) is np.ndarray and X.dtype == float and X.ndim == 2 and len(X) and X.flags.aligned
        if ready and X.shape[1] == getattr(self, "n_features_in_", None) and not hasattr(self, "feature_names_in_"):
            return X
        check_is_fitted(self)
        return np.require(validate_data(self, X, dtype=float, ensure_all_finite=False, reset=False), None, "A")

    def _posteriors(self, rows: np.ndarray, temperature: float, in_logs: bool = False) -> np.ndarray:
        out = np.empty((len(rows), len(self.classes_)))

        def apply_bayes_rule(part: slice) -> None:
            incomplete = arguments.has_missing(rows[part])
            chosen = rows[part] if len(self._features) == rows.shape[1] else rows[part, self._features]
            with np.errstate(over="ignore", invalid="ignore"):  # a row may lie too far from a class to measure
                joint = np.fmax(self._density.log_likelihoods(chosen, incomplete), -1e300)
            joint = np.minimum(joint, 1e300) / temperature + self._log_priors[:, None]
            joint -= joint.max(axis=0)
            weights = np.exp(joint)
            out[part].T[:] = joint - np.log(weights.sum(axis=0)) if in_logs else weights / weights.sum(axis=0)

        step = max(1, min(CHUNK_COST // self._density.row_cost, CHUNK_VALUES // max(rows.shape[1], out.shape[1])))
        if len(rows) <= step:
            apply_bayes_rule(slice(None))
        else:
            with serial_blas():
                parallel_map(apply_bayes_rule, chunks(len(rows), step), self.n_jobs)
        return out

    def _get_state(self) -> dict[str, Any]:
        return {
            "classes": self.classes_.tolist(),
            "feature_names": getattr(self, "feature_names_in_", None),
            "structure": self._structure,
            "statistics": {field.name: getattr(self._statistics, field.name) for field in fields(Statistics)},
            "sample": vars(self._sample),
            "features": self._features.astype(np.int64),
            **{name: getattr(self, f"{name}_") for name in SAVED_ATTRIBUTES},
        }

    def _set_state(self, state: State) -> None:
        self._validate_params()
        self.classes_, self._structure = state.labels("classes"), state.value("structure", str)
        self._statistics = Statistics.from_state(state.child("statistics"), len(self.classes_), self._structure)
        k, d = self._statistics.means.shape
        self.n_features_in_ = d
        if state.has("feature_names"):
            self.feature_names_in_ = state.labels("feature_names").astype(object)
        self._sample = Sample.from_state(state.child("sample"), k, d)
        self._features = state.array("features", np.int64, (None,), 0, d - 1)
        state.require(len(self._features) and (np.diff(self._features) > 0).all(), "features are not in order")
        self.priors_ = state.array("priors", float, (k,), 0, 1)
        state.require(abs(self.priors_.sum() - 1) < 1e-6, "priors do not sum to 1")
        shape = state.value("covariances", np.ndarray).shape
        state.require(shape in ((k, d, d), (1, d, d), (k, d)), f"covariances has shape {shape}")
        self.covariances_ = state.array("covariances", float, shape, -1e305, 1e305)
        self.shrinkage_, self.pooling_ = state.number("shrinkage", 0, 1), state.number("pooling", 0, 1)
        self.temperature_ = state.number("temperature", 1e-3, 1e6)
        self.bandwidth_ = state.number("bandwidth", 1e-6, 1e6) if state.has("bandwidth") else None
        self._density_name = "parzen" if self.bandwidth_ else "gaussian"
        self._build_density()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_density")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
