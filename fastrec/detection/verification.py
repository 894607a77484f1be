"""The second look: a kernel ridge model of a hypothesis's whole window, which judges the box and corrects it.

The kernel is a sum over 3 x 3 overlapping parts, each half as wide and high as the window. A window can then
resemble one training object at the front and another at the back, and a hidden part costs only its own share.
"""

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
"""Samples along the side of a window's cell."""
CONTEXT = 1.125
"""A window is this many times as wide and high as its box."""
PARTS = 3
MAX_WINDOW_SIDE = 32
MAX_CENTRES = 1024
# Windows that go through the model together.
BATCH = 128
# A box that gets this much at first sight is looked at again, where the first look moved it.
PROMISING = 0.3
# The share of each look's correction that is applied. Stopping short averages the model's box with the votes'.
STEPS = (0.8, 0.3)
MAX_MOVE = 0.5


def part_spans(length: int) -> list[slice]:
    """The cells of each part along one side of a window."""
    half = -(-length // 2)
    return [slice(start, start + half) for start in (0, (length - half) // 2, length - half)]


def window_frames(
    shape: tuple[int, int], middle: np.ndarray, extent: np.ndarray, turns: np.ndarray | None = None
) -> np.ndarray:
    rows, columns = shape
    return frames_of(middle, extent * (CONTEXT / columns, CONTEXT / rows), rows, columns, turns)


@dataclass(frozen=True)
class Verifier:
    """outputs = sum over parts p and centres c of exp(-|z(p) - c|**2) * coefficients(p, c).

    z(p) is the principal components of part p. There is an output for each class, then four that correct the box:
    x, y, log width and log height.
    """

    shape: tuple[int, int]
    """Rows and columns of cells in a window."""
    projections: np.ndarray
    """(PARTS, bytes in a band of rows, PARTS * k): one product gives the components of a band's three parts."""
    offsets: np.ndarray
    centres: np.ndarray
    """(PARTS**2, m, k)."""
    coefficients: np.ndarray
    """(PARTS**2 * m, n_classes + 4)."""

    def project(self, cells: np.ndarray) -> np.ndarray:
        """(n, PARTS**2, k) components."""
        n, values = len(cells), cells.astype(np.float32)
        z = np.empty((n, PARTS, self.projections.shape[2]), np.float32)
        for band, rows in enumerate(part_spans(self.shape[0])):
            np.matmul(values[:, rows].reshape(n, -1), self.projections[band], out=z[:, band])
        return z.reshape(n, *self.offsets.shape) - self.offsets

    def similarities(self, z: np.ndarray) -> np.ndarray:
        """(n, PARTS**2 * m), by one product a part: -|z - c|**2 = (z, |z|**2, 1) . (2c, -1, -|c|**2)."""
        n, parts, k = z.shape
        extended = np.ones((n, parts, k + 2), np.float32)
        extended[:, :, :k], extended[:, :, k] = z, np.einsum("npk,npk->np", z, z)
        exponents = np.empty((n, parts, self.centres.shape[1]), np.float32)
        np.matmul(extended.swapaxes(0, 1), self._extended_centres, out=exponents.swapaxes(0, 1))
        np.clip(exponents, -20, 0, out=exponents)  # smaller values would end as denormals, which are slow
        return np.exp(exponents, out=exponents).reshape(n, -1)

    @cached_property
    def _extended_centres(self) -> np.ndarray:
        lengths = (self.centres**2).sum(axis=2)[:, None]
        return np.concatenate([2 * self.centres.swapaxes(1, 2), -np.ones_like(lengths), -lengths], axis=1).copy("C")

    def state(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name) for name in ("projections", "offsets", "centres", "coefficients")}
        return {"rows": self.shape[0], "columns": self.shape[1], **arrays}

    @classmethod
    def restore(cls, state: State, n_classes: int) -> "Verifier":
        rows, columns = (state.integer(name, 1, MAX_WINDOW_SIDE) for name in ("rows", "columns"))
        points = state.array("centres", np.float32, (PARTS**2, None, None), -1e6, 1e6)
        _, m, k = points.shape
        state.require(1 <= m <= MAX_CENTRES and 1 <= k <= MAX_CENTRES, "there are too many or too few centres")
        band = part_spans(rows)[0].stop * CHANNELS * columns
        return cls(
            (rows, columns),
            state.array("projections", np.float32, (PARTS, band, PARTS * k), -1e3, 1e3),
            state.array("offsets", np.float32, (PARTS**2, k), -1e6, 1e6),
            points,
            state.array("coefficients", np.float32, (PARTS**2 * m, n_classes + 4), -1e6, 1e6),
        )


def second_look(
    verifier: Verifier,
    pyramid: Pyramid,
    hypotheses: Hypotheses,
    n_jobs: int | None = 1,
) -> Hypotheses:
    """The hypotheses with their `looks` filled in and their boxes corrected."""
    boxes, looks = hypotheses.boxes.copy(), np.zeros(len(hypotheses))

    def look(task: tuple[np.ndarray, float]) -> None:
        rows, step = task
        middle, extent = centres(boxes[rows]), extents(boxes[rows])
        facing = np.ones((len(rows), 2))
        facing[hypotheses.backwards[rows], 0] = -1  # a negative width flips the window
        cells = pyramid.cells(window_frames(verifier.shape, middle, extent * facing), *verifier.shape, WINDOW_CELL)
        outputs = verifier.similarities(verifier.project(cells)) @ verifier.coefficients
        looks[rows] = outputs[np.arange(len(rows)), hypotheses.classes[rows]]
        move = step * outputs[:, -4:].clip(-MAX_MOVE, MAX_MOVE)
        boxes[rows] = from_centres(middle + move[:, :2] * extent * facing, extent * np.exp(move[:, 2:]))

    rows = np.arange(len(hypotheses))
    for step in STEPS:
        parallel_map(look, [(rows[part], step) for part in chunks(len(rows), BATCH)], n_jobs)
        rows = rows[looks[rows] > PROMISING]
    return replace(hypotheses, boxes=boxes, looks=looks.clip(-1, 2))
