"""Mean-shift in plain NumPy. `widths` holds each point's own bandwidth on each axis, (n, d)."""

import numpy as np


def kernel(x, points, widths, gaussian):
    squares = (((x - points) / widths) ** 2).sum(axis=1)
    return np.exp(-squares / 2) * (squares <= 13 + 2 * len(x)) if gaussian else squares <= 1


def climb(x, points, weights, widths, gaussian):
    """Where the seed settles, and the sum of weight * kernel before its last step."""
    for _ in range(301):
        heights = weights * kernel(x, points, widths, gaussian)
        if not heights.any():
            break
        pulls = heights[:, None] / widths**2
        before, x = x, (pulls * points).sum(axis=0) / pulls.sum(axis=0)
        if ((x - before) ** 2 * pulls.sum(axis=0)).sum() / heights.sum() <= 1e-6:
            break
    return x, heights.sum()


def modes(seeds, points, weights, widths_at, gaussian):
    """The distinct modes and their densities, densest first. `widths_at` maps (n, d) points to their bandwidths."""
    widths = widths_at(points)
    climbs = sorted((climb(x, points, weights, widths, gaussian) for x in seeds), key=lambda c: (c[1], *c[0]))
    kept = []
    for x, density in reversed(climbs):
        if density > 0 and not any(kernel(mode, x[None], widths_at(x[None]), False)[0] for mode, _ in kept):
            kept.append((x, density))
    return np.array([x for x, _ in kept]), np.array([density for _, density in kept])
