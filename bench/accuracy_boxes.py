"""Measure HoughForestDetector on a folder of COCO files.

    python -m bench.accuracy_boxes FOLDER [SET ...] [--any-heading SET ...] [--by-centre SET ...] [--baselines]

Each set is a sub-folder with train.json and one or more test*.json. Each test file is also scored with a third of
every object covered.
"""

import argparse
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table

import fastrec
from bench.occlusion import occlude
from fastrec import Detections, metrics
from fastrec.core.boxes import centres, extents

COLUMNS = ("set", "test", "average precision", "recall at equal error", "F1 at 0.5", "best F1")
BASELINES = {
    "MAP alone": {"second_look": False},
    "ISM alone": {"second_look": False, "inference": "ism"},
}
# Under the UIUC rule a box hits if its centre and width are within an ellipsoid of this share of the true size.
CENTRE_TOLERANCE = 0.25


def snapped(found: Detections, truth: Detections, with_width: bool) -> Detections:
    """Boxes that hit under the UIUC rule become their object's, and the others empty, so that IoU judges alike."""
    size = extents(truth.boxes)
    errors = (((centres(found.boxes)[:, None] - centres(truth.boxes)) / size) ** 2).sum(axis=2)
    errors += with_width * (extents(found.boxes)[:, :1] / size[:, 0] - 1) ** 2
    hit = errors.min(axis=1, keepdims=True) <= CENTRE_TOLERANCE**2
    return Detections(truth.boxes[errors.argmin(axis=1)] * hit, found.scores, found.labels)


def scores(detector, images: list, truth: list[Detections], by_centre: bool) -> list[float]:
    found = detector.predict(images, min_score=0.01)
    if by_centre:
        many_sizes = np.ptp(np.concatenate([extents(each.boxes)[:, 0] for each in truth])) > 1
        found = [snapped(*pair, many_sizes) for pair in zip(found, truth, strict=True)]
    precision, recall, thresholds = metrics.precision_recall_curve(truth, found)
    f1 = np.concatenate([[0], 2 * precision * recall / np.maximum(precision + recall, 1e-9)])
    ranking = metrics.average_precision(truth, found), metrics.recall_at_equal_error(truth, found)
    return [*ranking, f1[(thresholds >= 0.5).sum()], f1.max()]


def tests(folder: Path):
    for file in sorted(folder.glob("test*.json")):
        data, random = fastrec.io.read_annotations(file), np.random.default_rng(0)
        images = [fastrec.io.read_image(path) for path in data.images]
        truth = [Detections(boxes, labels=labels) for boxes, labels in zip(data.boxes, data.labels, strict=True)]
        yield file.stem, images, truth
        covered = list(images)
        for index, boxes in enumerate(data.boxes):
            donors = [image for image in images if image.ndim == images[index].ndim]
            for box in boxes:
                covered[index] = occlude(covered[index], box, donors[random.integers(len(donors))], random)[0]
        yield f"{file.stem}, covered", covered, truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", help="sub-folders; by default all that have a train.json without keypoints")
    parser.add_argument("--any-heading", nargs="*", default=[], help="sets that are trained with rotation=180")
    parser.add_argument("--by-centre", nargs="*", default=[], help="sets that are scored by the UIUC rule, not by IoU")
    parser.add_argument("--baselines", action="store_true", help="add average precision without the second look")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    baselines = BASELINES if arguments.baselines else {}
    table = Table(*COLUMNS, *baselines)
    for name in arguments.sets or sorted(file.parent.name for file in arguments.folder.glob("*/train.json")):
        data = fastrec.io.read_annotations(arguments.folder / name / "train.json")
        if data.landmarks is not None and not arguments.sets:
            continue
        rotation = 180 * (name in arguments.any_heading)
        detectors = [
            fastrec.HoughForestDetector(arguments.seed, rotation=rotation, **options).fit(
                data.images, data.boxes, data.labels
            )
            for options in ({}, *baselines.values())
        ]
        for test, images, truth in tests(arguments.folder / name):
            whole, *others = (scores(detector, images, truth, name in arguments.by_centre) for detector in detectors)
            table.add_row(name, test, *(f"{100 * value:.1f}" for value in [*whole, *(each[0] for each in others)]))
    Console(width=160).print(table)


if __name__ == "__main__":
    main()
