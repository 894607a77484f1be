"""The hyperspherical transform, the appearance models and the shape model, each used alone."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from fastrec.landmarks import (
    AngleAppearance,
    ShapeModel,
    TemplateAppearance,
    align,
    from_hyperspherical,
    to_hyperspherical,
)
from fastrec.landmarks.patches import turning


@given(arrays(float, st.tuples(st.integers(0, 3), st.integers(2, 9)), elements=st.floats(-1e200, 1e200)))
def test_hyperspherical_round_trip(vectors):
    lengths, angles = to_hyperspherical(vectors)
    assert ((angles[:, :-1] >= 0) & (angles[:, :-1] <= np.pi)).all()
    assert (np.abs(from_hyperspherical(lengths, angles) - vectors) <= 1e-12 * lengths[:, None] + 1e-300).all()


def test_hyperspherical_angles_and_bad_input():
    length, angles = to_hyperspherical([0, 1, -1])
    np.testing.assert_allclose([length, *angles], [np.sqrt(2), np.pi / 2, -np.pi / 4])
    for bad, error in (([1.0], ValueError), ([1, np.nan], ValueError), ([1j, 1], TypeError)):
        with pytest.raises(error):
            to_hyperspherical(bad)


@pytest.mark.parametrize("kind", [TemplateAppearance, AngleAppearance])
def test_an_appearance_model_finds_a_shifted_pattern(instruction_set, kind):
    random = np.random.default_rng(0)
    patterns = ndimage.gaussian_filter(random.normal(size=(2, 32, 32)), (0, 1, 1))
    model = kind().fit(patterns + random.normal(0, 0.03, (12, 2, 32, 32)))
    maps = model.score_maps(100 * np.roll(patterns, (-2, 3), (1, 2)) + 50)
    assert [divmod(own.argmax(), 16) for own in maps] == [(6, 11)] * 2
    for bad, message in (
        (patterns[:1], "1 patches for 2"),
        (patterns[:, :30, :30], "shape"),
        (patterns * np.nan, "finite"),
    ):
        with pytest.raises(ValueError, match=message):
            model.score_maps(bad)


CIRCLE = np.exp(2j * np.pi * np.arange(10) / 10).view(float).reshape(10, 2)
SQUASH = CIRCLE * (1, -1)


def ovals(n):
    random = np.random.default_rng(0)
    shapes = CIRCLE + random.normal(0, 0.1, (n, 1, 1)) * SQUASH + random.normal(0, 0.003, (n, 10, 2))
    return 50 * shapes + random.normal(0, 99, (n, 1, 2))


def test_the_first_mode_is_the_one_that_made_the_shapes():
    directions, deviations = ShapeModel().fit(ovals(200)).modes()
    assert directions.shape == (16, 10, 2)
    assert abs((directions[0] * SQUASH).sum()) / np.linalg.norm(SQUASH) > 0.999
    assert deviations[0] == pytest.approx(0.1 * np.linalg.norm(SQUASH), rel=0.1)


@pytest.mark.parametrize("n", [1, 2, 5])
def test_the_prior_gives_every_direction_some_variance_from_few_shapes(n):
    assert ShapeModel().fit(ovals(n)).modes()[1].min() > 1e-4


def test_landmarks_may_coincide():
    assert ShapeModel().fit(ovals(5)[:, [0, 3, 0]]).modes()[1].min() > 1e-5


def test_samples_have_the_model_covariance():
    model = ShapeModel().fit(ovals(30))
    np.testing.assert_allclose(np.cov(model.sample(20_000, 0).reshape(-1, 20).T), model.covariance_, atol=5e-4)


@pytest.mark.parametrize("gaps", [False, True])
def test_conditioning_completes_a_shape_at_any_pose(gaps):
    shapes = ovals(40)
    if gaps:
        shapes[np.arange(40), np.arange(40) % 10] = np.nan
    truth = (CIRCLE + 0.2 * SQUASH) @ turning(2, 100).T + (500, 300)
    known = np.where(np.arange(10)[:, None] < 5, truth, np.nan)
    mean, covariance = ShapeModel().fit(shapes).condition(known)
    assert np.abs(mean - truth).max() < 4 < 100 * align([truth], CIRCLE).distances[0]
    np.testing.assert_allclose(mean[:5], truth[:5])
    assert np.abs(covariance[:10]).max() < 1e-6 < covariance.diagonal()[10:].min()
