"""`write_annotations` and `write_records`: choose the writer, say what it cannot hold, and write atomically."""

import os
import secrets
import shutil
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from fastrec.core.atomic import atomic_write
from fastrec.io.annotations import AnnotationError, Annotations, DataLossWarning, Layout, Record
from fastrec.io.formats import coco, csv_writer, deeplabcut, dlib, pts, tps, voc, yolo
from fastrec.io.preparation import Preparer, layout_of
from fastrec.io.source import quoted
from fastrec.io.values import numbered

# How a warning refers to each thing that a format may be unable to hold.
CONTENTS = {
    "boxes": "boxes",
    "labels": "labels",
    "ignore": "ignored boxes",
    "landmarks": "landmarks",
    "landmark_names": "the landmarks' names",
    "id": "IDs",
    "scale": "scales",
    "scores": "scores",
    "probabilities": "class probabilities",
    "std": "standard deviations",
    "visibility": "visibility",
    "empty_images": "images with no objects",
}


class Writer(NamedTuple):
    write: Callable[[Iterable[Record], Layout], Iterator[Any]]
    """Yields pieces of text, or for a folder the name and the text of each file."""
    holds: frozenset[str]
    y_up: bool | None = False
    """None if the format can have y run either way."""
    is_folder: bool = False


def _holding(names: str) -> frozenset[str]:
    return frozenset(names.split())


EVERYTHING = frozenset(CONTENTS)
WRITERS = {
    "coco": Writer(coco.write, EVERYTHING),
    "csv": Writer(csv_writer.write_wide, EVERYTHING, y_up=None),
    "deeplabcut": Writer(deeplabcut.write, _holding("landmarks landmark_names empty_images")),
    "dlib": Writer(dlib.write, _holding("boxes labels ignore landmarks landmark_names scores empty_images")),
    "long-csv": Writer(csv_writer.write_long, EVERYTHING - {"boxes", "ignore"}, y_up=None),
    "pts": Writer(pts.write, _holding("landmarks"), is_folder=True),
    "tps": Writer(tps.write, _holding("landmarks id scale empty_images"), y_up=True),
    "voc": Writer(voc.write, _holding("boxes labels ignore empty_images"), is_folder=True),
    "wide-csv": Writer(csv_writer.write_wide, EVERYTHING, y_up=None),
    "yolo": Writer(yolo.write, _holding("boxes labels empty_images"), is_folder=True),
}
WRITE_FORMATS = tuple(WRITERS)
BY_SUFFIX = {".json": "coco", ".csv": "csv", ".tps": "tps", ".xml": "dlib", ".pts": "pts"}
# A format that writes a folder writes one file instead if the path has this suffix.
SINGLE_FILE = {"pts": ".pts", "voc": ".xml"}


def write_annotations(
    data: Annotations, path: str | os.PathLike[str], format: str | None = None, *, y_up: bool | None = None
) -> None:
    """Write annotations as one of `WRITE_FORMATS`, by default the one that the suffix of `path` stands for.

    A failure leaves any old file whole. A format that can hold neither the boxes nor the landmarks is refused, and a
    `DataLossWarning` names anything else that is left out. `y_up` writes a CSV file with y measured from the bottom.
    """
    if not len(data):
        raise AnnotationError(f"cannot write {os.fspath(path)}: there are no images")
    layout = layout_of(data)
    format = check_writable(path, layout, format)
    if y_up is None and WRITERS[format].y_up is None:
        y_up = any(data.y_up)
    write_records(data.records(), path, layout, format, y_up=y_up)
    if lost := _left_out(data, layout, WRITERS[format]):
        message = f"{os.fspath(path)} ({format}) was written without: {', '.join(lost)}"
        warnings.warn(message, DataLossWarning, stacklevel=2)


