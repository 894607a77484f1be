"""The windows on which the second look is trained, and what it should say of each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from fastrec.core.boxes import centres, extents, from_centres, intersection, sizes
from fastrec.detection.augmentation import (
    SURROUNDED_SHARE,
    Augmentation,
    cells_within,
    covers,
    is_flip,
    some,
    turn_matrices,
)
from fastrec.detection.hypotheses import Hypotheses
from fastrec.detection.leaning import turned_extents
from fastrec.detection.samples import Objects, beyond_edges, describe, random_places, runs
from fastrec.detection.scenes import Scene
from fastrec.detection.verification import CONTEXT, WINDOW_CELL, window_frames

WINDOW_CELLS = 144
MAX_WINDOW_ASPECT = 4
# Windows of each kind: on objects, near them, on the forest's hypotheses, anywhere, and on toppled objects.
TIGHT, LOOSE, PROPOSED, RANDOM, TOPPLED = 4000, 5000, 7000, 1500, 3500
# How far such boxes miss, in shares of their extent: as a corrected box does, and as a mode does.
TIGHT_SPREAD, LOOSE_SPREAD = 0.04, 0.15
# Background windows, from which others borrow cells.
DONORS = 800
# The shares that get other surroundings, lose their object, or are partly covered, so that none of those misleads.
MOVED_SHARE, HOLLOW_SHARE, HIDDEN_SHARE = 0.3, 0.05, 0.3
# The wanted verdict rises from 0 to 1 as the box's IoU with an object goes from the first of these to the second.
VERDICT_RAMP = (0.42, 0.82)
# Boxes with this IoU or more also learn their correction.
NEAR = 0.45
# A window with this share in an ignored box is left out, unless it is near an object.
IGNORED_SHARE = 0.3


@dataclass(frozen=True)
class Examples:
    cells: np.ndarray
    targets: np.ndarray
    """(n, n_classes + 4) the wanted outputs."""
    near: np.ndarray
    folds: np.ndarray


@dataclass(frozen=True)
class Windows:
    """Boxes along turned axes."""

    scenes: np.ndarray
    middles: np.ndarray
    extents: np.ndarray
    turns: np.ndarray
    folds: np.ndarray
    toppled: np.ndarray
    """Turned further than the objects ever are, so whatever it shows is background."""

    def __getitem__(self, rows: Any) -> "Windows":
        return Windows(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def join(cls, parts: list["Windows"]) -> "Windows":
        """All the parts' windows, in the order of their scenes."""
        joined = cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))
        return joined[np.argsort(joined.scenes, kind="stable")]


def draw_examples(
    scenes: Sequence[Scene],
    objects: Objects,
    proposals: tuple[np.ndarray, Hypotheses],
    upright: np.ndarray,
    has_front: np.ndarray,
    augmentation: Augmentation,
    random: np.random.Generator,
    n_jobs: int | None,
) -> Examples:
    """`proposals` are the forest's held-out hypotheses, after their scenes' indices. `upright` and `has_front`
    say of each class whether its objects have a right way up, and a direction in which windows should show them."""
    aspect = np.exp(np.log(np.divide(*extents(objects.boxes).T)).mean()) if augmentation.rotation < 45 else 1
    columns = round(math.sqrt(WINDOW_CELLS * np.clip(aspect, 1 / MAX_WINDOW_ASPECT, MAX_WINDOW_ASPECT)))
    shape = round(WINDOW_CELLS / columns), columns

    def examples(parts: list[Windows], donors: np.ndarray | None) -> Examples:
        chosen = Windows.join(parts)
        targets, near, ignored = _wanted(scenes, chosen, has_front)
        chosen, targets, near = chosen[~ignored], targets[~ignored], near[~ignored]
        frames = augmentation.fade(window_frames(shape, chosen.middles, chosen.extents, chosen.turns), random)
        cells = describe(scenes, chosen.scenes, frames, shape, n_jobs, WINDOW_CELL)
        if donors is not None and len(donors):
            n = len(cells)
            swapped = beyond_edges(scenes, chosen.scenes, frames, shape) & some(n, SURROUNDED_SHARE, random)
            # Some objects move to other surroundings, and some surroundings lose their object.
            on_object = cells_within(from_centres(targets[:, -4:-2], np.exp(targets[:, -2:])) / CONTEXT + 0.5, shape)
            hollow = near & (random.random(n) < HOLLOW_SHARE)
            swapped |= np.where(hollow[:, None, None], on_object, ~on_object & some(n, MOVED_SHARE, random))
            targets[hollow], near[hollow] = 0, False
            augmentation.spoil(
                cells, swapped | covers(n, shape, random) & some(n, HIDDEN_SHARE, random), donors, random
            )
        return Examples(cells, targets, near, chosen.folds)

    plain = examples([_anywhere(scenes, objects, DONORS, augmentation, random)], None)
    parts = [
        _around(objects, objects.draw(TIGHT, random), TIGHT_SPREAD, has_front, augmentation, random),
        _around(objects, objects.draw(LOOSE, random), LOOSE_SPREAD, has_front, augmentation, random),
        _anywhere(scenes, objects, RANDOM, augmentation, random),
    ]
    # An object on its side has the right texture and the wrong shape, so the model cannot get by on texture.
    chosen = objects.draw(TOPPLED, random)
    level = _around(objects, chosen[upright[objects.classes[chosen]]], LOOSE_SPREAD, has_front, augmentation, random)
    angles = random.uniform(0.3, 1.7, len(level.scenes)) * np.pi
    parts.append(replace(level, turns=level.turns @ turn_matrices(angles, level.toppled), toppled=~level.toppled))
    index, found = proposals
    if len(index):
        chances, n = np.cumsum(np.minimum(found.heights, 1)), min(PROPOSED, 8 * len(index))
        drawn = np.searchsorted(chances, (np.arange(n) + 0.5) * (chances[-1] / n))
        jitter = random.normal(0, TIGHT_SPREAD, (n, 4)) * np.tile(extents(found.boxes[drawn]), 2)
        turns = augmentation.turns(n, random, np.where(has_front[found.classes], found.backwards, -1)[drawn])
        parts.append(_at(scenes, index[drawn], found.boxes[drawn] + jitter, turns))
    return examples(parts, plain.cells[~plain.near])


