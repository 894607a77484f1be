"""Measuring detections, landmarks and decisions. Confusion matrices and cross-validation are scikit-learn's."""

from fastrec.metrics.decisions import error_reject_curve, expected_cost
from fastrec.metrics.detection import average_precision, match_detections, precision_recall_curve, recall_at_equal_error
from fastrec.metrics.landmarks import LandmarkErrors, landmark_errors

__all__ = [
    "LandmarkErrors",
    "average_precision",
    "error_reject_curve",
    "expected_cost",
    "landmark_errors",
    "match_detections",
    "precision_recall_curve",
    "recall_at_equal_error",
]
