"""The demo's picture. Its scenes are chosen by what they hold, never by how well the model did on them."""

from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

from fastrec.core.boxes import centres, extents, from_centres, iou, sizes
from fastrec.core.detections import Detections
from fastrec.datasets import Scenes
from fastrec.plot.marks import INK, box_marks, match_marks, result_marks
from fastrec.plot.raster import font, glow, render

PANEL_WIDTH, MARGIN, HEADER, FOOTER = 560, 16, 78, 42
HEADING_COLOUR, TEXT_COLOUR = "#ffffff", "#aab4c0"
# The picture is usually seen at half its size.
BOLDNESS = 1.35
# In pixels: enough to hide the cells of the Hough space.
VOTE_BLUR = 2.5
# A close-up shows this much more than its object's box.
CLOSE_UP = 1.1
# The close-up's object should have about this share of its landmarks hidden.
HIDDEN_SHARE = 0.25
CREDIT = "Photographs: danielbuechele and vultilion, CC BY 2.0"


def poster(recognizer: Any, scenes: Scenes, footnote: str) -> Image.Image:
    """Three panels: the detector with its votes, the matcher on a partly hidden object, and the recognizer."""
    richest = sorted(range(len(scenes)), key=lambda index: _richness(scenes, index), reverse=True)
    second, first = (scenes.images[index] for index in richest[:2])
    found = recognizer.detector_.detect(first)
    # Each class's votes are stretched from their median to their peak, so that no class outshines the others.
    maps = gaussian_filter(recognizer.detector_.hough_map(first), VOTE_BLUR, axes=(1, 2))
    maps -= np.median(maps, axis=(1, 2), keepdims=True)
    votes = glow(first, (maps / (maps.max(axis=(1, 2), keepdims=True) + 1e-30)).max(axis=0))
    boxes = render(votes, box_marks(Detections(found.boxes, found.scores)), PANEL_WIDTH, boldness=BOLDNESS)
    whole = render(
        second, result_marks(recognizer.recognize(second), recognizer.classes_), PANEL_WIDTH, boldness=BOLDNESS
    )
    panels = (
        ("1  Find the objects", "Patches vote for centres; peaks become boxes", boxes),
        ("2  Place the landmarks", "90% ellipses; red points are judged hidden", _close_up(recognizer, scenes)),
        ("3  Decide the class", "Boxes, landmarks and classes from one call", whole),
    )
    sheet = Image.new("RGB", (MARGIN + 3 * (PANEL_WIDTH + MARGIN), HEADER + boxes.height + FOOTER), INK)
    pen = ImageDraw.Draw(sheet)
    for column, (heading, caption, panel) in enumerate(panels):
        left = MARGIN + column * (PANEL_WIDTH + MARGIN)
        pen.text((left, 8), heading, HEADING_COLOUR, font(28))
        pen.text((left, 44), caption, TEXT_COLOUR, font(21))
        sheet.paste(panel, (left, HEADER))
    pen.text((MARGIN, sheet.height - FOOTER / 2), footnote, TEXT_COLOUR, font(21), "lm")
    pen.text((sheet.width - MARGIN, sheet.height - FOOTER / 2), CREDIT, TEXT_COLOUR, font(16), "rm")
    return sheet


def _richness(scenes: Scenes, index: int) -> tuple[int, bool, float]:
    """Many kinds of object, apart from each other, and large."""
    boxes = scenes.boxes[index]
    return len(set(scenes.labels[index])), not np.triu(iou(boxes, boxes), 1).any(), sizes(boxes).sum()


def _close_up(recognizer: Any, scenes: Scenes) -> Image.Image:
    """A large, partly hidden object, in a window of the scenes' own shape."""
    owners = np.repeat(np.arange(len(scenes)), list(map(len, scenes.boxes)))
    boxes, hidden = np.concatenate(scenes.boxes), 1 - np.concatenate(scenes.visible).mean(axis=1)
    row = np.argmax(sizes(boxes) * np.maximum(HIDDEN_SHARE - np.abs(hidden - HIDDEN_SHARE), 0))
    image, box = scenes.images[owners[row]], boxes[row : row + 1]
    size = np.array(image.shape[1::-1])
    extent = size * min(1, CLOSE_UP * (extents(box) / size).max())
    window = from_centres(np.clip(centres(box), extent / 2, size - extent / 2), extent)[0]
    marks = match_marks(recognizer.matcher_.match(image, box[0]))
    return render(image, marks, PANEL_WIDTH, np.clip(window, 0, np.tile(size, 2)).tolist(), BOLDNESS)
