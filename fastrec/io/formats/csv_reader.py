"""CSV tables of boxes, of landmarks with a row for each object (wide), or with a row for each point (long)."""

import os
from collections.abc import Sequence
from itertools import chain, groupby

import numpy as np

from fastrec.core.boxes import from_centres
from fastrec.core.decoding import IMAGE_SUFFIXES
from fastrec.io.formats.columns import Columns, understand
from fastrec.io.sheet import Sheet
from fastrec.io.source import Source, error_at, quoted
from fastrec.io.table import Table, check_landmark_count, from_corner_and_size, mark_missing
from fastrec.io.values import as_flag, as_scale, as_size, by_number, numbered

NUMERIC_ROLES = ("scale", "score", "image_width", "image_height")
Numbers = dict[int, np.ndarray]


def is_header(row: list[str]) -> bool:
    columns = understand(row)
    return bool(columns.box) or any("x" in point and "y" in point for point in columns.points.values())


def read(source: Source, corners_may_be_numbered: bool = True) -> Table:
    sheet = Sheet.find(source, is_header)
    if sheet is None:
        expected = "image, then xmin, ymin, xmax, ymax; or x1, y1, x2, y2, ...; or landmark, x, y"
        raise source.error(None, f"found no header with columns such as {expected}")
    columns = understand(sheet.header)
    _check_header(sheet, columns)
    numeric = [
        *columns.box,
        *columns.probabilities.values(),
        *(columns.roles[r] for r in NUMERIC_ROLES if r in columns.roles),
    ]
    numeric += [column for point in columns.points.values() for column in point.values()]
    numbers = dict(zip(numeric, sheet.numbers(numeric).T, strict=True))
    if corners_may_be_numbered:
        _take_two_points_as_a_box(columns, numbers)

    table = Table(y_up=_stated_direction(sheet, columns), class_names=list(columns.probabilities))
    table.skipped |= sheet.skipped | {
        f"the column {sheet.header[column]}" for column in columns.unused if sheet.header[column]
    }
    images = _read_images(sheet, columns, numbers, table)
    read_objects = _read_long if "" in columns.points else _read_wide
    rows = read_objects(sheet, columns, numbers, table, images)
    _read_details(sheet, columns, numbers, table, rows)
    return table


def _check_header(sheet: Sheet, columns: Columns) -> None:
    place = sheet.source.path, sheet.header_line
    check_landmark_count(len(columns.points), len(sheet.rows), sheet.source.path)
    if "image" not in columns.roles and "id" not in columns.roles:
        raise error_at(place, "no column names the images; give one the title 'image'")
    for point in columns.points.values():
        if "z" in point:
            raise error_at(place, "the points are 3-D, and fastrec works on 2-D images")
        if "x" not in point or "y" not in point:
            raise error_at(place, f"the column {sheet.header[min(point.values())]} lacks its other coordinate")
    titles = [title.lower() for title in sheet.header]
    used = {titles[column] for column in set(range(len(titles))) - set(columns.unused)}
    for column in columns.unused:
        if titles[column] and titles[column] in used:
            raise error_at(place, f"two columns have the title {quoted(sheet.header[column])}")


def _take_two_points_as_a_box(columns: Columns, numbers: Numbers) -> None:
    """x1, y1, x2, y2 is a box if there are labels, or if the second point is never left of the first or above it."""
    if columns.box or list(columns.points) not in (["0", "1"], ["1", "2"]) or "y_axis" in columns.roles:
        return
    x0, y0, x1, y1 = box = [point[axis] for point in columns.points.values() for axis in "xy"]
    if "label" in columns.roles or not ((numbers[x1] < numbers[x0]) | (numbers[y1] < numbers[y0])).any():
        columns.box, columns.points = box, {}


