"""Gabor filters: a bank of complex zero-mean filters, and a single filter with scikit-image's arguments."""

import math
import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from fastrec.core.images import ImageLike, as_pixels, to_grey
from fastrec.core.limits import MAX_FILTER_RADIUS, MAX_FILTERS, MAX_IMAGE_SIDE, MAX_RESPONSES
from fastrec.core.threads import chunks, parallel_map
from fastrec.features.gabor_passes import (
    Passes,
    aligned,
    border_indices,
    column_passes,
    cut_out,
    half_taps,
    run_passes,
    tiles,
    wave,
)

# The bank's kernels reach this many standard deviations, where the envelope has fallen to 3e-4 of its peak.
REACH = 4
# Narrower than this, an envelope covers one pixel and a wave is not sampled.
MIN_SIGMA, MIN_WAVELENGTH = 0.25, 2
# Pixels gathered at a time for jets.
JET_BATCH = 2**20
BORDER_MODES = ("reflect", "constant", "nearest", "mirror", "wrap")
MODE_SYNONYMS = {"grid-mirror": "reflect", "grid-constant": "constant", "grid-wrap": "wrap"}


class GaborBank:
    """Complex, zero-mean Gabor filters at several wavelengths and evenly spaced orientations.

    A filter is g(x, y) (exp(2 pi i (x cos t + y sin t) / wavelength) - c), where g is a round normal density and c
    makes the sum zero. Filters are ordered by wavelength, with the orientation t = pi j / n varying fastest.

    Parameters
    ----------
    wavelengths : sequence of float
        In pixels, at least 2.
    n_orientations : int
    sigma : float or sequence of float, optional
        The envelope's standard deviation, for all wavelengths or for each. Half a wavelength by default.
    n_jobs : int, optional
        Threads; -1 is every core. It does not change the answer.
    """

    def __init__(
        self,
        wavelengths: Sequence[float] = (8, 16, 32),
        n_orientations: int = 6,
        sigma: float | Sequence[float] | None = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.wavelengths, self.n_orientations, self.sigma, self.n_jobs = wavelengths, n_orientations, sigma, n_jobs
        self._scales()

    def __repr__(self) -> str:
        return f"GaborBank(wavelengths={self.wavelengths}, n_orientations={self.n_orientations}, sigma={self.sigma})"

    @property
    def orientations(self) -> np.ndarray:
        """(n_orientations,) direction of each wave, in radians from x towards y."""
        return np.pi * np.arange(self.n_orientations) / self.n_orientations

    @property
    def kernels(self) -> list[np.ndarray]:
        """The odd-sized, square, complex kernels that `transform` convolves with."""
        kernels = []
        for wavelength, sigma in self._scales():
            offsets = _offsets(sigma)
            across, down = (wave(offsets, sigma, f[:, None]) for f in _frequencies(wavelength, self.n_orientations))
            leaks = _leaks(across, down)
            kernels += [
                np.outer(down[j], across[j]) - leaks[j] * np.outer(down[0], across[0]) for j in range(1, len(down))
            ]
        return kernels

    def transform(self, image: ImageLike) -> np.ndarray:
        """(n_filters, h, w) complex64 responses. Colour becomes grey, and the border is `scipy.ndimage`'s reflect."""
        pixels, scales = as_pixels(image), self._scales()
        shape = (len(scales), self.n_orientations, *pixels.shape[:2])
        if math.prod(shape) > MAX_RESPONSES:
            raise ValueError(
                f"the responses would hold {math.prod(shape):,} values, over the limit of {MAX_RESPONSES:,}"
            )
        out = aligned((*shape, 2), np.empty).view(np.complex64).reshape(shape)
        run_passes(to_grey(pixels), [_passes(*scale, self.n_orientations) for scale in scales], out, self.n_jobs)
        return out.reshape(shape[0] * shape[1], *shape[2:])

    def jets(self, image: ImageLike, points: Any) -> np.ndarray:
        """(n, n_filters) complex64 responses at (n, 2) points (x, y), with the filters centred exactly on each."""
        grey, scales, points = to_grey(as_pixels(image)), self._scales(), np.asarray(points, float)
        if points.size and (points.ndim not in (1, 2) or points.shape[-1] != 2):
            raise ValueError(f"points have shape {points.shape}; expected (n, 2): x, y")
        points = points.reshape(-1, 2)
        if not (np.abs(points) <= 2 * MAX_IMAGE_SIDE).all():
            raise ValueError(f"points must be finite, with coordinates within {2 * MAX_IMAGE_SIDE:,}")
        if len(points) and not grey.size:
            raise ValueError("the image is empty, so it has no jets")
        out = np.empty((len(points), len(scales), self.n_orientations), np.complex64)
        for index, (wavelength, sigma) in enumerate(scales):
            side = len(_offsets(sigma))
            for part in chunks(len(points), max(1, JET_BATCH // (side * (side + self.n_orientations)))):
                out[part, index] = _jets(grey, points[part], wavelength, sigma, self.n_orientations)
        return out.reshape(len(points), len(scales) * self.n_orientations)

    def _scales(self) -> list[tuple[float, float]]:
        """Each wavelength with its sigma, checked."""
        wavelengths = np.atleast_1d(np.asarray(self.wavelengths, float))
        if wavelengths.ndim != 1 or not ((wavelengths >= MIN_WAVELENGTH) & np.isfinite(wavelengths)).all():
            raise ValueError(f"wavelengths must be finite and at least {MIN_WAVELENGTH} pixels, not {self.wavelengths}")
        if not 1 <= len(wavelengths) * operator.index(self.n_orientations) <= MAX_FILTERS:
            raise ValueError(f"wavelengths times n_orientations must give 1 to {MAX_FILTERS:,} filters")
        sigmas = wavelengths / 2 if self.sigma is None else np.asarray(self.sigma, float)
        if sigmas.shape not in ((), wavelengths.shape):
            raise ValueError(f"sigma must be one number, or one for each of the {len(wavelengths)} wavelengths")
        if not ((sigmas >= MIN_SIGMA) & (sigmas <= MAX_FILTER_RADIUS / REACH)).all():
            raise ValueError(
                f"sigma must be from {MIN_SIGMA} to the limit of {MAX_FILTER_RADIUS / REACH}, not {sigmas}"
            )
        return list(zip(wavelengths.tolist(), (sigmas + 0 * wavelengths).tolist(), strict=True))


def gabor(
    image: ImageLike,
    frequency: float,
    theta: float = 0,
    bandwidth: float = 1,
    sigma_x: float | None = None,
    sigma_y: float | None = None,
    n_stds: float = 3,
    offset: float = 0,
    mode: str = "reflect",
    cval: float = 0,
    *,
    n_jobs: int | None = -1,
) -> tuple[np.ndarray, np.ndarray]:
    """The real and imaginary (h, w) response to one Gabor filter, as `skimage.filters.gabor` defines it.

    `frequency` is in cycles a pixel, and `theta` and the phase `offset` in radians. The envelope's standard
    deviations along and across the wave, `sigma_x` and `sigma_y`, follow from `bandwidth` (octaves) unless given.
    The kernel reaches `n_stds` of them. `mode` and `cval` set the border, as in `scipy.ndimage`.

    Sums are in single precision. The answer is float32 for a float32 or float16 image, and float64 for any other,
    integers included. Colour becomes grey.
    """
    grey = to_grey(as_pixels(image))
    given = image.dtype if isinstance(image, np.ndarray) else grey.dtype
    if given == np.float64 and np.ndim(image) == 2:  # type: ignore[arg-type]
        # Rounded only once its level is off, so that faint detail on a high level survives.
        grey = np.require(np.asarray(image), None, "A")
    mode = MODE_SYNONYMS.get(mode, mode)
    if mode not in BORDER_MODES:
        raise ValueError(f"mode must be one of {', '.join(BORDER_MODES)}, not {mode!r}")
    if not all(abs(value) < 1e15 for value in (frequency, theta, n_stds, offset, cval)):
        raise ValueError("frequency, theta, n_stds, offset and cval must be finite, and under 1e15")
    along, across = (_sigma(given_sigma, frequency, bandwidth) for given_sigma in (sigma_x, sigma_y))
    cosine, sine = math.cos(theta), math.sin(theta)
    reach_x = max(abs(n_stds * along * cosine), abs(n_stds * across * sine), 1)
    reach_y = max(abs(n_stds * across * cosine), abs(n_stds * along * sine), 1)
    if max(reach_x, reach_y) > MAX_FILTER_RADIUS:
        raise ValueError(
            f"the kernel reaches {max(reach_x, reach_y):.0f} pixels, over the limit of {MAX_FILTER_RADIUS}"
        )
    x, y = (np.arange(-math.ceil(reach), math.ceil(reach) + 1) for reach in (reach_x, reach_y))
    radians = 2 * math.pi * frequency
    out = np.empty(grey.shape, np.complex64)
    if along == across:
        passes = Passes(
            half_taps(y[-1], along, np.array([radians * sine])),
            half_taps(x[-1], along, np.array([radians * cosine])),
            synthesis=np.ones((1, 1), np.float32),
            carriers=np.array([radians * sine]),
            members=np.array([[0, -1]], np.int32),
            leaks=np.zeros(1, np.float32),
        )
        gain = wave(x, along, radians * cosine).sum() * wave(y, along, radians * sine).sum()
        run_passes(grey, [passes], out[None, None], n_jobs, gain, mode, cval)
    else:
        kernel = wave(x * cosine + y[:, None] * sine, along, radians) * wave(y[:, None] * cosine - x * sine, across, 0)
        _convolve_by_fft(grey, kernel, mode, cval, out, n_jobs)
    if offset:
        out *= np.complex64(np.exp(1j * offset))
    dtype = np.float32 if given in (np.float16, np.float32) else np.float64
    return out.real.astype(dtype), out.imag.astype(dtype)


def _sigma(given: float | None, frequency: float, bandwidth: float) -> float:
    """The given standard deviation, or that whose half-response frequencies lie `bandwidth` octaves apart."""
    if given is None:
        if frequency == 0 or not bandwidth > 1e-9:
            raise ValueError("frequency must not be zero and bandwidth must be positive, unless both sigmas are given")
        given = math.sqrt(math.log(2) / 2) / math.tanh(bandwidth * math.log(2) / 2) / (math.pi * abs(frequency))
    if not 1e-3 <= given < 1e15:
        raise ValueError(f"sigma_x and sigma_y must be finite and at least 0.001, not {given}")
    return given


def _convolve_by_fft(
    grey: np.ndarray, kernel: np.ndarray, mode: str, fill: float, out: np.ndarray, n_jobs: int | None
) -> None:
    """For an oval envelope, which does not split into passes."""
    top, left = kernel.shape[0] // 2, kernel.shape[1] // 2
    parts = tiles(*grey.shape)
    if not parts:
        return
    # Multiples of 32 have small factors, which the FFT likes.
    height, width = ((part.stop + side + 30) // 32 * 32 for part, side in zip(parts[0], kernel.shape, strict=True))
    spectrum = np.fft.fft2(kernel, (height, width))

    def run_tile(tile: tuple[slice, slice]) -> None:
        piece, target = np.empty((height, width)), out[tile]
        cut_out(grey, tile[0].start - top, tile[1].start - left, 0, mode, fill, piece)
        whole = np.fft.ifft2(np.fft.fft2(piece) * spectrum)
        target[:] = whole[2 * top :, 2 * left :][: target.shape[0], : target.shape[1]]

    parallel_map(run_tile, parts, n_jobs)


def _offsets(sigma: float) -> np.ndarray:
    radius = math.ceil(REACH * sigma)
    return np.arange(-radius, radius + 1)


def _frequencies(wavelength: float, n_orientations: int) -> np.ndarray:
    """(2, 1 + n_orientations) radians a pixel in x and y: first zero, for the bare envelope, then each filter's."""
    turns = np.append(0, 2 * np.pi / wavelength * np.exp(1j * np.pi * np.arange(n_orientations) / n_orientations))
    return np.array([turns.real, turns.imag])


def _leaks(across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Each filter's response to a constant, as a share of the envelope's, from taps (..., 1 + n_orientations, side)."""
    gains = across.sum(axis=-1) * down.sum(axis=-1)
    return gains / gains[..., :1]


@lru_cache(maxsize=64)
def _passes(wavelength: float, sigma: float, n_orientations: int) -> Passes:
    offsets = _offsets(sigma)
    in_x, in_y = _frequencies(wavelength, n_orientations)[:, : 2 + n_orientations // 2]
    members = [(j, n_orientations - j if 0 < 2 * j < n_orientations else -1) for j in range(n_orientations // 2 + 1)]
    column_taps, synthesis = column_passes(sigma, offsets[-1], in_y)
    leaks = _leaks(wave(offsets, sigma, in_x[:, None]), wave(offsets, sigma, in_y[:, None])).real
    leaks[0] = 0
    return Passes(
        column_taps,
        half_taps(offsets[-1], sigma, in_x),
        synthesis,
        carriers=in_y.copy(),
        members=np.array([(n_orientations, -1), *members], np.int32),
        leaks=leaks.astype(np.float32),
    )


def _jets(grey: np.ndarray, points: np.ndarray, wavelength: float, sigma: float, n_orientations: int) -> np.ndarray:
    x, y = np.rint(points.T).astype(int)[:, :, None] + _offsets(sigma)
    in_x, in_y = _frequencies(wavelength, n_orientations)
    across = wave((points[:, :1] - x)[:, None], sigma, in_x[:, None])
    down = wave((points[:, 1:] - y)[:, None], sigma, in_y[:, None])
    rows, columns = border_indices(y, grey.shape[0], "reflect"), border_indices(x, grey.shape[1], "reflect")
    windows = grey[rows[:, :, None], columns[:, None]].astype(float)
    responses = ((down.real @ windows + 1j * (down.imag @ windows)) * across).sum(axis=2)
    return (responses - _leaks(across, down) * responses[:, :1])[:, 1:]
