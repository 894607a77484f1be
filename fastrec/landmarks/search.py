"""Finding the object: a few coarse parts vote for its centre, at each size and heading."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

import fastrec_ext as ext
from fastrec.core.threads import chunks, parallel_map
from fastrec.landmarks.appearance import BORDER, TEMPLATE_SIZE, under_template
from fastrec.landmarks.patches import FILTER_TAPS, SOFTNESS, Octaves, Pose, patch_jets, turning

# The image is shrunk until the shape's radius is this many pixels. Votes fall in cells of two pixels.
RADIUS = 8.0
CELL = 2
MAX_PARTS = 8
# Parts closer than this, in shape radii, would mostly see the same pixels.
PART_DISTANCE = 0.5
# Sizes and headings are tried these steps apart. Each moves a point at the shape's radius by under a cell.
SIZE_STEP = 1.26
HEADING_STEP = math.radians(22.5)
# A part that lies a cell from its expected place loses this share of its vote.
SLIP = 0.15
# Poses are alike if their points lie closer than this, in radii.
DISTINCT = 0.35
# A pose with less than this share of the most votes is not worth a closer look.
CONTENDER = 0.6
# The ridge on the background's covariance, as a multiple of a feature's mean variance.
RIDGE = 0.3
# Centres, in cells, that one tile of the search covers each way.
TILE = 96
# Cells times headings below which a search is over before a second thread could help.
WORTH_THREADS = 20_000
# A patch that holds one template and the pixels that normalise its jets.
PART_PATCH = BORDER + 8
# Background is sampled from squares of this many pixels about each object.
SURROUNDINGS = 96


class Region(NamedTuple):
    """Where to search."""

    radii: np.ndarray
    """(n,) sizes of the shape, in pixels."""
    bounds: np.ndarray
    """x0, y0, x1, y1 of its centre."""
    guesses: tuple[Pose, ...] = ()
    """Poses to try, whatever the search finds."""


class _Peak(NamedTuple):
    votes: float
    radius: float
    heading: int
    x: float
    y: float


class _Strip(NamedTuple):
    """A tile along one axis: its first cell's position in pixels, its cells, and those that may hold the centre."""

    start: float
    length: int
    centres: slice


def spread_out(points: np.ndarray, most: int, least_distance: float = 0) -> np.ndarray:
    """Indices of up to `most` points, each the farthest from those before it."""
    chosen = [int((points**2).sum(axis=1).argmax())]
    distances = np.full(len(points), np.inf)
    while len(chosen) < min(most, len(points)):
        distances = np.minimum(distances, np.hypot(*(points - points[chosen[-1]]).T))
        distances[chosen] = -1
        if distances.max() < least_distance:
            break
        chosen.append(int(distances.argmax()))
    return np.array(chosen)


def choose_parts(mean: np.ndarray) -> np.ndarray:
    """(n_parts, k) each part as a weighted mean of landmarks: some landmarks, and points inside if they are few."""
    k = len(mean)
    candidates = np.eye(k)
    if len(spread_out(mean, MAX_PARTS, PART_DISTANCE)) < MAX_PARTS:
        candidates = np.concatenate([candidates, (candidates + 1 / k) / 2, np.full((1, k), 1 / k)])
    return candidates[spread_out(candidates @ mean, MAX_PARTS, PART_DISTANCE)]


def sample_parts(
    octaves: Octaves, pose: Pose, parts: np.ndarray, headings: np.ndarray, copies: int, random: np.random.Generator
) -> np.ndarray:
    """(n_headings, n_parts, 600) mean features of an object's parts, as if it had each of the (n, 2, 2) headings."""
    patches = np.empty((copies, len(parts), PART_PATCH, PART_PATCH), np.float32)
    draws = random.uniform(-0.5, 0.5, (len(headings), copies * (1 + len(parts)), 2))
    total = np.empty((len(headings), len(parts), TEMPLATE_SIZE), np.float32)
    for features, heading, drawn in zip(total, headings, draws, strict=True):
        changes, shifts = drawn[:copies].tolist(), CELL * drawn[copies:].reshape(copies, -1, 2)
        for (turn, growth), shift, out in zip(changes, shifts, patches, strict=True):
            steps = pose.matrix @ turning(turn * HEADING_STEP, SIZE_STEP**growth / RADIUS) @ heading.T
            octaves.fill(parts + shift @ steps.T, steps, out)
        windows = under_template(patch_jets(patches.reshape(-1, PART_PATCH, PART_PATCH)))
        middle = windows.shape[1] // 2
        features[:] = windows[:, middle, middle].reshape(copies, len(parts), -1).sum(axis=0)
    return total / copies


