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
    size = sizes(peaks.boxes)
    points = np.column_stack([centres(peaks.boxes), np.log(size)])
    across = BANDWIDTH_CELLS / geometry.cells
    bandwidth = np.array([across, across, BANDWIDTH_LEVELS * math.log(2) / LEVELS_PER_OCTAVE])
    leaders, positions = [], []
    for label in np.unique(peaks.origins[:, 3]):
        own = np.flatnonzero(peaks.origins[:, 3] == label)
        own = own[np.argsort(-peaks.heights[own], kind="stable")]
        modes, _, members = find_modes(points[own], peaks.heights[own] ** 2, bandwidth, normalise=False)
        reached, first = np.unique(members, return_index=True)
        leaders.append(own[first])
        positions.append(modes[reached])
    leader, position = np.concatenate(leaders), np.concatenate(positions)
    extent = extents(peaks.boxes[leader]) * (np.exp(position[:, 2]) / size[leader])[:, None]
    return replace(peaks[leader], boxes=from_centres(position[:, :2], extent))
