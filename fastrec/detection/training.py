"""Training, from checked ground truth to a calibrated model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastrec.core.boxes import areas
from fastrec.detection.assessment import Assessment, assess
from fastrec.detection.augmentation import UPRIGHT_ROTATION, Augmentation
from fastrec.detection.facing import with_facings
from fastrec.detection.forest import train_codebooks
from fastrec.detection.geometry import Geometry
from fastrec.detection.held_out import Trial
from fastrec.detection.leaning import with_leans
from fastrec.detection.model import Model
from fastrec.detection.ridge import train_verifiers
from fastrec.detection.samples import Objects, draw_patches
from fastrec.detection.scenes import Scene, TrainingSet, read_scenes
from fastrec.detection.symmetry import Specimens
from fastrec.detection.tuning import Tuning
from fastrec.detection.windows import draw_examples

# Boxes that pass the edge by less than this many pixels do so by rounding.
ROUNDING = 2
# Above this share of its image, a box is a tight crop.
CROP_SHARE = 0.9
# A colour model is tuned for grey images on about this many objects.
GREY_OBJECTS = 80


@dataclass(frozen=True)
class Options:
    rotation: float
    mirror: bool | str
    size_limits: tuple[Any, Any]
    share_voters: bool
    second_look: bool


def train(
    data: TrainingSet,
    options: Options,
    random: np.random.Generator,
    n_jobs: int | None,
    progress: Callable[[str, float], None],
) -> tuple[Model, Assessment, bool]:
    """The model, its held-out assessment, and whether it takes mirror images for the same class.

    Every part is trained once for each fold without that fold, and once on everything. The held-out parts run on
    the scenes that they have not seen, to find hard background for the second look and to calibrate the scores.
    """
    progress("reading images", 0)
    order = data.in_turns(random)
    framed = data.framed(order, n_jobs)
    boxes, classes = (np.concatenate([getattr(each, name) for each in data.objects]) for name in ("boxes", "labels"))
    geometry = Geometry.of(boxes, classes, framed, options.rotation)
    scenes = read_scenes(data, order, geometry.finest, n_jobs, lambda done: progress("reading images", 0.1 * done))
    if options.rotation > UPRIGHT_ROTATION:
        scenes = with_leans(scenes, data.n_classes, n_jobs)
    objects = Objects.of(scenes)
    specimens = Specimens(scenes, objects, data.n_classes, n_jobs)
    mirror = not specimens.are_handed(options.rotation) if options.mirror == "auto" else bool(options.mirror)
    if mirror and options.rotation <= UPRIGHT_ROTATION:
        scenes, has_front = with_facings(scenes, data.n_classes, n_jobs)
        objects, geometry = Objects.of(scenes), replace(geometry, has_front=has_front)
    augmentation = Augmentation(options.rotation, mirror, _colour_is_fair(scenes))

    progress("growing the forest", 0.1)
    patches = draw_patches(scenes, objects, geometry, augmentation, random, n_jobs)
    codebooks = train_codebooks(patches, geometry, augmentation.colour, random, n_jobs)
    del patches
    tuning, clip = Tuning.first(objects.boxes, objects.classes, framed), _boxes_stop_at_edges(scenes)
    models = [Model(geometry, codebook, None, tuning, None, clip) for codebook in codebooks]

    progress("mining background", 0.45)
    whole = np.flatnonzero([scene.whole for scene in scenes])
    trial = Trial([scenes[i] for i in whole], models, n_jobs)
    if options.second_look:
        progress("training the second look", 0.6)
        upright = specimens.are_upright() & (options.rotation <= UPRIGHT_ROTATION)
        examples = draw_examples(
            scenes, objects, trial.mined(whole), upright, geometry.has_front, augmentation, random, n_jobs
        )
        verifiers = train_verifiers(examples, random, n_jobs)
        models = [replace(model, verifier=verifier) for model, verifier in zip(models, verifiers, strict=True)]

    progress("calibrating", 0.85)
    tuning, outcomes = trial.calibrate(models, options.share_voters)
    model = replace(models[-1], tuning=tuning)
    if augmentation.colour:
        grey = Trial(_few_in_grey(trial.scenes), models, n_jobs).calibrate(models, options.share_voters)[0]
        model = replace(model, tuning=grey, colour_tuning=tuning)
    assessment = assess(trial.scenes, outcomes, objects, len(data.images), data.n_classes)
    progress("calibrating", 1)
    return model.within(*options.size_limits), assessment, mirror


def _few_in_grey(scenes: list[Scene]) -> list[Scene]:
    """The first scenes, among which the classes take turns, without their colour."""
    enough = int(np.searchsorted(np.cumsum([len(scene.own) for scene in scenes]), GREY_OBJECTS)) + 1
    return [replace(scene, pyramid=scene.pyramid.in_grey()) for scene in scenes[: max(enough, len(scenes) // 16)]]


def _colour_is_fair(scenes: list[Scene]) -> bool:
    """Colour is used if most scenes have it, with objects and without. Otherwise it would give the class away."""
    coloured = np.array([scene.pyramid.has_colour for scene in scenes])
    occupied = np.array([len(scene.boxes) > 0 for scene in scenes])
    return all(group.mean() > 0.5 for group in (coloured[occupied], coloured[~occupied]) if len(group))


def _boxes_stop_at_edges(scenes: list[Scene]) -> bool:
    """Whether the labeller cut boxes off at the image's edge. Tight crops do not say, and their objects are whole."""
    boxes = np.concatenate([scene.boxes[scene.own] for scene in scenes])
    frames = np.concatenate([np.tile(scene.frame, (len(scene.own), 1)) for scene in scenes])
    beyond = ((boxes - frames) * [-1, -1, 1, 1]).max(axis=1)
    crops = np.median(areas(boxes) / areas(frames)) > CROP_SHARE
    return bool(not crops and (beyond > ROUNDING).sum() <= (np.abs(beyond) <= ROUNDING).sum())
