"""The second look: a kernel ridge model of a hypothesis's whole window, which judges the box and corrects it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastrec.core.boxes import centres, extents, from_centres
from fastrec.core.state import State
from fastrec.core.threads import chunks, parallel_map
from fastrec.detection.hypotheses import Hypotheses
from fastrec.features.pyramid import CHANNELS, Pyramid, frames_of

WINDOW_CELL = 5
CONTEXT = 1.25
"""A window is this many times as wide and high as its box."""
MAX_WINDOW_SIDE = 32
MAX_CENTRES = 8192
# Windows that go through the model together.
BATCH = 256
# A box that gets this much at first sight is moved where the model says, and looked at again.
PROMISING = 0.3
MAX_MOVE = 0.5


@dataclass(frozen=True)
class Verifier:
    """outputs = exp(-|z - centres|**2) @ coefficients, where z = cells @ projection - offset.

    There is an output for each class, then four that correct the box: x, y, log width and log height.
    """

    shape: tuple[int, int]
    """Rows and columns of cells in a window."""
    projection: np.ndarray
    offset: np.ndarray
    centres: np.ndarray
    coefficients: np.ndarray

    def frames(self, middle: np.ndarray, extent: np.ndarray, turns: np.ndarray | None = None) -> np.ndarray:
        rows, columns = self.shape
        return frames_of(middle, extent * (CONTEXT / columns, CONTEXT / rows), rows, columns, turns)

    def project(self, cells: np.ndarray) -> np.ndarray:
        return cells.reshape(len(cells), len(self.projection)).astype(np.float32) @ self.projection - self.offset

    def similarities(self, z: np.ndarray) -> np.ndarray:
        """(n, n_centres), by one product: -|z - c|**2 = (z, |z|**2, 1) . (2c, -1, -|c|**2)."""
        extended = np.ones((len(z), z.shape[1] + 2), np.float32)
        extended[:, :-2], extended[:, -2] = z, np.einsum("ij,ij->i", z, z)
        exponents = extended @ self._extended_centres
        return np.exp(np.clip(exponents, -20, 0, out=exponents), out=exponents)  # tiny values would be slow denormals

    def outputs(self, cells: np.ndarray) -> np.ndarray:
        return self.similarities(self.project(cells)) @ self.coefficients

    @cached_property
    def _extended_centres(self) -> np.ndarray:
        lengths = np.einsum("ij,ij->i", self.centres, self.centres)
        return np.vstack([2 * self.centres.T, -np.ones_like(lengths), -lengths])

    def state(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name) for name in ("projection", "offset", "centres", "coefficients")}
        return {"rows": self.shape[0], "columns": self.shape[1], **arrays}

    @classmethod
    def restore(cls, state: State, n_classes: int) -> "Verifier":
        rows, columns = (state.integer(name, 1, MAX_WINDOW_SIDE) for name in ("rows", "columns"))
        projection = state.array("projection", np.float32, (rows * CHANNELS * columns, None), -1e3, 1e3)
        offset = state.array("offset", np.float32, (projection.shape[1],), -1e6, 1e6)
        points = state.array("centres", np.float32, (None, len(offset)), -1e6, 1e6)
        state.require(len(points) <= MAX_CENTRES, "there are too many centres")
        coefficients = state.array("coefficients", np.float32, (len(points), n_classes + 4), -1e9, 1e9)
        return cls((rows, columns), projection, offset, points, coefficients)


def second_look(
    verifier: Verifier,
    pyramid: Pyramid,
    hypotheses: Hypotheses,
    confine: Callable[[np.ndarray], np.ndarray],
    n_jobs: int | None = 1,
) -> Hypotheses:
    """The hypotheses with their `looks` filled in and their boxes corrected, then passed through `confine`."""
    boxes, looks = hypotheses.boxes.copy(), np.zeros(len(hypotheses))

    def look(rows: np.ndarray) -> None:
        middle, extent = centres(boxes[rows]), extents(boxes[rows])
        outputs = verifier.outputs(pyramid.cells(verifier.frames(middle, extent), *verifier.shape, WINDOW_CELL))
        looks[rows] = outputs[np.arange(len(rows)), hypotheses.classes[rows]]
        move = np.clip(outputs[:, -4:], -MAX_MOVE, MAX_MOVE)
        boxes[rows] = confine(from_centres(middle + move[:, :2] * extent, extent * np.exp(move[:, 2:])))

    rows = np.arange(len(hypotheses))
    for _ in range(2):
        parallel_map(look, [rows[part] for part in chunks(len(rows), BATCH)], n_jobs)
        rows = rows[looks[rows] > PROMISING]
    return replace(hypotheses, boxes=boxes, looks=looks)
