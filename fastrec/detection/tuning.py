"""What is fitted on held-out hypotheses: thresholds, and the potentials that make a merit the log odds of an object."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from fastrec.core.boxes import centres, extents, from_centres, sizes
from fastrec.core.state import State
from fastrec.detection.hypotheses import Hypotheses

# For each kind of evidence, the prior mean and spread of its weight, and its greatest weight.
EVIDENCE = {
    "log height": (3, 1, 100),
    "second look": (8, 2, 100),
    "odd size": (1, 0.7, 2),  # held-out objects have the training sizes, so the data would overrate this
    "share beyond the image": (4, 1.5, 100),
    "log share of voters kept": (2, 1, 100),
    "share covered by a better object": (3, 2, 100),
}
PRIOR_WEIGHTS, PRIOR_SPREADS, MAX_WEIGHTS = np.array(list(EVIDENCE.values()), float).T
PRIOR_BIAS, BIAS_SPREAD, CLASS_SPREAD = -3.0, 3.0, 1.0
LEAST_SIZE_SPREAD = 0.25
FIRST_FLOOR = 0.003
"""Peaks this high are followed up while the real floors are not yet known."""
LEAST_FLOOR = 1e-4


@dataclass(frozen=True)
class Tuning:
    """All but `weights` have an entry for each class."""

    floors: np.ndarray
    """The least height of a peak that is worth following up."""
    heights: np.ndarray
    """A true object's usual height."""
    growth: np.ndarray
    """A true box's size over its mode's. A finer level has more voters on an object, which draws modes towards it."""
    sizes: np.ndarray
    precisions: np.ndarray
    """Of the log size about `sizes`, or 0 where the training sizes say nothing."""
    biases: np.ndarray
    weights: np.ndarray
    """Of each kind of EVIDENCE."""

    @classmethod
    def first(cls, boxes: np.ndarray, classes: np.ndarray, framed: np.ndarray) -> "Tuning":
        """What is known before any scene has been scanned."""
        log_sizes = [np.log(sizes(boxes[classes == c])) if c in classes else np.zeros(1) for c in range(len(framed))]
        precisions = np.maximum([own.std() for own in log_sizes], LEAST_SIZE_SPREAD) ** -2 * ~framed
        usual, ones = np.exp([own.mean() for own in log_sizes]), np.ones(len(framed))
        return cls(FIRST_FLOOR * ones, ones, ones, usual, precisions, PRIOR_BIAS * ones, PRIOR_WEIGHTS)

    def grow(self, modes: Hypotheses) -> Hypotheses:
        extent = extents(modes.boxes) * self.growth[modes.classes, None]
        return replace(modes, boxes=from_centres(centres(modes.boxes), extent))

    def evidence(self, hypotheses: Hypotheses) -> np.ndarray:
        """(n, 4) what each hypothesis has in its own favour, whatever its neighbours are."""
        classes = hypotheses.classes
        larger, precision = np.log(sizes(hypotheses.boxes) / self.sizes[classes]), self.precisions[classes]
        # Where training sizes say nothing, a small box is still less likely, as there are so many more of them.
        oddity = np.where(precision > 0, np.log1p(larger**2 * precision / 2), np.maximum(-larger, 0))
        height = np.log(hypotheses.heights / self.heights[classes])
        return np.array([height, hypotheses.looks, -oddity, -hypotheses.beyond]).T

    def unary(self, hypotheses: Hypotheses) -> np.ndarray:
        return (self.evidence(hypotheses) * self.weights[:-2]).sum(axis=1) + self.biases[hypotheses.classes]

    def refitted(self, evidence: np.ndarray, classes: np.ndarray, hits: np.ndarray, used: np.ndarray) -> "Tuning":
        """Logistic regression on the `used` kinds of evidence. No weight can be negative, and the prior decides
        where the data do not, as when every held-out object is found."""
        from scipy.optimize import minimize
        from scipy.special import expit

        k, n_classes = len(EVIDENCE), len(self.biases)
        prior = np.concatenate([PRIOR_WEIGHTS * used, [PRIOR_BIAS], np.zeros(n_classes)])
        spreads = np.concatenate([PRIOR_SPREADS, [BIAS_SPREAD], np.full(n_classes, CLASS_SPREAD)])

        def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
            logits = evidence @ values[:k] + values[k] + values[k + 1 :][classes]
            errors, deviation = expit(logits) - hits, (values - prior) / spreads
            slope = np.concatenate([errors @ evidence, [errors.sum()], np.bincount(classes, errors, n_classes)])
            return np.logaddexp(
                0, logits
            ).sum() - logits @ hits + deviation @ deviation / 2, slope + deviation / spreads

        bounds = [(0, limit) for limit in MAX_WEIGHTS * used] + [(-100, 100)] * (n_classes + 1)
        values = minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x
        return replace(self, weights=values[:k].copy(), biases=values[k] + values[k + 1 :])

    def state(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def restore(cls, state: State, n_classes: int) -> "Tuning":
        limits = {
            "floors": (LEAST_FLOOR, 1e3),
            "heights": (LEAST_FLOOR, 1e3),
            "growth": (0.1, 10),
            "sizes": (1e-9, 1e9),
            "precisions": (0, 1e3),
            "biases": (-200, 200),
        }
        columns = {name: state.array(name, np.float64, (n_classes,), *limit) for name, limit in limits.items()}
        return cls(**columns, weights=state.array("weights", np.float64, (len(EVIDENCE),), 0, 100))
