"""The matcher's patches, jets and votes, in plain NumPy."""

import numpy as np
from scipy import ndimage, signal


def halve(plane):
    kernel = np.outer([1, 3, 3, 1], [1, 3, 3, 1]) / 64
    return signal.convolve2d(np.pad(plane, (1, 2), "edge"), kernel, "valid")[::2, ::2]


def cut(plane, centre, steps, width, height):
    j, i = np.indices((height, width))
    x, y = np.tensordot(steps, [i - width // 2, j - height // 2], 1) + np.reshape(centre, (2, 1, 1))
    return ndimage.map_coordinates(plane.astype(float), [y, x], order=1, mode="nearest")


def kernels(taps):
    """(8, side, side) complex, from the half taps along rows and columns."""
    half = taps[:, :, 0] + 1j * taps[:, :, 1]
    across, down = np.concatenate([half[:, :0:-1].conj(), half], axis=1)
    return np.einsum("yf,xf->fyx", down, across)


def transform(patch, taps, softness):
    responses = np.stack([signal.convolve2d(patch - patch.mean(), kernel, "valid") for kernel in kernels(taps)], -1)
    power = (np.abs(responses) ** 2).sum(axis=-1)
    columns = np.array([power[max(y - 4, 0) : y + 5].mean(axis=0) for y in range(len(power))])
    responses /= np.sqrt(power + softness * ndimage.uniform_filter1d(columns, 9, mode="nearest"))[..., None]
    return np.concatenate([responses.real, responses.imag, np.abs(responses)], axis=-1)


def correlate(jets, template):
    spread = np.zeros((9, 9, 24))
    spread[::2, ::2] = template[:-1].reshape(5, 5, 24)
    return signal.correlate(jets, spread, "valid")[..., 0] + template[-1]


def vote(jets, templates, offsets, ceilings, slip):
    total = 0
    for template, (right, down), ceiling in zip(templates, offsets, ceilings, strict=True):
        padded = np.pad(correlate(jets, template)[::2, ::2], 1)
        across = np.maximum(padded[:, 1:-1], (1 - slip) * np.maximum(padded[:, :-2], padded[:, 2:])).clip(0, ceiling)
        pooled = np.maximum(across[1:-1], (1 - slip) * np.maximum(across[:-2], across[2:]))
        total = total + ndimage.shift(pooled, (-down, -right), order=0)
    return total
