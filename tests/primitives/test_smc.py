from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from fastrec import smc
from tests.primitives.layouts import layouts
from tests.twins import smc as twin

pytestmark = pytest.mark.usefixtures("instruction_set")
methods = pytest.mark.parametrize("method", smc.METHODS)
logs = st.floats(-2000, 2000) | st.just(-np.inf)


@given(arrays(float, st.tuples(st.just(2), st.integers(1, 70)), elements=logs, fill=st.nothing()), layouts)
def test_reweight_matches_its_twin(pair, layout):
    pair[:, -1] = 0
    before, likelihood = layout(pair[0]), layout(pair[1])
    for found, expected in zip(astuple(smc.reweight(before, likelihood)), twin.reweight(*pair), strict=True):
        assert_allclose(found, expected, rtol=1e-10, atol=1e-10)
    assert_array_equal([before, likelihood], pair)


def test_reweight_matches_scipy():
    before, likelihood = np.random.default_rng(0).normal(0, 20, (2, 1001))
    result = smc.reweight(before, likelihood)
    assert_allclose(result.weights, special.softmax(before + likelihood), rtol=1e-11)
    assert result.log_evidence == pytest.approx(special.logsumexp(likelihood, b=special.softmax(before)))
    assert result.ess == pytest.approx(smc.effective_sample_size(result.weights * 1e300))


@pytest.mark.parametrize("level", [-1e300, 1e300])
def test_huge_log_likelihoods_keep_the_weights_normalised(level):
    result = smc.reweight(np.zeros(9), np.full(9, level))
    assert_allclose([result.weights, np.exp(result.log_weights)], 1 / 9)


@methods
def test_a_particle_filter_matches_the_kalman_filter(method):
    rng, n = np.random.default_rng(1), 50_000
    particles, log_weights, evidence = rng.normal(size=n), np.zeros(n), 0
    mean, variance, exact_evidence = 0, 1, 0
    for step, seen in enumerate([0.5, 1.5, 0.7, -0.4, 0.2]):
        if step % 2:
            particles, log_weights = particles[smc.resample(np.exp(log_weights), method, rng)], np.zeros(n)
        particles = particles + rng.normal(size=n)
        weights, log_weights, _, gain = astuple(smc.reweight(log_weights, stats.norm.logpdf(seen, particles)))
        evidence += gain
        variance += 1
        exact_evidence += stats.norm.logpdf(seen, mean, np.sqrt(variance + 1))
        mean, variance = (mean + variance * seen) / (variance + 1), variance / (variance + 1)
    found = weights @ particles, weights @ (particles - mean) ** 2, evidence
    assert found == pytest.approx((mean, variance, exact_evidence), abs=0.025)


@methods
def test_resampling_is_unbiased(method):
    weights, runs = np.array([0, 0.02, 0.31, 0, 0.17, 0.5, 0]), 4000
    counts = np.array([np.bincount(smc.resample(weights, method, seed), minlength=7) for seed in range(runs)])
    spread = np.sqrt(7 * weights * (1 - weights))
    assert (abs(counts.mean(axis=0) - 7 * weights) <= 4 * spread / np.sqrt(runs)).all()
    if method == "multinomial":
        assert_allclose(counts.std(axis=0), spread, rtol=0.08)
    else:
        assert counts.var(axis=0).sum() < 0.5 * (spread**2).sum()


@methods
@given(
    arrays(float, st.integers(1, 70), elements=st.floats(0, 1e308) | st.floats(0, 1) | st.just(0)).filter(np.any),
    st.none() | st.integers(0, 200),
    st.integers(0, 2**70),
    layouts,
)
def test_counts_stay_within_each_scheme_s_bounds(method, weights, size, seed, layout):
    indices = smc.resample(layout(weights), method, seed, size=size)
    assert len(indices) == (len(weights) if size is None else size)
    assert (indices >= 0).all() and (weights[indices] > 0).all()
    weights = weights / weights.max()
    excess = np.bincount(indices, minlength=len(weights)) - len(indices) * weights / weights.sum()
    if method == "systematic" and len(indices):
        assert twin.is_systematic(indices, weights)
    elif method == "stratified":
        assert abs(excess).max() < 2
    elif method == "residual":
        assert excess.min() > -1


def test_only_systematic_draws_pass_for_systematic():
    weights = np.random.default_rng(0).random(100)
    assert twin.is_systematic(twin.systematic(weights, 0.3), weights)
    assert not twin.is_systematic(smc.resample(weights, "stratified", 0), weights)


@pytest.mark.parametrize("method", ["systematic", "stratified", "residual"])
@pytest.mark.parametrize("weight", [1 / 49, 5e-324, 1e308])
def test_equal_weights_keep_every_particle(method, weight):
    assert_array_equal(smc.resample(np.full(49, weight), method, 3), np.arange(49))


def test_seeds_repeat_and_generators_advance():
    def draw(state):
        return smc.resample(np.ones(50), "multinomial", state).tolist()

    assert draw(5) == draw(np.int64(5)) != draw(6)
    assert draw(None) != draw(None)
    for make in np.random.default_rng, np.random.RandomState:
        generator = make(0)
        assert draw(generator) == draw(make(0)) != draw(generator)


@pytest.mark.parametrize("place", [0, 5, 10])
@pytest.mark.parametrize("value", [np.nan, np.inf, -1])
def test_a_bad_value_is_named(place, value):
    values = np.ones(11)
    values[place] = value
    with pytest.raises(ValueError, match=rf"weights\[{place}\]"):
        smc.resample(values)
    if value != -1:
        with pytest.raises(ValueError, match=f"log_likelihood .* index {place}"):
            smc.reweight(np.zeros(11), values)
        with pytest.raises(ValueError, match=f"log_weights .* index {place}"):
            smc.reweight(values, np.zeros(11))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: smc.resample(np.zeros(9)), "all zero"),
        (lambda: smc.resample([]), "shape"),
        (lambda: smc.resample([[1]]), "shape"),
        (lambda: smc.resample([1j]), "real numbers"),
        (lambda: smc.resample([1], "best"), "method"),
        (lambda: smc.resample([1], size=2**40), "size"),
        (lambda: smc.resample([1], random_state=0.5), "random_state"),
        (lambda: smc.resample(np.broadcast_to(1, 2**40)), "shape"),
        (lambda: smc.reweight([0, -np.inf], [-np.inf, 0]), "weight is zero"),
        (lambda: smc.reweight([1e308], [1e308]), "overflows"),
        (lambda: smc.reweight([0, 0], [0]), "2 log_weights but 1"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("order", "<>")
def test_a_spelt_out_byte_order_changes_nothing(order):
    plain = np.arange(9.0)
    spelt = plain.astype(plain.dtype.newbyteorder(order))
    assert smc.reweight(spelt, spelt).ess == smc.reweight(plain, plain).ess
    assert smc.resample(spelt, random_state=0).tolist() == smc.resample(plain, random_state=0).tolist()
