from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage

from fastrec import LandmarkMatcher
from fastrec.landmarks.patches import turning

SHAPE = np.array([[-1.2, -0.5], [0.1, -0.9], [1.2, -0.2], [0.6, 0.7], [-0.3, 0.1], [-0.9, 0.8]])
NAMES = tuple("abcdef")
TEXTURE = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(200, 200)), 3) * 10


def draw(seed, radius=22, angle=0.0, mirrored=False, size=(128, 112)):
    """A textured, slightly stretched oval on a noisy background, and its landmarks."""
    random = np.random.default_rng(seed)
    matrix = turning(angle + random.uniform(-0.1, 0.1), radius * random.uniform(0.93, 1.07), mirrored)
    matrix = matrix @ (np.eye(2) + random.normal(0, 0.03, (2, 2)))
    centre = np.array(size) * random.uniform(0.42, 0.58, 2)
    x, y = np.tensordot(np.linalg.inv(matrix), np.indices(size[::-1])[::-1] - centre[:, None, None], 1)
    inside = (x / 1.7) ** 2 + (y / 1.4) ** 2 < 1
    image = inside * (1 + ndimage.map_coordinates(TEXTURE, [100 + 40 * y, 100 + 40 * x], order=1))
    image = 90 + 35 * image + random.normal(0, 4, image.shape)
    return image.clip(0, 255).astype(np.uint8), SHAPE @ matrix.T + centre


@pytest.fixture(scope="session")
def ovals():
    """`draw`, twelve training images with their points, and a matcher fitted on them."""
    images, points = zip(*map(draw, range(12)), strict=True)
    matcher = LandmarkMatcher(n_jobs=1).fit(images, points, NAMES)
    return SimpleNamespace(draw=draw, images=images, points=np.array(points), matcher=matcher)
