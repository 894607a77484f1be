"""Models saved in every released format open, and still find their objects."""

from pathlib import Path

import numpy as np
import pytest

import fastrec
from fastrec.core.boxes import iou
from tests.models.make import features, scenes

pytestmark = [
    pytest.mark.parametrize("folder", [Path(__file__).parent / "format-1"]),
    pytest.mark.usefixtures("instruction_set"),
]
IMAGES, BOXES, LABELS, LANDMARKS = scenes(3, seed=1)
LEAST_IOU = 0.7
MOST_PIXELS = 2


def rows_of_the_objects(found, index):
    overlaps = iou(BOXES[index], found.boxes)
    assert len(found) == len(BOXES[index])
    assert overlaps.max(axis=1).min() > LEAST_IOU
    assert found.labels[overlaps.argmax(axis=1)].tolist() == LABELS[index].tolist()
    return found[overlaps.argmax(axis=1)]


def test_detector(folder):
    for index, found in enumerate(fastrec.load(folder / "detector.fastrec").predict(IMAGES)):
        assert rows_of_the_objects(found, index).scores.min() > 0.8


def test_matcher(folder):
    matcher = fastrec.load(folder / "matcher.fastrec")
    errors = [
        matcher.match(IMAGES[index], BOXES[index][row]).points - LANDMARKS[index][row]
        for index, row in np.argwhere(np.array(LABELS) == "b")
    ]
    assert np.linalg.norm(errors, axis=2).mean() < MOST_PIXELS


def test_classifier(folder):
    assert fastrec.load(folder / "classifier.fastrec").score(*features(300, seed=1)) > 0.97


def test_recognizer(folder):
    for index, found in enumerate(fastrec.load(folder / "recognizer.fastrec").predict(IMAGES)):
        points = [match.points for match in rows_of_the_objects(found, index).matches]
        assert np.linalg.norm(points - LANDMARKS[index], axis=2).mean() < MOST_PIXELS
