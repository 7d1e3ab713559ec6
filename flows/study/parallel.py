"""Parallel map for a few long jobs, each in a worker process with one core."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from queue import SimpleQueue

from flows.runtime.workers import Runner, start_workers

_SIGNAL_POLL_INTERVAL_S = 0.2


def map_in_processes[Job, Result](
    function: Callable[[Job], Result], jobs: Sequence[Job], module: str, processes: int
) -> Iterator[Result]:
    """Yield `function` of each job, in order of completion. It must never return None.

    Workers import `module`. Each has its own pool, since a shared one would queue a job behind a
    slow one. A lost worker's job runs in the calling thread, where Ctrl-C can interrupt it.
    """
    idle_runners: SimpleQueue[Runner] = SimpleQueue()
    in_worker_only = partial(_run_unless_in_process, os.getpid(), function)

    def run_in_idle_worker(job: Job) -> Result | None:
        runner = idle_runners.get()
        try:
            return runner(in_worker_only, job)
        finally:
            idle_runners.put(runner)

    with ThreadPoolExecutor(processes) as executor, ExitStack() as stack:
        for _ in range(processes):
            idle_runners.put(stack.enter_context(start_workers(1, module, cores=1))[0])
        pending = {executor.submit(run_in_idle_worker, job): job for job in jobs}
        while pending:
            for future in wait(pending, _SIGNAL_POLL_INTERVAL_S, FIRST_COMPLETED).done:
                job, result = pending.pop(future), future.result()
                yield function(job) if result is None else result


def _run_unless_in_process[Job, Result](
    process_id: int, function: Callable[[Job], Result], job: Job
) -> Result | None:
    return None if os.getpid() == process_id else function(job)
