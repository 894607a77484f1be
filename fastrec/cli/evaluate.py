"""`fastrec evaluate`."""

import time
import warnings
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fastrec.cli import scoring
from fastrec.cli.batch import run_batch
from fastrec.cli.inputs import Reading, short_names, usable_part
from fastrec.cli.models import apply, classes_of, kind_of, landmark_names_of, load_image_model
from fastrec.cli.outputs import check_distinct, check_output
from fastrec.cli.report import Card, gallery_note, write_report
from fastrec.cli.results import above, certainty, matches_of, pack, unpack
from fastrec.cli.review import describe
from fastrec.cli.terminal import Facts, Seconds, progress_bar
from fastrec.core.detections import Detections
from fastrec.core.images import as_pixels
from fastrec.core.match import Match
from fastrec.io import Annotations, Record
from fastrec.plot.charts import Chart, error_chart, landmark_error_chart, precision_recall_chart, threshold_chart
from fastrec.plot.marks import Mark, plain_box_marks, result_marks, true_point_marks


@dataclass
class Case:
    """One image's truth beside the model's answer."""

    record: Record
    results: list[Any]
    """The image's Detections, or a Match for each of its objects."""
    truth: Detections | None = None
    shapes: np.ndarray = field(default_factory=lambda: np.empty((0, 0, 2)))
    """(n, k, 2) true landmarks of the objects that have a match."""
    matches: list[Match] = field(default_factory=list)
    missed: int = 0
    false: int = 0

    @property
    def landmark_error(self) -> float:
        errors = scoring.measure([self.shapes], [self.matches])
        return 0.0 if errors is None else errors.mean


def evaluate(
    model_path: Path,
    annotations: Path,
    reading: Reading,
    report: Path | None,
    *,
    thumbnails: int,
    min_score: float,
    iou: float,
    overwrite: bool,
    n_jobs: int,
    scheduler: str | None,
) -> Facts:
    started = time.perf_counter()
    check_distinct(model=model_path, annotations=annotations, report=report)
    if report:
        check_output(report, overwrite)
    model = load_image_model(model_path)
    data = usable_part(reading.read_with_images(annotations), kind_of(model), annotations)
    order = _landmark_order(model, data, annotations)
    classes = [] if kind_of(model) == "landmarks" else _align_classes(model, data, annotations)

    records = [record._replace(image=record.image.absolute()) for record in data.records()]
    cases = []
    work = partial(_answer, min_score=min(min_score, scoring.LOWEST_SCORE))
    with progress_bar() as progress, run_batch(work, model, records, n_jobs, scheduler) as answers:
        for record, answer in zip(records, answers, strict=True):
            cases.append(Case(record, [unpack(packed) for packed in answer]))
            progress(f"{len(cases):,} of {len(records):,} images", len(cases) / len(records))

    facts: Facts = {"model": model_path, "images": len(cases), "objects": sum(r.n_objects for r in records)}
    charts: list[Chart] = []
    if classes:
        facts |= _score_boxes(cases, charts, model, classes, order, min_score, iou)
    else:
        for case in cases:
            case.shapes, case.matches = _labelled_shapes(case.record)[0][:, order], case.results
    if order is not None:
        shapes = [case.shapes for case in cases]
        facts |= scoring.landmark_facts(shapes, [case.matches for case in cases])
        if errors := scoring.measure(shapes, [case.matches for case in cases]):
            charts += [error_chart(errors), landmark_error_chart(errors, landmark_names_of(model))]
    if report:
        check_output(report, overwrite)
        _write_report(report, facts | {"model": model_path.name}, charts, cases, classes, min_score, thumbnails)
    return facts | {"report": report, "time": Seconds(time.perf_counter() - started)}


def _landmark_order(model: Any, data: Annotations, path: Path) -> list[int] | None:
    """The file's column for each of the model's landmarks, or None unless both have landmarks."""
    names, theirs = landmark_names_of(model), data.landmark_names
    if not names or not theirs:
        return None
    if len(names) != len(theirs):
        raise ValueError(f"the model places {len(names)} landmarks, but {path} has {len(theirs)}")
    return [theirs.index(name) for name in names] if set(names) == set(theirs) else list(range(len(names)))


