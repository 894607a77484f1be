import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastrec import hough_accumulate
from tests.primitives.layouts import layouts
from tests.twins import hough as twin

types = st.sampled_from(["f8", "f4", "f2", "i8", "i4", "u1"])


@settings(max_examples=150)
@given(st.lists(st.integers(1, 7), min_size=1, max_size=5), st.integers(0, 400), types, types, layouts, layouts)
def test_matches_its_twin(instruction_set, shape, n, kind, weight_kind, layout, weight_layout):
    rng = np.random.default_rng(n)
    coordinates = rng.uniform(0 if kind == "u1" else -1.5, np.add(shape, 1), (n, len(shape))).astype(kind)
    weights = rng.uniform(0, 9, n).astype(weight_kind)
    found = hough_accumulate(layout(coordinates), weight_layout(weights), shape)
    assert_array_equal(found, twin.hough_accumulate(coordinates, weights, shape))


def test_matches_histogramdd_at_any_n_jobs(instruction_set):
    rng = np.random.default_rng(0)
    coordinates, weights = rng.uniform(-2, 14, (600_001, 3)), rng.normal(size=600_001)
    found = hough_accumulate(coordinates, weights, (5, 13, 7))
    expected, _ = np.histogramdd(coordinates, (5, 13, 7), [(0, 5), (0, 13), (0, 7)], weights=weights)
    assert_allclose(found, expected, atol=1e-10)
    assert_array_equal(hough_accumulate(coordinates, weights, (5, 13, 7), n_jobs=2), found)


def test_edges_and_wild_coordinates(instruction_set):
    outside = [-1e-300, 3, np.nan, np.inf, -np.inf, 1e300, 2.0**32, -(2.0**32)]
    assert hough_accumulate([-0.0, 0, 1, np.nextafter(3, 0), *outside], None, 3).tolist() == [2, 1, 1]
    assert hough_accumulate([[2**32, 0], [-(2**63), 1], [1, 1]], -2, (2, 2)).tolist() == [[0, 0], [0, -2]]


@given(st.integers(1, 40), st.data(), st.sampled_from([np.nan, np.inf, -np.inf]), layouts, layouts)
def test_a_weight_that_is_not_finite_is_found_anywhere(instruction_set, n, data, wild, layout, weight_layout):
    coordinates, weights, index = layout(np.zeros((n, 2))), np.ones(n), data.draw(st.integers(0, n - 1))
    weights[index] = wild
    with pytest.raises(ValueError, match=rf"weights\[{index}\] is {wild}"):
        hough_accumulate(coordinates, weight_layout(weights), (2, 2))
    with pytest.raises(ValueError, match="weights must be finite"):
        hough_accumulate(coordinates, wild, (2, 2))


def test_nothing_to_count():
    assert hough_accumulate([], [], (1, 2)).tolist() == [[0, 0]]
    assert hough_accumulate([[0, 0]], [1], (0, 2)).shape == (0, 2)


@pytest.mark.parametrize(
    ("coordinates", "weights", "shape", "message"),
    [
        ([[0, 0]], [1], (3,), r"coordinates must have shape \(n, 1\)"),
        ([[0, 0]], [1, 2], (3, 3), r"weights must have shape \(1,\)"),
        ([0, 1], [1, np.nan], 3, r"weights\[1\] is nan"),
        ([0, 1], [np.inf, 1], 3, r"weights\[0\] is inf"),
        (["a"], [1], 3, "real numbers"),
        ([0], [1], 2.5, "whole numbers"),
        ([0], [1], -1, "negative"),
        ([0], [1], (), "sides"),
        ([[0, 0]], [1], (2**32, 2**32), "over the limit"),
    ],
)
def test_bad_input(instruction_set, coordinates, weights, shape, message):
    with pytest.raises((ValueError, TypeError), match=message):
        hough_accumulate(coordinates, weights, shape)


def test_plain_functions_import_nothing_heavy():
    code = """
import sys, fastrec, fastrec.primitives.modes
fastrec.hough_accumulate([0], [1], 1), fastrec.smc.resample([1])
assert not {"sklearn", "numba", "scipy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
