"""PTS: a file for each object, with x and y counted from 1. Several objects of `name.jpg` are `name_1.pts`, ...."""

import re
from collections.abc import Iterable, Iterator

from fastrec.io.annotations import Layout, Record
from fastrec.io.source import Place, Source, quoted
from fastrec.io.table import Table, image_stem, mark_missing
from fastrec.io.values import as_numbers, number_text


def read(sources: Iterable[Source]) -> Table:
    table, cells, counts = Table(), [], []
    places: list[Place] = []
    for source in sources:
        rows = _rows(source)
        cells += [cell for _, row in rows for cell in row]
        places += [(source.path, number) for number, _ in rows]
        counts.append(len(rows))
        image = table.add_image(source.stem)
        numbered = re.fullmatch(r"(.+)_[0-9]{1,3}", source.stem)
        if numbered:
            table.parents[image] = numbered[1]
        table.add_object(image, (source.path, None))
    count = table.common_count(counts)
    table.landmarks = mark_missing(as_numbers(cells, lambda cell: places[cell // 2]).reshape(-1, count, 2)) - 1
    return table


def _rows(source: Source) -> list[tuple[int, list[str]]]:
    lines = source.lines()
    texts = [text for _, text in lines]
    if "{" not in texts or "}" not in texts:
        raise source.error(None, "expected points between a line with { and a line with }; is it cut short?")
    start, stop = texts.index("{"), texts.index("}")
    rows = [(number, text.split()) for number, text in lines[start + 1 : stop]]
    for number, row in rows:
        if len(row) != 2:
            hint = " (fastrec does not take 3-D points)" * (len(row) == 3)
            raise source.error(number, f"expected x and y, but found {quoted(' '.join(row))}{hint}")
    stated = re.search(r"n_points\s*:\s*([0-9]{1,9})", "\n".join(texts[:start]), re.IGNORECASE)
    if stated and int(stated[1]) != len(rows):
        raise source.error(None, f"n_points is {stated[1]}, but there are {len(rows)} points")
    if not rows:
        raise source.error(None, "there are no records in it")
    if "{" in texts[stop:]:
        raise source.error(lines[texts.index("{", stop)][0], "a second object starts here, but a PTS file holds one")
    return rows


def write(records: Iterable[Record], layout: Layout) -> Iterator[tuple[str, str]]:
    shapes_of: dict[str, list[list[list[float]]]] = {}
    for record in records:
        if record.landmarks is not None:
            shapes_of.setdefault(str(record.image), []).extend((record.landmarks + 1).tolist())
    for image, shapes in shapes_of.items():
        for number, shape in enumerate(shapes, 1):
            points = "".join(f"{number_text(x)} {number_text(y)}\n" for x, y in shape)
            name = image_stem(image) + (f"_{number}" if len(shapes) > 1 else "")
            yield f"{name}.pts", f"version: 1\nn_points: {len(shape)}\n{{\n{points}}}\n"
