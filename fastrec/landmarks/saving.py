"""A matcher's learnt parts as plain arrays, and back, with every size and range checked."""

from dataclasses import asdict
from typing import Any

import numpy as np

from fastrec.core.limits import MAX_LANDMARKS
from fastrec.core.state import State
from fastrec.landmarks.appearance import APPEARANCES, TEMPLATE_SIZE
from fastrec.landmarks.calibration import Stage
from fastrec.landmarks.confidence import Confidence
from fastrec.landmarks.examples import MAX_LEVELS
from fastrec.landmarks.inference import Model
from fastrec.landmarks.ranges import Sizes
from fastrec.landmarks.search import MAX_PARTS, PoseSearch
from fastrec.landmarks.shape_model import ShapeModel

# Each is well beyond what `fit` produces.
MAX_HEADINGS, MAX_OFFSET, MAX_WEIGHT = 128, 256, 1e6


def to_state(model: Model, sizes: Sizes, confidence: Confidence) -> dict[str, Any]:
    return {
        "shape": {
            "mean": model.shape.mean_,
            "covariance": model.shape.covariance_,
            "reflection": bool(model.shape.reflection),
        },
        "search": asdict(model.search),
        "appearance": next(name for name, kind in APPEARANCES.items() if kind is model.appearance),
        "parameters": model.parameters,
        "neutral": model.neutral,
        "stages": [stage._asdict() for stage in model.stages],
        "sizes": asdict(sizes),
        "confidence": asdict(confidence),
    }


def from_state(state: State) -> tuple[Model, Sizes, Confidence]:
    shape, saved_stages = _shape(state.child("shape")), state.children("stages")
    k, n_levels = len(shape.mean_), len(saved_stages)
    state.require(1 <= n_levels <= MAX_LEVELS, f"there must be 1 to {MAX_LEVELS} stages")
    state.require(state.value("appearance", str) in APPEARANCES, "the appearance model is unknown")
    appearance = APPEARANCES[state.value("appearance", str)]
    stages = [
        Stage(
            _weights(saved, "gains", float, level + 1, k),
            _weights(saved, "offsets", float, k),
            saved.array("gaps", float, (k,), 0, MAX_WEIGHT),
        )
        for level, saved in enumerate(saved_stages)
    ]
    parameters = _weights(state, "parameters", np.float32, n_levels, k, appearance.n_parameters)
    neutral = _weights(state, "neutral", np.float32, n_levels, k)
    model = Model(shape, _search(state.child("search")), appearance, parameters, neutral, stages)
    saved = state.child("confidence")
    stretch = saved.array("stretch", float, (k,), 1e-3, 1e3)
    confidence = Confidence(stretch, saved.number("threshold", -1e3, 1e3), saved.number("slope", 0, 1e3))
    return model, _sizes(state.child("sizes")), confidence


def _weights(state: State, name: str, dtype: Any, *shape: int) -> np.ndarray:
    return state.array(name, dtype, shape, -MAX_WEIGHT, MAX_WEIGHT)


def _shape(state: State) -> ShapeModel:
    shape = ShapeModel(state.value("reflection", bool))
    shape.mean_ = mean = state.array("mean", float, (None, 2), -MAX_LANDMARKS, MAX_LANDMARKS)
    k = len(mean)
    state.require(2 <= k <= MAX_LANDMARKS, f"there must be 2 to {MAX_LANDMARKS} landmarks")
    state.require(abs((mean**2).sum() / k - 1) < 1e-6 and abs(mean.sum(axis=0)).max() < 1e-6, "mean is not normalised")
    shape.covariance_ = _weights(state, "covariance", float, 2 * k, 2 * k)
    state.require(np.allclose(shape.covariance_, shape.covariance_.T, 0, 1e-9), "covariance is not symmetric")
    state.require(np.linalg.eigvalsh(shape.with_pose(0.01))[0] > 1e-11, "covariance is not positive definite")
    return shape


def _search(state: State) -> PoseSearch:
    headings = state.array("headings", float, (None, 2, 2), -1, 1)
    ceilings = state.array("ceilings", np.float32, (None,), 0, MAX_WEIGHT)
    n, n_parts = len(headings), len(ceilings)
    state.require(1 <= n <= MAX_HEADINGS and 1 <= n_parts <= MAX_PARTS, "there are too few or many headings or parts")
    state.require(np.allclose(headings @ headings.transpose(0, 2, 1), np.eye(2)), "headings are not rotations")
    templates = _weights(state, "templates", np.float32, n, n_parts, TEMPLATE_SIZE + 1)
    offsets = state.array("offsets", np.int32, (n, n_parts, 2), -MAX_OFFSET, MAX_OFFSET)
    return PoseSearch(headings, templates, offsets, ceilings)


def _sizes(state: State) -> Sizes:
    ranges = [state.array(name, float, (2,), 1e-30, 1e30) for name in ("absolute", "relative", "in_box")]
    ranges.append(state.array("box_shift", float, (2, 2), -2, 2))
    state.require(all((low <= high).all() for low, high in ranges), "a range is reversed")
    return Sizes(*ranges)
