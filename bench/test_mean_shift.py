import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import cluster
from sklearn.datasets import make_blobs

from bench.harness import Peer
from fastrec import MeanShift
from fastrec.primitives.modes import find_modes
from tests.twins import mean_shift as twin

NAME = "Mean-shift"
BANDWIDTH = 2.0  # twice the blobs' standard deviation


def make_points(n):
    return make_blobs(n, 3, centers=10, center_box=(-20, 20), random_state=0)[0]


def scikit_learn(points, **arguments):
    return Peer("scikit-learn", lambda: lambda: cluster.MeanShift(**arguments).fit(points))


def mlpack(points):
    def prepare():
        import mlpack

        return lambda: mlpack.mean_shift(input_=points, radius=BANDWIDTH, labels_only=True)

    return Peer("mlpack", prepare, "it seeds from bins of its own, and its centres differ slightly")


def checked(points, **arguments):
    """The call to time, once the twin finds each centre to be a fixed point and climbs from data points to them."""
    model = MeanShift(**arguments).fit(points)
    centres, widths = model.cluster_centers_, np.broadcast_to(model.bandwidth_, points.shape)
    ends = np.array([twin.climb(seed, points, 1.0, widths, False)[0] for seed in [*centres[:5], *points[:5]]])
    assert_allclose(ends[: len(centres[:5])], centres[:5], atol=0.02 * widths[0, 0])
    assert (np.linalg.norm(ends[:, None] - centres, axis=2).min(axis=1) <= widths[0, 0]).all()
    return lambda: MeanShift(**arguments).fit(points)


@pytest.mark.parametrize(("n", "n_seeds", "floor", "target"), [(20_000, 500, 100, 50), (100, 100, 20, None)])
def test_given_seeds(bench, n, n_seeds, floor, target):
    points = make_points(n)
    arguments = {"bandwidth": BANDWIDTH, "seeds": points[:n_seeds]}
    peers = [scikit_learn(points, **arguments)]
    bench.against(NAME, f"{n:,} × 3, {n_seeds} seeds", checked(points, **arguments), peers, floor, target)


@pytest.mark.parametrize(
    ("n", "order", "floor", "target"), [(20_000, "C", 8, 10), (500, "C", 1, None), (100_001, "F", 5, None)]
)
def test_seeds_from_bins(bench, n, order, floor, target):
    points = make_points(n)
    ours = checked(np.asarray(points, order=order), bandwidth=BANDWIDTH, bin_seeding=True)
    work = f"{n:,} × 3{', by column' * (order == 'F')}, seeds from bins"
    bench.against(NAME, work, ours, [mlpack(points)], floor, target)


def test_estimated_bandwidth(bench):
    points = make_points(3000)
    peers = [scikit_learn(points, bin_seeding=True)]
    bench.against(NAME, "3,000 × 3, bandwidth estimated", checked(points, bin_seeding=True), peers, floor=3)


def test_threads(bench):
    calls = {n_jobs: checked(make_points(20_000), bandwidth=BANDWIDTH, n_jobs=n_jobs) for n_jobs in (1, 2)}
    bench.threads(NAME, "20,000 × 3, every point a seed", lambda n_jobs: calls[n_jobs](), floor=1.3, target=1.7)


def test_growth(bench):
    calls = (checked(make_points(n), bandwidth=BANDWIDTH, bin_seeding=True) for n in (20_000, 200_000))
    bench.growth(NAME, "200,000 × 3", *calls)


def test_growth_of_the_detector_s_mode_search(bench):
    def search(n_objects):
        """Ten points about each object, on a grid 50 pixels apart."""
        rng, side = np.random.default_rng(0), int(np.sqrt(n_objects))
        centres = 50.0 * np.column_stack([*np.divmod(np.arange(n_objects), side), np.zeros(n_objects)])
        points = np.repeat(centres, 10, axis=0) + rng.uniform(-1, 1, (10 * n_objects, 3)) * [3, 3, 0.1]
        arguments = points, np.ones(len(points)), np.array([4, 4, 0.15])
        assert len(find_modes(*arguments)[0]) == n_objects
        return lambda: find_modes(*arguments)

    bench.growth(NAME, "100,000 points in scale space", search(1000), search(10_000))


def test_memory(bench):
    points = make_points(500_000)
    call = checked(points, bandwidth=BANDWIDTH, bin_seeding=True)
    bench.memory(NAME, "500,000 × 3", call, allowance=6 * points.nbytes)
