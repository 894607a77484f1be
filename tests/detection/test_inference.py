"""With unary = log(height / cost) and a gain weight of 1, the merit is log(gain / cost): the plain objective."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastrec.detection.hypotheses import SUPPORT_SIDE as SIDE
from fastrec.detection.hypotheses import Hypotheses
from fastrec.detection.inference import select
from tests.twins import greedy as twin

pytestmark = pytest.mark.usefixtures("instruction_set")


def infer(corners, support, cost, share_voters=True, box_side=SIDE):
    """Hypotheses whose windows have their corners on a common grid of voters."""
    corners, support, n = np.array(corners, float), np.array(support, np.float32), len(corners)
    heights, zeros = support.sum(axis=(1, 2), dtype=float), np.zeros(n)
    boxes, windows = np.hstack([corners, corners + box_side]), np.hstack([corners, corners + SIDE])
    hypotheses = Hypotheses(
        boxes, zeros.astype(int), zeros > 0, heights, windows, support, np.zeros((n, 3)), zeros, zeros
    )
    return select(hypotheses, np.log(heights / cost), np.ones(1), np.array([share_voters, 0.0]), floor=0)


def random_case(n, extent, seed):
    random = np.random.default_rng(seed)
    corners = np.column_stack(np.divmod(random.choice(extent**2, n, replace=False), extent))
    support = random.random((n, SIDE, SIDE), np.float32) * random.uniform(0.3, 1, (n, 1, 1)).astype(np.float32)
    on_grid = np.zeros((n, extent + SIDE, extent + SIDE))
    for own, (x, y), values in zip(on_grid, corners, support, strict=True):
        own[y : y + SIDE, x : x + SIDE] = values
    return corners, support, on_grid.reshape(n, -1)


def test_two_objects_that_overlap_by_half_both_survive():
    assert sorted(infer([(0, 0), (SIDE // 2, 0)], np.ones((2, SIDE, SIDE)), cost=SIDE**2 / 3).rows) == [0, 1]


def test_a_ghost_between_two_neighbours_is_dropped_by_map_and_not_by_ism():
    corners = [(0, 0), (SIDE, 0), (SIDE // 2, 0)]
    support = np.ones((3, SIDE, SIDE)) * np.reshape([1, 1, 0.9], (3, 1, 1))
    assert sorted(infer(corners, support, SIDE**2 / 3).rows) == [0, 1]
    assert sorted(infer(corners, support, SIDE**2 / 3, share_voters=False).rows) == [0, 1, 2]


def test_a_second_box_on_one_object_is_dropped_either_way():
    support = np.ones((2, SIDE, SIDE)) * np.reshape([0.9, 1], (2, 1, 1))
    assert infer([(0, 0), (1, 0)], support, cost=1, share_voters=False).rows.tolist() == [1]


@given(st.integers(1, 60), st.integers(8, 25), st.floats(1, 12), st.integers(0, 999))
def test_partial_updates_equal_a_full_recount(n, extent, cost, seed):
    corners, support, on_grid = random_case(n, extent, seed)
    chosen, (rows, gains) = infer(corners, support, cost, box_side=0.5), twin.greedy(on_grid, cost)
    assert chosen.rows.tolist() == rows
    np.testing.assert_allclose(cost * np.exp(chosen.merits), gains, rtol=1e-5)


def test_greedy_is_close_to_exhaustive_map():
    ratios = []
    for seed in range(60):
        corners, support, on_grid = random_case(7, 7, seed)
        found = twin.objective(on_grid, infer(corners, support, 6, box_side=0.5).rows, 6)
        ratios.append(found / twin.objective(on_grid, twin.exhaustive(on_grid, 6), 6))
    assert 0.8 < min(ratios) <= max(ratios) < 1 + 1e-9
    assert np.mean(np.isclose(ratios, 1)) > 0.8
