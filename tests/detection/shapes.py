"""Plain glyphs on noise, for tests that need one property of the objects changed at a time."""

import numpy as np
from PIL import Image
from scipy import ndimage

GLYPHS = {
    "b": ["#....", "#....", "#####", "#...#", "#####"],
    "d": ["....#", "....#", "#####", "#...#", "#####"],
    "x": ["#...#", ".#.#.", "..#..", ".#.#.", "#...#"],
}


def noise(height, width, random):
    return np.clip(128 + 120 * ndimage.gaussian_filter(random.normal(size=(height, width)), 2), 0, 255).astype(np.uint8)


def stamp(image, name, x, y, width, height, angle=0):
    """Draw a glyph with its corner at (x, y), and return its box."""
    mask = Image.fromarray(np.uint8([[255 * (c == "#") for c in row] for row in GLYPHS[name]]))
    mask = mask.resize((width, height), Image.NEAREST).rotate(angle, expand=True)
    mask = np.array(mask.crop(mask.getbbox())) > 0
    image[y : y + mask.shape[0], x : x + mask.shape[1]][mask] = 0
    return [x, y, x + mask.shape[1], y + mask.shape[0]]


def scenes(n, names="b", extent=lambda name, random: (36, 36), angle=0, seed=0, slot=80, slots=(2, 2)):
    """Images, boxes and labels, with a glyph in each slot of a grid."""
    random = np.random.default_rng(seed)
    images, boxes, labels = [], [], []
    for _ in range(n):
        images.append(noise(slots[0] * slot, slots[1] * slot, random))
        labels.append(random.choice(list(names), slots[0] * slots[1]))
        corners = np.indices(slots).reshape(2, -1).T[:, ::-1] * slot + random.integers(4, 16, (len(labels[-1]), 2))
        boxes.append(
            np.array(
                [
                    stamp(images[-1], name, *corner, *extent(name, random), random.uniform(-angle, angle))
                    for name, corner in zip(labels[-1], corners, strict=True)
                ]
            )
        )
    return images, boxes, labels
