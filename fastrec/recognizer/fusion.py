"""Joining the witnesses and the detector's own label into one posterior.

    log posterior = log prior + sum over views of weight * evidence + trust * score * [the detector's label] + constant

The views overlap, so their evidence cannot simply be added. The weights are fitted on objects that were left out of
both the witnesses and the detector; a view that adds nothing to the detector gets none.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax

from fastrec.core.state import State
from fastrec.recognizer.views import SPARSE_VIEWS, Views
from fastrec.recognizer.witness import Witness

FOLDS = 4
# The prior on the weights, which decides where the objects do not (as when every view is always right).
# Its mean and spread are these for a view that is perfect by itself, and less for one that is not.
LIKELY_WEIGHT, WEIGHT_SPREAD, TRUST_SPREAD = 0.25, 0.4, 2.0
# A view with less weight is not worth computing.
LEAST_WEIGHT = 0.05
# An object that the detector missed counts this much, as few like it will be asked about.
MISSED_WEIGHT = 0.25

# A view's name, and the landmark group that it belongs to (-1 for a view of the box).
Key = tuple[str, int]


class Observation(NamedTuple):
    """What is known of one object."""

    views: dict[Key, np.ndarray]
    label: int
    """The index of the detector's label, or -1 if it gave none."""
    score: float
    """The detector's score, or 0 if it missed the object."""


def keyed(views: Views, group: int = -1) -> dict[Key, np.ndarray]:
    return {(name, group): values for name, values in views.items()}


@dataclass(frozen=True)
class Fusion:
    witnesses: dict[Key, Witness]
    weights: dict[Key, float]
    trust: float
    priors: np.ndarray

    def wanted(self, group: int = -1) -> list[str]:
        return [name for name, owner in self.witnesses if owner == group]

    def posteriors(self, objects: Sequence[Observation]) -> np.ndarray:
        """(n, n_classes)"""
        n_classes = len(self.priors)
        logits = self.trust * _votes(objects, n_classes) + np.log(np.maximum(self.priors, 1e-300))
        for key, witness in self.witnesses.items():
            having, rows = _rows(objects, key)
            if len(having):
                logits[having] += self.weights[key] * witness.evidence(rows, n_classes)
        return softmax(logits, axis=1) if len(objects) else logits

    def state(self) -> dict[str, Any]:
        witnesses = [
            {"view": name, "group": group, "weight": self.weights[name, group], **vars(witness)}
            for (name, group), witness in self.witnesses.items()
        ]
        return {"witnesses": witnesses, "trust": self.trust, "priors": self.priors}

    @classmethod
    def restore(cls, state: State, n_classes: int, n_groups: int) -> "Fusion":
        entries = {
            (entry.value("view", str), entry.integer("group", -1, n_groups - 1)): entry
            for entry in state.children("witnesses")
        }
        return cls(
            {key: Witness.restore(entry, n_classes) for key, entry in entries.items()},
            {key: entry.number("weight", 0, 1e3) for key, entry in entries.items()},
            state.number("trust", 0, 1e3),
            state.array("priors", float, (n_classes,), 0, 1),
        )


