"""What the detector does on scenes that it has not seen: the basis of its thresholds, its scores and its report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from fastrec.core.boxes import centres, intersection, iou, sizes
from fastrec.core.detections import Detections
from fastrec.core.threads import parallel_map
from fastrec.detection.hypotheses import Hypotheses
from fastrec.detection.inference import select
from fastrec.detection.model import Model
from fastrec.detection.parzen import merge_into_modes
from fastrec.detection.scenes import Scene
from fastrec.detection.tuning import FIRST_FLOOR, LEAST_FLOOR, Tuning
from fastrec.detection.voting import find_peaks
from fastrec.metrics.detection import FALSE, match_detections

# A floor lies below the peaks of all but the faintest true objects: by the first margin, or as little as the second
# if it would leave a costly number of hypotheses. Densities count them in an object's area of the finest level.
FAINTEST_SHARE, FLOOR_MARGINS, COSTLY_DENSITY = 0.05, (0.7, 0.85), 0.4
# New images may be harder, so while that is cheap it goes lower still, down to this share of the usual peak.
CHEAP_DENSITY, MODES_PER_OBJECT, LOWEST_SHARE = 0.12, 10, 0.08
# Until the floors are known, a class keeps its highest peaks in a scene: so many, and so many an object's area.
FIRST_PEAKS, FIRST_DENSITY = 200, 2.0
LOWEST_MERIT = -7.0
# A hypothesis with this IoU is near enough for the second look to mend.
ON_OBJECT = 0.4


@dataclass(frozen=True)
class Outcome:
    """The detections in one held-out scene."""

    found: Detections
    evidence: np.ndarray
    matches: np.ndarray
    """Each one's object, or FALSE."""


class Trial:
    """Scenes, each with the hypotheses of the forest that left out its fold."""

    def __init__(self, scenes: list[Scene], models: Sequence[Model], n_jobs: int | None) -> None:
        geometry, tuning = models[0].geometry, models[0].tuning

        def propose(scene: Scene) -> Hypotheses:
            peaks = find_peaks(scene.pyramid, geometry, models[scene.fold].codebook, tuning.floors)
            most = FIRST_PEAKS + FIRST_DENSITY * scene.pyramid.width * scene.pyramid.height / geometry.ranges[:, 0] ** 2
            kept = np.zeros(len(peaks), bool)
            for c, count in enumerate(most.astype(int)):
                own = np.flatnonzero(peaks.classes == c)
                kept[own[np.argsort(-peaks.heights[own])[:count]]] = True
            return merge_into_modes(peaks[kept], geometry)

        self.scenes, self.n_jobs = scenes, n_jobs
        modes = parallel_map(propose, scenes, n_jobs)
        self.tuning = _with_thresholds(tuning, scenes, modes, geometry.ranges[:, 0])
        self.proposals = [self.tuning.grow(found) for found in modes]

    def mined(self, index: np.ndarray) -> tuple[np.ndarray, Hypotheses]:
        """Every hypothesis, with its scene's `index`, and with heights in units of a true object's."""
        everything = Hypotheses.join(self.proposals)
        scenes = np.repeat(index, [len(found) for found in self.proposals])
        return scenes, replace(everything, heights=everything.heights / self.tuning.heights[everything.classes])

    def calibrate(self, models: Sequence[Model], share_voters: bool) -> tuple[Tuning, list[Outcome]]:
        """Fit the potentials. They decide which hypotheses are accepted and are fitted on those, so this loops."""

        def verify(entry: tuple[Scene, Hypotheses]) -> tuple[Scene, Hypotheses]:
            scene, found = entry
            return scene, models[scene.fold].verify(
                scene.pyramid, found[found.heights > self.tuning.floors[found.classes]]
            )

        verified = parallel_map(verify, zip(self.scenes, self.proposals, strict=True), self.n_jobs)
        used = np.array([True, models[0].verifier is not None, True, True, share_voters, share_voters])
        tuning = replace(self.tuning, weights=self.tuning.weights * used, biases=self.tuning.biases * used[1])
        outcomes = [_outcome(tuning, *entry) for entry in verified]
        for _ in range(2):
            columns = zip(*((each.evidence, each.found.labels, each.matches >= 0) for each in outcomes), strict=True)
            evidence, classes, hits = map(np.concatenate, columns)
            tuning = tuning.refitted(evidence, classes, hits, used)
            outcomes = [_outcome(tuning, *entry) for entry in verified]
        return tuning, outcomes


