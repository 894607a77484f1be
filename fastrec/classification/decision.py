"""From posteriors to the action of least expected cost."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrec.metrics.decisions import as_cost_matrix


@dataclass(frozen=True)
class Policy:
    actions: np.ndarray
    """The classes, and then the label of a rejection if there can be one."""
    cost: np.ndarray | None
    """cost[true, decided], or None if every mistake costs 1."""
    reject_cost: float | None

    @classmethod
    def of(cls, classifier: Any, classes: np.ndarray) -> "Policy":
        """The policy that a classifier's `cost`, `reject_cost` and `reject_label` set, if it has them."""
        cost, reject_cost = getattr(classifier, "cost", None), getattr(classifier, "reject_cost", None)
        actions = classes if reject_cost is None else _with_label(classes, classifier.reject_label)
        return cls(actions, None if cost is None else as_cost_matrix(cost, len(classes)), reject_cost)

    def risks(self, posteriors: np.ndarray) -> np.ndarray:
        """(n, n_classes) the expected cost of deciding on each class."""
        return 1 - posteriors if self.cost is None else posteriors @ self.cost

    def decide(self, posteriors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (n,) index of the class of least risk, and the (n,) labels, which may be rejections."""
        risks = self.risks(posteriors)
        best = risks.argmin(axis=1)
        if self.reject_cost is None:
            return best, self.actions[best]
        return best, self.actions[np.where(risks.min(axis=1) > self.reject_cost, -1, best)]


def _with_label(classes: np.ndarray, reject_label: Any) -> np.ndarray:
    """The classes and then `reject_label`, each keeping its type."""
    if reject_label in classes.tolist():
        raise ValueError(f"reject_label={reject_label!r} is also the name of a class")
    kinds = {classes.dtype.kind, np.asarray(reject_label).dtype.kind}
    alike = kinds == {"U"} or kinds <= set("iuf")
    return np.append(classes, reject_label) if alike else np.array([*classes.tolist(), reject_label], object)
