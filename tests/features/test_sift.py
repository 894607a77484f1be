import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data

from fastrec import dense_sift
from tests.twins import sift as twin

pytestmark = pytest.mark.usefixtures("instruction_set")


@given(st.integers(1, 60), st.integers(1, 60), st.integers(1, 9), st.integers(1, 7), st.booleans(), st.integers(0, 99))
def test_matches_its_twin(height, width, step, bin_size, colour, seed):
    image = np.random.default_rng(seed).integers(0, 256, (height, width, 3)[: 2 + colour], np.uint8)[::-1]
    image.flags.writeable = False
    (positions, descriptors), expected = dense_sift(image, step, bin_size), twin.dense_sift(image, step, bin_size)
    np.testing.assert_array_equal(positions, expected[0])
    np.testing.assert_allclose(descriptors.astype(int), expected[1], atol=1)


def test_agrees_with_textbook_sift():
    """The oracle splits each gradient linearly by its angle, as Lowe does, and pools with SciPy."""
    image = data.camera()[100:200, 200:300].astype(float)
    dy, dx = np.gradient(image)
    distance = np.abs((np.arctan2(dy, dx)[..., None] * 4 / np.pi - np.arange(8) + 4) % 8 - 4)
    bins = np.hypot(dx, dy)[..., None] * np.maximum(1 - distance, 0)
    assert (np.abs(twin.split_between_bins(dx, dy, 2 * np.pi) - bins) <= 0.055 * np.hypot(dx, dy)[..., None]).all()
    tent = np.array([1, 2, 3, 4, 3, 2, 1])
    cells = ndimage.correlate(bins, np.outer(tent, tent)[..., None])
    window = np.exp(-((np.arange(4) - 1.5) ** 2) / 8)
    for (x, y), descriptor in zip(*dense_sift(image), strict=True):
        if min(x, y) > 10 and max(x, y) < 88:
            wanted = (cells[int(y) - 6 :: 4, int(x) - 6 :: 4][:4, :4] * np.outer(window, window)[..., None]).ravel()
            wanted = np.minimum(wanted / np.linalg.norm(wanted), 0.2)
            assert descriptor @ wanted / np.linalg.norm(descriptor) / np.linalg.norm(wanted) > 0.998


@pytest.mark.parametrize(
    "convert",
    [lambda a: a / 255, lambda a: a.astype(np.uint16) * 16, lambda a: a.astype(np.int32) - 500, lambda a: a * 1e12],
)
def test_range_does_not_matter(convert):
    image = data.coins()[:80, :90]
    np.testing.assert_allclose(dense_sift(convert(image))[1].astype(int), dense_sift(image)[1], atol=1)


def test_chunks_and_threads_change_nothing():
    image = data.camera()[:, :60]
    np.testing.assert_array_equal(dense_sift(image, n_jobs=1)[1], dense_sift(image, n_jobs=2)[1])
    np.testing.assert_allclose(dense_sift(image)[1].astype(int), twin.dense_sift(image)[1], atol=1)


def test_empty_and_flat_images():
    assert dense_sift(np.zeros((0, 50)))[1].shape == dense_sift(np.zeros((12, 50)))[1].shape == (0, 128)
    descriptors = dense_sift(np.full((20, 20), 7))[1]
    assert descriptors.shape == (4, 128)
    assert not descriptors.any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.full((20, 20), np.nan),), "not finite"),
        ((np.zeros((20, 20)), 0), "step"),
        ((np.zeros((20, 20)), 4, 2.5), "bin_size"),
        ((np.zeros(20),), "shape"),
        ((np.broadcast_to(np.uint8(0), (20000, 20000)), 1), "limit"),
        ((np.broadcast_to(np.uint8(0), (40000, 40000)),), "limit"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        dense_sift(*arguments)


def test_imports_nothing_heavy():
    code = (
        "import sys, numpy, fastrec; fastrec.dense_sift(numpy.eye(30)); print({'sklearn', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
