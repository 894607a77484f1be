"""Painting the flat parts that scenes are made of, and laying them on a picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy.interpolate import CubicSpline

# A part is painted on a square that reaches this many units from its root. One unit is about a wing's length.
REACH = 1.25
PAINT_RESOLUTION = 256
# Parts are painted, and later placed, at this many times the final resolution, which smooths their edges.
OVERSAMPLING = 2


@dataclass(frozen=True)
class Part:
    """A painted wing, body or leaf."""

    sprite: Image.Image
    """Its pixels, with premultiplied alpha."""
    corner: np.ndarray
    """(2,) where the sprite's top-left corner lies, in units from the root."""
    landmarks: np.ndarray
    """(k, 2) in units from the root."""

    def lay_on(self, layers: Image.Image, linear: np.ndarray, root: np.ndarray) -> None:
        """Lay the part on an RGBA image so that its point p comes to `linear @ p + root`."""
        resolution = PAINT_RESOLUTION / OVERSAMPLING
        corners = self.corner + np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * self.sprite.size / resolution
        reached = corners @ linear.T + root
        start, stop = np.maximum(reached.min(axis=0), 0).astype(int), np.ceil(reached.max(axis=0)).astype(int)
        inverse = np.linalg.inv(linear)
        matrix = resolution * np.column_stack([inverse, inverse @ (start - root) - self.corner])
        layer = self.sprite.transform(
            tuple((stop - start).tolist()), Image.Transform.AFFINE, matrix.ravel().tolist(), Image.Resampling.BILINEAR
        )
        layers.alpha_composite(layer.convert("RGBA"), tuple(start.tolist()))


class Canvas:
    """Paints inside a smooth outline that leaves the root, passes through some points and returns.

    A place is given as (along, out): `along` counts the outline's points from 1, with fractions between them,
    and `out` runs from 0 at the root to 1 on the outline. So a pattern follows the shape that it is painted on.
    """

    def __init__(self, outline: Sequence[tuple[float, float]], gradient: Sequence[str]) -> None:
        self.end = len(outline) + 1
        self._outline = CubicSpline(np.arange(self.end + 1), [(0, 0), *outline, (0, 0)], bc_type="natural")
        self._image = Image.new("RGB", (round(2 * REACH * PAINT_RESOLUTION),) * 2, gradient[-1])
        self._draw = ImageDraw.Draw(self._image)
        self._mask = Image.new("L", self._image.size)
        edge = np.linspace(0, self.end, 200)
        ImageDraw.Draw(self._mask).polygon(self._pixels(edge, 1), 255)
        shades = Image.new("RGB", (len(gradient), 1))
        for index, colour in enumerate(gradient):
            shades.paste(colour, (index, 0, index + 1, 1))
        ramp = np.asarray(shades.resize((40, 1), Image.Resampling.BILINEAR))[0, ::-1]
        for out, shade in zip(np.linspace(1, 0.02, len(ramp)), ramp, strict=True):
            self._draw.polygon(self._pixels(edge, out), tuple(shade))

    def band(self, colour: str, along: tuple[float, float], out: tuple[float, float], scallops: int = 0) -> None:
        """Fill a strip that follows the outline, with a wavy inner edge if it has `scallops`."""
        path = np.linspace(*along, 200)
        inner = out[0] + 0.05 * np.abs(np.sin(np.linspace(0, np.pi * scallops, len(path))))
        self._draw.polygon(self._pixels(path, inner) + self._pixels(path[::-1], out[1]), colour)

    def rim(self, colour: str, width: float) -> None:
        self._stroke(self._pixels(np.linspace(0, self.end, 200), 1), colour, 2 * width)

    def veins(self, colour: str, along: tuple[float, float], count: int, width: float) -> None:
        """Lines that leave the root together and fan out to the outline."""
        out = np.linspace(0, 1, 30)
        for end in np.linspace(*along, count):
            self._stroke(self._pixels(end + (np.mean(along) - end) * 0.6 * (1 - out) ** 1.5, out), colour, width)

    def spots(self, colour: str, along: tuple[float, float], out: float, count: int, radius: float) -> None:
        reach = radius * PAINT_RESOLUTION
        for x, y in self._pixels(np.linspace(*along, count), out):
            self._draw.ellipse((x - reach, y - reach, x + reach, y + reach), colour)

    def stripe(self, colour: str, corners: Sequence[tuple[float, float]]) -> None:
        """Fill the polygon with these (along, out) corners."""
        self._draw.polygon(self._pixels(*np.transpose(corners)), colour)

    def stalk(self, colour: str, points: Sequence[tuple[float, float]], width: float) -> None:
        """A curve with a knob at its end, through points in units. It may leave the outline."""
        curve = (CubicSpline(np.arange(len(points)), points)(np.linspace(0, len(points) - 1, 20)) + REACH).tolist()
        path = [(x * PAINT_RESOLUTION, y * PAINT_RESOLUTION) for x, y in curve]
        for draw, ink in ((self._draw, colour), (ImageDraw.Draw(self._mask), "white")):
            draw.line(path, ink, round(width * PAINT_RESOLUTION), "curve")
            draw.line(path[-3:], ink, round(2 * width * PAINT_RESOLUTION), "curve")

    def finish(self, landmarks: Sequence[float] = ()) -> Part:
        """The part, with a fine grain, and with landmarks at these places along its outline."""
        bounds = self._mask.getbbox()
        assert bounds is not None
        margin = 2 * OVERSAMPLING
        left, top, right, bottom = (np.array(bounds) + margin * np.array([-1, -1, 1, 1])).tolist()
        picture = self._image.crop((left, top, right, bottom)).filter(ImageFilter.BoxBlur(1)).reduce(OVERSAMPLING)
        grain = np.random.default_rng(0).normal(1, 0.07, (picture.height, picture.width, 1))
        sprite = Image.fromarray(np.clip(np.asarray(picture) * grain, 0, 255).astype(np.uint8))
        sprite.putalpha(self._mask.crop((left, top, right, bottom)).reduce(OVERSAMPLING))
        corner = np.array([left, top]) / PAINT_RESOLUTION - REACH
        return Part(sprite.convert("RGBa"), corner, self._outline(np.array(landmarks, float)))

    def _pixels(self, along: np.ndarray, out: np.ndarray | float) -> list[tuple[float, float]]:
        points = (self._outline(along) * np.reshape(out, (-1, 1)) + REACH) * PAINT_RESOLUTION
        return [(x, y) for x, y in points.tolist()]

    def _stroke(self, path: list[tuple[float, float]], colour: str, width: float) -> None:
        self._draw.line(path, colour, round(width * PAINT_RESOLUTION), "curve")
