"""A chart as inline SVG, for a page that loads nothing."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import cycle

import numpy as np

from fastrec.plot.charts import CURVE_COLOURS, Chart, Curve

WIDTH, HEIGHT = 440, 300
LEFT, RIGHT, TOP, BOTTOM = 58, 424, 12, 254
MAX_TICKS = 6
# About the width of a character, to tell how many names fit under the bars.
CHARACTER_WIDTH = 7.5
MAX_NAME_LENGTH = 12


def chart_figure(chart: Chart) -> str:
    """An HTML <figure> with the chart's title, the chart and its legend."""
    y_ticks = _ticks(chart.y_limit or max((curve.y.max(initial=0) for curve in chart.curves), default=0))
    parts = []
    for tick in y_ticks:
        y = BOTTOM - tick / y_ticks[-1] * (BOTTOM - TOP)
        parts.append(f'<path d="M{LEFT} {y:.1f}H{RIGHT}" stroke="#dde1e6"/>')
        parts.append(_text(LEFT - 6, y + 4, f"{tick:g}", 'text-anchor="end"'))
    parts += _curves(chart, y_ticks[-1]) if chart.bars is None else _bars(chart.curves[0].y, chart.bars, y_ticks[-1])
    parts.append(_text((LEFT + RIGHT) / 2, HEIGHT - 8, chart.x_label))
    parts.append(_text(-(TOP + BOTTOM) / 2, 13, chart.y_label, 'transform="rotate(-90)"'))
    legend = "".join(
        f'<span><b style="color:{colour}">&#9632;</b> {escape(curve.name)}</span> '
        for curve, colour in zip(chart.curves, cycle(CURVE_COLOURS))
        if curve.name
    )
    return (
        f"<figure><figcaption>{escape(chart.title)}</figcaption>"
        f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{escape(chart.title)}" font-size="12" '
        f'text-anchor="middle" fill="currentColor">{"".join(parts)}</svg><p>{legend}</p></figure>'
    )


def _ticks(limit: float) -> np.ndarray:
    """Round numbers from 0 to `limit` or just past it."""
    limit = limit or 1.0
    steps = 10 ** np.floor(np.log10(limit / MAX_TICKS)) * np.array([1, 2, 5, 10])
    step = steps[np.argmax(steps * MAX_TICKS >= limit)]
    return step * np.arange(np.ceil(limit / step - 1e-9) + 1)


def _curves(chart: Chart, y_limit: float) -> Iterator[str]:
    x_ticks = _ticks(chart.x_limit or max((curve.x.max(initial=0) for curve in chart.curves), default=0))
    for tick in x_ticks:
        yield _text(LEFT + tick / x_ticks[-1] * (RIGHT - LEFT), BOTTOM + 17, f"{tick:g}")
    for curve, colour in zip(chart.curves, cycle(CURVE_COLOURS)):
        points = _points(curve, x_ticks[-1], y_limit)
        yield f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2" stroke-linejoin="round"/>'


def _points(curve: Curve, x_limit: float, y_limit: float) -> str:
    """The curve's corners, without those that repeat the last one on the screen."""
    inside = curve.x <= x_limit
    x, y = LEFT + curve.x[inside] / x_limit * (RIGHT - LEFT), BOTTOM - curve.y[inside] / y_limit * (BOTTOM - TOP)
    corners = np.round(2 * np.column_stack([x, y])) / 2
    moved = np.diff(corners, axis=0, prepend=np.nan).any(axis=1)
    return " ".join(f"{x:g},{y:g}" for x, y in corners[moved])


def _bars(values: np.ndarray, names: Sequence[str], y_limit: float) -> Iterator[str]:
    pitch = (RIGHT - LEFT) / len(values)
    longest = min(max(map(len, names)), MAX_NAME_LENGTH)
    every = int(np.ceil((longest + 1) * CHARACTER_WIDTH / pitch))
    for i, (value, name) in enumerate(zip(values, names, strict=True)):
        height = value / y_limit * (BOTTOM - TOP)
        yield (
            f'<rect x="{LEFT + (i + 0.15) * pitch:.1f}" y="{BOTTOM - height:.1f}" width="{0.7 * pitch:.1f}" '
            f'height="{height:.1f}" fill="{CURVE_COLOURS[1]}"><title>{escape(name)}: {value:.3g}</title></rect>'
        )
        if i % every == 0:
            yield _text(LEFT + (i + 0.5) * pitch, BOTTOM + 17, name[:MAX_NAME_LENGTH])


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(text)}</text>'
