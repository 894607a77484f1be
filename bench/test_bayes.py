import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

from bench.harness import Peer
from fastrec import BayesClassifier
from tests.twins import mahalanobis as twin


@pytest.mark.parametrize("n", [1, 100_000])
def test_posteriors(bench, n):
    rng, classes = np.random.default_rng(0), np.arange(5000) % 10
    training, rows = rng.normal(size=(5000, 64)) + 0.1 * classes[:, None], rng.normal(size=(n, 64))
    ours = BayesClassifier(shrinkage=None, n_jobs=1).fit(training, classes)
    theirs = QuadraticDiscriminantAnalysis().fit(training, classes)
    expected = softmax(twin.log_likelihoods(rows[:5], ours.means_, ours.covariances_).T, axis=1)
    assert_allclose(ours.predict_proba(rows)[:5], expected, atol=1e-6)
    peers = [Peer("scikit-learn's QDA", lambda: lambda: theirs.predict_proba(rows))]
    work = f"predict_proba, {n:,} × 64, 10 classes"
    bench.against("Bayes", work, lambda: ours.predict_proba(rows), peers, floor=2, target=2)
