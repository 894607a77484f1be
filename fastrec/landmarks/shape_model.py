"""A Gaussian model of aligned shapes, with an inverse-Wishart prior on its covariance."""

import itertools
from typing import Any, Self

import numpy as np

from fastrec.core.blas import serial_blas
from fastrec.core.limits import MAX_LANDMARKS
from fastrec.features.alignment import Alignment, align, procrustes

# The prior's scale matrix is a smooth deformation plus independent noise. `fit` tries each combination of:
LENGTHS = (0.25, 0.6, 1.3)  # the deformation's correlation length, in shape radii
NOISE_SHARES = (0.02, 0.08, 0.25)  # the noise's share of the variance
STRENGTHS = (2.0, 4.0, 8.0, 16.0, 32.0, 64.0)  # how many shapes the prior is worth
# No landmark is taken to be steadier than this, in shape radii, even if the training shapes are all alike.
LEAST_STD = 1e-3
# This much variance on each coordinate keeps factorisations safe, however many identical shapes there were.
JITTER = 1e-8
# With one shape there is no variation to measure.
GUESSED_STD = 0.05
# Where pose is unknown, its modes get this standard deviation: wide beside any change of shape.
FREE_POSE = 3.0
# Rounds of expectation-maximisation when points are missing.
ROUNDS = 4


