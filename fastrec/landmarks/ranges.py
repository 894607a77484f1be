"""The sizes, headings and places to search, from the training shapes, a box or known points."""

import math
from dataclasses import dataclass

import numpy as np

from fastrec.core.boxes import centres, extents
from fastrec.features.alignment import Alignment, align
from fastrec.landmarks.patches import Pose, turning
from fastrec.landmarks.search import HEADING_STEP, SIZE_STEP, Region

# Margins on the training range. Scouting adds more: it recovers a pose that is off by a whole step.
SIZE_MARGIN = 1.12
HEADING_MARGIN = math.radians(6)
# An object that may turn this far each way has no upright, so every heading is searched.
FREELY_TURNING = math.radians(65)
# Below this radius, in pixels, there is nothing to see.
LEAST_RADIUS = 2.0
# With no training boxes, the landmarks are taken to span this much of a box's diagonal ...
BOX_FILL = (0.55, 1.2)
# ... and their centre to lie this far from its middle at most, as a share of its width and height.
BOX_SHIFT = 0.25
# A box may be off by this share of its size and do no harm.
BOX_ERROR = 0.12


def choose_headings(poses: Alignment, rotation: float | str, mirror: bool) -> np.ndarray:
    """(n, 2, 2) matrices that cover the training headings with a margin, and any more that the user asks for."""
    least = 0 if isinstance(rotation, str) else math.radians(rotation)
    middle, half = _arc(poses.angles[~poses.reflected] if not poses.reflected.all() else -poses.angles)
    arcs = [(middle, half, False)]
    if mirror:  # left to right, top to bottom, and as seen in training
        arcs += [(math.pi - middle, half, True), (-middle, half, True)]
        arcs += [(*_arc(poses.angles[poses.reflected]), True)] if poses.reflected.any() else []
    headings: list[np.ndarray] = []
    for middle, half, mirrored in arcs:
        grown = half * _growth(len(poses.offsets))
        grown = math.pi if grown > FREELY_TURNING else grown
        half = min(max(grown, half + least) + HEADING_MARGIN, math.pi)
        n = math.ceil(2 * half / HEADING_STEP - 1e-9)
        for angle in middle + half * ((2 * np.arange(n) + 1) / n - 1):
            heading = turning(angle, 1, mirrored)
            if all((heading * other).sum() / 2 < math.cos(0.45 * HEADING_STEP) for other in headings):
                headings.append(heading)
    return np.array(headings)


def _growth(n_objects: int) -> float:
    """By how much a range is widened: the fewer the objects, the less of it they have shown."""
    return 1.1 + 4 / n_objects


def _arc(angles: np.ndarray) -> tuple[float, float]:
    """The middle and half the width of the shortest arc that holds all the angles."""
    ordered = np.sort(angles)
    gaps = np.diff(ordered, append=ordered[0] + 2 * math.pi)
    return ordered[gaps.argmax()] + gaps.max() / 2 + math.pi, math.pi - gaps.max() / 2


