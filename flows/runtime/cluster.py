"""Parallel map on a Dask cluster, through prefect-dask."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import urlsplit

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect.settings import get_current_settings

from flows.runtime.tasks import redact_errors
from signals.errors import InputError

CONNECT_TIMEOUT_S = 20
NO_WORKERS_TIMEOUT_S = 120


def map_on_cluster[Batch, Result](
    address: str, function: Callable[[Batch], Result], batches: Iterable[Batch]
) -> Iterator[Result]:
    """Yield `function(batch)` for each batch, in order, from the Dask scheduler at `address`.

    Two batches per worker thread are in flight. The scheduler reassigns those of a dead worker.
    """
    try:
        from prefect_dask.client import PrefectDaskClient
    except ImportError:
        raise InputError("The cluster setting needs Dask: install virem[dask].") from None
    try:
        client = PrefectDaskClient(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except OSError, ValueError:
        raise InputError(f"Cannot connect to a Dask scheduler at {address}.") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=NO_WORKERS_TIMEOUT_S)
        except TimeoutError:
            raise InputError(f"The Dask cluster at {address} has no workers.") from None
        job = _build_task(function) if _can_workers_reach_prefect(address) else function
        max_pending = 2 * sum(client.nthreads().values())
        pending: deque[Any] = deque()
        for batch in batches:
            pending.append(client.submit(job, batch, pure=False))
            if len(pending) >= max_pending:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _build_task(function: Callable[[Any], Any]) -> Task:
    @redact_errors
    def read_batch(batch: Any) -> Any:
        return function(batch)

    return Task(read_batch, name="read-batch", cache_policy=NO_CACHE, persist_result=False)


def _can_workers_reach_prefect(cluster_address: str) -> bool:
    """Return whether this is a flow run, with a server that the workers can report tasks to."""
    api_url = get_current_settings().api.url
    if FlowRunContext.get() is None or api_url is None:
        return False
    return _is_loopback(cluster_address) or not _is_loopback(api_url)


def _is_loopback(address: str) -> bool:
    host = urlsplit(address if "//" in address else f"//{address}").hostname
    return host in ("127.0.0.1", "localhost", "::1")
