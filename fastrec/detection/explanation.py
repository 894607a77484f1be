"""Showing the detector's work: the Hough map, and the patches that voted for a detection."""

import numpy as np

from fastrec.detection.geometry import PATCH
from fastrec.detection.hypotheses import Hypotheses
from fastrec.detection.model import Model
from fastrec.detection.voting import SMOOTHING_REACH, full_height, tiles_of, vote
from fastrec.features.pyramid import Pyramid


def hough_map(model: Model, pyramid: Pyramid) -> np.ndarray:
    """(n_classes, height, width): at each pixel, the greatest smoothed vote of any level."""
    out = np.zeros((len(model.geometry.ranges), pyramid.height, pyramid.width), np.float32)
    for tile in tiles_of(pyramid.width, pyramid.height, model.geometry):
        tally = vote(pyramid, tile, model.geometry, model.codebook)
        y, x = ((np.arange(length) + 0.5) / tile.pitch for length in out.shape[1:])
        rows, columns = slice(*np.searchsorted(y, tile.core[1::2])), slice(*np.searchsorted(x, tile.core[::2]))
        for label in tile.maps:
            across = _interpolate(tally.hough[label].T, x[columns] - 0.5 - tally.corner[0]).T
            view = out[model.geometry.maps[label], rows, columns]
            np.maximum(view, _interpolate(across, y[rows] - 0.5 - tally.corner[1]), out=view)
    return out / np.float32(full_height(model.geometry, model.codebook))


def voters_of(model: Model, pyramid: Pyramid, hypotheses: Hypotheses) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each hypothesis, the (m, 4) boxes of the patches that support it and their (m,) parts of its height."""
    geometry, codebook = model.geometry, model.codebook
    reach = np.array(geometry.reach) + SMOOTHING_REACH
    found = {}
    for tile in tiles_of(pyramid.width, pyramid.height, geometry):
        level, cells = hypotheses.origins[:, 2], hypotheses.origins[:, :2]
        rows = np.flatnonzero((level == tile.level) & ((cells >= tile.core[:2]) & (cells < tile.core[2:])).all(axis=1))
        if not len(rows):
            continue
        tally = vote(pyramid, tile, geometry, codebook)
        for row in rows.tolist():
            support = np.empty(2 * reach[::-1], np.float32)
            across, down = cells[row] - tile.voters[:2]
            tally.trace(hypotheses.origins[row, 3], across, down, support)
            y, x = np.nonzero(support)
            middles = np.column_stack([x, y]) - reach + cells[row] + 0.5
            boxes = np.hstack([middles - PATCH / 2, middles + PATCH / 2]) * tile.pitch
            found[row] = boxes, support[y, x] / full_height(geometry, codebook)
    return [found[row] for row in range(len(hypotheses))]


def _interpolate(rows: np.ndarray, places: np.ndarray) -> np.ndarray:
    before = places.astype(int)
    return rows[before] + (rows[before + 1] - rows[before]) * (places - before).astype(np.float32)[:, None]
