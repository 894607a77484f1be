"""`read_annotations`: choose the reader, let it fill a table, and bring that to fastrec's conventions."""

import codecs
import gc
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from fastrec.io import recognition
from fastrec.io.annotations import Annotations
from fastrec.io.assembly import assemble
from fastrec.io.finding import ImageFinder
from fastrec.io.formats import asf, coco, csv_reader, cvat, deeplabcut, dlib, labelme, pts, stereomorph, tps, voc, yolo
from fastrec.io.source import Source, error_at
from fastrec.io.table import Table

# Formats in which one file holds a whole set. Two in a folder are different sets, such as train and test.
READ_ONE: dict[str, Callable[[Source], Table]] = {
    "coco": coco.read,
    "csv": csv_reader.read,
    "cvat": cvat.read,
    "dlib": dlib.read,
    "long-csv": csv_reader.read,
    "wide-csv": partial(csv_reader.read, corners_may_be_numbered=False),
    "yolo": yolo.read,
}
READ_MANY: dict[str, Callable[[Iterable[Source]], Table]] = {
    "asf": asf.read,
    "deeplabcut": deeplabcut.read,
    "labelme": labelme.read,
    "pts": pts.read,
    "stereomorph": stereomorph.read,
    "tps": tps.read,
    "voc": voc.read,
}
READ_FORMATS = tuple(sorted(READ_ONE | READ_MANY))


def read_annotations(
    path: str | os.PathLike[str],
    images: str | os.PathLike[str] | None = None,
    format: str | None = None,
    *,
    y_up: bool | None = None,
    encoding: str = "utf-8-sig",
) -> Annotations:
    """Read the boxes or landmarks in a file or a folder, and find their images.

    `images` is the folder that holds the images, if they are not near `path`. An image that is not found is listed
    in `.missing`. `format` is one of `READ_FORMATS`, if it should not be recognised from the file. `y_up` says which
    way y runs in a CSV file, or overrules the format's own convention.

    Raises `AnnotationError`, with the file, the place and the cause.
    """
    name = os.fspath(path)
    os.stat(name)  # a missing file raises the usual error
    if images is not None and not os.path.isdir(images):
        raise NotADirectoryError(f"{os.fspath(images)} is not a folder of images")
    if format is not None and format.lower() not in READ_FORMATS:
        raise ValueError(f"fastrec does not read the format {format!r}; it reads {', '.join(READ_FORMATS)}")

    # Sums of infinite coordinates need no warning: `assemble` refuses them by name.
    with np.errstate(all="ignore"), _collector_paused():
        format, table, folder = _read_table(Source(name, _checked_encoding(encoding)), format and format.lower())
        if y_up is not None:
            if format.endswith("csv") and table.y_up not in (None, y_up):
                raise error_at((name, None), f"its y_axis column says that y runs {'down' if y_up else 'up'}")
            table.y_up = y_up
        data = assemble(table, ImageFinder(name, folder, None if images is None else os.path.realpath(images)))
    data.format = format
    return data


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Parsing makes millions of containers and no cycles. Searching them for cycles would take half of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _checked_encoding(encoding: str) -> str:
    try:
        name = codecs.lookup(encoding).name
    except LookupError:
        raise ValueError(f"there is no encoding called {encoding!r}") from None
    return "utf-8-sig" if name == "utf-8" else name


def _read_table(source: Source, format: str | None) -> tuple[str, Table, str]:
    """The format, the table, and the folder from which the names of its images count."""
    is_folder = os.path.isdir(source.path)
    format = format or (recognition.format_of_folder(source) if is_folder else recognition.format_of_file(source))
    if format == "yolo":
        return format, yolo.read(source), os.path.realpath(source.path if is_folder else os.path.dirname(source.path))
    files = recognition.files_in(source, format) if is_folder else recognition.voc_image_set(source)
    sources = (Source(file, source.encoding) for file in files) if files else iter([source])
    folder = os.path.realpath(os.path.dirname(files[0] if files else source.path))
    if format in READ_MANY:
        return format, READ_MANY[format](sources), folder
    if files and len(files) > 1:
        raise recognition.several_files(source, files)
    return format, READ_ONE[format](next(sources)), folder
