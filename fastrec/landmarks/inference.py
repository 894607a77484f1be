"""From an image to the posterior over one object's landmarks: search, scout, refine, sample."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

import fastrec_ext as ext
from fastrec.landmarks.appearance import Appearance
from fastrec.landmarks.calibration import WINDOW, Stage
from fastrec.landmarks.patches import Octaves, Pose
from fastrec.landmarks.sampler import Belief, Likelihoods, Particles
from fastrec.landmarks.search import PoseSearch, Region, spread_out
from fastrec.landmarks.shape_model import ShapeModel, condition, pose_modes

# At the coarsest level the shape's radius is this many pixels. Each further level doubles it.
COARSEST_RADIUS = 12.0
# This many poses from the search are weighed by their evidence, each on a few landmarks and particles.
N_POSES, N_ANCHORS, N_SCOUTS = 4, 12, 48
# The search's votes count too, as this much log evidence each: its parts also see between the landmarks.
VOTE_WEIGHT = 3.0
# What hides a landmark tends to hide its neighbours, within about this many radii.
NEIGHBOURHOOD = 0.4
# Scouts look farther, a shape radius each way, since the search's poses are rough.
SCOUT_WINDOW = 24
# How far off a pose may be, in radii, radians and log scale: from the search, and after scouting.
SEARCH_ERROR, SCOUT_ERROR = 0.15, 0.1
# Passes over the stand-ins at each level: in the second, each has seen all the others.
SWEEPS = 2
# Variances, in square radii, to which a user's points and the scouts' means are held.
KNOWN_VARIANCE, SCOUT_VARIANCE = 1e-8, 1e-4
# How far from the centre pixels are read, in radii, beyond the farthest landmark.
CONTEXT = 3.0


def level_step(level: int) -> float:
    """A level's pixel, in shape radii."""
    return 1 / (COARSEST_RADIUS * 2**level)


# Hashing a seed takes longer than a scout's draws, and a matcher always uses the same one.
_seed_sequence = lru_cache(maxsize=16)(np.random.SeedSequence)


class Placement(NamedTuple):
    """The posterior, in the frame of `pose`."""

    pose: Pose
    particles: Particles
    odds: np.ndarray
    """(k,) that each landmark is seen where the others expect it."""

    @property
    def points(self) -> np.ndarray:
        """(k, 2) the mean, in the image."""
        return self.pose.to_image(self.particles.mean)


