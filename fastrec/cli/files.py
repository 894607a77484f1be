"""`fastrec info` and `fastrec convert`."""

from collections import Counter
from pathlib import Path

import numpy as np

import fastrec
from fastrec import io
from fastrec.cli.inputs import Reading
from fastrec.cli.models import model_facts
from fastrec.cli.outputs import check_output
from fastrec.cli.terminal import Facts


def info(path: Path, reading: Reading) -> Facts:
    if not _is_model(path):
        return annotation_facts(reading.read(path))
    model = fastrec.load(path)
    parameters = {name: value for name, value in model.get_params().items() if not hasattr(value, "get_params")}
    settings = {name: np.asarray(value).tolist() for name, value in parameters.items() if value is not None}
    return {**model_facts(model), "settings": settings, "bytes": path.stat().st_size}


def convert(source: Path, reading: Reading, target: Path, format: str | None, y_up: bool, overwrite: bool) -> Facts:
    check_output(target, overwrite, folder_allowed=True)
    data = reading.read(source)
    io.write_annotations(data, target, format, y_up=y_up or None)
    return {**annotation_facts(data), "output": target}


def annotation_facts(data: io.Annotations) -> Facts:
    missing = data.missing
    classes = Counter(label for labels in data.labels or [] for label in labels.tolist())
    return {
        "format": data.format,
        "images": len(data),
        "missing_images": len(missing),
        "first_missing": missing[0] if missing else None,
        "objects": sum(record.n_objects for record in data.records()),
        "ignored_boxes": sum(map(len, data.ignore or [])) or None,
        "classes": dict(classes.most_common()) or None,
        "landmarks": data.landmark_names,
        "missing_points": sum(int(np.isnan(shapes[..., 0]).sum()) for shapes in data.landmarks or []) or None,
        "images_with_an_id": sum(name is not None for name in data.ids) or None,
        "images_with_a_scale": sum(scale is not None for scale in data.scales) or None,
        "not_read": data.skipped or None,
    }


def _is_model(path: Path) -> bool:
    """A safetensors file starts with a 64-bit length, whose high bytes are zero, and then JSON."""
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        return file.read(10)[4:] == b'\0\0\0\0{"' or path.suffix == ".fastrec"
