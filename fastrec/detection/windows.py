"""The windows on which the second look is trained, and what it should say of each."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from fastrec.core.boxes import centres, extents, intersection, sizes
from fastrec.detection.augmentation import Augmentation, turned_extents
from fastrec.detection.samples import Objects, random_places, runs
from fastrec.detection.scenes import Scene

# The wanted verdict rises from 0 to 1 as the box's IoU with an object goes from the first of these to the second.
VERDICT_RAMP = (0.35, 0.75)
# Boxes with this IoU or more also learn their correction.
NEAR = 0.3


@dataclass(frozen=True)
class Windows:
    """Boxes along turned axes."""

    scenes: np.ndarray
    middles: np.ndarray
    extents: np.ndarray
    turns: np.ndarray
    folds: np.ndarray

    def __getitem__(self, rows: Any) -> "Windows":
        return Windows(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def join(cls, parts: list["Windows"]) -> "Windows":
        """All the parts' windows, in the order of their scenes."""
        joined = cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))
        return joined[np.argsort(joined.scenes, kind="stable")]


def around_objects(
    objects: Objects, n: int, spread: float, augmentation: Augmentation, random: np.random.Generator
) -> Windows:
    """Boxes that miss an object's by about `spread` of its extent."""
    chosen = objects.draw(n, random)
    boxes, n = objects.boxes[chosen], len(chosen)
    turns = augmentation.turns(n, random)
    extent = turned_extents(extents(boxes), turns)
    error = spread * random.standard_normal((n, 4))
    middles = centres(boxes) + np.einsum("nij,nj->ni", turns, error[:, :2] * extent)
    extent *= np.exp(1.3 * error[:, 2:3] + 0.6 * error[:, 3:] * [1, -1])
    return Windows(objects.scenes[chosen], middles, extent, turns, objects.folds[chosen])


def at_boxes(
    scenes: Sequence[Scene], index: np.ndarray, boxes: np.ndarray, augmentation: Augmentation, random: np.random.Generator
) -> Windows:
    turns = augmentation.turns(len(index), random)
    folds = np.array([scene.fold for scene in scenes])[index]
    return Windows(index, centres(boxes), turned_extents(extents(boxes), turns), turns, folds)


def anywhere(
    scenes: Sequence[Scene], objects: Objects, n: int, augmentation: Augmentation, random: np.random.Generator
) -> Windows:
    index, points, size = random_places(scenes, objects, n, random)
    shapes = (extents(objects.boxes) / sizes(objects.boxes)[:, None])[random.integers(len(objects.boxes), size=n)]
    half = shapes * size[:, None] / 2
    return at_boxes(scenes, index, np.hstack([points - half, points + half]), augmentation, random)


def wanted(scenes: Sequence[Scene], windows: Windows, n_classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(n, n_classes + 4) outputs for each window, whether it is near an object, and whether it is to be ignored."""
    n = len(windows.scenes)
    targets, near, ignored = np.zeros((n, n_classes + 4), np.float32), np.zeros(n, bool), np.zeros(n, bool)
    for run in runs(windows.scenes):
        scene, own = scenes[windows.scenes[run.start]], windows[run]
        if len(scene.boxes):
            shifts = (centres(scene.boxes) - own.middles[:, None]) @ own.turns
            truth, extent = turned_extents(extents(scene.boxes), own.turns[:, None]), own.extents[:, None]
            shared = np.clip((truth + extent) / 2 - np.abs(shifts), 0, np.minimum(truth, extent)).prod(axis=2)
            overlaps = shared / (truth.prod(axis=2) + extent.prod(axis=2) - shared)
            best = np.arange(len(overlaps)), overlaps.argmax(axis=1)
            near[run] = overlaps[best] >= NEAR
            targets[run][best[0], scene.classes[best[1]]] = np.interp(overlaps[best], VERDICT_RAMP, (0, 1))
            targets[run, -4:] = np.hstack([shifts[best] / own.extents, np.log(truth[best] / own.extents)])
        if len(scene.ignore):
            boxes = np.hstack([own.middles - own.extents / 2, own.middles + own.extents / 2])
            ignored[run] = intersection(boxes, scene.ignore).max(axis=1) > NEAR * own.extents.prod(axis=1)
    targets[~near] = 0
    return targets, near, ignored & ~near
