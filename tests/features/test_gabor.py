import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data, filters

from fastrec import GaborBank, gabor
from tests.twins import gabor as twin


def noise(*shape):
    return np.random.default_rng(0).random(shape)


def assert_within_a_thousandth_of_each_peak(found, expected):
    errors, peaks = (np.abs(values).max(axis=(1, 2)) for values in (found - expected, expected))
    assert (errors <= 1e-3 * peaks).all()


@pytest.mark.parametrize("bank", [GaborBank(), GaborBank((2, 3, 6, 11.3), 5), GaborBank((7, 9), 4, sigma=(9, 1))])
def test_bank_matches_its_twin_on_a_photograph(instruction_set, bank):
    image = data.camera()[100:251, 200:333]
    found = bank.transform(image)
    assert found.dtype == np.complex64
    assert_within_a_thousandth_of_each_peak(found, twin.transform(image, bank.kernels))


def test_bank_matches_scipy(instruction_set):
    image, bank = noise(40, 45), GaborBank((4, 8), 3)
    expected = np.array([ndimage.convolve(image, kernel, mode="reflect") for kernel in bank.kernels])
    assert_within_a_thousandth_of_each_peak(bank.transform(image), expected)


def test_tiles_join_and_threads_change_nothing(instruction_set):
    image = noise(1030, 1031)  # large enough to be written past the cache, in rows that are mostly unaligned
    found = GaborBank((8,), 2, n_jobs=2).transform(image)
    assert np.array_equal(found, GaborBank((8,), 2, n_jobs=1).transform(image))
    assert_within_a_thousandth_of_each_peak(found, twin.transform(image, GaborBank((8,), 2).kernels))


@given(
    st.integers(1, 70), st.integers(1, 70), st.floats(2, 20), st.integers(1, 5),
    st.sampled_from(["u1", "u2", "i8", "f4", "f8"]), st.sampled_from([1, -1, 2]),
)  # fmt: skip
def test_any_size_type_and_strides(instruction_set, height, width, wavelength, n_orientations, dtype, stride):
    image = (255 * noise(height, width)).astype(dtype)[::stride, ::stride]
    image.flags.writeable = False
    bank = GaborBank((wavelength,), n_orientations)
    assert np.abs(bank.transform(image) - twin.transform(image, bank.kernels)).max() < 0.02


def test_kernels_are_odd_zero_mean_and_ordered_by_orientation():
    bank = GaborBank((8, 16), 4)
    assert all(len(kernel) % 2 == 1 and abs(kernel.sum()) < 1e-12 for kernel in bank.kernels)
    y, x = np.indices((101, 101))
    stripes = np.cos(2 * np.pi * (x + y) / np.sqrt(2) / 16)
    assert np.abs(bank.transform(stripes)[:, 50, 50]).argmax() == 4 + 1


def test_jets_agree_with_the_transform_and_follow_the_phase_between_pixels():
    image, bank = noise(30, 40), GaborBank((8,), 2)
    np.testing.assert_allclose(
        bank.jets(image, [[0, 29], [7, 3]]), bank.transform(image)[:, [29, 3], [0, 7]].T, atol=1e-4
    )
    stripes = np.tile(np.cos(2 * np.pi * np.arange(80) / 8), (40, 1))
    np.testing.assert_allclose(bank.jets(stripes, [[40.3, 20.6]])[0, 0], np.exp(2j * np.pi * 0.3 / 8) / 2, atol=1e-3)


def test_empty_and_huge(instruction_set):
    assert GaborBank().transform(np.zeros((0, 5))).shape == (18, 0, 5)
    assert GaborBank().jets(noise(5, 5), []).shape == (0, 18)
    assert gabor(np.zeros((3, 0)), 0.2)[0].shape == gabor(np.zeros((3, 0)), 0.2, sigma_x=1)[0].shape == (3, 0)
    assert np.isfinite(GaborBank().transform(1e15 * noise(9, 9))).all()


@pytest.mark.parametrize("mode", ["reflect", "constant", "nearest", "mirror", "wrap"])
@pytest.mark.parametrize(
    "arguments",
    [{}, {"theta": 2.2, "offset": 1, "bandwidth": 1.5}, {"theta": -0.7, "sigma_x": 2, "sigma_y": 4}, {"n_stds": 1}],
)
def test_gabor_matches_scikit_image(instruction_set, mode, arguments):
    image = noise(31, 37)
    found, expected = (function(image, 0.2, mode=mode, cval=2, **arguments) for function in (gabor, filters.gabor))
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(("given_type", "returned"), [("u1", "f8"), ("f4", "f4"), ("f8", "f8")])
def test_gabor_answers_in_floats(given_type, returned):
    image = (255 * noise(20, 20)).astype(given_type)
    found = gabor(image, 0.3)
    assert found[0].dtype == found[1].dtype == returned
    np.testing.assert_allclose(found, filters.gabor(image.astype(float), 0.3), atol=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GaborBank((1,)), "at least 2"),
        (lambda: GaborBank((), 6), "filters"),
        (lambda: GaborBank((8,), 0), "filters"),
        (lambda: GaborBank((1e6,)), "limit"),
        (lambda: GaborBank((8, 16), sigma=(1, 2, 3)), "one for each"),
        (lambda: GaborBank().transform(np.full((4, 4), np.nan)), "not finite"),
        (lambda: GaborBank().transform(np.broadcast_to(np.uint8(0), (30_000, 30_000))), "limit"),
        (lambda: GaborBank().jets(noise(4, 4), [[np.nan, 1]]), "finite"),
        (lambda: GaborBank().jets(noise(4, 4), [[1, 2, 3]]), r"\(n, 2\)"),
        (lambda: gabor(noise(4, 4), 0), "frequency"),
        (lambda: gabor(noise(4, 4), 1e-6), "limit"),
        (lambda: gabor(noise(4, 4), 0.1, theta=np.inf), "finite"),
        (lambda: gabor(noise(4, 4), 0.1, mode="edge"), "mode"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_nothing_heavy_is_imported():
    code = "import sys, numpy, fastrec; fastrec.gabor(numpy.eye(9), 0.2); print({'scipy', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
