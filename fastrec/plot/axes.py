"""Marks and charts on matplotlib's axes."""

from collections.abc import Iterable
from itertools import cycle

from fastrec.core.images import ImageLike
from fastrec.plot.charts import CURVE_COLOURS, Chart
from fastrec.plot.marks import INK, Dots, Line, Mark, Tag
from fastrec.plot.raster import for_display

try:
    from matplotlib import patheffects, pyplot
    from matplotlib.axes import Axes
except ImportError as error:
    raise ImportError(
        "this plot needs matplotlib: pip install 'fastrec-vision[plot]' (fastrec.plot.draw works without it)"
    ) from error

LINE_WIDTH = 1.6
HEADROOM = 1.02  # so that a curve along a limit is not hidden by the frame
MAX_LEVEL_NAMES = 40  # characters in all; longer names under bars stand upright


def or_new(ax: Axes | None) -> Axes:
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def show_image(image: ImageLike | None, ax: Axes | None) -> Axes:
    """Axes whose coordinates are the image's points. With no image, what they show already is kept."""
    ax = or_new(ax)
    if image is not None:
        ax.imshow(for_display(image), cmap="gray", vmin=0, vmax=255)
        ax.set_axis_off()
        ax.autoscale(False)
    elif not ax.yaxis_inverted():
        ax.invert_yaxis()
        ax.set_aspect("equal")
    return ax


def show_marks(marks: Iterable[Mark], ax: Axes) -> Axes:
    for mark in marks:
        match mark:
            case Line(points, colour, weight):
                edge = patheffects.withStroke(linewidth=LINE_WIDTH * weight + 0.8, foreground=INK)
                ax.plot(*points.T, color=colour, linewidth=LINE_WIDTH * weight, path_effects=[edge])
            case Dots(points, colour):
                ax.scatter(points[:, 0], points[:, 1], s=12, color=colour, edgecolors=INK, linewidths=0.5, zorder=3)
            case Tag(point, text, colour):
                ground = {"facecolor": colour, "edgecolor": "none", "pad": 1.2}
                ax.text(point[0], point[1], text, color=INK, size=8, va="bottom", bbox=ground, parse_math=False)
    return ax


def show_chart(chart: Chart, ax: Axes | None) -> Axes:
    """Labels are the user's text, so dollar signs in them are not formulas."""
    ax = or_new(ax)
    if chart.bars is None:
        pairs = zip(chart.curves, cycle(CURVE_COLOURS))
        lines = [ax.plot(curve.x, curve.y, color=colour)[0] for curve, colour in pairs]
        ax.set_xlim(0, HEADROOM * chart.x_limit if chart.x_limit else None)
        if any(names := [curve.name for curve in chart.curves]):
            for text in ax.legend(lines, names).get_texts():
                text.set_parse_math(False)
    else:
        ax.bar(chart.curves[0].x, chart.curves[0].y, color=CURVE_COLOURS[1])
        upright = sum(map(len, chart.bars)) > MAX_LEVEL_NAMES
        ax.set_xticks(chart.curves[0].x, chart.bars, rotation=90 * upright, parse_math=False)
    ax.set_ylim(0, HEADROOM * chart.y_limit if chart.y_limit else None)
    ax.set(title=chart.title, xlabel=chart.x_label, ylabel=chart.y_label, axisbelow=True)
    ax.grid(alpha=0.3)
    return ax
