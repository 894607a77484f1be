"""The sampler against problems with closed forms."""

import itertools

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.stats import multivariate_normal

import fastrec_ext as ext
from fastrec.landmarks.sampler import Belief, Likelihoods

K, SIDE, STEP = 4, 32, 0.25
RANDOM = np.random.default_rng(0)
MEAN = RANDOM.normal(0, 3, (K, 2))
ROOT = RANDOM.normal(0, 0.4, (2 * K, 2 * K))
PRIOR = ROOT @ ROOT.T + 0.3 * np.eye(2 * K)
OBSERVED = MEAN + RANDOM.normal(0, 1, (K, 2))
NOISE = np.array([[0.4, 0.15], [0.15, 0.3]])
ORDER = np.array([2, 0, 3, 1])


def likelihoods(floor):
    """floor + N(observed; x, NOISE) for each landmark, allowing for the spread of a cell."""
    cells = (np.indices((SIDE, SIDE)).T - SIDE // 2) * STEP
    values = multivariate_normal(cov=NOISE - np.eye(2) * STEP**2 / 4).pdf(cells)
    frames = np.column_stack([OBSERVED - SIDE // 2 * STEP, np.full(K, STEP)])
    return Likelihoods(np.float32([values] * K).copy(), frames, np.full(K, floor))


def exact(floor):
    """Mean, covariance, log evidence and visibility: a Kalman update for each choice of visible landmarks."""
    parts = []
    for seen in itertools.product([False, True], repeat=K):
        pick = np.eye(2 * K)[np.repeat(seen, 2)]
        spread = pick @ (PRIOR + block_diag(*[NOISE] * K)) @ pick.T
        gain, miss = PRIOR @ pick.T @ np.linalg.inv(spread), pick @ (OBSERVED - MEAN).ravel()
        weight = floor ** (K - sum(seen)) * (multivariate_normal(cov=spread).pdf(miss) if any(seen) else 1)
        mean = MEAN.ravel() + gain @ miss
        parts.append((weight, mean, PRIOR - gain @ pick @ PRIOR + np.outer(mean, mean), seen))
    weights, *moments = map(np.array, zip(*parts, strict=True))
    mean, second, visibility = (np.average(values, 0, weights) for values in moments)
    return mean, second - np.outer(mean, mean), np.log(weights.sum()), visibility


@pytest.mark.parametrize("floor", [0.0, 0.03])
@pytest.mark.parametrize("look_ahead", [False, True])
def test_mean_covariance_evidence_and_visibility(instruction_set, floor, look_ahead):
    belief = Belief(MEAN, PRIOR)
    if look_ahead:
        ext.look_ahead.Refinement(belief, likelihoods(floor), np.tile(ORDER, 2), np.empty(K)).absorb()
    particles = belief.sample(likelihoods(floor), ORDER, 30_001, np.random.default_rng(1))
    mean, covariance, log_evidence, visibility = exact(floor)
    found = np.cov(particles.shapes.reshape(-1, 2 * K).T, aweights=particles.weights)
    np.testing.assert_allclose(particles.mean.ravel(), mean, atol=0.03)
    np.testing.assert_allclose(found, covariance, atol=0.05 * covariance.max())
    np.testing.assert_allclose(particles.covariances[1], found[2:4, 2:4], rtol=1e-2)
    np.testing.assert_allclose(particles.visibility, visibility, atol=0.015)
    assert particles.log_evidence == pytest.approx(log_evidence, abs=0.03)


def test_gaussian_stand_ins_are_exact_so_no_particle_is_wasted(instruction_set):
    belief = Belief(MEAN, PRIOR)
    ext.look_ahead.Refinement(belief, likelihoods(0.0), ORDER, np.empty(K)).absorb()
    np.testing.assert_allclose(belief.mean.ravel(), exact(0.0)[0], atol=1e-3)
    weights = belief.sample(likelihoods(0.0), ORDER, 100, np.random.default_rng(1)).weights
    np.testing.assert_allclose(weights, 0.01, rtol=0.02)


def test_resampling_keeps_the_answer_when_the_evidence_is_far_from_the_prior(instruction_set):
    tight = PRIOR / 50 + np.tile(np.eye(2), (K, K)) * 4  # the points move together, but are seen to disagree
    start = OBSERVED + 0.7 * np.array([[1, 1], [2, 0], [0, 2], [1.5, 0.5]])
    runs = [Belief(start, tight).sample(likelihoods(0.0), ORDER, 2000, np.random.default_rng(i)) for i in range(40)]
    expected = multivariate_normal(cov=tight + block_diag(*[NOISE] * K)).logpdf((start - OBSERVED).ravel())
    assert len(np.unique(runs[0].shapes[:, ORDER[0], 0])) < 2000  # it did resample
    assert np.mean([np.exp(run.log_evidence - expected) for run in runs]) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("value", [0, np.nan])
def test_weights_that_are_all_zero_or_nan_are_an_error(instruction_set, value):
    broken = likelihoods(0.0)
    broken.values[1] = value
    with pytest.raises(ValueError, match="zero weight, or a weight is NaN"):
        Belief(MEAN, PRIOR).sample(broken, ORDER, 50, np.random.default_rng(1))
