"""Forest traversal in plain NumPy."""

import numpy as np


def apply(forest, rows):
    rows = np.asarray(rows, np.float32)
    return np.column_stack([_leaves(estimator.tree_, rows) for estimator in forest.estimators_])


def _leaves(tree, rows):
    at = np.zeros(len(rows), int)
    for _ in range(tree.max_depth):
        values = rows[np.arange(len(rows)), np.maximum(tree.feature[at], 0)]
        left = np.where(np.isnan(values), tree.missing_go_to_left[at], values <= tree.threshold[at])
        child = np.where(left, tree.children_left[at], tree.children_right[at])
        at = np.where(child < 0, at, child)
    return at
