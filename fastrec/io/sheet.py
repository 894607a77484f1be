"""Tables as spreadsheets save them: any separator, decimal commas, title rows and blank rows, and text kept as text."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import accumulate, chain, compress, islice
from operator import itemgetter
from typing import Any

import numpy as np

from fastrec.io.source import Place, Source, error_at, quoted
from fastrec.io.values import as_numbers, number_text

SEPARATORS = ",;\t| "
# A last row that starts so sums up the others, and is no specimen.
SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")
# Titles and notes above the header take at most this many rows, and the header ends within this many characters.
MAX_TITLE_ROWS = 30
MAX_HEAD_LENGTH = 2**19
# A spreadsheet runs a cell that starts so, unless an apostrophe comes first. Escaping those too is reversible.
FORMULA = re.compile(r"['\s]*[=+\-@\t\r]")
# A mark is surely the decimal one if it is not followed by just three digits, cannot end a group, or follows the other.
SURELY_DECIMAL = {
    mark: re.compile(
        rf"[{mark}](?:(?!\d{{3}}(?![\deE]))(?=\d)|(?<![1-9].)(?<!\d\d.)(?=\d)|(?<=\d{{4}}.)|(?<=[{other}]\d{{3}}.))"
    )
    for mark, other in (".,", ",.")
}
GROUPED = {mark: re.compile(rf"\s*[-+−]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:[.,]\d*)?\s*") for mark in ".,"}
SPACE_IN_NUMBER = re.compile(r"(?<=\d)[ \u00a0\u202f'\u2019](?=\d{3}(?!\d))")


class Sheet:
    """The first row that `is_header` accepts, and the rows below it."""

    def __init__(self, source: Source, separator: str, n_above: int) -> None:
        self.source, self.separator = source, separator
        reader = _reader(source.text + "\n\n", separator)
        try:
            self.header = [cell.strip() for cell in next(islice(reader, n_above, None))]
            self.header_line = reader.line_num
            self.rows: list[list[str]] = list(reader)
        except csv.Error as error:
            raise source.error(reader.line_num, f"{error}; is a quotation mark left open?") from error
        self.lines: Sequence[int] = range(self.header_line + 1, reader.line_num + 1)
        if len(self.lines) != len(self.rows):  # some cells have line breaks
            self.lines = list(
                accumulate(("".join(row).count("\n") + 1 for row in self.rows[:-1]), initial=self.lines[0])
            )
        if self.rows and self.rows[-1]:  # the blank line added above has been taken into a cell
            raise source.error(self.lines[-1], "a quotation mark is never closed")
        self.keep([bool(row and (row[0].strip() or "".join(row).strip(" \t-"))) for row in self.rows])
        self.skipped: set[str] = set()
        while self.rows and self.rows[-1][0].strip(" :").lower() in SUMMARIES:
            self.skipped.add(f"the row {self.rows.pop()[0].strip()}")
            self.lines = self.lines[:-1]
        self._even_out()

    @classmethod
    def find(cls, source: Source, is_header: Callable[[list[str]], bool]) -> "Sheet | None":
        found = find_header(source, is_header)
        return cls(source, *found) if found else None

    def _even_out(self) -> None:
        """Check the rows' lengths, and drop a header that comes again where files were joined."""
        width = len(self.header)
        n_named = max(column for column, title in enumerate(self.header, 1) if title)
        for row, line in zip(self.rows, self.lines, strict=True) if set(map(len, self.rows)) != {width} else ():
            if len(row) != width:
                if len(row) < n_named or "".join(row[width:]).strip():
                    raise self.source.error(line, f"the header has {n_named} cells, but this row has {len(row)}")
                row[:] = (row + [""] * width)[:width]
        if self.header in self.rows:
            self.keep([row != self.header for row in self.rows])

    def keep(self, chosen: Sequence[bool]) -> None:
        self.rows, self.lines = list(compress(self.rows, chosen)), list(compress(self.lines, chosen))

    def place(self, row: int) -> Place:
        return self.source.path, self.lines[row]

    def texts(self, column: int | None) -> list[str]:
        """A column's stripped cells; all empty for None."""
        if column is None:
            return [""] * len(self.rows)
        cells = list(map(str.strip, map(itemgetter(column), self.rows)))
        return list(map(unescaped, cells)) if "'" in self.source.text else cells

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """(rows, columns) floats. Ask for two or more, and all at once: together they show the decimal mark."""
        cells = list(chain.from_iterable(map(itemgetter(*columns), self.rows)))

        def place_of(cell: int) -> Place:
            row, column = divmod(cell, len(columns))
            return (
                self.source.path,
                f"line {self.lines[row]}, column {self.header[columns[column]] or columns[column] + 1}",
            )

        return as_numbers(self._with_decimal_points(cells, place_of), place_of).reshape(len(self.rows), len(columns))

    def _with_decimal_points(self, cells: list[str], place_of: Callable[[int], Place]) -> list[str]:
        text = "\0".join(cells)
        if any(space in text for space in " \u00a0\u202f'\u2019"):
            text = SPACE_IN_NUMBER.sub("", text)
            cells = text.split("\0")
        marks = [mark for mark in ".," if mark in text]
        decimal = next((mark for mark in marks if SURELY_DECIMAL[mark].search(text)), None)
        usual = "," if self.separator == ";" else "."
        if decimal is None and marks and marks != [usual]:
            # Only numbers like 1,234 have a mark. Alone they are decimals, but beside 987 they may not be.
            if len(marks) > 1 or any(cell.strip().isdigit() for cell in cells):
                self._refuse(
                    cells, place_of, lambda cell: marks[-1] in cell, "may have a decimal or a thousands separator"
                )
            decimal = marks[0]
        decimal = decimal or usual
        grouping = "," if decimal == "." else "."
        if grouping in marks:
            self._refuse(
                cells,
                place_of,
                lambda cell: grouping in cell and len(cell) > 1 and not GROUPED[grouping].fullmatch(cell),
                f"is not a number with the decimal mark of the others, {decimal!r}",
            )
        return text.replace(grouping, "").replace(decimal, ".").split("\0") if "," in marks else cells

    @staticmethod
    def _refuse(cells: list[str], place_of: Callable[[int], Place], is_bad: Callable[[str], bool], cause: str) -> None:
        for index, cell in enumerate(cells):
            if is_bad(cell):
                raise error_at(place_of(index), f"{quoted(cell)} {cause}; save the numbers plainly, as in 1234.5")


def find_header(source: Source, is_header: Callable[[list[str]], bool]) -> tuple[str, int] | None:
    """The separator, and the number of rows above the header."""
    for separator in SEPARATORS:
        with suppress(csv.Error):
            for n_above, row in enumerate(islice(_reader(source.text[:MAX_HEAD_LENGTH], separator), MAX_TITLE_ROWS)):
                if len(row) > 1 and is_header([cell.strip() for cell in row]):
                    return separator, n_above
    return None


def _reader(text: str, separator: str) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def unescaped(cell: str) -> str:
    """The text without the apostrophe that `row_text` puts before what looks like a formula."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def row_text(cells: Iterable[Any]) -> str:
    """A line of CSV. None and NaN are empty, and no text can become a formula."""
    return ",".join(map(_cell_text, cells)) + "\n"


def _cell_text(cell: Any) -> str:
    if not isinstance(cell, str):
        return "" if cell is None or math.isnan(cell) else number_text(cell)
    cell = f"'{cell}" if FORMULA.match(cell) else cell
    # Semicolons and tabs too: they are the separator where the decimal mark is a comma.
    return '"' + cell.replace('"', '""') + '"' if re.search('[,;\t"\n\r]', cell) else cell