def _stated_direction(sheet: Sheet, columns: Columns) -> bool | None:
    texts = sheet.texts(columns.roles.get("y_axis"))
    stated = [text for text in dict.fromkeys(texts) if text]
    for text in stated:
        if text.lower() != stated[0].lower() or text.lower() not in ("up", "down"):
            cause = f"y_axis is {quoted(text)}; it must be 'up' in every row, or 'down'"
            raise error_at(sheet.place(texts.index(text)), cause)
    return stated[0].lower() == "up" if stated else None


def _read_images(sheet: Sheet, columns: Columns, numbers: Numbers, table: Table) -> list[int]:
    """The image of each row. Rows of one image with different IDs are different specimens, unless they have boxes."""
    names, ids = sheet.texts(columns.roles.get("image")), sheet.texts(columns.roles.get("id"))
    if "image" not in columns.roles and any(os.path.splitext(text)[1].lower() in IMAGE_SUFFIXES for text in ids):
        names, ids = ids, names
    scales, widths, heights = (
        numbers[columns.roles[role]].tolist() if role in columns.roles else [None] * len(names)
        for role in ("scale", "image_width", "image_height")
    )
    has_boxes, merges_ids = bool(columns.box), bool(columns.box) or "" in columns.points or "object" in columns.roles
    known: dict[object, int] = {}
    images: list[int] = []
    is_long = "" in columns.points
    for row, (name, identifier) in enumerate(zip(names, ids, strict=True)):
        if is_long and row and name == names[row - 1] and identifier == ids[row - 1]:
            images.append(images[-1])  # most rows of a long table
            continue
        if not name and not identifier and "y_axis" not in columns.roles:
            raise error_at(sheet.place(row), "the row names no image; fill in its name, or delete the row")
        scale = None if scales[row] is None else as_scale(scales[row], sheet.place(row))
        key: object = row
        if name and has_boxes:
            key = name
        elif name or (identifier and merges_ids):
            key = name, identifier, None if is_long else scale
        image = known.get(key)
        if image is None:
            size = None if widths[row] is None else as_size(widths[row], heights[row])
            image = known[key] = table.add_image(name or None, size, identifier or None, scale)
        elif has_boxes and identifier != (table.ids[image] or ""):
            table.ids[image] = None
            table.skipped.add("the IDs of boxes")
        images.append(image)
    return images


def _stack(numbers: Numbers, columns: Sequence[int | None]) -> np.ndarray:
    blank = np.full(len(next(iter(numbers.values()))), np.nan)
    return (
        np.array([blank if column is None else numbers[column] for column in columns])
        .reshape(len(columns), len(blank))
        .T
    )


def _point_values(columns: Columns, numbers: Numbers, *quantities: str) -> np.ndarray | None:
    """(rows, points, quantities), or None if no point has the first quantity."""
    points = columns.points.values()
    if not any(quantities[0] in point for point in points):
        return None
    values = _stack(numbers, [point.get(quantity) for point in points for quantity in quantities])
    return values.reshape(len(values), len(points), len(quantities))


def _rows_with_geometry(columns: Columns, numbers: Numbers) -> np.ndarray:
    """Whether each row has any coordinate. One that has none marks an image with no objects."""
    coordinates = [*columns.box, *(point[axis] for point in columns.points.values() for axis in "xy")]
    return ~np.isnan(_stack(numbers, coordinates)).all(axis=1)


def _set_points(table: Table, columns: Columns, numbers: Numbers, rows: np.ndarray) -> None:
    """`rows` is (N,) for a wide table, and (N, k) for a long one."""
    count = rows.shape[1] if rows.ndim == 2 else len(columns.points)
    points, std, visibility = (
        None if values is None else values[rows].reshape(len(rows), count, values.shape[2])
        for quantities in (("x", "y"), ("std_x", "std_y"), ("visibility",))
        for values in [_point_values(columns, numbers, *quantities)]
    )
    table.landmarks, table.std = None if points is None else mark_missing(points), std
    table.visibility = None if visibility is None else visibility[..., 0]


