"""What the methods see: votes, filters and shapes. Each function takes `ax`, or makes a figure, and returns axes."""

from typing import Any

import numpy as np

from fastrec.core.images import ImageLike, as_pixels
from fastrec.plot.axes import Axes, or_new, show_image, show_marks
from fastrec.plot.charts import CURVE_COLOURS
from fastrec.plot.marks import box_marks
from fastrec.plot.raster import glow


def hough_map(image: ImageLike, detector: Any, *, label: Any = None, ax: Axes | None = None) -> Axes:
    """The detector's votes for object centres, glowing over the dimmed image: for one class, or the strongest."""
    pixels = as_pixels(image)
    maps, classes = detector.hough_map(pixels), detector.classes_.tolist()
    if label is not None and label not in classes:
        raise ValueError(f"the detector has no class {label!r}; its classes are {classes}")
    return show_image(glow(pixels, maps.max(axis=0) if label is None else maps[classes.index(label)]), ax)


def voters(image: ImageLike, detector: Any, row: int = 0, *, min_score: float = 0.5, ax: Axes | None = None) -> Axes:
    """One detection, the best by default, with the patches that voted for it glowing by their weight."""
    pixels = as_pixels(image)
    found = detector.detect(pixels, min_score=min_score)
    if not -len(found) <= row < len(found):
        raise ValueError(f"there is no detection {row}: {len(found)} objects score {min_score} or more")
    patches, weights = detector.voters(pixels, min_score=min_score)[row]
    support = np.zeros(pixels.shape[:2], np.float32)
    for (x0, y0, x1, y1), weight in zip(np.maximum(patches, 0).round().astype(int), weights, strict=True):
        support[y0:y1, x0:x1] += weight
    return show_marks(box_marks(found[row], detector.classes_), show_image(glow(pixels, support), ax))


def filter_bank(bank: Any, *, imaginary: bool = False, ax: Axes | None = None) -> Axes:
    """A GaborBank's kernels at their true relative sizes: a row for each wavelength, a column for each orientation."""
    kernels = [kernel.imag if imaginary else kernel.real for kernel in bank.kernels]
    side = max(max(kernel.shape) for kernel in kernels) + 2
    tiles = np.array([np.pad(k / (np.abs(k).max() or 1), [((side - n) // 2,) * 2 for n in k.shape]) for k in kernels])
    sheet = np.vstack([np.hstack(list(row)) for row in tiles.reshape(-1, bank.n_orientations, side, side)])
    ax = or_new(ax)
    ax.imshow(sheet, cmap="RdBu_r", vmin=-1, vmax=1)
    for set_ticks, values in ((ax.set_xticks, np.degrees(bank.orientations)), (ax.set_yticks, bank.wavelengths)):
        set_ticks(side * (np.arange(np.size(values)) + 0.5) - 0.5, [f"{value:.4g}" for value in np.ravel(values)])
    ax.set(xlabel="orientation (degrees)", ylabel="wavelength (pixels)")
    return ax


def shape_modes(model: Any, n_modes: int = 3, *, deviations: float = 3.0, ax: Axes | None = None) -> Axes:
    """The mean shape once for each main mode of variation, with each landmark's path over ± `deviations`.

    `model` is a fitted LandmarkMatcher or ShapeModel.
    """
    shapes = getattr(model, "shape_model_", model)
    directions, std = shapes.modes()
    moves = deviations * std[:n_modes, None, None] * directions[:n_modes]
    reach = np.abs(shapes.mean_).max(axis=0) + np.abs(moves).max(initial=0)
    ax = show_image(None, ax)
    for mode, move in enumerate(moves):
        centre = np.array([2.1 * reach[0] * mode, 0])
        mean = shapes.mean_ + centre
        ax.plot(*np.transpose([mean - move, mean + move], (2, 0, 1)), color="0.6", linewidth=1)
        for sign, colour in ((-1, CURVE_COLOURS[1]), (0, "black"), (1, CURVE_COLOURS[4])):
            x, y = (mean + sign * move).T
            ax.scatter(x, y, s=8, color=colour, zorder=3)
        share = std[mode] ** 2 / (std**2).sum()
        ax.text(centre[0], -1.05 * reach[1], f"mode {mode + 1}: {share:.0%}", ha="center", va="bottom")
    ax.set_axis_off()
    return ax
