"""What an annotation file holds, in fastrec's own conventions: as columns, or an image at a time."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class AnnotationError(ValueError):
    """An annotation file cannot be read or written. The message gives the file, the place and the cause."""


class DataLossWarning(UserWarning):
    """A file was written without something that its format cannot hold."""


class Record(NamedTuple):
    """One image and its n objects. Each field is an entry of the `Annotations` column of the same meaning."""

    image: Path
    boxes: np.ndarray | None = None
    labels: np.ndarray | None = None
    ignore: np.ndarray | None = None
    landmarks: np.ndarray | None = None
    id: str | None = None
    scale: float | None = None
    size: tuple[int, int] | None = None
    scores: np.ndarray | None = None
    probabilities: np.ndarray | None = None
    std: np.ndarray | None = None
    visibility: np.ndarray | None = None
    ignore_labels: np.ndarray | None = None
    y_up: bool = False
    name: str | None = None

    @property
    def n_objects(self) -> int:
        return next((len(column) for column in (self.boxes, self.landmarks) if column is not None), 0)

    def labelled_boxes(self) -> Iterator[tuple[str | None, list[float], bool]]:
        """Each box with its label and whether it is ignored. The n objects come first."""
        for boxes, labels, is_ignored in ((self.boxes, self.labels, False), (self.ignore, self.ignore_labels, True)):
            for row, box in enumerate([] if boxes is None else boxes.tolist()):
                yield None if labels is None else str(labels[row]), box, is_ignored


# The column of `Annotations` that holds each field of `Record`.
COLUMNS = {name: name for name in Record._fields} | {
    name: f"{name}s" for name in ("image", "id", "scale", "size", "name")
}


@dataclass(frozen=True)
class Layout:
    """What a writer must know before it sees the first record."""

    fields: frozenset[str]
    """The fields of `Record` that are in use, such as {"boxes", "labels", "scores"}."""
    landmark_names: tuple[str, ...] = ()
    class_names: tuple[str, ...] = ()
    """Every label, in the order of the columns of `probabilities`."""


@dataclass(eq=False, repr=False)
class Annotations:
    """Columns with an entry for each image, as `fit` takes them. A column that the file does not have is None.

    Below, an image has n objects and m ignored boxes, and an object has k landmarks. `data[:10]` and `data[mask]`
    select images.
    """

    images: list[Path]
    """Where each image was found, or else where it was expected; see `missing`."""
    boxes: list[np.ndarray] | None = None
    """(n, 4) x0, y0, x1, y1 on pixel edges."""
    labels: list[np.ndarray] | None = None
    """(n,) class of each object, as text."""
    ignore: list[np.ndarray] | None = None
    """(m, 4) crowd, difficult and ignored boxes."""
    landmarks: list[np.ndarray] | None = None
    """(n, k, 2) x and y; NaN where a point is missing."""
    ids: list[str | None] = field(default_factory=list)
    """Each specimen's ID, or None."""
    scales: list[float | None] = field(default_factory=list)
    """Each image's units of length a pixel, or None."""
    sizes: list[tuple[int, int] | None] = field(default_factory=list)
    """Each image's width and height, or None if the file neither gives nor needs them."""
    scores: list[np.ndarray] | None = None
    """(n,) probability that each object is real."""
    probabilities: list[np.ndarray] | None = None
    """(n, len(class_names)) class posteriors."""
    std: list[np.ndarray] | None = None
    """(n, k, 2) standard deviation of each point in x and y."""
    visibility: list[np.ndarray] | None = None
    """(n, k) probability that each point can be seen."""
    ignore_labels: list[np.ndarray] | None = None
    """(m,) class of each ignored box."""
    y_up: list[bool] = field(default_factory=list)
    """True where y still runs up, as in the file, because the image is missing and its height is unknown."""
    names: list[str | None] = field(default_factory=list)
    """Each image as the file names it. Writers keep this name for an image that is missing."""
    landmark_names: list[str] | None = None
    class_names: list[str] | None = None
    """The classes, in the file's order."""
    format: str | None = None
    """The format that was read."""
    skipped: list[str] = field(default_factory=list)
    """What else the file holds that was not read, such as "curve points"."""

    def __post_init__(self) -> None:
        self.images = [image if isinstance(image, Path) else Path(image) for image in self.images]
        for name, default in (("ids", None), ("scales", None), ("sizes", None), ("names", None), ("y_up", False)):
            if getattr(self, name) is None or not len(getattr(self, name)):
                setattr(self, name, [default] * len(self))
        self._check_lengths()

    def records(self) -> Iterator[Record]:
        """The images, one at a time."""
        self._check_lengths()
        columns = (getattr(self, column) for column in COLUMNS.values())
        return map(Record, *(repeat(None) if column is None else column for column in columns))

    @property
    def missing(self) -> list[Path]:
        """The images that are not on this computer."""
        return [image for image in self.images if not os.path.isfile(image)]

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, rows: Any) -> "Annotations":
        index = np.atleast_1d(np.arange(len(self))[rows]).tolist()
        columns = {name: getattr(self, name) for name in COLUMNS.values()}
        chosen: dict[str, Any] = {name: [col[i] for i in index] for name, col in columns.items() if col is not None}
        return replace(self, **chosen)

    def __repr__(self) -> str:
        n_objects = sum(record.n_objects for record in self.records())
        landmarks = f" of {len(self.landmark_names)} landmarks" if self.landmark_names else ""
        return f"<Annotations: {len(self)} images, {n_objects} objects{landmarks}>"

    def _check_lengths(self) -> None:
        for name in COLUMNS.values():
            column = getattr(self, name)
            if column is not None and len(column) != len(self):
                raise ValueError(f"there are {len(self)} images, but {name} has {len(column)} entries")
