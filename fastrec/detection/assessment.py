"""The detector's own estimate of how good it is, from its held-out detections."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammainc

from fastrec.core.boxes import sizes
from fastrec.core.detections import Detections
from fastrec.detection.held_out import Outcome
from fastrec.detection.samples import Objects
from fastrec.detection.scenes import Scene
from fastrec.metrics.detection import average_precision

POOR = 0.6
"""A held-out precision or recall under this earns a warning."""
FEW_OBJECTS = 10
TINY_SIZE = 14
# An unmatched detection this sure is more likely an object that nobody labelled.
SURE = 0.9
# An image is a suspect if chance would give it so many faults less often than this.
SURPRISING = 0.03


@dataclass(frozen=True)
class Assessment:
    precision: float
    recall: float
    average_precision: float
    image_errors: np.ndarray
    suspects: dict[int, str]
    found: list[Detections]
    """For each image, what was found in it while it was held out."""
    untested: np.ndarray
    """Classes with too few examples to hold any out."""
    trouble: str | None
    """The likely reason, if the model is poor."""


def assess(
    scenes: Sequence[Scene], outcomes: Sequence[Outcome], objects: Objects, n_images: int, n_classes: int
) -> Assessment:
    counts = np.zeros((n_images, 5))  # objects, hits, false detections, sure false detections, objects never proposed
    for scene, each in zip(scenes, outcomes, strict=True):
        hit, scores, n = each.matches >= 0, each.found.scores, len(scene.own)
        false = scores[~hit]
        counts[scene.image] += (
            n,
            (scores[hit] >= 0.5).sum(),
            (false >= 0.5).sum(),
            (false >= SURE).sum(),
            n - (scores[hit] > 0.05).sum(),
        )
    n_objects, n_hits, n_false = counts[:, :3].sum(axis=0)
    precision, recall = n_hits / max(n_hits + n_false, 1), n_hits / max(n_objects, 1)
    errors = np.full(n_images, np.nan)
    seen = [scene.image for scene in scenes]
    errors[seen] = (counts[:, 0] - counts[:, 1] + counts[:, 2])[seen]
    truth = [Detections(scene.boxes[scene.own], labels=scene.classes[scene.own]) for scene in scenes]
    mean_precision = average_precision(truth, [each.found for each in outcomes]) if n_objects else 0.0

    suspects = {}
    if min(precision, recall) >= POOR:  # a poor model would accuse every image
        # An image stands out if it has far more of these faults than its number of objects would explain.
        faults = counts[:, 3:].sum(axis=1)
        expected = (counts[:, 0] + 1) * np.minimum(faults, 1).sum() / (counts[:, 0] + 1)[seen].sum()
        surprise = np.where(faults > 0, gammainc(np.maximum(faults, 1), expected), 1)  # the Poisson tail
        for image in np.argsort(surprise, kind="stable")[: (surprise < SURPRISING).sum()].tolist():
            unlabelled, unlike = counts[image, 3:].astype(int)
            reasons = [f"{unlabelled} likely object(s) have no box"] * bool(unlabelled)
            suspects[image] = "; ".join(reasons + [f"{unlike} box(es) look unlike the others"] * bool(unlike))
    pieces: list[list[tuple[np.ndarray, ...]]] = [
        [(np.empty((0, 4)), np.empty(0), np.empty(0, int))] for _ in range(n_images)
    ]
    for scene, each in zip(scenes, outcomes, strict=True):
        pieces[scene.image].append((each.found.boxes + scene.origin, each.found.scores, each.found.labels))
    found = [Detections(*map(np.concatenate, zip(*own, strict=True))) for own in pieces]
    found = [each[np.argsort(-each.scores, kind="stable")] for each in found]
    untested = np.setdiff1d(np.arange(n_classes), objects.classes[objects.folds >= 0])
    trouble = _likely_reason(objects, n_classes, precision, recall) if min(precision, recall) < POOR else None
    return Assessment(float(precision), float(recall), mean_precision, errors, suspects, found, untested, trouble)


def _likely_reason(objects: Objects, n_classes: int, precision: float, recall: float) -> str:
    if np.bincount(objects.classes, minlength=n_classes).min() < FEW_OBJECTS:
        return f"a class has under {FEW_OBJECTS} examples; label more"
    if np.median(sizes(objects.boxes)) < TINY_SIZE:
        return f"the objects are under {TINY_SIZE} pixels across; use larger images"
    if precision < recall:
        return "the images may hold objects that have no box; label them or pass them as `ignore`"
    return (
        "the objects vary more than the examples cover, or the boxes are misplaced; if they turn, set `rotation`, "
        "and otherwise check the boxes and label more"
    )
