"""What `fit` takes, learns and refuses."""

import numpy as np
import pytest
from PIL import Image
from sklearn.model_selection import cross_val_score

from fastrec import Detections, HoughForestDetector
from fastrec.core.boxes import extents, iou, sizes
from fastrec.detection import scenes as store
from fastrec.metrics import average_precision
from tests.detection import shapes

pytestmark = [pytest.mark.usefixtures("quick"), pytest.mark.filterwarnings("error")]
NOTHING = np.empty((0, 4))


def score_on_new_scenes(options=None, n=9, **kind):
    detector = HoughForestDetector(**options or {}).fit(*shapes.scenes(n, **kind))
    return detector, detector.score(*shapes.scenes(5, seed=1, **kind))


def test_threads_do_not_change_the_model(tmp_path):
    for n_jobs in (1, 2):
        detector = HoughForestDetector(n_jobs=n_jobs).fit(*shapes.scenes(6, "bx"))
        detector.set_params(n_jobs=1).save(tmp_path / f"{n_jobs}")
    first, second = (np.frombuffer((tmp_path / name).read_bytes(), np.uint8)[-500_000:] for name in "12")
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(("names", "mirrored"), [("bd", False), ("bx", True)])
def test_mirrors_unless_classes_are_handed(names, mirrored):
    detector, score = score_on_new_scenes(names=names)
    assert detector.mirror_ == mirrored
    assert score > 0.95
    flipped = shapes.scenes(1, "d", seed=2)[0][0]
    assert detector.detect(flipped).labels.tolist() == ["b" if mirrored else "d"] * 4


def test_rotation_is_learnt_from_upright_examples():
    kind = {"extent": lambda name, random: (50, 24)}
    data, (images, boxes, _) = shapes.scenes(9, **kind), shapes.scenes(8, angle=180, seed=1, **kind)
    # A turned box is that of an ellipse, which is too small for these corners: hence the loose overlap.
    upright, any_heading = (
        average_precision(boxes, HoughForestDetector(rotation=angle).fit(*data[:2]).predict(images), iou=0.3)
        for angle in (0, 180)
    )
    assert upright < 0.6
    assert any_heading > 0.9


def test_thin_objects_at_any_heading_get_tight_boxes():
    assert score_on_new_scenes({"rotation": 180}, extent=lambda name, random: (70, 15), angle=180, slot=100)[1] > 0.95


def test_classes_of_very_different_size():
    extent = lambda name, random: (16, 16) if name == "x" else (100, 100)  # noqa: E731
    detector, score = score_on_new_scenes(names="bx", extent=extent, slot=130)
    assert score > 0.9
    assert detector.size_ranges_[1, 1] < detector.size_ranges_[0, 0]


def test_each_box_gets_its_own_shape():
    extent = lambda name, random: random.integers(22, 62, 2)  # noqa: E731
    detector, _ = score_on_new_scenes(n=15, extent=extent)
    errors = []
    for image, boxes, _ in zip(*shapes.scenes(5, extent=extent, seed=1), strict=True):
        found = detector.detect(image, 0.01).boxes
        errors += np.log(extents(found[iou(boxes, found).argmax(axis=1)]) / extents(boxes)).tolist()
    assert np.abs(errors).mean() < 0.1


def test_boxes_of_extreme_shape():
    assert score_on_new_scenes(extent=lambda name, random: (150, 12), slot=180)[1] > 0.9


