"""Learning the shape, the search and each level's appearance: from all objects, and without each fold."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastrec.core.threads import parallel_map
from fastrec.features.alignment import Alignment
from fastrec.landmarks.appearance import Appearance
from fastrec.landmarks.calibration import WINDOW, HeldOut, fit_stage, neutral_scores
from fastrec.landmarks.examples import Examples, collect
from fastrec.landmarks.inference import Model, level_step
from fastrec.landmarks.labels import Labelled
from fastrec.landmarks.ranges import Sizes, choose_headings
from fastrec.landmarks.search import PoseSearch
from fastrec.landmarks.shape_model import ShapeModel
from fastrec.landmarks.suspects import MIRRORED, MOST_ODD, odd_shapes

N_FOLDS = 4

Report = Callable[[str, float], None]


class Trained(NamedTuple):
    model: Model
    sizes: Sizes
    fold_models: list[Model]
    """Each learnt without one fold. They share the calibration, a few numbers for each landmark."""
    folds: np.ndarray
    """(n_objects,)"""
    left_out: dict[int, str]
    """Objects that were not learnt from, with the reason."""


def train(
    data: Labelled,
    usable: np.ndarray,
    appearance: type[Appearance],
    rotation: float | str,
    mirror: bool,
    seed: int,
    n_jobs: int | None,
    report: Report,
) -> Trained:
    """Learn from the `usable` objects."""
    left_out, mirror = _screen(data, usable, mirror)
    objects = np.setdiff1d(usable, list(left_out))
    every_fold = _assign_folds(data.owners, objects)
    folds = every_fold[objects]
    shape = ShapeModel(mirror).fit(data.shapes[objects])
    poses = shape.complete(data.shapes[objects])
    shapes = [*parallel_map(lambda fold: shape.refit(poses.aligned[folds != fold]), np.unique(folds), n_jobs), shape]

    headings = choose_headings(poses, rotation, mirror)
    examples = collect(data, objects, poses, folds, headings, seed, n_jobs, lambda done: report("reading", 0.15 * done))
    sizes = Sizes.learn(poses, headings, examples.chosen, examples.image_sizes, _boxes(data, objects))
    folds = folds[examples.chosen]
    parameters, tasks = _appearance_tasks(examples, folds, appearance, seed, report)
    tasks.insert(0, partial(_learn_searches, examples, folds, headings, shape))
    searches = parallel_map(lambda task: task(), tasks, n_jobs)[0]

    report("calibrating", 0.7)
    held_out = _hold_out(examples, folds, appearance, parameters, shapes, poses, seed, n_jobs)
    neutral = neutral_scores(held_out)
    levels = range(len(neutral))[::-1]
    stages = parallel_map(lambda level: fit_stage(held_out, neutral[: level + 1], level_step(level)), levels, n_jobs)
    *fold_models, model = (
        Model(own_shape, search, appearance, own_parameters, neutral, stages[::-1])
        for own_shape, search, own_parameters in zip(shapes, searches, parameters, strict=True)
    )
    return Trained(model, sizes, fold_models, every_fold, left_out)


def _screen(data: Labelled, usable: np.ndarray, mirror: bool) -> tuple[dict[int, str], bool]:
    """The objects to leave out, and whether mirror images must be searched."""
    odd, most = odd_shapes(data, usable, mirror), MOST_ODD * len(usable)
    mirrored = [index for index, reason in odd.items() if reason == MIRRORED]
    if len(mirrored) > most:
        warnings.warn(
            f"{len(mirrored)} of {len(usable)} shapes, such as that of {data.describe(mirrored[0])}, are mirror "
            "images of the rest, so mirror images will be searched. Pass mirror=True if that is so; if not, their "
            "y is flipped",
            stacklevel=5,
        )
        odd, mirror = odd_shapes(data, usable, True), True
    kept = data.shapes[np.setdiff1d(usable, list(odd))]
    return (odd if len(odd) <= most and not np.isnan(kept).all(axis=0).any() else {}), mirror


def _assign_folds(owners: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """Every object's fold. An image's objects stay together, unless all that are learnt from share one image."""
    groups = owners if len(np.unique(owners[objects])) > 1 else np.arange(len(owners))
    learnt = np.unique(groups[objects])
    return np.searchsorted(learnt, groups) % min(N_FOLDS, len(learnt))


def _boxes(data: Labelled, objects: np.ndarray) -> np.ndarray | None:
    return None if data.boxes is None else data.boxes[objects]


def _learn_searches(examples: Examples, folds: np.ndarray, headings: np.ndarray, shape: ShapeModel) -> list[PoseSearch]:
    total = examples.part_sums.sum(axis=0)
    means = [(total - own) / max(np.sum(folds != fold), 1) for fold, own in enumerate(examples.part_sums)]
    return PoseSearch.learn(headings, examples.parts @ shape.mean_, [*means, total / len(folds)], examples.background)


def _appearance_tasks(
    examples: Examples, folds: np.ndarray, appearance: type[Appearance], seed: int, report: Report
) -> tuple[list[np.ndarray], list[Callable[[], Any]]]:
    """(n_levels, k, n_parameters) without each fold and then from all, and the tasks that fill them in."""
    n_levels, k, n_folds = len(examples.patches), examples.labelled.shape[1], len(examples.part_sums)
    out = [np.zeros((n_levels, k, appearance.n_parameters), np.float32) for _ in range(n_folds + 1)]

    def learn(task: int) -> None:
        report("learning appearance", 0.15 + 0.55 * task / (n_levels * k))
        level, landmark = divmod(task, k)
        shown = examples.labelled[:, landmark]
        patches = examples.patches[level][landmark, shown]
        if len(patches):
            own_folds, random = np.repeat(folds[shown], patches.shape[1]), np.random.default_rng([seed, 2, task])
            models = appearance.learn(patches.reshape(-1, *patches.shape[2:]), own_folds, n_folds, random)
            for parameters, own in zip(out, models, strict=True):
                parameters[level, landmark] = own

    return out, [partial(learn, task) for task in range(n_levels * k)]


def _hold_out(
    examples: Examples,
    folds: np.ndarray,
    appearance: type[Appearance],
    parameters: list[np.ndarray],
    shapes: list[ShapeModel],
    poses: Alignment,
    seed: int,
    n_jobs: int | None,
) -> HeldOut:
    """Score each probe with the models that did not learn from it."""
    n, n_levels, k, side, _ = examples.probes.shape
    precisions = [np.linalg.inv(shape.with_pose(1)) for shape in shapes[:-1]]

    def score(slot: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        probes, own = examples.probes[slot], parameters[folds[slot]].reshape(n_levels * k, -1)
        # Decoys are the object's own patches, shuffled and turned: the same texture, the wrong pattern.
        others = np.rot90(probes[:, np.random.default_rng([seed, 3, slot]).integers(k, size=k)], 1 + slot % 3, (2, 3))
        maps, decoys = (
            appearance.respond(np.ascontiguousarray(patches).reshape(-1, side, side), own)
            .reshape(n_levels, k, WINDOW, WINDOW)
            .swapaxes(0, 1)
            for patches in (probes, others)
        )
        precision, each = precisions[folds[slot]], np.arange(k)
        pull = precision @ (shapes[folds[slot]].mean_ - poses.aligned[examples.chosen[slot]]).ravel()
        return (
            maps,
            decoys,
            np.linalg.solve(precision.reshape(k, 2, k, 2)[each, :, each], pull.reshape(k, 2, 1))[..., 0],
        )

    maps, decoys, hints = map(np.array, zip(*parallel_map(score, range(n), n_jobs), strict=True))
    return HeldOut(maps, decoys, examples.shifts, hints, examples.labelled[:n])
