"""YOLO: a text file for each image, with a class number and a box's centre and size as fractions of the image.

Darknet keeps class names in obj.names, labelImg in classes.txt, and Ultralytics in data.yaml, with a `labels` folder
that mirrors an `images` folder.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from fastrec.core.boxes import from_centres
from fastrec.core.decoding import IMAGE_SUFFIXES
from fastrec.io.annotations import AnnotationError, Layout, Record
from fastrec.io.source import Source, quoted
from fastrec.io.table import Table, extent, image_stem
from fastrec.io.values import UNLABELLED, as_numbers, natural_order, number_text, one_line

NAME_FILES = ("data.yaml", "data.yml", "dataset.yaml", "obj.names", "classes.names", "classes.txt", "labels.txt")
IMAGE_LISTS = ("images.txt", "train.txt", "val.txt", "valid.txt", "test.txt")
LABEL_FOLDERS = ("labels", "*/labels", "obj_*data")
# Boxes may stick out of the image a little. Farther out, the numbers are pixels.
MAX_FRACTION = 2
# YAML is slow to parse, and a list of classes is short.
MAX_YAML_LENGTH = 2**17


class Settings(NamedTuple):
    classes: dict[int, str]
    keypoints: tuple[int, int] | None = None
    """Ultralytics' `kpt_shape`: how many points, and how many numbers for each."""
    allows_outlines: bool = False


def read(source: Source) -> Table:
    """`source` is a folder, a file of class names, a list of images, or one image's labels."""
    path = Path(os.path.abspath(source.path))
    pairs = _labels_and_images(source, path)
    settings = _settings(source, path)
    table = Table(is_relative=True)
    rows = []
    for label_file, name in pairs:
        image = table.add_image(name)
        for number, text in Source(label_file, source.encoding).lines() if label_file else ():
            if not text.startswith("#"):
                rows.append(text.split())
                table.add_object(image, (str(label_file), number))
    _read_classes(table, [row[0] for row in rows], settings)
    _read_shapes(table, rows, settings)
    return table


def _labels_and_images(source: Source, path: Path) -> list[tuple[str | None, str]]:
    """Each image's label file, if it has one, and its name."""
    is_whole_set = path.is_dir() or source.suffix in (".yaml", ".yml", ".names") or path.name in NAME_FILES
    root = path if path.is_dir() else path.parent
    if not is_whole_set and not is_image_list(source):
        return [(source.path, _image_name(str(path), {}))]
    folders = [folder for pattern in LABEL_FOLDERS for folder in sorted(root.glob(pattern)) if folder.is_dir()] or [
        root
    ]
    files = [file for folder in folders for file in _files(str(folder), {".txt"}) if _is_label_file(file)]
    if not is_whole_set:
        return _listed(source, files)
    lists = [Source(str(root / name), source.encoding) for name in IMAGE_LISTS if (root / name).is_file()]
    listed = {file: name for images in lists for file, name in _listed(images, files) if file}
    pairs: list[tuple[str | None, str]] = [(file, _image_name(file, listed)) for file in files]
    # Where `images` mirrors `labels`, an image with no label file is background.
    labelled = {_mirror(file[:-4]) for file in files}
    images = (image for folder in folders for image in _files(_mirror(str(folder)), IMAGE_SUFFIXES))
    return pairs + [(None, image) for image in images if os.path.splitext(image)[0] not in labelled]


def is_image_list(source: Source) -> bool:
    first = source.text.lstrip().partition("\n")[0].strip()
    return os.path.splitext(first)[1].lower() in IMAGE_SUFFIXES


def _files(folder: str, suffixes: Any) -> list[str]:
    return natural_order(
        os.path.join(parent, name)
        for parent, _, names in os.walk(folder)
        for name in names
        if name[name.rfind(".") :].lower() in suffixes and not name.startswith(".")
    )


def _is_label_file(file: str) -> bool:
    name = os.path.basename(file).lower()
    return name not in NAME_FILES + IMAGE_LISTS and not name.startswith(("readme", "license"))


def _mirror(path: str) -> str:
    """The path with its last `labels` folder changed to `images`; empty if it has none."""
    before, labels, after = (path + os.sep).rpartition(f"{os.sep}labels{os.sep}")
    return f"{before}{os.sep}images{os.sep}{after}"[:-1] if labels else ""


def _image_name(label_file: str, listed: dict[str, str]) -> str:
    return listed.get(label_file) or _mirror(label_file[:-4]) or label_file[:-4]


def _listed(images: Source, files: list[str]) -> list[tuple[str | None, str]]:
    """The images of a list, each with the label file of its name; of several, the one in a folder named as its own."""
    by_stem: dict[str, list[str]] = {}
    for file in files:
        by_stem.setdefault(os.path.basename(file)[:-4], []).append(file)
    pairs: list[tuple[str | None, str]] = []
    for number, name in images.lines():
        candidates = by_stem.get(image_stem(name), [])
        if len(candidates) > 1:
            candidates = [file for file in candidates if _split_name(file) == _split_name(name)] or candidates
            if len(candidates) > 1:
                raise images.error(number, f"the labels of {name} could be {candidates[0]} or {candidates[1]}")
        pairs.append((candidates[0] if candidates else None, name))
    if pairs and not any(file for file, _ in pairs):
        raise images.error(None, "it lists images, but no label file of theirs is in or below its folder")
    return pairs


