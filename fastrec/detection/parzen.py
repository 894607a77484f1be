"""From the peaks of single levels to the modes of the Parzen estimate over (x, y, scale)."""

import math
from dataclasses import replace

import numpy as np

from fastrec.core.boxes import centres, extents, from_centres, sizes
from fastrec.detection.geometry import LEVELS_PER_OCTAVE, Geometry
from fastrec.detection.hypotheses import Hypotheses
from fastrec.primitives.modes import find_modes

# The bandwidth, in cells of a peak's own level and in levels.
BANDWIDTH_CELLS = 1.3
BANDWIDTH_LEVELS = 0.38


def merge_into_modes(peaks: Hypotheses, geometry: Geometry) -> Hypotheses:
    """Climb from every peak by mean-shift. A mode takes its voters and its shape from the highest peak that led to it.

    Heights are already normalised for scale, since each level has the same number of voters on an object.
    """
    if not len(peaks):
        return peaks
    order = np.lexsort([-peaks.heights, peaks.origins[:, 3]])
    boxes, weights = peaks.boxes[order], peaks.heights[order] ** 2
    points = np.empty((len(order), 3))
    points[:, :2], points[:, 2] = centres(boxes), np.log(sizes(boxes))
    across = BANDWIDTH_CELLS / geometry.cells
    bandwidth = np.array([across, across, BANDWIDTH_LEVELS * math.log(2) / LEVELS_PER_OCTAVE])
    leaders, positions, first = [], [], 0
    for count in filter(None, np.bincount(peaks.origins[:, 3]).tolist()):
        own = slice(first, first + count)
        modes, _, members = find_modes(points[own], weights[own], bandwidth, normalise=False)
        highest = np.full(len(modes), own.stop)
        np.minimum.at(highest, members, np.arange(first, own.stop))
        leaders.append(highest)
        positions.append(modes)
        first = own.stop
    leader, position = np.concatenate(leaders), np.concatenate(positions)
    extent = extents(boxes[leader]) * np.exp(position[:, 2] - points[leader, 2])[:, None]
    return replace(peaks[order[leader]], boxes=from_centres(position[:, :2], extent))
