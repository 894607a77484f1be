"""Training the second look: principal components, Gaussian similarities to a subset of windows, and ridge regression.

The normal equations are summed fold by fold, so the model that leaves a fold out costs only one more solve.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg

from fastrec.core.boxes import extents
from fastrec.core.threads import chunks, parallel_map
from fastrec.detection import windows
from fastrec.detection.augmentation import Augmentation
from fastrec.detection.samples import Objects, beyond_edges, describe
from fastrec.detection.scenes import FOLDS, Scene
from fastrec.detection.verification import WINDOW_CELL, Verifier

WINDOW_CELLS = 100
COMPONENTS = 160
CENTRES = 1024
TIGHT, LOOSE, FALSE, RANDOM = 7000, 7000, 9000, 2000
TIGHT_SPREAD, LOOSE_SPREAD = 0.04, 0.15
SHARPNESS = 0.7
"""The mean squared distance between two windows, in the kernel's units."""
WHITENING = 0.0
RIDGE, MOVE_RIDGE = 0.05, 0.1
CHANNEL_WEIGHTS = (1.0, 0.5, 1.0, 0)
ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Examples:
    cells: np.ndarray
    targets: np.ndarray
    near: np.ndarray
    folds: np.ndarray


def train_verifiers(
    scenes: Sequence[Scene],
    objects: Objects,
    proposals: tuple[np.ndarray, np.ndarray, np.ndarray],
    n_classes: int,
    augmentation: Augmentation,
    random: np.random.Generator,
    n_jobs: int | None,
) -> list[Verifier]:
    """A verifier that leaves out each fold, then one trained on all.

    `proposals` are the scene indices, boxes and relative heights of the forest's held-out hypotheses.
    """
    aspect = np.exp(np.log(np.divide(*extents(objects.boxes).T)).mean()) if augmentation.rotation < 45 else 1
    columns = round(math.sqrt(WINDOW_CELLS * np.clip(aspect, 1 / 4, 4)))
    nothing = np.empty(0, np.float32)
    verifier = Verifier((round(WINDOW_CELLS / columns), columns), nothing, nothing, nothing, nothing)

    def examples(parts: list[windows.Windows], donors: np.ndarray | None) -> Examples:
        chosen = windows.Windows.join(parts)
        targets, near, ignored = windows.wanted(scenes, chosen, n_classes)
        chosen, targets, near = chosen[~ignored], targets[~ignored], near[~ignored]
        frames = augmentation.fade(verifier.frames(chosen.middles, chosen.extents, chosen.turns), random)
        cells = describe(scenes, chosen.scenes, frames, verifier.shape, n_jobs, WINDOW_CELL)
        if donors is not None and len(donors):
            augmentation.spoil(cells, beyond_edges(scenes, chosen.scenes, frames, verifier.shape), donors, random, hide=True)
        return Examples(cells, targets, near, chosen.folds)

    plain = examples([windows.anywhere(scenes, objects, 1000, augmentation, random)], None)
    donors = plain.cells[~plain.near]
    index, boxes, heights = proposals
    parts = [
        windows.around_objects(objects, TIGHT, TIGHT_SPREAD, augmentation, random),
        windows.around_objects(objects, LOOSE, LOOSE_SPREAD, augmentation, random),
        windows.anywhere(scenes, objects, RANDOM, augmentation, random),
    ]
    if len(index):
        chances = np.cumsum(np.minimum(heights, 1))
        n = min(FALSE, 8 * len(index))
        drawn = np.searchsorted(chances, (np.arange(n) + 0.5) * (chances[-1] / n))
        jitter = random.normal(0, 0.04, (n, 4)) * np.tile(extents(boxes[drawn]), 2)
        parts.append(windows.at_boxes(scenes, index[drawn], boxes[drawn] + jitter, augmentation, random))
    data = examples(parts, donors)
    verifier, z = _embed(verifier, data, random, n_jobs)
    return [replace(verifier, coefficients=c) for c in _solve(verifier, z, data, n_jobs)]


