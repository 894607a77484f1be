"""Showing the detector's work: the Hough map, and the patches that voted for a detection."""

import numpy as np

import fastrec_ext as ext
from fastrec.detection.geometry import PATCH
from fastrec.detection.hypotheses import Hypotheses
from fastrec.detection.model import Model
from fastrec.detection.voting import ROW_BYTES, SMOOTHING_REACH, full_height, tiles_of, vote
from fastrec.features.pyramid import Pyramid


def hough_map(model: Model, pyramid: Pyramid) -> np.ndarray:
    """(n_classes, height, width): at each pixel, the greatest smoothed vote of any level."""
    out = np.zeros((len(model.floors), pyramid.height, pyramid.width), np.float32)
    for tile in tiles_of(pyramid.width, pyramid.height, model.geometry):
        ballot = vote(pyramid, tile, model.geometry, model.codebook)
        spans, cells = [], []
        for axis, length in ((1, pyramid.height), (0, pyramid.width)):
            of_pixel = ((np.arange(length) + 0.5) / tile.pitch).astype(int)
            spans.append(slice(*np.searchsorted(of_pixel, tile.core[axis::2])))
            cells.append(of_pixel[spans[-1]] - ballot.corner[axis])
        for label in tile.classes:
            view = out[label, spans[0], spans[1]]
            np.maximum(view, ballot.hough[label][np.ix_(*cells)], out=view)
    return out / np.float32(full_height(model.geometry, model.codebook))


def voters_of(model: Model, pyramid: Pyramid, hypotheses: Hypotheses) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each hypothesis, the (m, 4) boxes of the patches that support it and their (m,) parts of its height."""
    geometry, codebook = model.geometry, model.codebook
    reach = np.array(geometry.reach) + SMOOTHING_REACH
    found = {}
    for tile in tiles_of(pyramid.width, pyramid.height, geometry):
        level, cells = hypotheses.origins[:, 0], hypotheses.origins[:, 1:]
        rows = np.flatnonzero((level == tile.level) & ((cells >= tile.core[:2]) & (cells < tile.core[2:])).all(axis=1))
        if not len(rows):
            continue
        ballot = vote(pyramid, tile, geometry, codebook)
        for row in rows.tolist():
            support = np.empty((1, 2 * reach[1], 2 * reach[0]), np.float32)
            ext.voting.trace(
                codebook.weights, codebook.ballots, ballot.voters, ballot.leaves, len(codebook.trees), ROW_BYTES, *geometry.reach,
                hypotheses.classes[row], (cells[row : row + 1] - ballot.corner).astype(float), 1, 1, support, np.empty(1),
            )  # fmt: skip
            y, x = np.nonzero(support[0])
            middles = np.column_stack([x, y]) - reach + cells[row] + 0.5
            boxes = np.hstack([middles - PATCH / 2, middles + PATCH / 2]) * tile.pitch
            found[row] = boxes, support[0, y, x] / full_height(geometry, codebook)
    return [found[row] for row in range(len(hypotheses))]
