import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from fastrec import BayesClassifier
from fastrec.datasets import make_scenes
from fastrec.features import ProcrustesShape
from fastrec.recognizer.fusion import Observation, train_fusion
from fastrec.recognizer.views import ShapeFrame, box_views


def observations(n, gap, detector_accuracy, seed):
    """Two classes. Three views are copies of one measurement, and a fourth is noise."""
    random = np.random.default_rng(seed)
    classes = np.arange(n) % 2
    values = random.normal(size=(n, 1)) + gap * classes[:, None]
    labels = np.where(random.random(n) < detector_accuracy, classes, 1 - classes)
    views = [{(name, -1): value for name in "abc"} | {("noise", -1): random.normal(size=60)} for value in values]
    return [Observation(*entry, 1.0) for entry in zip(views, labels, strict=True)], classes


def accuracy_and_confidence(gap, detector_accuracy, classifier):
    objects, classes = observations(300, gap, detector_accuracy, 0)
    fusion, _ = train_fusion(classifier, objects, classes, np.arange(300), np.full(2, 0.5), lambda *_: None)
    objects, classes = observations(3000, gap, detector_accuracy, 1)
    posteriors = fusion.posteriors(objects)
    return np.mean(posteriors.argmax(axis=1) == classes), posteriors.max(axis=1).mean()


@pytest.mark.parametrize("classifier", [BayesClassifier(), LogisticRegression()], ids=["bayes", "logistic"])
@pytest.mark.parametrize(("gap", "detector", "least"), [(1, 1, 1), (1, 0.9, 0.885), (2, 0.5, 0.82), (2, 0.85, 0.89)])
def test_the_joint_posterior_is_honest_and_no_worse_than_its_parts(classifier, gap, detector, least):
    accuracy, confidence = accuracy_and_confidence(gap, detector, classifier)
    assert accuracy >= least
    assert confidence == pytest.approx(accuracy, abs=0.035)


def test_a_sparse_view_finds_one_telling_feature_among_many():
    classes, rows = np.arange(260) % 2, np.random.default_rng(0).normal(size=(260, 1000))
    rows[:, 123] += 4 * classes
    objects = [Observation({("detail", -1): row}, -1, 1.0) for row in rows]
    fusion, _ = train_fusion(BayesClassifier(), objects[:60], classes[:60], np.arange(60), np.full(2, 0.5), print)
    assert np.mean(fusion.posteriors(objects[60:]).argmax(axis=1) == classes[60:]) > 0.93


def test_a_view_says_nothing_of_an_object_unlike_any_in_training():
    objects, classes = observations(100, 3, 0.5, 0)
    fusion, _ = train_fusion(BayesClassifier(), objects, classes, np.arange(100), np.full(2, 0.5), print)
    near, far = fusion.posteriors([Observation({(name, -1): np.array([x]) for name in "abc"}, -1, 1) for x in (4, 40)])
    assert near[1] > 0.95
    assert far[1] == 0.5


def test_aligned_views_do_not_change_as_the_object_turns():
    scenes = make_scenes(4, n_objects=1)
    frame = ShapeFrame(ProcrustesShape().fit(scenes.landmarks).mean_, False)
    image, points, wanted = scenes.images[0], scenes.landmarks[0][0], ["shape", "aligned layout", "aligned detail"]
    turned = np.column_stack([points[:, 1], image.shape[1] - 1 - points[:, 0]])
    upright, lying = frame.views(image, points, wanted), frame.views(np.rot90(image), turned, wanted)
    for name in wanted:
        np.testing.assert_allclose(upright[name], lying[name], atol=0.03)


def test_a_grey_object_has_no_view_of_colour():
    grey = np.random.default_rng(0).random((40, 40, 1), np.float32).repeat(3, axis=2)
    assert list(box_views(grey, np.array([5.0, 5, 30, 30]), ["colour", "texture"], False)) == ["texture"]
