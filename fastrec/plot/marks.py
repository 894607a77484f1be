"""What is drawn over an image, as plain geometry that both matplotlib and Pillow can show.

Coordinates are those of points: the top-left pixel's centre is (0, 0).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrec.core.annotations import as_boxes
from fastrec.core.detections import Detections
from fastrec.core.match import Match

# Light enough to carry black text, and distinct under the common kinds of colour blindness.
CLASS_COLOURS = ("#ffc933", "#4cc3ff", "#ff8ad1", "#5fe3a1", "#ff9a52", "#b9a4ff", "#d7ee55", "#7fe7ea")
VISIBLE_COLOUR = "#3dff8f"
HIDDEN_COLOUR = "#ff4d4d"
TRUTH_COLOUR = "#ffffff"
INK = "#101418"
ELLIPSE_CORNERS = 48


@dataclass(frozen=True)
class Line:
    """A line through (n, 2) points. Its weight is relative to that of a box's outline."""

    points: np.ndarray
    colour: str
    weight: float = 1.0


@dataclass(frozen=True)
class Dots:
    points: np.ndarray
    colour: str


@dataclass(frozen=True)
class Tag:
    """Text on a coloured ground, whose bottom-left corner is at `point`."""

    point: np.ndarray
    text: str
    colour: str


Mark = Line | Dots | Tag


def result_marks(result: Detections | Match, classes: Sequence[Any] | None = None) -> list[Mark]:
    """All that a detector, a matcher or a recognizer found."""
    if isinstance(result, Match):
        return match_marks(result)
    matches: Any = [] if result.matches is None else result.matches
    return box_marks(result, classes) + [mark for match in matches for mark in match_marks(match)]


def box_marks(found: Detections, classes: Sequence[Any] | None = None) -> list[Mark]:
    """Outlines, tagged with class and score. Give `classes` to keep each one's colour from image to image."""
    labels = found.labels.tolist()
    order = list(dict.fromkeys([*([] if classes is None else classes), *sorted(labels, key=str)]))
    colours = [CLASS_COLOURS[order.index(label) % len(CLASS_COLOURS)] for label in labels]
    marks: list[Mark] = [Line(outline(box), colour) for box, colour in zip(found.boxes, colours, strict=True)]
    for row in reversed(range(len(found))):  # so that the best is on top
        name = "" if order == [0] else f"{labels[row]} "
        marks.append(Tag(found.boxes[row, :2] - 0.5, f"{name}{found.scores[row]:.2f}", colours[row]))
    return marks


def match_marks(match: Match, probability: float = 0.9) -> list[Mark]:
    """A dot for each landmark and the ellipse that holds it with `probability`; red if it is probably hidden."""
    placed = np.isfinite(match.points).all(axis=1)  # a recognizer's class may lack some landmarks
    points, ellipses, hidden = match.points[placed], match.ellipses(probability)[placed], match.visibility[placed] < 0.5
    turn = np.exp(2j * np.pi * np.linspace(0, 1, ELLIPSE_CORNERS + 1))
    marks: list[Mark] = []
    for point, (long, short, angle), is_hidden in zip(points, ellipses, hidden, strict=True):
        rim = (long * turn.real + 1j * short * turn.imag) * np.exp(1j * angle)
        colour = HIDDEN_COLOUR if is_hidden else VISIBLE_COLOUR
        marks.append(Line(point + np.column_stack([rim.real, rim.imag]), colour, 0.6))
    return [*marks, Dots(points[~hidden], VISIBLE_COLOUR), Dots(points[hidden], HIDDEN_COLOUR)]


def plain_box_marks(boxes: Any, colour: str = TRUTH_COLOUR) -> list[Mark]:
    """Thin outlines with no text, for ground truth."""
    return [Line(outline(box), colour, 0.8) for box in as_boxes(boxes, "the boxes")]


def true_point_marks(points: np.ndarray, placed: np.ndarray) -> list[Mark]:
    """True (..., 2) points, each joined to its `placed` point. Either may be NaN."""
    pairs = np.stack([points, placed], axis=-2).reshape(-1, 2, 2)
    known = np.isfinite(pairs).all(axis=2)
    return [
        *(Line(pair, TRUTH_COLOUR, 0.5) for pair in pairs[known.all(axis=1)]),
        Dots(pairs[known[:, 0], 0], TRUTH_COLOUR),
    ]


def outline(box: np.ndarray) -> np.ndarray:
    """(5, 2) corners of a box, whose own coordinates lie on pixel edges."""
    return box[[[0, 1], [2, 1], [2, 3], [0, 3], [0, 1]]] - 0.5
