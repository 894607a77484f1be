"""The report of `fastrec predict`: which results to check by eye."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fastrec.cli.inputs import short_names
from fastrec.cli.models import classes_of, landmark_names_of
from fastrec.cli.report import Card, gallery_note, write_report
from fastrec.cli.results import above, certainty, matches_of, placed_in
from fastrec.cli.terminal import Facts
from fastrec.core.detections import Detections
from fastrec.core.match import Match
from fastrec.plot.charts import Chart, Curve, cumulative_chart, landmark_chart
from fastrec.plot.marks import plain_box_marks, result_marks

Result = Detections | Match

# Objects that score this much, but too little to be reported, count as doubts and are shown in grey.
NEAR_MISS_SCORE = 0.25
NEAR_MISS_COLOUR = "#9aa3ad"


def write_review(
    path: Path,
    facts: Facts,
    model: Any,
    images: Sequence[str],
    result_of: Callable[[str], Result],
    min_score: float,
    thumbnails: int,
) -> None:
    """`result_of` reads an image's result from disk, so that a large batch is never all in memory."""
    certainties = np.fromiter((certainty(result_of(image), min_score) for image in images), float)
    names, classes, landmark_names = list(short_names(images)), classes_of(model), landmark_names_of(model)

    def card(index: int) -> Card:
        result = result_of(images[index])
        near = None if isinstance(result, Match) else result.boxes[result.scores < min_score]
        marks = plain_box_marks(near, NEAR_MISS_COLOUR) + result_marks(above(result, min_score), classes)
        return Card(images[index], names[index], describe(result, min_score), marks)

    charts = [
        cumulative_chart(certainties, "Certainty", "certainty", "share of images below it"),
        *_charts(map(result_of, images), classes, landmark_names, min_score),
    ]
    shown = np.argsort(certainties, kind="stable")[:thumbnails]
    note = gallery_note(len(shown), len(images), bool(landmark_names))
    note += "Grey boxes scored too little to be reported." if classes else ""
    write_report(path, "Results to review", facts, charts, map(card, shown), note, with_truth=False)


def describe(result: Result, min_score: float) -> str:
    """The line under a thumbnail."""
    kept = above(result, min_score)
    parts = [f"certainty {certainty(result, min_score):.2f}"]
    if isinstance(kept, Match):
        parts.append(f"score {kept.score:.2f}")
    else:
        counts = Counter(kept.labels.tolist())
        parts.append(", ".join(f"{count} × {label}" for label, count in counts.items()) or "nothing found")
    if matches := matches_of(kept):
        parts.append(f"largest deviation {max(match.std.max() for match in matches):.1f} px")
        if hidden := sum(int((match.visibility[placed_in(match)] < 0.5).sum()) for match in matches):
            parts.append(f"{hidden} hidden")
    return " · ".join(parts)


def _charts(
    results: Iterable[Result], classes: Sequence[Any], landmark_names: Sequence[str], min_score: float
) -> Iterator[Chart]:
    scores = {label: array("f") for label in classes}
    spread, counts = np.zeros((2, len(landmark_names)))
    for result in results:
        if isinstance(result, Detections):
            for label, score in zip(result.labels.tolist(), result.scores, strict=True):
                scores.setdefault(label, array("f")).append(score)  # it may be the label of rejected objects
        for match in matches_of(above(result, min_score)):
            spread += np.hypot(*match.std.T)
            counts += placed_in(match)
    if scores:
        curves = [Curve(np.sort(own)[::-1], np.arange(len(own)) + 1, str(label)) for label, own in scores.items()]
        yield Chart("Objects kept at each least score", "least score", "objects", curves, x_limit=1)
    if counts.any():
        spread /= np.maximum(counts, 1)
        yield landmark_chart(spread, landmark_names, "Uncertainty", "mean standard deviation (pixels)")
