import numpy as np
from scipy import ndimage

from fastrec.detection.codebook import feature_offsets
from fastrec.detection.voting import MARGIN, ROW_BYTES


def route(codebook, grid, voters):
    offsets = feature_offsets(grid.shape[-1])[codebook.features]
    leaves = np.tile(codebook.trees[:, 0], (len(voters), 1))
    for _ in range(codebook.trees[:, 1].max()):
        leaves = codebook.children[leaves] + (
            grid.ravel()[voters[:, None] + offsets[leaves]] > codebook.thresholds[leaves]
        )
    passed = (np.cumsum(codebook.weights[leaves], axis=1) >= codebook.screens).all(axis=1)
    return voters[passed], leaves[passed]


def expand(codebook, voters, leaves):
    """Every vote that has any weight: (n, 3) class, row and column in the Hough space, and (n,) weights."""
    voter, tree = np.nonzero(codebook.weights[leaves])
    ballots = codebook.ballots[leaves[voter, tree]].astype(int)
    y, x = np.divmod(voters[voter, None], ROW_BYTES)
    cells = np.stack([ballots[:, 2], y + MARGIN + ballots[:, 1], x + MARGIN + ballots[:, 0]], axis=-1)
    return cells.reshape(-1, 3), np.repeat(codebook.weights[leaves[voter, tree]], ballots.shape[2])


def cast(codebook, voters, leaves, shape):
    cells, weights = expand(codebook, voters, leaves)
    return np.histogramdd(cells, [np.arange(n + 1) for n in shape], weights=weights)[0]


def smooth(plane):
    return ndimage.correlate(plane, np.outer([1, 2, 3, 2, 1], [1, 2, 3, 2, 1]), mode="constant")


def peaks(plane, threshold):
    """(n, 2) x and y of the local maxima, row by row."""
    return np.argwhere((plane == ndimage.maximum_filter(plane, 3)) & (plane > threshold))[:, ::-1]
