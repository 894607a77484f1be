"""Descriptors of segmented regions: size, outline, holes, moments and colour."""

from typing import Any, ClassVar

import numpy as np
from scipy import ndimage

from fastrec.core.images import ImageLike, as_pixels, to_grey
from fastrec.features.crops import CropTransformer, checked_crop

NAMES = (
    *("area", "perimeter", "compactness", "eccentricity", "holes"),
    *(f"hu{index}" for index in range(1, 8)),
    *(f"{band}_{moment}" for moment in ("mean", "spread") for band in ("red", "green", "blue")),
)
# Regions are joined across corners, so holes are not.
EIGHT_NEIGHBOURS = np.ones((3, 3), bool)
THRESHOLDS = 256


class RegionDescriptors(CropTransformer):
    """Area, perimeter, compactness, eccentricity, holes, Hu's seven moments and colour of one region in each crop.

    An entry of X is a boolean mask, a tuple (picture, mask), or a picture, whose region is the one that `segment`
    finds. Colour is relative to the picture's largest value. An empty region gives NaN.

    With `compress`, features whose values span decades are brought nearer to Gaussian: area and perimeter become
    logs, and each of Hu's moments becomes the signed root that undoes its degree.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {"compress": ["boolean"]}

    def __init__(self, compress: bool = True) -> None:
        self.compress = compress

    def describe(self, pixels: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        features = _describe_region(segment(pixels) if mask is None else mask, pixels, _white(pixels))
        if self.compress:
            features[:2] = np.log(features[:2])
            features[5:12] = np.sign(features[5:12]) * np.abs(features[5:12]) ** (1 / np.array([1, 2, 2, 2, 4, 3, 4]))
        return features

    def _describe_entry(self, crop: Any, index: int) -> np.ndarray:
        if isinstance(crop, np.ndarray) and crop.dtype == bool:
            crop = crop, crop
        if not isinstance(crop, tuple):
            return super()._describe_entry(crop, index)
        pixels, mask = checked_crop(crop[0], index), np.asarray(crop[1], bool)
        if mask.shape != pixels.shape[:2]:
            raise ValueError(f"image {index} has shape {pixels.shape}, but its mask has {mask.shape}")
        return self.describe(pixels, mask)

    def _names(self) -> list[str]:
        return list(NAMES)


def describe_regions(labels: Any, image: ImageLike | None = None) -> np.ndarray:
    """(n, 18) descriptors, uncompressed, of the regions of a label image such as `scipy.ndimage.label` gives.

    There is a row for each label above 0 that occurs, in rising order. Without `image`, regions count as white.
    """
    labels = np.asarray(labels)
    if labels.ndim != 2 or labels.dtype.kind not in "biu":
        raise ValueError(f"labels must be a 2-D array of integers, not {labels.dtype} of shape {labels.shape}")
    pixels = as_pixels(labels > 0 if image is None else image)
    if pixels.shape[:2] != labels.shape:
        raise ValueError(f"the image has shape {pixels.shape}, but labels has {labels.shape}")
    present = np.unique(labels[labels > 0])
    if not len(present):
        return np.empty((0, len(NAMES)))
    ranks, white = np.searchsorted(present, labels, side="right"), _white(pixels)
    places = enumerate(ndimage.find_objects(ranks), 1)
    return np.array([_describe_region(ranks[place] == rank, pixels[place], white) for rank, place in places])


def segment(image: ImageLike) -> np.ndarray:
    """A mask of the object in a crop: the largest region on the side of Otsu's threshold that the border is not on."""
    grey = to_grey(checked_crop(image, None)).astype(float)
    levels = np.round((grey - grey.min()) * ((THRESHOLDS - 1) / max(np.ptp(grey), 1e-30))).astype(int)
    shares = np.bincount(levels.ravel(), minlength=THRESHOLDS) / levels.size
    below, moment = np.cumsum(shares)[:-1], np.cumsum(shares * np.arange(THRESHOLDS))
    bright = levels > ((moment[-1] * below - moment[:-1]) ** 2 / np.maximum(below * (1 - below), 1e-12)).argmax()
    border = np.concatenate([bright[0], bright[-1], bright[:, 0], bright[:, -1]])
    regions, count = ndimage.label(bright ^ (border.mean() > bright.mean()), EIGHT_NEIGHBOURS)
    return regions == 1 + np.bincount(regions.ravel())[1:].argmax() if count else np.zeros_like(bright)


def _white(pixels: np.ndarray) -> float:
    return max(float(pixels.max()), -float(pixels.min()), 1e-30)


def _describe_region(mask: np.ndarray, pixels: np.ndarray, white: float) -> np.ndarray:
    area = int(np.count_nonzero(mask))
    if not area:
        return np.full(len(NAMES), np.nan)
    padded = np.pad(mask, 1)
    perimeter, holes = _perimeter(padded), ndimage.label(~padded)[1] - 1
    hu = _hu_moments(mask)
    # The variances along the region's axes are in the ratio (hu1 + sqrt(hu2)) : (hu1 - sqrt(hu2)).
    eccentricity = np.sqrt(2 * hu[1] ** 0.5 / (hu[0] + hu[1] ** 0.5)) if hu[0] else 0
    colours = np.broadcast_to(np.atleast_3d(pixels)[mask], (area, 3)).astype(float) / white
    outline = area, perimeter, 4 * np.pi * area / perimeter**2, eccentricity, holes
    return np.concatenate([outline, hu, colours.mean(axis=0), colours.std(axis=0)])


def _perimeter(padded: np.ndarray) -> float:
    """Crofton's formula: the length of an outline from how often lines in four directions cross it."""
    straight = np.count_nonzero(padded[1:] != padded[:-1]) + np.count_nonzero(padded[:, 1:] != padded[:, :-1])
    slanted = np.count_nonzero(padded[1:, 1:] != padded[:-1, :-1]) + np.count_nonzero(
        padded[1:, :-1] != padded[:-1, 1:]
    )
    return np.pi / 8 * (straight + slanted / 2**0.5)


def _hu_moments(mask: np.ndarray) -> np.ndarray:
    """Hu's invariants, from the complex moments c_pq, the sum of z^p conj(z)^q, with z = x + iy about the centroid."""
    y, x = np.nonzero(mask)
    z = (x - x.mean() + 1j * (y - y.mean())) / np.sqrt(len(x))
    c11, c20, c30, c21 = (np.mean(term) for term in (abs(z) ** 2, z * z, z * z * z, z * abs(z) ** 2))
    skew = c30 * c21.conjugate() ** 3
    return np.array(
        [c11, abs(c20) ** 2, abs(c30) ** 2, abs(c21) ** 2, skew.real, (c20 * c21.conjugate() ** 2).real, skew.imag]
    )
