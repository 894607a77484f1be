"""One model over many images through joblib, on this computer's threads or on a Dask cluster."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import joblib

from fastrec.cli.models import set_threads
from fastrec.core.blas import serial_blas
from fastrec.core.threads import count_threads


@contextmanager
def run_batch(
    function: Callable[[Any, Any], Any], model: Any, items: Sequence[Any], n_jobs: int, scheduler: str | None = None
) -> Iterator[Iterator[Any]]:
    """`function(model, item)` for each item, in order and as they finish. Leaving the block stops the work."""
    # Whole images share out better than the parts of one, unless there are too few of them.
    by_image = scheduler is not None or len(items) >= count_threads(n_jobs)
    set_threads(model, 1 if by_image else n_jobs)
    with ExitStack() as stack:
        if scheduler is None:
            stack.enter_context(serial_blas())
            task: Callable[[Any], Any] = partial(function, model)
            parallel = joblib.Parallel(count_threads(n_jobs) if by_image else 1, "threading", return_as="generator")
        else:
            from fastrec.cli.cluster import connect

            cluster = stack.enter_context(connect(scheduler, model))
            task = cluster.with_model(function)
            parallel = joblib.Parallel(-1, cluster, return_as="generator", pre_dispatch="4 * n_jobs")
        results = parallel(joblib.delayed(task)(item) for item in items)
        try:
            yield results
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib warns that it cancels the tasks that are left
                results.close()
