"""Training, from checked ground truth to a calibrated model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastrec.core.boxes import areas
from fastrec.core.threads import chunks, parallel_map
from fastrec.detection import held_out
from fastrec.detection.assessment import Assessment, assess
from fastrec.detection.augmentation import Augmentation
from fastrec.detection.forest import train_codebook
from fastrec.detection.geometry import Geometry
from fastrec.detection.model import Model
from fastrec.detection.ridge import train_verifiers
from fastrec.detection.samples import Objects, draw_patches
from fastrec.detection.scenes import FOLDS, Scene, TrainingSet, read_scenes
from fastrec.detection.symmetry import Specimens
from fastrec.detection.windows import draw_examples

Progress = Callable[[str, float], None]

# Boxes that pass the edge by less than this many pixels do so by rounding.
ROUNDING = 2
# Above this share of its image, a box is a tight crop.
CROP_SHARE = 0.9
# Objects that may turn further than this cannot be toppled to make background.
MAX_UPRIGHT_ROTATION = 20


@dataclass(frozen=True)
class Options:
    rotation: float
    mirror: bool | str
    size_limits: tuple[Any, Any]
    share_voters: bool
    second_look: bool


def train(
    data: TrainingSet, options: Options, random: np.random.Generator, n_jobs: int | None, progress: Progress
) -> tuple[Model, Assessment, bool]:
    """The model, its held-out assessment, and whether it takes mirror images for the same class.

    Every part is trained once for each fold without that fold, and once on everything. The held-out parts run on
    the scenes that they have not seen, to find hard background for the second look and to calibrate the scores.
    """
    progress("reading images", 0)
    order = data.in_turns(random)
    framed = data.framed(order, n_jobs)
    boxes, classes = (np.concatenate([getattr(o, name) for o in data.objects]) for name in ("boxes", "labels"))
    geometry = Geometry.of(boxes, classes, framed, options.rotation, options.size_limits)
    own_finest = Geometry.of(boxes, classes, framed, options.rotation, (None, None)).finest
    finest = min(geometry.finest, own_finest)
    scenes = read_scenes(data, order, finest, n_jobs, lambda done: progress("reading images", 0.1 * done))
    objects = Objects.of(scenes)
    specimens = Specimens(scenes, objects, data.n_classes, n_jobs)
    mirror = not specimens.are_handed(options.rotation) if options.mirror == "auto" else bool(options.mirror)
    augmentation = Augmentation(options.rotation, mirror, _colour_is_fair(scenes))

    progress("growing the forest", 0.1)
    patches = draw_patches(scenes, objects, geometry, augmentation, random, n_jobs)
    codebooks = []
    for fold in range(FOLDS + 1):  # the last is no fold, so nothing is left out
        codebooks.append(train_codebook(patches, fold, geometry, augmentation.colour, random, n_jobs))
        progress("growing the forest", 0.2 + 0.075 * fold)
    del patches

    floors = np.full(data.n_classes, held_out.FIRST_FLOOR)
    unfitted: Any = None
    base = Model(
        geometry,
        codebooks[-1],
        floors,
        np.ones(data.n_classes),
        None,
        unfitted,
        augmentation.colour,
        _boxes_stop_at_edges(scenes),
    )
    models = [replace(base, codebook=codebook) for codebook in codebooks]
    whole = np.flatnonzero([scene.whole for scene in scenes])
    scanned = [scenes[i] for i in whole]

    def each_scene(step: Callable[[int], Any], stage: str, start: float, end: float) -> list[Any]:
        results = []
        for part in chunks(len(scanned), max(len(scanned) // 8, 16)):
            progress(stage, start + (end - start) * part.start / len(scanned))
            results += parallel_map(step, range(part.start, part.stop), n_jobs)
        return results

    proposals = each_scene(
        lambda i: models[scanned[i].fold].propose(scanned[i].pyramid), "mining background", 0.45, 0.6
    )
    heights, growth = held_out.true_peaks(scanned, proposals, data.n_classes)
    base = replace(base, growth=growth)
    proposals = [base.grow(scene.pyramid, found) for scene, found in zip(scanned, proposals, strict=True)]
    floors = held_out.choose_floors(scanned, proposals, heights, geometry)
    model = replace(base, floors=floors, calibration=held_out.first_calibration(objects, heights, framed))
    usual = np.exp(model.calibration.typical[:, 0])
    mined = (
        np.repeat(whole, [len(found) for found in proposals]),
        np.concatenate([found.boxes for found in proposals]),
        np.concatenate([found.heights / usual[found.classes] for found in proposals]),
    )
    proposals = [found[found.heights > floors[found.classes]] for found in proposals]

    if options.second_look:
        progress("training the second look", 0.6)
        upright = specimens.are_upright() & (options.rotation <= MAX_UPRIGHT_ROTATION)
        examples = draw_examples(scenes, objects, mined, upright, augmentation, random, n_jobs)
        verifiers = train_verifiers(examples, random, n_jobs)
        models, unverified = [replace(model, verifier=verifier) for verifier in verifiers], proposals
        proposals = each_scene(
            lambda i: models[scanned[i].fold].verify(scanned[i].pyramid, unverified[i]), "calibrating", 0.85, 0.97
        )
        model = models[-1]
    model, outcomes = held_out.calibrate(model, scanned, proposals, options.share_voters)
    progress("calibrating", 1)
    return model, assess(scanned, outcomes, objects, len(data.images), data.n_classes), mirror


def _colour_is_fair(scenes: list[Scene]) -> bool:
    """Colour is used if most scenes have it, with objects and without. Otherwise having it would give the class away."""
    coloured = np.array([scene.pyramid.table.shape[1] > 3 for scene in scenes])
    occupied = np.array([len(scene.boxes) > 0 for scene in scenes])
    return all(group.mean() > 0.5 for group in (coloured[occupied], coloured[~occupied]) if len(group))


def _boxes_stop_at_edges(scenes: list[Scene]) -> bool:
    """Whether the labeller cut boxes off at the image's edge. Tight crops do not say, and their objects are whole."""
    boxes = np.concatenate([scene.boxes[scene.own] for scene in scenes])
    frames = np.concatenate([np.tile(scene.frame, (len(scene.own), 1)) for scene in scenes])
    beyond = ((boxes - frames) * [-1, -1, 1, 1]).max(axis=1)
    crops = np.median(areas(boxes) / areas(frames)) > CROP_SHARE
    return bool(not crops and (beyond > ROUNDING).sum() <= (np.abs(beyond) <= ROUNDING).sum())
