"""A trained detector in use."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from sklearn.exceptions import NotFittedError

import fastrec_ext
from fastrec import Detections, HoughForestDetector
from fastrec.core.boxes import centres, intersection, iou
from fastrec.io import read_annotations
from fastrec.metrics import precision_recall_curve


def assert_same(first, second, atol=0):
    np.testing.assert_array_equal(first.labels, second.labels)
    np.testing.assert_allclose(first.boxes, second.boxes, rtol=0, atol=50 * atol)
    np.testing.assert_allclose(first.scores, second.scores, rtol=0, atol=atol)


def test_finds_new_objects_at_a_good_default_threshold(detector, unseen, instruction_set):
    assert detector.score(unseen.images, unseen.boxes, unseen.labels) > 0.93
    truth = [Detections(boxes, labels=labels) for boxes, labels in zip(unseen.boxes, unseen.labels, strict=True)]
    precision, recall, _ = precision_recall_curve(truth, detector.predict(unseen.images))
    assert min(precision[-1], recall[-1]) > 0.88


def test_estimates_its_own_accuracy(detector, training):
    assert min(detector.precision_, detector.recall_, detector.average_precision_) > 0.85
    assert len(detector.held_out_) == len(detector.image_errors_) == len(training.images)
    assert sum(len(found[found.scores >= 0.5]) for found in detector.held_out_) * detector.precision_ == pytest.approx(
        sum(map(len, training.boxes)) * detector.recall_
    )


def test_scores_fall_without_ties_and_a_lower_threshold_only_adds_rows(detector, unseen):
    image = np.hstack(unseen.images[:3])
    sure, everything = detector.detect(image), detector.detect(image, min_score=0)
    assert 3 <= len(sure) < len(everything)
    assert (np.diff(everything.scores) < 0).all()
    assert_same(sure, everything[: len(sure)])
    assert len(detector.detect(image, min_score=1)) == 0


@pytest.mark.parametrize(
    "convert",
    [
        lambda a: a / 255,
        lambda a: a.astype(np.uint16) * 16,
        np.asfortranarray,
        lambda a: np.dstack([a, np.full(a.shape[:2], 255, np.uint8)]),
        Image.fromarray,
    ],
)
def test_the_form_of_the_image_does_not_matter(detector, unseen, convert):
    assert_same(detector.detect(convert(unseen.images[0])), detector.detect(unseen.images[0]), atol=0.01)


def test_a_colour_model_works_on_grey(detector, unseen):
    assert detector.score([image.mean(axis=2) for image in unseen.images], unseen.boxes, unseen.labels) > 0.8


def test_finds_objects_that_the_edge_cuts(detector, unseen):
    found = []
    for image, (box, *_) in zip(unseen.images, unseen.boxes, strict=True):
        edge = round(box[0] + 0.7 * (box[2] - box[0]))
        visible = np.array([[box[0], box[1], edge, box[3]]])
        found.append(iou(visible, detector.detect(image[:, :edge]).boxes).max(initial=0) > 0.5)
    assert np.mean(found) >= 0.75


@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (4, 500), (500, 4, 3), (12, 12), (300, 400), (300, 400, 3)])
def test_tiny_and_blank_images_have_no_objects(detector, shape):
    image = np.full(shape, 90, np.uint8)
    found = detector.detect(image)
    assert (found.boxes.shape, found.labels.dtype, detector.voters(image)) == ((0, 4), detector.classes_.dtype, [])
    assert detector.hough_map(image).shape == (2, *shape[:2])


def test_hough_map_peaks_on_the_objects(detector, unseen):
    maps = detector.hough_map(unseen.images[0])
    for label in set(unseen.labels[0]):
        own = maps[list(detector.classes_).index(label)]
        peak = np.unravel_index(own.argmax(), own.shape)[::-1]
        assert np.linalg.norm(centres(unseen.boxes[0][unseen.labels[0] == label]) - peak, axis=1).min() < 12


def test_voters_lie_on_their_object(detector, unseen):
    found = detector.detect(unseen.images[0])
    assert len(found)
    for box, (patches, weights) in zip(found.boxes, detector.voters(unseen.images[0]), strict=True):
        assert len(patches) > 10
        assert weights @ (intersection(patches, box[None])[:, 0] > 0) > 0.95 * weights.sum()


def test_many_threads_and_a_pickle_give_the_same_answers(detector, unseen):
    alone = pickle.loads(pickle.dumps(detector)).set_params(n_jobs=1)
    with ThreadPoolExecutor(4) as pool:
        for image, found in zip(unseen.images, pool.map(detector.detect, unseen.images), strict=True):
            assert_same(found, alone.detect(image))


def test_bad_calls_name_their_cause(detector, unseen):
    with pytest.raises(NotFittedError, match="not fitted"):
        HoughForestDetector().detect(unseen.images[0])
    with pytest.raises(ValueError, match="image 1 has pixels that are not finite"):
        detector.predict([unseen.images[0], np.full((50, 50), np.inf)])
    with pytest.raises(TypeError, match=r"pass \[image\]"):
        detector.predict(unseen.images[0])
    with pytest.raises(ValueError, match="min_score"):
        detector.detect(unseen.images[0], min_score=50)


def test_builds_agree(detector, unseen, instruction_set):
    ours, moves = detector.predict(unseen.images[:6]), []
    fastrec_ext.select("baseline")
    for first, second in zip(ours, detector.predict(unseen.images[:6]), strict=True):
        assert len(first) == len(second)
        second = second[iou(first.boxes, second.boxes).argmax(axis=1)]
        np.testing.assert_array_equal(first.labels, second.labels)
        np.testing.assert_allclose(first.scores, second.scores, rtol=0, atol=0.01)
        assert (iou(first.boxes, second.boxes).diagonal() > 0.7).all()
        moves += np.abs(first.boxes - second.boxes).max(axis=1).tolist()
    assert sorted(moves)[-2] < 0.5  # now and then, two proposals for one object tie and rounding picks the other


def test_finds_real_faces_after_four_pictures(real_data):
    train, test = (read_annotations(real_data / "few_faces" / name) for name in ("train.json", "test.json"))
    assert HoughForestDetector().fit(train.images, train.boxes).score(test.images, test.boxes) > 0.95
