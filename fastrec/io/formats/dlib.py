"""dlib's XML, as imglab writes it: boxes as left, top, width and height, each with named parts.

dlib takes only whole numbers, and sorts parts by name as text. So the writer pads numbered names with zeros, and adds
two things that dlib passes over: an `exact` attribute with the fractions, and the landmarks' own `<order>`.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from fastrec.io.annotations import Layout, Record
from fastrec.io.source import Source
from fastrec.io.table import NamedPoints, Table, from_corner_and_size
from fastrec.io.values import as_flag, as_size, natural_order, number_text, xml_text

BOX = ("left", "top", "width", "height")
POINT = ("x", "y")


def read(source: Source) -> Table:
    if source.xml.tag != "dataset":
        raise source.error(None, f"the root element is <{source.xml.tag}>, but dlib's is <dataset>")
    table, cells, scores = Table(), [], []
    parts = NamedPoints()
    for entry in source.xml.iter("image"):
        name = _text(entry.get("file"))
        if not name:
            raise source.error(f"image {len(table.names) + 1}", "it has no 'file'")
        image = table.add_image(name, as_size(entry.get("width"), entry.get("height")))
        for number, box in enumerate(entry.findall("box"), 1):
            place = source.path, f"box {number} of {name}"
            for part in box.findall("part"):
                get = part.get
                x, y = _values(part, POINT) if get("exact") else (get("x"), get("y"))
                parts.add(len(table.owners), get("name", ""), x, y)
            cells += _values(box, BOX)
            scores.append(box.get("detection_score"))
            flags = box.get("ignore"), box.get("difficult")
            table.ignored.append(any(flags) and any(as_flag(flag, place) for flag in flags))
            table.labels.append(_text(box.findtext("label")))
            table.add_object(image, place)
            if box.get("angle"):
                table.skipped.add("the angles of boxes")
    table.boxes = from_corner_and_size(table.numbers(cells, 4))
    table.scores = table.numbers(scores) if any(scores) else None
    if parts.names:
        stated = [landmark.get("name", "") for landmark in source.xml.findall("order/landmark")]
        names = list(dict.fromkeys([*stated, *natural_order(set(parts.names))]))
        table.set_named_landmarks(parts, names)
        plain = [name.lstrip("0") or "0" if name.isdecimal() else _text(name) for name in names]
        table.landmark_names = plain if len(set(plain)) == len(names) else names
    return table


def _text(text: str | None) -> str:
    """imglab declares ISO-8859-1, yet writes names with the bytes that they have, which are UTF-8."""
    text = text or ""
    if not text.isascii():
        with suppress(UnicodeError):
            text = text.encode("latin-1").decode()
    return text.strip()


def _values(element: Element, keys: Sequence[str]) -> list[Any]:
    """The attributes, or their `exact` values unless someone has since edited the whole numbers."""
    whole, exact = list(map(element.get, keys)), element.get("exact")
    if exact:
        with suppress(ValueError, OverflowError):
            if [str(round(float(value))) for value in exact.split()] == whole:
                return exact.split()
    return whole


def write(records: Iterable[Record], layout: Layout) -> Iterator[str]:
    digits = max(map(len, layout.landmark_names), default=0)
    are_numbers = all(name.isdecimal() for name in layout.landmark_names)
    names = [xml_text(name.zfill(digits) if are_numbers else name) for name in layout.landmark_names]
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<dataset>\n'
    if names:
        yield "<order>" + "".join(f'<landmark name="{name}"/>' for name in names) + "</order>\n"
    yield "<images>\n"
    for record in records:
        size = ' width="{}" height="{}"'.format(*record.size) if record.size else ""
        yield f'  <image file="{xml_text(record.name or record.image.name)}"{size}>\n'
        for row, (label, (x0, y0, x1, y1), is_ignored) in enumerate(record.labelled_boxes()):
            extra = ' ignore="1"' if is_ignored else ""
            if record.scores is not None and not is_ignored and not np.isnan(record.scores[row]):
                extra = f' detection_score="{number_text(record.scores[row])}"'
            yield f"    <box {_attributes(BOX, [x0, y0, x1 - x0, y1 - y0])}{extra}>\n"
            if label:
                yield f"      <label>{xml_text(label)}</label>\n"
            if record.landmarks is not None and not is_ignored:
                for name, point in zip(names, record.landmarks[row].tolist(), strict=True):
                    if not np.isnan(point[0]):
                        yield f'      <part name="{name}" {_attributes(POINT, point)}/>\n'
            yield "    </box>\n"
        yield "  </image>\n"
    yield "</images>\n</dataset>\n"


def _attributes(keys: Sequence[str], values: list[float]) -> str:
    exact = [number_text(value) for value in values]
    whole = [str(round(float(value))) for value in exact]
    text = " ".join(f'{key}="{value}"' for key, value in zip(keys, whole, strict=True))
    return text if whole == exact else f'{text} exact="{" ".join(exact)}"'