def _split_name(path: str) -> str:
    """The nearest folder that is neither `images` nor `labels`, such as `train`."""
    folders = [part for part in re.split(r"[\\/]", path)[:-1] if part not in ("images", "labels", ".")]
    return folders[-1] if folders else ""


def _settings(source: Source, path: Path) -> Settings:
    folders = [path, path / "labels", *path.parents[:2]] if path.is_dir() else path.parents[:3]
    given = [path] if source.suffix in (".yaml", ".yml", ".names") else []
    nearest = next(
        (file for file in [*given, *(f / name for f in folders for name in NAME_FILES)] if file.is_file()), None
    )
    if nearest is None:
        return Settings({})
    names = Source(str(nearest), source.encoding)
    if names.suffix not in (".yaml", ".yml"):
        return Settings({number: text for number, (_, text) in enumerate(names.lines())})
    if len(names.text) > MAX_YAML_LENGTH:
        raise names.error(None, f"the file is over the limit of {MAX_YAML_LENGTH:,} characters for YAML")
    try:
        document = yaml.load(names.text, yaml.BaseLoader)  # only text, lists and mappings: a class "no" stays "no"
    except (yaml.YAMLError, RecursionError) as error:
        raise names.error(None, f"not valid YAML: {' '.join(str(error).split())}") from error
    with names.expecting(lambda: None):
        classes, shape = document["names"], document.get("kpt_shape")
        if isinstance(classes, str) or (shape and (int(shape[0]) < 1 or int(shape[1]) not in (2, 3))):
            raise ValueError("names must be a list, and kpt_shape a count and 2 or 3")
        numbered = classes.items() if isinstance(classes, dict) else enumerate(classes)
        keypoints = (int(shape[0]), int(shape[1])) if shape else None
        return Settings({int(number): name.strip() for number, name in numbered}, keypoints, not shape)


def _read_classes(table: Table, cells: list[str], settings: Settings) -> None:
    numbers = table.numbers(cells)
    table.refuse(
        ~((numbers >= 0) & (numbers < 2**31) & (numbers == np.floor(numbers))),
        lambda row: f"{quoted(cells[row])} is not a class number",
    )
    classes = settings.classes or {number: str(number) for number in np.unique(numbers).astype(int).tolist()}
    table.labels = [classes.get(number) for number in numbers.astype(int).tolist()]
    unnamed = np.array([label is None for label in table.labels])
    table.refuse(unnamed, lambda row: f"class {cells[row]} has no name; {len(classes)} are named, counting from 0")
    table.class_names = list(dict.fromkeys(classes.values()))


def _read_shapes(table: Table, rows: list[list[str]], settings: Settings) -> None:
    """A row is a class and a box, then any keypoints, then perhaps a score. Or it is a class and an outline."""
    count, depth = settings.keypoints or (0, 0)
    plain, lengths = 5 + count * depth, np.array([len(row) for row in rows], int)
    is_outline = (lengths > 6) & (lengths % 2 == 1) & settings.allows_outlines
    table.refuse(
        (lengths != plain) & (lengths != plain + 1) & ~is_outline,
        lambda row: (
            f"expected {plain} values (class, x, y, width, height{', keypoints' * bool(count)}), but found "
            f"{lengths[row]}" + "; outlines and keypoints need their data.yaml" * (len(rows[row]) > 6 and not count)
        ),
    )
    values = table.numbers([cell for row in rows for cell in row[1:5]], 4)
    table.boxes = from_centres(values[:, :2], values[:, 2:])
    for row in np.flatnonzero(is_outline).tolist():
        table.boxes[row] = extent(as_numbers(rows[row][1:], lambda _: table.places[row]).reshape(-1, 2))  # noqa: B023
        table.skipped.add("outlines")
    table.refuse(np.abs(table.boxes) > MAX_FRACTION, lambda _: "the box is in pixels, not in fractions of the image")
    if (lengths == plain + 1).any():
        table.scores = table.numbers([row[-1] if len(row) == plain + 1 else None for row in rows])
    if count and rows:
        table.landmarks = table.empty_landmarks(count)
        keypoints = table.numbers([cell for row in rows for cell in row[5:plain]], count, depth)
        known = keypoints[..., 2] > 0 if depth == 3 else (keypoints > 0).any(axis=-1)
        table.landmarks[known] = keypoints[known][:, :2]


def write(records: Iterable[Record], layout: Layout) -> Iterator[tuple[str, str]]:
    classes = {name: number for number, name in enumerate(layout.class_names)}
    images = []
    for record in records:
        if record.size is None:
            raise AnnotationError(
                f"YOLO needs the size of the image {record.name or record.image}, which was not found"
            )
        (width, height), lines = record.size, []
        for label, (x0, y0, x1, y1), _ in record.labelled_boxes():
            box = (x0 + x1) / 2 / width, (y0 + y1) / 2 / height, (x1 - x0) / width, (y1 - y0) / height
            number = classes.setdefault(label or UNLABELLED, len(classes))
            lines.append(f"{number} {' '.join(map(number_text, box))}\n")
        images.append(one_line(record.name or record.image.name, "image"))
        yield f"labels/{image_stem(record.image.name)}.txt", "".join(lines)
    yield "images.txt", "".join(f"{name}\n" for name in images)
    yield "classes.txt", "".join(f"{one_line(name, 'label')}\n" for name in classes)
    yield "data.yaml", yaml.safe_dump({"nc": len(classes), "names": list(classes)}, allow_unicode=True)
