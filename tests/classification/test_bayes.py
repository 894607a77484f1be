import pickle

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.datasets import load_digits, load_iris, load_wine, make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import check_estimator

import fastrec
from fastrec import BayesClassifier
from fastrec.metrics import expected_cost

WINE, IRIS = load_wine(return_X_y=True), load_iris(return_X_y=True)
VARIANTS = [{}, {"covariance": "tied"}, {"covariance": "diagonal"}, {"density": "parzen"}]
each_variant = pytest.mark.parametrize("options", VARIANTS, ids=str)


def two_gaussians(n, seed=0):
    """Unit covariance, with means 2 apart."""
    random = np.random.default_rng(seed)
    y = random.integers(0, 2, n)
    return random.normal(size=(n, 2)) + np.outer(y, [1.2, 1.6]), y


@each_variant
def test_scikit_learn_contract(options):
    check_estimator(BayesClassifier(**options), on_skip=None)


@pytest.mark.parametrize(
    ("covariance", "peer"),
    [
        ("full", QuadraticDiscriminantAnalysis()),
        ("tied", LinearDiscriminantAnalysis(solver="lsqr")),
        ("diagonal", GaussianNB(var_smoothing=0)),
    ],
)
def test_without_shrinkage_posteriors_are_scikit_learns(instruction_set, covariance, peer):
    X, y = WINE
    ours = BayesClassifier(covariance, shrinkage=None).fit(X, y)
    if covariance == "full":  # some versions of QDA divide by n - 1; these rows undo that
        divisor = peer.fit([[0], [2], [0], [2]], [0, 0, 1, 1]).scalings_[0][0]
        shrink = np.sqrt(1 - (divisor > 1.5) / np.bincount(y))[y, None]
        X = ours.means_[y] + (X - ours.means_[y]) * shrink
    np.testing.assert_allclose(ours.predict_proba(WINE[0]), peer.fit(X, y).predict_proba(WINE[0]), atol=1e-9)


@pytest.mark.parametrize("covariance", ["full", np.eye(2), [np.eye(2)] * 2], ids=["full", "known", "known each"])
def test_error_on_two_gaussians_is_the_closed_form(covariance):
    model, (X, y) = BayesClassifier(covariance).fit(*two_gaussians(20_000)), two_gaussians(200_000, 1)
    errors = [1 - model.score(X, y), model.bayes_error(), model.bayes_error(X)]
    np.testing.assert_allclose(errors, norm.cdf(-1), atol=0.006)  # three standard errors of the fitted gap


@pytest.mark.parametrize("load", [load_digits, load_wine])
def test_accuracy_with_defaults(load):
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    assert cross_val_score(BayesClassifier(), *load(return_X_y=True), cv=folds).mean() >= 0.98


def test_integrating_out_beats_filling_in():
    X, unseen, y, truth = train_test_split(*load_digits(return_X_y=True), random_state=0)
    model, absent = BayesClassifier().fit(X, y), np.random.default_rng(0).random(unseen.shape) < 0.3
    filled = model.score(np.where(absent, X.mean(axis=0), unseen), truth)
    assert model.score(np.where(absent, np.nan, unseen), truth) > filled + 0.02
    np.testing.assert_allclose(model.predict_proba(np.full((1, 64), np.nan))[0], model.priors_)


@pytest.mark.parametrize("covariance", ["full", "tied", "diagonal"])
def test_training_rows_may_be_incomplete(covariance):
    X, y = two_gaussians(4000)
    X = X @ [[1, 0.8], [0, 0.6]]
    holed = np.where(np.random.default_rng(1).random(X.shape) < 0.3, np.nan, X)
    whole, model = (BayesClassifier(covariance, shrinkage=0).fit(rows, y) for rows in (X, holed))
    np.testing.assert_allclose(model.covariances_, whole.covariances_, atol=0.07)


def test_posteriors_are_honest_with_more_features_than_samples():
    X, y = make_classification(2060, 200, n_informative=10, n_redundant=40, n_clusters_per_class=1, random_state=0)
    model = BayesClassifier().fit(X[:60], y[:60])
    error = 1 - model.score(X[60:], y[60:])
    assert error < 0.25
    assert model.bayes_error(X[60:]) == pytest.approx(error, abs=0.06)


