import numpy as np
from scipy import ndimage

from fastrec.core.images import LUMA


def split_between_bins(dx, dy, turn):
    """(h, w, 8) each gradient as a sum of two neighbouring unit vectors, `turn` / 8 radians apart."""
    gap, length = turn / 8, np.hypot(dx, dy)
    distance = (np.arctan2(dy, dx)[..., None] - gap * np.arange(8) + turn / 2) % turn - turn / 2
    return length[..., None] * np.sin(np.maximum(gap - np.abs(distance), 0)) / np.sin(gap)


def pooled_gradients(grey, radius, turn):
    """(h, w, 8) the cell centred on each pixel. Those within `radius` of the edge are not to be used."""
    dy, dx = np.gradient(grey)
    tent = (radius - np.abs(np.arange(1 - radius, radius))) / radius**2
    return ndimage.correlate1d(ndimage.correlate1d(split_between_bins(dx, dy, turn), tent, 0), tent, 1)


def dense_sift(image, step=4, bin_size=4):
    image = np.asarray(image, float)
    grey = image if image.ndim == 2 else (image - image.min()) @ LUMA
    grey = np.round((grey - (grey.min() if image.ndim == 2 else 0)) * 65535 / (np.ptp(image) or 1))
    cells = pooled_gradients(np.pad(grey, bin_size, "symmetric"), bin_size, 2 * np.pi)
    ys, xs = (np.arange(0, side - 3 * bin_size, step) for side in grey.shape)
    y, x = (each.ravel() for each in np.meshgrid(ys, xs, indexing="ij"))
    offsets = np.arange(1, 5) * bin_size
    from_centre = offsets[:, None] - 2.5 * bin_size + np.arange(1 - bin_size, bin_size)
    window = np.exp(-0.5 * (from_centre / (2 * bin_size)) ** 2).mean(axis=1)
    values = (
        cells[y[:, None, None] + offsets[:, None], x[:, None, None] + offsets] * np.outer(window, window)[..., None]
    )
    values = values.reshape(-1, 128)
    values = np.minimum(values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-9), 0.2)
    values = 512 * values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-9)
    return np.column_stack([x, y]) + 1.5 * bin_size, np.minimum(values, 255).astype(np.uint8)
