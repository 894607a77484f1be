"""Drawing places in the training scenes, and the patches on which the forest is grown."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastrec.core.boxes import areas, centres, extents, sizes
from fastrec.core.threads import parallel_map
from fastrec.detection.augmentation import Augmentation, turned_extents
from fastrec.detection.geometry import LEVELS_PER_OCTAVE, PATCH, Geometry
from fastrec.detection.scenes import Scene
from fastrec.features.pyramid import CELL, CHANNELS, frames_of

OBJECT_PATCHES = 300_000
BACKGROUND_PATCHES = 600_000
# More views of one object than this add nothing.
MAX_VIEWS = 100
# At a scale this far from its own, an object is background: a part of it must not pass for the whole.
WRONG_SCALE = 2.0
# The share of the sampled places that must be clear of every box.
LEAST_BACKGROUND = 0.001


@dataclass(frozen=True)
class Objects:
    """All the training objects, as columns."""

    scenes: np.ndarray
    boxes: np.ndarray
    classes: np.ndarray
    folds: np.ndarray
    """-1 for a class that lies in one fold alone, and so cannot be held out."""

    @classmethod
    def of(cls, scenes: Sequence[Scene]) -> "Objects":
        owned = [scene.own for scene in scenes]
        index = np.repeat(np.arange(len(scenes)), [len(own) for own in owned])
        boxes = np.concatenate([scene.boxes[own] for scene, own in zip(scenes, owned, strict=True)])
        classes = np.concatenate([scene.classes[own] for scene, own in zip(scenes, owned, strict=True)])
        folds = np.array([scene.fold for scene in scenes])[index]
        for c in np.unique(classes):
            if np.ptp(folds[classes == c]) == 0:
                folds[classes == c] = -1
        return cls(index, boxes, classes, folds)

    def draw(self, n: int, random: np.random.Generator) -> np.ndarray:
        """Up to n indices, evenly spread over a class's objects. A class gets a share by the root of its count."""
        weights = np.bincount(self.classes)[self.classes] ** -0.5
        n = min(n, MAX_VIEWS * len(weights))
        return np.searchsorted(np.cumsum(weights) / weights.sum(), (np.arange(n) + random.random() * 0.99) / n)


@dataclass(frozen=True)
class Patches:
    """Patches as places in a stack of small grids, so that none is ever copied."""

    grids: np.ndarray
    """(n_grids, rows, CHANNELS, columns)."""
    starts: np.ndarray
    """(n,) where each patch's first cell lies in the flat grids."""
    classes: np.ndarray
    """(n,) -1 for background."""
    offsets: np.ndarray
    """(n, 3) to the object's centre in cells, and its log aspect."""
    folds: np.ndarray


def describe(
    scenes: Sequence[Scene],
    index: np.ndarray,
    frames: np.ndarray,
    shape: tuple[int, int],
    n_jobs: int | None,
    cell: int = CELL,
) -> np.ndarray:
    """(n, rows, CHANNELS, columns) cells of frames that lie in the scenes `index`."""
    out = np.empty((len(frames), shape[0], CHANNELS, shape[1]), np.uint8)

    def fill(run: slice) -> None:
        out[run] = scenes[index[run.start]].pyramid.cells(frames[run], *shape, cell)

    parallel_map(fill, runs(index, most=256), n_jobs)
    return out


