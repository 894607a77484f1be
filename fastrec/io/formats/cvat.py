"""CVAT for images 1.1. A shape that has an area gives the upright box around it, and a skeleton gives landmarks."""

import math
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from fastrec.io.source import Source
from fastrec.io.table import NamedPoints, Table, extent
from fastrec.io.values import as_size

CORNERS = ("xtl", "ytl", "xbr", "ybr")
SHAPES = ("box", "polygon", "ellipse", "mask", "skeleton")
IGNORE_ATTRIBUTES = ("difficult", "ignore", "iscrowd", "is_crowd")


def read(source: Source) -> Table:
    root, table, cells = source.xml, Table(), []
    if root.tag != "annotations":
        raise source.error(None, f"the root element is <{root.tag}>, but CVAT's is <annotations>")
    if root.find("track") is not None:
        raise source.error(None, "it holds video tracks; export it from CVAT as 'CVAT for images'")
    labels = [
        (label.findtext("name", "").strip(), label.find("parent")) for label in root.findall("meta//labels/label")
    ]
    table.class_names = list(dict.fromkeys(name for name, parent in labels if name and parent is None))
    parts = NamedPoints()
    where = None
    with source.expecting(lambda: where):
        for entry in root.findall("image"):
            where = f"image {len(table.names) + 1}"
            name = entry.attrib["name"].strip()
            image = table.add_image(name, as_size(entry.get("width"), entry.get("height")))
            for number, shape in enumerate(entry, 1):
                where = f"shape {number} of {name}"
                if shape.tag not in SHAPES:
                    table.skipped.add(f"<{shape.tag}> shapes")
                    continue
                if shape.tag == "skeleton":
                    for point in shape.findall("points"):
                        parts.add(len(table.owners), point.attrib["label"], *_point(point))
                elif shape.tag != "box" or shape.get("rotation"):
                    table.skipped.add("outlines")
                cells += _box(shape)
                table.ignored.append(len(shape) > 0 and _is_ignored(shape, table))
                table.labels.append(shape.get("label", "").strip())
                table.add_object(image, (source.path, where))
    table.boxes = table.numbers(cells, 4)
    if parts.names:
        stated = [name for name, parent in labels if parent is not None]
        table.set_named_landmarks(parts, list(dict.fromkeys([*stated, *parts.names])))
    return table


def _point(point: Element) -> tuple[Any, Any]:
    x, y = (None, None) if point.get("outside") == "1" else point.attrib["points"].split(",")
    return x, y


def _is_ignored(shape: Element, table: Table) -> bool:
    values = {item.get("name", "").lower(): (item.text or "").strip().lower() for item in shape.findall("attribute")}
    if values.keys() - IGNORE_ATTRIBUTES:
        table.skipped.add("attributes")
    return any(values.get(name) in ("true", "1") for name in IGNORE_ATTRIBUTES)


def _box(shape: Element) -> list[Any]:
    values = shape.attrib
    if shape.tag == "box" and "rotation" not in values:
        return [values[key] for key in CORNERS]
    if shape.tag == "skeleton":
        return [None] * 4
    if shape.tag == "polygon":
        return extent(np.array(values["points"].replace(";", ",").split(","), float).reshape(-1, 2)).tolist()
    if shape.tag == "mask":
        left, top, width, height = (float(values[key]) for key in ("left", "top", "width", "height"))
        return [left, top, left + width, top + height]
    angle = math.radians(float(values.get("rotation", 0)))
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    if shape.tag == "ellipse":
        x, y, a, b = (float(values[key]) for key in ("cx", "cy", "rx", "ry"))
        across, down = math.hypot(a * cos, b * sin), math.hypot(a * sin, b * cos)
    else:
        x0, y0, x1, y1 = (float(values[key]) for key in CORNERS)
        x, y, a, b = (x0 + x1) / 2, (y0 + y1) / 2, (x1 - x0) / 2, (y1 - y0) / 2
        across, down = a * cos + b * sin, a * sin + b * cos
    return [x - across, y - down, x + across, y + down]
