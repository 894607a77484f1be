"""COCO JSON: boxes as x, y, width and height, and keypoints as x, y and a flag.

Results and specimens add keys that other programs pass over: `specimen_id` and `scale` to an image, and `score`,
`probabilities`, `keypoints_std` and `keypoints_visibility` to an annotation.
"""

import json
import math
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from fastrec.io.annotations import Layout, Record
from fastrec.io.source import Source, quoted
from fastrec.io.table import Table, check_landmark_count, extent, from_corner_and_size
from fastrec.io.values import UNLABELLED, as_flag, as_numbers, as_scale, as_size, as_text, number_text

# A keypoint's flag.
NOT_LABELLED, HIDDEN, SEEN = 0, 1, 2


def read(source: Source) -> Table:
    document, table = source.json, Table()
    if not isinstance(document, dict) or not isinstance(document.get("images"), list):
        raise source.error(None, "there is no list of 'images', which a COCO file needs")
    images = _read_images(source, table)
    with source.expecting(lambda: "categories"):
        categories = document.get("categories") or []
        classes = {str(category["id"]): as_text(category["name"]) for category in categories}
        skeletons = {tuple(map(str, category["keypoints"])) for category in categories if category.get("keypoints")}
    table.class_names = list(dict.fromkeys(classes.values()))

    annotations, cells = document.get("annotations") or [], []
    with source.expecting(lambda: f"annotation {len(table.owners) + 1}"):
        for number, annotation in enumerate(annotations, 1):
            place = source.path, f"annotation {number}"
            image = images.get(str(annotation["image_id"]))
            if image is None:
                raise source.error(place[1], f"no image has the id {quoted(annotation['image_id'])}")
            category = annotation.get("category_id")
            label = classes.get(str(category)) if classes else None if category is None else str(category)
            if label is None and classes:
                raise source.error(place[1], f"no category has the id {quoted(category)}")
            box = annotation.get("bbox") or _outline_box(annotation.get("segmentation"))
            if not isinstance(box, list) or len(box) != 4:
                raise source.error(place[1], f"the bbox {quoted(box)} is not four numbers")
            cells += box
            flag = annotation.get("iscrowd") or annotation.get("ignore")
            table.ignored.append(as_flag(flag, place) if flag else False)
            table.labels.append(label)
            table.add_object(image, place)
    table.boxes = from_corner_and_size(table.numbers(cells, 4))
    if any(annotation.get("segmentation") for annotation in annotations):
        table.skipped.add("outlines")
    table.scores = _column(source, table, "score")
    table.probabilities = _column(source, table, "probabilities", len(table.class_names))
    _read_keypoints(source, table, skeletons)
    return table


def _read_images(source: Source, table: Table) -> dict[str, int]:
    images: dict[str, int] = {}
    with source.expecting(lambda: f"image {len(images) + 1}"):
        for entry in source.json["images"]:
            key, name, identifier, scale = (
                str(entry["id"]),
                entry["file_name"],
                entry.get("specimen_id"),
                entry.get("scale"),
            )
            if key in images:
                raise source.error(None, f"two images have the id {quoted(entry['id'])}")
            images[key] = table.add_image(
                name.strip(),
                as_size(entry.get("width"), entry.get("height")),
                None if identifier is None else str(identifier),
                None if scale is None else as_scale(scale, (source.path, f"image {key}")),
            )
    return images


def _outline_box(polygons: Any) -> list[Any]:
    if not polygons or not isinstance(polygons, list):
        return [None] * 4
    x0, y0, x1, y1 = extent(np.concatenate(polygons, dtype=float).reshape(-1, 2)).tolist()
    return [x0, y0, x1 - x0, y1 - y0]


