"""How a box changes when its object turns.

An object is taken for an ellipse that touches the four sides of its box. That leaves one number free, its lean:
the correlation of x and y, which is near 1 or -1 for a thin object that lies along a diagonal.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastrec.core.boxes import centres, extents
from fastrec.core.threads import parallel_map
from fastrec.detection.scenes import Scene
from fastrec.features.pyramid import CONTRAST_CHANNEL, frames_of

SIDE = 12
MAX_LEAN = 0.95
# The normal of an edge in each orientation bin, projected on the normals of the directions 0, 90, 45 and 135 degrees.
SHADOWS = np.abs(np.sin(np.radians(np.arange(8)[:, None] * 22.5 - [0, 90, 45, 135])))


def turned_extents(extent: np.ndarray, turns: np.ndarray, leans: np.ndarray | float = 0) -> np.ndarray:
    """(..., 2) widths and heights as seen along the axes of (..., 2, 2) turns."""
    across, down = extent[..., :1] * turns[..., 0, :], extent[..., 1:] * turns[..., 1, :]
    return np.sqrt(across**2 + down**2 + 2 * np.asarray(leans)[..., None] * across * down)


def with_leans(scenes: Sequence[Scene], n_classes: int, n_jobs: int | None) -> list[Scene]:
    """The scenes with each object's lean estimated from its edges.

    A convex shape's width along any direction is half the sum of its edges' projections on it. Texture and clutter
    blur that, so for each class the edges' say on width over height is first regressed on the boxes, which know.
    The same slope then gives the ratio of the two diagonal widths.
    """
    ratios = parallel_map(_log_width_ratios, scenes, n_jobs)
    upright = np.concatenate(ratios)[:, 0]
    classes, boxes = (np.concatenate([getattr(scene, name) for scene in scenes]) for name in ("classes", "boxes"))
    aspects = np.log(np.divide(*extents(boxes).T))
    slopes = np.bincount(classes, upright * aspects, n_classes) / (np.bincount(classes, upright**2, n_classes) + 0.05)
    leaning = []
    for scene, own in zip(scenes, ratios, strict=True):
        width, height = extents(scene.boxes).T
        leans = (
            np.tanh(np.maximum(slopes[scene.classes], 0) * own[:, 1]) * (width**2 + height**2) / (2 * width * height)
        )
        leaning.append(replace(scene, leans=np.clip(leans, -MAX_LEAN, MAX_LEAN)))
    return leaning


def _log_width_ratios(scene: Scene) -> np.ndarray:
    """(n, 2) from the edges in each box: log width over height, and the same for the two diagonals."""
    extent = extents(scene.boxes)
    pitch = np.tile(extent.max(axis=1, keepdims=True) / SIDE, 2)
    cells = scene.pyramid.cells(frames_of(centres(scene.boxes), pitch, SIDE, SIDE), SIDE, SIDE).astype(np.float32) ** 2
    inside = np.abs(np.arange(SIDE) - (SIDE - 1) / 2) <= (extent / pitch / 2 + 0.5)[:, :, None]
    edges = np.einsum("nybx,nyx,ny,nx->nb", cells[:, :, :8], cells[:, :, CONTRAST_CHANNEL], inside[:, 1], inside[:, 0])
    widths = np.log(edges @ SHADOWS + 1)
    return widths[:, ::2] - widths[:, 1::2]
