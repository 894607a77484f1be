"""LabelMe: a JSON file for each image. A shape that has an area gives the box around it, and points give landmarks.

A point's label names its landmark. It belongs to the shape with its `group_id`, or else to the image's only shape.
"""

import math
from collections.abc import Iterable
from typing import Any

from fastrec.io.source import Source, quoted
from fastrec.io.table import NamedPoints, Table
from fastrec.io.values import as_size, as_text, natural_order

AREAS = ("rectangle", "polygon", "circle", "mask", "oriented_rectangle", "rotation")
LINES = ("line", "linestrip", "points")
IGNORE_FLAGS = ("difficult", "ignore", "iscrowd")


def read(sources: Iterable[Source]) -> Table:
    table = Table()
    cells: list[Any] = []
    parts = NamedPoints()
    for source in sources:
        _read_file(source, table, cells, parts)
    has_boxes = not parts.names or any(cell is not None for cell in cells)
    table.boxes = table.numbers(cells, 4) if has_boxes else None
    if parts.names:
        table.set_named_landmarks(parts, natural_order(set(parts.names)))
    return table


def _read_file(source: Source, table: Table, cells: list[Any], parts: NamedPoints) -> None:
    document, where, points, groups, first = source.json, None, [], {}, len(table.owners)

    def add(label: str | None, box: list[Any], is_ignored: bool) -> int:
        cells.extend(box)
        table.labels.append(label)
        table.ignored.append(is_ignored)
        table.add_object(image, (source.path, where))
        return len(table.owners) - 1

    with source.expecting(lambda: where):
        size = as_size(document.get("imageWidth"), document.get("imageHeight"))
        image = table.add_image_of(source, (document.get("imagePath") or "").strip(), size)
        for number, shape in enumerate(document["shapes"], 1):
            where = f"shape {number}"
            kind, label = (shape.get("shape_type") or "polygon").strip().lower(), as_text(shape["label"])
            if kind not in (*AREAS, *LINES, "point"):
                raise source.error(where, f"{quoted(kind)} is not one of LabelMe's shape types")
            if kind == "point":
                ((x, y),) = shape["points"]
                points.append((shape.get("group_id"), label, x, y))
            elif kind in AREAS:
                flags = shape.get("flags") or shape
                groups[shape.get("group_id")] = add(
                    label, _box(kind, shape["points"]), any(map(flags.get, IGNORE_FLAGS))
                )
            if kind not in ("point", "rectangle"):
                table.skipped.add("outlines" if kind in AREAS else "lines")
        where, n_shapes = "points", len(table.owners) - first
        for group, label, x, y in points:
            if group is None and n_shapes > 1:
                raise source.error(None, f"the point {label!r} has no group_id to say which shape it belongs to")
            if group not in groups:
                groups[group] = first if group is None and n_shapes else add(None, [None] * 4, False)
            parts.add(groups[group], label, x, y)


def _box(kind: str, points: list[list[float]]) -> list[float]:
    if kind == "circle":
        (x, y), edge = points
        radius = math.dist((x, y), edge)
        return [x - radius, y - radius, x + radius, y + radius]
    xs, ys = ([*map(float, values)] for values in zip(*points, strict=True))
    return [min(xs), min(ys), max(xs), max(ys)]  # a rectangle may have been drawn from any corner
