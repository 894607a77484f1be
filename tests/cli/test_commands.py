"""train, evaluate, convert and info, and what all commands share."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fastrec
from fastrec import io, metrics
from fastrec.cli.terminal import Pixels, Section, Share, show
from tests.cli import trained


def upside_down(path):
    data = io.read_annotations("old.json")
    flipped = [shapes * (1, -1) + (0, 149) for shapes in data.landmarks]
    io.write_annotations(io.Annotations(data.images, landmarks=flipped), path)


def test_train_landmarks_ends_with_its_accuracy_and_the_mislabelled_image(run):
    data = io.read_annotations("old.json")
    data.landmarks[5] = data.landmarks[5][:, ::-1]
    data.landmarks[0] = data.landmarks[0][:0]  # not labelled yet, which must not shift the others' names
    io.write_annotations(io.Annotations(data.images, landmarks=data.landmarks), "old.tps")
    facts = run("train landmarks old.tps -o model --json").facts
    assert facts["images"] == trained.N_TRAINING - 1
    assert facts["cross_validated"]["median_error"] < 3
    assert "5.png" in facts["possibly_mislabelled"]
    assert isinstance(fastrec.load("model"), fastrec.LandmarkMatcher)


def test_train_detector_passes_its_settings_on(run):
    outcome = run("train detector new.json -o model --no-mirror --seed 4 --min-size 30")
    assert outcome.status == 0 and "average precision" in outcome.out
    facts = run("info model --json").facts
    assert facts["classes"] == sorted(set(np.concatenate(trained.new_scenes().labels)))
    assert facts["settings"].items() >= {"mirror": False, "random_state": 4, "min_size": 30}.items()


@pytest.mark.parametrize("name", ["flipped.csv", "flipped.tps", "flipped.json"])
@pytest.mark.parametrize("command", ["train landmarks {} -o model", "evaluate landmarks.fastrec {}"])
def test_flipped_points_are_refused(run, name, command):
    upside_down(name)
    outcome = run(command.format(name))
    assert outcome.status == 1 and "upside down" in outcome.err and "--y-up" in outcome.err
    assert not Path("model").exists()


def test_a_stated_direction_is_obeyed_but_a_wrong_one_is_pointed_out(run):
    upside_down("flipped.json")
    right, wrong = (run("evaluate landmarks.fastrec flipped.json --json", flag) for flag in ("--y-up", "--y-down"))
    assert right.err == "" and right.facts["mean_error"] < 3
    assert "upside down" in wrong.err and wrong.facts["mean_error"] > 10


def test_evaluate_gives_the_librarys_scores(run):
    model, scenes = fastrec.load("recognizer.fastrec"), trained.new_scenes()
    truth = [
        fastrec.Detections(boxes, labels=labels) for boxes, labels in zip(scenes.boxes, scenes.labels, strict=True)
    ]
    found = [model.recognize(image, min_score=0.01) for image in scenes.images]
    facts = run("evaluate recognizer.fastrec new.json --json").facts
    assert facts["average_precision"] == pytest.approx(metrics.average_precision(truth, found))
    assert facts["recall"] > 0.6 and facts["class_accuracy"] > 0.6 and facts["mean_error"] < 5
    facts = run("evaluate landmarks.fastrec new.json --json").facts
    assert facts["mean_error"] == pytest.approx(-model.matcher_.score(scenes.images, scenes.landmarks))


def test_evaluate_counts_missed_and_false_objects_but_not_ignored_ones(run):
    data = io.read_annotations("new.json")
    before = run("evaluate recognizer.fastrec new.json --json").facts
    moved = replace(data, boxes=[data.boxes[0] + 500, *data.boxes[1:]])
    io.write_annotations(moved, "moved.json")
    io.write_annotations(replace(moved, ignore=[data.boxes[0], *[np.empty((0, 4))] * 5]), "ignored.json")
    for name, false in (("moved.json", 1), ("ignored.json", 0)):
        after = run("evaluate recognizer.fastrec --json", name).facts
        assert (after["missed"] - before["missed"], after["false"] - before["false"]) == (1, false)


def test_evaluate_takes_boxes_without_labels(run):
    data = io.read_annotations("new.json")
    io.write_annotations(io.Annotations(data.images, data.boxes), "plain.xml")
    facts = run("evaluate recognizer.fastrec plain.xml --json --report report.html").facts
    assert facts["recall"] > 0.6 and facts["class_accuracy"] is None


def test_evaluate_pairs_landmarks_by_name(run):
    data = io.read_annotations("new.json")
    turned = [shapes[:, ::-1] for shapes in data.landmarks]
    io.write_annotations(replace(data, landmarks=turned, landmark_names=data.landmark_names[::-1]), "turned.json")
    first, second = (run("evaluate landmarks.fastrec --json", name).facts for name in ("new.json", "turned.json"))
    assert first["mean_error"] == second["mean_error"]


def test_evaluate_refuses_other_classes_and_other_landmarks(run):
    data = io.read_annotations("new.json")
    io.write_annotations(io.Annotations(data.images, data.boxes, [np.array(["cat"])] * 6), "cats.json")
    io.write_annotations(io.Annotations(data.images, landmarks=[s[:, :5] for s in data.landmarks]), "five.tps")
    assert run("evaluate recognizer.fastrec cats.json").refused("does not know", "cat")
    assert run("evaluate landmarks.fastrec five.tps").refused("five.tps has 5")


def test_convert_keeps_the_boxes_and_says_what_it_left_out(run):
    outcome = run("convert new.json labels --format yolo")
    assert outcome.status == 0 and outcome.err.startswith("warning:") and "landmarks" in outcome.err
    boxes = io.read_annotations("labels", images="new").boxes
    np.testing.assert_allclose(boxes, trained.new_scenes().boxes, atol=0.01)


def test_info_counts_what_a_file_holds(run):
    os.remove("old/12.png")
    facts = run("info old.json --json").facts
    assert (facts["format"], facts["images"], facts["objects"], facts["missing_images"]) == ("coco", 14, 14, 1)
    assert run("train detector old.json -o model").refused("12.png", "--images")


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("train detector old.json -o kept", "kept"),
        ("predict detector.fastrec new -o kept.csv", "kept.csv"),
        ("predict detector.fastrec new -o kept.csv --resume", "kept.csv"),
        ("predict detector.fastrec new -o out.csv --report kept.html", "kept.html"),
        ("predict detector.fastrec new -o out.csv --draw old", "old/3.png.jpg"),
        ("predict detector.fastrec new -o out.csv --resume", "out.csv.partial"),
        ("predict detector.fastrec new -o out.csv", "out.csv.partial"),
        ("evaluate detector.fastrec new.json --report kept.html", "kept.html"),
        ("convert new.json kept.csv", "kept.csv"),
        ("demo -o kept.png", "kept.png"),
    ],
)
def test_an_existing_file_is_kept(run, command, kept):
    Path(kept).write_text("mine")
    before = set(Path().rglob("*"))
    assert run(command).refused(kept)
    assert Path(kept).read_text() == "mine" and set(Path().rglob("*")) == before


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("train", "Missing argument"),
        ("train classifier old.json -o model", "classifier"),
        ("train landmarks old.json -o model --min-size 9", "--min-size"),
        ("train detector nowhere.json -o model", "nowhere.json"),
        ("train detector old.json -o nowhere/model", "folder does not exist"),
        ("train detector old.json -o old.json --overwrite", "both"),
        ("predict new.json new -o out.csv", "not a fastrec model"),
        ("predict detector.fastrec new -o out.tps", "holds no boxes"),
        ("predict detector.fastrec new -o out.xlsx", ".csv"),
        ("predict detector.fastrec nowhere -o out.csv", "nowhere"),
        ("predict detector.fastrec new -o out.csv --jobs 0", "--jobs"),
        ("predict detector.fastrec new -o out.csv --min-score 2", "--min-score"),
        ("predict detector.fastrec new -o out.csv --report out.csv", "both"),
        ("predict detector.fastrec new.json -o new.json --overwrite", "both"),
        ("info new/0.png", "0.png"),
    ],
)
def test_an_error_is_one_line_and_leaves_nothing(run, command, words):
    before = set(Path().rglob("*"))
    assert run(command).refused("error:", words)
    assert set(Path().rglob("*")) == before


def test_facts_are_plain_text_or_strict_json(capsys):
    facts = {"a_section": Section(a_share=Share(0.5), error=Pixels("nan")), "files": {"a_\x1b[2J": "[red]"}, "no": None}
    show(facts, as_json=False)
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines == ["a section", "a share 50.0%", "error not measured", "files", r"a_\x1b[2J [red]"]
    show(facts, as_json=True)
    assert '"error": null' in capsys.readouterr().out


def test_help_imports_no_numerical_library():
    code = "import sys; from fastrec.cli import main; main(['predict', '-h']); sys.exit('scipy' in sys.modules)"
    assert "--resume" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
