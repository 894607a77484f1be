"""Turning held-out scores into likelihoods: how much each level counts, and when a landmark is hidden."""

from typing import NamedTuple

import numpy as np

import fastrec_ext as ext

# Side of a map of scores, as fixed in `fastrec_ext.look_ahead`.
WINDOW = 16
# Where likelihoods are compared with that at the true point, in x and in y: the finest level's pixels from it.
OFFSETS = np.array([-28, -21, -16, -12, -9, -7, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 7, 9, 12, 16, 21, 28.0])
# The kernel takes whole vectors, so rows of points are padded with one that has no prior chance.
ROW = len(OFFSETS) + 1
TRUE_POINT = len(OFFSETS) // 2 * (ROW + 1)
# A landmark's gains are drawn towards those shared by all, with the weight of this many objects.
SHARED_WEIGHT = 8.0
NEWTON_STEPS = 6
# The likeliest gains allow for rare large misses, which leaves a wide skirt that drags the posterior mean. Sharper
# ones give a smaller mean error, and the ellipses are calibrated afterwards in any case.
SHARPEN = 1.8
# The other landmarks are known less well in a match than in training, so their hint is widened this much.
WIDEN = 2.0
# Beyond its window a level is taken to score this share of the way from background to the true point.
NEUTRAL = 0.4
# Hidden and visible are equally likely this share of the way from a wrong patch's evidence to a true one's.
EVEN_ODDS = 0.4


class Stage(NamedTuple):
    """From the first m levels, landmark i's likelihood is 1 + exp(offsets[i] + sum of gains[:, i] * scores)."""

    gains: np.ndarray
    """(m, k)"""
    offsets: np.ndarray
    """(k,)"""
    gaps: np.ndarray
    """(k,) by how much the log evidence of a true patch exceeds that of a wrong one, on average."""


class HeldOut(NamedTuple):
    """What models that never saw them make of n objects. Distances are in shape radii."""

    maps: np.ndarray
    """(n, k, n_levels, 16, 16) scores around each landmark."""
    decoys: np.ndarray
    """The same on patches that do not show the landmark."""
    shifts: np.ndarray
    """(n, n_levels, 2) pixels from the middle of each map to the true point."""
    hints: np.ndarray
    """(n, k, 2) from the true point to where the shape model puts it, given the other points."""
    labelled: np.ndarray
    """(n, k) where there is a true point."""


def neutral_scores(held_out: HeldOut) -> np.ndarray:
    """(n_levels, k) scores that say nothing for or against a position."""
    middle = held_out.maps[..., WINDOW // 2, WINDOW // 2]
    mixed = NEUTRAL * middle + (1 - NEUTRAL) * held_out.maps.mean(axis=(3, 4))
    return _mean_over_objects(mixed.transpose(2, 0, 1), held_out.labelled).astype(np.float32, order="C")


def fit_stage(held_out: HeldOut, neutral: np.ndarray, step: float) -> Stage:
    """The likelihood from the levels in `neutral`, the finest of which has pixels `step` wide."""
    n_levels = len(neutral)
    scores, decoys = (
        _read_around(maps[:, :, :n_levels], held_out.shifts[:, :n_levels]) for maps in (held_out.maps, held_out.decoys)
    )
    log_prior = _log_prior(held_out.hints / step, held_out.labelled)
    gains = SHARPEN * _fit_gains(scores, log_prior, held_out.labelled)
    seen, unseen = (
        _mean_over_objects(_softmax_moments(values, log_prior, gains)[0], held_out.labelled)
        for values in (scores, decoys)
    )
    offsets = (gains * neutral.T).sum(axis=1) - (unseen + EVEN_ODDS * (seen - unseen))
    return Stage(np.ascontiguousarray(gains.T), offsets, np.maximum(seen - unseen, 0))


def _fit_gains(scores: np.ndarray, log_prior: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """(k, m) gains, none negative, under which the true points are likeliest: a softmax over position, by Newton."""
    _, k, m, _ = scores.shape

    def slopes(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _, mean, curvature = _softmax_moments(scores, log_prior, gains)
        gradient = scores[..., TRUE_POINT] - mean
        return (gradient * labelled[..., None]).sum(axis=0), (curvature * labelled[..., None, None]).sum(axis=0)

    # A weak penalty, in units of each level's spread, keeps gains finite where the true point always wins.
    variances = scores[:, :, :, :: ROW + 1].var(axis=3).mean(axis=(0, 1), dtype=float) + 1e-6
    penalty, shared = np.diag(0.1 * k * variances), 0.3 / m / np.sqrt(variances)
    for _ in range(NEWTON_STEPS):
        gradient, curvature = slopes(np.tile(shared, (k, 1)))
        total = curvature.sum(axis=0) + 10 * penalty
        shared = np.maximum(shared + np.linalg.solve(total, gradient.sum(axis=0) - penalty @ shared), 0)
    gains, pull = np.tile(shared, (k, 1)), total * SHARED_WEIGHT / max(labelled.sum(), 1)
    for _ in range(2):
        gradient, curvature = slopes(gains)
        gradient = gradient - (gains - shared) @ pull
        gains = np.maximum(gains + np.linalg.solve(curvature + pull, gradient[..., None])[..., 0], 0)
    return gains


def _read_around(maps: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """(n, k, m, n_points) the maps at OFFSETS x OFFSETS from the true point, by Catmull-Rom interpolation."""
    positions = (
        np.resize(OFFSETS, ROW) / 2.0 ** np.arange(maps.shape[2])[::-1, None, None] + shifts[..., None] + WINDOW // 2
    )
    d = np.abs(positions[..., None] - np.arange(WINDOW)).astype(np.float32)
    weights = np.where(d < 1, (1.5 * d - 2.5) * d * d + 1, (d < 2) * (((2.5 - 0.5 * d) * d - 4) * d + 2))[:, None]
    return (weights[..., 1, :-1, :] @ maps @ weights[..., 0, :, :].swapaxes(-1, -2)).reshape(*maps.shape[:3], -1)


def _log_prior(hints: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """(n, k, n_points) the share of each point under a Student density about the hint."""
    variances = WIDEN**2 * (_mean_over_objects((hints**2).mean(axis=2), labelled) + 1)
    across, down = (
        ((OFFSETS - hints[..., axis, None]) ** 2 / variances[:, None]).astype(np.float32) for axis in (0, 1)
    )
    widths = np.log(np.gradient(OFFSETS), dtype=np.float32)
    logits = widths[:, None] + widths - 3 * np.log1p((down[..., None] + across[:, :, None]) / 4)
    logits -= np.log(np.exp(logits).sum(axis=(2, 3), keepdims=True))
    return np.pad(logits, ((0, 0), (0, 0), (0, 0), (0, 1)), constant_values=-np.inf).reshape(*labelled.shape, -1)


def _softmax_moments(scores: np.ndarray, log_prior: np.ndarray, gains: np.ndarray) -> tuple[np.ndarray, ...]:
    """The (n, k) log evidence, and the (n, k, m) mean and (n, k, m, m) covariance of the scores over position."""
    n, k, m, _ = scores.shape
    out = np.empty((n, k)), np.empty((n, k, m)), np.empty((n, k, m, m))
    ext.softmax.moments(np.ascontiguousarray(scores), np.ascontiguousarray(log_prior), gains, *out)
    return out


def _mean_over_objects(values: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """The mean of (..., n, k) values over the objects in which each landmark is labelled."""
    return (values * labelled).sum(axis=-2) / np.maximum(labelled.sum(axis=0), 1)
