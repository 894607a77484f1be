import json
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
from sklearn.exceptions import NotFittedError

import fastrec
from fastrec.core.limits import MAX_MODEL_BYTES
from fastrec.core.model_file import checksum


@pytest.fixture
def path(tmp_path):
    features = np.random.default_rng(0).normal(size=(20, 3))
    fastrec.BayesClassifier().fit(features, np.arange(20) % 2).save(tmp_path / "model.fastrec")
    return tmp_path / "model.fastrec"


def rewrite(path, **changes):
    with safetensors.safe_open(path, "numpy") as file:
        metadata = {**file.metadata(), **changes}
    arrays = safetensors.numpy.load_file(path)
    path.write_bytes(safetensors.numpy.save(arrays, {**metadata, "sha256": checksum(metadata["model"], arrays)}))


@pytest.mark.parametrize("keep", [0, 4, 30, -200, -1])
def test_cut_short(path, keep):
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(fastrec.ModelFileError, match=r"model\.fastrec is damaged"):
        fastrec.load(path)


def test_one_flipped_bit(path):
    content = bytearray(path.read_bytes())
    content[-8] ^= 1
    path.write_bytes(content)
    with pytest.raises(fastrec.ModelFileError, match="checksum"):
        fastrec.load(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": "2"}, "from a newer fastrec"),
        ({"format": "pt"}, "not a fastrec model"),
        ({"model": json.dumps({"$estimator": "show_config", "parameters": {}})}, "unknown kind"),
        ({"model": json.dumps({"$estimator": "BayesClassifier", "parameters": {}})}, "no fitted estimator"),
        ({"model": json.dumps({"reject_cost": 10**400})}, "too large"),
        ({"model": "[" * 100_000}, "damaged"),
    ],
)
def test_other_contents(path, changes, message):
    rewrite(path, **changes)
    with pytest.raises(fastrec.ModelFileError, match=message):
        fastrec.load(path)


def test_too_large(path):
    with open(path, "r+b") as file:
        file.truncate(MAX_MODEL_BYTES + 1)
    with pytest.raises(fastrec.ModelFileError, match="over the limit"):
        fastrec.load(path)


@pytest.mark.parametrize("mishap", ["os._exit(9)", "1 / 0"])
def test_a_failed_or_killed_save_leaves_the_old_file(path, mishap):
    before = path.read_bytes()
    code = f"""
import os, sys, fastrec
model = fastrec.load(sys.argv[1]).set_params(reject_cost=0.1)
os.fsync = lambda descriptor: {mishap}
model.save(sys.argv[1])
"""
    finished = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)
    assert finished.returncode == 9 or "ZeroDivisionError" in finished.stderr
    assert path.read_bytes() == before
    assert finished.returncode == 9 or list(path.parent.iterdir()) == [path]


def test_an_unfitted_model_is_not_saved(tmp_path):
    with pytest.raises(NotFittedError):
        fastrec.HoughForestDetector().save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