def write_records(
    records: Iterable[Record],
    path: str | os.PathLike[str],
    layout: Layout,
    format: str | None = None,
    *,
    y_up: bool | None = None,
) -> None:
    """Write images one at a time; to COCO, CSV, dlib and TPS in flat memory. Only what the format holds is written."""
    format = check_writable(path, layout, format)
    writer, target = WRITERS[format], Path(os.path.realpath(path))
    if y_up is not None and writer.y_up not in (None, y_up):
        raise AnnotationError(f"cannot write {os.fspath(path)}: y runs {'down' if y_up else 'up'} in {format} files")
    is_folder = writer.is_folder and Path(path).suffix.lower() != SINGLE_FILE.get(format)
    held = Layout(layout.fields & (writer.holds | {"size"}), layout.landmark_names, layout.class_names)
    prepare = Preparer(held, target if is_folder else target.parent, bool(writer.y_up or y_up), format)
    pieces = writer.write(map(prepare, records), held)
    try:
        if is_folder:
            _write_folder(pieces, target)
        else:
            with atomic_write(path) as file:
                file.writelines(map(_encoded, _only_file(pieces) if writer.is_folder else pieces))
    except AnnotationError as error:
        raise AnnotationError(f"cannot write {os.fspath(path)}: {error}") from error


def check_writable(path: str | os.PathLike[str], layout: Layout, format: str | None = None) -> str:
    """The format that `path` would be written in. Raises if there is none, or it holds no geometry of `layout`."""
    name = os.fspath(path)
    format = (format or BY_SUFFIX.get(Path(name).suffix.lower(), "")).lower()
    if format not in WRITERS:
        raise AnnotationError(
            f"cannot write {name}: end its name in {', '.join(BY_SUFFIX)}, or give one of these formats (--format): "
            + ", ".join(WRITE_FORMATS)
        )
    geometry = layout.fields & {"boxes", "landmarks"}
    if geometry and not geometry & WRITERS[format].holds:
        raise AnnotationError(f"cannot write {name}: {format} holds no {min(geometry)}; use .csv or .json")
    if not Path(os.path.realpath(name)).parent.is_dir():
        raise FileNotFoundError(f"cannot write {name}: its folder does not exist")
    if os.path.isdir(name) and (not WRITERS[format].is_folder or os.listdir(name)):
        raise FileExistsError(f"cannot write {name}: it is a folder{' with files in it' * WRITERS[format].is_folder}")
    return format


def _left_out(data: Annotations, layout: Layout, writer: Writer) -> list[str]:
    present = set(layout.fields)
    if list(layout.landmark_names) != numbered(len(layout.landmark_names)):
        present.add("landmark_names")
    if "empty_images" not in writer.holds and not all(record.n_objects for record in data.records()):
        present.add("empty_images")
    return [words for name, words in CONTENTS.items() if name in present - writer.holds] + data.skipped


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # a file's name need not be valid Unicode


def _only_file(files: Iterator[tuple[str, str]]) -> list[str]:
    texts = [text for _, text in files]
    if len(texts) != 1:
        raise AnnotationError(f"this takes {len(texts)} files; give the name of a folder, and the format (--format)")
    return texts


def _write_folder(files: Iterator[tuple[str, str]], target: Path) -> None:
    """The folder appears whole or not at all."""
    if target.is_file():
        raise AnnotationError("it is a file, and this format is a folder")
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    draft.mkdir()
    try:
        names = set()
        for name, text in files:
            if name.casefold() in names:
                raise AnnotationError(f"two images would share the file {name}; rename one, or use .csv or .json")
            names.add(name.casefold())
            (draft / name).parent.mkdir(exist_ok=True)
            try:
                (draft / name).write_bytes(_encoded(text))
            except (OSError, ValueError) as error:  # such as a name that is too long, or has a character that none may
                cause = error.strerror if isinstance(error, OSError) else error
                raise AnnotationError(f"the file {quoted(name)} cannot be made: {cause}") from error
        if target.exists():
            target.rmdir()
        draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
