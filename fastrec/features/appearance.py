"""Transformers that describe the look of an object: texture, local structure and colour.

Each takes a list of crops, brings them to one size, and does not depend on the range of their values.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval

import fastrec_ext as ext
from fastrec.core.images import LUMA
from fastrec.features.crops import CropTransformer, grid_centres, resize
from fastrec.features.gabor import GaborBank
from fastrec.features.pyramid import OPPONENTS
from fastrec.features.sift import dense_sift

SIZES = [Interval(Integral, 8, 1024, closed="both")]
COUNTS = [Interval(Integral, 1, 16, closed="both")]
# Added before a logarithm, as a share of the crop's contrast or brightness: anything less is noise.
FAINT = 0.003
COLOUR_SIDE = 48
COLOUR_AXES = np.vstack([LUMA, OPPONENTS])


class GaborEnergy(CropTransformer):
    """Texture: the log of each Gabor filter's mean amplitude in concentric rings, relative to the crop's contrast.

    Crops are resized to `size` pixels square, in which `wavelengths` are measured. With `oriented=False` the
    orientations of a wavelength are replaced by their mean and their spread, which do not change as the object turns.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {"size": SIZES, "n_rings": COUNTS, "oriented": ["boolean"]}

    def __init__(
        self,
        wavelengths: Sequence[float] = (3, 6, 12),
        n_orientations: int = 6,
        n_rings: int = 3,
        oriented: bool = True,
        size: int = 48,
    ) -> None:
        self.wavelengths = wavelengths
        self.n_orientations = n_orientations
        self.n_rings = n_rings
        self.oriented = oriented
        self.size = size

    def describe(self, pixels: np.ndarray) -> np.ndarray:
        bank = GaborBank(self.wavelengths, self.n_orientations, n_jobs=1)
        amplitudes = np.abs(bank.transform(standard_grey(pixels, self.size)))
        maps = amplitudes.reshape(-1, self.n_orientations, self.size**2)
        if not self.oriented:
            maps = np.stack([maps.mean(axis=1), maps.std(axis=1)], axis=1)
        return np.log(maps @ _rings(self.size, self.n_rings) + FAINT).ravel()

    def _names(self) -> list[str]:
        kinds = [f"orientation{j}" for j in range(self.n_orientations)] if self.oriented else ["mean", "spread"]
        places = product(np.atleast_1d(self.wavelengths), kinds, range(self.n_rings))
        return [f"energy_wavelength{wavelength:g}_{kind}_ring{ring}" for wavelength, kind, ring in places]


