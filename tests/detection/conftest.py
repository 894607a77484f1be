import pytest

from fastrec import HoughForestDetector
from fastrec.datasets import make_scenes


@pytest.fixture(scope="session")
def training():
    return make_scenes(24, n_kinds=2, random_state=0)


@pytest.fixture(scope="session")
def unseen():
    return make_scenes(16, n_kinds=2, random_state=1)


@pytest.fixture(scope="session")
def detector(training):
    return HoughForestDetector(n_jobs=2, rotation=15).fit(training.images, training.boxes, training.labels)


@pytest.fixture
def quick(monkeypatch):
    """Training on fewer samples, for tests of behaviour on easy objects."""
    monkeypatch.setattr("fastrec.detection.forest.PATCHES_PER_TREE", 4000)
    monkeypatch.setattr("fastrec.detection.samples.OBJECT_PATCHES", 60_000)
    monkeypatch.setattr("fastrec.detection.samples.BACKGROUND_PATCHES", 100_000)
    monkeypatch.setattr("fastrec.detection.ridge.CENTRES", 50)
    for name in ("TIGHT", "LOOSE", "PROPOSED", "RANDOM", "TOPPLED"):
        monkeypatch.setattr(f"fastrec.detection.windows.{name}", 1000)
