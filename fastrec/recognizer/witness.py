"""One view's classifier, and the evidence that it gives about an object's class."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.extmath import randomized_svd

from fastrec.classification.bayes import BayesClassifier
from fastrec.core.state import State

# A wider view is cut down to its principal components.
MAX_DIMENSIONS = 48
# Of a sparse view so many features are picked at most, each with at least this share of the best Fisher ratio.
MAX_PICKED, PICKED_SHARE = 24, 0.4
# No view counts against a class by more than this many nats, since any may be misled, as by a leaf over the object.
MAX_EVIDENCE = 8.0
# A view says nothing of an object if this share of its features lie this many times further out than any in training.
STRANGE_SHARE, STRANGE = 0.25, 1.5


@dataclass(frozen=True)
class Witness:
    classifier: Any
    """Fitted on class indices, perhaps only some of them."""
    shares: np.ndarray
    """Each of its classes' share of its training rows."""
    centre: np.ndarray
    projection: np.ndarray
    """(d, m) from a view's features, less `centre`, to the classifier's."""
    reach: np.ndarray
    """(m,) the greatest size of each of those in training."""

    @classmethod
    def train(
        cls, template: Any, rows: np.ndarray, classes: np.ndarray, folds: np.ndarray, n_classes: int, sparse: bool
    ) -> tuple["Witness", np.ndarray]:
        """A witness, and the (n, n_classes) evidence that each row got while its fold was left out.

        Of a `sparse` view the few most telling features are kept. That takes labels, so each fold picks its own.
        """
        centre = rows.mean(axis=0)
        centred = rows - centre
        components = None if sparse else _principal_components(centred)

        def trained_on(chosen: np.ndarray) -> "Witness":
            projection = _best_features(centred[chosen], classes[chosen]) if components is None else components
            reduced, shares = centred @ projection, np.unique(classes[chosen], return_counts=True)[1] / chosen.sum()
            classifier = clone(template).fit(reduced[chosen], classes[chosen])
            return cls(classifier, shares, centre, projection, np.abs(reduced).max(axis=0))

        held_out = np.zeros((len(rows), n_classes))
        for fold in np.unique(folds):
            if len(np.unique(classes[folds != fold])) > 1:
                held_out[folds == fold] = trained_on(folds != fold).evidence(rows[folds == fold], n_classes)
        return trained_on(np.ones(len(rows), bool)), held_out

    def evidence(self, rows: np.ndarray, n_classes: int) -> np.ndarray:
        """(n, n_classes) log-likelihood less the best class's. A class that the witness never saw gets 0."""
        reduced = (rows - self.centre) @ self.projection
        likelihoods = self.classifier.predict_proba(reduced) / self.shares
        ratios = np.maximum(likelihoods / likelihoods.max(axis=1, keepdims=True), np.exp(-MAX_EVIDENCE))
        familiar = (np.abs(reduced) > STRANGE * self.reach).mean(axis=1, keepdims=True) < STRANGE_SHARE
        out = np.zeros((len(rows), n_classes))
        out[:, self.classifier.classes_] = np.log(ratios) * familiar
        return out

    @classmethod
    def restore(cls, state: State, n_classes: int) -> "Witness":
        classifier = state.value("classifier", BayesClassifier)
        known = classifier.classes_
        state.require(known.dtype.kind == "i" and known.min() >= 0 and known.max() < n_classes, "a class is unknown")
        projection = state.array("projection", float, (None, classifier.n_features_in_), -2, 2)
        return cls(
            classifier,
            state.array("shares", float, known.shape, 1e-12, 1),
            state.array("centre", float, projection.shape[:1]),
            projection,
            state.array("reach", float, projection.shape[1:], 0),
        )


def _principal_components(centred: np.ndarray) -> np.ndarray:
    if centred.shape[1] <= MAX_DIMENSIONS:
        return np.eye(centred.shape[1])
    # With as many components as rows, the left-out rows would fit them as no new object does.
    count = min(MAX_DIMENSIONS, (len(centred) + 1) // 2)
    return np.ascontiguousarray(randomized_svd(centred, count, random_state=0)[2].T)


def _best_features(rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """(d, m) ones that pick the features whose Fisher ratio is within reach of the best."""
    from fastrec.classification.selection import fisher_ratio  # slow to import, and only training needs it

    ratios = fisher_ratio(rows, classes)
    best = np.argsort(-ratios, kind="stable")[:MAX_PICKED]
    return (np.arange(len(ratios))[:, None] == best[ratios[best] >= PICKED_SHARE * ratios.max()]).astype(float)
