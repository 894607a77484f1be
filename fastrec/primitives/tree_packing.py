"""Laying scikit-learn's trees out as the nodes of fastrec_ext/tree_walk.pxd."""

from dataclasses import dataclass
from typing import Any

import numpy as np

BYTE_NODE = np.dtype([("child", "i4"), ("offset", "u2"), ("threshold", "u1"), ("unused", "u1")])
FLOAT_NODE = np.dtype([("child", "i4"), ("offset", "i4"), ("threshold", "f4")])
MISSING_NODE = np.dtype([*FLOAT_NODE.descr, ("missing_goes_right", "i4")])

# A sweep for finished samples costs about two steps, so it only pays once this share of them has arrived,
# and with this many levels still to go.
ARRIVED_AT_FIRST_SWEEP = 0.5
MIN_LEVELS_AFTER_SWEEP = 4


@dataclass(frozen=True)
class PackedTrees:
    """The same nodes in three forms, each (n_nodes, bytes in a node) uint8, and what their leaves hold."""

    trees: np.ndarray  # (n_trees, 3): root, steps before the first sweep, depth
    byte_nodes: np.ndarray | None  # for uint8 rows; None if a feature's index does not fit
    float_nodes: np.ndarray  # for float32 rows without NaN
    missing_nodes: np.ndarray  # for any float32 rows
    names: np.ndarray  # (n_nodes,): scikit-learn's number for each node, within its tree
    values: np.ndarray  # (n_nodes, n_outputs * the most classes of any output)


def pack_trees(trees: list[Any]) -> PackedTrees:
    """From the `tree_` attributes of fitted scikit-learn trees."""
    roots = np.cumsum([0] + [tree.node_count for tree in trees])
    if roots[-1] >= 2**31:
        raise ValueError(f"the forest has {roots[-1]:,} nodes, over the limit of {2**31 - 1:,}")
    parts = [_pack_tree(tree, root) for tree, root in zip(trees, roots, strict=False)]
    nodes, names, values = (np.concatenate(column) for column in zip(*parts, strict=True))
    return PackedTrees(
        trees=np.array([(root, *_schedule(tree)) for tree, root in zip(trees, roots, strict=False)], np.int32),
        byte_nodes=_as_bytes(_for_uint8(nodes)) if nodes["offset"].max() < 2**16 else None,
        float_nodes=_as_bytes(nodes[["child", "offset", "threshold"]].astype(FLOAT_NODE)),
        missing_nodes=_as_bytes(nodes),
        names=names.astype(np.int32),
        values=values,
    )


def _pack_tree(tree: Any, root: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes, renumbered so that siblings are neighbours, with their old numbers and their values."""
    left, right = tree.children_left, tree.children_right
    names = np.append(0, np.column_stack([left, right])[left >= 0])
    places = root + np.argsort(names)
    splits = left[names] >= 0
    nodes = np.empty(len(names), MISSING_NODE)
    nodes["child"] = places[np.where(splits, left[names], names)]
    nodes["offset"] = np.where(splits, tree.feature[names], 0)
    nodes["threshold"] = np.where(splits, _round_down(tree.threshold[names]), np.inf)
    nodes["missing_goes_right"] = splits & (tree.missing_go_to_left[names] == 0)
    return nodes, names, tree.value[names].reshape(len(names), -1)


def _round_down(thresholds: np.ndarray) -> np.ndarray:
    """The float32 thresholds that every float32 value compares with as it does with these float64 ones."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def _for_uint8(nodes: np.ndarray) -> np.ndarray:
    always_right = nodes["threshold"] < 0  # no byte is that low, so such a node points straight at its right child
    packed = np.zeros(len(nodes), BYTE_NODE)
    packed["child"] = nodes["child"] + always_right
    packed["offset"] = nodes["offset"]
    packed["threshold"] = np.where(always_right, 255, np.minimum(nodes["threshold"], 255))
    return packed


def _schedule(tree: Any) -> tuple[int, int]:
    """The steps to take before the first sweep, judged from where the training samples ended, and the depth."""
    leaves = tree.children_left < 0
    arrived = np.bincount(tree.compute_node_depths()[leaves] - 1, tree.n_node_samples[leaves]).cumsum()
    steps, depth = int(np.searchsorted(arrived, ARRIVED_AT_FIRST_SWEEP * arrived[-1])), len(arrived) - 1
    return steps if depth - steps >= MIN_LEVELS_AFTER_SWEEP else depth, depth


def _as_bytes(nodes: np.ndarray) -> np.ndarray:
    return nodes.view(np.uint8).reshape(len(nodes), -1)