class GaborJets(CropTransformer):
    """Local structure: the amplitudes of the Gabor jet at some points, relative to the crop's contrast, as roots.

    `points` is a number, for a square grid with that many a side, or (m, 2) places (x, y) from 0 to 1 in the crop.
    Crops are resized to `size` pixels square, in which `wavelengths` are measured.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {"size": SIZES, "points": [*COUNTS, "array-like"]}

    def __init__(
        self, wavelengths: Sequence[float] = (6, 12), n_orientations: int = 6, points: Any = 4, size: int = 48
    ) -> None:
        self.wavelengths = wavelengths
        self.n_orientations = n_orientations
        self.points = points
        self.size = size

    def describe(self, pixels: np.ndarray) -> np.ndarray:
        bank = GaborBank(self.wavelengths, self.n_orientations, n_jobs=1)
        return np.sqrt(np.abs(bank.jets(standard_grey(pixels, self.size), self._places() * self.size - 0.5))).ravel()

    def _places(self) -> np.ndarray:
        if isinstance(self.points, Integral):
            return grid_centres(int(self.points))
        places = np.asarray(self.points, float)
        if places.ndim != 2 or places.shape[1] != 2 or not ((places >= 0) & (places <= 1)).all():
            raise ValueError("points must be a count, or (m, 2) places (x, y) from 0 to 1 in the crop")
        return places

    def _names(self) -> list[str]:
        places = product(range(len(self._places())), np.atleast_1d(self.wavelengths), range(self.n_orientations))
        return [f"jet{point}_wavelength{wavelength:g}_orientation{j}" for point, wavelength, j in places]


class PooledSift(CropTransformer):
    """Layout: dense SIFT, averaged over each of `grid` x `grid` parts of the crop, as roots (128 values a part).

    Crops are resized to `size` pixels square. A descriptor spans about 4 `bin_size` of those, and they lie half a
    bin apart.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "size": SIZES,
        "grid": COUNTS,
        "bin_size": [Interval(Integral, 2, 256, closed="both")],
    }

    def __init__(self, grid: int = 2, bin_size: int = 8, size: int = 48) -> None:
        self.grid = grid
        self.bin_size = bin_size
        self.size = size

    def describe(self, pixels: np.ndarray) -> np.ndarray:
        descriptors = dense_sift(standard_grey(pixels, self.size), self.bin_size // 2, self.bin_size, n_jobs=1)[1]
        side = round(len(descriptors) ** 0.5)
        if side < self.grid:
            raise ValueError(f"size={self.size} holds {side} descriptors a side, fewer than grid={self.grid}")
        return np.sqrt(_parts(side, self.grid) @ descriptors / 512).ravel()

    def _names(self) -> list[str]:
        return [f"sift_part{part}_{index}" for part, index in product(range(self.grid**2), range(128))]


class ColourMoments(CropTransformer):
    """The mean and spread of brightness, red against green and blue against yellow, in concentric rings.

    All are relative to the crop's mean brightness. A grey crop has no colour, so those features are zero.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {"n_rings": COUNTS}

    def __init__(self, n_rings: int = 4) -> None:
        self.n_rings = n_rings

    def describe(self, pixels: np.ndarray) -> np.ndarray:
        bands = resize(pixels, COLOUR_SIDE, COLOUR_SIDE).reshape(COLOUR_SIDE**2, -1).T
        channels = COLOUR_AXES @ np.broadcast_to(bands, (3, COLOUR_SIDE**2))
        channels /= max(np.abs(channels[0]).mean(), 1e-30)
        rings = _rings(COLOUR_SIDE, self.n_rings).astype(float)
        means = channels @ rings
        spreads = np.sqrt(np.maximum(channels**2 @ rings - means**2, 0))
        return np.stack([means, np.log1p(spreads / FAINT)], axis=1).ravel()

    def _names(self) -> list[str]:
        places = product(("brightness", "red_green", "blue_yellow"), ("mean", "spread"), range(self.n_rings))
        return [f"{channel}_{moment}_ring{ring}" for channel, moment, ring in places]


def standard_grey(pixels: np.ndarray, size: int) -> np.ndarray:
    """(size, size) brightness with mean 0 and standard deviation 1, or zeros if all that varies is rounding."""
    grey = resize(pixels, size, size, colour=False).reshape(size, size)
    ext.crops.standardise(grey.ravel(), 1e-6)
    return grey


@lru_cache(maxsize=16)
def _rings(size: int, n_rings: int) -> np.ndarray:
    """(size * size, n_rings) weights that average over soft rings, from the centre to the edge."""
    offsets = (2 * np.arange(size) + 1) / size - 1
    radii = np.minimum(np.hypot(offsets, offsets[:, None]).ravel(), 1) * (n_rings - 1)
    weights = np.maximum(1 - np.abs(radii[:, None] - np.arange(n_rings)), 1e-9)
    return (weights / weights.sum(axis=0)).astype(np.float32)


@lru_cache(maxsize=16)
def _parts(side: int, grid: int) -> np.ndarray:
    """(grid * grid, side * side) weights that average over each part, a cell counting by the share of it inside."""
    shares = np.diff(np.clip(np.arange(side + 1) * grid / side - np.arange(grid)[:, None], 0, 1))
    return np.kron(shares, shares).astype(np.float32)
