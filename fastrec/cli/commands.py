"""The commands' arguments and help. Each imports its work only when it runs, so that --help is quick."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import fastrec
from fastrec.cli.terminal import complain, show

app = typer.Typer(
    add_completion=False,
    rich_markup_mode="markdown",
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

DEFAULT_ENCODING = "utf-8-sig"
DEFAULT_THUMBNAILS = 200
READING = "Reading annotations"


def _not_zero(jobs: int) -> int:
    if jobs == 0:
        raise typer.BadParameter("it must be a number of threads, or -1 for one for each core")
    return jobs


Model = Annotated[Path, Argument(help="A model that `fastrec train` wrote.", metavar="MODEL")]
Labelled = Annotated[
    Path,
    Argument(
        help="A file or folder: COCO, VOC, YOLO, CVAT, LabelMe, dlib XML, TPS, PTS, ASF, StereoMorph or CSV.",
        metavar="ANNOTATIONS",
    ),
]
Images = Annotated[
    Path | None,
    Option(help="The images' folder, if they are not near the annotations.", metavar="DIR", rich_help_panel=READING),
]
Format = Annotated[
    str | None, Option(help="The format, if the file does not show it.", metavar="NAME", rich_help_panel=READING)
]
YUp = Annotated[
    bool | None,
    Option("--y-up/--y-down", help="Whether y counts from the image's bottom or top.", rich_help_panel=READING),
]
Encoding = Annotated[
    str,
    Option(help="Such as cp1252, if not UTF-8.", metavar="NAME", show_default=False, rich_help_panel=READING),
]
Report = Annotated[Path | None, Option(help="Write an HTML page of curves and thumbnails.", metavar="FILE")]
Thumbnails = Annotated[int, Option(min=0, help="The most images that the report shows.", metavar="N")]
MinScore = Annotated[float, Option(min=0, max=1, help="The least score of a reported box.", metavar="P")]
Jobs = Annotated[int, Option("--jobs", "-j", callback=_not_zero, help="Threads; -1 is one for each core.", metavar="N")]
Scheduler = Annotated[str | None, Option(help="Run on the Dask cluster at this address.", metavar="ADDRESS")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace outputs that exist.")]
Json = Annotated[bool, Option("--json", help="Print the summary as JSON.")]


class Kind(StrEnum):
    detector = "detector"
    landmarks = "landmarks"
    recognizer = "recognizer"


def _show_version(asked: bool) -> None:
    if asked:
        fastrec.show_config()
        raise typer.Exit


@app.callback()
def fastrec_command(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version and the kernels.")
    ] = False,
) -> None:
    """Learn a new kind of object from a few dozen labelled pictures, then find it in others.

    Start with `fastrec demo`. `fastrec COMMAND --help` explains each command.
    """


@app.command()
def train(
    kind: Annotated[Kind, Argument(help="A detector finds boxes; landmarks are points; a recognizer does both.")],
    annotations: Labelled,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.", metavar="MODEL")],
    rotation: Annotated[
        float | None,
        Option(min=0, max=180, help="Objects may be turned this far; 180 is any heading.", metavar="DEGREES"),
    ] = None,
    mirror: Annotated[bool | None, Option("--mirror/--no-mirror", help="Whether objects may appear flipped.")] = None,
    min_size: Annotated[float | None, Option(help="The smallest object to find.", metavar="PIXELS")] = None,
    max_size: Annotated[float | None, Option(help="The largest object to find.", metavar="PIXELS")] = None,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same model.", metavar="N")] = 0,
    jobs: Jobs = -1,
    overwrite: Overwrite = False,
    json: Json = False,
    images: Images = None,
    format: Format = None,
    y_up: YUp = None,
    encoding: Encoding = DEFAULT_ENCODING,
) -> None:
    """Learn a model from labelled images.

    It ends with the cross-validated accuracy and the images that look mislabelled.

    Example: `fastrec train landmarks wings.tps -o wings.fastrec`
    """
    from fastrec.cli.inputs import Reading
    from fastrec.cli.train import train

    reading = Reading(images, format, y_up, encoding)
    settings = {"rotation": rotation, "mirror": mirror, "min_size": min_size, "max_size": max_size}
    show(train(kind, annotations, reading, output, overwrite, random_state=seed, n_jobs=jobs, **settings), json)


@app.command()
def predict(
    model: Model,
    inputs: Annotated[
        list[Path],
        Argument(help="Images, folders (with those below), or annotation files that list images.", metavar="IMAGES"),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The results: .csv, .json (COCO) or .tps.", metavar="FILE")],
    draw: Annotated[Path | None, Option(help="Draw each image's results into this folder.", metavar="DIR")] = None,
    report: Report = None,
    thumbnails: Thumbnails = DEFAULT_THUMBNAILS,
    min_score: MinScore = 0.5,
    resume: Annotated[bool, Option("--resume", help="Finish a job that was stopped, or that skipped images.")] = False,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    json: Json = False,
    images: Images = None,
    format: Format = None,
    y_up: YUp = None,
    encoding: Encoding = DEFAULT_ENCODING,
) -> None:
    """Apply a model to new images.

    An image that cannot be read is reported and skipped, and the exit status is then 1.

    Example: `fastrec predict wings.fastrec photos/ -o results.tps --report review.html`
    """
    from fastrec.cli.inputs import Reading
    from fastrec.cli.predict import Job, predict

    job, reading = Job(model, output, draw, report, min_score), Reading(images, format, y_up, encoding)
    facts = predict(
        job,
        inputs,
        reading,
        thumbnails=thumbnails,
        resume=resume,
        overwrite=overwrite,
        n_jobs=jobs,
        scheduler=scheduler,
    )
    n_skipped = len(facts["skipped"])
    show(facts if json else {**facts, "skipped": n_skipped or None}, json)
    if n_skipped:
        advice = "--resume tries them again" if facts["images"] else "nothing was written"
        complain("error", f"{n_skipped} of {n_skipped + facts['images']} images were skipped; {advice}")
        raise typer.Exit(1)


@app.command()
def evaluate(
    model: Model,
    annotations: Labelled,
    report: Report = None,
    thumbnails: Thumbnails = DEFAULT_THUMBNAILS,
    min_score: MinScore = 0.5,
    iou: Annotated[float, Option(min=0.01, max=1, help="The overlap at which a box is right.", metavar="SHARE")] = 0.5,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    json: Json = False,
    images: Images = None,
    format: Format = None,
    y_up: YUp = None,
    encoding: Encoding = DEFAULT_ENCODING,
) -> None:
    """Score a model on labelled images.

    Use images that it was not trained on; those that it has seen flatter it.

    Example: `fastrec evaluate cells.fastrec test.json --report report.html`
    """
    from fastrec.cli.evaluate import evaluate
    from fastrec.cli.inputs import Reading

    facts = evaluate(
        model, annotations, Reading(images, format, y_up, encoding), report, thumbnails=thumbnails,
        min_score=min_score, iou=iou, overwrite=overwrite, n_jobs=jobs, scheduler=scheduler,
    )  # fmt: skip
    show(facts, json)


@app.command()
def convert(
    annotations: Labelled,
    output: Annotated[
        Path, Argument(help="A .json (COCO), .csv, .tps, .xml (dlib) or .pts file, or a folder.", metavar="OUTPUT")
    ],
    format: Annotated[
        str | None,
        Option("--format", "--to", help="The format to write: voc, yolo, pts, long-csv, deeplabcut...", metavar="NAME"),
    ] = None,
    write_y_up: Annotated[bool, Option("--write-y-up", help="Write a CSV whose y counts from the bottom.")] = False,
    overwrite: Overwrite = False,
    json: Json = False,
    images: Images = None,
    source_format: Annotated[
        str | None, Option("--from", help="The format to read.", metavar="NAME", rich_help_panel=READING)
    ] = None,
    y_up: YUp = None,
    encoding: Encoding = DEFAULT_ENCODING,
) -> None:
    """Write annotations in another format.

    Examples: `fastrec convert wings.tps wings.csv`, `fastrec convert coco.json labels/ --format yolo`
    """
    from fastrec.cli.files import convert
    from fastrec.cli.inputs import Reading

    reading = Reading(images, source_format, y_up, encoding)
    show(convert(annotations, reading, output, format, write_y_up, overwrite), json)


@app.command()
def info(
    path: Annotated[Path, Argument(help="A model, or an annotation file or folder.", metavar="MODEL_OR_ANNOTATIONS")],
    json: Json = False,
    images: Images = None,
    format: Format = None,
    y_up: YUp = None,
    encoding: Encoding = DEFAULT_ENCODING,
) -> None:
    """Say what a model or an annotation file holds."""
    from fastrec.cli.files import info
    from fastrec.cli.inputs import Reading

    show(info(path, Reading(images, format, y_up, encoding)), json)


@app.command()
def demo(
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The picture: fastrec-demo.png, or the next free name.", metavar="FILE"),
    ] = None,
    seed: Annotated[int, Option(min=0, help="Another seed gives other scenes.", metavar="N")] = 0,
    jobs: Jobs = -1,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Train on synthetic scenes, test on new ones and draw the results. It needs no download."""
    from fastrec.cli.demo import demo

    show(demo(output, seed, jobs, overwrite), json)
