"""The landmarks of one object."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Match:
    """The posterior over one object's landmarks, in the image's pixels."""

    points: np.ndarray
    """(k, 2) mean (x, y) of each landmark."""
    covariances: np.ndarray
    """(k, 2, 2) covariance of each landmark."""
    visibility: np.ndarray
    """(k,) probability that each landmark can be seen."""
    score: float
    """Probability that the object is here at all."""
    particles: np.ndarray
    """(n, k, 2) whole shapes drawn by the sampler."""
    weights: np.ndarray
    """(n,) weights of the particles, which sum to 1."""
    names: tuple[str, ...] | None = None
    """The landmarks' names, if `fit` was given any."""

    @property
    def std(self) -> np.ndarray:
        """(k, 2) standard deviation of each landmark in x and y."""
        return np.sqrt(np.diagonal(self.covariances, axis1=1, axis2=2))

    def ellipses(self, probability: float = 0.9) -> np.ndarray:
        """(k, 3) long and short half-axis, and the long axis's angle in radians from x towards y, of the ellipse
        that holds each landmark with `probability`."""
        variances, axes = np.linalg.eigh(self.covariances)
        radii = np.sqrt(-2 * np.log1p(-probability) * np.maximum(variances[:, ::-1], 0))
        return np.column_stack([radii, np.arctan2(axes[:, 1, 1], axes[:, 0, 1])])
