import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax
from sklearn.datasets import load_iris, make_circles

from fastrec import BayesClassifier
from fastrec.classification import gaussians, shrinkage
from fastrec.classification.gaussians import Gaussians
from fastrec.classification.statistics import Sample, Statistics
from tests.twins.mahalanobis import log_likelihoods


@given(
    st.integers(0, 27),
    st.integers(1, 19),
    st.sampled_from(["full", "tied", "diagonal"]),
    st.sampled_from([0, 0.4]),
    st.sampled_from([1, -2]),
)
def test_gaussians_equal_their_twin(instruction_set, n, d, structure, missing, stride):
    random = np.random.default_rng(n * d)
    means, roots = random.normal(size=(3, d)), random.normal(size=(3, d, d + 2))
    full = roots @ roots.transpose(0, 2, 1)
    given_as, full = {
        "full": (full, full),
        "tied": (full[:1], full[[0, 0, 0]]),
        "diagonal": (np.einsum("kii->ki", full), full * np.eye(d)),
    }[structure]
    rows = random.normal(size=(n * abs(stride), d * abs(stride)))[::stride, ::stride]
    rows[random.random(rows.shape) < missing] = np.nan
    rows.flags.writeable = False
    ours, twin = Gaussians(means, given_as).log_likelihoods(rows, missing > 0), log_likelihoods(rows, means, full)
    np.testing.assert_allclose(ours - ours[0], twin - twin[0], atol=1e-8)


def test_a_large_matrix_is_whitened_in_halves(monkeypatch):
    covariance = np.cov(np.random.default_rng(0).normal(size=(11, 30)))[None]
    whole = Gaussians(np.zeros((1, 11)), covariance).whitening
    monkeypatch.setattr(gaussians, "LARGEST_BLOCK", 3)
    np.testing.assert_allclose(Gaussians(np.zeros((1, 11)), covariance).whitening, whole, atol=1e-12)


@pytest.mark.parametrize("d", [4, 30])
@pytest.mark.parametrize("structure", ["full", "tied"])
def test_leaving_out_by_formula_equals_refitting(structure, d):
    random = np.random.default_rng(0)
    sample = Sample(random.normal(size=(15, d)), np.arange(15) % 3, random.uniform(0.5, 2, 15))
    whole, rest = Statistics.of(sample, 3, structure), Statistics.of(sample[1:], 3, structure)
    for pooling, by_formula in shrinkage.held_out_log_likelihoods(whole, sample, sample, "variance"):
        own, shared = (np.resize(factors, 3)[:, None, None] for factors in shrinkage._mixture(whole, pooling))
        mixed = own * rest.scatter + shared * rest.scatter.sum(axis=0) / whole.counts.sum()
        amount = shrinkage.SHRINKAGES[4]
        covariances = (1 - amount) * mixed + amount * np.diag(whole.within_variances)
        refitted = log_likelihoods(sample.rows[:1], rest.means, covariances)[:, 0]
        np.testing.assert_allclose(by_formula[4, :, 0] - by_formula[4, 0, 0], refitted - refitted[0], atol=1e-8)


def test_parzen_is_a_sum_of_windows_with_missing_features_integrated_out():
    X, y = (values[::5] for values in load_iris(return_X_y=True))
    model = BayesClassifier(density="parzen", bandwidth=0.7, shrinkage=0.2).fit(X, y)
    rows = X[::3] + 0.2
    rows[::2, 1] = rows[0] = np.nan
    windows = log_likelihoods(rows, X, 0.49 * model.covariances_[y])
    expected = softmax([logsumexp(windows[y == label], axis=0) for label in range(3)], axis=0)
    np.testing.assert_allclose(model.predict_proba(rows), expected.T, atol=1e-9)


def test_parzen_learns_classes_that_are_not_gaussian():
    X, y = make_circles(600, noise=0.05, factor=0.7, random_state=0)
    parzen, gaussian = (BayesClassifier(density=name).fit(X[:300], y[:300]) for name in ("parzen", "gaussian"))
    assert parzen.score(X[300:], y[300:]) > 0.98 > gaussian.score(X[300:], y[300:])
    assert parzen.bayes_error() < 0.1 < gaussian.bayes_error()
