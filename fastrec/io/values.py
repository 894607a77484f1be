"""Numbers, flags and names, from text and to text."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from fastrec.io.annotations import AnnotationError
from fastrec.io.source import Place, error_at, quoted

# How R, pandas, spreadsheets and people write that there is no value.
MISSING = frozenset({"", "na", "nan", "n/a", "#n/a", "null", "none", "-", "?", "."})
FLAGS = dict.fromkeys(("1", "1.0", "true", "yes", "y"), True) | dict.fromkeys(("0", "0.0", "false", "no", "n"), False)
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# dlib's parser knows the named entities, but not numbered ones, so those are kept for what has no name.
XML_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": "&#10;", "\r": "&#13;"})
# What a box with no label is called, where others have one or the format needs one.
UNLABELLED = "object"


def as_numbers(cells: Sequence[Any], place_of: Callable[[int], Place]) -> np.ndarray:
    """Floats from numbers or their text, with NaN for a missing value. `place_of` says where a cell came from."""
    try:
        return np.fromiter(map(float, cells), float, len(cells))
    except (TypeError, ValueError, OverflowError):
        numbers = np.empty(len(cells))
    for index, cell in enumerate(cells):
        try:
            numbers[index] = float(cell or "nan") if cell != 0 else 0
        except (TypeError, ValueError, OverflowError):
            numbers[index] = as_number(cell, place_of(index))
    return numbers


def as_number(cell: Any, place: Place) -> float:
    """One float. The text may have a decimal comma, as programs write under many languages' settings."""
    text = unicodedata.normalize("NFKC", str(cell)).strip().lower()
    try:
        return math.nan if text in MISSING else float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        raise error_at(place, f"{quoted(cell)} is not a number") from None


def as_text(value: Any) -> str:
    return "" if value is None else str(value).strip()


def as_flag(cell: Any, place: Place) -> bool:
    text = str(cell).strip().lower()
    if text not in FLAGS and text not in MISSING and text != "unspecified":
        raise error_at(place, f"{quoted(cell)} is neither true (1) nor false (0)")
    return FLAGS.get(text, False)


def as_scale(cell: Any, place: Place) -> float | None:
    scale = as_number(cell, place)
    if math.isinf(scale):
        raise error_at(place, f"the scale {quoted(cell)} is not finite")
    return None if math.isnan(scale) else scale


def as_size(width: Any, height: Any) -> tuple[int, int] | None:
    """An image's size as a file states it. Tools that do not know it leave it out, or write 0."""
    try:
        size = int(float(width)), int(float(height))
    except (TypeError, ValueError, OverflowError):
        return None
    return size if 0 < size[0] < 2**31 and 0 < size[1] < 2**31 else None


def natural_order(names: Iterable[str]) -> list[str]:
    """The names sorted with their digits as numbers, so that 2 comes before 10."""
    return sorted(names, key=lambda name: (re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name))


def by_number(names: list[str]) -> list[str]:
    """Names that differ only in a final number (1, 10, 2 or LM2, LM1) in that number's order; others as they are."""
    is_numbered = all(name[-1:].isdigit() for name in names) and len({name.rstrip("0123456789") for name in names}) == 1
    return natural_order(names) if is_numbered else names


def numbered(count: int) -> list[str]:
    """The names of landmarks that have none."""
    return [str(number) for number in range(1, count + 1)]


def number_text(value: float) -> str:
    """Fifteen digits: all that a decimal number had, without the noise that flipping or shifting it adds."""
    return f"{value:.15g}"


def one_line(text: str, what: str) -> str:
    if "\n" in text or "\r" in text:
        raise AnnotationError(f"the {what} {quoted(text)} has a line break, which this format cannot hold")
    return text


def xml_text(text: Any) -> str:
    """Text that is safe in an element, or in an attribute between double quotes."""
    if NOT_IN_XML.search(str(text)):
        raise AnnotationError(f"{quoted(text)} has a control character, which XML cannot hold")
    return str(text).translate(XML_ESCAPES)
