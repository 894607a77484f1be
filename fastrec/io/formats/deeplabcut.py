"""DeepLabCut's CSV: header rows for scorer, individuals (if there are several), bodyparts and coords."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from fastrec.io.annotations import Layout, Record
from fastrec.io.sheet import Sheet, row_text, unescaped
from fastrec.io.source import Source, quoted
from fastrec.io.table import Table, check_landmark_count

COORDS = ("x", "y", "likelihood")
# The "individual" that holds the points which belong to no animal.
NO_ANIMAL = "single"


def is_header(row: list[str]) -> bool:
    return row[0].lower() == "scorer"


def read(sources: Iterable[Source]) -> Table:
    table, blocks = Table(), []
    for source in sources:
        sheet = Sheet.find(source, is_header)
        if sheet is None:
            raise source.error(None, "there is no row that starts with 'scorer', as in DeepLabCut's files")
        blocks.append(_read_sheet(sheet, table))
    values = np.concatenate(blocks)
    table.landmarks = values[..., :2]
    table.visibility = None if np.isnan(values[..., 2]).all() else values[..., 2]
    return table


def _read_sheet(sheet: Sheet, table: Table) -> np.ndarray:
    """Adds the images and the animals. Returns the (n, k, 3) x, y and likelihood."""
    first_cells = [text.lower() for text in sheet.texts(0)[:3]]
    if "coords" not in first_cells or "bodyparts" not in first_cells:
        raise sheet.source.error(sheet.header_line, "rows that start with 'bodyparts' and 'coords' must follow")
    n_levels = max(first_cells.index("coords"), first_cells.index("bodyparts")) + 1
    levels = {
        level: [unescaped(cell.strip()) for cell in row]
        for level, row in zip(first_cells[:n_levels], sheet.rows, strict=False)
    }
    line = sheet.lines[first_cells.index("coords")]
    sheet.keep([row >= n_levels for row in range(len(sheet.rows))])

    coords = [cell.lower() for cell in levels["coords"]]
    start = next((column for column in range(1, len(coords)) if coords[column]), len(coords))
    animals = levels.get("individuals", [""] * len(coords))
    slots: dict[tuple[str, str, str], int] = {}
    for column in range(start, len(coords)):
        key = animals[column], levels["bodyparts"][column], coords[column]
        if coords[column] == "z" or key in slots:
            raise sheet.source.error(
                line, f"expected x, y or likelihood once for each part, but found {quoted(key[1:])}"
            )
        if animals[column] == NO_ANIMAL:
            table.skipped.add("the points that belong to no animal")
        elif coords[column] in COORDS:
            slots[key] = column
        elif coords[column]:
            table.skipped.add(f"the column {sheet.header[column]}")
    individuals, names = (list(dict.fromkeys(key[level] for key in slots)) for level in (0, 1))
    if len(slots) < 2 or table.landmark_names not in (None, names):
        raise sheet.source.error(
            line, "its body parts differ from the other files'" if len(slots) > 1 else "there are no x and y columns"
        )
    check_landmark_count(len(names), len(sheet.rows) * len(individuals), sheet.source.path)
    table.landmark_names = names
    table.skipped |= sheet.skipped

    values = np.full((len(sheet.rows), len(individuals), len(names), 3), np.nan)
    for (animal, name, coord), numbers in zip(slots, sheet.numbers(list(slots.values())).T, strict=True):
        values[:, individuals.index(animal), names.index(name), COORDS.index(coord)] = numbers
    # Since version 2.2 the path takes three columns.
    images = [
        table.add_image("/".join(filter(None, parts))) for parts in zip(*map(sheet.texts, range(start)), strict=True)
    ]
    present = ~np.isnan(values[..., :2]).all(axis=(2, 3))
    for row in np.nonzero(present)[0].tolist():
        table.add_object(images[row], sheet.place(row))
    return values[present]


def write(records: Iterable[Record], layout: Layout) -> Iterator[str]:
    records = list(records)
    n_animals = max([1, *(record.n_objects for record in records)])
    columns = [
        (f"individual{n + 1}", name, axis) for n in range(n_animals) for name in layout.landmark_names for axis in "xy"
    ]
    yield row_text(["scorer", *["fastrec"] * len(columns)])
    for level, title in enumerate(("individuals", "bodyparts", "coords")):
        if level or n_animals > 1:
            yield row_text([title, *(column[level] for column in columns)])
    for record in records:
        name, in_project = record.name or record.image.name, record.image.parts[-3:]
        if name == record.image.name and in_project[0] == "labeled-data":  # DeepLabCut counts from the project's folder
            name = "/".join(in_project)
        cells: list[Any] = [] if record.landmarks is None else record.landmarks.ravel().tolist()
        yield row_text([name, *cells, *[None] * (len(columns) - len(cells))])
