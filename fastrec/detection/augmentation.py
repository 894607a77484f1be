"""Varying the training examples: turned, flipped, faded, cluttered, partly hidden, or without their colour."""

from dataclasses import dataclass

import numpy as np

from fastrec.core.threads import chunks
from fastrec.features.pyramid import COLOUR_CHANNELS, CONTRAST_CHANNEL, NO_COLOUR

# Even upright objects lean a little.
LEAST_ROTATION = 6.0
UPRIGHT_ROTATION = 20
"""Objects that turn no further than this count as upright."""
# The spread of the log gain: an object's contrast depends on what else sets its image's range.
CONTRAST_SPREAD = 0.3
# This share loses its colour, so that a colour model also knows grey images.
GREY_SHARE = 0.15
# This share gets clutter in its plain cells: those under this share of the grid's mean contrast.
CLUTTERED_SHARE, PLAIN_CONTRAST = 0.25, 0.6
# A cover hides under half of an object, or there would be nothing left to learn from.
HIDDEN_WIDTHS = (0.15, 0.45)
# The reflection beyond a tight crop would give away where its object ends, so most get background there instead.
SURROUNDED_SHARE = 0.9


@dataclass(frozen=True)
class Augmentation:
    rotation: float
    mirror: bool
    colour: bool

    def turns(self, n: int, random: np.random.Generator, flips: np.ndarray | None = None) -> np.ndarray:
        """(n, 2, 2) random rotations, flipped half the time if objects may be mirrored.

        Where `flips` is 0 or 1, and not -1, it decides.
        """
        angles = np.radians(max(self.rotation, LEAST_ROTATION)) * random.uniform(-1, 1, n)
        # A box is only known exactly after quarter turns, and those also sample fastest.
        most = int(self.rotation // 90)
        quarters = random.integers(-most, min(most, 1) + 1, n)
        angles = np.where(
            random.random(n) < (0.15 if self.rotation > UPRIGHT_ROTATION else 0.5), quarters * np.pi / 2, angles
        )
        flipped = self.mirror & (random.random(n) < 0.5)
        return turn_matrices(angles, flipped if flips is None else np.where(flips < 0, flipped, flips))

    def fade(self, frames: np.ndarray, random: np.random.Generator) -> np.ndarray:
        frames[:, 6] = np.exp(CONTRAST_SPREAD * random.standard_normal(len(frames)))
        return frames

    def spoil(
        self, cells: np.ndarray, swapped: np.ndarray, background: np.ndarray, random: np.random.Generator
    ) -> None:
        """Change (n, rows, channels, columns) grids in place, using `background` grids of that shape.

        Each gets background in its `swapped` cells, (n, rows, columns), and some get it wherever they are plain,
        as an object photographed on a clean ground would in a cluttered scene.
        """
        n = len(cells)
        contrast = cells[:, :, CONTRAST_CHANNEL]
        plain = PLAIN_CONTRAST * contrast.mean(axis=(1, 2), keepdims=True) * some(n, CLUTTERED_SHARE, random)
        swapped = swapped | (contrast < plain)
        for part in chunks(n, 512):
            donors = background[random.integers(len(background), size=len(cells[part]))]
            cells[part] += (donors - cells[part]) * swapped[part, :, None].view(np.uint8)  # wraps round to the donor
        cells[random.random(n) < (GREY_SHARE if self.colour else 1), :, COLOUR_CHANNELS] = NO_COLOUR


def some(n: int, share: float, random: np.random.Generator) -> np.ndarray:
    """(n, 1, 1) true for a random share of n grids."""
    return random.random((n, 1, 1)) < share


def cells_within(boxes: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """(n, rows, columns) whether each cell lies in a box, given in shares of its grid's width and height."""
    y, x = ((np.arange(length) + 0.5) / length for length in shape)
    across, down = (x >= boxes[:, :1]) & (x <= boxes[:, 2:3]), (y >= boxes[:, 1:2]) & (y <= boxes[:, 3:])
    return down[:, :, None] & across[:, None]


def covers(n: int, shape: tuple[int, int], random: np.random.Generator) -> np.ndarray:
    """(n, rows, columns) a strip across each grid, down it more often than along it, and often at one end."""
    width = random.uniform(*HIDDEN_WIDTHS, n)
    start = np.clip(random.uniform(-0.5, 1.5, n), 0, 1) * (1 - width)
    strips = np.column_stack([start, np.zeros(n), start + width, np.ones(n)])
    return cells_within(np.where(random.random((n, 1)) < 0.7, strips, strips[:, [1, 0, 3, 2]]), shape)


def is_flip(turns: np.ndarray) -> np.ndarray:
    return turns[:, 0, 0] * turns[:, 1, 1] < turns[:, 0, 1] * turns[:, 1, 0]


def turn_matrices(angles: np.ndarray, flipped: np.ndarray) -> np.ndarray:
    cos, sin, sign = np.cos(angles).round(12), np.sin(angles).round(12), np.where(flipped, -1, 1)
    return np.stack([cos * sign, -sin, sin * sign, cos], axis=1).reshape(-1, 2, 2)
