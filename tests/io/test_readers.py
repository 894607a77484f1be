"""Each format's conventions, and its errors, on files written out here."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastrec.io import AnnotationError, read_annotations
from tests.io import samples
from tests.io.samples import save_image

NAN = [np.nan, np.nan]


def coco(*annotations, **category):
    return json.dumps(
        {
            "images": [{"id": 5, "file_name": "a.png"}],
            "categories": [{"id": 3, "name": "cat", **category}],
            "annotations": [{"image_id": 5, "category_id": 3, **annotation} for annotation in annotations],
        }
    )


def voc(corners="<xmin>1</xmin><ymin>2</ymin><xmax>3.5</xmax><ymax>4</ymax>", more="", name="a.png"):
    return f"<annotation><filename>{name}</filename><object>{more}<name>cat</name><bndbox>{corners}</bndbox></object></annotation>"  # noqa: E501


def dlib(inside, name="a.png"):
    return f"<dataset><images><image file='{name}'>{inside}</image></images></dataset>"


@pytest.mark.parametrize(
    ("name", "content", "landmarks"),
    [
        ("a.tps", samples.TPS, [[[1.5, 40], NAN]]),
        ("a.tps", "\ufeffWings\n\nlm = 1\n\n 1\t2 \nimage=IMAGE=a.png\nLM=1\n3 4\nIMAGE=a.png", [[[1, 46]], [[3, 44]]]),
        ("a.pts", "version: 1\nn_points: 2\n{\n1 1\n10.5 3\n}", [[[0, 0], [9.5, 2]]]),
        ("shape.asf", samples.ASF, [[[16, 24], [32, 12]]]),
        ("a.txt", samples.STEREOMORPH, [[[10, 20], NAN]]),
        ("a.json", coco({"keypoints": [1, 2, 2, 0, 0, 0, 5, 6, 1]}), [[[1, 2], NAN, [5, 6]]]),
        (
            "a.xml",
            dlib(
                "<box left='0' top='0' width='9' height='9'>"
                "<part name='10' x='1' y='1'/><part name='2' x='2' y='2'/></box>"
            ),
            [[[2, 2], [1, 1]]],
        ),
        (
            "a.csv",
            "scorer,,,s,s,s,s,s,s\nindividuals,,,m1,m1,m2,m2,single,single\n"
            "bodyparts,,,nose,nose,nose,nose,cage,cage\n"
            "coords,,,x,y,x,y,x,y\nlabeled-data,video,a.png,1,2,3,4,5,6\n",
            [[[1, 2]], [[3, 4]]],
        ),
    ],
)
def test_landmarks(read, folder, name, content, landmarks):
    data = read(name, content)
    assert data.images == [folder / "a.png"] and data.y_up == [False]
    assert_array_equal(data.landmarks, [landmarks])


@pytest.mark.parametrize(
    ("name", "content", "boxes", "ignored"),
    [
        ("a.json", coco({"bbox": [1, 2, 3, 4]}, {"bbox": [0, 0, 9, 9], "iscrowd": 1}), [[1, 2, 4, 6]], [[0, 0, 9, 9]]),
        ("a.json", coco({"segmentation": [[1, 2, 9, 3, 4, 8]]}), [[1, 2, 9, 8]], []),
        ("a.xml", voc(more="<part><name>eye</name><bndbox><xmin>9</xmin></bndbox></part>"), [[1, 2, 3.5, 4]], []),
        ("a.xml", voc(more="<difficult>1</difficult>", name="before renaming.png"), [], [[1, 2, 3.5, 4]]),
        ("a.xml", dlib("<box left='1' top='2' width='3' height='4' ignore='1'/>"), [], [[1, 2, 4, 6]]),
        ("a.xml", dlib("<box left='7' top='2' width='3' height='4' exact='1.2 2 3 4'/>"), [[7, 2, 10, 6]], []),
        ("a.txt", "0 0.5 0.5 0.25 0.5\n", [[24, 12, 40, 36]], []),
        (
            "a.xml",
            samples.CVAT,
            [[18, 12, 22, 32], [1, 2, 9, 8], [6, 8, 14, 12], [1, 2, 4, 6], [7, 9, 7, 9]],
            [[1, 1, 2, 2]],
        ),
        ("a.json", samples.LABELME, [[10, 20, 30, 40], [5, 5, 15, 15]], [[1, 2, 9, 8]]),
    ],
)
def test_boxes(read, folder, name, content, boxes, ignored):
    data = read(name, content)
    assert data.images == [folder / "a.png"]
    assert_allclose(data.boxes[0], np.reshape(boxes, (-1, 4)))
    assert_allclose(data.ignore[0], np.reshape(ignored, (-1, 4)))


def test_points_join_their_shapes(read):
    labelme, cvat = read("a.json", samples.LABELME), read("a.xml", samples.CVAT)
    assert (labelme.landmark_names, cvat.landmark_names) == (["p2", "p10"], ["nose", "tail"])
    assert_array_equal(labelme.landmarks[0], [[[15, 25], NAN], [NAN, [11, 12]]])
    assert_array_equal(cvat.landmarks[0][-1], [NAN, [7, 9]])


def test_tps_keeps_ids_and_scales_and_notes_curves(read):
    data = read("a.tps", samples.TPS)
    assert (data.ids, data.scales, data.skipped, data.boxes) == (["7"], [0.25], ["curve points"], None)


def test_specimens_that_are_not_yet_digitised_have_no_points(read, folder):
    assert np.isnan(read("a.tps", "LM=2\n0 0\n0 0\nID=a.png").landmarks).all()
    (folder / "a.tps").unlink()
    (folder / "b.txt").write_text("<shapes>\n<landmarks.pixel >\n</landmarks.pixel>\n</shapes>")
    read("a.txt", samples.STEREOMORPH)
    assert [len(points) for points in read_annotations(folder).landmarks] == [1, 0]


def test_tps_as_a_list_of_images(read, folder):
    data = read("a.tps", "LM=0\nIMAGE=a.png\nID=1\nLM=0\nIMAGE=gone.png\nSCALE=2\n")
    assert data.landmarks is None and data.missing == [folder / "gone.png"]
    assert (data.ids, data.scales) == (["1", None], [None, 2])


def test_y_stays_up_only_where_the_height_is_unknown(read, folder):
    (folder / "damaged.png").write_bytes(b"no image")
    text = "".join(f"LM=1\n1 2\nIMAGE={name}.png\n" for name in ("a", "gone", "damaged"))
    data = read("a.tps", text)
    assert data.y_up == [False, True, True] and np.array(data.landmarks)[:, 0, 0, 1].tolist() == [46, 2, 2]
    assert read("a.tps", text, y_up=False).landmarks[0][0, 0, 1] == 2


def test_imglab_names_in_any_script(read, folder):
    image = save_image(folder / "крыло.png")
    assert read("a.xml", "<?xml version='1.0' encoding='ISO-8859-1'?>" + dlib("", image.name)).images == [image]


def test_numbered_pts_files_are_objects_of_one_image(folder):
    images = [save_image(folder / name) for name in ("face.png", "wing_1.png")]
    for name in ("face_1", "face_2", "wing_1"):
        (folder / f"{name}.pts").write_text("{\n1 1\n}")
    data = read_annotations(folder)
    assert data.images == images and [len(points) for points in data.landmarks] == [2, 1]


@pytest.mark.parametrize("entry", ["", "data.yaml", "labels"])
def test_ultralytics_layout(folder, entry):
    (folder / "data.yaml").write_text("names:\n  0: no\n  1: 007\n")
    for split, size, line in (("train", (10, 10), "0 .5 .5 1 1"), ("val", (20, 40), "1 0 0 .5 0 .5 .25")):
        save_image(folder / f"images/{split}/1.png", size)
        (folder / "labels" / split).mkdir(parents=True)
        (folder / f"labels/{split}/1.txt").write_text(line)
    background = save_image(folder / "images/val/2.png")
    data = read_annotations(folder / entry)
    assert [boxes.tolist() for boxes in data.boxes] == [[[0, 0, 10, 10]], [[0, 0, 10, 10]], []]
    assert np.concatenate(data.labels).tolist() == ["no", "007"] and data.images[2] == background
    assert len(read_annotations(folder / "labels/val")) == 2


def test_yolo_keypoints(read, folder):
    (folder / "data.yaml").write_text("names: [cat]\nkpt_shape: [2, 3]\n")
    assert_array_equal(read("a.txt", "0 .5 .5 1 1 .25 .5 2 0 0 0").landmarks, [[[[16, 24], NAN]]])


def test_two_sets_in_a_folder_are_not_merged(read, folder):
    for name in ("train.json", "test.json"):
        read(name, coco())
    with pytest.raises(AnnotationError, match=r"several annotation files .*test.json, train.json"):
        read_annotations(folder)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tps", "LM=2\n1 2\n\n3 x\n", "line 4: 'x' is not a number"),
        ("a.tps", "LM=1\n1 2\nLM=2\n1 2\nID=b\n", "line 3: LM=2, but b has 1 points"),
        ("a.tps", "LM=1\n1 2\nID=a\n3 4\n", "line 4: this point is not counted"),
        ("a.tps", "LM3=1\n1 2 3\n", "3-D"),
        ("a.tps", "LM=1\n1 1e999\n", "infinite"),
        ("a.tps", "LM=1\n1 2\nSCALE=big\n", "SCALE= of the specimen at line 1: 'big' is not a number"),
        ("a.tps", b"LM=0\nID=caf\xe9\n", "line 2: the text is not UTF-8"),
        ("a.tps", "\n\n", "no records"),
        ("a.pts", "n_points: 2\n{\n1 1\n}", "n_points is 2, but there are 1"),
        ("a.pts", "n_points: 2\n{\n1 1\n", "cut short"),
        ("b.asf", samples.ASF.replace("a.png", "b.png"), "fractions .* b.png was not found"),
        ("a.txt", "0 .5 .5 .1 .1\n0 30 20 10 10\n", "line 2: the box is in pixels"),
        ("a.txt", "0 .5 .5 .1\n", "line 1: expected 5 values"),
        ("a.txt", "0 .5 .5 .1 .1 .2 .2\n", "need their data.yaml"),
        ("a.json", coco({"bbox": [1, 2, -3, 4]}), "annotation 1: .* negative width"),
        ("a.json", coco({"bbox": [1, 2, 3]}), "annotation 1: .* not four numbers"),
        ("a.json", coco({"image_id": 6}), "no image has the id 6"),
        ("a.json", coco({"category_id": 6}), "no category has the id 6"),
        ("a.json", coco({"keypoints": [1, 2, 2]}, keypoints=["a", "b"]), "not a list of 6 numbers"),
        ("a.json", '{"images": []}', "no records"),
        ("a.json", '{"images": [\n{,', "line 2: not valid JSON"),
        ("a.json", '{"shapes": [{"label": "cat"}]}', "shape 1: 'points' is missing"),
        ("a.xml", voc("<xmin>1</xmin>"), "object 1: .* lacks a coordinate"),
        ("a.xml", "<annotation>\n<size>", "not valid XML.*line 2"),
        ("a.xml", "<annotations><track/></annotations>", "CVAT for images"),
        ("a.xml", "<html/>", "root element"),
        ("a.xlsx", "PK", "save it as CSV"),
    ],
)
def test_errors_name_the_file_the_place_and_the_cause(read, name, content, message):
    with pytest.raises(AnnotationError, match=f"{name}.*{message}"):
        read(name, content)


def test_another_encoding(read):
    assert read("a.tps", b"LM=0\nID=caf\xe9\n", encoding="cp1252").ids == ["café"]


def test_selecting_images(results):
    chosen = results[np.array([True, False, True])]
    assert chosen.ids == ["007", None] and chosen.boxes[1] is results.boxes[2] and len(results[:1]) == 1
