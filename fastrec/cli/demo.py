"""`fastrec demo`: the whole chain on synthetic scenes. It trains one recognizer, and tests its parts in turn."""

import itertools
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import fastrec
from fastrec.cli import scoring
from fastrec.cli.outputs import check_output
from fastrec.cli.poster import poster
from fastrec.cli.results import matches_of
from fastrec.cli.terminal import Facts, Seconds, Section, Share, progress_bar
from fastrec.core.atomic import atomic_write
from fastrec.core.detections import Detections
from fastrec.datasets import Scenes, make_scenes

N_TRAINING, N_TEST = 30, 20
MIN_SCORE, IOU = 0.5, 0.5


def demo(output: Path | None, seed: int, n_jobs: int, overwrite: bool) -> Facts:
    output = output or _default_output(overwrite)
    check_output(output, overwrite)
    if output.suffix.lower() != ".png":
        raise ValueError(f"the picture is a PNG, so its name must end in .png, unlike {output}")
    with progress_bar() as progress:
        progress("drawing scenes", 0)
        scenes = make_scenes(N_TRAINING + N_TEST, random_state=seed)
        training, test = scenes[:N_TRAINING], scenes[N_TRAINING:]
        model = fastrec.ObjectRecognizer(
            fastrec.HoughForestDetector(seed, n_jobs), fastrec.LandmarkMatcher(seed, n_jobs)
        )
        started = time.perf_counter()
        model.fit(training.images, training.boxes, training.labels, training.landmarks, progress=progress)
        seconds = time.perf_counter() - started
        progress("testing", 1)
        facts = {
            "data": "synthetic: drawn butterflies on two photographs. Real data is harder.",
            "training": Section(scenes=N_TRAINING, objects=sum(map(len, training.boxes)), time=Seconds(seconds)),
            "testing": Section(new_scenes=N_TEST, objects=sum(map(len, test.boxes))),
            "boxes": _test_detector(model.detector_, test),
            "landmarks": _test_matcher(model.matcher_, test),
            "recognizer": _test_recognizer(model, test),
            "picture": output,
        }
        picture = poster(model, test, f"Learnt from {N_TRAINING} synthetic scenes, and shown here on new ones.")
    check_output(output, overwrite)
    with atomic_write(output) as file:
        picture.save(file, "PNG")
    return facts


def _default_output(overwrite: bool) -> Path:
    names = (f"fastrec-demo{f'-{number}' if number > 1 else ''}.png" for number in itertools.count(1))
    return Path(next(name for name in names if overwrite or not os.path.lexists(name)))


def _timed(function: Callable[..., Any], *columns: Sequence[Any]) -> tuple[list[Any], Seconds]:
    """The function's answer for each row, and the mean time of one."""
    started = time.perf_counter()
    answers = list(map(function, *columns))
    return answers, Seconds((time.perf_counter() - started) / len(answers))


def _test_detector(detector: Any, test: Scenes) -> Section:
    """Finding the objects, whatever their class."""
    found, seconds = _timed(lambda image: detector.detect(image, scoring.LOWEST_SCORE), test.images)
    truth, found = list(map(Detections, test.boxes)), [Detections(entry.boxes, entry.scores) for entry in found]
    facts = scoring.box_facts(truth, found, [None] * len(test), MIN_SCORE, IOU)
    return Section({name: facts[name] for name in ("average_precision", "precision", "recall")}, time_a_scene=seconds)


def _test_matcher(matcher: Any, test: Scenes) -> Section:
    """Placing the landmarks, given each object's true box."""
    images = [image for image, boxes in zip(test.images, test.boxes, strict=True) for _ in boxes]
    matches, seconds = _timed(matcher.match, images, list(np.concatenate(test.boxes)))
    shapes, visible = np.concatenate(test.landmarks), np.concatenate(test.visible)[:, :, None]
    clear, hidden, every = (
        scoring.landmark_facts([np.where(chosen, shapes, np.nan)], [matches]) for chosen in (visible, ~visible, True)
    )
    return Section(
        error_where_visible=clear["mean_error"],
        error_where_hidden=hidden["mean_error"],
        within_their_ellipse=every["within_their_ellipse"],
        time_an_object=seconds,
    )


def _test_recognizer(recognizer: Any, test: Scenes) -> Section:
    """All three steps, from the bare image."""
    found, seconds = _timed(recognizer.recognize, test.images)
    truth = [Detections(boxes, labels=labels) for boxes, labels in zip(test.boxes, test.labels, strict=True)]
    pairs = [scoring.pair_up(real, answer, IOU) for real, answer in zip(truth, found, strict=True)]
    shapes = [points[rows] for points, (rows, _) in zip(test.landmarks, pairs, strict=True)]
    return Section(
        objects_found=Share(sum(map(len, shapes)) / sum(map(len, truth))),
        class_accuracy=scoring.class_accuracy(truth, pairs),
        landmark_error=scoring.landmark_facts(shapes, [matches_of(paired) for _, paired in pairs])["mean_error"],
        time_a_scene=seconds,
    )