@dataclass(frozen=True, eq=False)
class Sizes:
    """Ranges (low, high) of the shape's radius."""

    absolute: np.ndarray
    """In pixels."""
    relative: np.ndarray
    """As a share of the image's diagonal."""
    in_box: np.ndarray
    """As a share of a box's diagonal."""
    box_shift: np.ndarray
    """(2, 2) least and greatest x and y of the shape's centre from a box's middle, as shares of the box."""

    @classmethod
    def learn(
        cls, poses: Alignment, headings: np.ndarray, read: np.ndarray, image_sizes: np.ndarray, boxes: np.ndarray | None
    ) -> "Sizes":
        """From each training object's pose, its box if any, and the (m, 2) image sizes of the objects `read`."""
        if boxes is None:
            turned = poses.mean @ headings.transpose(0, 2, 1)
            spans = np.ptp(turned, axis=1)
            diagonals = np.hypot(*spans.T)
            in_box = BOX_FILL / np.array([diagonals.max(), diagonals.min()])
            shifts = -(turned.max(axis=1) + turned.min(axis=1)) / 2 / spans.max(axis=1, keepdims=True)
            slack = BOX_SHIFT
        else:
            in_box = _span(poses.scales / np.hypot(*extents(boxes).T), 1 + BOX_ERROR)
            shifts, slack = (poses.offsets - centres(boxes)) / extents(boxes), BOX_ERROR
        box_shift = np.array([shifts.min(axis=0) - slack, shifts.max(axis=0) + slack]).clip(-2, 2)
        relative = _span(poses.scales[read] / np.hypot(*image_sizes.T), SIZE_MARGIN)
        return cls(_span(poses.scales, SIZE_MARGIN), relative, in_box, box_shift)

    def in_image(self, size: np.ndarray) -> Region:
        """The whole image. An object may keep its size in pixels, or its share of the picture."""
        ranges = [self.absolute, self.relative * math.hypot(*size)]
        absolute, relative = (math.log(high / low) for low, high in (self.absolute, self.relative))
        if max(absolute, relative) > 2 * min(absolute, relative):  # the training images tell which it keeps
            ranges = [ranges[relative < absolute]]
        return Region(_ladder(ranges, size), np.array([0, 0, *size], float))

    def near_box(self, box: np.ndarray, size: np.ndarray) -> Region:
        """Where the landmarks usually lie in a box."""
        extent = box[2:] - box[:2]
        bounds = (box[:2] + box[2:]) / 2 - 0.5 + self.box_shift * extent
        return Region(_ladder([self.in_box * math.hypot(*extent)], size), bounds.clip(0, size).ravel())

    def anywhere_in_box(self, box: np.ndarray, size: np.ndarray) -> Region:
        """For a box that is much looser than expected."""
        largest = self.in_box[0] * math.hypot(*(box[2:] - box[:2]))
        smallest = min(max(self.absolute[0], largest / 8), largest / 2)
        return Region(_ladder([np.array([smallest, 1.5 * largest])], size), box.clip(0, np.tile(size, 2)))


def near_known(region: Region, known: np.ndarray, mean: np.ndarray, mirror: bool) -> Region:
    """Narrow a region to the centres within reach of the known points, and add the pose that they imply."""
    given = ~np.isnan(known[:, 0])
    reach = region.radii.max() * (np.hypot(*mean[given].T)[:, None] + 1)
    low, high = region.bounds.reshape(2, 2)
    bounds = np.array([(known[given] - reach).max(axis=0), (known[given] + reach).min(axis=0)])
    region = region._replace(bounds=np.sort(bounds, axis=0).clip(low, high).ravel())
    # Points that lie close together say little about the pose.
    if np.ptp(mean[given], axis=0).max() > 0.5 and np.ptp(known[given], axis=0).max() > LEAST_RADIUS:
        placed = align([known], mean, mirror)
        if placed.scales[0] > LEAST_RADIUS:
            radii = np.unique(np.append(region.radii, placed.scales))
            return Region(radii, region.bounds, (Pose(placed.matrices[0], placed.offsets[0]),))
    return region


def _span(values: np.ndarray, margin: float) -> np.ndarray:
    """The range of some positive values, grown on a log scale (by a factor of 1.5 at most) and with a margin."""
    margin *= min((values.max() / values.min()) ** ((_growth(len(values)) - 1) / 2), 1.5)
    return np.array([values.min() / margin, values.max() * margin])


def _ladder(ranges: list[np.ndarray], size: np.ndarray) -> np.ndarray:
    """Radii such that every size in the ranges is within half a step of one."""
    ranges = sorted(ranges, key=lambda ends: ends[0])
    if ranges[-1][0] < ranges[0][1]:
        ranges = [np.array([ranges[0][0], max(ranges[0][1], ranges[-1][1])])]
    radii, largest = [], max(*size.tolist(), LEAST_RADIUS)
    for ends in ranges:
        low, high = (min(max(end, LEAST_RADIUS), largest) for end in ends.tolist())
        n = max(1, math.ceil(math.log(high / low) / math.log(SIZE_STEP)))
        radii += [low * (high / low) ** ((step + 0.5) / n) for step in range(n)]
    return np.array(radii)
