"""What each landmark looks like at one scale: two models that turn a patch into a map of scores."""

from typing import Any, Self

import numpy as np
from scipy.linalg import cython_lapack

import fastrec_ext as ext
from fastrec.core.blas import serial_blas
from fastrec.landmarks.hyperspherical import to_hyperspherical
from fastrec.landmarks.patches import (
    FILTER_RADIUS,
    FILTER_TAPS,
    JET_SIZE,
    N_FILTERS,
    SOFTNESS,
    Octaves,
    Pose,
    patch_jets,
)

# A template reads 5 x 5 jets, 2 pixels apart, as fixed in `fastrec_ext.jets`.
TAPS, GAP = 5, 2
SPAN = (TAPS - 1) * GAP
TEMPLATE_SIZE = TAPS * TAPS * JET_SIZE
# A patch is this many pixels wider than its map of scores.
BORDER = SPAN + 2 * FILTER_RADIUS
# Positions that a template is trained on, over all its patches: a few for each weight.
N_POSITIONS = 2000
# A template's target is a Gaussian bump of this standard deviation, in pixels, on the landmark.
TARGET_WIDTH = 2.2
# Positions are drawn with a density that falls as 1 / (1 + (distance / NEAR)^2): near misses teach the most.
NEAR = 2.0
# The ridge penalty, as a multiple of a feature's mean variance.
RIDGE = 0.5


def under_template(jets: np.ndarray) -> np.ndarray:
    """A view (..., h - 8, w - 8, 5, 5, 24) of the C-ordered jets that a template reads at each position."""
    *outer, rows, columns, _ = jets.shape
    *outer_strides, down, across, inner = jets.strides
    shape = *outer, rows - SPAN, columns - SPAN, TAPS, TAPS, JET_SIZE
    return np.ndarray(shape, jets.dtype, jets, 0, (*outer_strides, down, across, GAP * down, GAP * across, inner))


