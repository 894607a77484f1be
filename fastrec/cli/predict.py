"""`fastrec predict`: results go to a journal image by image, and from there to the output."""

import hashlib
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from fastrec import io
from fastrec.cli.batch import run_batch
from fastrec.cli.drawings import as_jpeg, plan_drawings, save_drawing
from fastrec.cli.inputs import Reading, Source, list_sources
from fastrec.cli.journal import Journal
from fastrec.cli.models import apply, classes_of, load_image_model
from fastrec.cli.outputs import check_distinct, check_output
from fastrec.cli.results import above, as_record, layout_of, pack, unpack
from fastrec.cli.review import NEAR_MISS_SCORE, write_review
from fastrec.cli.terminal import Facts, Seconds, complain, explain, progress_bar
from fastrec.core.images import as_pixels
from fastrec.plot.raster import draw


@dataclass(frozen=True)
class Job:
    model: Path
    output: Path
    drawings: Path | None
    report: Path | None
    min_score: float

    @property
    def outputs(self) -> list[Path]:
        return [path for path in (self.output, self.report) if path is not None]

    def signature(self) -> dict[str, Any]:
        """What must stay the same when the job is resumed."""
        with open(self.model, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        drawings = self.drawings and os.path.realpath(self.drawings)
        return {"model": digest, "--min-score": self.min_score, "--draw": drawings}


def predict(
    job: Job,
    arguments: Sequence[Path],
    reading: Reading,
    *,
    thumbnails: int,
    resume: bool,
    overwrite: bool,
    n_jobs: int,
    scheduler: str | None,
) -> Facts:
    started = time.perf_counter()
    check_distinct(model=job.model, output=job.output, report=job.report, drawings=job.drawings)
    for argument in arguments:  # a list that became the results would lose the images that were skipped
        check_distinct(input=argument, output=job.output, report=job.report)
    sources = list_sources(arguments, reading, job.drawings)
    journal = Journal(job.output)
    if resume and not overwrite and job.output.is_file() and not journal.path.exists():
        return _already_finished(job, sources)
    resumed = _take_up(journal, job, resume, overwrite)
    for path in job.outputs:
        check_output(path, overwrite or journal.may_replace(path))
    drawings = plan_drawings(job.drawings, sources, overwrite or resumed) if job.drawings else {}
    model = load_image_model(job.model)
    layout = _layout(model, sources)
    io.check_writable(job.output, layout)

    with journal.open(job.signature()):
        journal.allow_replacing(job.outputs)
        pending = list(dict.fromkeys(source.path for source in sources if source.path not in journal))
        try:
            failures = _process(model, pending, job, journal, drawings, n_jobs, scheduler)
            done = [source for source in sources if source.path in journal]
            facts: Facts = {
                "images": len(done),
                "objects": sum(record.n_objects for record in _records(journal, done, layout, job.min_score)),
                "done_before": len(done) + len(failures) - len(pending) if resumed else None,
                "skipped": failures,
            }
            if done:
                _write_outputs(model, job, journal, done, layout, facts, thumbnails)
        except BaseException:
            if len(journal):
                complain("stopped", f"the results so far are in {journal.path}; the same command with --resume goes on")
            raise
    if not failures:
        journal.path.unlink()
    if done:
        facts |= {"output": job.output, "drawings": job.drawings, "report": job.report}
    return facts | {"time": Seconds(time.perf_counter() - started)}


def _take_up(journal: Journal, job: Job, resume: bool, overwrite: bool) -> bool:
    """Read the journal of an unfinished job, if there is one to go on with."""
    if not journal.path.exists():
        return False
    if not resume:
        if not overwrite:
            raise FileExistsError(
                f"{journal.path} holds an unfinished job; pass --resume to finish it, or --overwrite to start again"
            )
        return False
    journal.read()
    if journal.job is None:
        return False
    if changed := [name for name, value in job.signature().items() if journal.job.get(name) != value]:
        raise ValueError(
            f"the job in {journal.path} was started with another {' and '.join(changed)}; "
            "resume it as it was, or pass --overwrite without --resume to start again"
        )
    return True


def _already_finished(job: Job, sources: Sequence[Source]) -> Facts:
    """Resuming a job that has ended is no error, provided that the output really is this job's."""
    listed = set(map(os.path.realpath, io.read_annotations(job.output).images))
    absent = [path for path in (job.report, job.drawings) if path is not None and not path.exists()]
    if absent or listed != {os.path.realpath(source.path) for source in sources}:
        why = f"it did not write {absent[0]}" if absent else "its images are not these"
        raise FileExistsError(f"{job.output} is from a finished job, and {why}; pass --overwrite to start again")
    complain("note", f"{job.output} already lists these images and was left as it is; --overwrite makes it anew")
    return {"images": len(sources), "done_before": len(sources), "skipped": {}, "output": job.output}


def _layout(model: Any, sources: Sequence[Source]) -> io.Layout:
    layout = layout_of(model)
    carried = {name for name in ("id", "scale") if any(getattr(source, name) is not None for source in sources)}
    return replace(layout, fields=layout.fields | carried)


def _process(
    model: Any,
    paths: Sequence[str],
    job: Job,
    journal: Journal,
    drawings: dict[str, str],
    n_jobs: int,
    scheduler: str | None,
) -> dict[str, str]:
    """Put each image's result in the journal, and return the cause for each image that has none."""
    failures = {}
    work = partial(_process_image, job=job)
    with progress_bar() as progress, run_batch(work, model, paths, n_jobs, scheduler) as outcomes:
        for count, (path, outcome) in enumerate(zip(paths, outcomes, strict=True), 1):
            if "failure" in outcome:
                failures[path] = outcome["failure"]
                complain("skipped", failures[path] if path in failures[path] else f"{path}: {failures[path]}")
            else:
                if job.drawings:
                    save_drawing(drawings[path], outcome.pop("drawing"))
                journal[path] = outcome
            progress(f"{count:,} of {len(paths):,} images", count / len(paths))
    return failures


def _process_image(model: Any, path: str, job: Job) -> dict[str, Any]:
    """This runs on a thread or on a cluster's worker, and writes nothing."""
    try:
        pixels = as_pixels(path)
        # A review also wants the objects that were nearly reported.
        result = apply(model, pixels, min(job.min_score, NEAR_MISS_SCORE) if job.report else job.min_score)
        outcome: dict[str, Any] = {"size": pixels.shape[1::-1], "result": pack(result)}
        if job.drawings:
            outcome["drawing"] = as_jpeg(draw(pixels, above(result, job.min_score), classes_of(model)))
    except Exception as error:  # whatever is wrong with one image must not stop the others, nor every --resume
        return {"failure": explain(error)}
    return outcome


def _records(journal: Journal, done: Sequence[Source], layout: io.Layout, min_score: float) -> Iterator[io.Record]:
    for source in done:
        entry = journal[source.path]
        result = above(unpack(entry["result"]), min_score)
        yield as_record(result, Path(source.path), layout, id=source.id, scale=source.scale, size=tuple(entry["size"]))


def _write_outputs(
    model: Any, job: Job, journal: Journal, done: Sequence[Source], layout: io.Layout, facts: Facts, thumbnails: int
) -> None:
    for path in job.outputs:  # a long job gives others the time to make a file of that name
        check_output(path, journal.may_replace(path))
    if job.report:
        paths = list(dict.fromkeys(source.path for source in done))
        # A report gets passed on, so it does not say where on this computer the files are.
        skipped = [os.path.basename(path) for path in facts["skipped"]]
        about = {"model": job.model.name, **facts, "skipped": skipped or None}
        write_review(
            job.report, about, model, paths, lambda path: unpack(journal[path]["result"]), job.min_score, thumbnails
        )
        journal.allow_replacing([job.report])
    io.write_records(_records(journal, done, layout, job.min_score), job.output, layout)
    journal.allow_replacing([job.output])
