import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from fastrec.primitives.modes import MAX_UNPOOLED, find_modes
from tests.primitives.layouts import layouts
from tests.twins import mean_shift as twin

pytestmark = pytest.mark.usefixtures("instruction_set")
BANDWIDTH = np.array([4, 3, 0.15])
CENTRES = np.array([[0, 0, 0], [40, 0, 0], [0, 0, 1.5], [300, 200, 2]])


def widths_at(points):
    return BANDWIDTH * np.exp(points[:, 2:] * [1, 1, 0])


def scatter(n):
    rng = np.random.default_rng(n)
    owners = np.arange(n) % len(CENTRES)
    points = CENTRES[owners] + rng.uniform(-1, 1, (n, 3)) * widths_at(CENTRES[owners])
    return points, rng.uniform(1, 2, n) * (owners + 1), owners


@pytest.mark.parametrize("normalise", [False, True])
@pytest.mark.parametrize(("n", "tolerance"), [(1, 1e-9), (30, 0.01), (301, 0.01), (5000, 0.04)])
def test_matches_its_twin(n, tolerance, normalise):
    points, weights, owners = scatter(n)
    modes, density, labels = find_modes(points, weights, BANDWIDTH, normalise=normalise)
    masses = weights * np.exp(-2 * points[:, 2] * normalise)
    expected, expected_density = twin.modes(points[:30], points, masses, widths_at, True)
    assert abs((modes - expected) / widths_at(expected)).max() < tolerance
    assert_allclose(density, expected_density, rtol=tolerance)
    assert_array_equal(labels, labels[owners])


def test_a_far_outlier_costs_no_precision():
    points, weights, _ = scatter(20)
    modes = find_modes([*points, [1e15, 0, 0]], [*weights, 1e-9], BANDWIDTH)[0]
    assert_allclose(modes[:-1], find_modes(points, weights, BANDWIDTH)[0], atol=1e-9)


@given(arrays(float, st.tuples(st.integers(0, 80), st.just(4)), elements=st.floats(0, 50)), layouts)
def test_every_point_gets_a_mode_and_every_mode_a_point(table, layout):
    modes, density, labels = find_modes(layout(table[:, :3]), layout(table[:, 3]), BANDWIDTH)
    assert np.isfinite(modes).all() and (np.diff(density) <= 0).all()
    assert len(labels) == len(table) and set(labels) == set(range(len(modes)))


@pytest.mark.parametrize("n", [5, MAX_UNPOOLED + 1])
@pytest.mark.parametrize(
    ("column", "value"), [(0, np.nan), (1, np.inf), (0, 1e300), (2, 1e3), (3, -1), (3, np.nan), (3, np.inf), (4, 0)]
)
def test_bad_values(n, column, value):
    table = np.ones((n, 7))
    table[-1, column] = value
    with pytest.raises(ValueError, match="finite"):
        find_modes(table[:, :3], table[:, 3], table[-1, 4:])


def test_bad_shapes():
    with pytest.raises(ValueError, match="shapes"):
        find_modes(np.ones((3, 3)), np.ones(2), BANDWIDTH)
