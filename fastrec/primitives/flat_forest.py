"""Fast inference for a fitted scikit-learn forest, with the forest's own answers."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

import fastrec_ext as ext
from fastrec.core.threads import chunks, parallel_map
from fastrec.primitives.arrays import as_real
from fastrec.primitives.tree_packing import PackedTrees, pack_trees

BLOCK_BYTES = 2**19  # of rows that go through each tree in turn: they and one tree should fit in the L2 cache
MAX_WALKS = 2**20  # rows times trees in one kernel call, so that Ctrl-C gets through


class FlatForest:
    """A forest packed into flat arrays. Make one with `from_sklearn`.

    It keeps no reference to the forest, can be pickled, and can serve many threads at once. Rows are an (n, n_features)
    array, data frame or sparse matrix. uint8 and float32 are read in place; other types are rounded to float32, as
    scikit-learn rounds them. NaN takes the branch that the forest learnt for it.

    Attributes
    ----------
    classes_ : as the forest's, or None for a regressor.
    n_features_in_, feature_names_in_, n_outputs_ : as the forest's; the names are None if it had none.
    n_jobs : threads, which do not change the answer.
    """

    def __init__(self, packed: PackedTrees, forest: Any, n_jobs: int | None) -> None:
        self._packed = packed
        self.classes_ = copy.deepcopy(getattr(forest, "classes_", None))
        self.n_features_in_: int = forest.n_features_in_
        self.feature_names_in_ = getattr(forest, "feature_names_in_", None)
        self.n_outputs_: int = forest.n_outputs_
        self.n_jobs = n_jobs

    @classmethod
    def from_sklearn(cls, forest: Any, *, n_jobs: int | None = None) -> "FlatForest":
        """Pack a fitted random forest or extra-trees ensemble, a classifier or a regressor.

        `n_jobs` is the forest's own unless it is given.
        """
        from sklearn import ensemble
        from sklearn.utils.validation import check_is_fitted

        classifiers = ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier
        if not isinstance(forest, (*classifiers, ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor)):
            raise TypeError(f"forest must be a scikit-learn random forest or extra trees, not {type(forest).__name__}")
        check_is_fitted(forest)
        packed = pack_trees([estimator.tree_ for estimator in forest.estimators_])
        return cls(packed, forest, forest.n_jobs if n_jobs is None else n_jobs)

    def apply(self, X: Any) -> np.ndarray:
        """(n, n_trees): scikit-learn's index of the leaf that each row reaches in each tree."""
        rows, packed = self._check(X), self._packed
        leaves = np.empty((rows.shape[0], len(packed.trees)), np.int64, order="F")

        def walk(part: slice) -> None:
            ext.flat_forest.walk(*self._prepare(rows, part), packed.names, leaves[part], None, None)

        self._in_blocks(walk, rows)
        return leaves

    def predict_proba(self, X: Any) -> Any:
        """(n, n_classes) probabilities, or a list of them if there are several outputs."""
        if self.classes_ is None:
            raise AttributeError("a regression forest has no predict_proba; use predict")
        means = self._mean_values(X)
        if self.n_outputs_ == 1:
            return means
        by_output = np.split(means, self.n_outputs_, axis=1)
        return [part[:, : len(classes)] for part, classes in zip(by_output, self.classes_, strict=True)]

    def predict(self, X: Any) -> np.ndarray:
        """(n,) classes or values, or (n, n_outputs) if there are several outputs."""
        if self.classes_ is None:
            means = self._mean_values(X)
            return means[:, 0] if self.n_outputs_ == 1 else means
        probabilities = self.predict_proba(X)
        if self.n_outputs_ == 1:
            return self.classes_[probabilities.argmax(axis=1)]
        pairs = zip(self.classes_, probabilities, strict=True)
        return np.column_stack([classes[part.argmax(axis=1)] for classes, part in pairs])

    def _mean_values(self, X: Any) -> np.ndarray:
        rows, packed = self._check(X), self._packed
        means = np.empty((rows.shape[0], packed.values.shape[1]))

        def walk(part: slice) -> None:
            ext.flat_forest.walk(*self._prepare(rows, part), None, None, packed.values, means[part])

        self._in_blocks(walk, rows)
        return means

    def _check(self, X: Any) -> Any:
        known = self.feature_names_in_
        if known is not None and hasattr(X, "columns") and list(X.columns) != list(known):
            raise ValueError(f"X must have the columns that the forest was fitted on, in order: {list(known)}")
        rows = X.tocsr() if hasattr(X, "tocsr") else np.asarray(X)
        if rows.shape[1:] != (self.n_features_in_,):
            raise ValueError(f"X must have shape (n, {self.n_features_in_}), not {rows.shape}")
        return rows

    def _in_blocks(self, walk: Callable[[slice], None], rows: Any) -> None:
        n = rows.shape[0]
        if n == 1:
            walk(slice(0, 1))
            return
        row_bytes = self.n_features_in_ * (1 if rows.dtype == np.uint8 else 4)
        size = min(ext.flat_forest.BLOCK, max(BLOCK_BYTES // row_bytes, 64), MAX_WALKS // len(self._packed.trees))
        parallel_map(walk, chunks(n, max(1, min(size, 2**28 // row_bytes))), self.n_jobs)  # offsets are 32-bit

    def _prepare(self, rows: Any, part: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The fastest form of the nodes that suits these rows, the table of trees, and the rows as bytes."""
        packed = self._packed
        block = rows[part] if isinstance(rows, np.ndarray) else rows[part].toarray()
        if block.dtype == np.uint8 and packed.byte_nodes is not None:
            return packed.byte_nodes, packed.trees, np.ascontiguousarray(block)
        block = as_real(block, "X", np.float32)
        if ext.flat_forest.all_finite(block):
            return packed.float_nodes, packed.trees, block.view(np.uint8)
        if np.isinf(block).any():
            row = part.start + np.isinf(block).any(axis=1).argmax()
            raise ValueError(f"row {row} of X holds infinity or a value too large for float32")
        return packed.missing_nodes, packed.trees, block.view(np.uint8)
