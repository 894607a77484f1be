"""Telling whether some classes are mirror images of each other, such as left and right wings."""

from collections.abc import Sequence

import numpy as np

from fastrec.core.boxes import centres, extents
from fastrec.detection.augmentation import turn_matrices, turned_extents
from fastrec.detection.samples import Objects, describe
from fastrec.detection.scenes import Scene
from fastrec.features.pyramid import frames_of

PER_CLASS = 40
MOST_OBJECTS = 600
SIDE = 8
ANGLE_STEP = 15
# A class is handed if flipping its objects lowers by this much the share that resemble their own class most.
HANDED_DROP = 0.35


def classes_are_handed(scenes: Sequence[Scene], objects: Objects, rotation: float, n_jobs: int | None) -> bool:
    """Compare how well each object's nearest neighbour names its class, as it is and flipped."""
    labels = np.unique(objects.classes)
    if len(labels) < 2:
        return False
    count = max(min(PER_CLASS, MOST_OBJECTS // len(labels)), 3)
    members = [np.flatnonzero(objects.classes == c) for c in labels]
    chosen = np.sort(np.concatenate([own[:: -(-len(own) // count)] for own in members]))
    boxes, classes, n = objects.boxes[chosen], objects.classes[chosen], len(chosen)

    def views(angle: float, flipped: bool) -> np.ndarray:
        turns = turn_matrices(np.full(n, np.radians(angle)), np.full(n, flipped))
        frames = frames_of(centres(boxes), turned_extents(extents(boxes), turns) / SIDE, SIDE, SIDE, turns)
        return describe(scenes, objects.scenes[chosen], frames, (SIDE, SIDE), n_jobs).reshape(n, -1).astype(np.float32)

    upright = views(0, False)
    steps = round(min(2 * rotation, 180) / ANGLE_STEP)
    agreement = []
    for flipped in (False, True):
        distances = np.full((n, n), np.inf)
        for angle in np.arange(-steps, steps + 1) * ANGLE_STEP:
            turned = views(angle, flipped)
            squares = (turned**2).sum(axis=1)[:, None] + (upright**2).sum(axis=1) - 2 * turned @ upright.T
            distances = np.minimum(distances, squares)
        alone = np.bincount(classes)[classes] == 1
        distances[~alone, ~alone] = np.inf  # an object is not its own neighbour, unless its class has no other
        agrees = classes[distances.argmin(axis=1)] == classes
        agreement.append(np.array([agrees[classes == c].mean() for c in labels]))
    return bool((agreement[0] - agreement[1] > HANDED_DROP).any())
