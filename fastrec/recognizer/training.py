"""The recognizer's own steps of training: choosing its detector, and observing objects as it will meet them."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from fastrec.core.detections import Detections
from fastrec.core.images import ImageLike, as_pixels
from fastrec.core.limits import MAX_CLASSES
from fastrec.core.threads import chunks, parallel_map
from fastrec.detection.detector import HoughForestDetector
from fastrec.metrics.detection import average_precision, match_detections
from fastrec.recognizer.fusion import Observation, keyed
from fastrec.recognizer.landmark_groups import LandmarkGroup
from fastrec.recognizer.views import BOX_VIEWS, LANDMARK_VIEWS, UPRIGHT_VIEWS, box_views

# A detector that gets more labels wrong than this is compared with one that takes all classes for one.
CONFUSED = 0.1
# The degrees of rotation beyond which an object's box no longer says which way is up.
UPRIGHT = 30
# The objects of one class that the witnesses learn from.
MAX_EXAMPLES = 400
IMAGES_AT_ONCE = 16


def train_detector(
    template: HoughForestDetector,
    images: Sequence[ImageLike],
    objects: list[Detections],
    ignore: list[np.ndarray],
    report: Callable[[str, float], None],
) -> tuple[HoughForestDetector, bool]:
    """A fitted detector, and whether an object and its mirror image are of one class.

    Classes that look alike split a detector's score between them, and are each other's hardest background, so their
    objects go unfound. Then one that knows no classes does better, and the witnesses alone tell them apart.
    """
    unlabelled = [Detections(found.boxes) for found in objects]

    def fit(truth: list[Detections], start: float, end: float) -> tuple[HoughForestDetector, list[Any]]:
        with warnings.catch_warnings(record=True) as complaints:  # only the chosen detector's concern the user
            warnings.simplefilter("always")
            fitted = clone(template).fit(images, truth, ignore=ignore, progress=within(report, start, end))
        return fitted, complaints

    def finding(detector: HoughForestDetector) -> float:
        found = [Detections(each.boxes, each.scores) for each in detector.held_out_]
        return average_precision(unlabelled, found, ignore=ignore)

    too_many = len(np.unique(np.concatenate([found.labels for found in objects if len(found)]))) > MAX_CLASSES
    detector, complaints = fit(unlabelled if too_many else objects, 0, 0.8)
    mirror = detector.mirror_
    if len(detector.classes_) > 1 and _share_mislabelled(objects, detector.held_out_) > CONFUSED:
        rival, objections = fit(unlabelled, 0.8, 1)
        if finding(rival) + rival.recall_ > finding(detector) + detector.recall_:
            detector, complaints = rival, objections
    for complaint in complaints:
        warnings.warn(complaint.message, stacklevel=4)
    return detector, mirror


def observe(
    images: Sequence[ImageLike],
    objects: list[Detections],
    held_out: list[Detections],
    groups: list[LandmarkGroup],
    detector: HoughForestDetector,
    mirror: bool,
    report: Callable[[str, float], None],
) -> tuple[list[Observation], np.ndarray, np.ndarray]:
    """Observations of the training objects, with their classes and their images. All labels are class indices.

    Each is seen in the box that the detector gave it while it was held out, if any, so with a real box's faults.
    """
    wanted = [name for name in BOX_VIEWS if detector.rotation <= UPRIGHT or name not in UPRIGHT_VIEWS]
    examples = _choose_examples(objects)
    homes = {index: home for home, group in enumerate(groups) if len(group.classes) > 1 for index in group.classes}

    def observe_image(image: int) -> list[Observation]:
        pixels, truth, found = as_pixels(images[image], image), objects[image], held_out[image]
        random, partners, seen = np.random.default_rng(image), _partners(truth, found), []
        for row in examples[image]:
            hit = found[partners[row]] if partners[row] >= 0 else Detections(truth.boxes[row, None], [0], [-1])
            views = keyed(box_views(pixels, hit.boxes[0], wanted, mirror))
            if (home := homes.get(truth.labels[row])) is not None:
                matcher = groups[home].matcher
                # The matcher has seen this object. Noise stands for the little more by which it errs on a new one.
                points = matcher.match(pixels, hit.boxes[0]).points
                points = points + random.normal(size=points.shape) * np.nanmedian(matcher.cv_errors_) / 4
                views |= keyed(groups[home].frame.views(pixels, points, LANDMARK_VIEWS), home)
            seen.append(Observation(views, int(hit.labels[0]), float(hit.scores[0])))
        return seen

    used = [image for image, rows in enumerate(examples) if len(rows)]
    observations = []
    for part in chunks(len(used), IMAGES_AT_ONCE):
        report("describing objects", part.start / len(used))
        observations += [each for seen in parallel_map(observe_image, used[part], detector.n_jobs) for each in seen]
    classes = np.concatenate([objects[image].labels[examples[image]] for image in used])
    return observations, classes, np.repeat(used, [len(examples[image]) for image in used])


def within(report: Callable[[str, float], None], start: float, end: float) -> Callable[[str, float], None]:
    """`report`, for a step that takes the whole from `start` to `end`."""
    return lambda stage, done: None if stage == "done" else report(stage, start + (end - start) * done)


def _choose_examples(objects: list[Detections]) -> list[np.ndarray]:
    """Each image's rows: of a large class only some, evenly spread."""
    classes = np.concatenate([found.labels for found in objects])
    chosen = np.zeros(len(classes), bool)
    for index in np.unique(classes):
        own = np.flatnonzero(classes == index)
        chosen[own[np.linspace(0, len(own) - 1, min(len(own), MAX_EXAMPLES)).astype(int)]] = True
    return [np.flatnonzero(part) for part in np.split(chosen, np.cumsum([len(found) for found in objects])[:-1])]


def _partners(truth: Detections, found: Detections) -> np.ndarray:
    """For each object, the row of the best detection on it, whatever its label, or -1."""
    hits = match_detections(Detections(truth.boxes), Detections(found.boxes, found.scores))
    partners = np.full(len(truth), -1)
    partners[hits[hits >= 0]] = np.flatnonzero(hits >= 0)
    return partners


def _share_mislabelled(objects: list[Detections], held_out: list[Detections]) -> float:
    wrong = []
    for truth, found in zip(objects, held_out, strict=True):
        partners = _partners(truth, found)
        wrong += [found.labels[row] != label for row, label in zip(partners, truth.labels, strict=True) if row >= 0]
    return float(np.mean(wrong)) if wrong else 1.0
