"""Writing CSV, with a row for each object (wide) or for each point (long). An image with no objects has one row."""

from collections.abc import Iterable, Iterator
from typing import Any

from fastrec.io.annotations import Layout, Record
from fastrec.io.formats.columns import PROBABILITY
from fastrec.io.sheet import row_text

POINT_COLUMNS = {"landmarks": ("x", "y"), "std": ("std_x", "std_y"), "visibility": ("visibility",)}


def write_wide(records: Iterable[Record], layout: Layout) -> Iterator[str]:
    # All the coordinates come first, so that they can be selected as one block.
    fields = [field for field in POINT_COLUMNS if field in layout.fields]
    titles = [f"{title}_{name}" for field in fields for name in layout.landmark_names for title in POINT_COLUMNS[field]]
    header = [*_titles(layout), *titles]
    yield row_text(header)
    for record in records:
        for row, cells in enumerate(_rows(record, layout)):
            if row < record.n_objects:
                cells += [value for field in fields for value in getattr(record, field)[row].ravel().tolist()]
            yield row_text(cells + [None] * (len(header) - len(cells)))


def write_long(records: Iterable[Record], layout: Layout) -> Iterator[str]:
    fields = [field for field in POINT_COLUMNS if field in layout.fields]
    header = [*_titles(layout), "object", "landmark", *(title for field in fields for title in POINT_COLUMNS[field])]
    yield row_text(header)
    number = 0
    for record in records:
        for row, cells in enumerate(_rows(record, layout)):
            if row >= record.n_objects:
                yield row_text(cells + [None] * (len(header) - len(cells)))
                continue
            number += 1
            for point, name in enumerate(layout.landmark_names):
                values = [value for field in fields for value in getattr(record, field)[row, point].ravel().tolist()]
                yield row_text([*cells, number, name, *values])


def _titles(layout: Layout) -> list[str]:
    optional = {
        "id": ["id"],
        "scale": ["scale"],
        "size": ["image_width", "image_height"],
        "landmarks": ["y_axis"],
        "labels": ["label"],
        "ignore": ["ignore"],
        "boxes": ["xmin", "ymin", "xmax", "ymax"],
        "scores": ["score"],
        "probabilities": [PROBABILITY + name for name in layout.class_names],
    }
    return ["image", *(title for field, titles in optional.items() if field in layout.fields for title in titles)]


def _rows(record: Record, layout: Layout) -> Iterator[list[Any]]:
    """The cells under `_titles`: for each object, then for each ignored box, or else for the image alone."""

    def used(**cells: Any) -> list[Any]:
        return [cell for field, values in cells.items() if field in layout.fields for cell in values]

    direction = "up" if record.y_up else "down"
    start = [
        record.name,
        *used(id=[record.id], scale=[record.scale], size=record.size or [None] * 2, landmarks=[direction]),
    ]
    objects: list[Any] = list(record.labelled_boxes())
    if record.boxes is None:
        objects = [
            (None if record.labels is None else str(record.labels[row]), [], False) for row in range(record.n_objects)
        ]
    for row, (label, box, is_ignored) in enumerate(objects):
        cells = [*start, *used(labels=[label], ignore=[int(is_ignored)], boxes=box)]
        results = () if is_ignored else (record.scores, record.probabilities)
        yield cells + [value for column in results if column is not None for value in column[row].ravel().tolist()]
    if not objects:
        yield start
