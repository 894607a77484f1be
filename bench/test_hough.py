import numpy as np
import pytest
from numpy.testing import assert_allclose

from bench.harness import Peer
from fastrec import hough_accumulate
from tests.twins import hough as twin

NAME = "Hough votes"
MAX_PYGRAM_CELLS = 640 * 480  # pygram11 crashes the interpreter on a grid of 4000 × 3000


def make_votes(n, shape, form="float64"):
    """Votes spread evenly, which is the worst case for the cache."""
    rng = np.random.default_rng(0)
    coordinates, weights = rng.random((n, 2)) * shape, rng.random(n)
    if form == "by column":
        return np.asfortranarray(coordinates), weights
    return coordinates.astype(form), weights.astype(form)


def histogram_peers(coordinates, weights, shape):
    """The fastest histogram libraries, for (n, 2) votes. Each is given contiguous columns, made beforehand."""
    rows, columns = np.ascontiguousarray(coordinates.T)
    limits = [(0, side) for side in shape]

    def pygram11():
        import pygram11

        pygram11.disable_omp()
        return lambda: pygram11.fix2d(rows, columns, shape, limits, weights)

    def boost_histogram():
        import boost_histogram as boost

        axes = [boost.axis.Regular(side, 0, side) for side in shape]
        return lambda: boost.Histogram(*axes).fill(rows, columns, weight=weights)

    def fast_histogram():
        from fast_histogram import histogram2d

        return lambda: histogram2d(rows, columns, shape, limits, weights)

    peers = [Peer("boost-histogram", boost_histogram), Peer("fast-histogram", fast_histogram)]
    if np.prod(shape) <= MAX_PYGRAM_CELLS:
        peers.append(Peer("pygram11", pygram11, "it also sums the squared weights, and is left out on large grids"))
    return peers


def checked(coordinates, weights, shape, n_jobs=1):
    expected = twin.hough_accumulate(coordinates, weights, shape)
    assert_allclose(hough_accumulate(coordinates, weights, shape, n_jobs=n_jobs), expected)
    return lambda: hough_accumulate(coordinates, weights, shape, n_jobs=n_jobs)


@pytest.mark.parametrize(
    ("n", "shape", "form", "floor", "target"),
    [
        (5_000_000, (480, 640), "float64", 1.7, 2),
        (5_000_000, (479, 641), "float32", 1.3, None),
        (5_000_000, (479, 641), "by column", 1, None),
        (5_000, (64, 64), "float64", 1, None),
        (5_000_000, (3000, 4000), "float64", 1, None),
    ],
)
def test_accumulate(bench, n, shape, form, floor, target):
    votes = *make_votes(n, shape, form), shape
    work = f"{n:,} into {shape[1]}×{shape[0]}, {form}"
    bench.against(NAME, work, checked(*votes), histogram_peers(*votes), floor, target)


def test_threads(bench):
    votes = *make_votes(10_000_000, (240, 320), "float32"), (240, 320)
    calls = {n_jobs: checked(*votes, n_jobs) for n_jobs in (1, 2)}
    bench.threads(NAME, "10,000,000 into 320×240", lambda n_jobs: calls[n_jobs](), floor=1.2)


def test_growth(bench):
    calls = (checked(*make_votes(n, (480, 640)), (480, 640)) for n in (500_000, 5_000_000))
    bench.growth(NAME, "5,000,000 into 640×480", *calls)


def test_memory(bench):
    call = checked(*make_votes(5_000_000, (3000, 4000), "float32"), (3000, 4000))
    bench.memory(NAME, "5,000,000 into 4000×3000", call, allowance=1.25 * 4000 * 3000 * 8)
