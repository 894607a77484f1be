"""Measuring one piece of work. A case checks fastrec's answer, and then calls one method of the `bench` fixture."""

import ctypes
import math
import re
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pytest

from bench.table import Row
from fastrec.core.threads import count_threads

Work = Callable[[], object]

SECONDS_PER_TURN = 0.4
# A shared host slows down for seconds at a time, so both sides take turns, and more if the ratio is under its floor.
TURNS, MAX_TURNS = 3, 10
MIN_ROUND_SECONDS = 1e-3  # quicker calls are timed in batches


class Peer(NamedTuple):
    """`prepare` imports the peer, does the set-up that an expert would do once, and returns the call to time."""

    name: str
    prepare: Callable[[], Work]
    differs: str = ""  # how its work differs from fastrec's, if it does


class Bench:
    """Each method adds one row to the table, and fails if the ratio is under `floor`.

    With `--benchmark-disable` everything runs once, and nothing is judged.
    """

    def __init__(self, benchmark, timer: Callable[[], float], rows: list[Row]) -> None:
        self._benchmark, self._timer, self._rows = benchmark, timer, rows

    def against(
        self, kernel: str, work: str, ours: Work, peers: list[Peer], floor: float = 1, target: float | None = None
    ) -> None:
        """fastrec beside the fastest of its peers. A peer that is not installed is noted and skipped."""
        row = Row(kernel, work, self._time_ours(ours), {}, floor, target, against_peers=True)
        calls = {}
        for peer in peers:
            try:
                calls[peer.name] = peer.prepare()
            except ImportError:
                row.notes.append(f"{peer.name}: skipped, as it is not installed.")
                continue
            row.others[peer.name] = self._time(calls[peer.name])
            if peer.differs:
                row.notes.append(f"{peer.name}: {peer.differs}.")
        if calls:
            self._take_turns(row, ours, calls[row.rival])
        self.record(row)

    def threads(
        self, kernel: str, work: str, run: Callable[[int], object], floor: float, target: float | None = None
    ) -> None:
        """`run(2)` beside `run(1)`, where the argument is `n_jobs`."""
        if count_threads(-1) < 2:
            pytest.skip("there is only one core")
        self.beside(kernel, f"{work}, two threads", lambda: run(2), "one thread", lambda: run(1), floor, target)

    def growth(self, kernel: str, work: str, small: Work, large: Work, floor: float = 0.5) -> None:
        """`large` is ten times the size of `small`, so a ratio of 1 is linear growth."""
        self.beside(kernel, f"{work}, growth", large, "10 × a tenth of it", small, floor, times=10)

    def beside(
        self,
        kernel: str,
        work: str,
        ours: Work,
        name: str,
        other: Work,
        floor: float,
        target: float | None = None,
        times: float = 1,
    ) -> None:
        """One call of fastrec beside so many `times` another."""
        row = Row(kernel, work, self._time_ours(ours), {name: times * self._time(other)}, floor, target)
        self._take_turns(row, ours, other, times)
        self.record(row)

    def memory(self, kernel: str, work: str, ours: Work, allowance: float) -> None:
        """The most bytes that one call adds to the process, its answer included, beside an allowance."""
        if sys.platform != "linux":
            pytest.skip("peak memory is read from Linux's /proc")
        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)  # or freed memory would be reused without being counted
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before = _peak_bytes()
        ours()
        used = max(_peak_bytes() - before, 1)
        self.record(Row(kernel, f"{work}, peak memory", used, {"allowance": allowance}, floor=1, unit="B"))

    def record(self, row: Row) -> None:
        if self._benchmark.disabled:
            return
        self._rows.append(row)
        if not row.others:
            pytest.skip("no peer is installed")
        if row.ratio < row.floor:
            pytest.fail(f"{row.ratio:.2f}× against {row.rival} is under the floor of {row.floor:g}×", pytrace=False)

    def _time_ours(self, call: Work) -> float:
        self._benchmark(call)
        return math.nan if self._benchmark.disabled else self._benchmark.stats["min"]

    def _time(self, call: Work, known: float | None = None) -> float:
        """The least seconds that one call takes, as from pytest-benchmark. `known` is the least of earlier turns."""
        timer = timeit.Timer(call, timer=self._timer)
        if known is None:
            known = timer.timeit(1)  # it may compile or load something
        if self._benchmark.disabled:
            return known
        least = max(min(known, timer.timeit(1)), 1e-7)
        number = math.ceil(MIN_ROUND_SECONDS / least)
        rounds = timer.repeat(int(SECONDS_PER_TURN / (number * least)), number)
        return min([least, *(seconds / number for seconds in rounds)])

    def _take_turns(self, row: Row, ours: Work, rival: Work, times: float = 1) -> None:
        if self._benchmark.disabled:
            return
        name = row.rival
        for turn in range(1, MAX_TURNS):
            if turn >= TURNS and row.ratio >= row.floor:
                return
            row.ours = self._time(ours, row.ours)
            row.others[name] = times * self._time(rival, row.others[name] / times)


def _peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
