"""Which format a file or a folder has, and which files of a folder hold the annotations."""

import os
import re
from collections import defaultdict
from pathlib import Path

from fastrec.io.formats import csv_reader, deeplabcut, yolo
from fastrec.io.sheet import find_header
from fastrec.io.source import Source
from fastrec.io.values import natural_order

BY_SUFFIX = {".tps": "tps", ".pts": "pts", ".asf": "asf", ".yaml": "yolo", ".yml": "yolo", ".names": "yolo"}
BY_ROOT_ELEMENT = {"annotation": "voc", "dataset": "dlib", "annotations": "cvat"}
TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
SUFFIXES = {
    "coco": (".json",),
    "labelme": (".json",),
    "voc": (".xml",),
    "dlib": (".xml",),
    "cvat": (".xml",),
    "tps": (".tps",),
    "pts": (".pts",),
    "asf": (".asf",),
    "stereomorph": (".txt",),
    "yolo": (".txt",),
} | dict.fromkeys(("csv", "wide-csv", "long-csv", "deeplabcut"), TABLE_SUFFIXES)
SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")


def format_of_file(source: Source) -> str:
    if source.suffix in BY_SUFFIX:
        return BY_SUFFIX[source.suffix]
    if source.suffix in SPREADSHEETS:
        raise source.error(None, "this is a spreadsheet's own format; save it as CSV")
    if source.suffix not in (".xml", ".json", ".txt", ".dat", "", *TABLE_SUFFIXES):
        raise source.error(None, f"{source.suffix} is not a known kind of annotation file; name its format (--format)")
    if not os.path.getsize(source.path):
        raise source.error(None, "there are no records in it")
    if source.suffix == ".xml":
        if source.xml.tag not in BY_ROOT_ELEMENT:
            raise source.error(None, f"its root element <{source.xml.tag}> is not that of Pascal VOC, dlib or CVAT")
        return BY_ROOT_ELEMENT[source.xml.tag]
    if source.suffix == ".json":
        return "labelme" if isinstance(source.json, dict) and "shapes" in source.json else "coco"
    return _format_of_text(source)


def _format_of_text(source: Source) -> str:
    start = source.text[:1000].lstrip()
    if find_header(source, deeplabcut.is_header):
        return "deeplabcut"
    if source.suffix in TABLE_SUFFIXES:
        return "csv"
    if start.startswith("<shapes"):
        return "stereomorph"
    if re.match(r"LM3?\s*=", start, re.IGNORECASE):
        return "tps"
    if _voc_root(source.path):
        return "voc"
    is_yolo = re.match(r"[0-9.]+\s+-?[0-9.]", start) or os.path.basename(source.path) in yolo.NAME_FILES
    return (
        "yolo" if (is_yolo or yolo.is_image_list(source)) and not find_header(source, csv_reader.is_header) else "csv"
    )


def format_of_folder(folder: Source) -> str:
    path = Path(folder.path)
    if _listing(path / "Annotations").get(".xml"):
        return format_of_file(Source(_listing(path / "Annotations")[".xml"][0], folder.encoding))
    if _deeplabcut_files(path):
        return "deeplabcut"
    files = _listing(path) or _listing(path / "annotations")
    has_names = any((path / name).is_file() for name in yolo.NAME_FILES)
    has_labels = any(
        next(labels.rglob("*.txt"), None) for pattern in yolo.LABEL_FOLDERS for labels in path.glob(pattern)
    )
    if has_labels or (not files and "labels" in path.resolve().parts[-2:]):
        return "yolo"
    if not files:
        raise folder.error(None, "there are no annotation files in this folder")
    # A format with a file for each image outnumbers any stray notes and exports.
    most = max(map(len, files.values()))
    commonest = [paths for paths in files.values() if len(paths) == most]
    if len(commonest) > 1:
        raise several_files(folder, [paths[0] for paths in commonest])
    first = max(commonest[0][:10], key=os.path.getsize)  # an image with no objects may have an empty file
    if first.lower().endswith(".txt") and (has_names or not os.path.getsize(first)):
        return "yolo"
    return format_of_file(Source(first, folder.encoding))


def files_in(folder: Source, format: str) -> list[str]:
    path = Path(folder.path)
    if format == "deeplabcut" and _deeplabcut_files(path):
        return _deeplabcut_files(path)
    for place in (path / "Annotations", path, path / "annotations"):
        listing = _listing(place)
        if files := [file for suffix in SUFFIXES[format] for file in listing.get(suffix, [])]:
            return files
    raise folder.error(None, f"there are no {SUFFIXES[format][0]} files in this folder")


def voc_image_set(source: Source) -> list[str] | None:
    """The XML files that a list such as ImageSets/Main/train.txt names. None if the file is no such list."""
    root = _voc_root(source.path)
    if root is None or source.suffix != ".txt":
        return None
    files = []
    for number, text in source.lines():
        stem = re.sub(r"\s-?[01]$", "", text).rstrip()  # the list for one class marks each image with 1, 0 or -1
        files.append(os.path.join(root, "Annotations", f"{stem}.xml"))
        if not os.path.isfile(files[-1]):
            raise source.error(number, f"there is no file {files[-1]}")
    if not files:
        raise source.error(None, "there are no records in it")
    return files


def several_files(folder: Source, files: list[str]) -> Exception:
    names = ", ".join(os.path.basename(file) for file in files[:5])
    return folder.error(None, f"there are several annotation files in this folder ({names}); name the one to read")


def _voc_root(path: str) -> Path | None:
    return next((folder.parent for folder in Path(path).absolute().parents[:2] if folder.name == "ImageSets"), None)


def _deeplabcut_files(folder: Path) -> list[str]:
    patterns = ("labeled-data/*/CollectedData*.csv", "*/CollectedData*.csv", "CollectedData*.csv")
    return natural_order(str(file) for pattern in patterns for file in folder.glob(pattern))


def _listing(folder: Path) -> dict[str, list[str]]:
    """The paths of the files that may hold annotations, by suffix. Hidden files, such as macOS's ._ ones, do not."""
    known, prefix = {suffix for suffixes in SUFFIXES.values() for suffix in suffixes}, os.path.join(folder, "")
    names = defaultdict(list)
    for name in os.listdir(folder) if folder.is_dir() else ():
        suffix = name[name.rfind(".") :].lower()
        if suffix in known and not name.lower().startswith((".", "readme", "license")):
            names[suffix].append(name)
    return {suffix: [prefix + name for name in natural_order(group)] for suffix, group in names.items()}
