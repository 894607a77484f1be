"""Making the posterior honest: its spread and its score are set by cross-validated matches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastrec.core.match import Match
from fastrec.landmarks.inference import Placement

# Spread is scaled until ellipses of this probability hold this share of the held-out points.
COVERAGE = 0.9
# The folds share their calibration, and new images differ more than held-out ones, so a little more must be held.
ALLOWANCE = 0.015
# A landmark's scale is drawn towards that shared by all, with the weight of this many objects.
SHARED_WEIGHT = 20
# A few dozen examples cannot justify odds beyond exp(this) for a typical object.
TYPICAL_LOG_ODDS = 7.0
# Objects may be partly hidden: the score is set for one that shows this share of its evidence.
SHOWN = 0.75


def evidence(placement: Placement) -> float:
    """How strongly the landmarks are seen where the shape expects them."""
    return float(np.log1p(placement.odds).sum()) / len(placement.odds)


@dataclass(frozen=True, eq=False)
class Confidence:
    """What turns a placement into a Match."""

    stretch: np.ndarray
    """(k,) factor on each landmark's deviations from its mean."""
    threshold: float
    """The evidence at which the score is a half ..."""
    slope: float
    """... and how fast its log odds grow."""

    @classmethod
    def learn(cls, distances: np.ndarray, present: Sequence[float], absent: Sequence[float]) -> "Confidence":
        """From (n, k) squared Mahalanobis distances of held-out points, and evidence with and without an object."""
        counts = (~np.isnan(distances)).sum(axis=0)
        stretch = np.ones(distances.shape[1])
        if counts.any():
            level = min(COVERAGE + ALLOWANCE + 0.5 / counts.max(), 0.97)  # few objects understate the tail
            logs = np.log(distances + 0.05)
            own = np.exp(np.nansum(logs - np.nanmean(logs), axis=0) / (counts + SHARED_WEIGHT))
            scale = np.nanquantile(distances / own, level) / (-2 * math.log(1 - COVERAGE))
            stretch = np.sqrt(own * scale).clip(0.3, 30)
        low = float(np.mean(absent))
        gap = max(SHOWN * (float(np.median(present)) - low), 0.1)
        variance = (np.var(present) * SHOWN**2 + np.var(absent)) / 2
        return cls(stretch, low + gap / 2, min(gap / (variance + 1e-9), TYPICAL_LOG_ODDS / (gap / SHOWN - gap / 2)))

    def score(self, placement: Placement) -> float:
        log_odds = self.slope * (evidence(placement) - self.threshold)
        # Beyond 20 the log odds grow ever more slowly, so that scores never round to 0 or 1 and tie.
        return 1 / (1 + math.exp(-log_odds / math.hypot(1, log_odds / 30)))

    def to_match(self, placement: Placement, known: np.ndarray | None, names: tuple[str, ...] | None) -> Match:
        """The posterior in the image's pixels."""
        pose, particles, _ = placement
        mean = particles.mean
        shapes = mean + (particles.shapes - mean) * self.stretch[:, None]
        shapes = pose.to_image(shapes.reshape(-1, 2)).reshape(shapes.shape)  # one product, not one a particle
        points = placement.points
        covariances = particles._replace(shapes=shapes, mean=points).covariances
        if known is not None:
            given = ~np.isnan(known[:, 0])
            shapes[:, given] = points[given] = known[given]
            covariances[given] = 0
        visibility = particles.visibility.clip(0, 1)
        return Match(points, covariances, visibility, self.score(placement), shapes, particles.weights, names)
