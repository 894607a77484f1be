"""Cross-validation: every training object is matched by the model that never saw it."""

from typing import NamedTuple

import numpy as np

from fastrec.core.threads import parallel_map
from fastrec.features.alignment import align
from fastrec.landmarks.confidence import Confidence, evidence
from fastrec.landmarks.labels import Labelled
from fastrec.landmarks.search import Region
from fastrec.landmarks.suspects import FLIPPED, large_errors
from fastrec.landmarks.training import Report, Trained

# Images that are also matched with their object destroyed, to learn what no object scores.
N_SCRAMBLED = 10
# They are cut into tiles of this many shape radii, within this many tiles of the object.
TILE, TILES_AROUND = 0.8, 5
# A match with a mean error over this many radii has found something else, and says nothing about spread.
LOST = 0.5


class Validation(NamedTuple):
    errors: np.ndarray
    """(n_objects, k) in pixels, NaN where there is no label."""
    confidence: Confidence
    suspects: dict[int, str]
    """By object."""


def cross_validate(
    data: Labelled,
    usable: np.ndarray,
    trained: Trained,
    n_particles: int,
    seed: int,
    n_jobs: int | None,
    report: Report,
) -> Validation:
    n, k = data.shapes.shape[:2]
    predicted, distances = np.full((n, k, 2), np.nan), np.full((n, k), np.nan)
    heights, radii, present, absent = np.full((4, n), np.nan)
    poses = align(data.shapes[usable], trained.model.shape.mean_, trained.model.shape.reflection)
    # A wrong shape has a wrong size, which must not hide its error.
    radii[usable] = poses.scales.clip(*trained.sizes.absolute)
    centres = dict(zip(usable, poses.offsets, strict=True))
    scrambled = set(usable[np.linspace(0, len(usable) - 1, N_SCRAMBLED).astype(int)])
    images = np.unique(data.owners[usable])

    def validate(position: int) -> None:
        report("cross-validating", 0.78 + 0.22 * position / len(images))
        pixels, inside = data.read(int(images[position])), data.owners == images[position]
        size = np.array(pixels.shape[1::-1])
        for i in usable[inside[usable]]:
            if data.boxes is not None:
                region = trained.sizes.near_box(data.boxes[i], size)
            else:
                region = trained.sizes.in_image(size)
                if inside.sum() > 1:
                    region = region._replace(bounds=_around(centres[i], radii[i] / 2, size))
            model = trained.fold_models[trained.folds[i]]
            placement = model.place(pixels, region, None, n_particles, seed)
            pose, particles, _ = placement
            predicted[i], heights[i], present[i] = placement.points, size[1], evidence(placement)
            misses = pose.to_frame(data.shapes[i]) - particles.mean
            if np.nanmean(np.hypot(*misses.T)) < LOST and i not in trained.left_out:
                precisions = np.linalg.inv(particles.covariances + 1e-12 * np.eye(2))
                distances[i] = np.einsum("ka,kab,kb->k", misses, precisions, misses)
            if i in scrambled:
                decoy = _scramble(pixels, centres[i], radii[i], np.random.default_rng([seed, 4, i]))
                everywhere = Region(region.radii, np.array([0, 0, *decoy.shape[1::-1]], float))
                absent[i] = evidence(model.place(decoy, everywhere, None, n_particles, seed))

    parallel_map(validate, range(len(images)), n_jobs)
    confidence = Confidence.learn(distances, present[usable], absent[sorted(scrambled)])
    found = large_errors(data, predicted, heights, radii)
    suspects = found | trained.left_out | {i: reason for i, reason in found.items() if reason == FLIPPED}
    return Validation(np.hypot(*(predicted - data.shapes).transpose(2, 0, 1)), confidence, suspects)


def _around(centre: np.ndarray, reach: float, size: np.ndarray) -> np.ndarray:
    return np.array([centre - reach, centre + reach]).clip(0, size).ravel()


def _scramble(pixels: np.ndarray, centre: np.ndarray, radius: float, random: np.random.Generator) -> np.ndarray:
    """The object and its surroundings, cut into tiles that are shuffled and turned."""
    side = max(1, min(round(TILE * radius), *pixels.shape[:2]))
    size = np.array(pixels.shape[1::-1])
    across, down = counts = np.minimum(size // side, 2 * TILES_AROUND)
    left, top = (centre - counts * side / 2).clip(0, size - counts * side).astype(int)
    piece = pixels[top : top + down * side, left : left + across * side]
    tiles = [tile for row in np.split(piece, down) for tile in np.split(row, across, axis=1)]
    tiles = [np.rot90(tiles[i], int(random.integers(4))) for i in random.permutation(len(tiles))]
    return np.vstack([np.hstack(tiles[row * across : (row + 1) * across]) for row in range(down)])