def _column(source: Source, table: Table, key: str, *shape: int) -> np.ndarray | None:
    """(N, *shape) values of a key, with NaN for the annotations that lack it. None if they all do."""
    values = [annotation.get(key) for annotation in source.json.get("annotations") or []]
    rows = [row for row, value in enumerate(values) if value is not None and value != []]
    if not rows:
        return None
    width, cells = math.prod(shape), []
    check_landmark_count(shape[0] if shape else 1, len(values), source.path)
    for row in rows:
        numbers = values[row] if shape else [values[row]]
        if not isinstance(numbers, list) or len(numbers) != width:
            raise source.error(table.places[row][1], f"{key!r} is not a list of {width} numbers")
        cells += numbers
    column = np.full((len(values), *shape), np.nan)
    column[rows] = as_numbers(cells, lambda cell: table.places[rows[cell // width]]).reshape(-1, *shape)
    return column


def _read_keypoints(source: Source, table: Table, skeletons: set[tuple[str, ...]]) -> None:
    given = (annotation.get("keypoints") for annotation in source.json.get("annotations") or [])
    first = next((keypoints for keypoints in given if keypoints), None)
    if first is None:
        return
    if len(skeletons) > 1:
        raise source.error(None, "its categories have different keypoints; put each in a file of its own")
    table.landmark_names = list(skeletons.pop()) if skeletons else None
    count = len(table.landmark_names or ()) or (max(len(first) // 3, 1) if isinstance(first, list) else 1)
    keypoints = _column(source, table, "keypoints", count, 3)
    assert keypoints is not None
    flags = keypoints[..., 2]
    table.landmarks = np.where(flags[..., None] > NOT_LABELLED, keypoints[..., :2], np.nan)
    table.std = _column(source, table, "keypoints_std", count, 2)
    table.visibility = _column(source, table, "keypoints_visibility", count)
    if table.visibility is None and (flags == HIDDEN).any():
        table.visibility = (flags > HIDDEN).astype(float)


def write(records: Iterable[Record], layout: Layout) -> Iterator[str]:
    classes = {name: number for number, name in enumerate(layout.class_names, 1)}
    n_annotations = 0
    # The annotations follow all the images, so they wait on disk.
    with tempfile.TemporaryFile("w+", encoding="ascii") as waiting:
        yield '{"info": {}, "images": ['
        for image, record in enumerate(records, 1):
            width, height = record.size or (None, None)
            entry = {"id": image, "file_name": record.name or record.id or "", "width": width, "height": height}
            entry |= {"specimen_id": record.id, "scale": record.scale}
            yield _item({key: value for key, value in entry.items() if value is not None}, image)
            for label, annotation in _annotations(record):
                n_annotations += 1
                category = classes.setdefault(label, len(classes) + 1)
                keys = {"id": n_annotations, "image_id": image, "category_id": category}
                waiting.write(_item(keys | annotation, n_annotations))
        yield '\n], "annotations": ['
        waiting.seek(0)
        yield from waiting
    yield '\n], "categories": ['
    skeleton = {"keypoints": layout.landmark_names, "skeleton": []} if "landmarks" in layout.fields else {}
    yield from (_item({"id": number, "name": name, **skeleton}, number) for name, number in classes.items())
    yield "\n]}\n"


def _item(value: dict[str, Any], number: int) -> str:
    return ("\n" if number == 1 else ",\n") + json.dumps(value, allow_nan=False)


def _annotations(record: Record) -> Iterator[tuple[str, dict[str, Any]]]:
    for row, (label, box, is_ignored) in enumerate(record.labelled_boxes()):
        x0, y0, x1, y1 = box
        bbox = _plain(np.array([x0, y0, x1 - x0, y1 - y0]))
        annotation = {"bbox": bbox, "area": bbox[2] * bbox[3], "iscrowd": int(is_ignored)}
        yield label or UNLABELLED, annotation if is_ignored else annotation | _details(record, row)


def _details(record: Record, row: int) -> dict[str, Any]:
    details: dict[str, Any] = {}
    if record.scores is not None:
        details["score"] = _plain(record.scores[row])[0]
    if record.landmarks is not None:
        known = ~np.isnan(record.landmarks[row, :, 0])
        flags = known * (SEEN if record.visibility is None else np.where(record.visibility[row] < 0.5, HIDDEN, SEEN))
        details["keypoints"] = _plain(np.column_stack([np.nan_to_num(record.landmarks[row]), flags]))
        details["keypoints"][2::3] = flags.tolist()
        details["num_keypoints"] = int(known.sum())
    lists = {
        "probabilities": record.probabilities,
        "keypoints_std": record.std,
        "keypoints_visibility": record.visibility,
    }
    return details | {key: _plain(column[row]) for key, column in lists.items() if column is not None}


def _plain(values: np.ndarray) -> list[Any]:
    """A flat list for JSON, which has no NaN."""
    return [None if math.isnan(value) else float(number_text(value)) for value in values.ravel().tolist()]
