"""LandmarkMatcher: the estimator."""

import threading
import warnings
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from fastrec.core.annotations import as_boxes
from fastrec.core.blas import serial_blas
from fastrec.core.boxes import areas, intersection
from fastrec.core.images import ImageLike, as_image_list, as_pixels
from fastrec.core.limits import MAX_PARTICLES
from fastrec.core.match import Match
from fastrec.core.model_file import Saveable
from fastrec.core.state import State
from fastrec.core.threads import count_threads, parallel_map
from fastrec.landmarks.appearance import APPEARANCES
from fastrec.landmarks.inference import Placement
from fastrec.landmarks.labels import as_labelled, as_shapes, far_outside, trainable
from fastrec.landmarks.ranges import near_known
from fastrec.landmarks.saving import from_state, to_state
from fastrec.landmarks.search import Region
from fastrec.landmarks.shape_model import ShapeModel
from fastrec.landmarks.suspects import FLIPPED

# Fewer particles cannot give a covariance. The second is a limit on particles times landmarks: 800 MB.
MIN_PARTICLES, MAX_PLACEMENTS = 16, 10**7


class LandmarkMatcher(Saveable, BaseEstimator):
    """Places an object's landmarks, and says how sure it is of each.

    The posterior is a Gaussian prior on shape times a likelihood from Gabor jets, under which any landmark may be
    hidden. Sequential Monte Carlo samples it.

    Parameters
    ----------
    random_state : int, RandomState or None
        A fitted matcher always gives the same answer on the same image.
    n_jobs : int or None
        Threads for `fit`, `predict`, `score` and a large search in `match`; -1 is every core.
        It does not change the answer.
    rotation : "auto" or float
        "auto" searches the headings seen in training, with a margin. A number adds that many degrees each way,
        so 180 is any heading.
    mirror : bool
        Whether the object may appear flipped. Landmarks then keep their indices.
    appearance : "template" or "angles"
        A linear template over a grid of jets, or Gaussians on one jet's hyperspherical angles.
    n_particles : int

    Attributes
    ----------
    landmark_names_ : tuple of str, or None
    shape_model_ : ShapeModel
    cv_errors_ : (n_objects, k) cross-validated distance, in pixels, of each training point; NaN where missing.
    landmark_errors_ : (k,) its mean for each landmark.
    image_errors_ : (n_images,) its mean for each image; NaN where there is no point.
    suspects_ : dict from the index of a training image to why its labels seem wrong.
    """

    def __init__(
        self,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        rotation: float | str = "auto",
        mirror: bool = False,
        appearance: str = "template",
        n_particles: int = 128,
    ) -> None:
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.rotation = rotation
        self.mirror = mirror
        self.appearance = appearance
        self.n_particles = n_particles

    @serial_blas()
    def fit(
        self,
        images: Sequence[ImageLike],
        landmarks: Any,
        names: Sequence[str] | None = None,
        progress: Callable[[str, float], None] | None = None,
        boxes: Any = None,
    ) -> Self:
        """Learn from images and, for each, (k, 2) points or (n, k, 2) for n objects, with NaN where missing.

        `names` has one for each landmark. `boxes`, an (n, 4) array for each image, teaches how the landmarks lie in
        the boxes that `match` will get. `progress(stage, fraction)` is called on this thread.
        """
        from fastrec.landmarks.training import train
        from fastrec.landmarks.validation import cross_validate

        data = as_labelled(images, landmarks, names, boxes)
        self._check_parameters(data.shapes.shape[1])
        usable, report = trainable(data), _on_this_thread(progress)
        seed, n_jobs = int(check_random_state(self.random_state).randint(2**31)), self.n_jobs
        trained = train(data, usable, APPEARANCES[self.appearance], self.rotation, self.mirror, seed, n_jobs, report)
        errors, confidence, suspects = cross_validate(data, usable, trained, self.n_particles, seed, n_jobs, report)
        report("done", 1.0)

        self._model, self._sizes, self._confidence, self._seed = trained.model, trained.sizes, confidence, seed
        self.landmark_names_ = data.names
        self.cv_errors_ = errors
        self.landmark_errors_ = _mean_by(np.indices(errors.shape)[1], errors, errors.shape[1])
        self.image_errors_ = _mean_by(data.owners[:, None] + np.zeros(errors.shape, int), errors, len(data.images))
        self.suspects_ = data.by_image(suspects)
        wrong = [index for index in sorted(suspects) if index in trained.left_out or suspects[index] == FLIPPED]
        if wrong:
            warnings.warn(
                f"the labels of {len(wrong)} of {len(usable)} objects seem wrong, and {len(trained.left_out)} were "
                f"left out of training; see suspects_. {data.describe(wrong[0])}: {suspects[wrong[0]]}",
                stacklevel=3,
            )
        return self

    @serial_blas()
    def match(self, image: ImageLike, box: Any = None, known: Any = None) -> Match:
        """The posterior over the landmarks of the likeliest object.

        `box` (x0, y0, x1, y1) says roughly where and how large the object is. `known` holds points fixed and
        places the others given them: (k, 2) with NaN for free points, or a dict from name or index to (x, y).
        """
        self._check_fitted()
        pixels, known = as_pixels(image), self._as_known(known)
        return self._confidence.to_match(self._place(pixels, box, known), known, self.landmark_names_)

    @serial_blas()
    def predict(self, images: Sequence[ImageLike]) -> np.ndarray:
        """(n_images, k, 2) mean points of the likeliest object in each image."""
        k, images = self._check_fitted(), as_image_list(images)
        found = parallel_map(lambda i: self._place(as_pixels(images[i], i)).points, range(len(images)), self.n_jobs)
        return np.array(found).reshape(len(images), k, 2)

    @serial_blas()
    def score(self, images: Sequence[ImageLike], landmarks: Any) -> float:
        """The mean distance, in pixels, from the labelled points, negated.

        Where an image has several objects, each is matched in the box around its points.
        """
        k, data = self._check_fitted(), as_labelled(images, landmarks)
        if data.shapes.shape[1] != k:
            raise ValueError(f"there are {data.shapes.shape[1]} landmarks, but the matcher was trained on {k}")
        shown = ~np.isnan(data.shapes).all(axis=(1, 2))
        if not shown.any():
            raise ValueError("there are no labelled points to score against")

        def distances(image: int) -> np.ndarray:
            pixels, shapes = data.read(image), data.shapes[shown & (data.owners == image)]
            boxes = np.hstack([np.nanmin(shapes, axis=1), np.nanmax(shapes, axis=1) + 1]) if len(shapes) > 1 else [None]
            return np.linalg.norm([self._place(pixels, box).points for box in boxes] - shapes, axis=2)

        each = parallel_map(distances, np.unique(data.owners[shown]).tolist(), self.n_jobs)
        return -float(np.nanmean(np.concatenate(each)))

    @property
    def shape_model_(self) -> ShapeModel:
        self._check_fitted()
        return self._model.shape

    def _place(self, pixels: np.ndarray, box: Any = None, known: np.ndarray | None = None) -> Placement:
        model, size = self._model, np.array(pixels.shape[1::-1])

        def place(region: Region) -> Placement:
            if known is not None:
                region = near_known(region, known, model.shape.mean_, model.shape.reflection)
            return model.place(pixels, region, known, self.n_particles, self._seed, self.n_jobs)

        if known is not None and (far := far_outside(known, size)).any():
            raise ValueError(f"known point {far.argmax()} lies far outside the {size[0]} x {size[1]} image")
        if box is None:
            placement = place(self._sizes.in_image(size))
        else:
            box = _as_box(box, size)
            placement = place(self._sizes.near_box(box, size))
            if self._confidence.score(placement) < 0.5:
                elsewhere = place(self._sizes.anywhere_in_box(box, size))
                placement = elsewhere if self._confidence.score(elsewhere) > 0.5 else placement
        return placement

    def _as_known(self, known: Any) -> np.ndarray | None:
        if known is None:
            return None
        k, names = len(self.landmark_errors_), self.landmark_names_ or ()
        if isinstance(known, dict):
            points: list[Any] = [(np.nan, np.nan)] * k
            for key, point in known.items():
                if key not in names and not (isinstance(key, Integral) and 0 <= int(key) < k):
                    raise ValueError(f"known has {key!r}, which is neither a landmark's name nor an index below {k}")
                points[names.index(key) if key in names else key] = point
            known = points
        shapes = as_shapes(known, "the known points")
        if shapes.shape != (1, k, 2):
            raise ValueError(f"known has shape {np.shape(known)}; expected ({k}, 2), with NaN for the free points")
        return None if np.isnan(shapes).all() else shapes[0]

    def _check_parameters(self, k: int) -> None:
        count_threads(self.n_jobs)
        if self.rotation != "auto" and not (isinstance(self.rotation, Real) and 0 <= float(self.rotation) <= 360):
            raise ValueError(f'rotation must be "auto" or degrees from 0 to 360, not {self.rotation!r}')
        if not isinstance(self.mirror, bool | np.bool_):
            raise ValueError(f"mirror must be True or False, not {self.mirror!r}")
        if self.appearance not in list(APPEARANCES):
            raise ValueError(f"appearance must be {' or '.join(map(repr, APPEARANCES))}, not {self.appearance!r}")
        most = min(MAX_PARTICLES, MAX_PLACEMENTS // k)
        if not (isinstance(self.n_particles, Integral) and MIN_PARTICLES <= self.n_particles <= most):
            raise ValueError(
                f"n_particles must be a whole number from {MIN_PARTICLES} to the limit of {most:,} for {k} landmarks, "
                f"not {self.n_particles!r}"
            )

    def _check_fitted(self) -> int:
        """The number of landmarks."""
        if not hasattr(self, "_model"):
            raise NotFittedError("this LandmarkMatcher is not fitted yet; call fit, or load a saved one")
        self._check_parameters(len(self.landmark_errors_))
        return len(self.landmark_errors_)

    def _get_state(self) -> dict[str, Any]:
        return to_state(self._model, self._sizes, self._confidence) | {
            "seed": self._seed,
            "names": self.landmark_names_,
            "cv_errors": self.cv_errors_,
            "landmark_errors": self.landmark_errors_,
            "image_errors": self.image_errors_,
            "suspects": [{"image": image, "reason": reason} for image, reason in self.suspects_.items()],
        }

    def _set_state(self, state: State) -> None:
        self._model, self._sizes, self._confidence = from_state(state)
        k = len(self._model.shape.mean_)
        self._check_parameters(k)
        self._seed = state.integer("seed", 0, 2**31)
        names = tuple(state.value("names", list)) if state.has("names") else None
        state.require(names is None or [type(name) for name in names] == [str] * k, f"names must be {k} strings")
        self.landmark_names_ = names
        self.cv_errors_ = state.array("cv_errors", float, (None, k), 0, allow_nan=True)
        self.landmark_errors_ = state.array("landmark_errors", float, (k,), 0, allow_nan=True)
        self.image_errors_ = state.array("image_errors", float, (None,), 0, allow_nan=True)
        self.suspects_ = {
            entry.integer("image", 0, len(self.image_errors_) - 1): entry.value("reason", str)
            for entry in state.children("suspects")
        }


def _as_box(values: Any, size: np.ndarray) -> np.ndarray:
    boxes = as_boxes(values, "the box's coordinates")
    if len(boxes) != 1 or not areas(boxes)[0] > 0:
        raise ValueError(f"box must be one x0, y0, x1, y1 with some area, not {boxes.tolist()}")
    if not intersection(boxes, np.array([[0, 0, *size]])).item() > 0:
        raise ValueError(f"the box {boxes[0].tolist()} lies outside the {size[0]} x {size[1]} image")
    return boxes[0]


def _mean_by(groups: np.ndarray, values: np.ndarray, n_groups: int) -> np.ndarray:
    """The mean of each group's values that are not NaN, or NaN if it has none."""
    kept = ~np.isnan(values)
    counts = np.bincount(groups[kept], minlength=n_groups)
    return np.bincount(groups[kept], values[kept], n_groups) / np.where(counts, counts, np.nan)


def _on_this_thread(progress: Callable[[str, float], None] | None) -> Callable[[str, float], None]:
    """`progress`, but silent on the pool's threads, so that a user's callback need not be thread-safe."""
    caller = threading.get_ident()

    def report(stage: str, fraction: float) -> None:
        if progress is not None and threading.get_ident() == caller:
            progress(stage, fraction)

    return report
