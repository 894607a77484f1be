"""Measure how well classes are told apart: on scikit-learn's tables, and on a folder of COCO files.

    python bench/accuracy_classes.py [FOLDER [SET ...]]

Each set is a sub-folder with train.json and test.json. Those with a single class are passed over.
"""

import argparse
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table
from sklearn import datasets
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline, make_union

import fastrec
from fastrec.features import ColourMoments, RegionDescriptors, crop_boxes
from fastrec.metrics import match_detections

TABLES = ("digits", "wine", "breast_cancer", "iris")
TABLE_COLUMNS = ("shuffled 5-fold", "accuracy", "mean confidence", "30% missing", "30% filled with the mean")
BOX_COLUMNS = ("set", "true boxes, balanced", "found boxes: recognizer", "mean confidence", "its detector")
N_SHUFFLES, MISSING = 5, 0.3


def measure_table(name: str) -> list[float]:
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    random, figures = np.random.default_rng(0), []
    for seed in range(N_SHUFFLES):
        for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y):
            model, absent = fastrec.BayesClassifier().fit(X[train], y[train]), random.random(X[test].shape) < MISSING
            holed = (model.score(np.where(absent, fill, X[test]), y[test]) for fill in (np.nan, X[train].mean(axis=0)))
            figures.append([model.score(X[test], y[test]), 1 - model.bayes_error(X[test]), *holed])
    return np.mean(figures, axis=0).tolist()


def measure_boxes(folder: Path) -> list[float]:
    train, test = (fastrec.io.read_annotations(folder / name) for name in ("train.json", "test.json"))
    if train.labels is None or len(np.unique(np.concatenate(train.labels))) < 2:
        return []
    train_crops, test_crops = (
        [crop for pair in zip(data.images, data.boxes, strict=True) for crop in crop_boxes(*pair)]
        for data in (train, test)
    )
    model = make_pipeline(make_union(ColourMoments(), RegionDescriptors()), fastrec.BayesClassifier(priors="uniform"))
    decided = model.fit(train_crops, np.concatenate(train.labels)).predict(test_crops)

    recognizer, outcomes = fastrec.ObjectRecognizer().fit(train.images, train.boxes, train.labels), []
    for image, boxes, labels in zip(test.images, test.boxes, test.labels, strict=True):
        found, detected = recognizer.recognize(image), recognizer.detector_.detect(image)
        rows = match_detections(fastrec.Detections(boxes), fastrec.Detections(found.boxes, found.scores))
        found, detected, truth = found[rows >= 0], detected[rows >= 0], labels[rows[rows >= 0]]
        outcomes += zip(found.labels == truth, found.probabilities.max(axis=1), detected.labels == truth, strict=True)
    return [balanced_accuracy_score(np.concatenate(test.labels), decided), *np.mean(outcomes, axis=0)]


def show(columns: tuple[str, ...], rows: dict[str, list[float]]) -> None:
    table = Table(*columns)
    for name, figures in rows.items():
        if figures:
            table.add_row(name, *(f"{figure:.2%}" for figure in figures))
    Console(width=120).print(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("sets", nargs="*", help="sub-folders; by default all that have several classes")
    arguments = parser.parse_args()
    show(TABLE_COLUMNS, {name: measure_table(name) for name in TABLES})
    if arguments.folder:
        every = sorted(path.parent for path in arguments.folder.glob("*/train.json"))
        folders = [arguments.folder / name for name in arguments.sets] or every
        show(BOX_COLUMNS, {folder.name: measure_boxes(folder) for folder in folders})


if __name__ == "__main__":
    main()
