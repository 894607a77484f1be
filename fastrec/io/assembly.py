"""From a reader's table to `Annotations`: check the values, find the images, convert the conventions, and split."""

import os
import warnings
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from fastrec.core.annotations import MAX_COORDINATE
from fastrec.core.decoding import image_size
from fastrec.core.limits import MAX_LABEL_LENGTH
from fastrec.io.annotations import Annotations
from fastrec.io.direction import check_direction
from fastrec.io.finding import ImageFinder
from fastrec.io.source import error_at, quoted
from fastrec.io.table import Table, extent, flip_boxes, flip_points
from fastrec.io.values import UNLABELLED, numbered

# Stated sizes are compared with this many images, evenly spread: all of most users', and no delay for a huge file.
MAX_SIZE_CHECKS = 500


def assemble(table: Table, finder: ImageFinder) -> Annotations:
    if not table.names:
        raise error_at((finder.path, None), "there are no records in it")
    _check_values(table)
    if table.parents:
        _merge_into_parents(table, finder)
    wanted = [name or identifier for name, identifier in zip(table.names, table.ids, strict=True)]
    found = finder.find_all(wanted, table.stems)
    _check_sizes(table, found, finder.path)
    if table.is_relative:
        _to_pixels(table, found)
    y_up = _to_y_down(table, found) if table.y_up else []
    if table.y_up is None and table.landmarks is not None:
        check_direction(table.landmarks, [found[image] for image in table.owners], finder.path)
    paths = (
        path or finder.expected(name or f"specimen {number}")
        for number, (path, name) in enumerate(zip(found, wanted, strict=True), 1)
    )
    folder_path = cache(Path)  # joining is quicker than parsing each whole path
    return Annotations(
        [folder_path(folder + slash) / name for folder, slash, name in (path.rpartition(os.sep) for path in paths)],
        ids=table.ids,
        scales=table.scales,
        sizes=table.sizes,
        names=[name or "" for name in table.names],
        y_up=y_up,
        skipped=sorted(table.skipped),
        **_split(table),
    )


def _check_values(table: Table) -> None:
    beyond = f"is infinite or beyond {MAX_COORDINATE:g}"
    if table.landmarks is not None:
        points = table.landmarks
        table.refuse(np.abs(points) > MAX_COORDINATE, lambda _: f"a landmark's coordinate {beyond}")
        unknown = np.isnan(points)
        halves, names = unknown[..., 0] != unknown[..., 1], table.landmark_names or numbered(points.shape[1])
        table.refuse(halves, lambda row: f"landmark {names[halves[row].argmax()]} has only one of its x and y")
        if any(table.ignored) and not unknown[np.array(table.ignored)].all():
            table.skipped.add("the landmarks of ignored objects")
    if table.boxes is not None:
        boxes = table.boxes
        if table.landmarks is not None:
            boxless = np.isnan(boxes).all(axis=1)
            boxes[boxless] = extent(table.landmarks[boxless])
        for bad, cause in (
            (np.isnan(boxes), "lacks a coordinate"),
            (np.abs(boxes) > MAX_COORDINATE, f"has a coordinate that {beyond}"),
            (boxes[:, 2:] < boxes[:, :2], "has a negative width or height"),
        ):
            table.refuse(bad, lambda row: f"the box {boxes[row].tolist()} (x0, y0, x1, y1) {cause}")  # noqa: B023
    for name in ("scores", "probabilities", "std", "visibility"):
        if getattr(table, name) is not None:
            table.refuse(np.isinf(getattr(table, name)), lambda _: "a value is infinite")


def _merge_into_parents(table: Table, finder: ImageFinder) -> None:
    """Make face_1 and face_2 two objects of the image face, if that is there and they are not images themselves."""
    names = [str(name) for name in table.names]
    for image, parent in table.parents.items():
        if not finder.find(names[image]) and finder.find(parent):
            names[image] = parent
    table.names, table.ids, table.scales, table.sizes = [], [], [], []
    images = {name: table.add_image(name) for name in dict.fromkeys(names)}
    table.owners = [images[names[image]] for image in table.owners]


def _real_size(image: str) -> tuple[int, int] | None:
    try:
        return image_size(image)
    except OSError:  # one damaged image does not spoil the file; whoever reads its pixels reports it
        return None