def test_crops_with_separate_background_and_a_colour_image_afterwards():
    images, boxes, _ = shapes.scenes(6)
    crops = [image[y0:y1, x0:x1] for image, own in zip(images, boxes, strict=True) for x0, y0, x1, y1 in own]
    background = [shapes.noise(120, 120, np.random.default_rng(seed)) for seed in range(6)]
    with pytest.raises(ValueError, match="no background"):
        HoughForestDetector().fit(crops, [[[0, 0, 36, 36]]] * len(crops))
    detector = HoughForestDetector().fit(crops + background, [[[0, 0, 36, 36]]] * len(crops) + [NOTHING] * 6)
    images, boxes, _ = shapes.scenes(4, extent=lambda name, random: (55, 55), seed=1)
    assert detector.score([np.dstack([image, image, image // 2]) for image in images], boxes) > 0.9


def test_one_image_with_unlabelled_objects_ignored():
    (image,), (boxes,), _ = shapes.scenes(1, slots=(4, 4))
    detector = HoughForestDetector().fit([image], [boxes[:8]], ignore=[[[0, 160, 320, 320]]])
    assert detector.score([image], [boxes]) > 0.95
    assert len(detector.detect(image)) == 16


def test_size_limits_override_the_data():
    images, boxes, _ = shapes.scenes(6)
    detector = HoughForestDetector(min_size=150, max_size=200).fit(images, boxes)
    large = np.kron(images[0], np.ones((5, 5), np.uint8))
    assert detector.size_ranges_.tolist() == [[150, 200]]
    assert detector.score([large], [boxes[0] * 5]) > 0.95
    assert (sizes(detector.detect(images[0]).boxes) > 100).all()


@pytest.mark.parametrize("options", [{"inference": "ism"}, {"second_look": False}])
def test_baselines(options):
    assert score_on_new_scenes(options)[1] > 0.9


def test_paths_are_read_within_a_budget(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "SCENE_BYTES", 1_000_000)
    monkeypatch.setattr(store, "TOTAL_BYTES", 1_500_000)
    images, boxes, _ = shapes.scenes(40)
    paths = [tmp_path / f"{index}.png" for index in range(40)]
    for image, path in zip(images, paths, strict=True):
        Image.fromarray(image).save(path)
    reports = []
    detector = HoughForestDetector().fit(paths, boxes, progress=lambda stage, done: reports.append(done))
    assert 6 <= np.isfinite(detector.image_errors_).sum() <= 16
    assert detector.score(paths, boxes) > 0.95
    assert reports == sorted(reports)
    assert (reports[0], reports[-1]) == (0, 1)


def test_a_large_image_is_cut_into_pieces(monkeypatch):
    monkeypatch.setattr(store, "PIECE_SIDE", 150)
    images, boxes, _ = shapes.scenes(3, slots=(4, 5))
    detector = HoughForestDetector().fit(images, boxes)
    found = detector.held_out_[0]
    assert (iou(boxes[0], found[found.scores > 0.5].boxes) > 0.5).sum(axis=1).tolist() == [1] * 20


def test_an_image_with_missing_labels_stands_out():
    images, boxes, _ = shapes.scenes(30)
    boxes[7] = boxes[7][:1]
    assert list(HoughForestDetector().fit(images, boxes).suspects_) == [7]


def test_cross_validation_with_detections_as_y():
    images, boxes, labels = shapes.scenes(8, "bx")
    truth = [Detections(own, labels=names) for own, names in zip(boxes, labels, strict=True)]
    assert cross_val_score(HoughForestDetector(), images, truth, cv=2).min() > 0.9


def test_flat_boxes_are_counted_and_a_lone_example_is_named():
    images, boxes, _ = shapes.scenes(6)
    labels = [[3] * 4 for _ in boxes]
    boxes[0][0, 2], boxes[1][0, 3], labels[2][0] = boxes[0][0, 0], boxes[1][0, 1], 8
    boxes[3][0, :2] = -3  # hangs over the edge
    with pytest.warns(UserWarning) as caught:
        assert HoughForestDetector().fit(images, boxes, labels).classes_.tolist() == [3, 8]
    messages = [str(warning.message) for warning in caught]
    assert sum("left out 2 box(es) of zero area, the first in image 0" in message for message in messages) == 1
    assert any("class 8 has too few examples" in message for message in messages)


def test_a_stray_tiny_box_does_not_set_the_search():
    images, boxes, _ = shapes.scenes(3)
    boxes[0] = np.vstack([boxes[0], [70, 70, 72, 72]])
    assert HoughForestDetector().fit(images, boxes).size_ranges_[0, 0] > 9


def test_a_single_object_trains():
    (image,), (boxes,), _ = shapes.scenes(1, slots=(1, 1), slot=200)
    with pytest.warns(UserWarning, match="too few examples"):
        assert HoughForestDetector().fit([image], [boxes]).score([image], [boxes]) == 1


@pytest.mark.parametrize("blank", [False, True])
def test_warns_when_there_is_nothing_to_learn(blank):
    images = [shapes.noise(160, 160, np.random.default_rng(seed)) * (not blank) for seed in range(9)]
    with pytest.warns(UserWarning, match="the detector is poor"):
        HoughForestDetector().fit(images, shapes.scenes(9)[1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"boxes": [[[5, 5, 40, 40]], [[50, 5, 20, 40]]]}, "image 1: box 0.*reversed"),
        ({"boxes": [[[5, 5, 40, np.nan]], NOTHING]}, "image 0: box 0.*not finite"),
        ({"boxes": [NOTHING]}, "2 images, but boxes has 1"),
        ({"boxes": [NOTHING, NOTHING]}, "no objects"),
        ({"boxes": [[[0.1, 0.1, 0.5, 0.5]], NOTHING]}, "must be in pixels"),
        ({"boxes": [[[500, 5, 540, 40]], NOTHING]}, "image 0 is 160 x 160.*outside"),
        ({"labels": [["a"], ["b"]]}, "image 0 has 4 boxes but 1 labels"),
        ({"labels": [["a"] * 4, [1] * 4]}, "text for image 0"),
        ({"images": [np.zeros((160, 160)), np.full((160, 160), np.nan)]}, "image 1 has pixels that are not finite"),
    ],
)
def test_bad_ground_truth(change, message):
    images, boxes, _ = shapes.scenes(2)
    with pytest.raises(ValueError, match=message):
        HoughForestDetector().fit(**{"images": images, "boxes": boxes, **change})


@pytest.mark.parametrize(
    "options",
    [
        {"rotation": 360},
        {"mirror": "yes"},
        {"inference": "nms"},
        {"min_size": 1},
        {"min_size": 50, "max_size": 20},
        {"n_jobs": 0},
    ],
)
def test_bad_parameters(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        HoughForestDetector(**options).fit(*shapes.scenes(2))
