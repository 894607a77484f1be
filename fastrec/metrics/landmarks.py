"""How far predicted landmarks lie from the true ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class LandmarkErrors:
    """Distances and their summaries. A landmark with no true place counts in none of them."""

    distances: np.ndarray
    """(n_objects, k): NaN where the truth is missing, infinite where only the prediction is."""
    image_indices: np.ndarray
    """(n_objects,) the image that each object is in."""
    n_images: int

    @property
    def mean(self) -> float:
        return float(np.nanmean(self.distances))

    @property
    def per_point(self) -> np.ndarray:
        """(k,) mean error of each landmark."""
        k = self.distances.shape[1]
        return self._means(np.arange(k), k)

    @property
    def per_image(self) -> np.ndarray:
        """(n_images,) mean error in each image; NaN for one without landmarks."""
        return self._means(self.image_indices[:, None], self.n_images)

    def within(self, radius: float) -> float:
        """The share of landmarks placed no further than `radius` from the truth."""
        return float(np.mean(self.distances[~np.isnan(self.distances)] <= radius))

    def _means(self, groups: np.ndarray, n_groups: int) -> np.ndarray:
        known = ~np.isnan(self.distances)
        members = np.broadcast_to(groups, known.shape)[known]
        with np.errstate(invalid="ignore"):
            return np.bincount(members, self.distances[known], n_groups) / np.bincount(members, minlength=n_groups)


def landmark_errors(true: Any, predicted: Any, scales: Any = None) -> LandmarkErrors:
    """Compare two lists that have, for each image, (k, 2) points or (n, k, 2) for n objects in the same order.

    An image with no true objects is passed over. `scales` turns pixels into other units, such as millimetres:
    one factor, or one for each image.
    """
    if len(true) != len(predicted):
        raise ValueError(f"true has {len(true)} images, but predicted has {len(predicted)}")
    factors = np.asarray(1 if scales is None else scales, float)
    if factors.shape not in ((), (len(true),)) or not (np.isfinite(factors) & (factors > 0)).all():
        raise ValueError(f"scales must be one positive number, or one for each of the {len(true)} images")
    rows: list[np.ndarray] = []
    image_indices: list[int] = []
    for index, (real, guess) in enumerate(zip(true, predicted, strict=True)):
        if real is None or not np.size(real):
            continue
        real, guess = _as_shapes(real, "true", index), _as_shapes(guess, "predicted", index)
        if real.shape != guess.shape:
            raise ValueError(f"image {index}: true has (objects, points, 2) = {real.shape}, predicted {guess.shape}")
        if rows and real.shape[1] != len(rows[0]):
            raise ValueError(f"image {index} has {real.shape[1]} landmarks, but earlier ones have {len(rows[0])}")
        offsets = np.where(np.isnan(guess), np.inf, guess) - real
        rows.extend(np.linalg.norm(offsets, axis=2))
        image_indices += [index] * len(real)
    if np.isnan(rows).all():
        raise ValueError("true has no landmarks")
    factor = np.broadcast_to(factors, len(true))[image_indices, None]
    return LandmarkErrors(np.array(rows) * factor, np.array(image_indices), len(true))


def _as_shapes(points: Any, what: str, index: int) -> np.ndarray:
    shapes = np.asarray(points, float)
    if shapes.ndim not in (2, 3) or shapes.shape[-1] != 2:
        raise ValueError(f"{what}[{index}] has shape {shapes.shape}; give (k, 2) or (n, k, 2) points for each image")
    if np.isinf(shapes).any():
        raise ValueError(f"{what}[{index}] has infinite coordinates; use NaN for a missing landmark")
    return shapes[None] if shapes.ndim == 2 else shapes
