"""The three kinds of image model, behind the one face that the commands need."""

import gc
from pathlib import Path
from typing import Any

import numpy as np

import fastrec
from fastrec.cli.terminal import Facts, Pixels, Section, Share
from fastrec.core.detections import Detections
from fastrec.core.match import Match

KINDS = {"HoughForestDetector": "detector", "LandmarkMatcher": "landmarks", "ObjectRecognizer": "recognizer"}


def kind_of(model: Any) -> str:
    return KINDS.get(type(model).__name__, "classifier")


def load_image_model(path: Path) -> Any:
    # Loading imports scikit-learn, whose objects last as long as the process. Keeping the garbage collector off them,
    # now and at exit, saves a good part of a short command's time.
    gc.disable()
    try:
        model = fastrec.load(path)
    finally:
        gc.freeze()
        gc.enable()
    if kind_of(model) == "classifier":
        raise ValueError(f"{path} classifies rows of numbers, not images; use it from Python")
    return model


def detector_of(model: Any) -> Any:
    return model if kind_of(model) == "detector" else getattr(model, "detector_", None)


def matchers_of(model: Any) -> list[Any]:
    """A recognizer has several if its classes have different landmarks."""
    return [model] if kind_of(model) == "landmarks" else list(getattr(model, "matchers_", []))


def classes_of(model: Any) -> list[Any]:
    return np.asarray(getattr(model, "classes_", [])).tolist()


def landmark_names_of(model: Any) -> list[str]:
    if not (matchers := matchers_of(model)):
        return []
    count = model.n_landmarks_ if kind_of(model) == "recognizer" else len(matchers[0].landmark_errors_)
    return [str(name) for name in model.landmark_names_ or range(1, count + 1)]


def set_threads(model: Any, n_jobs: int) -> None:
    for part in (model, detector_of(model), *matchers_of(model)):
        if hasattr(part, "n_jobs"):
            part.n_jobs = n_jobs


def apply(model: Any, pixels: np.ndarray, min_score: float) -> Detections | Match:
    if kind_of(model) == "landmarks":
        return model.match(pixels)
    return (model.detect if kind_of(model) == "detector" else model.recognize)(pixels, min_score=min_score)


def model_facts(model: Any) -> Facts:
    """What the model knows, and how well it did on the training images that were held out in turn."""
    detector, matchers = detector_of(model), matchers_of(model)
    accuracy = Section()
    if detector is not None:
        accuracy |= {
            "average_precision": Share(detector.average_precision_),
            "precision": Share(detector.precision_),
            "recall": Share(detector.recall_),
        }
    if matchers:
        errors = np.concatenate([matcher.cv_errors_[np.isfinite(matcher.cv_errors_)] for matcher in matchers])
        accuracy["mean_error"] = Pixels(errors.mean() if errors.size else np.nan)
        accuracy["median_error"] = Pixels(np.median(errors) if errors.size else np.nan)
    if kind_of(model) == "recognizer" and len(model.classes_) > 1:
        accuracy["class_accuracy"] = Share(model.accuracy_)
    return {
        "kind": kind_of(model),
        "classes": classes_of(model) or None,
        "landmarks": landmark_names_of(model) or None,
        "cross_validated": accuracy or None,
    }
