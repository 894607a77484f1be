"""Train the small saved models of a new format version: `python -m tests.models.make`. Old ones are never remade."""

from pathlib import Path
from unittest import mock

import numpy as np

import fastrec
from fastrec.core.model_file import FORMAT_VERSION
from tests.detection import shapes

SMALL = {
    "detection.forest.PATCHES_PER_TREE": 700,
    "detection.windows.WINDOW_CELLS": 36,
    "detection.ridge.COMPONENTS": 8,
    "detection.ridge.CENTRES": 30,
    "recognizer.witness.MAX_DIMENSIONS": 2,
    "recognizer.witness.MAX_PICKED": 2,
}


def scenes(n, seed):
    """Images, boxes, labels, and the corners and centre of each glyph as its landmarks."""
    images, boxes, labels = shapes.scenes(n, "bx", lambda name, random: random.integers(34, 46, 2), seed=seed)
    corners = [own[:, [[0, 1], [2, 1], [2, 3], [0, 3]]] - 0.5 for own in boxes]
    return images, boxes, labels, [np.concatenate([own, own.mean(axis=1, keepdims=True)], axis=1) for own in corners]


def features(n, seed):
    classes = np.arange(n) % 3
    return np.random.default_rng(seed).normal(size=(n, 4)) + 4 * np.eye(4)[classes], classes


def main():
    folder = Path(__file__).parent / f"format-{FORMAT_VERSION}"
    folder.mkdir()
    for name, value in SMALL.items():
        mock.patch(f"fastrec.{name}", value).start()
    images, boxes, labels, landmarks = scenes(9, seed=0)
    models = {
        "detector": fastrec.HoughForestDetector().fit(images, boxes, labels),
        "matcher": fastrec.LandmarkMatcher().fit(images, [p[n == "b"] for p, n in zip(landmarks, labels, strict=True)]),
        "classifier": fastrec.BayesClassifier().fit(*features(60, seed=0)),
        "recognizer": fastrec.ObjectRecognizer().fit(images, boxes, labels, landmarks),
    }
    for name, model in models.items():
        model.save(folder / f"{name}.fastrec")


if __name__ == "__main__":
    main()
