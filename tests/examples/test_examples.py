import re
import runpy
from pathlib import Path

import matplotlib
import pytest
from PIL import Image

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs an example in an empty folder, checks that it drew a picture, and gives what it printed."""

    def run_example(name):
        matplotlib.use("agg")
        monkeypatch.chdir(tmp_path)
        runpy.run_path(str(EXAMPLES / f"{name}.py"))
        with Image.open(f"{name}.png") as picture:
            assert picture.entropy() > 1
        return capsys.readouterr().out

    return run_example


def test_digits_with_costs(run):
    likeliest, careful = map(float, re.findall(r"([\d.]+) a digit", run("digits_with_costs")))
    assert careful < 0.7 * likeliest


def test_count_coins(run):
    assert run("count_coins").startswith("24 coins")


def test_scene_to_class(run):
    printed = run("scene_to_class")
    assert float(re.search(r"scenes: ([\d.]+)%", printed)[1]) > 85
    assert printed.count("wingspan") >= 3
