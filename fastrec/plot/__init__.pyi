from .curves import error_curve, error_reject, landmark_errors, precision_recall
from .insides import filter_bank, hough_map, shape_modes, voters
from .objects import boxes, landmarks, particles
from .raster import draw

__all__ = [
    "boxes",
    "draw",
    "error_curve",
    "error_reject",
    "filter_bank",
    "hough_map",
    "landmark_errors",
    "landmarks",
    "particles",
    "precision_recall",
    "shape_modes",
    "voters",
]
