"""What the detector does on scenes that it has not seen: the basis of its thresholds, its scores and its report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from fastrec.core.boxes import centres, iou, sizes
from fastrec.core.detections import Detections
from fastrec.detection.calibration import LEAST_SIZE_SPREAD, PRIOR_BIAS, PRIOR_WEIGHTS, Calibration, fit_weights
from fastrec.detection.geometry import Geometry
from fastrec.detection.hypotheses import Hypotheses
from fastrec.detection.model import LEAST_FLOOR, Model
from fastrec.detection.samples import Objects
from fastrec.detection.scenes import Scene
from fastrec.metrics.detection import FALSE, IGNORED, match_detections

FIRST_FLOOR = 0.004
"""Peaks this high are followed up while the real floors are not yet known."""
# A floor lies at least this far below the peaks of all but the faintest true objects.
FAINTEST_SHARE, FLOOR_MARGIN = 0.05, 0.7
# New images may be harder, so it goes lower still, to this share of the usual peak,
LOWEST_SHARE = 0.08
# as long as that leaves no more hypotheses than this in an object's area of the finest level.
MAX_DENSITY = 0.12
LOWEST_MERIT = -7.0


@dataclass(frozen=True)
class Outcome:
    """The detections in one held-out scene."""

    found: Detections
    evidence: np.ndarray
    matches: np.ndarray
    """Each one's object, or FALSE."""


def true_peaks(
    scenes: Sequence[Scene], proposals: Sequence[Hypotheses], n_classes: int
) -> tuple[list[np.ndarray], np.ndarray]:
    """For each class, the heights of the best hypotheses on its objects, and the objects' size over theirs."""
    found = [np.empty((0, 3))]
    for scene, hypotheses in zip(scenes, proposals, strict=True):
        boxes, classes = scene.boxes[scene.own], scene.classes[scene.own]
        if len(hypotheses) and len(boxes):
            heights = (
                (iou(boxes, hypotheses.boxes) > 0.4) * (classes[:, None] == hypotheses.classes) * hypotheses.heights
            )
            growth = np.log(sizes(boxes) / sizes(hypotheses.boxes)[heights.argmax(axis=1)])
            found.append(np.column_stack([classes, heights.max(axis=1), growth])[heights.any(axis=1)])
    label, height, log_growth = np.concatenate(found).T
    fallback = height if len(height) else np.array([4 * FIRST_FLOOR])
    heights_by_class = [height[label == c] if c in label else fallback for c in range(n_classes)]
    return heights_by_class, np.exp([log_growth[label == c].sum() / ((label == c).sum() + 2) for c in range(n_classes)])


def choose_floors(
    scenes: Sequence[Scene], proposals: Sequence[Hypotheses], heights: list[np.ndarray], geometry: Geometry
) -> np.ndarray:
    """For each class, the least height of a peak that is worth following up."""
    area = sum(scene.pyramid.width * scene.pyramid.height for scene in scenes)
    found, classes = (np.concatenate([getattr(each, name) for each in proposals]) for name in ("heights", "classes"))
    floors = []
    for c, own in enumerate(heights):
        allowed = int(MAX_DENSITY * area / geometry.ranges[c, 0] ** 2) + len(own)
        affordable = np.sort(found[classes == c])[::-1][allowed : allowed + 1].max(initial=FIRST_FLOOR)
        needed = FLOOR_MARGIN * np.quantile(own, FAINTEST_SHARE)
        floors.append(min(needed, max(affordable, LOWEST_SHARE * np.median(own))))
    return np.maximum(floors, LEAST_FLOOR)


def first_calibration(objects: Objects, heights: list[np.ndarray], framed: np.ndarray) -> Calibration:
    typical = np.zeros((len(heights), 3))
    for c, own in enumerate(heights):
        log_sizes = np.log(sizes(objects.boxes[objects.classes == c]))
        precision = 0 if framed[c] else max(log_sizes.std(), LEAST_SIZE_SPREAD) ** -2
        typical[c] = np.log(np.median(own)), log_sizes.mean(), precision
    return Calibration(typical, PRIOR_WEIGHTS, np.full(len(heights), PRIOR_BIAS))


def outcome(model: Model, scene: Scene, hypotheses: Hypotheses) -> Outcome:
    chosen = model.infer(hypotheses, LOWEST_MERIT)
    accepted = hypotheses[chosen.rows]
    found = Detections(accepted.boxes, expit(chosen.merits), accepted.classes)
    matches = match_detections(Detections(scene.boxes, labels=scene.classes), found, 0.5, scene.ignore)
    # A hit counts in the piece that holds its object, and a false detection in the piece where it lies.
    counted = np.where(matches == FALSE, scene.holds(centres(found.boxes)), np.isin(matches, scene.own))
    counted &= matches != IGNORED
    evidence = np.column_stack(
        [model.calibration.evidence(accepted), np.log(np.maximum(chosen.shares, 1e-3)), -chosen.overlaps]
    )
    return Outcome(found[counted], evidence[counted], matches[counted])


def calibrate(
    model: Model, scenes: Sequence[Scene], proposals: Sequence[Hypotheses], share_voters: bool
) -> tuple[Model, list[Outcome]]:
    """Fit the potentials. They decide which hypotheses are accepted, and are fitted on those, so this goes round twice."""
    used = np.array([True, model.verifier is not None, True, share_voters, share_voters])
    weights, biases = PRIOR_WEIGHTS, model.calibration.biases * used[1]
    for refits_left in (2, 1, 0):
        model = replace(model, calibration=replace(model.calibration, weights=weights * used, biases=biases))
        outcomes = [outcome(model, scene, hypotheses) for scene, hypotheses in zip(scenes, proposals, strict=True)]
        if refits_left:
            weights, biases = fit_weights(
                np.concatenate([each.evidence for each in outcomes]) * used,
                np.concatenate([each.found.labels for each in outcomes]),
                np.concatenate([each.matches >= 0 for each in outcomes]),
                len(biases),
            )
    return model, outcomes
