"""ASF, from DTU's AAM-API: a count, a line for each point with x and y as fractions of the image, then its name."""

from collections.abc import Iterable

from fastrec.io.source import Place, Source, quoted
from fastrec.io.table import Table
from fastrec.io.values import as_numbers


def read(sources: Iterable[Source]) -> Table:
    table, cells, counts = Table(is_relative=True), [], []
    places: list[Place] = []
    for source in sources:
        lines = [(number, text) for number, text in source.lines() if not text.startswith("#")]
        if not lines:
            raise source.error(None, "there are no records in it")
        number, text = lines[0]
        count = int(text) if text.isdecimal() and len(text) < 10 else 0
        if not count:
            raise source.error(number, f"expected the number of points, but found {quoted(text)}")
        if not count < len(lines) <= count + 2:
            raise source.error(
                number, f"expected {count} points and an image's name, but {len(lines) - 1} lines follow"
            )
        for number, text in lines[1 : count + 1]:
            row = text.split()
            if len(row) < 7:  # path, type, x, y, point, and the two that it connects to
                raise source.error(number, f"expected a point of seven or more values, but found {quoted(text)}")
            cells += row[2:4]
            places.append((source.path, number))
        counts.append(count)
        host = lines[-1][1] if len(lines) > count + 1 else None
        table.add_object(table.add_image_of(source, host), (source.path, None))
    table.landmarks = as_numbers(cells, lambda cell: places[cell // 2]).reshape(-1, table.common_count(counts), 2)
    return table
