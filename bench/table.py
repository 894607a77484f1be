"""The benchmark's results, and the one table that shows them."""

from dataclasses import dataclass, field


@dataclass
class Row:
    """fastrec's cost for one piece of work, beside others' costs or an allowance. The ratio is to the least of them."""

    kernel: str
    work: str
    ours: float
    others: dict[str, float]
    floor: float
    target: float | None = None
    unit: str = "s"
    against_peers: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def rival(self) -> str:
        return min(self.others, key=self.others.__getitem__)

    @property
    def ratio(self) -> float:
        return self.others[self.rival] / self.ours

    def cells(self) -> list[str]:
        start = [self.kernel, self.work, _amount(self.ours, self.unit)]
        if not self.others:
            return [*start, "skipped: no peer is installed", "", "", "", ""]
        others = ", ".join(f"{name} {_amount(self.others[name], self.unit)}" for name in self._by_cost())
        verdict = "BELOW FLOOR" if self.ratio < self.floor else ""
        if self.target and not verdict:
            verdict = "met" if self.ratio >= self.target else "missed"
        target = f"{self.target:g}×" if self.target else ""
        return [*start, others, f"{self.ratio:.1f}×", f"{self.floor:g}×", target, verdict]

    def _by_cost(self) -> list[str]:
        return sorted(self.others, key=self.others.__getitem__)


def markdown(rows: list[Row]) -> str:
    """The table, aligned so that it also reads in a terminal, and then each distinct note."""
    lines = [["Kernel", "Work", "fastrec", "Against", "Ratio", "Floor", "Target", ""], *(row.cells() for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    table = ["| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines]
    notes = dict.fromkeys(f"- {row.kernel}, {note}" for row in rows for note in row.notes)
    return "\n".join([*table, "", *notes]).rstrip()


def _amount(value: float, unit: str) -> str:
    if unit == "B":
        return f"{value / 1e6:.0f} MB"
    scale, name = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
    return f"{float(f'{value * scale:.3g}'):g} {name}"
