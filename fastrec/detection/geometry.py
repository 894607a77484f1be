"""The sizes at which the detector works, all drawn from the training boxes."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastrec.core.boxes import extents, sizes
from fastrec.core.limits import MAX_IMAGE_SIDE
from fastrec.core.state import State
from fastrec.features.pyramid import CELL

PATCH = 4
"""Cells along the side of a patch, the unit that votes."""
LEVELS_PER_OCTAVE = 3
# An object is scaled to about this many pixels: less if the small ones have less detail to give, to save time.
WORKING_SIZE, WORKING_SHARE = (36, 64), 0.9
# Objects smaller than this would be enlarged over five times, at great cost and with nothing to see.
SMALLEST_OBJECT = 6
MAX_REACH = 40
# The search goes this far beyond the sizes seen in training.
SIZE_MARGIN = (0.8, 3.0)
# Where a photographer filled the frame with each object, its size in training says little, and the search is wider.
FRAMED_SHARE = 0.45
FRAMED_SHRINKAGE = 4


@dataclass(frozen=True)
class Geometry:
    cells: float
    """An object's size, the root of its box's area, in cells of the level that finds it."""
    reach: tuple[int, int]
    """The furthest that a vote goes in x and y, in cells."""
    ranges: np.ndarray
    """(n_classes, 2) least and greatest size searched for, in image pixels."""
    has_front: np.ndarray
    """(n_classes,) whether a class has a second Hough map, for objects that face backwards; see facing.py."""

    @classmethod
    def of(cls, boxes: np.ndarray, classes: np.ndarray, framed: np.ndarray, rotation: float) -> "Geometry":
        """From all training boxes, their class indices, and whether each class is framed."""
        seen = np.array([_usual_range(sizes(boxes[classes == c])) for c in range(len(framed))])
        working = float(np.clip(WORKING_SHARE * seen[:, 0].min(), *WORKING_SIZE))
        ranges = seen * SIZE_MARGIN
        widened = np.minimum(ranges[:, 0], np.maximum(seen[:, 0] / FRAMED_SHRINKAGE, working))
        ranges[framed] = np.column_stack([widened, np.full(len(framed), MAX_IMAGE_SIDE)])[framed]
        shapes = extents(boxes) / sizes(boxes)[:, None]
        half = np.max([np.quantile(shapes[classes == c], 0.95, axis=0) for c in range(len(framed))], axis=0) / 2
        half = np.minimum(half + half[::-1] * math.sin(math.radians(min(rotation, 90))), half.max())
        reach_x, reach_y = np.clip(np.ceil(half * working / CELL), 2, MAX_REACH).astype(int).tolist()
        return cls(working / CELL, (reach_x, reach_y), ranges, np.zeros(len(framed), bool)).with_ranges(ranges)

    def with_ranges(self, ranges: np.ndarray) -> "Geometry":
        return Geometry(self.cells, self.reach, np.clip(ranges, SMALLEST_OBJECT, MAX_IMAGE_SIDE), self.has_front)

    @cached_property
    def finest(self) -> float:
        """Image pixels to a working pixel, at the finest level."""
        return float(self.ranges[:, 0].min()) / (self.cells * CELL)

    @cached_property
    def maps(self) -> np.ndarray:
        """The class of each Hough map: first every class, then again those that may face backwards."""
        return np.concatenate([np.arange(len(self.ranges)), np.flatnonzero(self.has_front)])

    def map_of(self, classes: np.ndarray, backwards: np.ndarray) -> np.ndarray:
        second = len(self.ranges) + np.cumsum(self.has_front) - 1
        return np.where(backwards & self.has_front[classes], second[classes], classes)

    @cached_property
    def levels(self) -> list[tuple[float, list[int]]]:
        """Each level's object size in image pixels, finest first, and the Hough maps that are searched there."""
        steps = LEVELS_PER_OCTAVE * np.log2(self.ranges / self.ranges[:, 0].min())
        first, last = np.round(steps[self.maps]).astype(int).T
        wanted = [np.flatnonzero((first <= k) & (k <= last)).tolist() for k in range(last.max() + 1)]
        smallest = float(self.ranges[:, 0].min())
        return [(smallest * 2 ** (k / LEVELS_PER_OCTAVE), maps) for k, maps in enumerate(wanted) if maps]

    @cached_property
    def searched(self) -> np.ndarray:
        """(n_levels, n_maps) uint8: the maps of `levels`, as a table."""
        return np.array([np.bincount(maps, minlength=len(self.maps)) for _, maps in self.levels], np.uint8)

    def state(self) -> dict[str, Any]:
        return {
            "cells": self.cells,
            "reach_x": self.reach[0],
            "reach_y": self.reach[1],
            "ranges": self.ranges,
            "has_front": self.has_front,
        }

    @classmethod
    def restore(cls, state: State, n_classes: int) -> "Geometry":
        ranges = state.array("ranges", np.float64, (n_classes, 2), SMALLEST_OBJECT, MAX_IMAGE_SIDE)
        state.require((ranges[:, 0] <= ranges[:, 1]).all(), "a range of sizes is reversed")
        reach = state.integer("reach_x", 2, MAX_REACH), state.integer("reach_y", 2, MAX_REACH)
        return cls(state.number("cells", 4, 16), reach, ranges, state.array("has_front", bool, (n_classes,)))


def _usual_range(size: np.ndarray) -> tuple[float, float]:
    """The least and greatest of some sizes, but for outliers: one stray click must not slow every search tenfold."""
    least, greatest = np.quantile(size, [0.02, 0.98])
    return min(max(least, np.quantile(size, 0.1, method="higher") / 3), greatest), greatest
