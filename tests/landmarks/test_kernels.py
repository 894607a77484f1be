import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import cython_lapack
from scipy.special import logsumexp, softmax

import fastrec_ext as ext
from fastrec.core.images import LUMA
from fastrec.landmarks import TemplateAppearance
from fastrec.landmarks.appearance import Appearance
from fastrec.landmarks.calibration import Stage
from fastrec.landmarks.patches import FILTER_TAPS, SOFTNESS, Octaves, Pose, patch_jets, turning
from fastrec.landmarks.sampler import Belief, Likelihoods
from tests.twins import jets as twin


def noise(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


@given(
    st.integers(1, 40), st.integers(1, 40), st.sampled_from([0.3, 1.7, 2.5, 5.0]), st.floats(-4, 4), st.booleans(),
    st.sampled_from(["u1", "u2", "f4"]), st.booleans(),
)  # fmt: skip
def test_patches_match_their_twin(instruction_set, height, width, scale, angle, mirrored, dtype, colour):
    pixels = (255 * noise(height, width, 3)).astype(dtype)[::-1]
    pixels = pixels if colour else pixels[..., 0]
    pixels.flags.writeable = False
    steps, centre = turning(angle, scale, mirrored), np.array([width / 3, height / 2])
    found = Octaves(pixels).cut(centre[None], steps, 16, 5)[0]
    plane = pixels @ LUMA if colour else pixels.astype(float)
    while np.hypot(*steps[0]) >= 2:
        plane, steps, centre = twin.halve(plane), steps / 2, (centre - 0.5) / 2
    np.testing.assert_allclose(found, twin.cut(plane, centre, steps, 16, 5), atol=0.01)


def test_a_part_of_an_image_gives_the_same_patch(instruction_set):
    pixels, centres = noise(90, 80), np.array([[40.2, 50.7]])
    whole, part = (
        Octaves(pixels, bounds).cut(centres, turning(1), 8) for bounds in (None, np.array([21, 33, 60, 70.0]))
    )
    np.testing.assert_allclose(part, whole, atol=1e-5)


def test_patches_far_outside_or_of_nothing_stay_in_bounds(instruction_set):
    centres = np.array([[1e30, -1e30], [np.nan, np.inf]])
    assert (Octaves(np.full((3, 3), 7, np.uint8)).cut(centres, turning(0), 8) == 7).all()
    assert (Octaves(np.zeros((0, 4), np.uint8)).cut(centres, turning(0, 9), 8) == 0).all()


@given(st.integers(9, 30), st.integers(9, 30), st.sampled_from([1e-6, 1, 1e15]))
def test_jets_match_their_twin_at_any_contrast(instruction_set, height, width, contrast):
    patch = noise(height, width)
    expected = twin.transform(patch.astype(float), FILTER_TAPS, SOFTNESS)
    np.testing.assert_allclose(patch_jets(contrast * patch[None])[0], expected, atol=1e-4)


def test_a_flat_patch_has_no_jets(instruction_set):
    assert not patch_jets(np.full((1, 12, 12), 0.7, np.float32)).any()


def test_template_responses_match_their_twin(instruction_set):
    patches, templates = noise(2, 32, 32), noise(2, 601) - 0.5
    expected = [twin.correlate(*pair) for pair in zip(patch_jets(patches), templates, strict=True)]
    np.testing.assert_allclose(TemplateAppearance.respond(patches, templates), expected, atol=1e-4)


@given(st.floats(-4, 4), st.sampled_from([0.4, 1, 3]), st.booleans(), st.sampled_from([8, 16, 24]))
def test_reading_is_cutting_and_then_responding(instruction_set, angle, step, mirrored, window):
    octaves, pose = Octaves(noise(90, 80)), Pose(turning(angle, 1.5, mirrored), np.array([40.3, 30.1]))
    arguments = octaves, pose, 9.0 * noise(3, 2).astype(float), step, window, noise(3, 601) - 0.5
    expected = Appearance.read.__func__(TemplateAppearance, *arguments)
    np.testing.assert_allclose(TemplateAppearance.read(*arguments), expected, atol=2e-3)


@pytest.mark.parametrize("height", [1, 7])
def test_votes_match_their_twin(instruction_set, height):
    octaves, steps, templates = Octaves(noise(60, 80)), turning(0, 1.3), noise(1, 4, 601) - 0.5
    jets = patch_jets(octaves.cut(np.array([[40.2, 30.7]]), steps, 48, 2 * height + 16))[0]
    offsets, ceilings = np.array([[[0, 0], [-3, 2], [5, -1], [99, -99]]], np.int32), np.float32([1, 2, 9, 9])
    found = np.empty((1, height, 16), np.float32)
    ext.jets.vote(octaves.lens(steps), 40.2, 30.7, FILTER_TAPS, SOFTNESS, templates, offsets, ceilings, 0.2, found)
    np.testing.assert_allclose(found[0], twin.vote(jets, templates[0], offsets[0], ceilings, 0.2), atol=1e-4)


@given(st.integers(1, 9), st.integers(1, 9))
def test_the_highest_vote_is_the_first_of_its_equals(instruction_set, rows, columns):
    votes = np.round(3 * noise(4, 10, 10))[:, -rows:, :columns]
    assert ext.jets.highest(votes) == [(own.max(), *divmod(own.argmax(), columns)) for own in votes]


def test_one_level_becomes_a_likelihood(instruction_set):
    maps, gains, offsets, peaks = noise(3, 24, 24), np.array([2, -5, 90.0]), np.array([1, 0, -45.0]), np.empty(3)
    logits = maps * gains[:, None, None] + offsets[:, None, None]
    ext.look_ahead.exponentiate(maps, gains, offsets, peaks)
    np.testing.assert_allclose(maps, np.exp(logits.clip(-30, 30)), rtol=1e-4)
    np.testing.assert_allclose(peaks, logits.max(axis=(1, 2)), atol=1e-5)


def test_adding_levels_matches_its_twin_on_quadratics(instruction_set):
    def surfaces(corners, steps):
        x, y = (corners[:, axis, None] + np.reshape(steps, (-1, 1)) * np.arange(16) for axis in (0, 1))
        return (x[:, None] - 0.5 * y[:, :, None] - 0.3 * x[:, None] * y[:, :, None]) / 10

    centres, neighbours = np.array([[0.3, -0.2], [1.1, 0.4]]), np.array([[0, 0.6], [0.2, 0]])
    belief, odds, neutral = Belief(centres, np.diag([1, 2, 70, 9.0])), np.ones(2), np.float32([0.5, -1])
    found = Likelihoods(np.empty((2, 16, 16), np.float32), np.empty((2, 3)), np.ones(2))
    refinement = ext.look_ahead.Refinement(belief, found, np.arange(2), odds)
    for level, step in enumerate([4.0, 2.0]):
        hidden, reach = found.floors / (found.floors + odds), np.sqrt(belief.upper.diagonal().reshape(2, 2).max(axis=1))
        stage = Stage(np.array([[0.02, 0.01], [0.005, 0.03]])[: level + 1], np.array([-1, 0.5]), np.array([3, 99.0]))
        scores = np.float32(surfaces(centres - 8 * step, step) + neutral[:, None, None])
        refinement.add_level(scores, centres, step, neutral, stage, neighbours)
        steps = np.maximum(level * reach * 5 / 16, step)
        np.testing.assert_allclose(found.frames, np.column_stack([centres - 8 * steps[:, None], steps]))
        logits = stage.gains.sum(axis=0)[:, None, None] * surfaces(found.frames, steps) + stage.offsets[:, None, None]
        np.testing.assert_allclose(found.values[:, 3:13, 3:13], np.exp(logits[:, 3:13, 3:13]), rtol=1e-4)
        shift = -0.5 + 0.7 * neighbours @ hidden + 0.35 * min(3 * hidden.mean(), 1)
        np.testing.assert_allclose(found.floors, np.exp(stage.gaps.clip(max=40) * shift))


@given(st.integers(1, 7), st.sampled_from([8, 24, 552]), st.sampled_from([0, 3, 200]))
def test_softmax_moments_match_scipy(instruction_set, m, n, gain):
    scores, log_prior, gains = noise(2, 3, m, n), np.log(noise(2, 3, n)), gain * noise(3, m).astype(float)
    log_prior[..., -1] = -np.inf
    log_totals, means, covariances = np.empty((2, 3)), np.empty((2, 3, m)), np.empty((2, 3, m, m))
    ext.softmax.moments(scores, log_prior, gains, log_totals, means, covariances)
    for i, j in np.ndindex(2, 3):
        logits = log_prior[i, j] + gains[j] @ scores[i, j]
        assert log_totals[i, j] == pytest.approx(logsumexp(logits), rel=1e-5, abs=1e-4)
        np.testing.assert_allclose(means[i, j], scores[i, j] @ softmax(logits), atol=1e-4)
        expected = np.cov(scores[i, j], aweights=softmax(logits), bias=True)
        np.testing.assert_allclose(covariances[i, j], expected, atol=1e-4)


def test_cholesky_solves_or_says_that_it_cannot(instruction_set):
    matrix, vector, sposv = noise(9, 5).T @ noise(9, 5), noise(5), cython_lapack.__pyx_capi__["sposv"]
    solution = vector.copy()
    assert ext.cholesky.solve(sposv, matrix.copy(), solution)
    np.testing.assert_allclose(matrix @ solution, vector, atol=1e-4)
    assert not ext.cholesky.solve(sposv, -matrix, solution)
