import numpy as np
import pytest

from fastrec.metrics import error_reject_curve, expected_cost


@pytest.mark.parametrize(
    ("decided", "options", "expected"),
    [
        ("abba", {}, 0.5),
        ("abba", {"cost": [[0, 1], [7, 0]]}, 2),
        ("abbb", {"cost": [[0, 1], [7, 0]], "labels": ["b", "a"]}, 7 / 4),
        ("a?b?", {"reject_cost": 0.2, "reject_label": "?"}, 0.1),
        ("abbb", {"sample_weight": [1, 5, 2, 2]}, 0.5),
    ],
)
def test_expected_cost(decided, options, expected):
    assert expected_cost(list("aabb"), list(decided), **options) == pytest.approx(expected)


def test_error_falls_as_the_doubtful_are_rejected():
    probabilities = [[0.9, 0.1], [0.4, 0.6], [0.2, 0.8], [0.2, 0.8]]
    curve = error_reject_curve([0, 0, 1, 1], probabilities)
    np.testing.assert_allclose(curve, [[0.25, 0, 0], [0, 0.25, 0.75], [0.4, 0.2, 0.1]])


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="cost has shape"):
        expected_cost([0, 1], [0, 1], np.eye(3))
    with pytest.raises(ValueError, match="y_pred has the label 5"):
        expected_cost([0, 1], [0, 5], labels=[0, 1])
    with pytest.raises(ValueError, match="pass labels="):
        error_reject_curve([0, 0], [[1, 0], [1, 0]])
