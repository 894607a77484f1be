"""Pascal VOC: an XML file for each image. Corners are read as written, as today's tools write them."""

from collections import Counter
from collections.abc import Iterable, Iterator

from fastrec.io.annotations import Layout, Record
from fastrec.io.source import Source
from fastrec.io.table import Table, base_name, image_stem
from fastrec.io.values import UNLABELLED, as_flag, as_size, number_text, xml_text

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read(sources: Iterable[Source]) -> Table:
    table = Table()
    cells: list[str | None] = []
    for source in sources:
        root = source.xml
        if root.tag != "annotation":
            raise source.error(None, f"the root element is <{root.tag}>, but Pascal VOC's is <annotation>")
        name, path, size = root.findtext("filename", "").strip(), root.findtext("path", "").strip(), root.find("size")
        image = table.add_image_of(
            source,
            path if not name or base_name(path) == name else name,
            None if size is None else as_size(size.findtext("width"), size.findtext("height")),
        )
        for number, element in enumerate(root.findall("object"), 1):
            place = source.path, f"object {number}"
            box = element.find("bndbox")  # a direct child: the boxes of its parts lie deeper
            if box is None:
                raise source.error(place[1], "there is no <bndbox>")
            cells += map(box.findtext, CORNERS)
            difficult = element.findtext("difficult", "0")
            table.ignored.append(difficult != "0" and as_flag(difficult, place))
            table.labels.append(element.findtext("name", "").strip())
            table.add_object(image, place)
            if element.find("part") is not None:
                table.skipped.add("the boxes of parts")
    table.boxes = table.numbers(cells, 4)
    return table


def write(records: Iterable[Record], layout: Layout) -> Iterator[tuple[str, str]]:
    uses: Counter[str] = Counter()
    for record in records:
        name = record.name or record.image.name
        lines = [
            "<annotation>",
            f"  <filename>{xml_text(base_name(name))}</filename>",
            f"  <path>{xml_text(name)}</path>",
        ]
        if record.size:
            lines.append("  <size><width>{}</width><height>{}</height><depth>3</depth></size>".format(*record.size))
        for label, box, is_ignored in record.labelled_boxes():
            corners = "".join(f"<{tag}>{number_text(value)}</{tag}>" for tag, value in zip(CORNERS, box, strict=True))
            lines += [
                "  <object>",
                f"    <name>{xml_text(label or UNLABELLED)}</name>",
                f"    <pose>Unspecified</pose><truncated>0</truncated><difficult>{is_ignored:d}</difficult>",
                f"    <bndbox>{corners}</bndbox>",
                "  </object>",
            ]
        stem = image_stem(record.image.name)
        uses[stem.casefold()] += 1
        repeat = f"~{uses[stem.casefold()]}" if uses[stem.casefold()] > 1 else ""
        yield f"{stem}{repeat}.xml", "\n".join([*lines, "</annotation>\n"])
