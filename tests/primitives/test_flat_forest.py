import pickle
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import NotFittedError

from fastrec import FlatForest
from tests.primitives.layouts import layouts
from tests.twins import flat_forest as twin

pytestmark = pytest.mark.usefixtures("instruction_set")


def make_rows(n, seed, missing=0.0):
    rng = np.random.default_rng(seed)
    return np.where(rng.random((n, 7)) < missing, np.nan, rng.uniform(-100, 400, (n, 7)))


@cache
def fitted(kind=RandomForestClassifier, outputs=1, missing=0.0):
    rows, noise = make_rows(600, 0, missing), np.random.default_rng(1).normal(0, 60, (600, 2))
    targets = np.nan_to_num(rows[:, :2], nan=500) + noise
    if "Classifier" in kind.__name__:
        targets = np.array(["ant", "bee", "fly"])[(targets // 150).astype(int) % [3, 2]]
    return kind(5, random_state=0).fit(rows, targets[:, :outputs].squeeze())


def assert_same_answers(forest, rows, flat=None):
    flat = flat or FlatForest.from_sklearn(forest)
    assert_array_equal(flat.apply(rows), forest.apply(rows), strict=True)
    assert_array_equal(flat.predict(rows), forest.predict(rows), strict=True)
    if hasattr(forest, "predict_proba"):
        np.testing.assert_equal(flat.predict_proba(rows), forest.predict_proba(rows))


@pytest.mark.parametrize("missing", [0.0, 0.2])
@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize(
    "kind", [RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor]
)
def test_gives_scikit_learn_s_answers(kind, outputs, missing):
    rows = np.vstack([make_rows(2100, 2), make_rows(101, 3, 0.3)])
    assert_same_answers(fitted(kind, outputs, missing), rows)
    assert_same_answers(fitted(kind, outputs, missing), np.clip(rows[:2100], 0, 255).astype(np.uint8))


@given(st.integers(0, 150), st.sampled_from(["f8", "f4", "u1", "i2", "?"]), layouts)
def test_matches_its_twin(n, dtype, layout):
    rows = np.clip(make_rows(n, n), 0, 255).astype(dtype)
    assert_array_equal(FlatForest.from_sklearn(fitted()).apply(layout(rows)), twin.apply(fitted(), rows))


def test_values_at_and_beside_the_thresholds():
    forest = fitted(ExtraTreesRegressor)
    at = np.concatenate([estimator.tree_.threshold for estimator in forest.estimators_]).astype(np.float32)
    largest = np.finfo(np.float32).max
    values = np.concatenate([at, np.nextafter(at, largest), np.nextafter(at, -largest), [largest / 16, -largest / 16]])
    assert_same_answers(forest, np.tile(values[:, None], 7))


def test_trees_of_one_leaf_and_very_wide_rows():
    assert_same_answers(RandomForestClassifier(70).fit([[0], [1]], [4, 4]), [[3]])
    rows = np.zeros((6, 70_000), np.uint8)
    rows[:3, -1] = 9
    assert_same_answers(ExtraTreesClassifier(2, max_features=None).fit(rows, rows[:, -1]), rows)


def test_sparse_rows_threads_and_pickle():
    flat = pickle.loads(pickle.dumps(FlatForest.from_sklearn(fitted(), n_jobs=2)))
    assert_same_answers(fitted(), sparse.csc_matrix(np.maximum(make_rows(5000, 4), 0)), flat)


def test_columns_in_another_order_are_refused():
    class Table(np.ndarray):
        columns = tuple("abcdefg")

    flat, rows = FlatForest.from_sklearn(fitted()), make_rows(3, 0).view(Table)
    flat.feature_names_in_ = np.array(Table.columns)
    assert len(flat.predict(rows)) == 3
    rows.columns = tuple("bacdefg")
    with pytest.raises(ValueError, match="columns"):
        flat.predict(rows)


@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e300])
def test_infinite_values_are_refused(value):
    rows = make_rows(3000, 0)
    rows[2500, 6] = value
    with pytest.raises(ValueError, match="row 2500"):
        FlatForest.from_sklearn(fitted()).predict(rows)


def test_bad_input():
    for rows in np.zeros(7), np.zeros((2, 6)), np.zeros((2, 7, 1)):
        with pytest.raises(ValueError, match=r"shape \(n, 7\)"):
            FlatForest.from_sklearn(fitted()).apply(rows)
    with pytest.raises(NotFittedError):
        FlatForest.from_sklearn(RandomForestClassifier())
    with pytest.raises(TypeError, match="DecisionTreeClassifier"):
        FlatForest.from_sklearn(fitted().estimators_[0])
    with pytest.raises(AttributeError, match="regression"):
        FlatForest.from_sklearn(fitted(RandomForestRegressor)).predict_proba(make_rows(1, 0))
