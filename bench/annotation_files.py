"""How long 100,000 annotations take to read in each format that fastrec also writes.

    python bench/annotation_files.py [--per-image N]

The time includes finding the images. It exits with 1 if a format takes longer than the limit.
"""

import argparse
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from PIL import Image

from fastrec.io import Annotations, read_annotations, write_annotations

N_ANNOTATIONS = 100_000
N_LANDMARKS = 12
MAX_SECONDS = 2.0
# These have a row or an element for each point, so 1.2 million in all. They miss the limit, and are held to their own.
SLOWER = {("landmarks", "long-csv"): 6.0, ("landmarks", "dlib"): 6.0}
SIZE = (640, 480)
BOX_FILES = ("coco.json", "csv.csv", "dlib.xml", "voc", "yolo")
LANDMARK_FILES = ("coco.json", "csv.csv", "long-csv.csv", "deeplabcut.csv", "dlib.xml", "tps.tps")


def make_sets(folder: Path, per_image: int) -> dict[str, tuple[Annotations, tuple[str, ...]]]:
    rng, n_images = np.random.default_rng(0), N_ANNOTATIONS // per_image
    images = [folder / f"{number}.jpg" for number in range(n_images)]
    Image.new("L", SIZE).save(images[0])
    content = images[0].read_bytes()
    for image in images:
        image.write_bytes(content)
    boxes = np.sort(rng.integers(0, 400, (n_images, per_image, 2, 2)), axis=2).reshape(n_images, per_image, 4)
    labels = rng.choice(["cat", "dog"], (n_images, per_image))
    points = rng.integers(0, 400, (n_images, per_image, N_LANDMARKS, 2))
    return {
        "boxes": (Annotations(images, list(boxes), list(labels), sizes=[SIZE] * n_images), BOX_FILES),
        "landmarks": (Annotations(images, landmarks=list(points), sizes=[SIZE] * n_images), LANDMARK_FILES),
    }


def seconds_to_read(path: Path) -> float:
    start = time.process_time()
    data = read_annotations(path)
    seconds = time.process_time() - start
    assert sum(record.n_objects for record in data.records()) == N_ANNOTATIONS and not data.missing
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--per-image", type=int, default=10, choices=(1, 2, 5, 10, 100), help="annotations an image")
    per_image, is_too_slow = parser.parse_args().per_image, False
    warnings.simplefilter("error")
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "images").mkdir()
        for kind, (data, names) in make_sets(Path(scratch) / "images", per_image).items():
            for name in names:
                path, format = Path(scratch) / f"{kind}-{name}", name.split(".")[0]
                write_annotations(data, path, format)
                seconds = min(seconds_to_read(path) for _ in range(2))
                limit = SLOWER.get((kind, format), MAX_SECONDS)
                is_too_slow |= seconds > limit
                print(f"{kind:10} {format:11} {seconds:5.2f} s  (limit {limit:g})", flush=True)
    return int(is_too_slow)


if __name__ == "__main__":
    sys.exit(main())
