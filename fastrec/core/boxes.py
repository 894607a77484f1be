"""Geometry of (n, 4) arrays of boxes: x0, y0, x1, y1."""

import numpy as np


def extents(boxes: np.ndarray) -> np.ndarray:
    """(n, 2) widths and heights."""
    return boxes[:, 2:] - boxes[:, :2]


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def sizes(boxes: np.ndarray) -> np.ndarray:
    """An object's size is the square root of its box's area."""
    return np.sqrt(areas(boxes))


def from_centres(centre: np.ndarray, extent: np.ndarray) -> np.ndarray:
    return np.concatenate([centre - extent / 2, centre + extent / 2], axis=1)


def intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(n, m) area that each pair shares."""
    width = np.minimum(first[:, None, 2], second[:, 2]) - np.maximum(first[:, None, 0], second[:, 0])
    height = np.minimum(first[:, None, 3], second[:, 3]) - np.maximum(first[:, None, 1], second[:, 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(n, m) intersection over union of each pair."""
    shared = intersection(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-300)
