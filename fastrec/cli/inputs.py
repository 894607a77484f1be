"""The images that a command's arguments name: files, folders and annotation files."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastrec import io


@dataclass(frozen=True)
class Reading:
    """The options that say how to read an annotation file."""

    images: Path | None = None
    format: str | None = None
    y_up: bool | None = None
    encoding: str = "utf-8-sig"

    def read(self, path: Path) -> io.Annotations:
        return io.read_annotations(path, self.images, self.format, y_up=self.y_up, encoding=self.encoding)

    def read_with_images(self, path: Path) -> io.Annotations:
        """Annotations to learn from or to score against: every image is here, and the points lie on their objects."""
        data = self.read(path)
        if missing := data.missing:
            raise FileNotFoundError(
                f"{path}: {len(missing)} of its {len(data)} images cannot be found, such as {missing[0]}; "
                "say where they are with --images"
            )
        if io.looks_flipped(data):
            problem = f"{path}: the points fit the images better upside down"
            if self.y_up is None:
                raise ValueError(f"{problem}; say with --y-up or --y-down whether y counts from the bottom or the top")
            warnings.warn(f"{problem}; check that {'--y-up' if self.y_up else '--y-down'} is right", stacklevel=2)
        return data


def usable_part(data: io.Annotations, kind: str, path: Path) -> io.Annotations:
    """The images that a model of this kind can learn from or be scored on."""
    if kind != "landmarks":
        if data.boxes is None:
            hint = "; its points suit a model of the kind 'landmarks'" if data.landmarks else ""
            raise ValueError(f"{path} has no boxes, which a {kind} needs{hint}")
        return data
    labelled = [bool(np.isfinite(shapes).any()) for shapes in data.landmarks or []]
    if not any(labelled):
        hint = "; its boxes suit a detector or a recognizer" if data.boxes else ""
        raise ValueError(f"{path} has no landmarks{hint}")
    return data[np.array(labelled)]


class Source(NamedTuple):
    """An image, by its absolute path, and what an annotation file says of it."""

    path: str
    id: str | None = None
    scale: float | None = None


def list_sources(arguments: Sequence[Path], reading: Reading, leave_out: Path | None = None) -> list[Source]:
    """The images in the order given. One that two arguments name is listed once."""
    sources: list[Source] = []
    for argument in arguments:
        listed = set(sources)
        sources += [source for source in _sources(argument, reading, leave_out) if source not in listed]
    return sources


def short_names(paths: Sequence[Any]) -> Iterator[str]:
    """Each path below the folder that holds them all."""
    folders = {os.path.dirname(os.path.abspath(path)) for path in paths}
    try:
        root = os.path.commonpath(list(folders))
    except ValueError:  # Windows has no folder above its drives
        return (os.path.abspath(path).replace(":", "").lstrip("\\") for path in paths)
    return (os.path.relpath(path, root) for path in paths)


def _sources(argument: Path, reading: Reading, leave_out: Path | None) -> list[Source]:
    is_plain_folder = argument.is_dir() and reading.format is None
    if is_plain_folder and (paths := list(_images_below(argument, leave_out))):
        return list(map(Source, paths))
    if argument.suffix.lower() in io.IMAGE_SUFFIXES and not argument.is_dir():
        return [Source(os.path.abspath(argument))]
    try:
        data = reading.read(argument)
    except io.AnnotationError as error:
        if not is_plain_folder:
            raise
        raise ValueError(f"{error}, and there are no images in it or below it") from error
    return list(map(Source, map(os.path.abspath, data.images), data.ids, data.scales))


def _images_below(folder: Path, leave_out: Path | None) -> Iterator[str]:
    """Hidden files and folders are passed over: they hold thumbnails and metadata with the names of images."""

    def refuse(error: OSError) -> None:
        raise error

    left_out = leave_out and os.path.realpath(leave_out)
    for parent, folders, files in os.walk(os.path.abspath(folder), onerror=refuse):
        folders[:] = [name for name in _in_order(folders) if os.path.realpath(os.path.join(parent, name)) != left_out]
        for name in _in_order(files):
            if os.path.splitext(name)[1].lower() in io.IMAGE_SUFFIXES:
                yield os.path.join(parent, name)


def _in_order(names: list[str]) -> list[str]:
    """The names that are not hidden, with 2 before 10."""
    visible = sorted(name for name in names if not name.startswith("."))
    return sorted(visible, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()))
