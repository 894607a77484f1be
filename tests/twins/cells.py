import numpy as np
from scipy import ndimage

from tests.twins.sift import pooled_gradients


def plane_of(pyramid, level, plane=0):
    width, height, *starts = pyramid.table[level]
    return pyramid.values[starts[plane] : starts[plane] + width * height].reshape(height, width).astype(float)


def sample(pyramid, plane, frame, xs, ys):
    """The plane at the frame's cell coordinates xs by ys, which are evenly spaced."""
    matrix = frame[:6].reshape(2, 3)
    area = abs(np.linalg.det(matrix[:, :2])) * ((xs[1] - xs[0]) / pyramid.first_step) ** 2
    level = int(np.clip(np.log2(max(area, 1)) + 0.05, 2 if plane else 0, len(pyramid.table) - 1))
    values = plane_of(pyramid, level, plane)
    x, y = np.meshgrid(xs, ys)
    points = np.tensordot(matrix, [x, y, np.ones_like(x)], 1) / (pyramid.first_step * 2 ** (level / 2)) - 0.5
    for axis, length in enumerate(values.shape[::-1]):
        once = np.maximum(points[axis], -1 - points[axis])
        points[axis] = np.clip(np.minimum(once, 2 * length - 1 - once), 0, length - 1)
    return ndimage.map_coordinates(values, points[::-1], order=1, mode="nearest")


def cells(pyramid, frame, rows, columns, cell=4):
    """(rows, 14, columns) before rounding."""
    xs, ys = (np.arange(-2 * cell, (n + 1) * cell + 1) / cell for n in (columns, rows))
    bins = pooled_gradients(sample(pyramid, 0, frame, xs, ys), cell, np.pi)[cell:-1:cell, cell:-1:cell]
    total, inner = bins.sum(axis=2), np.s_[1:-1, 1:-1]
    around = ndimage.correlate(total, np.outer([1, 2, 1], [1, 2, 1]) / 16)[inner] + 0.004 * 65535 / frame[6]
    xs, ys = np.arange(-1, columns + 1), np.arange(-1, rows + 1)
    tone = sample(pyramid, 0, frame, xs, ys)
    coloured = pyramid.table.shape[1] > 3
    colours = [sample(pyramid, p, frame, xs, ys)[inner] - 32768 if coloured else 0 * around for p in (1, 2)]
    slope_y, slope_x = (2 * slope[inner] for slope in np.gradient(tone))

    def signed(value, scale):
        return 128.5 + 150 * value / (np.abs(value) + scale)

    channels = [
        *(220 * np.sqrt(bins[inner][..., b] / around) for b in range(8)),
        *(signed(value, 8 * around) for value in (slope_x, slope_y, -ndimage.laplace(tone)[inner] / 2)),
        *(signed(value, 0.1 * 65535 / frame[6]) for value in colours),
        2 * np.sqrt(total[inner]),
    ]
    return np.clip(np.stack(channels, axis=1), 0, 255)
