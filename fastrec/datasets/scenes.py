"""Scenes of butterflies on photographs, with exact boxes, labels and landmarks."""

from dataclasses import dataclass, fields
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from fastrec.core.boxes import areas, intersection
from fastrec.core.limits import MAX_PIXELS
from fastrec.datasets.painting import OVERSAMPLING, REACH, Part
from fastrec.datasets.species import LANDMARK_NAMES, SPECIES, leaf

# A wing's length in pixels. The boxes come out at about 60 to 130 px.
WING_LENGTHS = (36, 66)
MAX_TILT = np.radians(20)
MIN_SIDE = 48
# An object is placed so that it shares at most this much of its box with another, if the scene has room.
MAX_OVERLAP = 0.12
PLACES_TRIED = 50


@dataclass(frozen=True, eq=False)
class Scenes:
    """Lists with an entry for each scene, as `fit` takes them. `scenes[:10]` selects scenes."""

    images: list[np.ndarray]
    """(h, w, 3) uint8 RGB."""
    boxes: list[np.ndarray]
    """(n, 4) around each whole object, hidden parts included."""
    labels: list[np.ndarray]
    """(n,) names of the species."""
    landmarks: list[np.ndarray]
    """(n, k, 2), hidden ones included."""
    visible: list[np.ndarray]
    """(n, k) False where a leaf or another object covers the landmark."""
    landmark_names: tuple[str, ...] = LANDMARK_NAMES

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, scenes: slice) -> "Scenes":
        if not isinstance(scenes, slice):
            raise TypeError("scenes are selected with a slice; for one picture, use scenes.images[index]")
        return Scenes(*(getattr(self, field.name)[scenes] for field in fields(self)[:-1]))


class _Figure(NamedTuple):
    """An object cut out along its box, and its landmarks on that cut-out."""

    pixels: Image.Image
    landmarks: np.ndarray


def make_scenes(
    n_scenes: int = 20,
    *,
    n_kinds: int = 3,
    n_objects: int | tuple[int, int] = (1, 4),
    size: tuple[int, int] = (480, 360),
    occlusion: float = 0.3,
    random_state: Any = 0,
) -> Scenes:
    """Draw butterflies, each with its own size, tilt, wing pose and tint, on scikit-learn's two photographs.

    `n_kinds` is the number of species, 1 to 3. `n_objects` is a scene's count, or its least and greatest.
    `size` is (width, height); objects shrink to fit a small scene. `occlusion` is the share of objects that a
    leaf partly hides. With one seed, a longer list of scenes begins with the shorter one.
    """
    least, most = (n_objects, n_objects) if isinstance(n_objects, int | np.integer) else n_objects
    for valid, problem in (
        (n_scenes >= 0, f"n_scenes must be 0 or more, not {n_scenes}"),
        (1 <= n_kinds <= len(SPECIES), f"n_kinds must be 1 to {len(SPECIES)}, not {n_kinds}"),
        (0 <= least <= most, f"n_objects must be a count or (least, most), not {n_objects}"),
        (len(size) == 2 and min(size) >= MIN_SIDE, f"size must be (width, height), each {MIN_SIDE} or more: {size}"),
        (np.prod(size, dtype=float) <= MAX_PIXELS, f"size {size} is over the limit of {MAX_PIXELS:,} pixels"),
        (0 <= occlusion <= 1, f"occlusion must be 0 to 1, not {occlusion}"),
    ):
        if not valid:
            raise ValueError(problem)
    random = np.random.default_rng(random_state)
    scenes = Scenes([], [], [], [], [])
    deck: list[str] = []
    for _ in range(n_scenes):
        count = random.integers(least, most + 1)
        while len(deck) < count:  # dealt from shuffled decks, so that even a few scenes hold every kind
            deck += random.permutation(list(SPECIES)[:n_kinds]).tolist()
        labels, deck = deck[:count], deck[count:]
        image, boxes, landmarks, visible = _scene(labels, (int(size[0]), int(size[1])), occlusion, random)
        scenes.images.append(image)
        scenes.boxes.append(boxes)
        scenes.labels.append(np.array(labels, str))
        scenes.landmarks.append(landmarks)
        scenes.visible.append(visible)
    return scenes


def _scene(
    labels: list[str], size: tuple[int, int], occlusion: float, random: np.random.Generator
) -> tuple[np.ndarray, ...]:
    picture = _background(size, random)
    shrink = min(1, min(size) / (3 * WING_LENGTHS[1]))
    for _ in range(random.integers(1, 5)):  # loose leaves, so that a leaf is no sign of an object
        _lay(picture, _leaf(shrink * random.uniform(*WING_LENGTHS), random), random.integers(size) - 20)

    boxes, landmarks = np.zeros((len(labels), 4)), np.zeros((len(labels), len(LANDMARK_NAMES), 2))
    visible = np.ones(landmarks.shape[:2], bool)
    for index, label in enumerate(labels):
        figure = _butterfly(label, shrink * random.uniform(*WING_LENGTHS), random)
        boxes[index] = _free_place(figure.pixels.size, size, boxes[:index], random)
        landmarks[index] = figure.landmarks + boxes[index, :2]
        _lay(picture, figure.pixels, boxes[index, :2])
        visible[:index] &= ~_covers(figure.pixels, landmarks[:index] - boxes[index, :2])
    for index in np.flatnonzero(random.random(len(labels)) < occlusion).tolist():
        cover = _leaf(np.sqrt(areas(boxes)[index]) * random.uniform(0.55, 0.8), random)
        target = random.choice(landmarks[index, 2:]) * 0.8 + landmarks[index].mean(axis=0) * 0.2
        corner = np.round(target - np.array(cover.size) / 2)
        _lay(picture, cover, corner)
        visible &= ~_covers(cover, landmarks - corner)
    return np.array(picture), boxes, landmarks, visible