def _align_classes(model: Any, data: Annotations, path: Path) -> list[str]:
    """What the file calls each of the model's classes. If either has no labels, all objects become one class."""
    if not data.boxes or not any(map(len, data.boxes)):
        raise ValueError(f"{path} has no objects, so there is nothing to score")
    if data.labels is None or classes_of(model) == [0]:
        data.labels = [np.full(len(boxes), "object") for boxes in data.boxes]
        return ["object"] * len(classes_of(model))
    theirs = sorted({label for labels in data.labels for label in labels.tolist()})
    ours = list(map(str, classes_of(model)))
    if unknown := [label for label in theirs if label not in ours]:
        problem = f"{path} has classes that the model does not know: {', '.join(unknown)}; it knows {', '.join(ours)}"
        if unknown == theirs:
            raise ValueError(problem)
        warnings.warn(f"{problem}. They count as missed.", stacklevel=2)
    return ours


def _labelled_shapes(record: Record) -> tuple[np.ndarray, list[Any]]:
    """The shapes that have points, and a box that tells the matcher which is meant if the image has several."""
    assert record.landmarks is not None
    rows = np.flatnonzero(np.isfinite(record.landmarks).any(axis=(1, 2)))
    shapes = record.landmarks[rows]
    if record.n_objects == 1:
        return shapes, [None]
    if record.boxes is not None:
        return shapes, list(record.boxes[rows])
    return shapes, list(np.hstack([np.nanmin(shapes, axis=1), np.nanmax(shapes, axis=1) + 1]))


def _answer(model: Any, record: Record, min_score: float) -> list[dict[str, Any]]:
    pixels = as_pixels(record.image)
    if kind_of(model) == "landmarks":
        return [pack(model.match(pixels, box)) for box in _labelled_shapes(record)[1]]
    return [pack(apply(model, pixels, min_score))]


def _score_boxes(
    cases: list[Case],
    charts: list[Chart],
    model: Any,
    classes: list[str],
    order: list[int] | None,
    min_score: float,
    iou: float,
) -> Facts:
    """Fill in each case's mistakes and the landmarks of the objects that were found, and add the chart."""
    name_of = dict(zip(classes_of(model), classes, strict=True))
    truth, found, pairs = [], [], []
    for case in cases:
        record, answer = case.record, case.results[0]
        labels = np.array([name_of.get(label, str(label)) for label in answer.labels.tolist()], str)
        case.results = [Detections(answer.boxes, answer.scores, labels, answer.matches, answer.probabilities)]
        case.truth = Detections(record.boxes, labels=record.labels)
        kept = above(case.results[0], min_score)
        case.missed, case.false = scoring.mistakes(case.truth, kept, iou, record.ignore)
        rows, paired = scoring.pair_up(case.truth, kept, iou)
        if order is not None and record.landmarks is not None:
            case.shapes, case.matches = record.landmarks[rows][:, order], matches_of(paired)
        truth.append(case.truth)
        found.append(case.results[0])
        pairs.append((rows, paired))
    ignore = [case.record.ignore for case in cases]
    charts += [precision_recall_chart(truth, found, iou, ignore), threshold_chart(truth, found, iou, ignore)]
    facts = scoring.box_facts(truth, found, ignore, min_score, iou)
    return facts | {"class_accuracy": scoring.class_accuracy(truth, pairs) if len(set(classes)) > 1 else None}


def _write_report(
    path: Path,
    facts: Facts,
    charts: list[Chart],
    cases: list[Case],
    classes: list[str],
    min_score: float,
    thumbnails: int,
) -> None:
    """If there are too many images to show, half are chosen for their doubt and half for their error."""
    names = list(short_names([case.record.image for case in cases]))
    least_certain = [min(case.results, key=partial(certainty, min_score=min_score)) for case in cases]
    certainties = [certainty(result, min_score) for result in least_certain]
    errors = [(case.missed + case.false, case.landmark_error) for case in cases]
    doubt_rank = np.argsort(np.argsort(certainties, kind="stable"))
    error_rank = np.argsort(sorted(range(len(cases)), key=errors.__getitem__, reverse=True))
    shown = sorted(np.argsort(np.minimum(doubt_rank, error_rank))[:thumbnails], key=doubt_rank.__getitem__)

    def card(index: int) -> Card:
        case = cases[index]
        notes, marks = [describe(least_certain[index], min_score)], list[Mark]()
        if case.truth is not None:
            notes.append(f"{case.missed} missed, {case.false} false")
            marks += plain_box_marks(case.truth.boxes)
        if case.matches:
            notes.append(f"error {case.landmark_error:.2f} px")
            marks += true_point_marks(case.shapes, np.array([match.points for match in case.matches]))
        marks += [mark for result in case.results for mark in result_marks(above(result, min_score), classes)]
        return Card(case.record.image, names[index], " · ".join(notes), marks, int(error_rank[index]))

    note = gallery_note(len(shown), len(cases), any(case.matches for case in cases)) + "White is the truth."
    write_report(path, "Evaluation", facts, charts, map(card, shown), note, with_truth=True)
