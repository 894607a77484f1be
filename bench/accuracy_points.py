"""Measure LandmarkMatcher's accuracy, and how honest its uncertainty is, on a folder of COCO files.

    python -m bench.accuracy_points FOLDER [SET ...] [--appearance angles] [--few 10]

Each set is a sub-folder with one object an image. It holds train.json and test.json, or all.json, which is split
five ways by index. Images "without the object" are those of all the other sub-folders, with keypoints or not.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table
from sklearn.metrics import roc_auc_score

import fastrec
from bench.occlusion import occlude

N_FOLDS = 5
# Images taken from each other sub-folder as ones without the object.
N_STRANGERS = 3
COLUMNS = ("set", "error", "occluded", "90% ellipses hold", "visibility AUC", "score AUC", "few / all")


def splits(folder: Path) -> Iterator[tuple[list, list]]:
    """Training and test rows of (image, points, box)."""

    def rows(name: str) -> list:
        data = fastrec.io.read_annotations(folder / name)
        if data.landmarks is None:
            return []
        entries = zip(data.images, data.landmarks, data.boxes, strict=True)
        return [(image, points[0], boxes[0]) for image, points, boxes in entries if len(points) == 1]

    if (folder / "all.json").exists():
        every = rows("all.json")
        for fold in range(N_FOLDS if every else 0):
            yield [row for i, row in enumerate(every) if i % N_FOLDS != fold], every[fold::N_FOLDS]
    elif (folder / "train.json").exists() and (train := rows("train.json")):
        yield train, rows("test.json")


def measure(folder: Path, strangers: list[Path], appearance: str, few: int) -> list[str]:
    random, found = np.random.default_rng(0), defaultdict(list)
    for train, test in splits(folder):
        images, points, _ = zip(*train, strict=True)
        matcher = fastrec.LandmarkMatcher(appearance=appearance).fit(images, points)
        starved = fastrec.LandmarkMatcher(appearance=appearance).fit(images[:few], points[:few]) if few else None
        found["absent"] += [matcher.match(image).score for image in strangers]
        for path, truth, box in test:
            image, labelled = fastrec.io.read_image(path), ~np.isnan(truth[:, 0])
            hidden, covered = occlude(image, box, fastrec.io.read_image(images[random.integers(len(images))]), random)
            clear, occluded = matcher.match(image), matcher.match(hidden)
            misses = (truth - clear.points)[labelled]
            squares = np.einsum("ka,kab,kb->k", misses, np.linalg.inv(clear.covariances[labelled]), misses)
            x, y = np.rint(truth[labelled]).clip(0, np.subtract(covered.shape[::-1], 1)).astype(int).T
            found["error"] += list(np.hypot(*misses.T))
            found["occluded"] += list(np.hypot(*(truth - occluded.points)[labelled].T))
            found["inside"] += list(squares <= -2 * np.log(0.1))
            found["clear"] += list(~covered[y, x])
            found["visibility"] += list(occluded.visibility[labelled])
            found["present"].append(clear.score)
            if starved is not None:
                found["few"] += list(np.hypot(*(truth - starved.match(image).points)[labelled].T))
    if not found:
        return []
    is_present = [True] * len(found["present"]) + [False] * len(found["absent"])
    return [
        f"{np.mean(found['error']):.2f} px",
        f"{np.mean(found['occluded']):.2f} px",
        f"{np.mean(found['inside']):.1%}",
        f"{roc_auc_score(found['clear'], found['visibility']):.3f}",
        f"{roc_auc_score(is_present, found['present'] + found['absent']):.4f}" if strangers else "",
        f"{np.mean(found['few']) / np.mean(found['error']):.2f}" if few else "",
    ]


def some_images(folder: Path) -> list[Path]:
    files = [file for file in (folder / "all.json", folder / "test.json") if file.exists()]
    images = fastrec.io.read_annotations(files[0]).images if files else []
    return list(images[:: max(len(images) // N_STRANGERS, 1)][:N_STRANGERS])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", help="sub-folders; by default all that have keypoints")
    parser.add_argument("--appearance", default="template", choices=["template", "angles"])
    parser.add_argument("--few", type=int, default=10, help="also train on this many images; 0 skips it")
    parser.add_argument("--not-strangers", nargs="*", default=[], help="sub-folders that may show another's object")
    arguments = parser.parse_args()
    folders = sorted(path for path in arguments.folder.iterdir() if path.is_dir())
    samples = {folder: some_images(folder) for folder in folders if folder.name not in arguments.not_strangers}
    table = Table(*COLUMNS)
    for folder in [arguments.folder / name for name in arguments.sets] or folders:
        strangers = [image for other, images in samples.items() if other != folder for image in images]
        if figures := measure(folder, strangers, arguments.appearance, arguments.few):
            table.add_row(folder.name, *figures)
    Console(width=120).print(table)


if __name__ == "__main__":
    main()