class ShapeModel:
    """The mean and covariance of shapes, once their position, size and heading are removed.

    Parameters
    ----------
    reflection : bool
        Whether shapes may be mirror images of each other.

    Attributes
    ----------
    mean_ : (k, 2), centred, with a root mean square radius of 1.
    covariance_ : (2k, 2k), over x0, y0, x1, y1, ...: the posterior mean under the prior.
    """

    mean_: np.ndarray
    covariance_: np.ndarray

    def __init__(self, reflection: bool = False) -> None:
        self.reflection = reflection

    @serial_blas()
    def fit(self, shapes: Any) -> Self:
        """Learn from (n, k, 2) shapes, with NaN for missing points."""
        shapes = np.asarray(shapes, float)
        if shapes.ndim == 3 and shapes.shape[1] > MAX_LANDMARKS:
            raise ValueError(f"there are {shapes.shape[1]:,} landmarks, over the limit of {MAX_LANDMARKS:,}")
        alignment = procrustes(shapes, self.reflection)
        self.mean_ = alignment.mean
        residuals = np.nan_to_num(alignment.aligned - self.mean_).reshape(len(shapes), -1)
        # The prior is chosen before gaps are filled: a filled point would seem more predictable than it is.
        scale, strength = _choose_prior(self.mean_, residuals)
        self._prior = scale, strength
        self.covariance_ = _posterior(residuals.T @ residuals, len(shapes), scale, strength)
        gaps = np.isnan(shapes).any(axis=(1, 2))
        for _ in range(ROUNDS if gaps.any() else 0):
            prior, scatter, aligned = self.with_pose(FREE_POSE), np.zeros_like(scale), alignment.aligned.copy()
            for i in np.flatnonzero(gaps):
                aligned[i], doubt = condition(self.mean_, prior, aligned[i])
                scatter += doubt
            residuals = (align(aligned, self.mean_).aligned - self.mean_).reshape(len(shapes), -1)
            scatter = _without_pose(self.mean_, scatter) + residuals.T @ residuals
            self.covariance_ = _posterior(scatter, len(shapes), scale, strength)
        return self

    def refit(self, aligned: np.ndarray) -> "ShapeModel":
        """The model, in this one's frame and under its prior, of other complete shapes that are aligned to it."""
        other = ShapeModel(self.reflection)
        other.mean_ = aligned.mean(axis=0)
        other.mean_ /= np.sqrt((other.mean_**2).sum(axis=1).mean())
        residuals = (align(aligned, other.mean_).aligned - other.mean_).reshape(len(aligned), -1)
        scale, strength = self._prior
        other.covariance_ = _posterior(
            residuals.T @ residuals, len(aligned), _without_pose(other.mean_, scale), strength
        )
        return other

    def modes(self, n_modes: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The modes of variation, largest first: (m, k, 2) unit directions and their (m,) standard deviations."""
        variances, directions = np.linalg.eigh(self.covariance_)
        chosen = np.arange(len(variances) - 1, 3, -1)[:n_modes]  # four directions are pose, and have no variance
        return directions.T[chosen].reshape(-1, *self.mean_.shape), np.sqrt(np.maximum(variances[chosen], 0))

    def sample(self, n_shapes: int = 1, random_state: Any = None) -> np.ndarray:
        """(n_shapes, k, 2) shapes drawn from the model, in the mean's frame."""
        directions, deviations = self.modes()
        amounts = np.random.default_rng(random_state).standard_normal((n_shapes, len(deviations))) * deviations
        return self.mean_ + np.tensordot(amounts, directions, 1)

    def condition(self, known: Any) -> tuple[np.ndarray, np.ndarray]:
        """The (k, 2) mean and (2k, 2k) covariance of a shape, given two or more of its points.

        `known` is (k, 2), NaN where unknown, at any position, size and heading; the answer is in the same frame.
        """
        placed = align([known], self.mean_, self.reflection)
        mean, covariance = condition(self.mean_, self.with_pose(FREE_POSE), placed.aligned[0])
        matrix = placed.matrices[0]
        whole = np.kron(np.eye(len(mean)), matrix)
        return mean @ matrix.T + placed.offsets[0], whole @ covariance @ whole.T

    def complete(self, shapes: Any) -> Alignment:
        """(n, k, 2) shapes aligned to the mean, with their missing points where the model expects them."""
        whole, prior = np.array(shapes, float), self.with_pose(FREE_POSE)
        placed = align(whole, self.mean_, self.reflection)
        for i in np.flatnonzero(np.isnan(whole).any(axis=(1, 2))):
            whole[i] = condition(self.mean_, prior, placed.aligned[i])[0] @ placed.matrices[i].T + placed.offsets[i]
        return align(whole, self.mean_, self.reflection)

    def with_pose(self, std: float) -> np.ndarray:
        """The covariance when shift, log scale and angle are linear modes, each of standard deviation `std`."""
        modes = pose_modes(self.mean_)
        return self.covariance_ + std**2 * modes.T @ modes + JITTER * np.eye(len(self.covariance_))


def pose_modes(mean: np.ndarray) -> np.ndarray:
    """(4, 2k) how the points move with a shift in x and y, growth and a turn. Each row's length is the root of k."""
    ones = np.ones_like(mean)
    return np.array([ones * (1, 0), ones * (0, 1), mean, mean[:, ::-1] * (-1, 1)]).reshape(4, -1)


def condition(
    mean: np.ndarray, covariance: np.ndarray, known: np.ndarray, noise: float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """A Gaussian over (k, 2) points, given those of `known` that are not NaN, seen with variance `noise`."""
    given = np.repeat(~np.isnan(known).any(axis=1), 2)
    links = covariance[given]
    gain = np.linalg.solve(links[:, given] + noise * np.eye(len(links)), links)
    narrowed = covariance - links.T @ gain
    return mean + ((known - mean).ravel()[given] @ gain).reshape(mean.shape), (narrowed + narrowed.T) / 2


def _posterior(scatter: np.ndarray, n_shapes: int, scale: np.ndarray, strength: float) -> np.ndarray:
    return (scatter + strength * scale) / (n_shapes - 1 + strength)


def _without_pose(mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    modes = pose_modes(mean) / np.sqrt(len(mean))
    covariance = covariance - modes.T @ (modes @ covariance)
    return covariance - (covariance @ modes.T) @ modes


def _choose_prior(mean: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, float]:
    """The scale matrix and strength under which each shape is best predicted from the others."""
    n, size = residuals.shape
    freedom = max(size - 4, 1)
    variance = max((residuals**2).sum() / ((n - 1) * freedom), LEAST_STD**2) if n > 1 else GUESSED_STD**2
    distances = np.linalg.norm(mean[:, None] - mean, axis=2)
    noise, modes = _without_pose(mean, np.eye(size)), pose_modes(mean)
    best = (-np.inf, variance * noise, STRENGTHS[2])
    for length, share in itertools.product(LENGTHS, NOISE_SHARES if size > 4 and n > 2 else ()):
        matern = (1 + distances / length) * np.exp(-distances / length)
        smooth = _without_pose(mean, np.kron(matern, np.eye(2))) + 1e-6 * noise  # points may coincide
        scale = variance * ((1 - share) * freedom / smooth.trace() * smooth + share * noise)
        root = np.linalg.cholesky(scale + variance * modes.T @ modes)
        left, singular, _ = np.linalg.svd(np.linalg.solve(root, residuals.T).T, full_matrices=False)
        for strength in STRENGTHS:
            # Leaving a shape out is a rank-one change of the scatter matrix, so its density has a closed form.
            leverage = np.minimum(n / (n - 1) * left**2 @ (singular**2 / (singular**2 + strength)), 1 - 1e-12)
            count = n - 2 + strength
            log_volume = 2 * np.log(root.diagonal()).sum() + np.log1p(singular**2 / strength).sum()
            log_volume += np.log1p(-leverage) + freedom * np.log(strength / count)
            fit = -np.mean(log_volume + count * n / (n - 1) * leverage / (1 - leverage))
            if fit > best[0]:
                best = (fit, scale, strength)
    return best[1:]
