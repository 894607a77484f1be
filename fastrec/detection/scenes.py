"""Reading the training images, one at a time, into a store of bounded size."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastrec.core.boxes import centres, extents, intersection, sizes
from fastrec.core.detections import Detections
from fastrec.core.images import ImageLike, as_pixels, image_name
from fastrec.core.threads import chunks, parallel_map
from fastrec.detection.geometry import FRAMED_SHARE
from fastrec.features.pyramid import Pyramid, usual_range

FOLDS = 3
# Whole scenes are kept up to the first budget, then only the surroundings of objects up to the second.
SCENE_BYTES = 320 * 2**20
TOTAL_BYTES = 448 * 2**20
# A large image is cut into pieces of this side, in pixels of its pyramid's first level.
PIECE_SIDE = 1536
SURVEYED_PER_CLASS = 8
READ_TOGETHER = 4


@dataclass(frozen=True)
class Scene:
    """An image, or a piece of one, with its boxes in the piece's own pixels."""

    pyramid: Pyramid
    boxes: np.ndarray
    classes: np.ndarray
    leans: np.ndarray
    """See leaning.py."""
    backwards: np.ndarray
    """See facing.py."""
    ignore: np.ndarray
    region: np.ndarray
    """The box that this piece answers for. The rest of it is context, and belongs to its neighbours."""
    image: int
    origin: np.ndarray
    """(4,) what to add to a box to get it in the image's pixels."""
    fold: int
    whole: bool
    """False for the surroundings of one object, which give no background."""

    def holds(self, points: np.ndarray) -> np.ndarray:
        return _within(points, self.region)

    @cached_property
    def own(self) -> np.ndarray:
        """Indices of the objects that this piece answers for."""
        return np.flatnonzero(self.holds(centres(self.boxes)))

    @property
    def frame(self) -> np.ndarray:
        return np.array([0.0, 0, self.pyramid.width, self.pyramid.height])


@dataclass(frozen=True)
class TrainingSet:
    """Checked ground truth, with class indices for labels, and the images still unread."""

    images: Sequence[ImageLike]
    objects: list[Detections]
    ignore: list[np.ndarray]
    n_classes: int

    def read(self, index: int) -> np.ndarray:
        pixels, boxes = as_pixels(self.images[index], index), self.objects[index].boxes
        height, width = pixels.shape[:2]
        name = image_name(self.images[index], index)
        if not pixels.size:
            raise ValueError(f"{name} has no pixels")
        outside = intersection(boxes, np.array([[0, 0, width, height]]))[:, 0] <= 0
        if outside.any():
            raise ValueError(f"{name} is {width} x {height}, and its box {boxes[outside][0].tolist()} lies outside it")
        return pixels

    def in_turns(self, random: np.random.Generator) -> list[tuple[int, int]]:
        """(image, fold) pairs in which the classes take turns, so that a rare one is never crowded out."""
        counts = np.bincount(np.concatenate([found.labels for found in self.objects]), minlength=self.n_classes)
        queues: list[list[int]] = [[] for _ in range(self.n_classes + 1)]
        for index in random.permutation(len(self.images)).tolist():
            classes = self.objects[index].labels
            queues[classes[counts[classes].argmin()] if len(classes) else -1].append(index)
        folds = {index: n % FOLDS for n, index in enumerate(itertools.chain(*queues))}
        return [(index, folds[index]) for turn in itertools.zip_longest(*queues) for index in turn if index is not None]

    def framed(self, order: list[tuple[int, int]], n_jobs: int | None) -> np.ndarray:
        """For each class, whether its objects typically fill their images, judged from a few."""
        chosen = [
            list(itertools.islice((i for i, _ in order if c in self.objects[i].labels), SURVEYED_PER_CLASS))
            for c in range(self.n_classes)
        ]
        indices = sorted(set(itertools.chain(*chosen)))
        sides = parallel_map(lambda i: math.sqrt(math.prod(self.read(i).shape[:2])), indices, n_jobs)
        shares = {i: sizes(self.objects[i].boxes) / side for i, side in zip(indices, sides, strict=True)}
        return np.array(
            [
                np.median(np.concatenate([shares[i][self.objects[i].labels == c] for i in own])) > FRAMED_SHARE
                for c, own in enumerate(chosen)
            ]
        )


