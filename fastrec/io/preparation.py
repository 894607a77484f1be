"""Making records ready for a writer: arrays checked, images named from the new file, and y running the right way."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fastrec.core.annotations import MAX_COORDINATE, as_boxes
from fastrec.core.decoding import image_size
from fastrec.io.annotations import AnnotationError, Annotations, Layout, Record
from fastrec.io.table import extent, flip_boxes, flip_points
from fastrec.io.values import numbered

OBJECT_FIELDS = ("boxes", "labels", "landmarks", "scores", "probabilities", "std", "visibility")
STATES_SIZES = ("coco", "dlib", "voc", "yolo")
# In these, landmarks belong to a box.
NEEDS_BOXES = ("coco", "dlib")


def layout_of(data: Annotations) -> Layout:
    fields = {name for name in OBJECT_FIELDS if getattr(data, name) is not None}
    per_image: dict[str, list[Any]] = {"id": data.ids, "scale": data.scales, "size": data.sizes}
    fields |= {name for name, column in per_image.items() if any(value is not None for value in column)}
    if data.ignore is not None and any(boxes is not None and len(boxes) for boxes in data.ignore):
        fields.add("ignore")
    shapes = (np.shape(points) for points in ([] if data.landmarks is None else data.landmarks))
    count = max((shape[-2] for shape in shapes if len(shape) > 1), default=0)
    labels = (
        str(label)
        for column in (data.labels, data.ignore_labels)
        if column is not None
        for row in column
        for label in row
    )
    classes = dict.fromkeys([*map(str, data.class_names or ()), *labels])
    return Layout(frozenset(fields), tuple(map(str, data.landmark_names or numbered(count))), tuple(classes))


class Preparer:
    """Turns any record into one with just the layout's fields, whose `name` is what the file should call the image."""

    def __init__(self, layout: Layout, folder: Path, y_up: bool, format: str) -> None:
        self.layout, self.folder, self.y_up, self.format = layout, folder, y_up, format
        if len(set(layout.landmark_names)) < len(layout.landmark_names):
            raise AnnotationError(f"two landmarks have the same name: {', '.join(layout.landmark_names)}")

    def __call__(self, record: Record) -> Record:
        image, fields = Path(record.image), self.layout.fields
        is_there = os.path.isfile(image)
        prepared = Record(
            image,
            name=self._reference(image) if is_there or record.name is None else record.name,
            id=None if record.id is None else str(record.id),
            scale=None if record.scale is None else float(record.scale),
            size=None if record.size is None else (int(record.size[0]), int(record.size[1])),
            y_up=self.y_up,
            **self._arrays(record),
        )
        must_flip = record.y_up != self.y_up and (prepared.n_objects > 0 or any(prepared.labelled_boxes()))
        if prepared.size is None and is_there and (must_flip or self.format in STATES_SIZES):
            prepared = prepared._replace(size=image_size(image))
        if must_flip:
            prepared = self._flipped(prepared)
        if self.format in NEEDS_BOXES and "boxes" not in fields and prepared.landmarks is not None:
            prepared = prepared._replace(boxes=np.nan_to_num(extent(prepared.landmarks)))
        return prepared

    def _reference(self, image: Path) -> str:
        """The path from the new file, so that the two can move together."""
        path = os.path.join(os.path.realpath(image.parent), image.name)
        with suppress(ValueError):  # Windows has no relative path from one drive to another
            path = os.path.relpath(path, self.folder)
        return path.replace(os.sep, "/")

    def _arrays(self, record: Record) -> dict[str, Any]:
        fields, n_points = self.layout.fields, len(self.layout.landmark_names)
        shapes = {
            "landmarks": (n_points, 2),
            "std": (n_points, 2),
            "visibility": (n_points,),
            "scores": (),
            "labels": (),
        }
        shapes["probabilities"] = (len(self.layout.class_names),)
        arrays: dict[str, Any] = {
            name: as_boxes(getattr(record, name), f"the {name} of {record.image}")
            for name in ("boxes", "ignore")
            if name in fields
        }
        for name in fields & shapes.keys():
            value = getattr(record, name)
            array = np.asarray([] if value is None else value, str if name == "labels" else float)
            array = (
                array.reshape(-1 if array.size else 0, *shapes[name])
                if array.shape == shapes[name] or not array.size
                else array
            )
            if array.shape[1:] != shapes[name]:
                raise AnnotationError(
                    f"the {name} of {record.image} have shape {array.shape}, not (n, *{shapes[name]})"
                )
            if name != "labels" and (np.abs(array) > MAX_COORDINATE).any():
                raise AnnotationError(f"the {name} of {record.image} are infinite or beyond {MAX_COORDINATE:g}")
            arrays[name] = array
        if len(counts := {len(array) for name, array in arrays.items() if name != "ignore"}) > 1:
            raise AnnotationError(f"the columns of {record.image} have different numbers of objects: {sorted(counts)}")
        if "landmarks" in arrays:
            arrays["landmarks"] = np.where(
                np.isnan(arrays["landmarks"]).any(axis=2, keepdims=True), np.nan, arrays["landmarks"]
            )
        if (
            "ignore" in arrays
            and record.ignore_labels is not None
            and len(record.ignore_labels) == len(arrays["ignore"])
        ):
            arrays["ignore_labels"] = np.asarray(record.ignore_labels, str)
        return arrays

    def _flipped(self, record: Record) -> Record:
        if record.size is None:
            hint = "; if the points are from a CSV file with y up, say so (--y-up)" * self.y_up
            raise AnnotationError(
                f"making y run {'up' if self.y_up else 'down'} needs the height of the image "
                f"{record.name or record.id or record.image}, which was not found; "
                f"give its folder as images (--images){hint}"
            )
        flips = {"boxes": flip_boxes, "ignore": flip_boxes, "landmarks": flip_points}
        flipped: dict[str, Any] = {
            name: flip(getattr(record, name), record.size[1])
            for name, flip in flips.items()
            if name in self.layout.fields
        }
        return record._replace(**flipped)
