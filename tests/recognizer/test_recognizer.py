import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

import fastrec
from fastrec import BayesClassifier, Detections, HoughForestDetector, ObjectRecognizer
from fastrec.datasets import make_scenes
from fastrec.metrics import landmark_errors, match_detections

pytestmark = pytest.mark.filterwarnings("ignore:the detector is poor")
SMALL = {"size": (260, 200), "n_objects": 2, "occlusion": 0}
QUICK = HoughForestDetector(second_look=False)


@pytest.fixture(scope="module")
def train():
    return make_scenes(12, **SMALL)


@pytest.fixture(scope="module")
def test():
    return make_scenes(8, random_state=1, **SMALL)


@pytest.fixture(scope="module")
def steps():
    return []


@pytest.fixture(scope="module")
def model(train, steps):
    return ObjectRecognizer(QUICK).fit(
        train.images,
        train.boxes,
        train.labels,
        train.landmarks,
        names=train.landmark_names,
        progress=lambda stage, done: steps.append(done),
    )


def hits(model, scenes):
    """Each detection that lies on an object, with the object's scene and row."""
    for scene, found in enumerate(model.predict(scenes.images)):
        rows = match_detections(Detections(scenes.boxes[scene]), Detections(found.boxes, found.scores))
        yield from ((found[index], scene, row) for index, row in enumerate(rows) if row >= 0)


def assert_same(first, second):
    for name in ("boxes", "scores", "labels", "probabilities"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))
    np.testing.assert_array_equal([each.points for each in first.matches], [each.points for each in second.matches])


def test_scene_to_landmarks_to_class(model, test, steps):
    found = list(hits(model, test))
    assert len(found) >= 14
    assert all(hit.labels[0] == test.labels[scene][row] for hit, scene, row in found)
    assert all(model.classes_[hit.probabilities.argmax()] == hit.labels[0] for hit, _, _ in found)
    true, placed = zip(*((test.landmarks[scene][row], hit.matches[0].points) for hit, scene, row in found), strict=True)
    assert landmark_errors(true, placed).mean < 3
    assert found[0][0].matches[0].names == model.landmark_names_ == test.landmark_names
    assert model.score(test.images, test.boxes, test.labels) > 0.85
    assert steps == sorted(steps)
    assert steps[-1] == 1


def test_copies_and_threads_give_the_same_answer(model, test, tmp_path):
    model.save(tmp_path / "model.fastrec")
    for copy in (fastrec.load(tmp_path / "model.fastrec"), pickle.loads(pickle.dumps(model))):
        copy.detector_.n_jobs = 1
        assert_same(copy.recognize(test.images[0]), model.recognize(test.images[0]))
        assert (copy.view_weights_, copy.suspects_) == (model.view_weights_, model.suspects_)


@pytest.mark.parametrize("change", [{"n_landmarks": 3, "names": None}, {"classes": ["a", "b", "c"]}, {"groups": []}])
def test_an_altered_file_is_refused(model, change, tmp_path, monkeypatch):
    state = model._get_state() | change
    monkeypatch.setattr(ObjectRecognizer, "_get_state", lambda _: state)
    model.save(tmp_path / "model.fastrec")
    with pytest.raises(fastrec.ModelFileError):
        fastrec.load(tmp_path / "model.fastrec")


@pytest.mark.parametrize("shape", [(0, 0), (3, 3), (200, 200, 3)])
def test_a_blank_image_has_empty_columns(model, shape):
    found = model.recognize(np.zeros(shape))
    assert (found.probabilities.shape, found.matches.shape, found.labels.dtype.kind) == ((0, 3), (0,), "U")


def test_costs_and_rejection_decide_the_label(model, test, monkeypatch):
    monkeypatch.setattr(model, "classifier", BayesClassifier(cost=[[1, 0, 1]] * 3))
    assert set(model.recognize(test.images[0]).labels) == {"morpho"}
    monkeypatch.setattr(model, "classifier", BayesClassifier(reject_cost=0, reject_label="unsure"))
    assert set(model.recognize(test.images[0]).labels) == {"unsure"}


def test_classes_that_look_alike_are_found_and_not_told_apart_with_confidence():
    train, test = (make_scenes(12, n_kinds=1, random_state=seed, **SMALL) for seed in (0, 1))
    model = ObjectRecognizer(QUICK).fit(train.images, train.boxes, np.random.default_rng(0).integers(0, 3, (12, 2)))
    found = [hit for hit, _, _ in hits(model, test)]
    assert len(found) >= 21
    assert found[0].matches is None
    assert np.mean([hit.probabilities.max() for hit in found]) < 0.65


def test_classes_with_different_landmarks_or_none(train, test):
    chosen = {"monarch": slice(None), "morpho": [4, 8, 1, 0]}
    landmarks = [
        [points[chosen[label]] if label in chosen else None for label, points in zip(*pair, strict=True)]
        for pair in zip(train.labels, train.landmarks, strict=True)
    ]
    model = ObjectRecognizer(QUICK).fit(train.images, train.boxes, train.labels, landmarks)
    assert len(model.matchers_) == 2
    seen = set()
    for hit, scene, row in hits(model, test):
        true, points = test.landmarks[scene][row][chosen.get(hit.labels[0], [])], hit.matches[0].points
        assert np.isnan(points[len(true) :]).all()
        np.testing.assert_allclose(points[: len(true)], true, atol=10)
        seen.add(hit.labels[0])
    assert len(seen) == 3


def test_one_class_under_cross_validation():
    scenes = make_scenes(10, n_kinds=1, **SMALL)
    folds = [(np.arange(7), np.arange(7, 10))]
    assert cross_val_score(clone(ObjectRecognizer(QUICK)), scenes.images, scenes.boxes, cv=folds)[0] > 0.8


@pytest.mark.parametrize(
    ("parts", "arguments", "message"),
    [
        ({}, {"landmarks": [np.zeros((3, 5, 2))] * 12}, "image 0 has 2 boxes but landmarks for 3"),
        ({}, {"landmarks": [np.zeros((2, 5, 2))] * 11 + [np.zeros((2, 4, 2))]}, "4 landmarks in image 11, but 5"),
        ({}, {"landmarks": [np.zeros((2, 5, 2))] * 12, "names": ["a"]}, "names"),
        ({}, {"boxes": [[]] * 12, "labels": None}, "no objects"),
        ({"classifier": BayesClassifier(cost=np.eye(2))}, {}, "cost has shape"),
        ({"classifier": BayesClassifier(priors=[1, 1, 1])}, {}, "priors"),
        ({"matcher": QUICK}, {}, "matcher must be a LandmarkMatcher"),
    ],
)
def test_bad_input_is_named(train, parts, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ObjectRecognizer(**parts).fit(train.images, **{"boxes": train.boxes, "labels": train.labels} | arguments)


def test_unfitted(train):
    with pytest.raises(NotFittedError):
        ObjectRecognizer().recognize(train.images[0])
