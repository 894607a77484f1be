import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import check_estimator

from fastrec import BayesClassifier
from fastrec.classification import ForwardSelector, bhattacharyya_distance, fisher_ratio

X, y = load_wine(return_X_y=True)
CRITERIA = ["bhattacharyya", "fisher"]


@pytest.mark.parametrize(
    "selector",
    [
        *(ForwardSelector(2, criterion) for criterion in CRITERIA),
        SelectKBest(fisher_ratio, k=1),
        SelectKBest(bhattacharyya_distance, k=1),
    ],
)
def test_scikit_learn_contract(selector):
    check_estimator(selector, on_skip=None)


def test_fisher_ratio_is_the_f_statistic_without_its_degrees_of_freedom():
    np.testing.assert_allclose(fisher_ratio(X, y), f_classif(X, y)[0] * 2 / (len(y) - 3))


def test_bhattacharyya_distance_sees_gaps_and_spreads():
    rows = [[-1, -1, 0.1], [1, 1, 0.1], [3, -3, 0.1], [5, 3, 0.1]]
    many = np.tile(rows, (10, 1))
    np.testing.assert_allclose(bhattacharyya_distance(many, [0, 0, 1, 1] * 10), [2, np.log(5 / 3) / 2, 0])


@pytest.mark.parametrize("criterion", CRITERIA)
def test_forward_scores_equal_the_matrix_formulas(criterion):
    rows, labels = np.tile(X[y < 2], (100, 1)), np.tile(y[y < 2], 100)  # so many that regularisation fades
    selector = ForwardSelector(4, criterion).fit(rows, labels)
    groups = [rows[labels == label][:, selector.order_] for label in (0, 1)]
    gap, (first, second) = groups[0].mean(axis=0) - groups[1].mean(axis=0), (np.cov(group.T) for group in groups)
    share, joint = labels.mean(), (first + second) / 2
    spread = np.log(np.linalg.det(joint) / np.sqrt(np.linalg.det(first @ second))) / 2
    expected = {
        "fisher": share * (1 - share) * gap @ np.linalg.solve((1 - share) * first + share * second, gap),
        "bhattacharyya": gap @ np.linalg.solve(joint, gap) / 8 + spread,
    }
    assert selector.scores_[-1] == pytest.approx(expected[criterion], rel=2e-3)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_forward_search_skips_copies_and_finds_helpers(criterion):
    labels = np.arange(400) % 2
    shared, noise, weak = np.random.default_rng(0).normal(size=(3, 400))
    signal = labels + shared + 0.2 * noise
    rows = np.column_stack([np.ones(400), signal, signal, weak + 0.3 * labels, shared])
    assert ForwardSelector(3, criterion).fit(rows, labels).order_.tolist() == [1, 4, 3]


def test_selector_and_classifier_in_a_grid_search():
    pipeline = Pipeline([("select", ForwardSelector()), ("decide", BayesClassifier())])
    search = GridSearchCV(pipeline, {"select__n_features": [1, 6], "decide__covariance": ["full", "tied"]}).fit(X, y)
    assert search.best_params_["select__n_features"] == 6
    assert search.best_score_ > 0.95