def _read_wide(sheet: Sheet, columns: Columns, numbers: Numbers, table: Table, images: list[int]) -> list[int]:
    """Adds an object for each row. Returns their rows."""
    rows = np.flatnonzero(_rows_with_geometry(columns, numbers))
    for row in rows.tolist():
        table.add_object(images[row], sheet.place(row))
    _set_points(table, columns, numbers, rows)
    table.landmark_names = list(columns.points)
    return rows.tolist()


def _read_long(sheet: Sheet, columns: Columns, numbers: Numbers, table: Table, images: list[int]) -> list[int]:
    """Adds an object for each group of rows. Returns the first row of each."""
    names, objects = sheet.texts(columns.roles.get("landmark")), sheet.texts(columns.roles.get("object"))
    if "y_axis" not in columns.roles and all(name.endswith(".0") for name in names):  # as pandas writes whole numbers
        names = [name[:-2] for name in names]
    halves = np.isnan(numbers[columns.points[""]["x"]]) != np.isnan(numbers[columns.points[""]["y"]])
    if halves.any():
        raise error_at(sheet.place(int(halves.argmax())), "the landmark has only one of its x and y")
    is_point = (
        _rows_with_geometry(columns, numbers) | np.fromiter(map(bool, names), bool) | ("landmark" not in columns.roles)
    )
    groups: dict[tuple[int, str], list[int]] = {}
    for key, run in groupby(np.flatnonzero(is_point).tolist(), list(zip(images, objects, strict=True)).__getitem__):
        groups.setdefault(key, []).extend(run)
    if not groups:
        return []
    for (image, _), rows in groups.items():
        table.add_object(image, sheet.place(rows[0]))
    count = table.common_count([len(rows) for rows in groups.values()], "rows")
    ordered = list(groups.values())
    table.landmark_names = numbered(count)
    if "landmark" in columns.roles:
        order = [names[row] for row in ordered[0]]
        table.landmark_names = order = order if "y_axis" in columns.roles else by_number(order)
        if len(set(order)) < count or list(map(names.__getitem__, chain.from_iterable(ordered))) != order * len(
            ordered
        ):
            ordered = [_in_order(sheet, rows, names, order) for rows in ordered]
    _set_points(table, columns, numbers, np.array(ordered))
    return [rows[0] for rows in ordered]


def _in_order(sheet: Sheet, rows: list[int], names: list[str], order: list[str]) -> list[int]:
    row_of: dict[str, int] = {}
    for row in rows:
        if row_of.setdefault(names[row], row) != row:
            advice = "a column 'object' can tell the objects of one image apart"
            raise error_at(sheet.place(row), f"the landmark {quoted(names[row])} is given twice; {advice}")
    try:
        return [row_of[name] for name in order]
    except KeyError as error:
        cause = f"this specimen has no landmark {quoted(error.args[0])}, which the first one has"
        raise error_at(sheet.place(rows[0]), cause) from None


def _read_details(sheet: Sheet, columns: Columns, numbers: Numbers, table: Table, rows: list[int]) -> None:
    """Each object's box, label and scores, from its row."""
    labels, flags = sheet.texts(columns.roles.get("label")), sheet.texts(columns.roles.get("ignore"))
    table.labels = [labels[row] for row in rows]
    table.ignored = [as_flag(flags[row], sheet.place(row)) for row in rows] if any(flags) else []
    if "score" in columns.roles:
        table.scores = numbers[columns.roles["score"]][rows]
    if columns.probabilities:
        table.probabilities = _stack(numbers, list(columns.probabilities.values()))[rows]
    if columns.box:
        table.boxes = _stack(numbers, columns.box)[rows]
        if columns.box_kind == "centre":
            table.boxes = from_centres(table.boxes[:, :2], table.boxes[:, 2:])
        elif columns.box_kind == "corner and size":
            table.boxes = from_corner_and_size(table.boxes)
        # No object is smaller than a pixel, so such boxes are fractions of their images.
        table.is_relative = not columns.points and bool((np.abs(table.boxes) < 1.5).all() and (table.boxes % 1).any())
