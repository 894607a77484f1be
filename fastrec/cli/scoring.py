"""Results against the truth, as the facts that `evaluate` and `demo` print."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastrec import metrics
from fastrec.cli.results import above
from fastrec.cli.terminal import Facts, Pixels, Share
from fastrec.core.detections import Detections
from fastrec.core.match import Match
from fastrec.metrics.detection import FALSE

# Boxes that score less add nothing that matters to a precision-recall curve.
LOWEST_SCORE = 0.01
# The squared Mahalanobis distance that holds 90% of a 2-D Gaussian: -2 log(0.1).
ELLIPSE_90 = 4.605170186


def mistakes(truth: Detections, found: Detections, iou: float, ignore: Any) -> tuple[int, int]:
    """The numbers of missed and of false objects in one image."""
    matched = metrics.match_detections(truth, found, iou, ignore)
    return len(truth) - int((matched >= 0).sum()), int((matched == FALSE).sum())


def box_facts(
    truth: Sequence[Detections], found: Sequence[Detections], ignore: Sequence[Any], min_score: float, iou: float
) -> Facts:
    """`found` reaches below `min_score`, for the average precision; precision and recall are at `min_score`."""
    images = zip(truth, found, ignore, strict=True)
    counts = [mistakes(real, above(answer, min_score), iou, ignored) for real, answer, ignored in images]
    missed, false = np.sum(counts, axis=0).tolist()
    hits = sum(map(len, truth)) - missed
    labels = sorted({label for objects in truth for label in objects.labels.tolist()})
    by_class = {label: Share(metrics.average_precision(truth, found, label, iou, ignore)) for label in labels}
    return {
        "average_precision": Share(np.mean(list(by_class.values()))),
        "average_precision_by_class": by_class if len(by_class) > 1 else None,
        "precision": Share(hits / (hits + false) if hits + false else np.nan),
        "recall": Share(hits / (hits + missed)),
        "missed": missed,
        "false": false,
    }


def pair_up(truth: Detections, found: Detections, iou: float) -> tuple[np.ndarray, Detections]:
    """The rows of the true objects that were found, under whatever class, and what was found for each."""
    matched = metrics.match_detections(Detections(truth.boxes), Detections(found.boxes, found.scores), iou)
    return matched[matched >= 0], found[matched >= 0]


def class_accuracy(truth: Sequence[Detections], pairs: Sequence[tuple[np.ndarray, Detections]]) -> Share:
    right = [real.labels[rows] == found.labels for real, (rows, found) in zip(truth, pairs, strict=True) if len(rows)]
    return Share(np.concatenate(right).mean() if right else np.nan)


def measure(shapes: Sequence[np.ndarray], matches: Sequence[Sequence[Match]]) -> metrics.LandmarkErrors | None:
    """Each image has (n, k, 2) true shapes and a match for each. None if there is nothing to compare.

    A landmark that the decided class does not have is left out: that mistake counts in the class accuracy.
    """
    placed = [np.reshape([m.points for m in own], true.shape) for true, own in zip(shapes, matches, strict=True)]
    shared = [np.where(np.isnan(points), np.nan, true) for true, points in zip(shapes, placed, strict=True)]
    return metrics.landmark_errors(shared, placed) if any(np.isfinite(entry).any() for entry in shared) else None


def landmark_facts(shapes: Sequence[np.ndarray], matches: Sequence[Sequence[Match]]) -> Facts:
    errors = measure(shapes, matches)
    if errors is None:
        return {"mean_error": Pixels(np.nan)}
    every = [match for entry in matches for match in entry]
    offsets = np.concatenate([entry for entry in shapes if len(entry)]) - [match.points for match in every]
    precisions = np.linalg.pinv([match.covariances for match in every], hermitian=True)
    squares = np.einsum("nki,nkij,nkj->nk", offsets, precisions, offsets)
    return {
        "mean_error": Pixels(errors.mean),
        "median_error": Pixels(np.nanmedian(errors.distances)),
        "largest_error": Pixels(np.nanmax(errors.distances)),
        "within_their_ellipse": Share(np.mean(squares[~np.isnan(squares)] <= ELLIPSE_90)),
    }