@dataclass(frozen=True, eq=False)
class Model:
    """All that is needed to place landmarks."""

    shape: ShapeModel
    search: PoseSearch
    appearance: type[Appearance]
    parameters: np.ndarray
    """(n_levels, k, n_parameters) float32, of the appearance."""
    neutral: np.ndarray
    """(n_levels, k) float32 scores that say nothing, which are assumed beyond a level's window."""
    stages: list[Stage]

    def place(
        self,
        pixels: np.ndarray,
        region: Region,
        known: np.ndarray | None,
        n_particles: int,
        seed: int,
        n_jobs: int | None = 1,
    ) -> Placement:
        """The best object in the region. `known` is (k, 2) in the image, NaN where free."""
        random = np.random.default_rng(_seed_sequence(seed))
        margin = max(region.radii.tolist()) * self._reach
        octaves = Octaves(pixels, np.add(region.bounds, (-margin, -margin, margin, margin)))
        poses = self.search.find(octaves, region, N_POSES, n_jobs)
        poses += [(poses[0][0], guess) for guess in region.guesses]
        evidence, anchors = zip(*(self._scout(octaves, pose, known, random) for _, pose in poses), strict=True)
        best = max(range(len(poses)), key=lambda i: evidence[i] + VOTE_WEIGHT * poses[i][0])
        pose, points = self._reframe(poses[best][1], anchors[best], known)
        belief = Belief(*self._given(self._prior, pose, known))
        likelihoods, odds = self._refine(octaves, pose, points, belief)
        return Placement(pose, belief.sample(likelihoods, self._order, n_particles, random), odds)

    def _scout(
        self, octaves: Octaves, pose: Pose, known: np.ndarray | None, random: np.random.Generator
    ) -> tuple[float, np.ndarray]:
        """A pose's log evidence and where it puts the anchors, from the coarsest level and with no look-ahead."""
        anchors, parameters, gains, offsets = self._anchors
        mean, covariance = self._given(self._rough_prior, pose, known)
        centres, peaks = mean[anchors], np.empty(len(anchors))
        maps = self.appearance.read(octaves, pose, centres, level_step(0), SCOUT_WINDOW, parameters)
        ext.look_ahead.exponentiate(maps, gains, offsets, peaks)
        frames = np.full((len(anchors), 3), level_step(0))
        frames[:, :2] = centres - SCOUT_WINDOW // 2 * level_step(0)
        likelihoods = Likelihoods(maps, frames, np.ones(len(anchors)))
        belief = Belief(centres, covariance.take(self._anchor_pairs))
        scouts = belief.sample(likelihoods, np.argsort(-peaks), N_SCOUTS, random)  # the clearest first
        return scouts.log_evidence + self._log_density(pose, known), scouts.mean

    def _reframe(self, pose: Pose, anchors: np.ndarray, known: np.ndarray | None) -> tuple[Pose, np.ndarray]:
        """The pose of the whole shape that the anchors imply, and that shape in its frame."""
        mean = self.shape.mean_
        points = mean + ((anchors - mean[self._order[:N_ANCHORS]]).ravel() @ self._from_anchors).reshape(-1, 2)
        if known is not None:
            points = np.where(np.isnan(known), points, pose.to_frame(known))
        x, y, cosine, sine = self._pose_modes @ points.ravel() / len(points)
        if not 0.25 < np.hypot(cosine, sine) < 4:  # too far from the pose for linear modes to mean anything
            return pose, points
        change = Pose(np.array([[cosine, -sine], [sine, cosine]]), np.array([x, y]))
        return Pose(pose.matrix @ change.matrix, pose.to_image(change.offset)), change.to_frame(points)

    def _refine(
        self, octaves: Octaves, pose: Pose, points: np.ndarray, belief: Belief
    ) -> tuple[Likelihoods, np.ndarray]:
        """Add level after level, each read where the coarser ones put the landmarks."""
        k = len(points)
        likelihoods = Likelihoods(np.empty((k, WINDOW, WINDOW), np.float32), np.empty((k, 3)), np.ones(k))
        odds = np.ones(k)
        refinement = ext.look_ahead.Refinement(belief, likelihoods, self._sweeps, odds)
        for level, stage in enumerate(self.stages):
            step = level_step(level)
            scores = self.appearance.read(octaves, pose, points, step, WINDOW, self.parameters[level])
            refinement.add_level(scores, points, step, self.neutral[level], stage, self._neighbours)
            points = belief.mean.copy()
        return likelihoods, odds

    def _given(self, covariance: np.ndarray, pose: Pose, known: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        if known is None:
            return self.shape.mean_, covariance
        return condition(self.shape.mean_, covariance, pose.to_frame(known), KNOWN_VARIANCE)

    def _log_density(self, pose: Pose, known: np.ndarray | None) -> float:
        """Of the known points, in the image, under a pose from the search."""
        if known is None:
            return 0.0
        misses = (pose.to_frame(known) - self.shape.mean_).ravel()
        given = ~np.isnan(misses)
        distance = misses[given] @ np.linalg.solve(self._rough_prior[np.ix_(given, given)], misses[given])
        return -distance / 2 - given.sum() * np.log(pose.scale)

    @cached_property
    def _reach(self) -> float:
        return float(np.abs(self.shape.mean_).max()) + CONTEXT

    @cached_property
    def _order(self) -> np.ndarray:
        """The landmarks, each far from those before it. The first few are the anchors."""
        return spread_out(self.shape.mean_, len(self.shape.mean_))

    @cached_property
    def _neighbours(self) -> np.ndarray:
        """(k, k) weights, whose rows sum to nearly 1 where a landmark has close neighbours and to less where not."""
        weights = np.exp(-((self.shape.mean_[:, None] - self.shape.mean_) ** 2).sum(axis=2) / (2 * NEIGHBOURHOOD**2))
        np.fill_diagonal(weights, 0)
        return weights / (weights.sum(axis=1, keepdims=True) + 0.5)

    @cached_property
    def _sweeps(self) -> np.ndarray:
        return np.tile(self._order, SWEEPS)

    @cached_property
    def _anchor_axes(self) -> np.ndarray:
        return (2 * self._order[:N_ANCHORS, None] + (0, 1)).ravel()

    @cached_property
    def _anchor_pairs(self) -> np.ndarray:
        """Where the anchors' block lies in a flattened covariance."""
        return self._anchor_axes[:, None] * self.shape.mean_.size + self._anchor_axes

    @cached_property
    def _anchors(self) -> tuple[np.ndarray, ...]:
        """Their indices, their parameters at the coarsest level, and the gains and offsets from score to logit."""
        anchors, (gains, offsets, _) = self._order[:N_ANCHORS], self.stages[0]
        offsets = offsets - gains[0] * self.neutral[0]
        return anchors, self.parameters[0, anchors], gains[0, anchors], offsets[anchors]

    @cached_property
    def _pose_modes(self) -> np.ndarray:
        return pose_modes(self.shape.mean_)

    @cached_property
    def _rough_prior(self) -> np.ndarray:
        return self.shape.with_pose(SEARCH_ERROR)

    @cached_property
    def _prior(self) -> np.ndarray:
        return self.shape.with_pose(SCOUT_ERROR)

    @cached_property
    def _from_anchors(self) -> np.ndarray:
        """The regression of all coordinates on the anchors'."""
        links = self._rough_prior[self._anchor_axes]
        return np.linalg.solve(links[:, self._anchor_axes] + SCOUT_VARIANCE * np.eye(len(links)), links)
