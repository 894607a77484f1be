"""What is written reads back, here and in other programs, and nothing is lost in silence."""

import csv
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastrec.io import (
    WRITE_FORMATS,
    AnnotationError,
    Annotations,
    DataLossWarning,
    Layout,
    Record,
    read_annotations,
    write_annotations,
    write_records,
)

pytestmark = pytest.mark.filterwarnings("error")
EVERYTHING = "boxes labels ignore landmarks ids scales scores probabilities std visibility"
# For each format: a name that it is recognised by, and the columns that it must keep.
KEPT = {
    "coco": ("out.json", EVERYTHING),
    "csv": ("out.csv", EVERYTHING),
    "wide-csv": ("out.csv", EVERYTHING),
    "long-csv": ("out.csv", "labels landmarks ids scales scores probabilities std visibility"),
    "deeplabcut": ("out.csv", "landmarks"),
    "dlib": ("out.xml", "boxes labels ignore landmarks scores"),
    "tps": ("out.tps", "landmarks ids scales"),
    "pts": ("out", "landmarks"),
    "voc": ("out", "boxes labels ignore"),
    "yolo": ("out", "boxes labels"),
}


def assert_same(copy, data, columns):
    assert copy.images == data.images
    for name in columns.split():
        for found, expected in zip(getattr(copy, name), getattr(data, name), strict=True):
            if isinstance(expected, np.ndarray) and name != "labels":
                assert_allclose(found, expected, atol=1e-9, err_msg=name)
            else:
                assert np.array_equal(found, expected), name


@pytest.mark.parametrize("format", WRITE_FORMATS)
def test_round_trip(results, folder, format):
    name, columns = KEPT[format]
    data = results[[0, 2]] if format == "pts" else results
    path = folder / "exports" / name
    path.parent.mkdir()
    if columns == EVERYTHING:
        write_annotations(data, path, format)
    else:
        with pytest.warns(DataLossWarning):
            write_annotations(data, path, format)
    copy = read_annotations(path)
    assert_same(copy, data, columns)
    assert copy.landmark_names == (data.landmark_names if "landmarks" in columns else None)


@pytest.mark.parametrize("format", ["coco", "csv", "long-csv", "deeplabcut", "dlib"])
@pytest.mark.parametrize("names", [["tail", "Nose", "nose", "=eye"], ["x", "y", "min", "max"]])
def test_landmark_names_keep_their_order(results, folder, format, names):
    data = Annotations(results.images, landmarks=[points[:, :4] for points in results.landmarks], landmark_names=names)
    write_annotations(data, folder / KEPT[format][0], format)
    copy = read_annotations(folder / KEPT[format][0])
    assert copy.landmark_names == names
    assert_same(copy, data, "landmarks")


def test_the_warning_names_what_is_left_out(results, folder):
    results.skipped = ["curve points"]
    lost = "boxes, labels, ignored boxes, scores, class probabilities, standard deviations, visibility, curve points"
    with pytest.warns(DataLossWarning, match=f"without: {lost}$"):
        write_annotations(results, folder / "out.tps")


def test_a_format_that_holds_none_of_the_geometry_is_refused(results, folder):
    with pytest.raises(AnnotationError, match="tps holds no boxes"):
        write_annotations(Annotations(results.images, results.boxes), folder / "out.tps")


def test_y_up_without_images_converts_only_between_tps_and_csv(read, folder):
    text = "LM=1\n1 2\nIMAGE=a.png\nLM=1\n3.5 4\nIMAGE=C:\\gone.png\nID=2\nSCALE=0.5\nLM=1\n-1 -1\nID=3\n"
    data = read("in.tps", text.replace("-1 -1", "5 6"))
    write_annotations(data, folder / "out.csv")
    write_annotations(read_annotations(folder / "out.csv"), folder / "out.tps")
    assert (folder / "out.tps").read_text() == text.replace("-1 -1", "5 6")
    for format in ("coco", "dlib", "deeplabcut", "pts"):
        with pytest.raises(AnnotationError, match=r"needs the height of the image C:\\gone.png"):
            write_annotations(data, folder / "refused", format)
    assert sorted(path.name for path in folder.iterdir()) == ["a.png", "in.tps", "out.csv", "out.tps"]


