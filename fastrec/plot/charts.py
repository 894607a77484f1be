"""Curves as plain data, which both matplotlib and the report's SVG can show."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrec.core.annotations import as_objects
from fastrec.core.detections import Detections
from fastrec.metrics import LandmarkErrors, average_precision, precision_recall_curve

# For a white ground, in the order of the boxes' colours.
CURVE_COLOURS = ("#c98a00", "#0b78c2", "#c4408f", "#13915a", "#d9560b", "#6f52d4", "#7a8c00", "#0e8f96")


@dataclass(frozen=True)
class Curve:
    x: np.ndarray
    y: np.ndarray
    name: str = ""


@dataclass(frozen=True)
class Chart:
    """Curves on axes that start at 0. With `bars`, the names of the bars, its one curve is drawn as bars."""

    title: str
    x_label: str
    y_label: str
    curves: Sequence[Curve]
    x_limit: float | None = None
    y_limit: float | None = None
    bars: Sequence[str] | None = None


def precision_recall_chart(
    truth: Sequence[Any], found: Sequence[Detections], iou: float = 0.5, ignore: Any = None
) -> Chart:
    objects, _ = as_objects(truth, None, None, [f"image {index}" for index in range(len(found))])
    labels = sorted({label for entry in objects for label in entry.labels.tolist()})
    curves = []
    for label in labels or [None]:  # with no objects, the metric says what is wrong
        precision, recall, _ = precision_recall_curve(truth, found, label, iou, ignore)
        area = average_precision(truth, found, label=label, iou=iou, ignore=ignore)
        recall, precision = np.r_[0 * recall[:1], recall], np.r_[precision[:1], precision]  # start at the axis
        curves.append(Curve(recall, precision, f"AP {area:.1%}" if labels == [0] else f"{label}: AP {area:.1%}"))
    return Chart(f"Precision and recall at IoU {iou:g}", "recall", "precision", curves, 1, 1)


def threshold_chart(truth: Sequence[Any], found: Sequence[Detections], iou: float, ignore: Any) -> Chart:
    precision, recall, thresholds = precision_recall_curve(truth, found, None, iou, ignore)
    curves = [Curve(thresholds, precision, "precision"), Curve(thresholds, recall, "recall")]
    return Chart("All classes, at each least score", "least score", "share", curves, 1, 1)


def cumulative_chart(values: np.ndarray, title: str, x_label: str, y_label: str) -> Chart:
    """The share of the values that are no larger than x. The axis leaves out a long tail."""
    n_known, values = (~np.isnan(values)).sum(), np.sort(values[np.isfinite(values)])
    curve = Curve(np.repeat(values, 2), np.repeat(np.arange(len(values) + 1), 2)[1:-1] / max(n_known, 1))
    limit = min(values[-1], 2 * np.quantile(values, 0.95)) if len(values) else None
    return Chart(title, x_label, y_label, [curve], limit, 1)


def error_chart(errors: LandmarkErrors, unit: str = "pixels") -> Chart:
    return cumulative_chart(errors.distances, "Landmark error", f"error ({unit})", "share of points within it")


def landmark_error_chart(errors: LandmarkErrors, names: Sequence[str] | None, unit: str = "pixels") -> Chart:
    return landmark_chart(errors.per_point, names, "Error of each landmark", f"mean error ({unit})")


def landmark_chart(values: np.ndarray, names: Sequence[str] | None, title: str, y_label: str) -> Chart:
    """A bar for each landmark."""
    names = [str(i + 1) for i in range(len(values))] if names is None else names
    return Chart(
        title, "landmark", y_label, [Curve(np.arange(len(values)), np.nan_to_num(values, posinf=0))], bars=names
    )
