"""An annotation file as text, JSON or XML, within the limits, and errors that say where in it they arose."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from xml.etree import ElementTree

from fastrec.core.limits import MAX_ANNOTATION_BYTES, MAX_XML_DEPTH
from fastrec.io.annotations import AnnotationError

# A file, and a line number or a description such as "annotation 7".
Place = tuple[str, int | str | None]
# XML is parsed in pieces of this many bytes, so that runaway nesting is stopped before it has cost memory.
XML_PIECE = 2**16


def error_at(place: Place, cause: str) -> AnnotationError:
    path, where = place
    where = f"line {where}" if isinstance(where, int) else where
    message = f"{path}, {where}: {cause}" if where else f"{path}: {cause}"
    # A name from the file must not break the line or steer a terminal.
    return AnnotationError("".join(mark if mark.isprintable() else ascii(mark)[1:-1] for mark in message))


def quoted(value: Any) -> str:
    """A value from a file, short enough for a message."""
    text = repr(value)
    return text if len(text) <= 120 else f"{text[:117]}..."


class Source:
    """One file, parsed at most once."""

    def __init__(self, path: str, encoding: str) -> None:
        self.path, self.encoding = path, encoding
        self.stem, suffix = os.path.splitext(os.path.basename(path))
        self.suffix = suffix.lower()

    def error(self, where: int | str | None, cause: str) -> AnnotationError:
        return error_at((self.path, where), cause)

    @contextmanager
    def expecting(self, where: Callable[[], str | None]) -> Iterator[None]:
        """Inside, a missing key or a value of the wrong type is the file's fault, at the place that `where` gives."""
        try:
            yield
        except AnnotationError:
            raise
        except KeyError as error:
            raise self.error(where(), f"{quoted(error.args[0])} is missing") from error
        except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
            raise self.error(where(), f"a value has the wrong form ({str(error)[:120]})") from error

    def content(self) -> bytes:
        with open(self.path, "rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > MAX_ANNOTATION_BYTES:
                raise self.error(None, f"the file is over the limit of {MAX_ANNOTATION_BYTES:,} bytes")
            return file.read()

    @cached_property
    def text(self) -> str:
        """The text, with every line ending in "\\n"."""
        try:
            text = self.content().decode(self.encoding)
        except UnicodeDecodeError as error:
            raise self.error(
                error.object.count(b"\n", 0, error.start) + 1,
                f"the text is not {error.encoding.upper()}; save the file as UTF-8, or give its encoding "
                "(--encoding), such as cp1252 or utf-16",
            ) from error
        if "\0" in text:
            raise self.error(None, "the file is not text, or is UTF-16; if so, give that encoding (--encoding)")
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

    def lines(self) -> list[tuple[int, str]]:
        """The number and stripped text of each line that is not blank."""
        return [(number, text) for number, line in enumerate(self.text.split("\n"), 1) if (text := line.strip())]

    @cached_property
    def json(self) -> Any:
        text = self.text
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            raise self.error(error.lineno, f"not valid JSON at column {error.colno}: {error.msg}") from error
        except (RecursionError, ValueError) as error:
            raise self.error(None, "the JSON is nested too deeply, or has a number that is too long") from error

    @cached_property
    def xml(self) -> ElementTree.Element:
        content = self.content()
        if b"<!ENTITY" in content.replace(b"\0", b""):  # the zeros are UTF-16's
            raise self.error(None, "the XML declares entities, which are refused: they can expand without limit")
        builder = ElementTree.TreeBuilder()
        holder = builder.start("", {})  # a parent for the root, through which the unfinished tree can be seen
        parser = ElementTree.XMLParser(target=builder)
        try:
            for start in range(0, len(content), XML_PIECE):
                parser.feed(content[start : start + XML_PIECE])
                if _open_depth(holder) > MAX_XML_DEPTH:
                    break
            else:
                builder.end("")
                parser.close()
        except (ElementTree.ParseError, ValueError, LookupError) as error:  # the last two are for its encoding
            raise self.error(None, f"not valid XML: {error}") from error
        if _is_too_deep(holder):
            raise self.error(None, f"the XML is nested over the limit of {MAX_XML_DEPTH} levels")
        return holder[0]


def _open_depth(element: ElementTree.Element) -> int:
    """The length of the chain of last children, on which every element that is still open lies."""
    depth = 0
    while len(element):
        element, depth = element[-1], depth + 1
    return depth


def _is_too_deep(holder: ElementTree.Element) -> bool:
    parents = [holder]
    for _ in range(MAX_XML_DEPTH):
        parents = [child for parent in parents for child in parent if len(child)]
        if not parents:
            return False
    return True
