"""Classes that share their landmarks share a matcher. Others get their own, or have none."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from fastrec.core.annotations import one_per_image
from fastrec.core.detections import Detections
from fastrec.core.images import ImageLike
from fastrec.core.limits import MAX_LANDMARKS
from fastrec.core.match import Match
from fastrec.core.state import State
from fastrec.features.alignment import align, procrustes
from fastrec.landmarks.labels import as_shapes
from fastrec.landmarks.matcher import LandmarkMatcher
from fastrec.recognizer.views import ShapeFrame

# Two classes share their landmarks if this share of those that either has are in both,
LEAST_SHARED = 0.75
# and their mean shapes differ by less than this share of their size.
MAX_DISTANCE = 0.3


@dataclass(frozen=True)
class LandmarkGroup:
    matcher: LandmarkMatcher
    classes: np.ndarray
    """Indices of its classes."""
    columns: np.ndarray
    """Which of the recognizer's landmarks the matcher's are."""

    @cached_property
    def frame(self) -> ShapeFrame:
        return ShapeFrame(self.matcher.shape_model_.mean_, self.matcher.shape_model_.reflection)

    def state(self) -> dict[str, Any]:
        return {"matcher": self.matcher, "classes": self.classes, "columns": self.columns}

    @classmethod
    def restore(cls, state: State, n_classes: int, n_landmarks: int) -> "LandmarkGroup":
        matcher = state.value("matcher", LandmarkMatcher)
        classes = state.array("classes", np.int64, (None,), 0, n_classes - 1)
        return cls(
            matcher, classes, state.array("columns", np.int64, matcher.landmark_errors_.shape, 0, n_landmarks - 1)
        )


def as_object_shapes(landmarks: Any, objects: Sequence[Detections], titles: Sequence[str]) -> list[np.ndarray]:
    """Each image's (n, k, 2) landmarks, a row for each box. Objects with fewer than the most end in NaN."""
    shapes: list[list[np.ndarray]] = []
    for entry, found, title in zip(one_per_image(landmarks, "landmarks", len(titles)), objects, titles, strict=True):
        what = f"the landmarks of {title}"
        nested = isinstance(entry, list | tuple) and all(
            item is None or np.ndim(item) == 2 or not np.size(item) for item in entry
        )
        own = [as_shapes(item, what).reshape(-1, 2) for item in entry] if nested else list(as_shapes(entry, what))
        if own and len(own) != len(found):
            raise ValueError(f"{title} has {len(found)} boxes but landmarks for {len(own)} objects; NaN marks none")
        shapes.append(own or [np.empty((0, 2))] * len(found))
    _check_counts(shapes, objects, titles)
    k = max((len(points) for own in shapes for points in own), default=0)
    if k > MAX_LANDMARKS:
        raise ValueError(f"there are {k:,} landmarks, over the limit of {MAX_LANDMARKS:,}")
    padded = [np.full((len(own), k, 2), np.nan) for own in shapes]
    for own, rows in zip(shapes, padded, strict=True):
        for points, row in zip(own, rows, strict=True):
            row[: len(points)] = points
    return padded


def train_groups(
    template: LandmarkMatcher,
    images: Sequence[ImageLike],
    objects: Sequence[Detections],
    shapes: Sequence[np.ndarray],
    names: Sequence[str] | None,
    report: Callable[[str, float], None],
) -> list[LandmarkGroup]:
    """A fitted matcher for each group, the one with most objects first. The labels of `objects` are class indices."""
    every_shape, classes = np.concatenate(shapes), np.concatenate([found.labels for found in objects])
    usable = (~np.isnan(every_shape[..., 0])).sum(axis=1) >= 2
    members, groups = _group_classes(every_shape[usable], classes[usable]), []
    for index, own in enumerate(members):
        examples = every_shape[usable & np.isin(classes, own)]
        if len(examples) < 2 and index:
            warnings.warn(
                "a class with landmarks of its own has them on one object only, so it gets none", stacklevel=4
            )
            continue
        columns = np.flatnonzero(~np.isnan(examples[..., 0]).all(axis=0))
        chosen = [np.isin(found.labels, own) for found in objects]
        matcher = clone(template).fit(
            images,
            [points[rows][:, columns] for points, rows in zip(shapes, chosen, strict=True)],
            names=None if names is None else [names[column] for column in columns.tolist()],
            boxes=[found.boxes[rows] for found, rows in zip(objects, chosen, strict=True)],
            progress=lambda stage, done, index=index: report(stage, (index + done) / len(members)),
        )
        groups.append(LandmarkGroup(matcher, np.array(own, np.int64), columns.astype(np.int64)))
    return groups


def widen(match: Match | None, columns: np.ndarray, k: int, names: tuple[str, ...] | None) -> Match:
    """A match over all k landmarks, of which those that the object's class lacks are NaN and invisible."""
    if match is not None and len(columns) == k:
        return match
    wide = Match(
        np.full((k, 2), np.nan), np.zeros((k, 2, 2)), np.zeros(k), 0.0, np.empty((0, k, 2)), np.empty(0), names
    )
    if match is None:
        return wide
    wide = replace(
        wide, score=match.score, weights=match.weights, particles=np.full((len(match.weights), k, 2), np.nan)
    )
    wide.points[columns], wide.covariances[columns] = match.points, match.covariances
    wide.visibility[columns], wide.particles[:, columns] = match.visibility, match.particles
    return wide


def _check_counts(shapes: list[list[np.ndarray]], objects: Sequence[Detections], titles: Sequence[str]) -> None:
    """Within a class, a shorter list is a slip that would shift its points to the wrong landmarks."""
    first: dict[Any, tuple[int, str]] = {}
    for own, found, title in zip(shapes, objects, titles, strict=True):
        for points, label in zip(own, found.labels.tolist(), strict=True):
            if len(points) and first.setdefault(label, (len(points), title))[0] != len(points):
                raise ValueError(
                    f"class {label!r} has {len(points)} landmarks in {title}, but {first[label][0]} in "
                    f"{first[label][1]}; give NaN for a point that is not labelled"
                )


def _group_classes(shapes: np.ndarray, classes: np.ndarray) -> list[list[int]]:
    """Commonest class first, each joins the first group whose founder has like landmarks."""
    counts = np.bincount(classes)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
    groups: list[list[int]] = []
    for index in order:
        home = next((group for group in groups if _alike(shapes[classes == group[0]], shapes[classes == index])), None)
        if home is None:
            groups.append([index])
        else:
            home.append(index)
    return sorted(groups, key=lambda group: -counts[group].sum())


def _alike(first: np.ndarray, second: np.ndarray) -> bool:
    has_first, has_second = (~np.isnan(shapes[..., 0]).all(axis=0) for shapes in (first, second))
    shared = has_first & has_second
    if shared.sum() < max(2, LEAST_SHARED * (has_first | has_second).sum()):
        return False
    means = [
        procrustes(shapes[:, has], reflection=True).mean[shared[has]]
        for shapes, has in ((first, has_first), (second, has_second))
    ]
    return bool(align([means[1]], means[0], reflection=True).distances[0] < MAX_DISTANCE)
