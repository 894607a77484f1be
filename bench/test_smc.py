from dataclasses import astuple

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bench.harness import Peer
from fastrec import smc
from tests.twins import smc as twin

NAME = "SMC step"


def make_logs(n, stride=1):
    return np.random.default_rng(0).normal(size=(2, n * stride))[:, ::stride]


def particles(before, likelihood, method):
    def prepare():
        from particles import resampling

        def run():
            weights = resampling.Weights(before + likelihood)
            return weights.ESS, resampling.resampling(method, weights.W)

        return run

    return Peer("particles", prepare, "it normalises neither the earlier weights nor the new log weights")


def plain_numpy(before, likelihood):
    def run():
        joint = before + likelihood
        weights = np.exp(joint - joint.max())
        weights /= weights.sum()
        return 1 / (weights @ weights), twin.systematic(weights, 0.5)

    return Peer("NumPy", lambda: run, "it gives no evidence")


def checked(before, likelihood, method="systematic"):
    rng = np.random.default_rng(0)

    def run():
        result = smc.reweight(before, likelihood)
        return result, smc.resample(result.weights, method, rng)

    result, indices = run()
    for found, expected in zip(astuple(result), twin.reweight(before, likelihood), strict=True):
        assert_allclose(found, expected, rtol=1e-9)
    assert twin.is_systematic(indices, result.weights) == (method == "systematic")
    return run


@pytest.mark.parametrize(
    ("n", "stride", "floor", "target"),
    [(100_000, 1, 3, 4), (1000, 1, 2.2, 3), (100, 1, 1, None), (100_001, 2, 1, None), (3_000_000, 1, 1, None)],
)
def test_reweight_and_resample(bench, n, stride, floor, target):
    before, likelihood = make_logs(n, stride)
    peers = [particles(before, likelihood, "systematic"), plain_numpy(before, likelihood)]
    work = f"{n:,} particles{', strided' * (stride > 1)}"
    bench.against(NAME, work, checked(before, likelihood), peers, floor, target)


@pytest.mark.parametrize("method", smc.METHODS[1:])
def test_other_schemes(bench, method):
    logs = make_logs(100_000)
    bench.against(NAME, f"100,000 particles, {method}", checked(*logs, method), [particles(*logs, method)])


def test_growth(bench):
    bench.growth(NAME, "100,000 particles", checked(*make_logs(10_000)), checked(*make_logs(100_000)))


def test_memory(bench):
    bench.memory(NAME, "3,000,000 particles", checked(*make_logs(3_000_000)), allowance=1.25 * 3_000_000 * 3 * 8)