def _with_thresholds(tuning: Tuning, scenes: list[Scene], modes: list[Hypotheses], least_sizes: np.ndarray) -> Tuning:
    label, height, log_growth = np.concatenate([_on_objects(*entry) for entry in zip(scenes, modes, strict=True)]).T
    area = sum(scene.pyramid.width * scene.pyramid.height for scene in scenes)
    everything = Hypotheses.join(modes)
    # An object that fills its image crowds it with modes, but would not crowd a scene.
    on_any = [intersection(found.boxes, scene.boxes).any(axis=1) for scene, found in zip(scenes, modes, strict=True)]
    everything = everything[~np.concatenate(on_any) | (tuning.precisions > 0)[everything.classes]]
    floors, heights, growth = np.empty((3, len(least_sizes)))
    for c, size in enumerate(least_sizes):
        own = next(each for each in (height[label == c], height, np.array([4 * FIRST_FLOOR])) if len(each))
        heights[c], growth[c] = np.median(own), np.exp(log_growth[label == c].sum() / ((label == c).sum() + 2))
        ranked, places = np.sort(everything.heights[everything.classes == c])[::-1], area / size**2
        spare = len(own) * (MODES_PER_OBJECT if tuning.precisions[c] else 1)
        cheap = ranked[int(CHEAP_DENSITY * places) + spare :].max(initial=FIRST_FLOOR)
        costly = ranked[int(COSTLY_DENSITY * places) + FIRST_PEAKS * len(scenes) // 2 :].max(initial=0)
        needed = np.clip(costly, *np.multiply(FLOOR_MARGINS, np.quantile(own, FAINTEST_SHARE)))
        floors[c] = min(needed, max(cheap, LOWEST_SHARE * heights[c]))
    return replace(tuning, floors=np.maximum(floors, LEAST_FLOOR), heights=heights, growth=growth)


def _on_objects(scene: Scene, modes: Hypotheses) -> np.ndarray:
    """For each object that has a mode on it: its class, the best mode's height, and the log of its size over that's."""
    boxes, classes = scene.boxes[scene.own], scene.classes[scene.own]
    if not len(modes):
        return np.empty((0, 3))
    heights = (iou(boxes, modes.boxes) > ON_OBJECT) * (classes[:, None] == modes.classes) * modes.heights
    growth = np.log(sizes(boxes) / sizes(modes.boxes)[heights.argmax(axis=1)])
    return np.column_stack([classes, heights.max(axis=1), growth])[heights.any(axis=1)]


def _outcome(tuning: Tuning, scene: Scene, hypotheses: Hypotheses) -> Outcome:
    chosen = select(hypotheses, tuning.unary(hypotheses), tuning.heights, tuning.weights[-2:], LOWEST_MERIT)
    accepted = hypotheses[chosen.rows]
    found = Detections(accepted.boxes, expit(chosen.merits), accepted.classes)
    matches = match_detections(Detections(scene.boxes, labels=scene.classes), found, 0.5, scene.ignore)
    # A hit counts in the piece that holds its object, and a false detection in the piece where it lies.
    counted = (matches[:, None] == scene.own).any(axis=1) | (matches == FALSE) & scene.holds(centres(found.boxes))
    evidence = np.column_stack([tuning.evidence(accepted), np.log(np.maximum(chosen.shares, 1e-3)), -chosen.overlaps])
    return Outcome(found[counted], evidence[counted], matches[counted])
