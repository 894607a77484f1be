"""`fastrec train`."""

import time
import warnings
from pathlib import Path
from typing import Any

import fastrec
from fastrec.cli.inputs import Reading, short_names, usable_part
from fastrec.cli.models import model_facts
from fastrec.cli.outputs import check_distinct, check_output
from fastrec.cli.terminal import Facts, Seconds, progress_bar


def train(kind: str, annotations: Path, reading: Reading, output: Path, overwrite: bool, **settings: Any) -> Facts:
    """`settings` are the estimators' parameters; None leaves one at its default."""
    started = time.perf_counter()
    check_distinct(annotations=annotations, model=output)
    check_output(output, overwrite)
    model = _untrained(kind, {name: value for name, value in settings.items() if value is not None})
    data = usable_part(reading.read_with_images(annotations), kind, annotations)
    counts = [record.n_objects for record in data.records()]
    if kind == "landmarks" and max(counts) > 1:
        warnings.warn(
            "some images have several objects, but this model will place one in each new image; a recognizer finds all",
            stacklevel=2,
        )
    with progress_bar() as progress:
        if kind == "landmarks":
            model.fit(data.images, data.landmarks, data.landmark_names, progress, data.boxes)
        elif kind == "detector":
            model.fit(data.images, data.boxes, data.labels, data.ignore, progress=progress)
        else:
            model.fit(
                data.images, data.boxes, data.labels, data.landmarks, data.ignore,
                names=data.landmark_names, progress=progress,
            )  # fmt: skip
    check_output(output, overwrite)
    model.save(output)
    names = list(short_names(data.images))
    return {
        "model": output,
        "images": len(data),
        "objects": sum(counts),
        "time": Seconds(time.perf_counter() - started),
        **model_facts(model),
        "possibly_mislabelled": {names[index]: reason for index, reason in model.suspects_.items()},
    }


def _untrained(kind: str, settings: dict[str, Any]) -> Any:
    shared = {name: value for name, value in settings.items() if name not in ("min_size", "max_size")}
    if kind == "landmarks":
        if shared != settings:
            raise ValueError("--min-size and --max-size are for a detector or a recognizer")
        return fastrec.LandmarkMatcher(**shared)
    detector = fastrec.HoughForestDetector(**settings)
    return detector if kind == "detector" else fastrec.ObjectRecognizer(detector, fastrec.LandmarkMatcher(**shared))
