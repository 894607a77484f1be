import csv
import os
import re
import shutil
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fastrec
from fastrec import io
from fastrec.cli import main
from fastrec.cli.results import certainty
from tests.cli import trained


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.images = set(), [], []
        self.source = Path(path).read_text("utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]
        self.images += [value for name, value in attributes if name == "alt"]


@pytest.mark.parametrize("output", ["out.csv", "out.json"])
def test_results_are_the_librarys(run, output):
    Image.new("RGB", (200, 150)).save("new/blank.png")
    assert run("predict recognizer.fastrec new -o", output).status == 0
    data = io.read_annotations(output)
    assert [path.name for path in data.images] == [*(f"{index}.png" for index in range(6)), "blank.png"]
    assert len(data.boxes[6]) == 0 and not Path(f"{output}.partial").exists()
    for image, record in zip(trained.new_scenes().images, data.records(), strict=False):
        found = fastrec.load("recognizer.fastrec").recognize(image)
        assert record.labels.tolist() == found.labels.tolist()
        for name in ("boxes", "scores", "probabilities"):
            np.testing.assert_allclose(getattr(record, name), getattr(found, name), atol=2e-3)
        for row, match in enumerate(found.matches):
            np.testing.assert_allclose(record.landmarks[row], match.points, atol=1e-3)
            np.testing.assert_allclose(record.std[row], match.std, atol=1e-3)
            np.testing.assert_allclose(record.visibility[row], match.visibility, atol=1e-3)


def test_a_tps_list_keeps_its_order_ids_and_scales(run):
    Path("list.tps").write_text("".join(f"LM=0\nIMAGE=new/{i}.png\nID=wing {i}\nSCALE=0.0{i}\n" for i in (3, 1, 5)))
    assert run("predict landmarks.fastrec list.tps -o out.tps").status == 0
    data = io.read_annotations("out.tps")
    assert data.ids == ["wing 3", "wing 1", "wing 5"] and data.scales == [0.03, 0.01, 0.05]
    expected = trained.recognizer().matcher_.match(trained.new_scenes().images[1]).points
    np.testing.assert_allclose(data.landmarks[1][0], expected, atol=1e-3)


def test_folders_are_read_in_natural_order_and_each_image_once(run):
    os.makedirs("new/more")
    for name in ("10.PNG", "more/0.png", "._0.png", "notes.txt"):
        shutil.copy("new/0.png", f"new/{name}")
    assert run("predict detector.fastrec new/4.png new -o out.json --draw new/drawn").status == 0
    assert run("predict detector.fastrec new/4.png new -o out.json --draw new/drawn --overwrite").status == 0
    names = ["4.png", "0.png", "1.png", "2.png", "3.png", "5.png", "10.PNG", "more/0.png"]
    assert [path.resolve() for path in io.read_annotations("out.json").images] == [
        Path("new", n).resolve() for n in names
    ]
    assert set(Path("new/drawn").rglob("*.jpg")) == {Path("new/drawn", f"{name}.jpg") for name in names}


def test_a_drawing_never_replaces_an_image(run):
    Image.open("new/0.png").save("new/photo.jpg")
    before = Path("new/photo.jpg").read_bytes()
    assert run("predict detector.fastrec new -o out.csv --draw new --overwrite").refused("photo.jpg")
    assert Path("new/photo.jpg").read_bytes() == before


def test_a_report_changes_no_result(run):
    run("predict detector.fastrec new -o plain.csv")
    run("predict detector.fastrec new -o reviewed.csv --report review.html")
    assert Path("plain.csv").read_text() == Path("reviewed.csv").read_text()


def test_the_review_starts_with_the_least_certain_and_loads_nothing(run):
    Image.new("RGB", (200, 150), "grey").save("new/blank.png")
    assert run("predict landmarks.fastrec new -o out.csv --report review.html --thumbnails 4").status == 0
    page = Page("review.html")
    assert len(page.images) == 4 and page.images[0] == "blank.png"
    shown = [float(value) for value in re.findall(r"certainty ([\d.]+)", page.source)]
    assert len(shown) == 4 and shown == sorted(shown)
    assert page.source.index("<svg") < page.source.index("<img")
    assert all(link.startswith("data:") for link in page.links)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows forbids these names")
def test_names_and_labels_stay_text(run):
    name, label = '=1+1"><img src=x onerror=alert(1)>翅.png', "=<script>alert(1)</script>"
    shutil.copy("new/0.png", name)
    model = fastrec.load("detector.fastrec")
    model.classes_ = np.array([label + "x" * index for index in range(len(model.classes_))])
    model.save("odd.fastrec")
    assert run("predict odd.fastrec -o out.csv --report review.html --draw drawn", name).status == 0
    assert run("evaluate odd.fastrec out.csv --report report.html").status == 0
    for page in map(Page, ("review.html", "report.html")):
        assert page.images == [name] and "script" not in page.tags and "&lt;script&gt;" in page.source
    with open("out.csv", encoding="utf-8-sig") as file:
        assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row)


def test_certainty_falls_with_each_kind_of_doubt():
    def match(variance=1.0, visibility=1.0, score=1.0):
        points = np.array([[0.0, 0], [100, 50]])
        covariances = np.tile(variance * np.eye(2), (2, 1, 1))
        return fastrec.Match(points, covariances, np.full(2, visibility), score, points[None], np.ones(1))

    def found(*scores, **more):
        return fastrec.Detections([[0, 0, 9, 9]] * len(scores), scores, **more)

    for worse in (match(variance=9), match(visibility=0.5), match(score=0.5)):
        assert certainty(worse, 0.5) < certainty(match(), 0.5)
    for worse in (
        found(0.6),
        found(0.99, 0.4),
        found(0.99, probabilities=[[0.6, 0.4]]),
        found(0.99, matches=[match()]),
    ):
        assert certainty(worse, 0.5) < certainty(found(0.99), 0.5)


def test_the_demo_runs_without_matplotlib_and_keeps_an_old_picture(tmp_path, monkeypatch, capsys):
    for name in [name for name in sys.modules if name.startswith(("matplotlib.", "fastrec.plot.axes"))] + [
        "matplotlib"
    ]:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.setattr("fastrec.cli.demo.N_TRAINING", 8)
    monkeypatch.setattr("fastrec.cli.demo.N_TEST", 4)
    monkeypatch.chdir(tmp_path)
    Path("fastrec-demo.png").write_text("mine")
    assert main(["demo"]) == 0
    printed = capsys.readouterr().out
    assert "synthetic" in printed and float(re.search(r"average precision +([\d.]+)%", printed)[1]) > 70
    assert Path("fastrec-demo.png").read_text() == "mine"
    with Image.open("fastrec-demo-2.png") as picture:
        assert picture.width > 1200
