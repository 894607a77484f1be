"""Cutting patches of any size and heading from an image, and their Gabor jets."""

import math
from typing import NamedTuple

import numpy as np

import fastrec_ext as ext
from fastrec.core.images import LUMA
from fastrec.core.threads import chunks
from fastrec.features.gabor_passes import wave

# Pixels that one kernel call converts, so that Ctrl-C gets through on a huge image.
BAND_PIXELS = 2**22
# The filters of a jet, in patch pixels: one wavelength at eight orientations. Other wavelengths come from patches of
# other scales. The envelope is narrower than the bank's, to stay close to the landmark.
WAVELENGTH, SIGMA, FILTER_RADIUS = 4.0, 1.6, 4
N_FILTERS = 8
JET_SIZE = 3 * N_FILTERS
# A jet is divided by the root of its own power plus this many times the mean power around it.
SOFTNESS = 1.0


class Pose(NamedTuple):
    """A similarity from the mean shape's frame to an image."""

    matrix: np.ndarray
    offset: np.ndarray

    @property
    def scale(self) -> float:
        return math.hypot(self.matrix[0, 0], self.matrix[1, 0])

    def to_image(self, points: np.ndarray) -> np.ndarray:
        return points @ self.matrix.T + self.offset

    def to_frame(self, points: np.ndarray) -> np.ndarray:
        return (points - self.offset) @ self.matrix / self.scale**2


def turning(angle: float, scale: float = 1, mirrored: bool = False) -> np.ndarray:
    """The matrix that negates y if `mirrored`, then turns from x towards y, and scales."""
    cosine, sine, side = scale * math.cos(angle), scale * math.sin(angle), -1 if mirrored else 1
    return np.array([[cosine, -side * sine], [sine, side * cosine]])


class Octaves:
    """An image in grey, halved again and again as patches need it. `bounds` (x0, y0, x1, y1) keeps only a part."""

    def __init__(self, pixels: np.ndarray, bounds: np.ndarray | None = None) -> None:
        height, width = pixels.shape[:2]
        self.size, self._origin = np.array([width, height]), (0, 0)
        if not pixels.size:
            pixels = np.zeros((1, 1), np.uint8)
        elif bounds is not None:
            left, top, right, bottom = map(int, bounds.tolist())
            self._origin = left, top = min(max(left, 0), width - 1), min(max(top, 0), height - 1)
            pixels = pixels[top : max(bottom, top + 1), left : max(right, left + 1)]
        grey = np.empty(pixels.shape[:2], np.float32)
        for band in _bands(grey):
            rows = np.ascontiguousarray(pixels[band])
            ext.patches.to_grey(rows.reshape(len(rows), -1), LUMA, grey[band])
        self._planes = {0: grey}

    def cut(self, centres: np.ndarray, steps: np.ndarray, width: int, height: int | None = None) -> np.ndarray:
        """(n, height, width) patches, the width a multiple of 8, whose middle pixels lie at the (n, 2) centres.

        The columns of `steps` are the moves in the image for one pixel right and one down. The middle pixel is
        (width // 2, height // 2). Beyond the image its edge repeats.
        """
        out = np.empty((len(centres), height or width, width), np.float32)
        self.fill(centres, steps, out)
        return out

    def fill(self, centres: np.ndarray, steps: np.ndarray, out: np.ndarray) -> None:
        """As `cut`, into float32 patches that are each C-ordered."""
        ext.patches.cut(self.lens(steps), centres, out)

    def lens(self, steps: np.ndarray, times: float = 1) -> tuple:
        """What a kernel needs to cut such patches: the coarsest octave whose pixels are no larger than theirs."""
        xx, xy, yx, yy = [step * times for step in steps.ravel().tolist()]
        octave = max(0, math.floor(math.log2(math.hypot(xx, yx))))
        return self._plane(octave), 0.5**octave, self._origin, (xx, xy, yx, yy)

    def _plane(self, octave: int) -> np.ndarray:
        if octave not in self._planes:  # two threads may both make it, and get the same
            plane = self._plane(octave - 1)
            half = np.empty(((plane.shape[0] + 1) // 2, (plane.shape[1] + 1) // 2), np.float32)
            for band in _bands(half):
                ext.patches.halve(plane, band.start, half[band])
            self._planes[octave] = half
        return self._planes[octave]


def _bands(plane: np.ndarray) -> list[slice]:
    return chunks(len(plane), max(1, BAND_PIXELS // plane.shape[1]))


def _filter_taps() -> np.ndarray:
    """The jet's filters as row and column taps, in the layout of `fastrec_ext.jets.transform`."""
    angles = np.pi * np.arange(N_FILTERS) / N_FILTERS
    frequencies = 2 * np.pi / WAVELENGTH * np.array([np.cos(angles), np.sin(angles)])[:, None]
    offsets = np.arange(-FILTER_RADIUS, FILTER_RADIUS + 1)[:, None]
    taps, envelope = wave(offsets, SIGMA, frequencies), wave(offsets, SIGMA, 0)
    # Giving zero mean to the pass along which the wave is faster gives it to the filter, which stays separable.
    faster = np.abs(frequencies) >= np.abs(frequencies).max(axis=0) - 1e-9
    taps -= faster * envelope * taps.sum(axis=1, keepdims=True) / envelope.sum(axis=0)
    return np.stack([taps.real, taps.imag], axis=2)[:, FILTER_RADIUS:].astype(np.float32)


FILTER_TAPS = _filter_taps()


def patch_jets(patches: np.ndarray) -> np.ndarray:
    """(n, h - 8, w - 8, 24) jets of (n, h, w) float32 patches: real parts, imaginary parts and amplitudes."""
    n, height, width = patches.shape
    out = np.empty((n, height - 2 * FILTER_RADIUS, width - 2 * FILTER_RADIUS, JET_SIZE), np.float32)
    ext.jets.transform(np.ascontiguousarray(patches), FILTER_TAPS, SOFTNESS, out)
    return out
