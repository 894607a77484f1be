"""The HTML report: one file with no script, which loads nothing. All that comes from the user is escaped."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from fastrec.cli.drawings import as_jpeg
from fastrec.cli.terminal import Facts, explain, printable, table
from fastrec.core.atomic import atomic_write
from fastrec.core.images import as_pixels
from fastrec.plot.charts import Chart
from fastrec.plot.marks import Mark
from fastrec.plot.raster import render
from fastrec.plot.svg import chart_figure

THUMBNAIL_SIDE = 560
THUMBNAIL_QUALITY = 75

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2127; background: #f4f5f7; max-width: 1400px;
       margin: 0 auto; padding: 8px 24px 40px; overflow-wrap: anywhere }
h1 { font-size: 24px } h2 { font-size: 18px; margin: 28px 0 8px }
th { text-align: left; font-weight: normal; color: #545d68; padding-right: 24px; white-space: pre-wrap;
     vertical-align: top; min-width: 10em }
section { display: grid; gap: 14px; margin-top: 12px;
          grid-template-columns: repeat(auto-fill, minmax(min(100%, 380px), 1fr)) }
figure { margin: 0; padding: 10px; background: white; border: 1px solid #dde1e6; border-radius: 6px }
figure p { margin: 2px 0 0; color: #545d68; font-size: 13px } figure span { display: inline-block; margin-right: 10px }
figcaption { font-weight: 600; margin-bottom: 6px }
img { display: block; width: 100%; max-height: 440px; object-fit: contain; margin-bottom: 6px }
#by-error:checked ~ section figure { order: var(--error-rank) }
"""
LANDMARK_KEY = "Green landmarks are probably visible, red ones hidden; each lies in its ellipse with probability 0.9."


@dataclass(frozen=True)
class Card:
    """One thumbnail."""

    image: Any
    name: str
    note: str
    marks: Sequence[Mark]
    error_rank: int = 0


def gallery_note(n_shown: int, n_images: int, has_landmarks: bool) -> str:
    cut = f"{n_shown:,} of the {n_images:,} images are shown; --thumbnails sets the number. "
    return cut * (n_shown < n_images) + f"{LANDMARK_KEY} " * has_landmarks


def write_report(
    path: Path, title: str, facts: Facts, charts: Iterable[Chart], cards: Iterable[Card], note: str, with_truth: bool
) -> None:
    """The facts, the curves, then the thumbnails, which are made and written one at a time."""
    with atomic_write(path) as file:
        for part in _page(title, facts, charts, cards, note, with_truth):
            file.write(part.encode(errors="backslashreplace"))


def _page(
    title: str, facts: Facts, charts: Iterable[Chart], cards: Iterable[Card], note: str, with_truth: bool
) -> Iterator[str]:
    yield (
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">\n'
        f'<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">\n'
        f"<title>{_text(title)}</title><style>{STYLE}</style></head>\n<body><h1>{_text(title)}</h1>\n<table>"
    )
    for name, text in table(facts):
        yield f"<tr><th>{_text(name)}</th><td>{_text(text)}</td></tr>\n"
    yield f"</table>\n<h2>Curves</h2><section>{''.join(map(chart_figure, charts))}</section>\n"
    yield f"<h2>Images, least certain first</h2><p>{_text(note)}</p>\n"
    if with_truth:
        yield '<input type="checkbox" id="by-error"> <label for="by-error">Largest error first</label>\n'
    yield '<section id="images">\n'
    for card in cards:
        yield (
            f'<figure style="--error-rank:{card.error_rank}">{_thumbnail(card)}'
            f"<figcaption>{_text(card.name)}</figcaption><p>{_text(card.note)}</p></figure>\n"
        )
    yield "</section></body></html>\n"


def _thumbnail(card: Card) -> str:
    try:
        pixels = as_pixels(card.image)
    except (OSError, ValueError) as error:  # it was read once, but that may have been on another computer
        return f"<p>{_text(explain(error))}</p>"
    height, width = pixels.shape[:2]
    picture = render(pixels, card.marks, max(1, round(THUMBNAIL_SIDE * width / max(height, width))))
    content = b64encode(as_jpeg(picture, THUMBNAIL_QUALITY)).decode()
    return f'<img alt="{_text(card.name)}" src="data:image/jpeg;base64,{content}">'


def _text(text: str) -> str:
    return escape(printable(text))
