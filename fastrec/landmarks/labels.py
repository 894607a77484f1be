"""Checking the landmarks that come with a list of images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrec.core.annotations import MAX_COORDINATE, as_objects, one_per_image
from fastrec.core.boxes import areas
from fastrec.core.images import ImageLike, as_image_list, as_pixels, image_name
from fastrec.core.limits import MAX_LANDMARKS

# A point may lie outside its image, as on a cropped object, by this share of the image's longer side.
OUTSIDE = 0.25


@dataclass(frozen=True, eq=False)
class Labelled:
    """Images, still unread, and the objects in them."""

    images: Sequence[ImageLike]
    shapes: np.ndarray
    """(n, k, 2), NaN where missing."""
    owners: np.ndarray
    """(n,) each object's image."""
    names: tuple[str, ...] | None
    boxes: np.ndarray | None
    """(n, 4)"""

    def describe(self, index: int) -> str:
        """How a message refers to an object."""
        image = int(self.owners[index])
        siblings = np.flatnonzero(self.owners == image)
        name = image_name(self.images[image], image)
        return name if len(siblings) == 1 else f"object {index - siblings[0]} of {name}"

    def by_image(self, notes: dict[int, str]) -> dict[int, str]:
        """Notes on objects as notes on their images, saying which object where there are several."""
        gathered: dict[int, list[str]] = {}
        for index, note in sorted(notes.items()):
            siblings = np.flatnonzero(self.owners == self.owners[index])
            prefix = f"object {index - siblings[0]}: " if len(siblings) > 1 else ""
            gathered.setdefault(int(self.owners[index]), []).append(prefix + note)
        return {image: "; ".join(own) for image, own in gathered.items()}

    def landmark(self, index: int) -> str:
        return f"landmark {self.names[index]!r}" if self.names else f"landmark {index}"

    def read(self, image: int) -> np.ndarray:
        """An image's pixels, once its points are known to lie on or near it."""
        pixels = as_pixels(self.images[image], image)
        size = np.array(pixels.shape[1::-1])
        if not pixels.size:
            raise ValueError(f"{image_name(self.images[image], image)} is empty")
        for index in np.flatnonzero(self.owners == image).tolist():
            far = far_outside(self.shapes[index], size)
            if far.any():
                x, y = self.shapes[index, far.argmax()]
                raise ValueError(
                    f"{self.landmark(int(far.argmax()))} of {self.describe(index)} is at ({x:g}, {y:g}), far outside "
                    f"the {size[0]} x {size[1]} image; points are (x, y) in pixels, and NaN where missing"
                )
        return pixels


def far_outside(points: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Which of (k, 2) points cannot belong to an image of this width and height."""
    return (np.abs(points - size / 2) > size / 2 + OUTSIDE * size.max()).any(axis=1)


def as_labelled(images: Any, landmarks: Any, names: Any = None, boxes: Any = None) -> Labelled:
    """The arguments of `fit` or `score`, checked as far as can be without reading an image."""
    images = as_image_list(images)
    titles = [image_name(image, index) for index, image in enumerate(images)]
    entries = one_per_image(landmarks, "landmarks", len(images))
    groups = [as_shapes(entry, f"the landmarks of {title}") for entry, title in zip(entries, titles, strict=True)]
    counts = [group.shape[1] for group in groups if len(group)]
    if not counts:
        raise ValueError("there are no landmarks in any image")
    k = int(np.bincount(counts).argmax())
    for group, title in zip(groups, titles, strict=True):
        if len(group) and group.shape[1] != k:
            raise ValueError(
                f"{title} has {group.shape[1]} landmarks, but {counts.count(k)} of the images have {k}, so landmark "
                f"{min(k, group.shape[1])} is missing or extra; give NaN for a point that is not labelled"
            )
    if not 2 <= k <= MAX_LANDMARKS:
        raise ValueError(f"there are {k:,} landmarks; there must be from 2 to the limit of {MAX_LANDMARKS:,}")
    if names is not None and (isinstance(names, str) or len(names) != k):
        raise ValueError(f"names must be a list with one name for each of the {k} landmarks")
    return Labelled(
        images,
        np.concatenate([group for group in groups if len(group)]),
        np.repeat(np.arange(len(images)), [len(group) for group in groups]),
        None if names is None else tuple(str(name) for name in names),
        None if boxes is None else _as_object_boxes(boxes, groups, titles),
    )


def as_shapes(values: Any, what: str) -> np.ndarray:
    """(n, k, 2) points from (k, 2), (n, k, 2) or nothing. A point that lacks x or y lacks both."""
    try:
        shapes: np.ndarray = np.ma.filled(np.ma.array([] if values is None else values, float, copy=True), np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} are not numbers with the same count for each object: {error}") from error
    if not shapes.size:
        return np.empty((0, 0, 2))
    if shapes.ndim not in (2, 3) or shapes.shape[-1] != 2:
        raise ValueError(f"{what} have shape {shapes.shape}; expected (k, 2), or (n, k, 2) for n objects")
    shapes = shapes.reshape(-1, *shapes.shape[-2:])
    huge = (np.abs(shapes) > MAX_COORDINATE).any(axis=(0, 2))
    if huge.any():
        raise ValueError(f"{what}: landmark {huge.argmax()} is infinite or far outside any image; NaN means missing")
    shapes[np.isnan(shapes).any(axis=2)] = np.nan
    return shapes


def trainable(data: Labelled) -> np.ndarray:
    """Indices of the objects that have the two points that a pose needs."""
    labelled = ~np.isnan(data.shapes[..., 0])
    usable = np.flatnonzero(labelled.sum(axis=1) >= 2)
    never = ~labelled[usable].any(axis=0)
    if len(usable) and never.any():
        raise ValueError(
            f"{data.landmark(never.argmax())} is never labelled, in any of the {len(data.images)} images "
            "(objects with a single point do not count); label it or leave it out"
        )
    spans = (np.nanmax(data.shapes[usable], axis=1) - np.nanmin(data.shapes[usable], axis=1)).max(axis=1)
    if (spans < 1e-6).any():
        index = usable[spans.argmin()]
        first = labelled[index].argmax()
        raise ValueError(
            f"the points of {data.describe(index)} all coincide with {data.landmark(first)}, "
            f"at {data.shapes[index, first].tolist()}"
        )
    if len(usable) < 2:
        raise ValueError(
            f"training needs two or more objects with two or more points each, and there are {len(usable)}"
        )
    if spans.max() <= 1.5:
        raise ValueError(
            f"no object spans more than {spans.max():.2g} pixels; give points in pixels, not as shares of the image"
        )
    return usable


def _as_object_boxes(boxes: Any, groups: list[np.ndarray], titles: list[str]) -> np.ndarray:
    found = [objects.boxes for objects in as_objects(boxes, None, None, titles)[0]]
    for own, group, title in zip(found, groups, titles, strict=True):
        if len(group) and len(own) != len(group):
            raise ValueError(f"{title} has {len(own)} boxes but landmarks for {len(group)} objects")
        if len(group) and not (areas(own) > 0).all():
            raise ValueError(f"box {areas(own).argmin()} of {title} has no area")
    return np.concatenate([own for own, group in zip(found, groups, strict=True) if len(group)])
