"""Put the results of `make bench` in the manual: python -m bench.publish build/bench.json"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

from bench.table import Row, markdown

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
CHART = PAGE.parent / "images" / "performance.png"
START, END = "<!-- results: written by `make bench-docs` -->", "<!-- end of results -->"


def draw_chart(rows: list[Row], path: Path) -> None:
    """One bar for each case that has a target and a peer."""
    shown = [row for row in rows if row.against_peers and row.target and row.others][::-1]
    figure = Figure((9, 1 + 0.34 * len(shown)), layout="constrained")
    axes = figure.subplots()
    names = [f"{row.kernel}: {row.work}" for row in shown]
    axes.barh(names, [row.ratio - 1 for row in shown], left=1, color="#5b9bd5")
    axes.scatter([row.target for row in shown], names, s=160, marker="|", color="black", label="target")
    for place, row in enumerate(shown):
        axes.text(1.08 * max(row.ratio, row.target), place, f"{row.ratio:.1f}× {row.rival}", va="center", size=9)
    axes.set(xscale="log", xlim=(1, 8 * max(row.ratio for row in shown)), xlabel="times as fast as the fastest peer")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=110)


def main(results: str) -> None:
    run = json.loads(Path(results).read_text("utf-8"))
    rows = [Row(**fields) for fields in run["rows"]]
    draw_chart(rows, CHART)
    before, rest = PAGE.read_text("utf-8").split(START)
    chart = f"![Speed against the fastest peer]({CHART.relative_to(PAGE.parent).as_posix()})"
    section = [START, chart, f"Measured by `make bench` on: {run['hardware']}.", markdown(rows), END]
    PAGE.write_text(before + "\n\n".join(section) + rest.split(END)[1], "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
