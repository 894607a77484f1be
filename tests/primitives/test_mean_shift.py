import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import cluster
from sklearn.datasets import load_iris, make_blobs
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastrec import MeanShift
from tests.primitives.layouts import layouts
from tests.twins import mean_shift as twin

BLOBS, TRUTH = make_blobs(3000, 3, centers=6, random_state=4)
GRID = np.random.default_rng(0).integers(0, 12, (70, 2))  # many points lie exactly a bandwidth apart


@parametrize_with_checks([MeanShift(), MeanShift(kernel="gaussian")])
def test_follows_scikit_learn_s_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("points", "arguments"),
    [
        (BLOBS[:80], {}),
        (BLOBS[:80].astype(np.float32), {"bandwidth": 2.5}),
        (BLOBS, {"bandwidth": 2.5, "bin_seeding": True, "min_bin_freq": 20}),
        (BLOBS, {"bandwidth": 12, "seeds": BLOBS[:9]}),
        (BLOBS, {"bandwidth": 1.5, "seeds": [*BLOBS[:30], [99, 99, 99]], "cluster_all": False}),
        (BLOBS[:150], {"bandwidth": 0.7, "max_iter": 0}),
        (GRID, {"bandwidth": 2}),
        (load_iris().data, {"bin_seeding": True}),
        (np.array([[1.0, 1], [2, 1], [1, 0], [4, 7]]), {}),
    ],
)
def test_gives_scikit_learn_s_clusters(instruction_set, points, arguments):
    ours, theirs = MeanShift(**arguments).fit(points), cluster.MeanShift(**arguments).fit(points)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-5)
    assert ours.n_iter_ == theirs.n_iter_
    assert_array_equal(ours.labels_, theirs.labels_)
    nudged = points + np.random.default_rng(0).normal(0, 0.1, points.shape)
    assert_array_equal(ours.predict(nudged), theirs.predict(nudged))


@given(st.sampled_from([1, 2, 31, 33, 130, 1100]), st.integers(1, 5), st.booleans(), st.booleans(), layouts)
def test_matches_its_twin(instruction_set, n, d, gaussian, scaled, layout):
    rng = np.random.default_rng([n, d])
    points = rng.normal(0, 0.3, (n, d)) + rng.integers(0, 2, (n, d))
    weights, bandwidth = rng.uniform(1, 2, n), rng.uniform(0.2, 0.5, d)

    def scales(x):
        return np.exp(x[:, :1] * scaled * (np.arange(d) > 0))

    masses = weights / scales(points).prod(axis=1)
    modes, sums = twin.modes(points[:8], points, masses, lambda x: bandwidth * scales(x), gaussian)
    kernel, axis = "gaussian" if gaussian else "flat", 0 if scaled else None
    model = MeanShift(bandwidth=bandwidth, seeds=points[:8], kernel=kernel, scale_axis=axis)
    model.fit(layout(points), sample_weight=layout(weights))
    assert_allclose(model.cluster_centers_, modes, atol=1e-7)
    assert_allclose(model.densities_ / model.densities_[0], sums / sums[0])
    distances = (((points[:, None] - modes) / (bandwidth * scales(modes))) ** 2).sum(axis=2)
    assert_array_equal(model.labels_, distances.argmin(axis=1))


def test_gaussian_centres_are_the_peaks_of_scipy_s_density(instruction_set):
    points = np.random.default_rng(0).normal([0, 6], 1, (200, 2)).reshape(-1, 1)
    density = stats.gaussian_kde(points.T, 0.3)
    model = MeanShift(bandwidth=np.sqrt(density.covariance[0, 0]), kernel="gaussian").fit(points)
    centres = model.cluster_centers_[:, 0]
    assert len(centres) == 2
    assert_allclose(model.densities_, density(centres), rtol=1e-3)
    assert (density(centres) > np.maximum(density(centres - 0.02), density(centres + 0.02))).all()


