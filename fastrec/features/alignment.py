"""Procrustes analysis: comparing shapes apart from their position, size and heading.

Inside, a point is the complex number x + iy, so that turning and scaling is one multiplication.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

MAX_ROUNDS = 200
TOLERANCE = 1e-10


@dataclass(frozen=True, eq=False)
class Alignment:
    """Shapes brought into one frame. Shape i is `aligned[i] @ matrices[i].T + offsets[i]`."""

    mean: np.ndarray
    """(k, 2) the shape that all were aligned to."""
    aligned: np.ndarray
    """(n, k, 2) the shapes in the mean's frame, NaN where missing."""
    matrices: np.ndarray
    """(n, 2, 2) the rotation, scale and any reflection that take the mean's frame to each shape's."""
    offsets: np.ndarray
    """(n, 2) where the origin of the mean's frame lies in each shape's."""

    @property
    def scales(self) -> np.ndarray:
        """(n,) size of each shape, as a multiple of the mean's."""
        return np.hypot(self.matrices[:, 0, 0], self.matrices[:, 1, 0])

    @property
    def angles(self) -> np.ndarray:
        """(n,) heading of each shape, in radians from x towards y."""
        return np.arctan2(self.matrices[:, 1, 0], self.matrices[:, 0, 0])

    @property
    def reflected(self) -> np.ndarray:
        """(n,) whether each shape is a mirror image of the mean."""
        return np.linalg.det(self.matrices) < 0

    @property
    def distances(self) -> np.ndarray:
        """(n,) root mean square distance of each aligned shape's points from the mean's."""
        return np.sqrt(np.nanmean(((self.aligned - self.mean) ** 2).sum(axis=2), axis=1))


def procrustes(shapes: Any, reflection: bool = False) -> Alignment:
    """Generalised Procrustes analysis of (n, k, 2) shapes, with NaN for missing points.

    The mean is centred on the origin, its points lie at a root mean square distance of 1 from there, and it has
    the shapes' average heading. A shape is mirrored only if `reflection` is set and it then fits better.
    """
    points = _as_complex(shapes)
    seen = ~np.isnan(points)
    if not seen.any(axis=0).all():
        raise ValueError(f"landmark {seen.any(axis=0).argmin()} is missing from every shape")
    mean = points[seen.sum(axis=1).argmax()]
    for _ in range(MAX_ROUNDS):
        # At first the mean may lack points: only shapes that share two with it can be placed.
        usable = (seen & ~np.isnan(mean)).sum(axis=1) >= 2
        factors, offsets, flipped = _fit(points[usable], mean, reflection)
        # A shape unlike the mean comes out large in its frame, and must not outweigh the rest.
        aligned = _to_frame(points[usable], factors, offsets, flipped)
        weights = np.isfinite(aligned) / np.maximum(1, np.nanmean(np.abs(aligned) ** 2, axis=1, keepdims=True) / 4)
        with np.errstate(invalid="ignore"):
            update = (np.nan_to_num(aligned) * weights).sum(axis=0) / weights.sum(axis=0)
        update -= np.nanmean(update)
        previous, mean = mean, update / np.sqrt(np.nanmean(np.abs(update) ** 2))
        if np.abs(mean - previous).max() < TOLERANCE:
            break
    if np.isnan(mean).any():
        raise ValueError(
            f"landmark {np.isnan(mean).argmax()} is only in shapes that share under two points with the rest"
        )
    factors, _, flipped = _fit(points, mean, reflection)
    if flipped.mean() > 0.5:
        mean = mean.conj()
        factors, _, flipped = _fit(points, mean, reflection)
    mean = mean * np.exp(1j * np.angle(np.exp(1j * np.angle(factors[~flipped])).sum()))
    return align(shapes, _as_real(mean), reflection)


def align(shapes: Any, reference: Any, reflection: bool = False) -> Alignment:
    """Bring (n, k, 2) shapes, with NaN for missing points, into the frame of a (k, 2) reference shape.

    Each gets the transform that takes the reference closest to it, so what is left of a shape holds no shift, turn
    or change of size: it lies in the reference's tangent space.
    """
    points, target = _as_complex(shapes), _as_complex([reference])[0]
    if points.shape[1] != len(target):
        raise ValueError(f"the shapes have {points.shape[1]} points, but the reference has {len(target)}")
    factors, offsets, flipped = _fit(points, target, reflection)
    matrices = np.stack([_as_real(factors), _as_real(np.where(flipped, -1j, 1j) * factors)], axis=2)
    aligned = _to_frame(points, factors, offsets, flipped)
    return Alignment(_as_real(target), _as_real(aligned), matrices, _as_real(offsets))


def _as_complex(shapes: Any) -> np.ndarray:
    array = np.asarray(shapes, float)
    if array.ndim != 3 or array.shape[2] != 2 or array.shape[1] < 2 or not len(array):
        raise ValueError(f"shapes have shape {array.shape}; expected (n, k, 2), with n at least 1 and k at least 2")
    huge = (np.abs(array) > 1e100).any(axis=(1, 2))
    if huge.any():
        raise ValueError(f"shape {huge.argmax()} has an infinite or huge coordinate; mark a missing point with NaN")
    points = array[..., 0] + 1j * array[..., 1]
    spread = (np.fmax.reduce(array, axis=1) - np.fmin.reduce(array, axis=1)).max(axis=1)
    flat = ~(spread > 1e-100) | ((~np.isnan(points)).sum(axis=1) < 2)
    if flat.any():
        raise ValueError(f"shape {flat.argmax()} has no size: its points all coincide, or fewer than two are given")
    return points


def _as_real(points: np.ndarray) -> np.ndarray:
    return points[..., None].view(float)


def _fit(points: np.ndarray, reference: np.ndarray, reflection: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Least-squares a and b in points = a reference + b, and where the reference's conjugate was used instead."""
    shared = ~np.isnan(points + reference)
    counts = np.maximum(shared.sum(axis=1), 1)
    source, target = np.where(shared, reference, 0), np.where(shared, points, 0)
    source_centre, target_centre = source.sum(axis=1) / counts, target.sum(axis=1) / counts
    source, target = shared * (source - source_centre[:, None]), shared * (target - target_centre[:, None])
    source_power, target_power = (np.abs(source) ** 2).sum(axis=1), (np.abs(target) ** 2).sum(axis=1)
    plain, mirrored = (target * source.conj()).sum(axis=1), (target * source).sum(axis=1)
    flipped = reflection & (np.abs(mirrored) > np.abs(plain) * (1 + 1e-12))
    overlap = np.where(flipped, mirrored, plain)
    # A shape with nothing in common with the reference would get a scale of zero, and no inverse.
    least = 1e-6 * np.sqrt(source_power * target_power) + 1e-150
    factors = np.where(np.abs(overlap) > least, overlap, least) / np.maximum(source_power, 1e-150)
    return factors, target_centre - factors * np.where(flipped, source_centre.conj(), source_centre), flipped


def _to_frame(points: np.ndarray, factors: np.ndarray, offsets: np.ndarray, flipped: np.ndarray) -> np.ndarray:
    aligned = (points - offsets[:, None]) * (1 / factors[:, None])
    return np.where(flipped[:, None], aligned.conj(), aligned)
