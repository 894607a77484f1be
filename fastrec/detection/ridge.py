"""Training the second look: principal components, Gaussian similarities to a subset of windows, and ridge regression.

The normal equations are summed fold by fold, so the model that leaves a fold out costs only one more solve.
"""

import itertools
from dataclasses import replace

import numpy as np
import scipy.linalg

from fastrec.core.threads import chunks, parallel_map
from fastrec.detection.scenes import FOLDS
from fastrec.detection.verification import PARTS, Verifier, part_spans
from fastrec.detection.windows import Examples
from fastrec.features.pyramid import CHANNELS, CONTRAST_CHANNEL, POLARITY_CHANNELS

COMPONENTS = 40
CENTRES = 120
"""Both for each part."""
SHARPNESS = 1.3
"""The mean squared distance between the parts of two windows, in the kernel's units."""
# For the verdict and for the box. Held-out accuracy is not sensitive to either.
RIDGE, MOVE_RIDGE = 0.7, 2.0
# Polarity differs between a dark and a light object of one class, and contrast between two photographs.
CHANNEL_WEIGHTS = np.ones(CHANNELS, np.float32)
CHANNEL_WEIGHTS[POLARITY_CHANNELS], CHANNEL_WEIGHTS[CONTRAST_CHANNEL] = 0.3, 0
COMPONENT_SAMPLES = 2500
ROWS_AT_ONCE = 1024


def train_verifiers(data: Examples, random: np.random.Generator, n_jobs: int | None) -> list[Verifier]:
    """A verifier that leaves out each fold, then one trained on all."""
    n, rows, _, columns = data.cells.shape
    chances = 0.3 + data.targets[:, :-4].max(axis=1).astype(float)  # objects deserve more of the detail
    chances /= chances.sum()
    sample = data.cells[random.choice(n, min(n, COMPONENT_SAMPLES), replace=False, p=chances)]
    spans = list(itertools.product(part_spans(rows), part_spans(columns)))
    projections, offsets = zip(*parallel_map(lambda span: _components(sample, *span), spans, n_jobs), strict=True)
    bands = np.array([np.hstack(projections[band * PARTS : (band + 1) * PARTS]) for band in range(PARTS)])
    verifier = Verifier((rows, columns), bands, np.array(offsets), np.empty(0), np.empty(0))

    z = np.concatenate(parallel_map(lambda part: verifier.project(data.cells[part]), chunks(n, ROWS_AT_ONCE), n_jobs))
    m = min(CENTRES, n)
    centres = np.array([z[random.choice(n, m, replace=False, p=chances), part] for part in range(len(spans))])
    verifier = replace(verifier, centres=centres)
    return [replace(verifier, coefficients=np.ascontiguousarray(each)) for each in _solve(verifier, z, data, n_jobs)]


def _components(sample: np.ndarray, rows: slice, columns: slice) -> tuple[np.ndarray, np.ndarray]:
    """The projection from a band of rows to one part's principal components, and the projected mean."""
    part = sample[:, rows, :, columns] * CHANNEL_WEIGHTS[:, None]
    values = part.reshape(len(part), -1)
    mean = values.mean(axis=0)
    values -= mean
    covariance = values.T @ values / len(values)
    # Two rounds of subspace iteration, then the exact components within that subspace.
    basis = np.resize(values, (COMPONENTS + 16, len(mean))).T
    for _ in range(2):
        basis = np.linalg.qr(covariance @ basis)[0]
    variances, axes = np.linalg.eigh(basis.T @ covariance @ basis)
    axes = basis @ axes[:, -COMPONENTS:] * np.sqrt(SHARPNESS / (2 * variances[-COMPONENTS:].sum() + 1))
    band = np.zeros((part.shape[1], CHANNELS, sample.shape[3], COMPONENTS), np.float32)
    band[:, :, columns] = axes.reshape(*part.shape[1:], COMPONENTS) * CHANNEL_WEIGHTS[:, None, None]
    return band.reshape(-1, COMPONENTS), (mean @ axes).astype(np.float32)


def _solve(verifier: Verifier, z: np.ndarray, data: Examples, n_jobs: int | None) -> list[np.ndarray]:
    """Minimise |K a - y|**2 + ridge * a' K_centres a. The corrections are fitted on near windows alone."""
    parts, m, _ = verifier.centres.shape
    among = verifier.similarities(verifier.centres.swapaxes(0, 1)).reshape(m, parts, m)
    penalty = scipy.linalg.block_diag(*among.swapaxes(0, 1)) + 0.01 * np.eye(parts * m)
    # Similarities are far from zero on average. Taking that out first keeps the float32 sums accurate.
    typical = among.mean(axis=0).ravel()

    def sums(group: tuple[int, bool]) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero((data.folds == group[0]) & (data.near == group[1]))
        gram = np.zeros(penalty.shape, np.float32)
        moments, totals = np.zeros((len(typical), data.targets.shape[1])), np.zeros(len(typical))
        for part in chunks(len(rows), 4 * ROWS_AT_ONCE):
            similar = verifier.similarities(z[rows[part]])
            moments += similar.T @ data.targets[rows[part]]
            similar -= typical
            totals += similar.sum(axis=0)
            gram += similar.T @ similar
        shift = totals + typical.astype(float) * (len(rows) / 2)
        return gram + np.stack([shift, typical], axis=1) @ np.stack([typical, shift]), moments

    groups = [(fold, near) for near in (True, False) for fold in np.unique(data.folds).tolist()]
    summed = dict(zip(groups, parallel_map(sums, groups, n_jobs), strict=True))

    def coefficients(held_out: int) -> np.ndarray:
        answers = []
        for near_only, ridge, outputs in ((False, RIDGE, slice(None, -4)), (True, MOVE_RIDGE, slice(-4, None))):
            gram, moments = ridge * penalty, np.zeros((len(typical), data.targets.shape[1]))
            for (fold, near), (own_gram, own_moments) in summed.items():
                if fold != held_out and (near or not near_only):
                    gram += own_gram
                    moments += own_moments
            factor = np.linalg.cholesky(gram)  # NumPy's lets go of the GIL
            answers.append(scipy.linalg.cho_solve((factor.T, False), moments[:, outputs], check_finite=False))
        return np.hstack(answers).astype(np.float32)

    return parallel_map(coefficients, range(FOLDS + 1), n_jobs)
