"""A joblib backend for a Dask cluster whose workers each hold the model.

joblib's own Dask backend scatters the model, which is then lost with the workers that hold it, and it waits for
ever on a task that the scheduler has given up.
"""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import joblib

try:
    import distributed
except ImportError as error:
    raise ImportError("--scheduler needs Dask: pip install 'fastrec-vision[dask]'") from error

CONNECT_SECONDS = 10
FIRST_WORKER_SECONDS = 60


class ResidentModel(distributed.WorkerPlugin):
    """The scheduler sends a plugin once to each worker, even to one that joins or restarts later."""

    def __init__(self, model: Any) -> None:
        self.model = model


class Cluster(joblib.ParallelBackendBase):
    supports_retrieve_callback = True

    def __init__(self, client: distributed.Client) -> None:
        super().__init__(nesting_level=0)
        self.client = client
        self.model_name = f"fastrec-model-{secrets.token_hex(8)}"
        self.running: set[distributed.Future] = set()  # Dask cancels a task whose future nobody holds

    def with_model(self, function: Callable[[Any, Any], Any]) -> Callable[[Any], Any]:
        """`function(model, item)` as a function of the item, for a worker to call."""
        return partial(_call_with_model, function, self.model_name)

    def effective_n_jobs(self, n_jobs: int) -> int:
        return max(2, sum(self.client.nthreads().values()))  # joblib would run one job here, not on the cluster

    def submit(self, func: Callable[[], Any], callback: Any = None) -> distributed.Future:
        future = self.client.submit(func, key=f"fastrec-{secrets.token_hex(16)}")
        self.running.add(future)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: distributed.Future) -> Any:
        self.running.discard(future)
        return future.result()


@contextmanager
def connect(address: str, model: Any) -> Iterator[Cluster]:
    """The cluster at `address`, whose workers hold the model until the block ends."""
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        cluster = Cluster(client)
        client.wait_for_workers(1, FIRST_WORKER_SECONDS)
        try:
            client.register_plugin(ResidentModel(model), name=cluster.model_name)
            yield cluster
        finally:
            with suppress(Exception):  # a cluster that has gone holds no model, and its loss is the error to show
                client.unregister_worker_plugin(cluster.model_name)


def _call_with_model(function: Callable[[Any, Any], Any], model_name: str, item: Any) -> Any:
    resident: Any = distributed.get_worker().plugins[model_name]
    return function(resident.model, item)
