"""Which way each object faces, for classes that may be mirrored and have a front and a back.

Pooling both directions would let two heads add up to one animal. So such a class votes into two Hough maps, one for
each direction, and the second look only ever sees it facing one way.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastrec.core.limits import MAX_CLASSES
from fastrec.detection.scenes import Scene
from fastrec.detection.symmetry import box_views

ORIENTATIONS = slice(0, 8)
# With fewer objects than this, their mirror images are worth more as extra examples.
LEAST_OBJECTS = 20
ROUNDS = 12
# The mean of the objects' margins over their spread. Objects that lean either way by chance give about 1.3.
LEAST_CLARITY = 1.6


def with_facings(scenes: Sequence[Scene], n_classes: int, n_jobs: int | None) -> tuple[list[Scene], np.ndarray]:
    """The scenes with `backwards` set for each object, and for each class whether it has a front."""
    counts = [len(scene.boxes) for scene in scenes]
    index = np.repeat(np.arange(len(scenes)), counts)
    boxes, classes = (np.concatenate([getattr(scene, name) for scene in scenes]) for name in ("boxes", "classes"))
    n = len(boxes)
    plain, flipped = (box_views(scenes, index, boxes, 0, flip, n_jobs) for flip in (False, True))
    asymmetry = np.subtract(plain[:, :, ORIENTATIONS], flipped[:, :, ORIENTATIONS], dtype=np.float32).reshape(n, -1)
    backwards, has_front = np.zeros(n, bool), np.zeros(n_classes, bool)
    for c in np.flatnonzero(np.bincount(classes) >= LEAST_OBJECTS)[: MAX_CLASSES - n_classes]:
        signs, clarity = _align(asymmetry[classes == c])
        if clarity > LEAST_CLARITY:
            has_front[c], backwards[classes == c] = True, signs < 0
    parts = np.split(backwards, np.cumsum(counts)[:-1])
    return [replace(scene, backwards=own) for scene, own in zip(scenes, parts, strict=True)], has_front


def _align(asymmetry: np.ndarray) -> tuple[np.ndarray, float]:
    """Signs that make the objects' asymmetries agree, by power iteration in which no object counts for itself."""
    own = (asymmetry**2).sum(axis=1)
    margins = np.ones(len(asymmetry), np.float32)
    margins[0] = 2  # so that a set with as many facing each way does not cancel
    for last in [False] * ROUNDS + [True] * 2:
        shares = np.sign(margins) if last else margins / (np.abs(margins).max() + 1e-9)
        margins = asymmetry @ (shares @ asymmetry) - shares * own
    signs = np.where(margins < 0, -1, 1)
    margins *= shares
    return signs, float(margins.mean() / (margins.std() + 1e-9))
