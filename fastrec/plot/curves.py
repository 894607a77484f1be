"""How well a model did, as curves. Each function takes `ax`, or makes a figure, and returns the axes."""

from collections.abc import Sequence
from typing import Any

from fastrec.core.detections import Detections
from fastrec.metrics import LandmarkErrors, error_reject_curve
from fastrec.plot.axes import Axes, show_chart
from fastrec.plot.charts import Chart, Curve, error_chart, landmark_error_chart, precision_recall_chart


def precision_recall(
    truth: Sequence[Any], found: Sequence[Detections], *, iou: float = 0.5, ignore: Any = None, ax: Axes | None = None
) -> Axes:
    """A curve for each class, with its average precision. The arguments are those of `metrics.average_precision`."""
    return show_chart(precision_recall_chart(truth, found, iou, ignore), ax)


def error_curve(errors: LandmarkErrors, *, unit: str = "pixels", ax: Axes | None = None) -> Axes:
    """The share of landmarks within each distance of the truth, from `metrics.landmark_errors`."""
    return show_chart(error_chart(errors, unit), ax)


def landmark_errors(
    errors: LandmarkErrors, *, names: Sequence[str] | None = None, unit: str = "pixels", ax: Axes | None = None
) -> Axes:
    """A bar for each landmark's mean error, from `metrics.landmark_errors`."""
    return show_chart(landmark_error_chart(errors, names, unit), ax)


def error_reject(
    y_true: Any, probabilities: Any, *, labels: Any = None, cost: Any = None, ax: Axes | None = None
) -> Axes:
    """A classifier's error as it rejects more. The arguments are those of `metrics.error_reject_curve`."""
    error, rejected, _ = error_reject_curve(y_true, probabilities, labels=labels, cost=cost)
    y_label = f"{'error' if cost is None else 'mean cost'} among the accepted"
    return show_chart(Chart("Error against rejection", "share rejected", y_label, [Curve(rejected, error)]), ax)