class Appearance:
    """A model of each of k landmarks, learnt from square grey patches whose middle pixel is the landmark."""

    n_parameters: int
    parameters_: np.ndarray

    def __init__(self, random_state: int | None = 0) -> None:
        self.random_state = random_state

    @serial_blas()
    def fit(self, patches: Any) -> Self:
        """Learn from (n, k, side, side) patches. The side is 24, 32, 40, ..., and the landmark is at side // 2."""
        patches, random = _as_patches(patches, 4), np.random.default_rng(self.random_state)
        no_folds = np.zeros(len(patches), int)
        self.parameters_ = np.array([self.learn(own, no_folds, 0, random)[0] for own in patches.swapaxes(0, 1)])
        return self

    def score_maps(self, patches: Any) -> np.ndarray:
        """(k, side - 16, side - 16) scores, for each landmark over the middle of its (k, side, side) patch."""
        patches = _as_patches(patches, 3)
        if len(patches) != len(self.parameters_):
            raise ValueError(f"there are {len(patches)} patches for {len(self.parameters_)} landmarks")
        return self.respond(patches, self.parameters_)

    @classmethod
    def learn(cls, patches: np.ndarray, folds: np.ndarray, n_folds: int, random: np.random.Generator) -> np.ndarray:
        """(n_folds + 1, n_parameters) one landmark's model without each fold's patches, then from them all."""
        raise NotImplementedError

    @classmethod
    def respond(cls, patches: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """The map of parameters[i] over patches[i], unchecked."""
        raise NotImplementedError

    @classmethod
    def read(
        cls, octaves: Octaves, pose: Pose, centres: np.ndarray, step: float, window: int, parameters: np.ndarray
    ) -> np.ndarray:
        """(n, window, window) maps about (n, 2) centres, with pixels `step` wide, both in the frame of `pose`."""
        return cls.respond(octaves.cut(pose.to_image(centres), pose.matrix * step, window + BORDER), parameters)


class TemplateAppearance(Appearance):
    """A linear template over a 5 x 5 grid of jets, ridge-regressed to give 1 on the landmark and 0 around it."""

    n_parameters = TEMPLATE_SIZE + 1

    @classmethod
    def learn(cls, patches: np.ndarray, folds: np.ndarray, n_folds: int, random: np.random.Generator) -> np.ndarray:
        windows = under_template(patch_jets(patches))
        order = np.argsort(folds, kind="stable")
        which, rows, columns, targets = _draw_positions(len(patches), windows.shape[1], random)
        features = windows[order[which], rows, columns].reshape(len(which), TEMPLATE_SIZE)
        centre, level = features.mean(axis=0), targets.mean()
        features -= centre
        targets -= level
        ends = np.searchsorted(folds[order[which]], np.arange(1, max(n_folds, 1)))
        parts = list(zip(np.split(features, ends), np.split(targets, ends), strict=True))
        grams = np.empty((len(parts), TEMPLATE_SIZE, TEMPLATE_SIZE), np.float32)
        for (x, _), own in zip(parts, grams, strict=True):
            np.matmul(x.T, x, out=own)
        moments = np.array([y @ x for x, y in parts])
        gram, moment = grams.sum(axis=0), moments.sum(axis=0)
        gram.flat[:: TEMPLATE_SIZE + 1] += RIDGE * gram.trace() / TEMPLATE_SIZE + 1e-3
        weights = np.array([moment - own for own in moments[:n_folds]] + [moment])
        matrices = [np.subtract(gram, own, out=own) for own in grams[:n_folds]] + [gram]
        for matrix, vector in zip(matrices, weights, strict=True):
            if not ext.cholesky.solve(cython_lapack.__pyx_capi__["sposv"], matrix, vector):
                vector[:] = 0  # rounding outweighed the ridge, so the patches are all alike and teach nothing
        return np.column_stack([weights, level - weights @ centre])

    @classmethod
    def respond(cls, patches: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        window = patches.shape[1] - BORDER
        out = np.empty((len(patches), window, window), np.float32)
        ext.jets.respond(patches, FILTER_TAPS, SOFTNESS, parameters, out)
        return out

    @classmethod
    def read(
        cls, octaves: Octaves, pose: Pose, centres: np.ndarray, step: float, window: int, parameters: np.ndarray
    ) -> np.ndarray:
        out = np.empty((len(centres), window, window), np.float32)
        ext.jets.read(octaves.lens(pose.matrix, step), pose, centres, FILTER_TAPS, SOFTNESS, parameters, out)
        return out


class AngleAppearance(Appearance):
    """A jet's hyperspherical angles and its energy as independent Gaussians, the last angle circular.

    The score is the log ratio of their density at the landmark to their density around it, for each coordinate.
    """

    n_parameters = 4 * 2 * N_FILTERS
    # The variances at a landmark are drawn towards those around it, with the weight of this many patches.
    PRIOR_PATCHES = 4
    # One coordinate counts for no more than this many standard deviations.
    WORST = 3

    @classmethod
    def learn(cls, patches: np.ndarray, folds: np.ndarray, n_folds: int, random: np.random.Generator) -> np.ndarray:
        coordinates = cls._coordinates(patches)
        middle = coordinates.shape[1] // 2
        around_mean, around_variance = cls._moments(coordinates[:, ::3, ::3].reshape(-1, 2 * N_FILTERS))
        models = []
        for fold in [*range(n_folds), -1]:
            own = coordinates[folds != fold, middle, middle]
            if not len(own):
                own = coordinates[:, 0, 0]
            mean, variance = cls._moments(own)
            variance += (around_variance - variance) * cls.PRIOR_PATCHES / (len(own) + cls.PRIOR_PATCHES)
            models.append(np.concatenate([mean, variance**-0.5, around_mean, around_variance**-0.5]))
        return np.array(models, np.float32)

    @classmethod
    def respond(cls, patches: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        coordinates = cls._coordinates(patches)
        own, around = (
            np.minimum((cls._deviations(coordinates, mean) * sharpness) ** 2, cls.WORST**2).mean(axis=-1)
            for mean, sharpness in parameters.reshape(-1, 2, 2, 1, 1, 2 * N_FILTERS).transpose(1, 2, 0, 3, 4, 5)
        )
        return (around - own) / 2

    @staticmethod
    def _coordinates(patches: np.ndarray) -> np.ndarray:
        """(n, side - 16, side - 16, 16): the energy, then the angles."""
        inner = slice(SPAN // 2, -SPAN // 2)
        lengths, angles = to_hyperspherical(patch_jets(patches)[:, inner, inner, : 2 * N_FILTERS])
        return np.concatenate([lengths[..., None], angles], axis=-1)

    @staticmethod
    def _deviations(coordinates: np.ndarray, mean: np.ndarray) -> np.ndarray:
        deviations = coordinates - mean
        deviations[..., -1] = (deviations[..., -1] + np.pi) % (2 * np.pi) - np.pi
        return deviations

    @classmethod
    def _moments(cls, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = coordinates.mean(axis=0)
        mean[-1] = np.angle(np.exp(1j * coordinates[:, -1]).sum())
        return mean, (cls._deviations(coordinates, mean) ** 2).mean(axis=0) + 1e-4


APPEARANCES: dict[str, type[Appearance]] = {"template": TemplateAppearance, "angles": AngleAppearance}


def _draw_positions(n_patches: int, window: int, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Patch, row, column and target of each training position, ordered by patch. Each patch gives its middle."""
    offsets = np.arange(window) - window // 2
    squares = (offsets[:, None] ** 2 + offsets**2).ravel()
    density = np.cumsum(1 / (1 + squares / NEAR**2))
    count = min(max(N_POSITIONS // n_patches, 8), len(squares))
    strata = (np.arange(count - 1) + random.random((n_patches, count - 1))) / (count - 1)
    cells = np.insert(np.searchsorted(density, strata * density[-1]), 0, squares.argmin(), axis=1).ravel()
    targets = np.exp(-squares[cells] / (2 * TARGET_WIDTH**2)).astype(np.float32)
    return np.repeat(np.arange(n_patches), count), cells // window, cells % window, targets


def _as_patches(values: Any, n_axes: int) -> np.ndarray:
    patches = np.ascontiguousarray(values, np.float32)
    side = patches.shape[-1]
    if patches.ndim != n_axes or not patches.size or patches.shape[-2] != side or side % 8 or side <= BORDER:
        raise ValueError(
            f"patches have shape {patches.shape}; expected {n_axes} axes, the last two 24, 32, 40, ... long"
        )
    if not np.abs(patches).max() <= 1e15:
        raise ValueError("patches must be finite, with values within 1e15")
    return patches
