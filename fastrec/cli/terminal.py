"""Progress and complaints go to standard error, and a command's facts to standard output."""

import json
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Facts = dict[str, Any]


class Section(Facts):
    """Facts under a heading. The keys of any other dictionary are the user's own words, and are shown as they are."""


class Share(float):
    def __str__(self) -> str:
        return f"{self:.1%}"


class Pixels(float):
    def __str__(self) -> str:
        return f"{self:.2f} px"


class Seconds(float):
    def __str__(self) -> str:
        return f"{self:.1f} s" if self >= 1 else f"{1000 * self:.0f} ms"


def show(facts: Facts, as_json: bool) -> None:
    if as_json:
        print(json.dumps(_without_nan(facts), indent=2, default=str))
        return
    rows = list(table(facts))
    width = max(len(name) for name, _ in rows if len(name) < 40)
    for name, text in rows:
        print(printable(f"{name:<{width}}  {text}".rstrip()))


def table(facts: Facts) -> Iterator[tuple[str, str]]:
    """Rows of name and text. A dictionary's entries are indented below it."""
    for key, value in facts.items():
        name = key.replace("_", " ")
        if isinstance(value, dict) and value:
            yield name, ""
            entries = table(value) if isinstance(value, Section) else value.items()
            yield from ((f"  {inner}", _text(entry)) for inner, entry in entries)
        elif value is not None:
            yield name, _text(value)


def complain(kind: str, problem: object) -> None:
    print(printable(f"{kind}: {explain(problem)}"), file=sys.stderr)


def explain(problem: object) -> str:
    """The cause of an error, in one line."""
    if isinstance(problem, OSError) and problem.filename and problem.strerror:
        return f"{problem.filename}: {problem.strerror}"
    text = " ".join(line.strip() for line in str(problem).splitlines())
    if isinstance(problem, Exception) and not isinstance(problem, OSError | ValueError | ImportError | Warning):
        return f"{type(problem).__name__}: {text}"
    return text


def printable(text: str) -> str:
    """The text with its control characters spelt out, so that a file's name cannot drive the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """A function of the stage and the fraction done, which moves a bar if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda stage, fraction: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True, soft_wrap=True), transient=True, redirect_stdout=False, refresh_per_second=5
    ) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda stage, fraction: bar.update(task, description=stage, completed=fraction)


def _text(value: Any) -> str:
    if isinstance(value, list | dict):
        names = list(map(str, value))
        if len(names) > 3 and any(names == [str(first + i) for i in range(len(names))] for first in (0, 1)):
            return f"{names[0]} to {names[-1]}"
        return ", ".join(names) or "none"
    return "not measured" if isinstance(value, float) and math.isnan(value) else str(value)


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(entry) for key, entry in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
