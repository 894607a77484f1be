"""Fuzz the annotation readers: any file is either refused with an AnnotationError or read, and then converts.

Run it with `make fuzz`. An input's first byte chooses the file's name, and its second the options and the writer.
"""

import os
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["fastrec.io"]):
    from fastrec import io
    from fastrec.io import AnnotationError

from fastrec.core.annotations import as_objects
from tests.io.samples import sample_files

SCRATCH = tempfile.TemporaryDirectory(prefix="fastrec-fuzz-")
FOLDER = Path(SCRATCH.name)
SAMPLES = sample_files(FOLDER)
NAMES = list(SAMPLES)
POSE_LABELS = "0 0.5 0.5 0.25 0.5 0.1 0.2 2 0 0 0\n"


def read_and_convert(data: bytes) -> None:
    if len(data) < 2:
        return
    name, options = NAMES[data[0] % len(NAMES)], data[1]
    folder = FOLDER / "case"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / name).write_bytes(data[2:])
    if name == "data.yaml":
        (folder / "a.txt").write_text(POSE_LABELS)
    try:
        # With `images`, the search stays inside that folder, whatever paths the file holds.
        read = io.read_annotations(folder / name, FOLDER / "images", y_up=(None, None, True, False)[options % 4])
    except AnnotationError as error:
        assert name in str(error) or "a.txt" in str(error), error
        assert "\n" not in str(error)
        return
    if read.boxes is not None:
        as_objects(read.boxes, read.labels, read.ignore, [str(image) for image in read.images])
    for points in read.landmarks or ():
        assert points.shape[1:] == (len(read.landmark_names), 2) and not np.isinf(points).any()
    try:
        io.write_annotations(read, folder / "copy", io.WRITE_FORMATS[options // 4 % len(io.WRITE_FORMATS)])
    except AnnotationError:
        assert not (folder / "copy").exists()


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)
    warnings.simplefilter("error", RuntimeWarning)
    os.fsync = lambda descriptor: None  # waiting for the disk would take most of the time
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for number, (name, content) in enumerate(SAMPLES.items()):
        (corpus / name).write_bytes(bytes([number, 0]) + content)
    atheris.Setup(sys.argv, read_and_convert)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
