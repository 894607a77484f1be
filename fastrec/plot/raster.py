"""Marks drawn on an image with Pillow, which needs no extra."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fastrec.core.detections import Detections
from fastrec.core.images import ImageLike, as_pixels, to_grey
from fastrec.core.match import Match
from fastrec.plot.marks import INK, Dots, Line, Mark, Tag, result_marks

# Pillow draws jagged lines, so marks go on a canvas of at least this many pixels, which is then shrunk.
SMOOTH_PIXELS = 1_000_000
MAX_OVERSAMPLING = 3
# Lines and text keep their size up to a picture this wide, and then grow with it.
PLAIN_SIDE = 700
LINE_WIDTH, DOT_RADIUS, TEXT_SIZE = 2.0, 2.4, 12.0
GLOW = ((0, 0, 0), (130, 20, 110), (235, 80, 40), (255, 200, 40), (255, 255, 235))
GLOW_GROUND = 0.42
# Pillow's own font has ASCII only. These come with Linux, macOS and Windows.
SYSTEM_FONTS = ("DejaVuSans.ttf", "Arial Unicode.ttf", "arial.ttf")


def draw(image: ImageLike, result: Detections | Match, classes: Sequence[Any] | None = None) -> Image.Image:
    """A copy of the image, as a Pillow image, with a model's boxes, landmarks and 90% ellipses on it.

    Pass the model's `classes_` to keep each class's colour from image to image.
    """
    return render(image, result_marks(result, classes))


def render(
    image: ImageLike,
    marks: Iterable[Mark],
    width: int | None = None,
    window: Sequence[float] | None = None,
    boldness: float = 1.0,
) -> Image.Image:
    """The box `window` of the image (all of it by default), resized to `width`, with the marks on it."""
    picture = Image.fromarray(for_display(image))
    x0, y0, x1, y1 = (0, 0, *picture.size) if window is None else window
    zoom = 1.0 if width is None else width / (x1 - x0)
    size = (max(1, round((x1 - x0) * zoom)), max(1, round((y1 - y0) * zoom)))
    picture = picture.resize(size, Image.Resampling.LANCZOS, (x0, y0, x1, y1), reducing_gap=3).convert("RGB")

    oversampling = min(MAX_OVERSAMPLING, int(np.ceil(np.sqrt(SMOOTH_PIXELS / (size[0] * size[1])))))
    canvas = picture.resize((size[0] * oversampling, size[1] * oversampling), Image.Resampling.NEAREST)
    unit = boldness * oversampling * max(1.0, max(size) / PLAIN_SIDE)
    pen = _Pen(canvas, np.array([x0, y0]), zoom * oversampling, unit)
    for mark in sorted(marks, key=lambda mark: isinstance(mark, Tag)):  # text goes on top
        match mark:
            case Line():
                pen.line(mark)
            case Dots():
                pen.dots(mark)
            case Tag():
                pen.tag(mark)
    return canvas.reduce(oversampling)


def for_display(image: ImageLike) -> np.ndarray:
    """(h, w) or (h, w, 3) uint8. Deeper pixels are stretched over their own range."""
    pixels = as_pixels(image)
    if pixels.size == 0:
        raise ValueError("an image with no pixels cannot be drawn")
    if pixels.dtype == np.uint8:
        return pixels
    low, high = float(pixels.min()), float(pixels.max())
    return np.rint((pixels - np.float32(low)) / np.float32(high - low or 1) * 255).astype(np.uint8)


def glow(image: ImageLike, strength: np.ndarray) -> np.ndarray:
    """(h, w, 3) uint8: the image, dim and grey, lit by an (h, w) map. Its largest value is white, and 0 is clear."""
    level = np.maximum(strength, 0) / max(float(strength.max()), 1e-30)
    light = np.dstack([np.interp(level, np.linspace(0, 1, len(GLOW)), band) for band in np.transpose(GLOW)])
    ground = GLOW_GROUND * to_grey(for_display(image))[:, :, None]
    return (light + ground * (1 - light / 255)).astype(np.uint8)


@lru_cache(maxsize=16)
def font(size: int, ascii_only: bool = True) -> Any:
    for name in () if ascii_only else SYSTEM_FONTS:
        try:
            return ImageFont.truetype(name, size)
        except OSError:
            continue
    return ImageFont.load_default(size)


class _Pen:
    """Draws marks on a canvas that shows the image from `corner` on, `zoom` times larger. Sizes are in `unit`s."""

    def __init__(self, canvas: Image.Image, corner: np.ndarray, zoom: float, unit: float) -> None:
        self.draw = ImageDraw.Draw(canvas)
        self.size = np.array(canvas.size)
        self.corner, self.zoom, self.unit = corner, zoom, unit

    def place(self, points: np.ndarray) -> np.ndarray:
        # Pillow walks a line pixel by pixel, even far outside the canvas.
        return np.clip((points + 0.5 - self.corner) * self.zoom - 0.5, -10 * self.size, 10 * self.size).round()

    def line(self, line: Line) -> None:
        path = self.place(line.points).ravel().tolist()
        width = max(1, round(LINE_WIDTH * line.weight * self.unit))
        # A dark edge keeps the line visible on a light image.
        self.draw.line(path, INK, width + round(self.unit), "curve")
        self.draw.line(path, line.colour, width, "curve")

    def dots(self, dots: Dots) -> None:
        points = self.place(dots.points)
        # Dots shrink where they crowd, as along the outline of a small face.
        spacing = np.median(np.linalg.norm(np.diff(points, axis=0), axis=1)) if len(points) > 1 else np.inf
        radius = round(np.clip(spacing / 3, self.unit, DOT_RADIUS * self.unit))
        for x, y in points:
            self.draw.ellipse((x - radius, y - radius, x + radius, y + radius), dots.colour, INK, round(radius / 5))

    def tag(self, tag: Tag) -> None:
        text = " ".join(tag.text.split())
        face = font(round(TEXT_SIZE * self.unit), text.isascii())
        extent = np.array([face.getlength(text) + 6 * self.unit, 1.3 * TEXT_SIZE * self.unit])
        corner = self.place(tag.point) - (LINE_WIDTH * self.unit / 2, extent[1])
        corner = np.maximum(np.minimum(corner, self.size - extent), 0)
        self.draw.rectangle([*corner, *(corner + extent)], tag.colour)
        self.draw.text(tuple(corner + extent / 2), text, INK, face, anchor="mm")
