"""The second look: a kernel ridge model of a hypothesis's whole window, which judges the box and corrects it.

The kernel is a sum over 3 x 3 overlapping parts, each half as wide and high as the window. A window can then
resemble one training object at the front and another at the back, and a hidden part costs only its own share.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

import fastrec_ext as ext
from fastrec.core.boxes import centres, extents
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
PANEL = 40  # as in fastrec_ext/second_look.pyx
# Windows that go through the model together.
BATCH = 128
# A box that gets this much at first sight is looked at again, where the first look moved it.
PROMISING = 0.3
# The share of each look's correction that is applied. Stopping short averages the model's box with the votes'.
FIRST_STEP, SECOND_STEP = 0.8, 0.3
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
    """(PARTS, bytes in a band of rows, PARTS * k): a band's three parts side by side, each zero outside its part."""
    offsets: np.ndarray
    centres: np.ndarray
    """(PARTS**2, m, k)."""
    coefficients: np.ndarray
    """(PARTS**2 * m, n_classes + 4)."""

    def project(self, cells: np.ndarray) -> np.ndarray:
        """(n, PARTS**2, k) components."""
        z = np.empty((len(cells), *self.offsets.shape), np.float32)
        rows, columns = self.shape
        ext.second_look.project(cells.reshape(len(cells), rows * CHANNELS, columns), *self._parts, z)
        return z

    def similarities(self, z: np.ndarray) -> np.ndarray:
        """(n, PARTS**2 * m), by one product a part: -|z - c|**2 = (z, 1) . (2c, -|c|**2) - |z|**2."""
        out = np.empty((len(z), *self.centres.shape[:2]), np.float32)
        ext.second_look.compare(np.ascontiguousarray(z), self._centres, out)
        return out.reshape(len(z), -1)

    def look(
        self, pyramid: Pyramid, classes: np.ndarray, facings: np.ndarray, step: float, boxes: np.ndarray
    ) -> np.ndarray:
        """The boxes' verdicts. The share `step` of each one's correction is made, in place."""
        extent, verdicts = extents(boxes), np.empty(len(boxes))
        extent[:, 0] *= facings  # a negative width flips the window
        cells = pyramid.cells(window_frames(self.shape, centres(boxes), extent), *self.shape, WINDOW_CELL)
        similar = self.similarities(self.project(cells))
        ext.second_look.judge(similar, self._outputs, classes, facings, step, MAX_MOVE, boxes, verdicts)
        return verdicts

    @cached_property
    def _parts(self) -> tuple[np.ndarray, np.ndarray, int]:
        """Each part's first byte in a window, its own block of `projections` over its offsets, and its width."""
        (rows, columns), k = self.shape, self.offsets.shape[1]
        bands = self.projections.reshape(PARTS, -1, columns, PARTS, k)
        down, across = part_spans(rows), part_spans(columns)
        starts = [band.start * CHANNELS * columns + span.start for band in down for span in across]
        blocks = [band[:, span, i].reshape(-1, k) for band in bands for i, span in enumerate(across)]
        return np.array(starts, np.int64), _in_panels(np.array(blocks), -self.offsets), across[0].stop

    @cached_property
    def _centres(self) -> np.ndarray:
        return _in_panels(2 * self.centres.swapaxes(1, 2), -(self.centres**2).sum(axis=2))

    @cached_property
    def _outputs(self) -> np.ndarray:
        return self.coefficients.T.copy()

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

    def look(classes: np.ndarray, facings: np.ndarray, step: float, boxes: np.ndarray) -> np.ndarray:
        def batch(rows: slice) -> np.ndarray:
            return verifier.look(pyramid, classes[rows], facings[rows], step, boxes[rows])

        return np.concatenate([np.empty(0), *parallel_map(batch, chunks(len(boxes), BATCH), n_jobs)])

    boxes, facings = hypotheses.boxes.copy(), np.where(hypotheses.backwards, -1.0, 1.0)
    looks = look(hypotheses.classes, facings, FIRST_STEP, boxes)
    again = looks > PROMISING
    moved = boxes[again]
    looks[again] = look(hypotheses.classes[again], facings[again], SECOND_STEP, moved)
    boxes[again] = moved
    return replace(hypotheses, boxes=boxes, looks=np.minimum(np.maximum(looks, -1), 2))


def _in_panels(matrices: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """Each matrix over its bias, with the padding that the kernel needs."""
    stacked = np.concatenate([matrices, biases[:, None]], axis=1)
    return np.ascontiguousarray(np.pad(stacked, ((0, 0), (0, 0), (0, -stacked.shape[2] % PANEL))))
