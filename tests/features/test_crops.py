import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

import fastrec_ext as ext
from fastrec.core.images import LUMA
from fastrec.features.appearance import standard_grey
from fastrec.features.crops import resample, resize

pytestmark = pytest.mark.usefixtures("instruction_set")
long_sides, sides = st.integers(1, 300), st.integers(1, 40)


@given(long_sides, long_sides, sides, sides, st.sampled_from(["u1", "u2", "f4"]))
def test_resizing_matches_pillow(height, width, rows, columns, dtype):
    pixels = (255 * np.random.default_rng(0).random((height, width, 3))).astype(dtype)[::-1]
    bands = [Image.fromarray(np.float32(band)) for band in pixels.transpose(2, 0, 1)]
    expected = np.dstack([band.resize((columns, rows), Image.Resampling.BILINEAR, reducing_gap=3) for band in bands])
    np.testing.assert_allclose(resize(pixels, columns, rows), expected, atol=2e-3)
    np.testing.assert_allclose(resize(pixels, columns, rows, colour=False)[:, :, 0], expected @ LUMA, atol=2e-3)
    np.testing.assert_allclose(resize(pixels[:, :, 1], columns, rows), expected[:, :, 1:2], atol=2e-3)


@given(sides, sides, sides, st.booleans(), st.integers(0, 99))
def test_sampling_matches_scipy(height, width, side, bent, seed):
    random = np.random.default_rng(seed)
    picture, out = random.random((height, width, 3), np.float32), np.empty((side, side, 3), np.float32)
    maps, bends = random.uniform([0, -30, -30, 0.5], [30, 30, 30, 2], (2, 4)), random.normal(0, 2, (2, side, side))
    ext.crops.sample(picture, *maps.tolist(), bends if bent else None, out)
    v, u = (np.indices((side, side)) + 0.5) / side - 0.5
    x, y = ((a + b * u + c * v + bent * bend) * zoom - 0.5 for (a, b, c, zoom), bend in zip(maps, bends, strict=True))
    expected = [ndimage.map_coordinates(band, [y, x], order=1, mode="nearest") for band in picture.transpose(2, 0, 1)]
    np.testing.assert_allclose(out, np.dstack(expected), atol=1e-4)


def test_resampling_follows_its_axes():
    image = np.random.default_rng(0).random((30, 40), np.float32)
    turned = resample(image, np.array([14, 10]), np.array([[0, -8], [8, 0]]), 8)
    np.testing.assert_allclose(turned, np.rot90(image[6:14, 10:18]), atol=1e-6)
    checks = np.indices((400, 400)).sum(axis=0).astype(np.uint8) % 2
    assert resample(checks, np.array([200, 200]), 300 * np.eye(2), 16).std() < 0.01  # no aliasing


def test_standard_grey_has_unit_spread_unless_the_picture_is_flat():
    grey = 1000 + np.random.default_rng(0).random((24, 24), np.float32)
    exact = grey.astype(float)
    np.testing.assert_allclose(standard_grey(grey, 24), (exact - exact.mean()) / exact.std(), atol=1e-6)
    assert not standard_grey(np.full((701, 333, 3), 0.7, np.float32), 24).any()
