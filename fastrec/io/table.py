"""What a reader fills: flat columns in the file's own conventions, a row an image and a row an object."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastrec.core.decoding import IMAGE_SUFFIXES
from fastrec.core.limits import MAX_ANNOTATION_NUMBERS, MAX_LANDMARKS
from fastrec.io.source import Place, Source, error_at
from fastrec.io.values import as_numbers


@dataclass
class NamedPoints:
    """Points as formats that name them list them: in any order, and without the missing ones."""

    objects: list[int] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    x: list[Any] = field(default_factory=list)
    y: list[Any] = field(default_factory=list)

    def add(self, row: int, name: str, x: Any, y: Any) -> None:
        self.objects.append(row)
        self.names.append(name)
        self.x.append(x)
        self.y.append(y)


@dataclass(eq=False)
class Table:
    """Columns over all the images and all the N objects of a file. Flat, so that each check is one array operation."""

    names: list[str | None] = field(default_factory=list)
    """Each image as the file names it."""
    ids: list[str | None] = field(default_factory=list)
    scales: list[float | None] = field(default_factory=list)
    sizes: list[tuple[int, int] | None] = field(default_factory=list)
    stems: dict[int, str] = field(default_factory=dict)
    """For some images, a name with no suffix that is looked for first."""
    parents: dict[int, str] = field(default_factory=dict)
    """For some images, a name that is looked for last. Those that share it are one image."""

    owners: list[int] = field(default_factory=list)
    """The image of each object."""
    places: list[Place] = field(default_factory=list)
    labels: list[str | None] = field(default_factory=list)
    """Empty if the format has none. So is `ignored`."""
    ignored: list[bool] = field(default_factory=list)
    boxes: np.ndarray | None = None
    landmarks: np.ndarray | None = None
    scores: np.ndarray | None = None
    probabilities: np.ndarray | None = None
    std: np.ndarray | None = None
    visibility: np.ndarray | None = None

    landmark_names: list[str] | None = None
    class_names: list[str] = field(default_factory=list)
    y_up: bool | None = False
    """None if the file does not say."""
    is_relative: bool = False
    """Whether coordinates are fractions of the image's width and height."""
    skipped: set[str] = field(default_factory=set)

    def add_image(
        self, name: str | None, size: tuple[int, int] | None = None, id: str | None = None, scale: float | None = None
    ) -> int:
        self.names.append(name)
        self.sizes.append(size)
        self.ids.append(id)
        self.scales.append(scale)
        return len(self.names) - 1

    def add_image_of(self, source: Source, name: str | None = None, size: tuple[int, int] | None = None) -> int:
        """The image of a file that describes just one. Copying or renaming such a file leaves the name inside it
        stale, so an image with the file's own name comes first."""
        image = self.add_image(name or source.stem, size)
        if name and image_stem(name) != source.stem:
            self.stems[image] = source.stem
        return image

    def add_object(self, image: int, place: Place) -> None:
        self.owners.append(image)
        self.places.append(place)

    def numbers(self, cells: Sequence[Any], *shape: int) -> np.ndarray:
        """(N, *shape) floats from the cells of all the objects, in order."""
        width = int(np.prod(shape))
        return as_numbers(cells, lambda cell: self.places[cell // width]).reshape(len(self.owners), *shape)

    def empty_landmarks(self, count: int) -> np.ndarray:
        """(N, count, 2) NaN, if that is within the limits."""
        if self.places:
            check_landmark_count(count, len(self.owners), self.places[0][0])
        return np.full((len(self.owners), count, 2), np.nan)

    def set_named_landmarks(self, parts: NamedPoints, names: list[str]) -> None:
        """Fill `landmarks` from named points. One that is not among them is missing."""
        self.landmarks, self.landmark_names = self.empty_landmarks(len(names)), names
        position = {name: index for index, name in enumerate(names)}
        slots = np.array(parts.objects, int) * len(names) + np.fromiter(map(position.__getitem__, parts.names), int)
        repeated = np.flatnonzero(np.bincount(slots) > 1)
        if len(repeated):
            row, column = divmod(int(repeated[0]), len(names))
            raise error_at(self.places[row], f"the landmark {names[column]!r} is given twice")
        for axis, cells in enumerate((parts.x, parts.y)):
            self.landmarks.reshape(-1, 2)[slots, axis] = as_numbers(
                cells, lambda cell: self.places[parts.objects[cell]]
            )

    def common_count(self, counts: Sequence[int], what: str = "points") -> int:
        """The number of points that every object has. The error names the odd ones out."""
        ((usual, n_usual),) = Counter(counts).most_common(1)
        odd = [row for row, count in enumerate(counts) if count != usual]
        if odd:
            listed = "; ".join(f"{self.specimen(self.owners[row])} has {counts[row]} {what}" for row in odd[:5])
            more = f" (and {len(odd) - 5} more differ)" if len(odd) > 5 else ""
            raise error_at(self.places[odd[0]], f"{listed}{more}, but the other {n_usual} have {usual}")
        check_landmark_count(usual, len(counts), self.places[0][0])
        return usual

    def specimen(self, image: int) -> str:
        """How a message refers to an image."""
        name, identifier = self.names[image], self.ids[image]
        if name and identifier:
            return f"{name} (ID {identifier})"
        return name or f"specimen {identifier or image + 1}"

    def refuse(self, bad: np.ndarray, cause: Callable[[int], str]) -> None:
        """Raise an error about the first object for which any of `bad` (N, ...) is true."""
        if bad.any():
            row = int(np.argwhere(bad)[0, 0])
            raise error_at(self.places[row], cause(row))


def check_landmark_count(count: int, n_objects: int, path: str) -> None:
    if count > MAX_LANDMARKS:
        raise error_at((path, None), f"there are {count:,} landmarks, over the limit of {MAX_LANDMARKS:,}")
    if 2 * count * n_objects > MAX_ANNOTATION_NUMBERS:
        raise error_at((path, None), f"the landmarks are over the limit of {MAX_ANNOTATION_NUMBERS:,} numbers")


def base_name(name: str) -> str:
    """The last part of a path from any operating system."""
    return name.replace("\\", "/").rpartition("/")[2]


def image_stem(name: str) -> str:
    """A file's name without its folders, and without its suffix if that is an image's."""
    stem, suffix = os.path.splitext(base_name(name))
    return stem if suffix.lower() in IMAGE_SUFFIXES else stem + suffix


def mark_missing(points: np.ndarray) -> np.ndarray:
    """The points, with NaN for each -1 -1: morphometric programs write a missing point so."""
    points[(points[..., 0] == -1) & (points[..., 1] == -1)] = np.nan
    return points


def extent(points: np.ndarray) -> np.ndarray:
    """(..., 4) box around the known ones of (..., k, 2) points; NaN if none is known."""
    return np.concatenate([reduce.reduce(points, axis=-2, initial=np.nan) for reduce in (np.fmin, np.fmax)], axis=-1)


def from_corner_and_size(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], axis=1)


def flip_points(points: np.ndarray, heights: Any) -> np.ndarray:
    """(n, k, 2) points with y measured from the other edge. `heights` is one number, or (n, 1)."""
    return np.stack([points[..., 0], heights - points[..., 1]], axis=-1)


def flip_boxes(boxes: np.ndarray, heights: Any) -> np.ndarray:
    flipped = boxes.copy()
    flipped[:, [1, 3]] = heights - boxes[:, [3, 1]]
    return flipped