def _around(
    objects: Objects,
    chosen: np.ndarray,
    spread: float,
    has_front: np.ndarray,
    augmentation: Augmentation,
    random: np.random.Generator,
) -> Windows:
    """Boxes that miss an object's by about `spread` of its extent."""
    boxes, n = objects.boxes[chosen], len(chosen)
    turns = augmentation.turns(n, random, np.where(has_front[objects.classes], objects.backwards, -1)[chosen])
    extent = turned_extents(extents(boxes), turns, objects.leans[chosen])
    error = spread * random.standard_normal((n, 4))
    middles = centres(boxes) + np.einsum("nij,nj->ni", turns, error[:, :2] * extent)
    extent *= np.exp(1.3 * error[:, 2:3] + 0.6 * error[:, 3:] * [1, -1])
    return Windows(objects.scenes[chosen], middles, extent, turns, objects.folds[chosen], np.zeros(n, bool))


def _at(scenes: Sequence[Scene], index: np.ndarray, boxes: np.ndarray, turns: np.ndarray) -> Windows:
    folds = np.array([scene.fold for scene in scenes])[index]
    return Windows(
        index, centres(boxes), turned_extents(extents(boxes), turns), turns, folds, np.zeros(len(index), bool)
    )


def _anywhere(
    scenes: Sequence[Scene], objects: Objects, n: int, augmentation: Augmentation, random: np.random.Generator
) -> Windows:
    index, points, size = random_places(scenes, objects, n, random)
    shapes = (extents(objects.boxes) / sizes(objects.boxes)[:, None])[random.integers(len(objects.boxes), size=n)]
    return _at(scenes, index, from_centres(points, shapes * size[:, None]), augmentation.turns(n, random))


def _wanted(
    scenes: Sequence[Scene], windows: Windows, has_front: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each window's wanted outputs, whether it is near an object, and whether it is to be ignored."""
    n, n_classes = len(windows.scenes), len(has_front)
    back_to_front = np.zeros(n, bool)
    targets, near, ignored = np.zeros((n, n_classes + 4), np.float32), np.zeros(n, bool), np.zeros(n, bool)
    for run in runs(windows.scenes, most=512):
        scene, own = scenes[windows.scenes[run.start]], windows[run]
        if len(scene.boxes):
            shifts = (centres(scene.boxes) - own.middles[:, None]) @ own.turns
            truth, extent = turned_extents(extents(scene.boxes), own.turns[:, None], scene.leans), own.extents[:, None]
            shared = _area(np.minimum(np.maximum((truth + extent) / 2 - np.abs(shifts), 0), np.minimum(truth, extent)))
            overlaps = shared / (_area(truth) + _area(extent) - shared)
            best = np.arange(len(overlaps)), overlaps.argmax(axis=1)
            near[run] = (overlaps[best] >= NEAR) & ~own.toppled
            back_to_front[run] = has_front[scene.classes[best[1]]] & (scene.backwards[best[1]] != is_flip(own.turns))
            targets[run][best[0], scene.classes[best[1]]] = np.interp(overlaps[best], VERDICT_RAMP, (0, 1))
            targets[run, -4:] = np.hstack([shifts[best] / own.extents, np.log(truth[best] / own.extents)])
        if len(scene.ignore):
            covered = intersection(from_centres(own.middles, own.extents), scene.ignore).max(axis=1)
            ignored[run] = covered > IGNORED_SHARE * _area(own.extents)
    targets[~near] = 0
    return targets, near, np.where(near, back_to_front, ignored)


def _area(extent: np.ndarray) -> np.ndarray:
    return extent[..., 0] * extent[..., 1]
