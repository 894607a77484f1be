"""Choosing the set of objects: greedy MAP in the conditional random field, or the baseline of summed votes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import fastrec_ext as ext
from fastrec.detection.hypotheses import Hypotheses

MAX_OVERLAP = 0.5
"""Two boxes with a greater IoU are one object."""


@dataclass(frozen=True)
class Selection:
    """The accepted hypotheses, best first."""

    rows: np.ndarray
    merits: np.ndarray
    shares: np.ndarray
    """The share of each one's support that better objects had left to it."""
    overlaps: np.ndarray
    """The greatest share of its box that one better object covers."""


def select(
    hypotheses: Hypotheses,
    unary: np.ndarray,
    usual: np.ndarray,
    weights: Sequence[float] | np.ndarray,
    floor: float,
) -> Selection:
    """Accept the hypothesis of greatest merit, hand its voters to it, and repeat until no merit reaches `floor`.

        merit(h) = unary(h) + gain_weight * log(gain(h) / height(h)) - overlap_weight * overlap(h, accepted)
        gain(h) = sum over voters i of max(0, s(i, h) - max over accepted g of s(i, g))

    Support is counted in units of each class's `usual` height, so that classes compete on equal terms.
    With both `weights` 0 the voters are never shared out, which is the Implicit Shape Model.
    """
    gain_weight, overlap_weight = weights
    rows = np.flatnonzero(unary >= floor)
    rows = rows[np.argsort(hypotheses.windows[rows, 0], kind="stable")]
    n, support = len(rows), hypotheses.support[rows] / usual.astype(np.float32)[hypotheses.classes[rows], None, None]
    shares, overlaps, merits, order = np.ones(n), np.zeros(n), np.empty(n), np.empty(n, np.int64)
    boxes, windows, best = hypotheses.boxes[rows], hypotheses.windows[rows], np.zeros_like(support)
    accepted = ext.greedy.select(
        boxes, windows, support, unary[rows], gain_weight, overlap_weight, MAX_OVERLAP, floor,
        best, shares, overlaps, merits, order,
    )  # fmt: skip
    order = order[::-1][:accepted]
    return Selection(rows[order], merits[order], shares[order], overlaps[order])
