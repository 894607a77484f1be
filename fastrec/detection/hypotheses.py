"""Candidate objects, as they pass from step to step."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

SUPPORT_SIDE = 6
"""A hypothesis's voters are pooled in this many squares each way."""


@dataclass(frozen=True)
class Hypotheses:
    """Columns with a row for each hypothesis, in image pixels."""

    boxes: np.ndarray
    classes: np.ndarray
    backwards: np.ndarray
    """Whether it faces the other way; see facing.py."""
    heights: np.ndarray
    """The Hough peak, as a share of what an object would get if every vote of its patches fell on its centre."""
    windows: np.ndarray
    """(n, 4) the box that `support` covers."""
    support: np.ndarray
    """(n, SUPPORT_SIDE, SUPPORT_SIDE) the parts of the height that come from each square of voters."""
    origins: np.ndarray
    """(n, 4) the peak's cell in x and y, its level and its Hough map."""
    looks: np.ndarray
    """The second look's verdict: about 1 for a well-placed box and 0 for background. 0 before it is taken."""

    beyond: np.ndarray
    """The share of the box that lay outside the image, where the detector saw only a reflection."""

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, rows: Any) -> "Hypotheses":
        return Hypotheses(*(getattr(self, name)[rows] for name in COLUMNS))

    @classmethod
    def join(cls, parts: list["Hypotheses"]) -> "Hypotheses":
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in COLUMNS))


COLUMNS = [field.name for field in fields(Hypotheses)]
