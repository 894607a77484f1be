"""Drawing places in the training scenes, and the patches on which the forest is grown."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastrec.core.boxes import areas, centres, extents, intersection, sizes
from fastrec.core.threads import parallel_map
from fastrec.detection.augmentation import SURROUNDED_SHARE, Augmentation, is_flip, some
from fastrec.detection.geometry import LEVELS_PER_OCTAVE, PATCH, Geometry
from fastrec.detection.leaning import turned_extents
from fastrec.detection.scenes import Scene
from fastrec.features.pyramid import CELL, CHANNELS, frames_of

OFFSET_STEPS, ASPECT_STEPS = 4, 32
"""Offsets are kept in quarter cells, and log aspects in 32nds."""
# The pools from which each tree draws. Most background is easy, so its pool is larger.
OBJECT_PATCHES = 300_000
BACKGROUND_PATCHES = 1_000_000
# More views of one object than this add nothing.
MAX_VIEWS = 100
# At a scale this far from its own, an object is background: a part of it must not pass for the whole.
WRONG_SCALE = 2.6
# Objects are stretched a little, by this spread of the log, to stand for ones of other proportions.
STRETCH = 0.08
# The share of the sampled places that must be clear of every box.
LEAST_BACKGROUND = 0.001


@dataclass(frozen=True)
class Objects:
    """All the training objects, as columns."""

    scenes: np.ndarray
    boxes: np.ndarray
    classes: np.ndarray
    leans: np.ndarray
    backwards: np.ndarray
    folds: np.ndarray
    """-1 for a class that lies in one fold alone, and so cannot be held out."""

    @classmethod
    def of(cls, scenes: Sequence[Scene]) -> "Objects":
        index = np.repeat(np.arange(len(scenes)), [len(scene.own) for scene in scenes])
        boxes, classes, leans, backwards = (
            np.concatenate([getattr(scene, name)[scene.own] for scene in scenes])
            for name in ("boxes", "classes", "leans", "backwards")
        )
        folds = np.array([scene.fold for scene in scenes])[index]
        for c in np.unique(classes):
            if np.ptp(folds[classes == c]) == 0:
                folds[classes == c] = -1
        return cls(index, boxes, classes, leans, backwards, folds)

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
    table: np.ndarray
    """(n, 5) where a patch's first cell lies in the flat grids, its Hough map or -1 for background, the offset to its
    object's centre in x and y, and that object's log aspect."""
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
    """(n, rows, columns) whether each cell of each frame lies outside its scene."""
    y, x = np.mgrid[: shape[0], : shape[1]].reshape(2, -1)
    return _outside(scenes, index, _positions(frames, x, y)).reshape(len(frames), *shape)


def _outside(scenes: Sequence[Scene], index: np.ndarray, points: np.ndarray) -> np.ndarray:
    limits = np.array([scene.frame[2:] for scene in scenes], np.float32)[index].T[:, :, None]
    return np.logical_or(*((points < 0) | (points > limits)))


def _positions(frames: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(2, n_frames, n_cells) the image x and y of some cells of each frame."""
    maps = frames[:, :6].reshape(-1, 2, 3).swapaxes(0, 1).astype(np.float32)
    return maps @ np.array([x, y, np.ones_like(x)], np.float32)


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

    def grids(index: np.ndarray, middle: np.ndarray, size: np.ndarray, turns: np.ndarray) -> tuple[np.ndarray, ...]:
        """The grids' cells, which are beyond the image, their patches' centres, and which of those are in it."""
        pitch = np.tile(size[:, None] / geometry.cells, 2)
        frames = augmentation.fade(frames_of(middle, pitch, *shape, turns), random)
        points = _positions(frames, x + (PATCH - 1) / 2, y + (PATCH - 1) / 2)
        cells = describe(scenes, index, frames, shape, n_jobs)
        return cells, beyond_edges(scenes, index, frames, shape), points, ~_outside(scenes, index, points)

    chosen = objects.draw(math.ceil(OBJECT_PATCHES / geometry.cells**2), random)
    n, turns = len(chosen), augmentation.turns(len(chosen), random)
    extent = turned_extents(extents(objects.boxes[chosen]), turns, objects.leans[chosen])
    stretch = np.exp(random.normal(0, STRETCH, (n, 1)) * [1, -1])
    extent, turns = extent / stretch, turns * stretch[:, None]
    size = np.sqrt(extent.prod(axis=1)) * 2 ** (random.uniform(-0.5, 0.5, n) / LEVELS_PER_OCTAVE)
    shift, pitch = random.uniform(-0.5, 0.5, (n, 2)), size[:, None] / geometry.cells
    middle = centres(objects.boxes[chosen]) + np.einsum("nij,nj->ni", turns, shift) * pitch
    on_objects, beyond_objects, _, usable = grids(objects.scenes[chosen], middle, size, turns)
    half = np.maximum(extent / pitch / 2, 1)
    grid, place = np.nonzero(usable & (np.abs(places[:, 0]) <= half[:, :1]) & (np.abs(places[:, 1]) <= half[:, 1:]))
    offsets = np.column_stack([-places[place] - shift[grid], np.log(np.divide(*extent.T))[grid]])

    index, middle, size = random_places(scenes, objects, math.ceil(BACKGROUND_PATCHES / len(places)), random)
    size = np.maximum(size, geometry.ranges[:, 0].min() * 0.7)
    off_objects, beyond_others, points, free = grids(index, middle, size, augmentation.turns(len(index), random))
    _keep_background(scenes, index, points, size, free)
    other_grid, other_place = np.nonzero(free)

    stack, beyond = np.concatenate([on_objects, off_objects]), np.concatenate([beyond_objects, beyond_others])
    augmentation.spoil(stack, beyond & some(len(stack), SURROUNDED_SHARE, random), off_objects, random)
    grid_folds = np.concatenate([objects.folds[chosen], np.array([scene.fold for scene in scenes])[index]])
    maps = geometry.map_of(objects.classes[chosen], objects.backwards[chosen] != is_flip(turns))
    grid_classes = np.concatenate([maps, np.full(len(index), -1)])
    grid, place = np.concatenate([grid, n + other_grid]), np.concatenate([place, other_place])
    rows_of = np.zeros((len(grid), 5), np.int32)
    rows_of[:, 0], rows_of[:, 1] = grid * stack[0].size + (y * stack[0, 0].size + x)[place], grid_classes[grid]
    rows_of[: len(offsets), 2:] = np.rint(offsets * [OFFSET_STEPS, OFFSET_STEPS, ASPECT_STEPS])
    return Patches(stack, rows_of, grid_folds[grid])


def _keep_background(
    scenes: Sequence[Scene], index: np.ndarray, points: np.ndarray, size: np.ndarray, free: np.ndarray
) -> None:
    """Clear `free`, (n_grids, n_places), where a point lies on an object of about the grid's scale, or is ignored."""
    bare = free.copy()
    for run in runs(index, most=256):
        scene = scenes[index[run.start]]
        boxes = np.concatenate([scene.boxes, scene.ignore])
        low, high = points[:, run].min(axis=2).T, points[:, run].max(axis=2).T
        grid, box = np.nonzero(intersection(np.hstack([low, high]), boxes))
        grid += run.start
        (xs, ys), (x0, y0, x1, y1) = points[:, grid], boxes[box].T[:, :, None]
        covered = (xs >= x0) & (xs <= x1) & (ys >= y0) & (ys <= y1)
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
