import numpy as np
import pytest

from fastrec.metrics import landmark_errors


def test_summaries_pass_over_missing_truth_and_background():
    true = [[[0, 0], [np.nan, np.nan]], np.empty((0, 2, 2)), [[[0, 0], [0, 0]]]]
    errors = landmark_errors(true, np.array([[[3, 4], [9, 9]], [[9, 9], [9, 9]], [[0, 1], [3, 0]]]))
    np.testing.assert_array_equal(errors.per_point, [3, 3])
    np.testing.assert_array_equal(errors.per_image, [5, np.nan, 2])
    assert (errors.mean, errors.within(3)) == (3, 2 / 3)


def test_a_missing_prediction_is_a_miss():
    errors = landmark_errors(np.zeros((1, 2, 2)), [[[0, 0], [np.nan, np.nan]]])
    assert (errors.mean, errors.within(1e9)) == (np.inf, 0.5)


def test_scales_give_other_units():
    assert landmark_errors([[[0, 0]]] * 2, [[[0, 2]]] * 2, scales=[1, 0.25]).per_image.tolist() == [2, 0.5]


@pytest.mark.parametrize(
    ("true", "predicted", "message"),
    [
        (np.zeros((2, 3, 2)), np.zeros((1, 3, 2)), "2 images"),
        (np.zeros((2, 3, 2)), np.zeros((2, 4, 2)), "image 0"),
        (np.zeros((3, 2)), np.zeros((3, 2)), "for each image"),
        ([], [], "no landmarks"),
    ],
)
def test_bad_input(true, predicted, message):
    with pytest.raises(ValueError, match=message):
        landmark_errors(true, predicted)
