"""Worker processes, because the GIL keeps threads from saturating many cores.

They are plain subprocesses. Forking is unsafe once polars has run, and `multiprocessing` would run
the caller's script again in each. A worker reads pickles from a pipe, so it exits with its parent.
loky's workers outlive a killed parent, and one worker's death fails every pending batch.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from queue import SimpleQueue
from threading import Lock, Thread
from typing import IO, Any, cast

from flows.runtime import console
from flows.runtime.piped_process import PipedProcess

type BatchFunction = Callable[[Any], Any]
type Runner = Callable[[BatchFunction, Any], Any]
"""`runner(function, batch)` returns `function(batch)`, computed in this process or in a worker."""

PIPELINE_DEPTH = 2
"""Batches in flight per worker, so that it never waits for its next."""

_WORKER_ERRORS = (OSError, EOFError, ValueError, pickle.PickleError)
_WORKER_ENVIRONMENT = {
    "PYTHONSAFEPATH": "1",  # The working directory may hold another package called `flows`.
    "POLARS_MAX_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "CUDA_VISIBLE_DEVICES": "-1",
}


@contextmanager
def start_workers(worker_count: int, module: str, cores: int) -> Iterator[tuple[Runner, int]]:
    """Yield a thread-safe runner, and the number of threads that saturate it.

    A worker receives batches once it has imported `module`, so no batch waits for that. If it dies,
    or the function raises in it, the batch runs again in this process, which reports the error.

    Args:
        worker_count: Number of single-threaded worker processes.
        module: Name of the module that workers import at start-up.
        cores: Number of cores to share between this process and the workers.
    """
    idle_slots: SimpleQueue[_Worker | None] = SimpleQueue()  # None is a core of this process.
    for _ in range(cores - worker_count):
        idle_slots.put(None)
    pickles: dict[int, tuple[BatchFunction, bytes]] = {}
    pickle_lock = Lock()

    def pickle_once(function: BatchFunction) -> bytes:
        with pickle_lock:
            if id(function) not in pickles:  # Keeping the function keeps its id unique.
                pickles[id(function)] = function, pickle.dumps(function, pickle.HIGHEST_PROTOCOL)
            return pickles[id(function)][1]

    def enlist_worker(worker: _Worker) -> None:
        try:
            worker.wait_until_ready()
        except _WORKER_ERRORS:
            worker.report_failure()
            idle_slots.put(None)
        else:
            for _ in range(PIPELINE_DEPTH):
                idle_slots.put(worker)

    def run_batch(function: BatchFunction, batch: Any) -> Any:
        # A running function may fill its caches, which breaks a concurrent pickle. So no thread
        # calls it until it has been pickled.
        pickled_function = pickle_once(function) if worker_count else b""
        slot = idle_slots.get()
        try:
            if (worker := slot) is None:
                return function(batch)
            with suppress(*_WORKER_ERRORS):
                return worker.run_batch(pickled_function, batch)
            slot = None
            result = function(batch)
            worker.report_failure()  # Not reached if the function itself is at fault.
            return result
        finally:
            idle_slots.put(slot)

    with ExitStack() as stack:
        for _ in range(worker_count):
            worker = stack.enter_context(closing(_Worker(module)))
            Thread(target=enlist_worker, args=[worker], daemon=True).start()
        yield run_batch, cores + worker_count * (PIPELINE_DEPTH - 1)


class _Worker:
    def __init__(self, module: str) -> None:
        self._process = PipedProcess(
            [sys.executable, "-m", "flows.runtime.worker_process", module],
            env=os.environ | _WORKER_ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._responses = cast(IO[bytes], self._process.stdout)
        self._sent_function = b""
        self._send_lock, self._receive_lock, self._stop_lock = Lock(), Lock(), Lock()
        self._is_stopped = False

    def wait_until_ready(self) -> None:
        pickle.load(self._responses)

    def run_batch(self, pickled_function: bytes, batch: Any) -> Any:
        with self._send_lock:
            update = None if pickled_function is self._sent_function else pickled_function
            self._requests.write(pickle.dumps((update, batch), pickle.HIGHEST_PROTOCOL))
            self._requests.flush()
            self._sent_function = pickled_function
            self._receive_lock.acquire()  # Before the next request, so responses are read in order.
        try:
            return pickle.load(self._responses)
        except BaseException:
            self._responses.close()  # The next caller must not read the rest of this response.
            raise
        finally:
            self._receive_lock.release()

    def report_failure(self) -> None:
        with self._stop_lock:
            if self._is_stopped:
                return
            self._is_stopped = True
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            self._process.kill()
            status = self._process.wait()
            cause = (
                self._process.get_last_error()
                if status == 1
                else f"Exit status {status}. The system may be out of memory."
            )
            console.warn(f"A worker process stopped, so the main process runs its batches. {cause}")

    def close(self) -> None:
        with self._stop_lock:
            self._is_stopped = True
        with suppress(OSError), self._process:
            self._process.kill()
