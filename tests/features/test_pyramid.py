import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import data, transform

from fastrec.core.images import LUMA
from fastrec.detection.augmentation import turn_matrices
from fastrec.features.pyramid import Pyramid, frames_of, usual_range, value_range
from tests.twins import cells as twin

pytestmark = pytest.mark.usefixtures("instruction_set")


@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([np.uint8, np.uint16, np.float32]), st.integers(0, 99))
def test_value_range(height, width, dtype, seed):
    pixels = np.random.default_rng(seed).uniform(0, 255, (height, width)).astype(dtype)[:, ::-1]
    assert value_range(pixels) == (pixels.min(), pixels.max())


def test_a_hot_pixel_does_not_set_the_range():
    pixels = data.camera().astype(np.uint16)
    pixels[5, 5] = 65535
    assert usual_range(pixels)[1] == 255


@pytest.mark.parametrize("finest", [1, 2, 4.5])
def test_levels_are_block_means(finest):
    image = data.astronaut()[:128, :192]
    pyramid = Pyramid.of(image, finest, colour=True, span=(0, 255))
    for level in (0, 2, 4):
        factor = pyramid.first_step * 2 ** (level // 2)
        mean = transform.downscale_local_mean(image, (factor, factor, 1)) * 257
        np.testing.assert_allclose(twin.plane_of(pyramid, level), mean @ LUMA, atol=2)
        if level:
            np.testing.assert_allclose(twin.plane_of(pyramid, level, 1), 32768 + mean @ [0.5, -0.5, 0], atol=2)


def test_levels_between_octaves_are_in_place():
    ramp = np.tile(np.arange(200, dtype=np.float32), (50, 1))
    pyramid = Pyramid.of(ramp, 1, colour=False)
    for level in (1, 3):
        row = twin.plane_of(pyramid, level)[5, :-2] * 199 / 65535
        np.testing.assert_allclose(row, (np.arange(len(row)) + 0.5) * 2 ** (level / 2) - 0.5, atol=0.01)


@given(
    size=st.tuples(st.integers(1, 90), st.integers(1, 90)),
    shape=st.tuples(st.integers(1, 20), st.integers(1, 20)),
    pitch=st.tuples(st.floats(1, 30), st.floats(1, 30)),
    angle=st.sampled_from([0, 0, 0.3, np.pi / 2, np.pi]),
    flipped=st.booleans(),
    colour=st.booleans(),
    cell=st.integers(4, 5),
)
def test_cells_match_their_twin(size, shape, pitch, angle, flipped, colour, cell):
    pyramid = Pyramid.of(data.astronaut()[100 : 100 + size[0], 180 : 180 + size[1]], 1, colour)
    turns = turn_matrices(np.array([angle]), np.array([flipped]))
    frames = frames_of(np.array([[30.3, 20.6]]), np.array([pitch]), *shape, turns)
    frames[:, 6] = 1.3
    expected = twin.cells(pyramid, frames[0], *shape, cell)
    np.testing.assert_allclose(pyramid.cells(frames, *shape, cell)[0], expected, atol=2)


@pytest.mark.parametrize("wild", [np.nan, np.inf, -1e30, 1e9, 0])
@pytest.mark.parametrize("entry", range(7))
def test_wild_frames_stay_inside_the_planes(wild, entry):
    pyramid = Pyramid.of(np.full((30, 40), 9, np.uint8), 1, colour=False)
    frames = frames_of(np.array([[20.0, 15]]), np.array([[4.0, 4]]), 5, 9)
    frames[0, entry] = wild
    assert not pyramid.cells(frames, 5, 9)[0, :, :8].any()  # a flat image has no gradient anywhere