@each_variant
def test_batches_give_the_model_of_one_fit(options):
    X, y = make_classification(1700, 5, n_informative=3, n_classes=3, random_state=0)
    weights = np.random.default_rng(0).integers(0, 9, len(y))
    model = BayesClassifier(**options)
    for part in np.split(np.argsort(y), [1, 400]):
        model.partial_fit(X[part], y[part], [0, 1, 2], weights[part] + (len(part) == 1))
    weights[np.argsort(y)[0]] += 1
    once = BayesClassifier(**options).fit(X.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(model.predict_proba(X[:99]), once.predict_proba(X[:99]), atol=1e-9)


def test_a_refused_batch_loses_nothing():
    model = BayesClassifier().fit(*IRIS)
    before = model.predict_proba(IRIS[0])
    with pytest.raises(ValueError, match=r"labels \[7\]"):
        model.partial_fit(IRIS[0][:1], [7])
    with pytest.raises(ValueError, match="infinity"):
        model.fit([[np.inf], [0]], [0, 1])
    np.testing.assert_array_equal(model.predict_proba(IRIS[0]), before)


def test_units_and_threads_do_not_matter():
    X, y = WINE
    many, units = np.tile(X, (80, 1)), np.logspace(-30, 30, X.shape[1])
    expected = BayesClassifier(n_jobs=1).fit(X, y).predict_proba(many)
    np.testing.assert_array_equal(BayesClassifier(n_jobs=2).fit(X, y).predict_proba(many), expected)
    np.testing.assert_allclose(BayesClassifier().fit(X * units, y).predict_proba(many * units), expected, atol=1e-7)


def test_priors_and_costs_move_the_boundary_as_theory_says():
    # With known unit variance and means 0 and 2, the boundary is at 1 + log(odds against class 1) / 2.
    for options in ({"priors": [0.8, 0.2]}, {"cost": [[0, 4], [1, 0]]}):
        model = BayesClassifier([[1.0]], **options).fit([[0], [2]], ["a", "b"])
        assert model.predict(1 + np.log(4) / 2 + np.array([[-1e-6], [1e-6]])).tolist() == ["a", "b"]
    np.testing.assert_allclose(model.expected_cost([[1]]), [[0.5, 2]])


@pytest.mark.parametrize("label", [None, -1, "ask a person"])
def test_rejecting_lowers_the_cost(label):
    X, y = two_gaussians(3000)
    model = BayesClassifier(reject_cost=0.2, reject_label=label).fit(X, y)
    decided = model.predict(X)
    np.testing.assert_array_equal(decided == label, model.predict_proba(X).max(axis=1) < 0.8)
    assert model.score(X, y) == np.mean(decided == y)
    forced = expected_cost(y, model.set_params(reject_cost=None).predict(X))
    assert expected_cost(y, decided, reject_cost=0.2, reject_label=label) < 0.8 * forced


@each_variant
@pytest.mark.parametrize("amount", ["auto", None, 0.3])
def test_degenerate_data(options, amount):
    X, y = IRIS
    X = np.column_stack([X, np.full(len(X), 0.1), X[:, 0] - X[:, 1]])  # a constant, and a singular covariance
    X, y = np.vstack([X, [9, 9, 9, 9, 0.1, 0]]), np.append(y, 3)  # a class of one
    model = BayesClassifier(shrinkage=amount, **options).fit(X, y)
    X[:, 4] = 1e9
    assert model.score(X, y) > 0.85
    assert model.predict(X[-1:] + np.array([0.1, 0.1, 0, 0, 0, 0])) == 3
    np.testing.assert_allclose(model.predict_proba(np.full((1, 6), 1e100)).sum(), 1)
    assert model.fit([[1, 2], [3, 2]], ["a", "b"]).predict([[1.4, 0], [2.6, 0]]).tolist() == ["a", "b"]
    np.testing.assert_allclose(model.fit([[1]] * 4, [0, 0, 0, 1]).predict_proba([[1]]), [[0.75, 0.25]])
    assert model.fit(X, np.zeros(len(X))).predict_proba(X[:1]).tolist() == [[1]]


def test_huge_matrices_are_avoided_or_refused():
    X, y = make_classification(20, 6000, random_state=0)
    assert BayesClassifier().fit(X, y).covariances_.shape == (2, 6000)
    with pytest.raises(ValueError, match="over the limit"):
        BayesClassifier(shrinkage=0.5).fit(X, y)


@pytest.mark.parametrize(
    "options",
    [
        {"priors": [0.5, 0.4, 0.3]},
        {"priors": [0.5, 0.5]},
        {"priors": {0: 1}},
        {"priors": [np.nan, 0.5, 0.5]},
        {"cost": np.ones((2, 3))},
        {"cost": np.full((3, 3), np.inf)},
        {"covariance": "round"},
        {"covariance": np.eye(3)},
        {"covariance": -np.eye(4)},
        {"shrinkage": 2},
        {"reject_cost": np.inf},
        {"reject_label": 1, "reject_cost": 0.1},
    ],
    ids=str,
)
def test_a_bad_argument_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        BayesClassifier(**options).fit(*IRIS)


def test_infinite_values_are_refused_beside_missing_ones():
    with pytest.raises(ValueError, match="X contains infinity"):
        BayesClassifier().fit(*IRIS).predict(np.array([[np.nan, -np.inf, 0, 0]]))


@pytest.mark.parametrize("options", [*VARIANTS, {"covariance": np.eye(4), "cost": 1 - np.eye(3)}], ids=str)
def test_a_saved_model_predicts_and_goes_on_learning(options, tmp_path):
    X, y = IRIS[0], np.array(["x", "y", "z"])[IRIS[1]]
    model = BayesClassifier(**options).fit(X[::2], y[::2])
    model.save(tmp_path / "model.fastrec")
    copies = [fastrec.load(tmp_path / "model.fastrec"), pickle.loads(pickle.dumps(model))]
    for _ in range(2):
        for copy in copies:
            np.testing.assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
        for each in (model, *copies):
            each.partial_fit(X[1::2], y[1::2])


@pytest.mark.parametrize(
    "change",
    [{"features": np.array([0, 4])}, {"features": np.zeros(0, int)}, {"covariances": np.zeros((3, 4, 4))}],
    ids=["index", "no features", "singular"],
)
def test_an_altered_file_is_refused(change, tmp_path, monkeypatch):
    model = BayesClassifier().fit(*IRIS)
    state = model._get_state() | change
    monkeypatch.setattr(model, "_get_state", lambda: state)
    model.save(tmp_path / "model.fastrec")
    with pytest.raises(fastrec.ModelFileError):
        fastrec.load(tmp_path / "model.fastrec")
