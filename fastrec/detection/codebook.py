"""The codebook: a forest whose leaves hold an object probability and votes for the object's centre and class."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import fastrec_ext as ext
from fastrec.core.state import State
from fastrec.detection.geometry import PATCH, Geometry
from fastrec.features.pyramid import CHANNELS

VOTES = 8
MAX_DEPTH = 32
MAX_TREES = 64
N_FEATURES = PATCH * CHANNELS * PATCH
TILE = 272
"""Columns of the grid in which an image's cells are laid out. Not a power of two, which would crowd the cache."""
NODE = np.dtype([("child", np.int32), ("offset", np.uint16), ("threshold", np.uint8), ("unused", np.uint8)])


def feature_offsets(columns: int) -> np.ndarray:
    """Where each feature of a patch lies from its first cell, in a grid with so many columns."""
    return (np.arange(PATCH * CHANNELS)[:, None] * columns + np.arange(PATCH)).ravel()


@dataclass(frozen=True)
class Codebook:
    """The nodes of all trees, as columns. fastrec_ext/ballots.pxd describes weights, ballots and screens."""

    trees: np.ndarray
    """(n_trees, 2) root and depth."""
    screens: np.ndarray
    children: np.ndarray
    """The left child, with the right one after it. A leaf is its own child."""
    features: np.ndarray
    thresholds: np.ndarray
    weights: np.ndarray
    ballots: np.ndarray

    @classmethod
    def join(cls, parts: list["Codebook"]) -> "Codebook":
        columns = {name: np.concatenate([part.state()[name] for part in parts]) for name in parts[0].state()}
        counts = [len(part.children) for part in parts]
        firsts = (np.cumsum(counts) - counts).astype(np.int32)
        columns["children"] += np.repeat(firsts, counts)
        columns["trees"][:, 0] += np.repeat(firsts, [len(part.trees) for part in parts])
        return cls(**columns)

    def route(self, grid: np.ndarray, voters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The voters that pass the screens, and their (n, n_trees) leaves. `voters` is overwritten."""
        leaves = np.empty((len(voters), len(self.trees)), np.int32)
        n = ext.voting.route(self, self._nodes(grid.shape[-1]), grid.reshape(-1), voters, leaves)
        return voters[:n], leaves[:n]

    @cached_property
    def tile_nodes(self) -> np.ndarray:
        return self._nodes(TILE)

    def _nodes(self, columns: int) -> np.ndarray:
        nodes = np.zeros(len(self.children), NODE)
        nodes["child"], nodes["threshold"] = self.children, self.thresholds
        nodes["offset"] = feature_offsets(columns)[self.features]
        return nodes.view(np.uint8).reshape(len(nodes), -1)

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @classmethod
    def restore(cls, state: State, geometry: Geometry) -> "Codebook":
        weights = state.array("weights", np.float32, (None,), 0, 1)
        n = len(weights)
        trees = state.array("trees", np.int32, (None, 2), 0, max(n - 1, MAX_DEPTH))
        state.require(1 <= len(trees) <= MAX_TREES, f"there must be 1 to {MAX_TREES} trees")
        state.require((trees.max(axis=0) <= [n - 1, MAX_DEPTH]).all(), "a tree's root or depth is out of range")
        children = state.array("children", np.int32, (n,), 0, n - 1)
        thresholds = state.array("thresholds", np.uint8, (n,))
        state.require((thresholds[children == n - 1] == 255).all(), "a node's right child is out of range")
        ballots = state.array("ballots", np.uint8, (n, 4, VOTES))
        limits = [2 * geometry.reach[0], 2 * geometry.reach[1], len(geometry.maps) - 1, 255]
        state.require((ballots.max(axis=(0, 2)) <= limits).all(), "a vote's offset or class is out of range")
        screens = state.array("screens", np.float32, (len(trees),), 0, MAX_TREES)
        features = state.array("features", np.uint16, (n,), 0, N_FEATURES - 1)
        return cls(trees, screens, children, features, thresholds, weights, ballots)