def _embed(verifier: Verifier, data: Examples, random: np.random.Generator, n_jobs: int | None) -> tuple[Verifier, np.ndarray]:
    """Choose the projection and the centres. Also returns the projected examples."""
    n = len(data.cells)
    weights = np.broadcast_to(np.repeat(np.float32(CHANNEL_WEIGHTS), [8, 3, 2, 1])[:, None], data.cells.shape[1:]).ravel()
    chances = 0.3 + data.targets[:, :-4].max(axis=1).astype(float)
    chances /= chances.sum()
    sample = data.cells[random.choice(n, min(n, 3000), replace=False, p=chances)].reshape(-1, len(weights)) * weights
    mean = sample.mean(axis=0)
    sample -= mean
    # Two rounds of subspace iteration, then the exact components within that subspace.
    basis = sample[: COMPONENTS + 32].T
    for _ in range(2):
        basis = scipy.linalg.qr(sample.T @ (sample @ basis), mode="economic", check_finite=False)[0]
    reduced = sample @ basis
    variances, axes = np.linalg.eigh(reduced.T @ reduced / len(sample))
    variances, axes = np.maximum(variances[-COMPONENTS:], 0) + 1, axes[:, -COMPONENTS:]
    scales = variances**-WHITENING
    scales *= np.sqrt(SHARPNESS / (2 * variances * scales**2).sum())
    projection = (basis @ axes * scales).astype(np.float32)
    verifier = replace(verifier, projection=projection * weights[:, None], offset=mean @ projection)
    z = np.concatenate(parallel_map(lambda part: verifier.project(data.cells[part]), chunks(n, ROWS_AT_ONCE), n_jobs))
    return replace(verifier, centres=z[random.choice(n, min(CENTRES, n // 4), replace=False, p=chances)]), z


def _solve(verifier: Verifier, z: np.ndarray, data: Examples, n_jobs: int | None) -> list[np.ndarray]:
    """Minimise |K a - y|**2 + ridge * a' K_centres a. The corrections are fitted on near windows alone."""
    among_centres = verifier.similarities(verifier.centres)
    # Similarities are far from zero on average. Taking that out first keeps the float32 sums accurate.
    typical = among_centres.mean(axis=0)

    def sums(group: tuple[int, bool]) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero((data.folds == group[0]) & (data.near == group[1]))
        gram = np.zeros(among_centres.shape, np.float32)
        moments, totals = np.zeros((len(typical), data.targets.shape[1])), np.zeros(len(typical))
        for part in chunks(len(rows), ROWS_AT_ONCE):
            similar = verifier.similarities(z[rows[part]])
            moments += similar.T @ data.targets[rows[part]]
            similar -= typical
            totals += similar.sum(axis=0)
            gram += similar.T @ similar
        shift = totals + typical.astype(float) * (len(rows) / 2)
        return gram + np.stack([shift, typical], axis=1) @ np.stack([typical, shift]), moments

    groups = [(fold, near) for near in (True, False) for fold in np.unique(data.folds).tolist()]
    summed = dict(zip(groups, parallel_map(sums, groups, n_jobs), strict=True))
    penalty = among_centres + 0.01 * np.eye(len(typical))

    def coefficients(held_out: int) -> np.ndarray:
        answers = []
        for near_only, ridge, outputs in ((False, RIDGE, slice(None, -4)), (True, MOVE_RIDGE, slice(-4, None))):
            gram, moments = ridge * penalty, np.zeros((len(typical), data.targets.shape[1]))
            for (fold, near), (own_gram, own_moments) in summed.items():
                if fold != held_out and (near or not near_only):
                    gram += own_gram
                    moments += own_moments
            factor = scipy.linalg.cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
            answers.append(scipy.linalg.cho_solve(factor, moments[:, outputs], check_finite=False))
        return np.hstack(answers).astype(np.float32)

    return parallel_map(coefficients, range(FOLDS + 1), n_jobs)