def train_fusion(
    template: Any,
    objects: Sequence[Observation],
    classes: np.ndarray,
    images: np.ndarray,
    priors: np.ndarray,
    report: Callable[[str, float], None],
) -> tuple[Fusion, np.ndarray]:
    """The fusion for objects of these (n,) classes in these (n,) images, and their held-out posteriors."""
    n_classes, folds = len(priors), _folds(classes, images)
    witnesses, evidence = {}, []
    keys = sorted({key for each in objects for key in each.views})
    for done, key in enumerate(keys):
        report("learning the classes", done / len(keys))
        having, rows = _rows(objects, key)
        if len(np.unique(classes[having])) > 1:
            evidence.append(np.zeros((len(objects), n_classes)))
            witnesses[key], evidence[-1][having] = Witness.train(
                template, rows, classes[having], folds[having], n_classes, key[0] in SPARSE_VIEWS
            )
    terms = np.array([*evidence, _votes(objects, n_classes)])

    # Each class counts by its prior. One that lies in a single fold was unknown when it was left out.
    testable = np.array([len(np.unique(folds[classes == index])) > 1 for index in range(n_classes)])
    importance = (testable * priors * len(classes) / np.maximum(np.bincount(classes, minlength=n_classes), 1))[classes]
    importance *= [1 if each.score else MISSED_WEIGHT for each in objects]
    labels, log_priors = np.array([each.label for each in objects]), np.log(np.maximum(priors, 1e-300))
    odds = (np.sum(labels == classes) + 1) / (np.sum((labels != classes) & (labels >= 0)) + 1) * max(n_classes - 1, 1)
    weights = _fit_weights(terms, classes, importance, log_priors, likely_trust=max(np.log(odds), 0))

    kept = {key: float(weight) for key, weight in zip(witnesses, weights[:-1], strict=True) if weight}
    fusion = Fusion({key: witnesses[key] for key in kept}, kept, float(weights[-1]), priors)
    return fusion, softmax(np.tensordot(weights, terms, 1) + log_priors, axis=1)


def _fit_weights(
    terms: np.ndarray, classes: np.ndarray, importance: np.ndarray, log_priors: np.ndarray, likely_trust: float
) -> np.ndarray:
    """The most probable weights, none negative, of (m, n, n_classes) terms of which the last is the detector's."""
    from scipy.optimize import minimize

    truth = np.eye(len(log_priors))[classes]
    # A view's skill is the share of the priors' log loss that it removes, at the best of a few weights.
    alone = [
        -(log_softmax(weight * terms + log_priors, axis=2) * truth).sum(axis=2) @ importance for weight in (0, 0.5, 1)
    ]
    skills = 1 - np.min(alone, axis=0) / np.maximum(alone[0], 1e-9) if importance.any() else np.ones(len(terms))
    likely, spreads = LIKELY_WEIGHT * skills**2, WEIGHT_SPREAD * np.sqrt(skills) + 1e-3
    likely[-1], spreads[-1] = likely_trust * terms[-1].any(), TRUST_SPREAD

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs, deviations = (
            log_softmax(np.tensordot(weights, terms, 1) + log_priors, axis=1),
            (weights - likely) / spreads,
        )
        gradient = np.tensordot(terms, (np.exp(logs) - truth) * importance[:, None]) + deviations / spreads
        return -importance @ (logs * truth).sum(axis=1) + deviations @ deviations / 2, gradient

    weights = minimize(loss, likely, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(terms)).x
    bounds = [(0, None if weight >= LEAST_WEIGHT else 0) for weight in weights]
    return minimize(loss, weights * (weights >= LEAST_WEIGHT), jac=True, method="L-BFGS-B", bounds=bounds).x


def _folds(classes: np.ndarray, images: np.ndarray) -> np.ndarray:
    """(n,) folds that keep an image's objects together, since they share its light, and that spread each class."""
    groups = np.unique(images, return_inverse=True)[1]
    if np.median([len(np.unique(groups[classes == index])) for index in np.unique(classes)]) < FOLDS - 1:
        groups = np.arange(len(classes))  # too few images to spare any
    rarity = np.argsort(np.argsort(np.bincount(classes), kind="stable"))
    rarest = np.full(groups.max() + 1, len(rarity))
    np.minimum.at(rarest, groups, rarity[classes])
    return np.argsort(np.argsort(rarest, kind="stable"))[groups] % FOLDS


def _rows(objects: Sequence[Observation], key: Key) -> tuple[np.ndarray, np.ndarray]:
    """Which objects have a view, and its features for those."""
    having = [index for index, each in enumerate(objects) if key in each.views]
    return np.array(having, int), np.array([objects[index].views[key] for index in having], float)


def _votes(objects: Sequence[Observation], n_classes: int) -> np.ndarray:
    votes = np.zeros((len(objects), n_classes))
    for row, each in zip(votes, objects, strict=True):
        if each.label >= 0:
            row[each.label] = each.score
    return votes
