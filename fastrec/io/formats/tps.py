"""TPS, as tpsDig writes it: `LM=k`, k lines of x and y with y up, then keywords such as IMAGE, ID and SCALE."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from fastrec.io.annotations import Layout, Record
from fastrec.io.source import Place, Source, quoted
from fastrec.io.table import Table, mark_missing
from fastrec.io.values import as_numbers, as_scale, number_text, one_line

KEYWORD_LINE = re.compile(r"\n[ \t]*([A-Za-z]+3?)[ \t]*=(.*)")
COUNT = re.compile(r"([0-9]{1,9})(?:\s+(.*))?")  # some programs put the specimen's name after the count
DOUBLED_KEYWORD = re.compile(r"^(?:IMAGE\s*=\s*)+", re.IGNORECASE)
SKIPPED = {"CURVES": "curve points", "POINTS": "curve points", "OUTLINES": "outlines", "CHAIN": "outlines"}
SKIPPED |= {"RADII": "outlines", "RADIIXY": "outlines", "COMMENT": "comments", "VARIABLES": "variables"}
THREE_DIMENSIONAL = "the points are 3-D, and fastrec works on 2-D images"


@dataclass(slots=True)
class Specimen:
    source: Source
    line: int
    count: int
    points: str
    keywords: dict[str, str]


def read(sources: Iterable[Source]) -> Table:
    table = Table(y_up=True)
    specimens, images = [], {}
    for source in sources:
        for specimen in _specimens(source, table):
            place, keywords = (source.path, specimen.line), specimen.keywords
            name, identifier = keywords.get("IMAGE") or None, keywords.get("ID") or None
            scale = as_scale(keywords["SCALE"], _place_of_scale(specimen)) if "SCALE" in keywords else None
            key = name, identifier, scale
            if not name or key not in images:  # specimens that differ in none of these are objects of one image
                images[key] = table.add_image(name, None, identifier, scale)
            if specimen.count:
                table.add_object(images[key], place)
                specimens.append(specimen)
    if specimens:
        cells = [cell for specimen in specimens for cell in _cells(specimen)]
        count = table.common_count([specimen.count for specimen in specimens])
        points = as_numbers(cells, lambda cell: _place_of_point(specimens[cell // (2 * count)], cell // 2 % count))
        table.landmarks = mark_missing(points.reshape(-1, count, 2))
        table.landmarks[(table.landmarks == 0).all(axis=(1, 2))] = np.nan  # geomorph's specimens not yet digitised
    return table


def _specimens(source: Source, table: Table) -> Iterator[Specimen]:
    # The file becomes: a preamble, then for each keyword its name, its value and the lines up to the next.
    pieces = iter(KEYWORD_LINE.split("\n" + source.text))
    preamble = next(pieces)
    _refuse_stray_numbers(source, 0, preamble)
    line, specimen = preamble.count("\n"), None
    for keyword, value, body in zip(pieces, pieces, pieces, strict=True):
        line, keyword, value = line + 1, keyword.upper(), value.strip()
        if keyword == "LM":
            if specimen:
                yield specimen
            count = COUNT.fullmatch(value)
            if not count:
                raise source.error(line, f"LM= is followed by {quoted(value)}, not by a count of points")
            specimen = Specimen(source, line, int(count[1]), body, {"ID": count[2]} if count[2] else {})
            if not specimen.count:
                _refuse_stray_numbers(source, line, body)
        elif keyword == "LM3":
            raise source.error(line, THREE_DIMENSIONAL)
        elif keyword not in ("IMAGE", "ID", "SCALE"):
            table.skipped.add(SKIPPED.get(keyword, f"{keyword}= lines"))
        elif specimen is None:
            raise source.error(line, f"{keyword}= comes before the first LM=")
        elif keyword == "IMAGE" and keyword in specimen.keywords:
            raise source.error(line, "this specimen has two IMAGE= lines; is an LM= line missing?")
        else:
            specimen.keywords[keyword] = DOUBLED_KEYWORD.sub("", value) if "=" in value else value
            if body:
                _refuse_stray_numbers(source, line, body)
        line += body.count("\n")
    if specimen:
        yield specimen


def _refuse_stray_numbers(source: Source, line: int, text: str) -> None:
    stray = re.search(r"\n[ \t]*-?[0-9.,]+[ \t]+-?[0-9]", text)
    if stray:
        raise source.error(line + text.count("\n", 0, stray.end()), "this point is not counted by any LM= line")


def _cells(specimen: Specimen) -> list[str]:
    cells = specimen.points.replace(",", ".").split()  # tpsDig writes the decimal mark of Windows' language
    if len(cells) == 2 * specimen.count and specimen.points.count("\n") == specimen.count:
        return cells
    rows = [(n, row.split()) for n, row in enumerate(specimen.points.split("\n"), specimen.line) if row.strip()]
    if rows and all(len(row) == 3 for _, row in rows):
        raise specimen.source.error(specimen.line, THREE_DIMENSIONAL)
    for number, row in rows:
        if len(row) != 2:
            raise specimen.source.error(number, f"expected x and y, but found {quoted(' '.join(row))}")
    if len(rows) != specimen.count:
        name = specimen.keywords.get("IMAGE") or specimen.keywords.get("ID") or "this specimen"
        raise specimen.source.error(specimen.line, f"LM={specimen.count}, but {name} has {len(rows)} points")
    return cells


def _place_of_point(specimen: Specimen, point: int) -> Place:
    lines = [number for number, row in enumerate(specimen.points.split("\n"), specimen.line) if row.strip()]
    return specimen.source.path, lines[min(point, len(lines) - 1)]


def _place_of_scale(specimen: Specimen) -> Place:
    return specimen.source.path, f"SCALE= of the specimen at line {specimen.line}"


def write(records: Iterable[Record], layout: Layout) -> Iterator[str]:
    for record in records:
        scale = None if record.scale is None else number_text(record.scale)
        keywords = {"IMAGE": record.name, "ID": record.id, "SCALE": scale}
        ending = "".join(f"{key}={one_line(value, key)}\n" for key, value in keywords.items() if value)
        shapes = [] if record.landmarks is None else np.nan_to_num(record.landmarks, nan=-1).tolist()
        for shape in shapes or [[]]:
            yield f"LM={len(shape)}\n" + "".join(f"{number_text(x)} {number_text(y)}\n" for x, y in shape) + ending
