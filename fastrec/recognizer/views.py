"""The views of an object: groups of features, each of which gets a classifier of its own.

A saved recognizer depends on these features, so changing one needs a new name for its view.
"""

from collections.abc import Collection

import numpy as np
from scipy.spatial.distance import cdist

from fastrec.core.images import to_grey
from fastrec.features.alignment import align
from fastrec.features.appearance import ColourMoments, GaborEnergy, PooledSift, standard_grey
from fastrec.features.crops import grid_centres, resample
from fastrec.features.regions import RegionDescriptors
from fastrec.features.shape import ProcrustesShape

# These change as an object turns in its box.
UPRIGHT_VIEWS = ("proportions", "layout", "detail")
BOX_VIEWS = ("size", "colour", "texture", "outline", *UPRIGHT_VIEWS)
LANDMARK_VIEWS = ("shape", "centroid size", "aligned layout", "aligned detail")
# In these a class may differ in a few features only, as by a spot or a crack.
SPARSE_VIEWS = ("detail", "aligned detail")
# A patch is this many times as wide as its object, so that it holds the whole outline.
CONTEXT = 1.2
PATCH_SIDE, ALIGNED_SIDE = 48, 64
# The aligned patch of a thin shape is still this share of its length across.
LEAST_BREADTH = 0.4
# How far a landmark's displacement bends the patch, in radii of the shape, and the share of it taken for noise.
BEND_REACH, BEND_NOISE = 0.8, 0.03
# From area to the fourth of Hu's moments. The others are mostly noise, and one changes sign in a mirror.
OUTLINE_FEATURES = slice(0, 9)

_COLOUR, _OUTLINE = ColourMoments(), RegionDescriptors()
_TEXTURE = GaborEnergy(oriented=False, size=PATCH_SIDE)
_LAYOUT, _ALIGNED_LAYOUT = PooledSift(size=PATCH_SIDE), PooledSift(grid=3, size=ALIGNED_SIDE)

Views = dict[str, np.ndarray]


def box_views(pixels: np.ndarray, box: np.ndarray, wanted: Collection[str], mirror: bool) -> Views:
    """The wanted views of what lies in a box, but for those that it lacks, as a grey object lacks colour."""
    extent = box[2:] - box[:2]
    views = {"size": np.log(extent).mean(keepdims=True), "proportions": np.log(extent[:1] / extent[1:])}
    if set(BOX_VIEWS).difference(views).intersection(wanted):
        patch = resample(pixels, box[:2] + extent / 2, np.diag(extent * CONTEXT), PATCH_SIDE, colour="colour" in wanted)
        if patch.ndim == 3 and (patch[:, :, :2] != patch[:, :, 1:]).any():
            views["colour"] = _COLOUR.describe(patch)
        grey = to_grey(patch)
        if "texture" in wanted:
            views["texture"] = _TEXTURE.describe(grey)
        if "outline" in wanted:
            views["outline"] = _OUTLINE.describe(grey)[OUTLINE_FEATURES]
        if "layout" in wanted:
            views["layout"] = _LAYOUT.describe(grey) + (_LAYOUT.describe(grey[:, ::-1]) if mirror else 0)
        if "detail" in wanted:
            views["detail"] = standard_grey(grey + grey[:, ::-1] if mirror else grey, PATCH_SIDE // 2).ravel()
    return {name: values for name, values in views.items() if name in wanted and np.isfinite(values).all()}


class ShapeFrame:
    """Sees objects in the frame of a (k, 2) mean shape, bent so that their landmarks fall on the mean's."""

    def __init__(self, mean: np.ndarray, reflection: bool) -> None:
        self._shape = ProcrustesShape(reflection)
        self._shape.mean_ = mean
        extent = np.ptp(mean, axis=0)
        self._middle = mean.min(axis=0) + extent / 2
        self._extent = np.maximum(extent, LEAST_BREADTH * extent.max()) * CONTEXT
        # Gaussian-process regression spreads the landmarks' displacements over the patch.
        grid = grid_centres(ALIGNED_SIDE) - 0.5
        among, across = (
            np.exp(-cdist(mean, places, "sqeuclidean") / (2 * BEND_REACH**2))
            for places in (mean, self._middle + grid * self._extent)
        )
        self._spread = np.linalg.solve(among + BEND_NOISE * np.eye(len(mean)), across)

    def views(self, pixels: np.ndarray, points: np.ndarray, wanted: Collection[str]) -> Views:
        """The wanted views of an object whose (k, 2) landmarks are placed."""
        if not wanted or not np.ptp(points, axis=0).max() > 1e-3:
            return {}
        pose = align(points[None], self._shape.mean_, self._shape.reflection)
        coordinates = self._shape.describe(pose)[0]
        views = {"shape": coordinates[:-1], "centroid size": coordinates[-1:]}
        if set(wanted).difference(views):
            matrix, centre = pose.matrices[0], pose.matrices[0] @ self._middle + pose.offsets[0] + 0.5
            bends = (matrix @ (pose.aligned[0] - pose.mean).T @ self._spread).reshape(2, ALIGNED_SIDE, ALIGNED_SIDE)
            grey = resample(pixels, centre, matrix * self._extent, ALIGNED_SIDE, bends, colour=False)
            views["aligned layout"] = _ALIGNED_LAYOUT.describe(grey)
            views["aligned detail"] = standard_grey(grey, ALIGNED_SIDE // 2).ravel()
        return {name: values for name, values in views.items() if name in wanted}
