"""What flipping and turning do to the classes: whether some are mirror images, and which have a right way up."""

from collections.abc import Sequence

import numpy as np

from fastrec.core.boxes import centres, extents
from fastrec.detection.augmentation import turn_matrices
from fastrec.detection.leaning import turned_extents
from fastrec.detection.samples import Objects, describe
from fastrec.detection.scenes import Scene
from fastrec.features.pyramid import frames_of

PER_CLASS = 40
MOST_OBJECTS = 600
SIDE = 8
ANGLE_STEP = 15
# A class is handed if flipping its objects lowers by this much the share that resemble their own class most.
HANDED_DROP = 0.35
# A class is upright if this share of its toppled objects look less like the class than they did standing.
UPRIGHT_SHARE = 0.9
TOPPLINGS = (60, 120, 180, 240, 300)


def box_views(
    scenes: Sequence[Scene], index: np.ndarray, boxes: np.ndarray, angle: float, flipped: bool, n_jobs: int | None
) -> np.ndarray:
    """(n, SIDE, channels, SIDE) cells of boxes in the scenes `index`, all turned by one angle in degrees."""
    turns = turn_matrices(np.full(len(boxes), np.radians(angle)), np.full(len(boxes), flipped))
    frames = frames_of(centres(boxes), turned_extents(extents(boxes), turns) / SIDE, SIDE, SIDE, turns)
    return describe(scenes, index, frames, (SIDE, SIDE), n_jobs)


class Specimens:
    """A few objects of each class, to be looked at from any side."""

    def __init__(self, scenes: Sequence[Scene], objects: Objects, n_classes: int, n_jobs: int | None) -> None:
        count = max(min(PER_CLASS, MOST_OBJECTS // n_classes), 3)
        members = [np.flatnonzero(objects.classes == c) for c in range(n_classes)]
        chosen = np.sort(np.concatenate([own[:: len(own) // count + 1] for own in members]))
        self.scenes, self.n_classes, self.n_jobs = scenes, n_classes, n_jobs
        self.index, self.boxes, self.classes = objects.scenes[chosen], objects.boxes[chosen], objects.classes[chosen]
        self.standing = self.views(0)

    def views(self, angle: float, flipped: bool = False) -> np.ndarray:
        cells = box_views(self.scenes, self.index, self.boxes, angle, flipped, self.n_jobs)
        return cells.reshape(len(cells), -1).astype(float)

    def are_handed(self, rotation: float) -> bool:
        """Whether some classes are each other's mirror images: compare how well an object's nearest neighbour names
        its class, as it is and flipped."""
        if self.n_classes < 2:
            return False
        classes, steps = self.classes, round(min(2 * rotation, 180) / ANGLE_STEP)
        counts = np.bincount(classes)
        has_kin = counts[classes] > 1
        agreement = []
        for flipped in (False, True):
            distances = np.full((len(classes),) * 2, np.inf)
            for angle in range(-steps * ANGLE_STEP, steps * ANGLE_STEP + 1, ANGLE_STEP):
                turned = self.views(angle, flipped)
                squares = (turned**2).sum(axis=1)[:, None] + (self.standing**2).sum(axis=1)
                distances = np.minimum(distances, squares - 2 * turned @ self.standing.T)
            distances[has_kin, has_kin] = np.inf  # an object is not its own neighbour, unless its class has no other
            agreement.append(np.bincount(classes, classes[distances.argmin(axis=1)] == classes) / np.maximum(counts, 1))
        return bool((agreement[0] - agreement[1] > HANDED_DROP).any())

    def are_upright(self) -> np.ndarray:
        """For each class, whether toppling changes its objects in one common way. It does not change a coin."""
        changes = self.standing - np.array([self.views(angle) for angle in TOPPLINGS])
        upright = np.zeros(self.n_classes, bool)
        for c in np.unique(self.classes):
            own = changes[:, self.classes == c]
            usual = own.mean(axis=0)
            upright[c] = ((own * (usual.sum(axis=0) - usual)).sum(axis=2) > 0).mean() > UPRIGHT_SHARE
        return upright
