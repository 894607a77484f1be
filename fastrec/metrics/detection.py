"""Precision and recall of detections, matched to the truth by COCO's rules.

Throughout, `truth` and `found` have a Detections for each image (`truth` may have plain (n, 4) boxes, of class 0),
`iou` is the overlap that counts as a hit, and `ignore` has each image's boxes that are neither object nor background.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastrec.core import boxes as geometry
from fastrec.core.annotations import as_objects
from fastrec.core.detections import Detections
from fastrec.core.threads import chunks

FALSE, IGNORED = -1, -2
COCO_RECALLS = np.linspace(0, 1, 101)
# Overlaps are worked out for this many pairs at a time, so a crowded scene needs little memory.
PAIRS_AT_ONCE = 2**18


class _Ranking(NamedTuple):
    """The detections of all images that are not ignored, best first, and the labels of all true objects."""

    scores: np.ndarray
    labels: np.ndarray
    hits: np.ndarray
    true_labels: np.ndarray

    def only(self, label: Any) -> "_Ranking":
        chosen, wanted = self.labels == label, self.true_labels == label
        if not wanted.any():
            known = np.unique(self.true_labels).tolist()
            raise ValueError(f"truth has no object labelled {label!r}, so recall is undefined; its labels are {known}")
        return _Ranking(self.scores[chosen], self.labels[chosen], self.hits[chosen], self.true_labels[wanted])

    def precision_recall(self) -> tuple[np.ndarray, np.ndarray]:
        n_hits = np.cumsum(self.hits)
        return n_hits / np.arange(1, len(n_hits) + 1), n_hits / len(self.true_labels)


def match_detections(truth: Detections, found: Detections, iou: float = 0.5, ignore: Any = None) -> np.ndarray:
    """For each detection in one image, the row of the true object that it hits, -1 if it is false, -2 if ignored.

    Best score first, each takes the free object of its own label that it overlaps most. One that takes none is
    ignored if the share `iou` of its area lies in an ignored box.
    """
    if not 0 < iou <= 1:
        raise ValueError(f"iou must be above 0 and at most 1, not {iou}")
    matched = np.full(len(found), FALSE)
    if ignore is not None and len(ignore):
        inside = geometry.intersection(found.boxes, np.asarray(ignore, float)).max(axis=1)
        matched[(inside > 0) & (inside >= iou * geometry.areas(found.boxes))] = IGNORED
    if not len(truth):
        return matched
    order = np.argsort(-found.scores, kind="stable")
    free = np.ones(len(truth), bool)
    for part in chunks(len(order), max(1, PAIRS_AT_ONCE // len(truth))):
        rows = order[part]
        overlaps = geometry.iou(found.boxes[rows], truth.boxes) * (found.labels[rows, None] == truth.labels)
        for row in np.flatnonzero(overlaps.max(axis=1) >= iou):
            available = overlaps[row] * free
            best = len(truth) - 1 - available[::-1].argmax()  # COCO gives a tie to the last
            if available[best] >= iou:
                matched[rows[row]], free[best] = best, False
    return matched


def precision_recall_curve(
    truth: Sequence[Any], found: Sequence[Detections], label: Any = None, iou: float = 0.5, ignore: Any = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Precision, recall and thresholds, each (m,): what keeping scores of at least each threshold gives.

    Thresholds fall, so recall rises. Without `label` all classes are pooled; a hit still needs the right label.
    """
    ranking = _rank(truth, found, label, iou, ignore)
    precision, recall = ranking.precision_recall()
    last_of_tie = np.diff(ranking.scores, append=-np.inf) != 0
    return precision[last_of_tie], recall[last_of_tie], ranking.scores[last_of_tie]


def average_precision(
    truth: Sequence[Any], found: Sequence[Detections], label: Any = None, iou: float = 0.5, ignore: Any = None
) -> float:
    """COCO's average precision: the mean, over 101 recalls, of the best precision at that recall or above.

    Without `label` it is the mean over the labels in `truth`. There is no cap on detections in an image.
    """
    ranking = _rank(truth, found, label, iou, ignore)
    values = []
    for each in np.unique(ranking.true_labels):
        precision, recall = ranking.only(each).precision_recall()
        envelope = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
        values.append(envelope[np.searchsorted(recall, COCO_RECALLS)].mean())
    return float(np.mean(values))


def recall_at_equal_error(
    truth: Sequence[Any], found: Sequence[Detections], label: Any = None, iou: float = 0.5, ignore: Any = None
) -> float:
    """Recall where it meets precision: the largest value that both reach at one threshold."""
    precision, recall, _ = precision_recall_curve(truth, found, label, iou, ignore)
    return float(np.minimum(precision, recall).max(initial=0))


def _rank(truth: Sequence[Any], found: Sequence[Detections], label: Any, iou: float, ignore: Any) -> _Ranking:
    if isinstance(found, Detections) or not all(isinstance(entry, Detections) for entry in found):
        raise TypeError("found must be a list with a Detections for each image")
    objects, ignored = as_objects(truth, None, ignore, [f"image {index}" for index in range(len(found))])
    if not any(objects):
        raise ValueError("truth has no objects, so recall is undefined")
    true_labels = np.concatenate([entry.labels for entry in objects if len(entry)])
    scores, labels, outcomes = [np.empty(0)], [true_labels[:0]], [np.empty(0, int)]
    for index, (real, answer, skipped) in enumerate(zip(objects, found, ignored, strict=True)):
        if not len(answer):
            continue
        if not (np.isfinite(answer.scores).all() and np.isfinite(answer.boxes).all()):
            raise ValueError(f"found has boxes or scores that are not finite in image {index}")
        if answer.labels.dtype != object and (answer.labels.dtype.kind == "U") != (true_labels.dtype.kind == "U"):
            raise ValueError(f"truth has labels like '{true_labels[0]}', but found has '{answer.labels[0]}'")
        scores.append(answer.scores)
        labels.append(answer.labels)
        outcomes.append(match_detections(real, answer, iou, skipped))
    score, outcome = np.concatenate(scores), np.concatenate(outcomes)
    order = np.argsort(-score, kind="stable")
    order = order[outcome[order] != IGNORED]
    ranking = _Ranking(score[order], np.concatenate(labels)[order], outcome[order] >= 0, true_labels)
    return ranking if label is None else ranking.only(label)
