import numpy as np
import pytest
from scipy import spatial

from fastrec.landmarks import align, procrustes
from fastrec.landmarks.patches import turning

BASE = np.array([[0, 0], [4, 0], [5, 2], [1, 3], [2, 1], [-1, 1.5]])


def scattered(n, noise=0.0):
    random = np.random.default_rng(0)
    shapes = BASE + random.normal(0, noise, (n, *BASE.shape))
    return np.array(
        [shape @ turning(*random.uniform((-3, 1), (3, 50))).T + random.normal(0, 99, 2) for shape in shapes]
    )


def test_copies_of_one_shape_coincide_and_the_transforms_restore_them():
    shapes = scattered(8)
    result = procrustes(shapes)
    assert result.distances.max() < 1e-9
    np.testing.assert_allclose([*result.mean.mean(axis=0), (result.mean**2).sum(axis=1).mean()], [0, 0, 1], atol=1e-12)
    np.testing.assert_allclose(result.aligned @ result.matrices.transpose(0, 2, 1) + result.offsets[:, None], shapes)


def test_distance_matches_scipy():
    first, second = scattered(2, 0.3)
    reference, _, disparity = spatial.procrustes(first, second)
    # SciPy's disparity is the squared sine of the angle between the shapes; in the tangent space it is the tangent.
    tangent = align([second], reference).distances[0] * np.sqrt(len(BASE))
    assert tangent**2 == pytest.approx(disparity / (1 - disparity))


def test_no_reflection_unless_asked():
    shapes = scattered(6)
    shapes[0, :, 0] *= -1
    plain, either = procrustes(shapes), procrustes(shapes, reflection=True)
    assert not plain.reflected.any() and plain.distances[0] > 0.3
    assert either.reflected.tolist() == [True] + [False] * 5 and either.distances.max() < 1e-9


def test_missing_points_even_with_no_complete_shape():
    shapes = scattered(6)
    shapes[np.arange(6), np.arange(6)] = np.nan
    result = procrustes(shapes)
    assert align([BASE], result.mean).distances[0] < 1e-8
    assert np.array_equal(np.isnan(result.aligned), np.isnan(shapes))


def test_the_mean_keeps_the_average_heading():
    result = procrustes([BASE @ turning(angle).T for angle in (0.9, 1.0, 1.1)])
    np.testing.assert_allclose(result.angles, [-0.1, 0, 0.1], atol=1e-9)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        (BASE, r"expected \(n, k, 2\)"),
        ([BASE, np.ones((6, 2))], "shape 1 has no size"),
        ([BASE, BASE + np.inf], "shape 1 has an infinite"),
        ([np.where(np.arange(6)[:, None] == 2, np.nan, BASE)], "landmark 2 is missing"),
    ],
)
def test_bad_shapes(shapes, message):
    with pytest.raises(ValueError, match=message):
        procrustes(shapes)