def _check_sizes(table: Table, found: list[str | None], path: str) -> None:
    """Labels made on a resized copy, or by a tool that ignores EXIF, do not fit the image that was found."""
    stated = [(image, size) for image, size in zip(found, table.sizes, strict=True) if image and size]
    for image, size in stated[:: len(stated) // MAX_SIZE_CHECKS + 1]:
        real = _real_size(image)
        if real and real != size:
            cause = "before the image was turned as its EXIF says" if real == size[::-1] else "on a resized copy"
            warnings.warn(
                f"{path} says that {image} is {size[0]} x {size[1]}, but it is {real[0]} x {real[1]}. "
                f"If the labels were made {cause}, they are in the wrong places.",
                stacklevel=2,
            )
            return


def _measure(table: Table, found: list[str | None]) -> np.ndarray:
    """(N, 2) size of each object's image, or NaN if the image is missing."""
    owners = dict.fromkeys(table.owners)
    real = {path: _real_size(path) for path in dict.fromkeys(found[image] for image in owners) if path}
    table.sizes = [real.get(path or "") or size for path, size in zip(found, table.sizes, strict=True)]
    return np.array([size or (np.nan, np.nan) for size in table.sizes], float)[table.owners]


def _to_pixels(table: Table, found: list[str | None]) -> None:
    sizes = _measure(table, found)
    table.refuse(
        np.isnan(sizes),
        lambda row: (
            f"coordinates are fractions of the image's size, and the image {table.specimen(table.owners[row])} "
            "was not found or is damaged; give its folder as images (--images)"
        ),
    )
    if table.boxes is not None:
        table.boxes *= np.tile(sizes, 2)
    if table.landmarks is not None:
        table.landmarks *= sizes[:, None]


def _to_y_down(table: Table, found: list[str | None]) -> list[bool]:
    """Flip the objects whose image's height is known. Returns, for each image, whether y still runs up."""
    heights = _measure(table, found)[:, 1:]
    known = ~np.isnan(heights[:, 0])
    if table.boxes is not None:
        table.boxes[known] = flip_boxes(table.boxes[known], heights[known])
    if table.landmarks is not None:
        table.landmarks[known] = flip_points(table.landmarks[known], heights[known])
    owners = set(table.owners)
    return [size is None and image in owners for image, size in enumerate(table.sizes)]


def _split(table: Table) -> dict[str, Any]:
    """The columns of `Annotations` that have an array for each image."""
    owners = np.array(table.owners, int)
    ignored = np.array(table.ignored, bool) if table.ignored else np.zeros(len(owners), bool)
    flat = {
        name: getattr(table, name) for name in ("boxes", "landmarks", "scores", "probabilities", "std", "visibility")
    }
    columns: dict[str, Any] = {"class_names": table.class_names or None}
    if any(table.labels):
        labels = [label or UNLABELLED for label in table.labels]
        columns["class_names"] = list(dict.fromkeys([*table.class_names, *labels]))
        longest = max(columns["class_names"], key=len)
        if len(longest) > MAX_LABEL_LENGTH:
            place = table.places[labels.index(longest) if longest in labels else 0]
            raise error_at(place, f"the label {quoted(longest)} is over the limit of {MAX_LABEL_LENGTH} characters")
        flat["labels"] = np.array(labels, str)
        if table.probabilities is not None:  # a label with no column of its own has no stated probability
            table.refuse(
                ~np.isin(flat["labels"], table.class_names),
                lambda row: f"there are class probabilities, but none for the label {quoted(labels[row])}",
            )
    if table.landmarks is not None:
        columns["landmark_names"] = table.landmark_names or numbered(table.landmarks.shape[1])
    columns |= _per_image(flat, owners, ~ignored, len(table.names))
    if table.boxes is not None:
        rest = {"ignore": table.boxes, "ignore_labels": flat.get("labels")}
        columns |= _per_image(rest, owners, ignored, len(table.names))
    return columns


def _per_image(flat: dict[str, Any], owners: np.ndarray, chosen: np.ndarray, n_images: int) -> dict[str, list[Any]]:
    rows = np.flatnonzero(chosen)[np.argsort(owners[chosen], kind="stable")]
    ordered = {name: column[rows] for name, column in flat.items() if column is not None}
    if not len(rows):
        return {name: [column] * n_images for name, column in ordered.items()}
    bounds = list(pairwise(np.searchsorted(owners[rows], np.arange(n_images + 1)).tolist()))
    return {name: [column[start:stop] for start, stop in bounds] for name, column in ordered.items()}
