"""The random field's potentials, fitted on held-out hypotheses so that a merit is the log odds of a real object."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrec.core.boxes import sizes
from fastrec.core.state import State
from fastrec.detection.hypotheses import Hypotheses

# Evidence:              height  look  oddity  share  overlap
PRIOR_WEIGHTS = np.array([2.0, 8.0, 1.0, 2.0, 2.0])
PRIOR_SPREADS = np.array([1.0, 2.0, 0.7, 1.0, 2.0])
PRIOR_BIAS, BIAS_SPREAD, CLASS_SPREAD = -3.0, 3.0, 1.0
LEAST_SIZE_SPREAD = 0.25
MAX_WEIGHTS = (100, 100, 2, 100, 100)


@dataclass(frozen=True)
class Calibration:
    typical: np.ndarray
    """(n_classes, 3) a true object's usual log height, its mean log size, and the precision of that log size."""
    weights: np.ndarray
    """Of the evidence: log height, the second look, an odd size, the share of voters kept, and overlap."""
    biases: np.ndarray

    def evidence(self, hypotheses: Hypotheses) -> np.ndarray:
        """(n, 3) what each hypothesis has in its own favour, whatever its neighbours are."""
        height, size, precision = self.typical[hypotheses.classes].T
        larger = np.log(sizes(hypotheses.boxes)) - size
        # Where training sizes say nothing, small boxes are still less likely, each of them, as there are so many more.
        oddity = np.where(precision > 0, np.log1p(larger**2 * precision / 2), np.maximum(-larger, 0))
        return np.stack([np.log(hypotheses.heights) - height, hypotheses.looks, -oddity], axis=1)

    def unary(self, hypotheses: Hypotheses) -> np.ndarray:
        return self.evidence(hypotheses) @ self.weights[:3] + self.biases[hypotheses.classes]

    def state(self) -> dict[str, Any]:
        return {"typical": self.typical, "weights": self.weights, "biases": self.biases}

    @classmethod
    def restore(cls, state: State, n_classes: int) -> "Calibration":
        typical = state.array("typical", np.float64, (n_classes, 3), -1e3, 1e3)
        state.require((typical[:, 2] >= 0).all(), "a precision is negative")
        weights = state.array("weights", np.float64, PRIOR_WEIGHTS.shape, 0, 1e3)
        return cls(typical, weights, state.array("biases", np.float64, (n_classes,), -1e3, 1e3))


def fit_weights(
    evidence: np.ndarray, classes: np.ndarray, hits: np.ndarray, n_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Logistic regression with weights that cannot be negative, and a prior that decides where the data do not."""
    from scipy.optimize import minimize
    from scipy.special import expit

    k = len(PRIOR_WEIGHTS)
    prior = np.concatenate([PRIOR_WEIGHTS, [PRIOR_BIAS], np.zeros(n_classes)])
    spreads = np.concatenate([PRIOR_SPREADS, [BIAS_SPREAD], np.full(n_classes, CLASS_SPREAD)])

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        logits = evidence @ values[:k] + values[k] + values[k + 1 :][classes]
        errors, deviation = expit(logits) - hits, (values - prior) / spreads
        gradient = np.concatenate([errors @ evidence, [errors.sum()], np.bincount(classes, errors, n_classes)])
        return np.logaddexp(0, logits).sum() - logits @ hits + deviation @ deviation / 2, gradient + deviation / spreads

    bounds = [(0, limit) for limit in MAX_WEIGHTS] + [(None, None)] * (n_classes + 1)
    values = minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x
    return values[:k], values[k] + values[k + 1 :]
