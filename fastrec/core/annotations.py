"""Checking the boxes and labels that come with a list of images."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from fastrec.core.detections import Detections

# Far beyond any image, yet small enough that areas stay exact.
MAX_COORDINATE = 1e7


def as_objects(boxes: Any, labels: Any, ignore: Any, names: Sequence[str]) -> tuple[list[Detections], list[np.ndarray]]:
    """Each image's objects and its (m, 4) ignored boxes, from the arguments of `fit` or `score`.

    `boxes` has an (n, 4) array or a Detections for each image, and `names` says how errors refer to the images
    (see `image_name`). Without labels every object is class 0. Boxes of zero area are kept.
    """
    boxes, labels, ignore = (
        one_per_image(values, what, len(names))
        for values, what in ((boxes, "boxes"), (labels, "labels"), (ignore, "ignore"))
    )
    objects = [_objects(*entry) for entry in zip(boxes, labels, names, strict=True)]
    is_text = {found.labels.dtype.kind == "U": name for found, name in zip(objects, names, strict=True) if len(found)}
    if len(is_text) > 1:
        raise ValueError(f"labels are text for {is_text[True]}, but numbers (or missing) for {is_text[False]}")
    return objects, [as_boxes(entry, f"the ignored boxes of {name}") for entry, name in zip(ignore, names, strict=True)]


def as_boxes(values: Any, what: str) -> np.ndarray:
    """(n, 4) finite boxes, none reversed. None is no boxes, and four numbers are one box."""
    try:
        boxes = np.array([] if values is None else values, float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} are not an (n, 4) array of numbers: {error}") from error
    if boxes.size == 0 or boxes.shape == (4,):
        boxes = boxes.reshape(boxes.size // 4, 4)
    if boxes.ndim != 2 or boxes.shape[1] != 4:
        raise ValueError(f"{what} have shape {boxes.shape}; expected (n, 4): x0, y0, x1, y1")
    for bad, problem in (
        (~np.isfinite(boxes), "is not finite"),
        (np.abs(boxes) > MAX_COORDINATE, f"has a coordinate beyond {MAX_COORDINATE:g}"),
        (boxes[:, 2:] < boxes[:, :2], "is reversed; a box is x0, y0, x1, y1, not x, y, width, height"),
    ):
        if bad.any():
            row = int(bad.any(axis=1).argmax())
            raise ValueError(f"{what}: box {row}, {boxes[row].tolist()}, {problem}")
    return boxes


def one_per_image(values: Any, what: str, n_images: int) -> list[Any]:
    if values is None:
        return [None] * n_images
    if isinstance(values, str | Detections) or not hasattr(values, "__iter__"):
        raise TypeError(f"{what} must be a list with an entry for each image, not {type(values).__name__}")
    entries = list(values)
    if len(entries) != n_images:
        raise ValueError(f"there are {n_images} images, but {what} has {len(entries)} entries; give one for each image")
    return entries


def _objects(boxes: Any, labels: Any, name: str) -> Detections:
    if isinstance(boxes, Detections):
        boxes, labels = boxes.boxes, boxes.labels if labels is None else labels
    boxes = as_boxes(boxes, f"the boxes of {name}")
    if labels is None:
        return Detections(boxes)
    values = np.asarray(labels, object).ravel().tolist()
    if len(values) != len(boxes):
        raise ValueError(f"{name} has {len(boxes)} boxes but {len(values)} labels")
    if all(isinstance(value, str) for value in values):
        return Detections(boxes, labels=np.array(values, str))
    if all(isinstance(value, Real | np.bool_) and float(value).is_integer() for value in values):
        return Detections(boxes, labels=np.array(values, np.int64))
    raise ValueError(f"the labels of {name} must be all text or all whole numbers, not {values[:10]}")