@cache
def _photographs() -> list[Image.Image]:
    from sklearn.datasets import load_sample_images

    return [Image.fromarray(pixels) for pixels in load_sample_images().images]


def _background(size: tuple[int, int], random: np.random.Generator) -> Image.Image:
    """Some part of a photograph, perhaps flipped."""
    photograph = _photographs()[random.integers(2)]
    extent = np.array(size) * np.min(np.array(photograph.size) / size) * random.uniform(0.55, 0.99)
    left, top = random.uniform(0, photograph.size - extent)
    picture = photograph.resize(size, Image.Resampling.BILINEAR, (left, top, left + extent[0], top + extent[1]))
    return picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if random.random() < 0.5 else picture


def _butterfly(label: str, length: float, random: np.random.Generator) -> _Figure:
    """Each wing swings about the root and is stretched by itself, and each side is raised by its own angle."""
    body, hindwing, forewing = SPECIES[label]()
    pose = length * _rotation(random.uniform(-MAX_TILT, MAX_TILT))
    parts = [(body, pose @ _rotation(random.normal(0, 0.04)) * random.uniform(0.92, 1.08))]
    spread, raised = random.uniform(-0.1, 0.1, 2), random.uniform(0.86, 1)
    for side in (-1, 1):
        fold = np.diag([side * raised * random.uniform(0.93, 1), 1])
        for wing, swing in zip((hindwing, forewing), spread, strict=True):
            stretch = np.eye(2) + random.uniform(-0.04, 0.04, (2, 2))
            parts.append((wing, pose @ fold @ _rotation(swing + random.uniform(-0.04, 0.04)) @ stretch))
    return _assemble(parts, [1, 3, 2, 4, 0], length, random)


def _leaf(length: float, random: np.random.Generator) -> Image.Image:
    shape = length * _rotation(random.uniform(0, 2 * np.pi)) @ np.diag([1, random.uniform(0.8, 1.2)])
    return _assemble([(leaf(), shape)], [0], length, random).pixels


def _assemble(
    parts: list[tuple[Part, np.ndarray]], order: list[int], length: float, random: np.random.Generator
) -> _Figure:
    """Stack parts, each under its linear map, in `order` from the bottom, and light the whole from one side."""
    reach = int(np.ceil(length * REACH * 1.05))
    layers = Image.new("RGBA", (2 * reach * OVERSAMPLING,) * 2)
    for part, linear in (parts[index] for index in order):
        part.lay_on(layers, linear * OVERSAMPLING, np.full(2, reach * OVERSAMPLING))
    layers = layers.reduce(OVERSAMPLING)
    bounds = layers.getbbox()
    assert bounds is not None
    pixels = np.array(layers.crop(bounds), np.float32)
    y, x = np.ogrid[: pixels.shape[0], : pixels.shape[1]]
    slope = random.uniform(-0.1, 0.1, 2) / length
    light = random.uniform(0.88, 1.08) + slope[0] * (x - x.mean()) + slope[1] * (y - y.mean())
    pixels[:, :, :3] *= light[:, :, None] * random.uniform(0.92, 1.08, 3)
    # The root is on a pixel's corner, half a pixel before its centre.
    landmarks = np.concatenate([part.landmarks @ linear.T for part, linear in parts]) + reach - bounds[:2] - 0.5
    return _Figure(Image.fromarray(np.minimum(pixels, 255).astype(np.uint8)), landmarks)


def _rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _free_place(
    extent: tuple[int, int], size: tuple[int, int], taken: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """A box inside the scene: the first of some random ones that is clear enough, or else the clearest."""
    corners = random.integers(0, np.subtract(size, extent) + 1, (PLACES_TRIED, 2))
    places = np.hstack([corners, corners + extent])
    overlap = intersection(places, taken) / np.minimum(areas(places)[:, None], areas(taken))
    return places[np.maximum(overlap.max(axis=1, initial=0), MAX_OVERLAP).argmin()]


def _lay(picture: Image.Image, figure: Image.Image, corner: np.ndarray) -> None:
    """Paste a cut-out over its own soft shadow."""
    left, top = corner.astype(int).tolist()
    blur = max(1, max(figure.size) // 30)
    shadow = Image.new("L", (figure.width + 6 * blur, figure.height + 6 * blur))
    shadow.paste(110, (3 * blur, 3 * blur), figure)
    picture.paste("black", (left - 2 * blur, top - blur), shadow.filter(ImageFilter.GaussianBlur(blur)))
    picture.paste(figure, (left, top), figure)


def _covers(figure: Image.Image, points: np.ndarray) -> np.ndarray:
    """Whether a cut-out is opaque at each of (..., 2) points."""
    alpha = np.pad(np.asarray(figure)[:, :, 3], 1)
    column, row = np.moveaxis(np.clip(np.round(points).astype(int) + 1, 0, np.add(figure.size, 1)), -1, 0)
    return alpha[row, column] > 127
