"""The detector as users see it."""

import math
import warnings
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from fastrec.core.annotations import as_objects
from fastrec.core.blas import serial_blas
from fastrec.core.boxes import areas
from fastrec.core.detections import Detections
from fastrec.core.images import ImageLike, as_image_list, as_pixels, image_name
from fastrec.core.limits import MAX_CLASSES, MAX_IMAGE_SIDE
from fastrec.core.model_file import Saveable
from fastrec.core.state import State
from fastrec.core.threads import count_threads, parallel_map
from fastrec.detection import explanation
from fastrec.detection.geometry import SMALLEST_OBJECT
from fastrec.detection.model import Model
from fastrec.detection.scenes import TrainingSet
from fastrec.metrics.detection import average_precision

ESTIMATES = ("precision_", "recall_", "average_precision_")


class HoughForestDetector(Saveable, BaseEstimator):
    """Finds objects of the classes that it was shown, at any size, with a probability for each.

    Parameters
    ----------
    random_state : the seed of training. The same seed gives the same model at any `n_jobs`.
    n_jobs : threads; -1 is every core.
    rotation : how far objects may turn, in degrees either way. 180 means any heading.
    mirror : whether an object may appear flipped. "auto" is yes, unless that would merge two classes.
    min_size, max_size : the sizes to search, as the root of a box's area in pixels. They default to a range
        around the training boxes' sizes.
    inference : "map" gives each voter to one object at most; "ism" sums votes as if they were independent.
    second_look : whether a model of the whole window checks and corrects each hypothesis.

    Attributes
    ----------
    classes_ : (n_classes,) the labels, sorted.
    size_ranges_ : (n_classes, 2) the least and greatest size searched.
    mirror_ : whether mirror images count as the same class.
    precision_, recall_, average_precision_ : estimated on held-out training images, the first two at a score of 0.5.
    image_errors_ : (n_images,) missed plus false objects in each training image while it was held out, or NaN.
    suspects_ : for training images that look mislabelled, their index and the reason, worst first.
    held_out_ : for each training image, the Detections in it while it was held out. It is not saved.
    """

    def __init__(
        self,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        rotation: float = 0,
        mirror: bool | str = "auto",
        min_size: float | None = None,
        max_size: float | None = None,
        inference: str = "map",
        second_look: bool = True,
    ) -> None:
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.rotation = rotation
        self.mirror = mirror
        self.min_size = min_size
        self.max_size = max_size
        self.inference = inference
        self.second_look = second_look

    @serial_blas()
    def fit(
        self,
        images: Sequence[ImageLike],
        boxes: Sequence[Any],
        labels: Sequence[Any] | None = None,
        ignore: Sequence[Any] | None = None,
        progress: Callable[[str, float], None] | None = None,
    ) -> "HoughForestDetector":
        """Learn from whole scenes, from tight crops with separate background images, or from both.

        `boxes` has an (n, 4) array or a Detections for each image; an empty one marks background. `labels` has each
        image's n strings or integers. `ignore` has each image's boxes that are neither object nor background.
        `progress(stage, fraction)` is called now and then.
        """
        from fastrec.detection.training import Options, train  # brings in Numba

        self._check_parameters()
        classes, data = _training_set(images, boxes, labels, ignore)
        mirror = self.mirror if isinstance(self.mirror, str) else bool(self.mirror)
        limits = self.min_size, self.max_size
        options = Options(float(self.rotation), mirror, limits, self.inference == "map", bool(self.second_look))
        seed = self.random_state
        random = np.random.default_rng(
            seed if isinstance(seed, np.random.Generator) else check_random_state(seed).randint(2**31)
        )
        self.model_, found, self.mirror_ = train(data, options, random, self.n_jobs, progress or (lambda *_: None))
        self.classes_, self.size_ranges_ = classes, self.model_.geometry.ranges
        self.precision_, self.recall_, self.average_precision_ = found.precision, found.recall, found.average_precision
        self.image_errors_, self.suspects_ = found.image_errors, found.suspects
        self.held_out_ = [Detections(each.boxes, each.scores, classes[each.labels]) for each in found.found]
        if len(found.untested):
            names = ", ".join(map(repr, classes[found.untested].tolist()))
            warnings.warn(
                f"class {names} has too few examples to hold any out, so its scores are too hopeful", stacklevel=3
            )
        if found.trouble:
            figures = f"precision {found.precision:.2f} and recall {found.recall:.2f} on held-out images"
            warnings.warn(f"the detector is poor, with {figures}: {found.trouble}", stacklevel=3)
        return self

    def detect(self, image: ImageLike, min_score: float = 0.5) -> Detections:
        """The objects whose probability is at least `min_score`, best first. A lower one only adds rows."""
        return self._detect(image, None, min_score)

    def predict(self, images: Sequence[ImageLike], min_score: float = 0.5) -> list[Detections]:
        """`detect` on each image."""
        self._model()
        entries = enumerate(as_image_list(images))
        return parallel_map(lambda entry: self._detect(entry[1], entry[0], min_score), entries, self.n_jobs)

    def score(
        self,
        images: Sequence[ImageLike],
        boxes: Sequence[Any],
        labels: Sequence[Any] | None = None,
        ignore: Sequence[Any] | None = None,
    ) -> float:
        """Mean average precision at IoU 0.5, from 0 to 1."""
        images = as_image_list(images)
        truth, ignored = as_objects(boxes, labels, ignore, [image_name(image, i) for i, image in enumerate(images)])
        return average_precision(truth, self.predict(images, min_score=0.01), ignore=ignored)

    def hough_map(self, image: ImageLike) -> np.ndarray:
        """(n_classes, height, width) float32: the smoothed votes for an object centred on each pixel, at any size."""
        model, pixels = self._model(), as_pixels(image)
        if not pixels.size:
            return np.zeros((len(self.classes_), *pixels.shape[:2]), np.float32)
        return explanation.hough_map(model, model.pyramid(pixels, self.n_jobs))

    def voters(self, image: ImageLike, min_score: float = 0.5) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each row of `detect`, the (m, 4) boxes of the patches that voted for it, and their (m,) weights."""
        model, pixels, floor = self._model(), as_pixels(image), _log_odds(min_score)
        if not pixels.size:
            return []
        pyramid = model.pyramid(pixels, self.n_jobs)
        return explanation.voters_of(model, pyramid, model.detect(pyramid, floor, self.n_jobs)[0])

    def _detect(self, image: ImageLike, index: int | None, min_score: float) -> Detections:
        model, pixels, floor = self._model(), as_pixels(image, index), _log_odds(min_score)
        if min(pixels.shape[:2]) < SMALLEST_OBJECT // 2:
            return Detections([], labels=self.classes_[:0])
        objects, merits = model.detect(model.pyramid(pixels, self.n_jobs), floor, self.n_jobs)
        return Detections(objects.boxes, 1 / (1 + np.exp(-np.maximum(merits, -700))), self.classes_[objects.classes])

    def _model(self) -> Model:
        if not hasattr(self, "model_"):
            raise NotFittedError(
                "this HoughForestDetector is not fitted: call `fit`, or open a model with `fastrec.load`"
            )
        return self.model_

    def _check_parameters(self) -> None:
        count_threads(self.n_jobs)
        if not isinstance(self.rotation, Real) or not 0 <= float(self.rotation) <= 180:
            raise ValueError(f"rotation is degrees either way, from 0 to 180 (any heading), not {self.rotation!r}")
        if self.mirror not in ("auto", True, False):
            raise ValueError(f"mirror must be True, False or 'auto', not {self.mirror!r}")
        if self.inference not in ("map", "ism"):
            raise ValueError(f"inference must be 'map' or 'ism', not {self.inference!r}")
        for name, size in (("min_size", self.min_size), ("max_size", self.max_size)):
            if size is not None and not (isinstance(size, Real) and SMALLEST_OBJECT <= float(size) <= MAX_IMAGE_SIDE):
                raise ValueError(f"{name} must be None or {SMALLEST_OBJECT} to {MAX_IMAGE_SIDE} pixels, not {size!r}")
        if self.min_size and self.max_size and self.min_size > self.max_size:
            raise ValueError(f"min_size, {self.min_size}, is greater than max_size, {self.max_size}")

    def _get_state(self) -> dict[str, Any]:
        return {
            "classes": self.classes_.tolist(),
            "mirror": self.mirror_,
            "image_errors": self.image_errors_,
            "suspects": [{"image": image, "reason": reason} for image, reason in self.suspects_.items()],
            **{name.rstrip("_"): getattr(self, name) for name in ESTIMATES},
            **self.model_.state(),
        }

    def _set_state(self, state: State) -> None:
        self._check_parameters()
        self.classes_ = state.labels("classes")
        state.require(len(self.classes_) <= MAX_CLASSES, "there are too many classes")
        self.model_ = Model.restore(state, len(self.classes_))
        self.size_ranges_, self.mirror_ = self.model_.geometry.ranges, state.value("mirror", bool)
        self.image_errors_ = state.array("image_errors", np.float64, (None,), 0, allow_nan=True)
        last = len(self.image_errors_) - 1
        self.suspects_ = {
            each.integer("image", 0, last): each.value("reason", str) for each in state.children("suspects")
        }
        for name in ESTIMATES:
            setattr(self, name, state.number(name.rstrip("_"), 0, 1))


def _log_odds(min_score: float) -> float:
    if not isinstance(min_score, Real) or not 0 <= min_score <= 1:
        raise ValueError(f"min_score is a probability, from 0 to 1, not {min_score!r}")
    return math.log(max(min_score, 1e-300)) - math.log(max(1 - min_score, 1e-300))


def _training_set(images: Any, boxes: Any, labels: Any, ignore: Any) -> tuple[np.ndarray, TrainingSet]:
    """The sorted labels, and the checked ground truth with indices into them."""
    images = as_image_list(images)
    names = [image_name(image, i) for i, image in enumerate(images)]
    objects, ignored = as_objects(boxes, labels, ignore, names)
    flat = {
        name: int(count)
        for name, found in zip(names, objects, strict=True)
        if (count := (areas(found.boxes) <= 0).sum())
    }
    if flat:
        warnings.warn(
            f"left out {sum(flat.values())} box(es) of zero area, the first in {next(iter(flat))}", stacklevel=4
        )
        objects = [found[areas(found.boxes) > 0] for found in objects]
    if not any(objects):
        raise ValueError(f"there are no objects to learn from: none of the {len(images)} images has a box")
    if max(areas(found.boxes).max() for found in objects if len(found)) <= 1:
        raise ValueError("no box is larger than one pixel: boxes must be in pixels, not shares of the image's size")
    classes = np.unique(np.concatenate([found.labels for found in objects if len(found)]))
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"there are {len(classes)} classes, over the limit of {MAX_CLASSES}")
    indexed = [
        Detections(found.boxes, labels=np.searchsorted(classes, found.labels.astype(classes.dtype)))
        for found in objects
    ]
    return classes, TrainingSet(images, indexed, ignored, len(classes))
