"""Varying the training examples: turned, flipped, faded, cluttered, partly hidden, or without their colour."""

from dataclasses import dataclass

import numpy as np

from fastrec.features.pyramid import COLOUR_CHANNELS, CONTRAST_CHANNEL, NO_COLOUR

# Even upright objects lean a little.
LEAST_ROTATION = 6.0
CONTRAST_SPREAD = 0.3
GREY_SHARE = 0.15
CLUTTERED_SHARE = 0.25
HIDDEN_SHARE = 0.2
MOST_HIDDEN = 0.4
SURROUNDED_SHARE = 0.8


@dataclass(frozen=True)
class Augmentation:
    rotation: float
    mirror: bool
    colour: bool

    def turns(self, n: int, random: np.random.Generator) -> np.ndarray:
        """(n, 2, 2) random rotations, flipped half the time if objects may be mirrored."""
        angles = np.radians(max(self.rotation, LEAST_ROTATION)) * random.uniform(-1, 1, n)
        # A box is only known exactly after quarter turns, and those also sample fastest.
        most = int(self.rotation // 90)
        quarters = random.integers(-most, min(most, 1) + 1, n)
        angles = np.where(random.random(n) < (0.15 if self.rotation > 20 else 0.5), quarters * np.pi / 2, angles)
        return turn_matrices(angles, self.mirror & (random.random(n) < 0.5))

    def fade(self, frames: np.ndarray, random: np.random.Generator) -> np.ndarray:
        frames[:, 6] = np.exp(CONTRAST_SPREAD * random.standard_normal(len(frames)))
        return frames

    def spoil(
        self, cells: np.ndarray, outside: np.ndarray, background: np.ndarray, random: np.random.Generator, hide: bool
    ) -> None:
        """Change (n, rows, channels, columns) grids in place, using pieces of `background` grids of that shape."""
        n, rows, _, columns = cells.shape
        # A reflection beyond the image's edge would give away where a tight crop's object ends.
        framed = np.flatnonzero(outside.any(axis=(1, 2, 3)) & (random.random(n) < SURROUNDED_SHARE))
        cells[framed] = np.where(
            outside[framed], background[random.integers(len(background), size=len(framed))], cells[framed]
        )
        cluttered = np.flatnonzero(random.random(n) < CLUTTERED_SHARE)
        own, donors = cells[cluttered], background[random.integers(len(background), size=len(cluttered))]
        # Clutter shows where the picture is plain, as it would behind an object photographed on a clean ground.
        contrast = own[:, :, CONTRAST_CHANNEL, None]
        plain = contrast < 0.5 * contrast.mean(axis=(1, 3), keepdims=True)
        cells[cluttered] = np.where(plain, donors, own)
        if hide:
            hidden = np.flatnonzero(random.random(n) < HIDDEN_SHARE)
            depth = random.uniform(0.2, MOST_HIDDEN, (len(hidden), 1, 1, 1))
            y, x = np.meshgrid((np.arange(rows) + 0.5) / rows, (np.arange(columns) + 0.5) / columns, indexing="ij")
            from_side = np.stack([x, 1 - x, y, 1 - y])[random.integers(4, size=len(hidden)), :, None]
            donors = background[random.integers(len(background), size=len(hidden))]
            cells[hidden] = np.where(from_side < depth, donors, cells[hidden])
        cells[random.random(n) < (GREY_SHARE if self.colour else 1), :, COLOUR_CHANNELS] = NO_COLOUR


def turn_matrices(angles: np.ndarray, flipped: np.ndarray) -> np.ndarray:
    cos, sin, sign = np.cos(angles).round(12), np.sin(angles).round(12), np.where(flipped, -1, 1)
    return np.stack([cos * sign, -sin, sin * sign, cos], axis=1).reshape(-1, 2, 2)


def turned_extents(extents: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """A box's width and height as seen along turned axes, taking the object for the ellipse that fills the box."""
    return np.sqrt((extents[..., None] ** 2 * turns**2).sum(axis=-2))
