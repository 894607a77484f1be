"""Files as their makers saved them, against their stated readings and against each other."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastrec.io import AnnotationError, looks_flipped, read_annotations, write_annotations


def labelled_boxes(*sets, with_labels=True):
    """For each image's file name, its sorted labels and its boxes in that order, the ignored ones included."""
    result = {}
    for record in (record for data in sets for record in data.records()):
        assert record.image.is_file()
        rows = sorted((label if with_labels else "", *np.round(box, 1)) for label, box, _ in record.labelled_boxes())
        result[record.image.name] = rows
    return result


@pytest.mark.parametrize(
    ("path", "n_images", "n_ignored"),
    [
        ("pascalvoc_format", 100, 38),
        ("yolo_format", 100, 0),
        ("yolo_format/obj_train_data", 100, 0),
        ("yolo_format/train.txt", 100, 0),
        ("cvat_format/annotations.xml", 100, 0),
        ("labelme_format", 10, 0),
    ],
)
def test_exports_agree(real_data, path, n_images, n_ignored):
    expected = labelled_boxes(read_annotations(real_data / "box_exports/coco_format_v1/instances_default.json"))
    assert sum(map(len, expected.values())) == 273
    data = read_annotations(real_data / "box_exports" / path)
    assert (len(data), sum(map(len, data.ignore))) == (n_images, n_ignored)
    assert labelled_boxes(data) == {image.name: expected[image.name] for image in data.images}


@pytest.mark.parametrize(
    ("name", "shape", "first_point", "y_up"),
    [
        ("salamanders.tps", (287, 12), (448, 2700), True),
        ("no_image_lines.tps", (42, 11), (24.5998795250387, 15.5552685496176), True),
        ("stereomorph.txt", (1, 5), (1168, 1292), False),
        ("curves_and_missing.tps", (1, 16), (954, 661), True),
        ("windows_paths.tps", (120, 20), (558, 536), True),
        ("face.pts", (1, 68), (156.404624, 294.066474), False),
        ("coco_keypoints.json", (2, 32), (146, 95), False),
    ],
)
def test_landmark_files(real_data, name, shape, first_point, y_up):
    data = read_annotations(real_data / "landmark_files" / name)
    points = np.array(data.landmarks)
    assert points.shape == (shape[0], 1, shape[1], 2)
    assert_allclose(points[0, 0, 0], first_point)
    assert np.isnan(points[..., 0]).sum() == (3 if name == "curves_and_missing.tps" else 0)
    assert set(data.y_up) == {y_up} and len(data.missing) == len(data)
    assert not any("=" in image.name or "\\" in image.name or image.name.endswith(" ") for image in data.images)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("uneven_counts.TPS", r"line 3178: UCSB_IZC00055354_L.JPG .* has 8 points, but the other 443 have 9"),
        ("long_table.csv", r"line 434: UCSB-IZC00044727_L.jpg has 14 rows, but the other 119 have 9"),
        ("three_dimensional.tps", "3-D"),
    ],
)
def test_landmark_files_that_are_errors(real_data, name, message):
    with pytest.raises(AnnotationError, match=message):
        read_annotations(real_data / "landmark_files" / name)


@pytest.mark.parametrize("name", ["salamanders.tps", "no_image_lines.tps", "windows_paths.tps"])
def test_tps_without_images_survives_csv(real_data, tmp_path, name):
    data = read_annotations(real_data / "landmark_files" / name)
    write_annotations(data, tmp_path / "copy.csv")
    write_annotations(read_annotations(tmp_path / "copy.csv"), tmp_path / "copy.tps")
    copy = read_annotations(tmp_path / "copy.tps")
    assert_array_equal(copy.landmarks, data.landmarks)
    assert (copy.names, copy.ids, copy.scales) == (data.names, data.ids, data.scales)


@pytest.mark.parametrize(
    ("original", "options"),
    [
        ("fly_wings/wings.tps", {}),
        ("fly_wings/wings.csv", {"y_up": True}),
        ("imm_faces", {}),
        ("mice", {}),
        ("mice/labeled-data/m4s1/CollectedData_Pranav.csv", {}),
    ],
)
def test_original_landmarks_agree_with_coco(real_data, original, options):
    data = read_annotations(real_data / original, **options)
    expected = read_annotations(real_data / original.split("/")[0] / "all.json")
    assert data.images == expected.images and data.landmark_names == expected.landmark_names
    assert_allclose(data.landmarks, expected.landmarks, atol=1e-3)


@pytest.mark.parametrize(("original", "coco"), [("training.xml", "train.json"), ("testing.xml", "test.json")])
def test_dlib_agrees_with_coco(real_data, original, coco):
    data, expected = (read_annotations(real_data / "few_faces" / name) for name in (original, coco))
    assert labelled_boxes(data, with_labels=False) == labelled_boxes(expected, with_labels=False)
    with_parts = read_annotations(real_data / "few_faces" / original.replace(".", "_with_face_landmarks."))
    assert with_parts.landmark_names == [str(number) for number in range(68)]
    assert [len(points) for points in with_parts.landmarks] == [len(boxes) for boxes in data.boxes]


@pytest.mark.parametrize(("split", "n_empty_boxes"), [("train", 1), ("test", 0)])
def test_voc_agrees_with_coco(real_data, split, n_empty_boxes):
    found = labelled_boxes(read_annotations(real_data / f"blood_cells/ImageSets/Main/{split}.txt"))
    kept = {name: [row for row in rows if row[3] > row[1]] for name, rows in found.items()}
    assert kept == labelled_boxes(read_annotations(real_data / f"blood_cells/{split}.json"))
    assert sum(map(len, found.values())) - sum(map(len, kept.values())) == n_empty_boxes
    assert found.items() <= labelled_boxes(read_annotations(real_data / "blood_cells")).items()


def test_coco_is_read_as_written(real_data):
    path = real_data / "airplanes/test.json"
    boxes = np.concatenate(read_annotations(path).boxes)
    boxes[:, 2:] -= boxes[:, :2]
    assert_array_equal(boxes, [annotation["bbox"] for annotation in json.loads(path.read_text())["annotations"]])


def test_a_flipped_table_is_refused(real_data):
    with pytest.raises(AnnotationError, match="upside down"):
        read_annotations(real_data / "fly_wings/wings.csv")


@pytest.mark.parametrize(
    "name", ["fly_wings/all.json", "imm_faces/all.json", "mice/all.json", "cephalograms/train.json"]
)
def test_flipping_is_seen_on_every_set(real_data, name):
    data = read_annotations(real_data / name)[:12]
    assert not looks_flipped(data)
    data.landmarks = [(0, size[1]) + points * (1, -1) for points, size in zip(data.landmarks, data.sizes, strict=True)]
    assert looks_flipped(data)
