"""One pass over the training images, keeping small patches and jets, so that no image need stay in memory."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastrec.core.threads import parallel_map
from fastrec.features.alignment import Alignment
from fastrec.landmarks.appearance import BORDER
from fastrec.landmarks.calibration import WINDOW
from fastrec.landmarks.inference import N_ANCHORS, SCOUT_WINDOW, level_step
from fastrec.landmarks.labels import Labelled
from fastrec.landmarks.patches import Octaves, Pose, turning
from fastrec.landmarks.search import choose_parts, sample_background, sample_parts, spread_out
from fastrec.landmarks.suspects import looks, refuse_flipped

# The finest level's pixel is no smaller than this many of the image's, for a typical object.
# Small objects, which would have under three levels, are enlarged further.
FINEST_PIXEL, FINEST_PIXEL_IF_SMALL = 0.7, 0.4
MAX_LEVELS = 7
# Few objects are copied, each time a little turned and scaled, until there are about this many patches.
ENOUGH_PATCHES, MAX_COPIES = 100, 8
# Standard deviation, in radians and log scale, of those changes, and of the pose error in held-out patches.
JITTER, POSE_ERROR = 0.055, 0.02
# Memory and time stop growing at this many objects, or this many landmarks over all of them.
MAX_OBJECTS, MAX_POINTS = 400, 12_000
# Objects that calibrate the likelihood, and the most landmarks over all of them.
N_PROBES, MAX_PROBE_POINTS = 64, 1600
N_BACKGROUND = 4000


@dataclass(frozen=True, eq=False)
class Examples:
    """What is kept of m objects."""

    chosen: np.ndarray
    """(m,) their indices among the shapes, in random order."""
    labelled: np.ndarray
    """(m, k) where a landmark is labelled and inside its image."""
    patches: list[np.ndarray]
    """For each level (k, m, copies, side, side), with the landmark at the middle pixel."""
    probes: np.ndarray
    """(p, n_levels, k, side, side) for the first p objects, with the landmark a little off the middle ..."""
    shifts: np.ndarray
    """(p, n_levels, 2) ... by this many pixels."""
    parts: np.ndarray
    """(n_parts, k) weights that make the search's parts from landmarks."""
    part_sums: np.ndarray
    """(n_folds, n_headings, n_parts, 600) the parts' features, summed over each fold."""
    background: np.ndarray
    """(n, 600)"""
    image_sizes: np.ndarray
    """(m, 2)"""


def collect(
    data: Labelled,
    objects: np.ndarray,
    poses: Alignment,
    folds: np.ndarray,
    headings: np.ndarray,
    seed: int,
    n_jobs: int | None,
    report: Callable[[float], None],
) -> Examples:
    """Sample `objects`, whose gaps are filled in `poses` and whose folds are `folds`."""
    random, k = np.random.default_rng([seed, 0]), len(poses.mean)
    labelled = ~np.isnan(data.shapes[objects, :, 0])
    chosen = _choose(labelled, min(MAX_OBJECTS, max(MAX_POINTS // k, 20)), random)
    m, n_probes = len(chosen), min(len(chosen), N_PROBES, max(MAX_PROBE_POINTS // k, 8))
    n_levels = _count_levels(np.median(poses.scales))
    copies = min(max(round(ENOUGH_PATCHES / m), 1), MAX_COPIES, max(MAX_POINTS // (m * k), 1))
    sides = [BORDER + (WINDOW if level else SCOUT_WINDOW) for level in range(n_levels)]
    patches = [np.empty((k, m, copies, side, side), np.float32) for side in sides]
    probes = np.empty((n_probes, n_levels, k, BORDER + WINDOW, BORDER + WINDOW), np.float32)
    shifts = random.uniform(-0.5, 0.5, (n_probes, n_levels, 2))
    labelled, image_sizes = labelled[chosen], np.empty((m, 2))
    parts, anchors = choose_parts(poses.mean), spread_out(poses.mean, N_ANCHORS)

    def sample(slot: int, octaves: Octaves) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        random, i = np.random.default_rng([seed, 1, slot]), chosen[slot]
        pose = Pose(poses.matrices[i], poses.offsets[i])
        points, image_sizes[slot] = pose.to_image(poses.aligned[i]), octaves.size
        labelled[slot] &= ((points > -1) & (points < octaves.size)).all(axis=1)
        errors = iter(random.standard_normal((n_levels * (copies + (slot < n_probes)), 2)).tolist())
        for level, own in enumerate(patches):
            for copy in range(copies):
                octaves.fill(points, _shaken(pose, level, JITTER if copy else 0, *next(errors)), own[:, slot, copy])
            if slot < n_probes:
                steps = _shaken(pose, level, POSE_ERROR, *next(errors))
                octaves.fill(points - steps @ shifts[slot, level], steps, probes[slot, level])
        return (
            sample_parts(octaves, pose, parts @ points, headings, copies, random),
            sample_background(octaves, pose, headings, math.ceil(N_BACKGROUND / m), random),
            looks(octaves, pose, points[anchors], level_step(min(1, n_levels - 1))),
        )

    owners = data.owners[objects[chosen]]
    images = np.unique(owners)

    def read(position: int) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        report(position / len(images))
        octaves = Octaves(data.read(int(images[position])))
        return [sample(slot, octaves) for slot in np.flatnonzero(owners == images[position]).tolist()]

    sampled = [own for group in parallel_map(read, range(len(images)), n_jobs) for own in group]
    features, background, views = zip(*sampled, strict=True)
    refuse_flipped(np.array(views))
    part_sums = np.zeros((folds.max() + 1, *features[0].shape), np.float32)
    for fold, own in zip(folds[chosen[np.argsort(owners, kind="stable")]], features, strict=True):
        part_sums[fold] += own
    return Examples(
        chosen, labelled, patches, probes, shifts, parts, part_sums, np.concatenate(background), image_sizes
    )


def _choose(labelled: np.ndarray, most: int, random: np.random.Generator) -> np.ndarray:
    """Up to `most` objects at random, favouring those with rarely labelled landmarks."""
    rarity = (labelled / np.maximum(labelled.sum(axis=0), 1)).max(axis=1)
    return np.argsort(random.exponential(size=len(labelled)) / rarity)[:most]


def _count_levels(radius: float) -> int:
    pixels = radius * np.array([level_step(level) for level in range(MAX_LEVELS)])
    return int(max(np.sum(pixels >= FINEST_PIXEL), np.sum(pixels[:3] >= FINEST_PIXEL_IF_SMALL), 1))


def _shaken(pose: Pose, level: int, error: float, turn: float, growth: float) -> np.ndarray:
    return pose.matrix @ turning(error * turn, math.exp(error * growth) * level_step(level))
