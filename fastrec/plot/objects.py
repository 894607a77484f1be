"""Results over their image. Each function takes `ax`, or makes a figure, and returns the axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastrec.core.detections import Detections
from fastrec.core.images import ImageLike
from fastrec.core.match import Match
from fastrec.plot.axes import Axes, show_image, show_marks
from fastrec.plot.marks import (
    CLASS_COLOURS,
    VISIBLE_COLOUR,
    Dots,
    Mark,
    Tag,
    match_marks,
    plain_box_marks,
    result_marks,
    true_point_marks,
)


def boxes(
    image: ImageLike | None,
    found: Detections | np.ndarray,
    *,
    truth: Any = None,
    classes: Sequence[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Detections with their classes, scores and any landmarks, or plain (n, 4) boxes; `truth` boxes are white.

    Pass the model's `classes_` to keep each class's colour from image to image.
    """
    marks = result_marks(found, classes) if isinstance(found, Detections) else plain_box_marks(found, CLASS_COLOURS[0])
    return show_marks(plain_box_marks(getattr(truth, "boxes", truth)) + marks, show_image(image, ax))


def landmarks(
    image: ImageLike | None,
    match: Match | np.ndarray,
    *,
    truth: Any = None,
    probability: float = 0.9,
    names: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """A Match's landmarks, each in the ellipse that holds it with `probability`, or plain (k, 2) points.

    Landmarks that are probably hidden are red. The (k, 2) `truth` is white, and joined to them. `names` writes each
    one's name, or its number from 1.
    """
    if not 0 < probability < 1:
        raise ValueError(f"probability must lie between 0 and 1, not {probability}")
    points = as_shape(match.points if isinstance(match, Match) else match, "the landmarks")
    marks: list[Mark] = [] if truth is None else true_point_marks(as_shape(truth, "truth", len(points)), points)
    marks += match_marks(match, probability) if isinstance(match, Match) else [Dots(points, VISIBLE_COLOUR)]
    if names:
        texts = getattr(match, "names", None) or range(1, len(points) + 1)
        named = zip(points, texts, strict=True)
        marks += [
            Tag(np.add(point, (2, -2)), str(text), "#ffffff") for point, text in named if np.isfinite(point).all()
        ]
    return show_marks(marks, show_image(image, ax))


def particles(image: ImageLike | None, match: Match, *, ax: Axes | None = None) -> Axes:
    """The sampler's particles, a colour for each landmark; the heavier a particle, the more solid."""
    ax = show_image(image, ax)
    opacity = 0.6 * match.weights / match.weights.max()
    for index, cloud in enumerate(match.particles.transpose(1, 0, 2)):
        ax.scatter(
            cloud[:, 0], cloud[:, 1], s=4, color=CLASS_COLOURS[index % len(CLASS_COLOURS)], alpha=opacity, linewidths=0
        )
    return ax


def as_shape(points: Any, what: str, n_landmarks: int | None = None) -> np.ndarray:
    """(k, 2) points. An annotation file's entry for an image with one object, (1, k, 2), will do."""
    shape = np.asarray(points, float)
    shape = shape[0] if shape.ndim == 3 and len(shape) == 1 else shape
    if shape.ndim != 2 or shape.shape != (n_landmarks or len(shape), 2):
        raise ValueError(f"{what} must have shape ({n_landmarks or 'k'}, 2), not {shape.shape}")
    return shape
