import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import cython_lapack

import fastrec_ext as ext
from fastrec.core.images import LUMA
from fastrec.landmarks import TemplateAppearance
from fastrec.landmarks.patches import FILTER_TAPS, SOFTNESS, Octaves, patch_jets, turning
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


@pytest.mark.parametrize("height", [1, 7])
def test_votes_match_their_twin(instruction_set, height):
    jets, templates = noise(2 * height + 8, 40, 24) - 0.5, noise(1, 4, 601) - 0.5
    offsets, ceilings = np.array([[[0, 0], [-3, 2], [5, -1], [99, -99]]], np.int32), np.float32([1, 2, 9, 9])
    found = np.empty((1, height, 16), np.float32)
    ext.jets.vote(jets, templates, offsets, ceilings, 0.2, found)
    np.testing.assert_allclose(found[0], twin.vote(jets, templates[0], offsets[0], ceilings, 0.2), atol=1e-4)


def test_merging_levels_is_exact_on_quadratics(instruction_set):
    def surface(frame):
        x, y = frame[0] + frame[2] * np.arange(16), frame[1] + frame[2] * np.arange(16)[:, None]
        return (x - 0.5 * y - 0.3 * x * y) / 10

    map_frames, frame = np.array([[[-16, -15, 2.0]], [[-7, -8, 1.0]]]), np.array([[-3.1, -2.2, 0.4]])
    maps, found = np.float32([[surface(own[0])] for own in map_frames]), np.empty((1, 16, 16), np.float32)
    ext.look_ahead.merge(maps, map_frames, np.array([[2.0], [0.5]]), np.array([-1.0]), frame, found)
    np.testing.assert_allclose(found[0], np.exp(2.5 * surface(frame[0]) - 1), rtol=1e-4)


def test_cholesky_solves_or_says_that_it_cannot(instruction_set):
    matrix, vector, sposv = noise(9, 5).T @ noise(9, 5), noise(5), cython_lapack.__pyx_capi__["sposv"]
    solution = vector.copy()
    assert ext.cholesky.solve(sposv, matrix.copy(), solution)
    np.testing.assert_allclose(matrix @ solution, vector, atol=1e-4)
    assert not ext.cholesky.solve(sposv, -matrix, solution)
