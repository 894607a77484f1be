"""The posterior over landmarks, a Gaussian shape prior times each one's likelihood, by Sequential Monte Carlo."""

import math
from typing import NamedTuple

import numpy as np

import fastrec_ext as ext
from fastrec.core.threads import chunks

# Landmark placements in one kernel call, so that Ctrl-C gets through.
PLACEMENTS = 100_000


class Likelihoods(NamedTuple):
    """For each landmark, floor + a function on a square grid. The floor is the likelihood that it is hidden."""

    values: np.ndarray
    """(k, side, side) float32, the side a multiple of 8. Each cell is spread as a Gaussian of half a step."""
    frames: np.ndarray
    """(k, 3) x and y of the first cell, and the step."""
    floors: np.ndarray
    """(k,)"""


class Particles(NamedTuple):
    """Weighted whole shapes."""

    shapes: np.ndarray
    """(n, k, 2)"""
    weights: np.ndarray
    """(n,), summing to 1."""
    mean: np.ndarray
    """(k, 2)"""
    visibility: np.ndarray
    """(k,) posterior probability that the grid, not the floor, explains each landmark."""
    log_evidence: float
    """Log of the integral of the prior times the likelihoods."""

    @property
    def covariances(self) -> np.ndarray:
        """(k, 2, 2) of each landmark."""
        deviations = (self.shapes - self.mean).transpose(1, 2, 0)
        return (deviations * self.weights) @ deviations.transpose(0, 2, 1)


class Belief:
    """A Gaussian prior times a Gaussian stand-in for each landmark's likelihood, at first flat.

    The stand-ins let a particle look ahead to the landmarks that it has not placed yet. The sampler divides each
    one out again, so they change how many particles survive, never the distribution that is sampled.
    `fastrec_ext.look_ahead.Refinement` fits them, and keeps the mean, the upper triangle of the covariance and the
    log of the integral up to date.
    """

    def __init__(self, mean: np.ndarray, covariance: np.ndarray) -> None:
        self.mean, self.upper = mean.copy(), covariance.copy()
        self.stand_ins = np.zeros((len(mean), 5))
        self.log_mass = 0.0

    def sample(
        self, likelihoods: Likelihoods, order: np.ndarray, n_particles: int, random: np.random.Generator
    ) -> Particles:
        """Place the landmarks in `order`, resampling whenever the effective sample size falls below half."""
        k = len(order)
        root, particles = np.empty((2 * k, 2 * k)), np.empty((2, n_particles, 5 * k))
        log_weights, weights, parents = np.empty(n_particles), np.empty(n_particles), np.empty(n_particles, np.int64)
        means = np.empty(3 * k)
        seed, log_evidence = int(random.integers(2**63)), self.log_mass
        for turns in chunks(k, max(1, PLACEMENTS // max(n_particles, k))):
            normals = random.standard_normal((turns.stop - turns.start, (n_particles + 1) // 2, 2))
            log_evidence += ext.landmark_sampler.advance(
                *likelihoods, self.stand_ins, order, self.mean.ravel(), self.upper, normals, seed, turns.start,
                root, particles, log_weights, weights, parents, means,
            )  # fmt: skip
            if not math.isfinite(log_evidence):
                raise ValueError("every particle has zero weight, or a weight is NaN: no shape fits these likelihoods")
        shapes = particles[0, :, 2 * k : 4 * k].reshape(n_particles, k, 2)
        return Particles(shapes, weights, means[: 2 * k].reshape(k, 2), means[2 * k :], log_evidence)