def sample_background(
    octaves: Octaves, pose: Pose, headings: np.ndarray, count: int, random: np.random.Generator
) -> np.ndarray:
    """(count, 600) features from on and around an object, at one of the headings."""
    steps = pose.matrix @ headings[random.integers(len(headings))].T / RADIUS
    windows = under_template(patch_jets(octaves.cut(pose.offset[None], steps, SURROUNDINGS)))[0]
    # Beyond the image there are only streaks of its edge.
    moves = steps[:, :, None] * (np.arange(len(windows)) - len(windows) // 2)
    points = (moves[:, 0] + pose.offset[:, None])[:, None] + moves[:, 1, :, None]
    inside = (points >= 0) & (points < octaves.size[:, None, None])
    chances = np.cumsum((inside[0] & inside[1]) + 1e-6)
    rows, columns = np.divmod(np.searchsorted(chances, random.random(count) * chances[-1]), len(windows))
    return windows[rows, columns].reshape(count, -1)


@dataclass(frozen=True, eq=False)
class PoseSearch:
    """Linear discriminants for each part at each heading."""

    headings: np.ndarray
    """(n_headings, 2, 2) rotations, perhaps with a reflection."""
    templates: np.ndarray
    """(n_headings, n_parts, 601) float32, in standard deviations of their response to background."""
    offsets: np.ndarray
    """(n_headings, n_parts, 2) int32 cells from the centre to each part."""
    ceilings: np.ndarray
    """(n_parts,) float32 the most that a part's vote counts, so that clutter cannot outvote the other parts."""

    @classmethod
    def learn(
        cls, headings: np.ndarray, parts: np.ndarray, means: list[np.ndarray], background: np.ndarray
    ) -> list["PoseSearch"]:
        """A search for each array of mean features from `sample_parts`. `parts` are in the mean shape's frame."""
        centre = background.mean(axis=0)
        background = background - centre
        covariance = background.T @ background / len(background)
        covariance.flat[:: TEMPLATE_SIZE + 1] += RIDGE * covariance.trace() / TEMPLATE_SIZE + 1e-6
        factor = cho_factor(covariance)
        offsets = np.rint(parts @ headings.transpose(0, 2, 1) * RADIUS / CELL).astype(np.int32, order="C")
        searches = []
        for mean in means:
            contrast = (mean - centre).reshape(-1, TEMPLATE_SIZE)
            weights = cho_solve(factor, contrast.T).T
            separation = np.sqrt(np.maximum((weights * contrast).sum(axis=1), 1e-6))
            weights /= separation[:, None]
            templates = np.column_stack([weights, -weights @ centre]).reshape(*mean.shape[:2], -1)
            ceilings = separation.reshape(mean.shape[:2]).mean(axis=0)
            searches.append(
                cls(headings, templates.astype(np.float32, order="C"), offsets, ceilings.astype(np.float32))
            )
        return searches

    def find(self, octaves: Octaves, region: Region, most: int, n_jobs: int | None) -> list[tuple[float, Pose]]:
        """The best poses, each after its votes, best first and no two alike."""
        (x0, y0, x1, y1), (width, height) = region.bounds.tolist(), octaves.size.tolist()
        tiles = [
            (radius, across, down)
            for radius in region.radii.tolist()
            for down in self._strips(y0, y1, height, radius)
            for across in self._strips(x0, x1, width, radius)
        ]
        work = len(self.headings) * sum(across.length * down.length for _, across, down in tiles)
        scans = parallel_map(lambda tile: self._scan(octaves, *tile), tiles, n_jobs if work > WORTH_THREADS else 1)
        peaks = itertools.chain.from_iterable(scans)
        kept: list[_Peak] = []
        for peak in sorted(peaks, reverse=True):
            if len(kept) == most or (kept and peak.votes < CONTENDER * kept[0].votes):
                break
            if not any(self._alike(peak, other) for other in kept):
                kept.append(peak)
        return [(votes, Pose(self.headings[turn] * radius, np.array([x, y]))) for votes, radius, turn, x, y in kept]

    def _alike(self, first: _Peak, second: _Peak) -> bool:
        """By the mean square distance between the two poses' points."""
        overlap = first.radius * second.radius * self._cosines[first.heading][second.heading]
        square = (
            first.radius**2 + second.radius**2 - 2 * overlap + (first.x - second.x) ** 2 + (first.y - second.y) ** 2
        )
        return square <= (DISTINCT * second.radius) ** 2

    def _scan(self, octaves: Octaves, radius: float, across: _Strip, down: _Strip) -> list[_Peak]:
        """The best centre in one tile at each heading."""
        cell, rows, columns = CELL * radius / RADIUS, down.length, across.length + -across.length % 8
        centre = across.start + columns / 2 * cell, down.start + rows / 2 * cell
        lens, votes = octaves.lens(turning(0, cell / CELL)), np.empty((len(self.headings), rows, columns), np.float32)
        ext.jets.vote(lens, *centre, FILTER_TAPS, SOFTNESS, self.templates, self.offsets, self.ceilings, SLIP, votes)
        left, top = across.start + across.centres.start * cell, down.start + down.centres.start * cell
        return [
            _Peak(most, radius, heading, left + column * cell, top + row * cell)
            for heading, (most, row, column) in enumerate(ext.jets.highest(votes[:, down.centres, across.centres]))
        ]

    def _strips(self, low: float, high: float, length: int, radius: float) -> Iterator[_Strip]:
        """Tiles along an axis of this length, for centres from `low` to `high`."""
        cell = CELL * radius / RADIUS
        count = int((high - low) / cell) + 1
        # Parts are sought beyond the centres, but not beyond the image.
        lowest, highest = -max(int(low / cell), 0), count + max(int((length - high) / cell), 0)
        for centres in chunks(count, TILE):
            first, stop = max(centres.start - self._reach, lowest), min(centres.stop + self._reach, highest)
            yield _Strip(low + first * cell, stop - first, slice(centres.start - first, centres.stop - first))

    @cached_property
    def _reach(self) -> int:
        return int(np.abs(self.offsets).max()) + 1

    @cached_property
    def _cosines(self) -> list[list[float]]:
        return (np.einsum("aij,bij->ab", self.headings, self.headings) / 2).tolist()