def beyond_edges(scenes: Sequence[Scene], index: np.ndarray, frames: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """(n, rows, 1, columns) whether each cell of each frame lies outside its scene, where it sees a reflection."""
    limits = np.array([scene.frame[2:] for scene in scenes], np.float32)[index]
    y, x = np.mgrid[: shape[0], : shape[1]].reshape(2, -1)
    places = np.stack([x, y, np.ones_like(x)]).astype(np.float32)
    xs, ys = (frames[:, columns].astype(np.float32) @ places for columns in (slice(0, 3), slice(3, 6)))
    outside = (xs < 0) | (ys < 0) | (xs > limits[:, :1]) | (ys > limits[:, 1:])
    return outside.reshape(len(frames), shape[0], 1, shape[1])


def runs(values: np.ndarray, most: int) -> list[slice]:
    """The stretches of equal values, none longer than `most`."""
    edges = [0, *(np.flatnonzero(np.diff(values)) + 1).tolist(), len(values)]
    return [slice(start, min(start + most, b)) for a, b in itertools.pairwise(edges) for start in range(a, b, most)]


def random_places(
    scenes: Sequence[Scene], objects: Objects, n: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Scene indices, in order, with a point in each and an object size at which to look at it."""
    regions = np.array([np.clip(scene.region, 0, np.tile(scene.frame[2:], 2)) for scene in scenes])
    weights = np.sqrt(areas(regions)) * [scene.whole for scene in scenes]
    index = np.sort(random.choice(len(scenes), n, p=weights / weights.sum()))
    points = regions[index, :2] + random.random((n, 2)) * extents(regions)[index]
    size = sizes(objects.boxes)[random.choice(objects.draw(n, random), n)] * 2 ** random.uniform(-2, 1, n)
    return index, points, size


def draw_patches(
    scenes: Sequence[Scene],
    objects: Objects,
    geometry: Geometry,
    augmentation: Augmentation,
    random: np.random.Generator,
    n_jobs: int | None,
) -> Patches:
    """Patches on the objects, each object scaled to the working size, and patches of background at all scales."""
    columns, rows = (2 * reach + 1 for reach in geometry.reach)
    shape = (rows + PATCH - 1, columns + PATCH - 1)
    y, x = np.mgrid[:rows, :columns].reshape(2, -1)
    places = np.column_stack([x, y]) - geometry.reach  # of each patch's centre, from the grid's

    outside = []

    def grids(index: np.ndarray, middle: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, ...]:
        turns, pitch = augmentation.turns(len(index), random), np.tile(size[:, None] / geometry.cells, 2)
        frames = augmentation.fade(frames_of(middle, pitch, *shape, turns), random)
        points = middle[:, None] + places @ (turns * pitch[:, None]).transpose(0, 2, 1)
        limits = np.array([scene.frame[2:] for scene in scenes])[index, None]
        inside = (points >= 0) & (points <= limits)
        outside.append(beyond_edges(scenes, index, frames, shape))
        return describe(scenes, index, frames, shape, n_jobs), turns, points, inside[..., 0] & inside[..., 1]

    chosen = objects.draw(math.ceil(OBJECT_PATCHES / geometry.cells**2), random)
    boxes, n = objects.boxes[chosen], len(chosen)
    size = sizes(boxes) * 2 ** (random.uniform(-0.5, 0.5, n) / LEVELS_PER_OCTAVE)
    shift = random.uniform(-0.5, 0.5, (n, 2))
    middle = centres(boxes) + shift * (size / geometry.cells)[:, None]
    on_objects, turns, _, usable = grids(objects.scenes[chosen], middle, size)
    half = turned_extents(extents(boxes), turns) * (geometry.cells / size / 2)[:, None]
    usable &= (np.abs(places) <= np.maximum(half, 1)[:, None]).all(axis=2)
    grid, place = np.nonzero(usable)
    to_centre = -places[place] - np.einsum("ni,nij->nj", shift, turns)[grid]
    offsets = np.column_stack([to_centre, np.log(half[:, 0] / half[:, 1])[grid]])

    index, middle, size = random_places(scenes, objects, math.ceil(BACKGROUND_PATCHES / len(places)), random)
    size = np.maximum(size, geometry.ranges[:, 0].min() * 0.7)
    off_objects, _, points, free = grids(index, middle, size)
    _keep_background(scenes, index, points, size, free)
    other_grid, other_place = np.nonzero(free)

    stack = np.concatenate([on_objects, off_objects])
    augmentation.spoil(stack, np.concatenate(outside), off_objects, random, hide=False)
    grid_folds = np.concatenate([objects.folds[chosen], np.array([scene.fold for scene in scenes])[index]])
    grid_classes = np.concatenate([objects.classes[chosen], np.full(len(index), -1)])
    grid, place = np.concatenate([grid, n + other_grid]), np.concatenate([place, other_place])
    starts = grid * stack[0].size + y[place] * stack[0, 0].size + x[place]
    offsets = np.concatenate([offsets, np.zeros((len(other_grid), 3))]).astype(np.float32)
    return Patches(stack, starts.astype(np.int32), grid_classes[grid].astype(np.int32), offsets, grid_folds[grid])


def _keep_background(
    scenes: Sequence[Scene], index: np.ndarray, points: np.ndarray, size: np.ndarray, free: np.ndarray
) -> None:
    """Clear `free`, (n_grids, n_places), where a point lies on an object of about the grid's scale, or is ignored."""
    bare = free.copy()
    for run in runs(index, most=256):
        scene = scenes[index[run.start]]
        boxes = np.concatenate([scene.boxes, scene.ignore])
        low, high = points[run].min(axis=1), points[run].max(axis=1)
        grid, box = np.nonzero(((low[:, None] <= boxes[:, 2:]) & (high[:, None] >= boxes[:, :2])).all(axis=2))
        grid += run.start
        within = (points[grid] >= boxes[box, None, :2]) & (points[grid] <= boxes[box, None, 2:])
        covered = within[..., 0] & within[..., 1]
        ratio = sizes(boxes)[box] / size[grid]
        matters = (box >= len(scene.boxes)) | ((ratio < WRONG_SCALE) & (ratio > 1 / WRONG_SCALE))
        for mask, pairs in ((bare, slice(None)), (free, matters)):
            pair, place = np.nonzero(covered[pairs])
            mask[grid[pairs][pair], place] = False
    if bare.mean() < LEAST_BACKGROUND:
        raise ValueError(
            "the training images have no background: their boxes cover them. Add some images without the object "
            "(an empty array of boxes marks one), or wider views."
        )
