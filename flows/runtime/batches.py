"""Parallel map over batches of files, on this machine's cores or on a Dask cluster."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from flows.runtime.workers import Runner, start_workers

if TYPE_CHECKING:
    from signals.logs.discovery.source import LogFile

MAX_CORES = 8
FILES_PER_WORKER = 200
"""Fewer files finish before a worker starts if they are small, and saturate threads if large."""
MAX_BATCH_FILES = 256
MAX_BATCH_BYTES = 48_000_000
"""Either limit is about 0.1 s of work, against an overhead of a few ms per batch."""
COMPRESSION_RATIO = 4
"""Approximate size of a log as text, relative to its binary or compressed size."""
CLUSTER_BATCH_FACTOR = 4
"""Multiplies both batch limits on a cluster, where a task has more overhead."""


@dataclass(frozen=True)
class WorkerPool:
    """Executor of batches. Create one with `open_worker_pool`."""

    cluster: str | None
    processes: int
    """Number of worker processes on this machine."""
    thread_count: int
    runner: Runner

    def batched[Item](
        self, items: Sequence[Item], get_log: Callable[[Item], LogFile]
    ) -> Iterator[Sequence[Item]]:
        """Split `items` by guided self-scheduling: batches shrink, so that workers finish together.

        Args:
            items: The work items, in the order of their results.
            get_log: Returns an item's log. Large logs make smaller batches.
        """
        factor = CLUSTER_BATCH_FACTOR if self.cluster else 1
        share_count = 2 * self.thread_count * factor
        max_length = max(1, min(len(items) // (2 * share_count), MAX_BATCH_FILES * factor))
        start = 0
        while start < len(items):
            length = min(max((len(items) - start) // share_count, max_length // 8, 1), max_length)
            end, byte_count = start, 0
            while end < min(start + length, len(items)) and byte_count < MAX_BATCH_BYTES * factor:
                byte_count += _estimate_text_size(get_log(items[end]))
                end += 1
            yield items[start:end]
            start = end

    def map[Batch, Result](
        self, function: Callable[[Batch], Result], batches: Iterable[Batch]
    ) -> Iterator[Result]:
        """Yield `function(batch)` for each batch, in order. A batch is retried if its worker dies.

        `batches` is consumed only a few ahead of the results, so memory use is bounded.
        """
        if self.cluster:
            from flows.runtime.cluster import map_on_cluster

            yield from map_on_cluster(self.cluster, function, batches)
        else:
            executor = ThreadPoolExecutor(self.thread_count)
            try:
                yield from executor.map(
                    partial(self.runner, function), batches, buffersize=2 * self.thread_count
                )
            finally:
                executor.shutdown(cancel_futures=True)


@contextmanager
def open_worker_pool(
    file_count: int, module: str, cluster: str | None = None
) -> Iterator[WorkerPool]:
    """Yield a worker pool that is sized for `file_count` files.

    Args:
        file_count: Number of files to process.
        module: Name of the module that worker processes import at start-up.
        cluster: Address of a Dask scheduler. By default, this machine does the work.
    """
    cores = count_usable_cores()
    worker_count = 0 if cluster else min(cores - 1, file_count // FILES_PER_WORKER)
    with start_workers(worker_count, module, cores) as (runner, thread_count):
        yield WorkerPool(cluster, worker_count, thread_count, runner)


def count_usable_cores() -> int:
    """Return the number of cores that this process may run on, up to `MAX_CORES`."""
    return min(os.process_cpu_count() or 1, MAX_CORES)


def _estimate_text_size(log: LogFile) -> int:
    return log.size * (1 if log.path.suffix in (".csv", ".txt") else COMPRESSION_RATIO)
