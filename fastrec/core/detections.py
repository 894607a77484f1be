"""The objects of one image."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False, init=False)
class Detections:
    """Columns with a row for each object. `found[found.scores > 0.9]` and `found[:3]` select rows.

    As ground truth, `Detections(boxes, labels=labels)` is enough: scores default to 1 and labels to 0.
    """

    boxes: np.ndarray
    """(n, 4) x0, y0, x1, y1 on pixel edges."""
    scores: np.ndarray
    """(n,) probability that each object is real. A detector lists the best first."""
    labels: np.ndarray
    """(n,) class of each object."""
    matches: np.ndarray | None
    """(n,) each object's `Match`, from a recognizer that learnt landmarks."""
    probabilities: np.ndarray | None
    """(n, n_classes) class posteriors in the order of `classes_`, from a recognizer."""

    def __init__(
        self, boxes: Any, scores: Any = None, labels: Any = None, matches: Any = None, probabilities: Any = None
    ) -> None:
        boxes = np.asarray(boxes, float)
        if boxes.size and (boxes.ndim != 2 or boxes.shape[1] != 4):
            raise ValueError(f"boxes must have shape (n, 4), not {boxes.shape}")
        n = boxes.size // 4
        columns = {
            "boxes": boxes.reshape(n, 4),
            "scores": np.ones(n) if scores is None else np.asarray(scores, float),
            "labels": np.zeros(n, int) if labels is None else np.asarray(labels),
            "matches": None if matches is None else np.fromiter(matches, object),
            "probabilities": None if probabilities is None else np.asarray(probabilities, float),
        }
        for name, column in columns.items():
            if column is not None and column.shape[:1] != (n,):
                raise ValueError(f"there are {n} boxes, but {name} has shape {column.shape}")
            object.__setattr__(self, name, column)

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Any) -> "Detections":
        index = np.atleast_1d(np.arange(len(self))[rows])
        columns = (getattr(self, field.name) for field in fields(self))
        return Detections(*(None if column is None else column[index] for column in columns))
