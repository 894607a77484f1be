import numpy as np
from scipy.spatial.distance import cdist

from fastrec.detection.verification import MAX_MOVE, part_spans


def project(verifier, cells):
    bands = [
        cells[:, rows].reshape(len(cells), -1).astype(float) @ projection
        for rows, projection in zip(part_spans(verifier.shape[0]), verifier.projections, strict=True)
    ]
    return np.hstack(bands).reshape(len(cells), *verifier.offsets.shape) - verifier.offsets


def similarities(verifier, z):
    squares = [
        cdist(own, centres, "sqeuclidean") for own, centres in zip(z.swapaxes(0, 1), verifier.centres, strict=True)
    ]
    return np.exp(-np.hstack(squares))


def corrected(boxes, moves, facings, step):
    moves, extent = step * moves.clip(-MAX_MOVE, MAX_MOVE), boxes[:, 2:] - boxes[:, :2]
    moves[:, 0] *= facings
    middle, half = boxes[:, :2] + (0.5 + moves[:, :2]) * extent, extent * np.exp(moves[:, 2:]) / 2
    return np.hstack([middle - half, middle + half])
