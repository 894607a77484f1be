"""An image's result in its three forms: as a model gives it, as JSON in the journal, and as a file's record."""

from pathlib import Path
from typing import Any

import numpy as np

from fastrec.cli.models import classes_of, kind_of, landmark_names_of
from fastrec.core.detections import Detections
from fastrec.core.match import Match
from fastrec.io import Layout, Record

MATCH_FIELDS = ("points", "covariances", "visibility", "score")
DETECTION_FIELDS = ("boxes", "scores", "labels", "probabilities")
# Scores keep more digits, since they rank the objects.
DECIMALS = {"boxes": 3, "landmarks": 3, "std": 3, "visibility": 4, "probabilities": 8, "scores": 8}
# A landmark is half certain when its standard deviation is this share of the object's diagonal.
DOUBTFUL_SPREAD = 0.03


def pack(result: Detections | Match) -> dict[str, Any]:
    """The result as JSON values, without the particles."""
    if isinstance(result, Match):
        return {name: np.asarray(getattr(result, name)).tolist() for name in MATCH_FIELDS}
    columns = {name: getattr(result, name) for name in DETECTION_FIELDS}
    packed = {name: column.tolist() for name, column in columns.items() if column is not None}
    return packed if result.matches is None else {**packed, "matches": [pack(match) for match in result.matches]}


def unpack(packed: dict[str, Any]) -> Any:
    if "points" in packed:
        points, covariances, visibility = (np.array(packed[name], float) for name in MATCH_FIELDS[:3])
        return Match(points, covariances, visibility, packed["score"], points[None], np.ones(1))
    matches = map(unpack, packed["matches"]) if "matches" in packed else None
    return Detections(**{**packed, "matches": matches})


def above(result: Detections | Match, min_score: float) -> Any:
    """The objects that score enough. A matcher's one answer always stays, with its score beside it."""
    return result if isinstance(result, Match) else result[result.scores >= min_score]


def matches_of(result: Detections | Match) -> list[Match]:
    return [result] if isinstance(result, Match) else [] if result.matches is None else list(result.matches)


def placed_in(match: Match) -> np.ndarray:
    """(k,) False for the landmarks that the object's class does not have."""
    return np.isfinite(match.points).all(axis=1)


def layout_of(model: Any) -> Layout:
    fields = {"scores", "size"}
    if kind_of(model) != "landmarks":
        fields |= {"boxes", "labels"}
    if kind_of(model) == "recognizer":
        fields |= {"probabilities"}
    if names := landmark_names_of(model):
        fields |= {"landmarks", "std", "visibility"}
    return Layout(frozenset(fields), tuple(names), tuple(map(str, classes_of(model))))


def as_record(result: Detections | Match, image: Path, layout: Layout, **more: Any) -> Record:
    columns: dict[str, Any] = {}
    if isinstance(result, Match):
        columns["scores"] = np.array([result.score])
    else:
        columns |= {"boxes": result.boxes, "labels": result.labels.astype(str), "scores": result.scores}
        if result.probabilities is not None:
            columns["probabilities"] = result.probabilities.reshape(len(result), len(layout.class_names))
    if k := len(layout.landmark_names):
        matches = matches_of(result)
        columns["landmarks"] = np.reshape([match.points for match in matches], (-1, k, 2))
        columns["std"] = np.reshape([match.std for match in matches], (-1, k, 2))
        columns["visibility"] = np.reshape([match.visibility for match in matches], (-1, k))
    for name in columns.keys() & DECIMALS.keys():
        columns[name] = columns[name].round(DECIMALS[name])
    return Record(image, **columns, **more)


def certainty(result: Detections | Match, min_score: float) -> float:
    """From 0 to 1, to order a review. For boxes it is 1 / (1 + the number of mistakes to expect in the image)."""
    if isinstance(result, Match):
        placed = placed_in(result)
        if not placed.any():
            return 1.0
        variances = np.trace(result.covariances[placed], axis1=1, axis2=2)
        tolerance = DOUBTFUL_SPREAD**2 * (np.ptp(result.points[placed], axis=0) ** 2).sum() + 1e-12
        return float(result.score * np.mean(result.visibility[placed] * tolerance / (tolerance + variances)))
    kept = above(result, min_score)
    decisions = np.where(result.scores >= min_score, result.scores, 1 - result.scores).tolist()
    decisions += [certainty(match, min_score) for match in matches_of(kept)]
    if kept.probabilities is not None and len(kept):
        decisions += kept.probabilities.max(axis=1).tolist()
    return 1 / (1 + sum(1 - sure for sure in decisions))
