"""ObjectRecognizer: the estimator."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from fastrec.classification.arguments import as_priors
from fastrec.classification.bayes import BayesClassifier
from fastrec.classification.decision import Policy
from fastrec.core.annotations import as_objects
from fastrec.core.blas import serial_blas
from fastrec.core.boxes import areas
from fastrec.core.detections import Detections
from fastrec.core.images import ImageLike, as_image_list, as_pixels, image_name
from fastrec.core.limits import MAX_LANDMARKS
from fastrec.core.match import Match
from fastrec.core.model_file import Saveable
from fastrec.core.state import State
from fastrec.core.threads import parallel_map
from fastrec.detection.detector import HoughForestDetector
from fastrec.landmarks.matcher import LandmarkMatcher
from fastrec.recognizer.fusion import Fusion, Observation, keyed, train_fusion
from fastrec.recognizer.landmark_groups import LandmarkGroup, as_object_shapes, train_groups, widen
from fastrec.recognizer.training import observe, train_detector, within
from fastrec.recognizer.views import box_views

# An image is a suspect if one of its objects, left out, is given to another class with this probability.
SURE = 0.99


class ObjectRecognizer(Saveable, BaseEstimator):
    """Finds every object in a scene, places its landmarks, and gives the posterior of its class.

    Parameters
    ----------
    detector : HoughForestDetector, optional
        Its `n_jobs` is also the recognizer's.
    matcher : LandmarkMatcher, optional
        By default one with the detector's `random_state`, `n_jobs` and `rotation`.
    classifier : BayesClassifier, optional
        A copy is trained on each view of the objects. Its priors, costs and reject option apply to the joint
        posterior. Any classifier with `predict_proba` will do, but only this kind can be saved.

    Attributes
    ----------
    classes_ : (n_classes,) the labels, sorted.
    detector_ : the fitted detector. It knows a single class, 0, if the classes look too alike for it.
    matchers_ : a fitted matcher for each group of classes with like landmarks, the largest first.
    matcher_ : the first of them, or None.
    n_landmarks_, landmark_names_ : the points in each match; the names are None if none were given.
    classifiers_ : the fitted classifier of each view that is in use.
    view_weights_ : how much each of those counts, and the detector's own label.
    accuracy_ : the share of training objects given the right class while they were left out.
    suspects_ : for training images that look mislabelled, their index and the reason.
    """

    def __init__(self, detector: Any = None, matcher: Any = None, classifier: Any = None) -> None:
        self.detector = detector
        self.matcher = matcher
        self.classifier = classifier

    @serial_blas()
    def fit(
        self,
        images: Sequence[ImageLike],
        boxes: Sequence[Any],
        labels: Sequence[Any] | None = None,
        landmarks: Any = None,
        ignore: Sequence[Any] | None = None,
        names: Sequence[str] | None = None,
        progress: Callable[[str, float], None] | None = None,
    ) -> Self:
        """Learn from `boxes`, `labels` and `ignore`, as the detector takes them, and from any `landmarks`.

        `landmarks` has for each image an (n, k, 2) array, a row for each box, with NaN where missing. Where classes
        differ in k, give a list with each object's (k, 2) points, or None. `names` has one for each landmark.
        `progress(stage, fraction)` is called now and then.
        """
        detector, matcher, classifier = self._templates()
        images, report = as_image_list(images), progress or (lambda *_: None)
        titles = [image_name(image, index) for index, image in enumerate(images)]
        objects, ignored = as_objects(boxes, labels, ignore, titles)
        shapes = as_object_shapes(landmarks, objects, titles)
        solid = [areas(found.boxes) > 0 for found in objects]  # the detector warns of the others
        if not any(rows.any() for rows in solid):
            raise ValueError(f"there are no objects to learn from: none of the {len(images)} images has a box")
        every_label = np.concatenate(
            [found.labels[rows] for found, rows in zip(objects, solid, strict=True) if rows.any()]
        )
        classes, counts = np.unique(every_label, return_counts=True)
        indexed = [_with_indices(found[rows], classes) for found, rows in zip(objects, solid, strict=True)]
        shapes = [points[rows] for points, rows in zip(shapes, solid, strict=True)]
        k = shapes[0].shape[1]
        if names is not None and k and (isinstance(names, str) or len(names) != k):
            raise ValueError(f"names must be a list with one name for each of the {k} landmarks")
        priors = as_priors(getattr(classifier, "priors", None), counts)
        Policy.of(classifier, classes)  # bad costs are refused before the long work

        middle = 0.5 if k else 0.85
        detector, mirror = train_detector(detector, images, objects, ignored, within(report, 0, middle))
        groups = train_groups(matcher, images, indexed, shapes, names, within(report, middle, 0.85))
        fusion, accuracy, doubts = Fusion({}, {}, 0, priors), 1.0, {}
        if len(classes) > 1:
            held_out = [_with_indices(found, classes, len(detector.classes_) > 1) for found in detector.held_out_]
            observing, weighing = (within(report, *span) for span in ((0.85, 0.95), (0.95, 1)))
            seen, truth, owners = observe(images, indexed, held_out, groups, detector, mirror, observing)
            fusion, posteriors = train_fusion(_as_witness(classifier), seen, truth, owners, priors, weighing)
            accuracy = float(
                np.average(posteriors.argmax(axis=1) == truth, weights=(counts / np.bincount(truth))[truth])
            )
            doubts = _doubts(posteriors, truth, owners, classes)
        report("done", 1.0)

        self.classes_, self.detector_, self.accuracy_ = classes, detector, accuracy
        self.n_landmarks_ = k if groups else 0
        self.landmark_names_ = tuple(map(str, names)) if names is not None and groups else None
        self._groups, self._fusion, self._mirror = groups, fusion, mirror
        reasons = [detector.suspects_, *(group.matcher.suspects_ for group in groups), doubts]
        self.suspects_ = {
            image: "; ".join(part[image] for part in reasons if image in part)
            for image in sorted(set().union(*reasons))
        }
        return self

    @serial_blas()
    def recognize(self, image: ImageLike, min_score: float = 0.5) -> Detections:
        """The objects whose probability is at least `min_score`, best first, with `matches` and `probabilities`.

        A label is the decision of least expected cost. `matches` is None if no landmarks were learnt.
        """
        check_is_fitted(self)
        return self._recognize(as_pixels(image), min_score)

    @serial_blas()
    def predict(self, images: Sequence[ImageLike], min_score: float = 0.5) -> list[Detections]:
        """`recognize` on each image."""
        check_is_fitted(self)
        entries, n_jobs = enumerate(as_image_list(images)), self.detector_.n_jobs
        return parallel_map(lambda entry: self._recognize(as_pixels(entry[1], entry[0]), min_score), entries, n_jobs)

    # The same measure of the same kind of answer. A rejected object counts as missed.
    score = HoughForestDetector.score

    @property
    def matchers_(self) -> list[LandmarkMatcher]:
        return [group.matcher for group in self._groups]

    @property
    def matcher_(self) -> LandmarkMatcher | None:
        return self._groups[0].matcher if self._groups else None

    @property
    def classifiers_(self) -> dict[str, Any]:
        return {_view_name(*key): witness.classifier for key, witness in self._fusion.witnesses.items()}

    @property
    def view_weights_(self) -> dict[str, float]:
        weights = {_view_name(*key): weight for key, weight in self._fusion.weights.items()}
        return weights | {"detector": self._fusion.trust}

    def _recognize(self, pixels: np.ndarray, min_score: float) -> Detections:
        """Find the objects, guess each one's class from its box, place that class's landmarks, and judge again."""
        found, fusion, n_jobs = self.detector_.detect(pixels, min_score), self._fusion, self.detector_.n_jobs
        votes = _with_indices(found, self.classes_, len(self.detector_.classes_) > 1).labels
        seen = [
            Observation(keyed(box_views(pixels, box, fusion.wanted(), self._mirror)), vote, score)
            for box, vote, score in zip(found.boxes, votes, found.scores, strict=True)
        ]
        homes = np.full(len(self.classes_), -1)
        for home, group in enumerate(self._groups):
            homes[group.classes] = home

        def place(row: int, home: int) -> Match:
            if home < 0:
                return widen(None, homes[:0], self.n_landmarks_, self.landmark_names_)
            group = self._groups[home]
            match = group.matcher.match(pixels, found.boxes[row])
            seen[row].views.update(keyed(group.frame.views(pixels, match.points, fusion.wanted(home)), home))
            return widen(match, group.columns, self.n_landmarks_, self.landmark_names_)

        matches = None
        if self._groups:
            guessed = homes[fusion.posteriors(seen).argmax(axis=1)] if np.ptp(homes) else homes[:1].repeat(len(seen))
            matches = parallel_map(lambda entry: place(*entry), enumerate(guessed), n_jobs)
        posteriors = fusion.posteriors(seen)
        decided, labels = Policy.of(self.classifier, self.classes_).decide(posteriors)
        if matches:
            for row in np.flatnonzero(homes[decided] != guessed).tolist():
                matches[row] = place(row, homes[decided[row]])
        return Detections(found.boxes, found.scores, labels, matches, posteriors)

    def _templates(self) -> tuple[HoughForestDetector, LandmarkMatcher, Any]:
        for name, kind in (("detector", HoughForestDetector), ("matcher", LandmarkMatcher)):
            if not isinstance(getattr(self, name), kind | None):
                raise TypeError(f"{name} must be a {kind.__name__} or None, not {getattr(self, name)!r}")
        classifier = BayesClassifier() if self.classifier is None else self.classifier
        if not hasattr(classifier, "predict_proba"):
            raise TypeError(f"classifier must have predict_proba, which {classifier!r} lacks")
        if isinstance(classifier, BayesClassifier):
            classifier._validate_params()
            if not isinstance(classifier.covariance, str):
                raise ValueError("the recognizer makes its own features, so their covariance cannot be known")
        detector = self.detector or HoughForestDetector()
        matcher = self.matcher or LandmarkMatcher(detector.random_state, detector.n_jobs, detector.rotation or "auto")
        return detector, matcher, classifier

    def _get_state(self) -> dict[str, Any]:
        return {
            "classes": self.classes_.tolist(),
            "detector": self.detector_,
            "groups": [group.state() for group in self._groups],
            "fusion": self._fusion.state(),
            "mirror": bool(self._mirror),
            "n_landmarks": self.n_landmarks_,
            "names": self.landmark_names_,
            "accuracy": self.accuracy_,
            "suspects": [{"image": image, "reason": reason} for image, reason in self.suspects_.items()],
        }

    def _set_state(self, state: State) -> None:
        self._templates()
        self.classes_, self.detector_ = state.labels("classes"), state.value("detector", HoughForestDetector)
        known, n_classes = self.detector_.classes_.tolist(), len(self.classes_)
        state.require(len(known) == 1 or known == self.classes_.tolist(), "the detector has other classes")
        state.require(self.classes_.tolist() == sorted(self.classes_.tolist()), "the classes are not in order")
        k = self.n_landmarks_ = state.integer("n_landmarks", 0, MAX_LANDMARKS)
        self._groups = [LandmarkGroup.restore(entry, n_classes, k) for entry in state.children("groups")]
        self._fusion = Fusion.restore(state.child("fusion"), n_classes, len(self._groups))
        self._mirror, self.accuracy_ = state.value("mirror", bool), state.number("accuracy", 0, 1)
        self.landmark_names_ = tuple(map(str, state.value("names", list))) if state.has("names") else None
        state.require(self.landmark_names_ is None or len(self.landmark_names_) == k, f"names must be {k} strings")
        self.suspects_ = {each.value("image", int): each.value("reason", str) for each in state.children("suspects")}


def _with_indices(found: Detections, classes: np.ndarray, labelled: bool = True) -> Detections:
    """With indices into `classes` for labels, or -1 for those of a detector that knows no classes."""
    indices = np.searchsorted(classes, found.labels.astype(classes.dtype)) if labelled else np.full(len(found), -1)
    return Detections(found.boxes, found.scores, indices)


def _as_witness(classifier: Any) -> Any:
    """A witness gives likelihoods. Priors and costs are for the joint posterior alone."""
    if not isinstance(classifier, BayesClassifier):
        return classifier
    return clone(classifier).set_params(priors=None, cost=None, reject_cost=None, reject_label=None, n_jobs=1)


def _doubts(posteriors: np.ndarray, truth: np.ndarray, owners: np.ndarray, classes: np.ndarray) -> dict[int, str]:
    likeliest, labels = posteriors.argmax(axis=1), classes.tolist()
    return {
        int(owners[row]): f"an object labelled {labels[truth[row]]!r} looks like {labels[likeliest[row]]!r}"
        for row in np.flatnonzero(
            (likeliest != truth) & (posteriors.max(axis=1) > SURE) & (np.bincount(truth)[truth] > 1)
        )
    }


def _view_name(name: str, group: int) -> str:
    return f"{name} {group + 1}" if group > 0 else name
