"""A batch's results so far, on disk: the file from which `--resume` goes on.

It is JSON, a value a line. The first line describes the job. Each later one holds an image's result, or notes
the outputs that the job may replace. A line counts once its newline is written, so a kill loses no finished line.
"""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO


class Journal:
    """Results by key. Only their places in the file are kept in memory."""

    def __init__(self, output: Path) -> None:
        self.path = output.with_name(f"{output.name}.partial")
        self.job: dict[str, Any] | None = None
        self._places: dict[str, int] = {}
        self._replaceable: list[Any] = []
        self._end = 0
        self._file: BinaryIO

    def read(self) -> None:
        """Take up what an earlier run left, as far as it is whole."""
        with open(self.path, "rb") as file:
            for line in file:
                try:
                    entry = json.loads(line[: line.index(b"\n")])
                    if self.job is None:
                        self.job = dict(entry["job"])
                    elif "key" in entry:
                        self._places[entry["key"]] = self._end
                    else:
                        self._replaceable += entry["replaceable"]
                except (ValueError, TypeError, KeyError):
                    break
                self._end += len(line)
        if self.job is None and self.path.stat().st_size:
            raise ValueError(f"{self.path} is damaged or is not fastrec's; delete it to start again")

    @contextmanager
    def open(self, job: dict[str, Any]) -> Iterator[None]:
        """Write on after whatever `read` took up. A journal that ends up with no result is deleted."""
        try:
            with open(self.path, "a+b") as self._file:
                self._file.truncate(self._end)
                if self.job is None:
                    self.job = job
                    self._append({"job": job})
                yield
        finally:
            if not self._places:
                self.path.unlink(missing_ok=True)

    def __len__(self) -> int:
        return len(self._places)

    def __contains__(self, key: str) -> bool:
        return key in self._places

    def __getitem__(self, key: str) -> dict[str, Any]:
        self._file.seek(self._places[key])
        return json.loads(self._file.readline())

    def __setitem__(self, key: str, result: dict[str, Any]) -> None:
        self._places[key] = self._append({"key": key, **result})

    def allow_replacing(self, paths: Iterable[Path]) -> None:
        """Note that the job may replace these files, as long as nobody changes them."""
        stamps = [_stamp(path) for path in paths if path.exists()]
        self._replaceable += stamps
        self._append({"replaceable": stamps})

    def may_replace(self, path: Path) -> bool:
        return path.exists() and _stamp(path) in self._replaceable

    def _append(self, entry: dict[str, Any]) -> int:
        line = json.dumps(entry, separators=(",", ":")).encode() + b"\n"
        self._file.write(line)
        self._file.flush()
        return self._file.tell() - len(line)


def _stamp(path: Path) -> list[Any]:
    status = path.stat()
    return [os.path.realpath(path), status.st_size, status.st_mtime_ns]
