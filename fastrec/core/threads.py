"""One small pool of threads over kernels that release the GIL.

Callers cut work into chunks whose results do not depend on the number of threads, and merge them in order,
so `n_jobs` never changes an answer. Short chunks also let Ctrl-C through.
"""

import operator
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 64

_pool: ThreadPoolExecutor
_local = threading.local()


def _renew_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(MAX_THREADS, "fastrec")  # threads start on demand


_renew_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_pool)  # a child inherits the pool but not its threads


def count_threads(n_jobs: int | None) -> int:
    """The number of threads that `n_jobs` asks for: None is one, -1 is every core, -2 all but one."""
    if n_jobs is None:
        return 1
    if not hasattr(n_jobs, "__index__") or n_jobs == 0:
        raise ValueError(f"n_jobs must be a positive or negative integer (-1 for every core), not {n_jobs!r}")
    if n_jobs < 0:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        n_jobs = cores + 1 + n_jobs
    return max(1, min(operator.index(n_jobs), MAX_THREADS))


def free_threads(n_jobs: int | None) -> int:
    """The number of threads that `parallel_map` would use here: inside another call, one."""
    return 1 if getattr(_local, "busy", False) else count_threads(n_jobs)


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None) -> list[Result]:
    """`[function(item) for item in items]` on several threads. A call from inside another runs on its own thread.

    If several items fail, the error raised is that of the first.
    """
    work = list(items)
    n_threads = min(free_threads(n_jobs), len(work))
    if n_threads <= 1:
        return [function(item) for item in work]

    pending = list(enumerate(work))[::-1]
    results: dict[int, Result] = {}
    errors: dict[int, Exception] = {}

    def drain() -> None:
        _local.busy = True
        try:
            while True:
                try:
                    index, item = pending.pop()
                except IndexError:
                    return
                try:
                    results[index] = function(item)
                except Exception as error:
                    errors[index] = error
                    return
        finally:
            pending.clear()
            _local.busy = False

    helpers = [_pool.submit(drain) for _ in range(n_threads - 1)]
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(len(work))]


def chunks(n: int, size: int) -> list[slice]:
    """range(n) cut into slices of `size`, the last perhaps shorter."""
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]