def read_scenes(
    data: TrainingSet, order: list[tuple[int, int]], finest: float, n_jobs: int | None, report: Callable[[float], None]
) -> list[Scene]:
    """Scenes from as many images as the budgets hold. With too few images for the folds, each is cut into strips."""
    strips = sum(len(found) > 0 for found in data.objects) < FOLDS
    scenes: list[Scene] = []
    spent = 0
    for batch in chunks(len(order), READ_TOGETHER):
        allowance = max(SCENE_BYTES - spent, 0) / min(len(order) - batch.start, 64)
        wanted = [entry for entry in order[batch] if allowance or len(data.objects[entry[0]])]

        def cut(entry: tuple[int, int], allowance: float = allowance) -> list[Scene]:
            return list(_cut(data, *entry, finest, strips, allowance))

        for scene in itertools.chain(*parallel_map(cut, wanted, n_jobs)):
            scenes.append(scene)
            spent += scene.pyramid.values.nbytes
        report(batch.stop / len(order))
        if spent >= TOTAL_BYTES:
            break
    return scenes


def _cut(data: TrainingSet, index: int, fold: int, finest: float, strips: bool, allowance: float) -> Iterator[Scene]:
    pixels, objects = data.read(index), data.objects[index]
    height, width = pixels.shape[:2]
    span = usual_range(pixels)
    middles = centres(objects.boxes)

    def piece(region: np.ndarray, margin: float, fold: int, whole: bool) -> Scene:
        limits = np.array([width, height] * 2)
        x0, y0, x1, y1 = np.clip(region + np.array([-1, -1, 1, 1]) * (margin + 1), 0, limits).astype(int)
        x0, y0 = min(x0, width - 1), min(y0, height - 1)
        pyramid = Pyramid.of(pixels[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)], finest, True, span=span)
        near = intersection(objects.boxes, np.array([[x0, y0, x1, y1]]))[:, 0] > 0
        shift = np.array([x0, y0, x0, y0])
        boxes, ignore = objects.boxes[near] - shift, data.ignore[index] - shift
        return Scene(
            pyramid,
            boxes,
            objects.labels[near],
            np.zeros(len(boxes)),
            np.zeros(len(boxes), bool),
            ignore,
            region - shift,
            index,
            shift,
            fold,
            whole,
        )

    regions = _regions(width, height, PIECE_SIDE * 2 ** int(math.log2(max(finest, 1))), middles if strips else None)
    inside = [_within(middles, region) for region in regions]
    spent = 0
    for n in sorted(range(len(regions)), key=lambda n: -inside[n].sum()):
        boxes = objects.boxes[inside[n]]
        own_fold = (fold + n) % FOLDS if strips else fold
        reach = extents(boxes).max(axis=1)
        crowded = ((2 * reach) ** 2).sum() > width * height / len(regions)
        if spent < allowance or crowded:
            parts = [piece(regions[n], reach.max(initial=0), own_fold, spent < allowance)]
        else:
            points = np.tile(middles[inside[n]], 2) + np.array([-1e-3, -1e-3, 1e-3, 1e-3])
            parts = [piece(point, side, own_fold, False) for point, side in zip(points, reach, strict=True)]
        yield from parts
        spent += sum(part.pyramid.values.nbytes for part in parts)
        if spent > TOTAL_BYTES / min(len(data.images), READ_TOGETHER):
            return


def _within(points: np.ndarray, region: np.ndarray) -> np.ndarray:
    return np.logical_and(*((points >= region[:2]) & (points < region[2:])).T)


def _regions(width: int, height: int, side: int, middles: np.ndarray | None) -> np.ndarray:
    """Boxes that tile the plane, none covering more than `side` pixels of the image each way.

    Given the objects' middles, there are also cuts that share them out among the folds.
    """
    cuts = [np.linspace(0, length, math.ceil(length / side) + 1)[1:-1] for length in (width, height)]
    if middles is not None and len(middles) > 1:
        axis = int(np.ptp(middles, axis=0).argmax())
        groups = np.array_split(np.sort(middles[:, axis]), min(FOLDS, len(middles)))
        cuts[axis] = np.union1d(cuts[axis], [(a[-1] + b[0]) / 2 for a, b in itertools.pairwise(groups)])
    xs, ys = (list(itertools.pairwise([-np.inf, *cut, np.inf])) for cut in cuts)
    return np.array([[x0, y0, x1, y1] for y0, y1 in ys for x0, x1 in xs])
