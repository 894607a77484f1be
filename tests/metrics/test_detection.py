import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from fastrec import Detections
from fastrec.metrics import average_precision, match_detections, precision_recall_curve, recall_at_equal_error

A, B, FAR = [0, 0, 10, 10], [20, 0, 30, 10], [50, 50, 60, 60]


def random_boxes(random, n):
    corners = random.integers(0, 60, (n, 2))
    return np.hstack([corners, corners + random.integers(12, 30, (n, 2))]).astype(float)


def coco_average_precision(truth, found, ignore, iou):
    def index(entries):
        coco = COCO()
        coco.dataset = {
            "images": [{"id": image} for image in range(len(truth))],
            "categories": [{"id": label} for label in range(3)],
            "annotations": [
                {"id": number, "image_id": image, "category_id": label, "area": 1, **extra}
                | {"bbox": [*box[:2], *(box[2:] - box[:2])]}
                for number, (image, box, label, extra) in enumerate(entries, 1)
            ],
        }
        coco.createIndex()
        return coco

    real = [(i, *row, {"iscrowd": 0}) for i, t in enumerate(truth) for row in zip(t.boxes, t.labels, strict=True)]
    real += [(i, box, label, {"iscrowd": 1}) for i, boxes in enumerate(ignore) for box in boxes for label in range(3)]
    answers = [(i, f.boxes[j], f.labels[j], {"score": f.scores[j]}) for i, f in enumerate(found) for j in range(len(f))]
    evaluation = COCOeval(index(real), index(answers), "bbox")
    evaluation.params.iouThrs = np.array([iou])
    evaluation.evaluate()
    evaluation.accumulate()
    precision = evaluation.eval["precision"][0, :, :, 0, -1]
    return precision[precision >= 0].mean()


@given(st.integers(0, 10**6), st.sampled_from([0.3, 0.5, 0.75]))
def test_average_precision_equals_pycocotools(seed, iou):
    random = np.random.default_rng(seed)
    truth, found, ignore = [], [], []
    for n in [4, *random.integers(0, 8, 5)]:
        real = Detections(random_boxes(random, n), labels=random.integers(0, 3, n))
        boxes = np.vstack([real.boxes + random.integers(-3, 4, (n, 4)) for _ in range(2)] + [random_boxes(random, 3)])
        labels = np.concatenate([real.labels, random.integers(0, 3, n + 3)])
        truth.append(real)
        found.append(Detections(boxes, random.random(len(boxes)).round(1), labels))
        ignore.append(random_boxes(random, random.integers(0, 2)))
    expected = coco_average_precision(truth, found, ignore, iou)
    assert average_precision(truth, found, iou=iou, ignore=ignore) == pytest.approx(expected, abs=1e-12)


def test_a_second_hit_is_false_and_an_ignored_one_is_neither():
    found = Detections([A, A, B, FAR], [0.5, 0.9, 0.7, 0.8])
    assert match_detections(Detections([A]), found, ignore=[B]).tolist() == [-1, 0, -2, -1]


def test_curve_has_a_point_for_each_distinct_score():
    truth, found = [[A, B]], [Detections([A, FAR, B, A], [0.9, 0.6, 0.6, 0.1])]
    precision, recall, thresholds = precision_recall_curve(truth, found)
    np.testing.assert_allclose([precision, recall, thresholds], [[1, 2 / 3, 0.5], [0.5, 1, 1], [0.9, 0.6, 0.1]])
    assert recall_at_equal_error(truth, found) == pytest.approx(2 / 3)


def test_labels_are_scored_apart():
    truth = [Detections([A, B], labels=["ant", "bee"]), Detections([])]
    found = [Detections([A, B], labels=["ant", "ant"]), Detections([])]
    assert [average_precision(truth, found, label) for label in ("ant", "bee", None)] == [1, 0, 0.5]


def test_finding_nothing_scores_zero():
    assert average_precision([[A]], [Detections([])]) == recall_at_equal_error([[A]], [Detections([])]) == 0


@pytest.mark.parametrize(
    ("truth", "found", "options", "message"),
    [
        ([[]], [Detections([A])], {}, "no objects"),
        ([[A], [A]], [Detections([A])], {}, "1 images.*2 entries"),
        ([[A]], [Detections([A], [np.nan])], {}, "not finite in image 0"),
        ([[A]], [Detections([A], labels=["ant"])], {}, "labels like '0'.*'ant'"),
        ([[A]], [Detections([A])], {"label": 3}, "no object labelled 3"),
        ([[A]], [Detections([A])], {"iou": 50}, "iou must"),
    ],
)
def test_bad_input(truth, found, options, message):
    with pytest.raises(ValueError, match=message):
        average_precision(truth, found, **options)