def test_csv_with_y_up(results, folder):
    write_annotations(results, folder / "out.csv", y_up=True)
    first = next(csv.DictReader((folder / "out.csv").read_text("utf-8").splitlines()))
    assert float(first["y_1"]) == pytest.approx(48 - results.landmarks[0][0, 0, 1])
    assert_same(read_annotations(folder / "out.csv"), results, EVERYTHING)


@given(st.text(st.sampled_from("=+-@'\",;\t\n a1|é"), min_size=1).filter(lambda text: text == text.strip()))
@example('=HYPERLINK("x")')
@example("'=1")
def test_text_stays_text(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("text") / "out.csv"
    name = f"{text}.png"
    write_annotations(Annotations([name], [[[-1, 2, 3, 4]]], [[text]], ids=[text], names=[name]), path)
    with open(path, newline="", encoding="utf-8") as file:
        row = next(csv.DictReader(file))
    assert not any(row[title].startswith(tuple("=+-@\t")) for title in ("image", "id", "label")) and row["xmin"] == "-1"
    copy = read_annotations(path, images=path.parent)
    assert (copy.names, copy.ids, copy.labels[0].tolist()) == ([name], [text], [text])


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("out.tps", {"ids": ["a", "b", "c\nLM=0"]}, "line break"),
        ("out.xml", {"labels": [["a", "b"], [], ["\x01"]]}, "control character"),
        ("out.json", {"scores": [[1, 1], [], [1, 1]]}, "different numbers of objects"),
        ("out.csv", {"landmark_names": ["a"]}, "have shape"),
    ],
)
def test_a_failure_leaves_the_old_file_whole(results, folder, name, change, message):
    (folder / name).write_text("old")
    with pytest.raises(AnnotationError, match=f"{name}.*{message}"):
        write_annotations(replace(results, **change), folder / name)
    assert (folder / name).read_text() == "old" and len(list(folder.iterdir())) == 2


def test_a_folder_is_written_whole_or_not_at_all(results, folder):
    with pytest.raises(FileExistsError, match="with files in it"):
        write_annotations(results, folder / "images", "voc")
    with pytest.raises(AnnotationError, match="two images would share"):
        write_annotations(results[[0, 0]], folder / "out", "yolo")
    for name in ("x" * 5000, "\ud800"):
        with pytest.raises(AnnotationError, match="cannot be made"):
            write_annotations(Annotations([name], [[]], names=[name]), folder / "out", "voc")
    assert [path.name for path in folder.iterdir()] == ["images"]


@pytest.mark.parametrize("name", ["out.csv", "out.json", "out.tps"])
def test_records_are_not_kept(folder, name):
    def records():
        for number in range(300):
            yield Record(folder / f"{number}.png", landmarks=np.full((1, 2, 2), 0.5), size=(9, 9), id="x" * 10_000)

    tracemalloc.start()
    write_records(records(), folder / name, Layout(frozenset({"landmarks", "id", "size"}), ("a", "b")))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < (folder / name).stat().st_size / 5 and len(read_annotations(folder / name)) == 300


def test_pycocotools_reads_the_coco_file(results, folder):
    write_annotations(results, folder / "out.json")
    annotations = pytest.importorskip("pycocotools.coco").COCO(folder / "out.json").imgToAnns
    assert annotations[1][0]["bbox"] == [1.5, 2, 28.5, 38.25] and annotations[2][0]["iscrowd"] == 1
    assert annotations[1][1]["keypoints"][12:15] == [0, 0, 0] and annotations[1][1]["num_keypoints"] == 10


def test_dlib_reads_the_xml_file(results, folder):
    dlib = pytest.importorskip("dlib")
    with pytest.warns(DataLossWarning):
        write_annotations(results, folder / "out.xml")
    images = dlib.image_dataset_metadata.load_image_dataset_metadata(str(folder / "out.xml")).images
    box = images[0].boxes[0]
    assert (box.label, box.rect.top(), box.rect.height(), images[1].boxes[0].ignore) == ("cat", 2, 38, True)
    assert_allclose([(point.x, point.y) for _, point in box.parts.items()], results.landmarks[0][0], atol=0.5)
