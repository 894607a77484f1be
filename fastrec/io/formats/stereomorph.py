"""StereoMorph's shape files: one for each image, with tags like XML's. `landmarks.pixel` has y down."""

import re
from collections import Counter
from collections.abc import Iterable

from fastrec.io.source import Source, quoted
from fastrec.io.table import NamedPoints, Table
from fastrec.io.values import as_scale


def read(sources: Iterable[Source]) -> Table:
    table = Table()
    parts = NamedPoints()
    for source in sources:
        line, text = _element(source, "landmarks.pixel")
        rows = [(number, row.strip()) for number, row in enumerate(text.split("\n"), line) if row.strip()]
        if "</landmarks.pixel>" not in source.text:
            raise source.error(
                None, "there are no <landmarks.pixel>, the 2-D points on the image; is it 3-D, or cut short?"
            )
        for number, row in rows:
            cells = row.rsplit(None, 2)
            if len(cells) != 3 or row.count("\t") > 2:
                raise source.error(number, f"expected a landmark's name, x and y, but found {quoted(row)}")
            parts.add(len(table.owners), cells[0], cells[1], cells[2])
        image = table.add_image_of(source, _element(source, "image.name")[1].strip())
        scale_line, scale = _element(source, "scaling")
        table.scales[image] = as_scale(scale, (source.path, scale_line))
        if rows:
            table.add_object(image, (source.path, line))
        if "<curves." in source.text:
            table.skipped.add("curve points")
    # A landmark that was not placed has no row, so the fullest file gives the order.
    counts = Counter(parts.objects)
    names = dict.fromkeys(
        name for _, name in sorted(zip(parts.objects, parts.names, strict=True), key=lambda part: -counts[part[0]])
    )
    if names:
        table.set_named_landmarks(parts, list(names))
    return table


def _element(source: Source, tag: str) -> tuple[int, str]:
    """The line on which an element starts, and its text, which is empty if there is none."""
    opening = re.search(rf"<{re.escape(tag)}(?:\s[^<>]*)?>", source.text)
    stop = source.text.find(f"</{tag}>", opening.end()) if opening else -1
    if not opening or stop < 0:
        return 1, ""
    return source.text.count("\n", 0, opening.end()) + 1, source.text[opening.end() : stop]