@pytest.mark.parametrize(("kernel", "volume"), [("flat", 4 / 3 * np.pi), ("gaussian", (2 * np.pi) ** 1.5)])
def test_a_kernel_has_the_same_mass_at_every_scale(kernel, volume):
    model = MeanShift(bandwidth=[2, 3, 0.1], kernel=kernel, scale_axis=-1).fit([[0, 0, 0], [500, 0, np.log(4)]])
    assert_allclose(model.densities_ * volume * 2 * 3 * 0.1 * [1, 16], 0.5)


@pytest.mark.parametrize("bin_seeding", [False, True])
def test_the_bandwidth_follows_the_scale(bin_seeding):
    truth = np.array([[0, 0, 0], [8, 0, 0], [300, 0, 3]])
    points = np.repeat(truth, 100, axis=0).astype(float)
    points += np.random.default_rng(0).normal(size=(300, 3)) * [1, 1, 0.1] * np.exp(points[:, 2:] * [1, 1, 0])
    arguments = {"bandwidth": [1.5, 1.5, 0.2], "kernel": "gaussian", "bin_seeding": bin_seeding}
    labels = MeanShift(scale_axis=2, **arguments).fit_predict(points).reshape(3, 100)
    assert sorted(labels[:, 0]) == [0, 1, 2] and (labels == labels[:, :1]).all()
    assert len(MeanShift(**arguments).fit(points).cluster_centers_) > 10


@pytest.mark.parametrize("arguments", [{}, {"bandwidth": 2.5, "bin_seeding": True, "min_bin_freq": 3}])
@pytest.mark.parametrize("unit", [1, 2**-20])
def test_weights_count_as_repeats(arguments, unit):
    points, counts = BLOBS[:200], np.random.default_rng(0).integers(0, 4, 200)
    weighted = MeanShift(**arguments).fit(points, sample_weight=counts * unit)
    repeated = MeanShift(**arguments).fit(np.repeat(points, counts, axis=0))
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_)
    assert_array_equal(weighted.labels_, repeated.predict(points))


def test_threads_do_not_change_the_answer():
    one, two = (MeanShift(n_jobs=n_jobs).fit(BLOBS) for n_jobs in (1, 2))
    assert_array_equal(one.cluster_centers_, two.cluster_centers_)


def test_identical_points_make_one_cluster():
    assert_allclose(MeanShift(kernel="gaussian").fit(np.full((99, 2), 0.1)).cluster_centers_, [[0.1, 0.1]])


def test_works_in_a_pipeline_and_a_search():
    pipeline = make_pipeline(StandardScaler(), MeanShift(bin_seeding=True))
    search = GridSearchCV(pipeline, {"meanshift__bandwidth": [9, 0.5]}, scoring="adjusted_rand_score", cv=2)
    assert search.fit(BLOBS, TRUTH).best_params_ == {"meanshift__bandwidth": 0.5}


@pytest.mark.parametrize(
    ("arguments", "points", "weights", "message"),
    [
        ({"bandwidth": 0}, [[0]], None, "bandwidth"),
        ({"bandwidth": np.nan}, [[0]], None, "bandwidth"),
        ({"bandwidth": [1, 1]}, [[0]], None, "bandwidth"),
        ({"kernel": "box"}, [[0]], None, "kernel"),
        ({"max_iter": -1}, [[0]], None, "max_iter"),
        ({"scale_axis": 0}, [[0]], None, "needs a bandwidth"),
        ({"scale_axis": 1, "bandwidth": 1}, [[0]], None, "scale_axis"),
        ({"scale_axis": 0, "bandwidth": 1}, [[640]], None, "log of scale"),
        ({"seeds": [[0, 0]]}, [[0]], None, "seeds"),
        ({"seeds": [[9]], "bandwidth": 1}, [[0]], None, "no point"),
        ({"bin_seeding": True, "bandwidth": 1, "min_bin_freq": 2}, [[0]], None, "min_bin_freq"),
        ({}, [[1e300]], None, "within"),
        ({}, [[np.nan]], None, "NaN"),
        ({}, [[0]], [-1], "negative"),
        ({}, [[0]], [0], "zero"),
    ],
)
def test_bad_input(arguments, points, weights, message):
    with pytest.raises(ValueError, match=message):
        MeanShift(**arguments).fit(points, sample_weight=weights)
