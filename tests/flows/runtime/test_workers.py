"""Real worker processes."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import call

import psutil
import pytest

from flows.config.scan import ScanSettings
from flows.fleet.scan.configuration import ScanConfiguration
from flows.fleet.scan.scoring import LogScanner, ScanJob
from flows.runtime.workers import start_workers
from signals.logs.files import find_logs
from signals.logs.settings import LogSettings
from tests.polling import wait_until
from virem.device import limit_to_one_thread


def wait_for_worker(run):
    """Return the worker's pid. Of the next three batches, one runs here and two in the worker."""
    return wait_until(lambda: (pid := run(call, os.getpid)) != os.getpid() and pid)


def test_a_worker_scores_logs_exactly_as_this_process_does(small_study):
    configuration = ScanConfiguration.load(ScanSettings(top=20), LogSettings(), "cpu")
    scanner = LogScanner.from_configuration(configuration, min_score=0)
    jobs = [ScanJob(log) for log in find_logs([small_study.trips], LogSettings())[:10]]
    with start_workers(1, "flows.fleet.scan.scoring", cores=2) as (run, _), limit_to_one_thread():
        pid = wait_for_worker(run)
        results = [run(scanner, jobs) for _ in range(3)]
        assert wait_for_worker(run) == pid
    first, second, third = (
        [record.event.probabilities for result in batch for record in result.records]
        for batch in results
    )
    assert first == second == third != []
    assert not psutil.pid_exists(pid)


def test_the_batch_of_a_dead_worker_runs_in_the_parent_with_one_warning(capsys):
    with start_workers(1, "builtins", cores=2) as (run, _):
        os.kill(wait_for_worker(run), signal.SIGKILL)
        assert [run(abs, -n) for n in range(4)] == [0, 1, 2, 3]
    assert capsys.readouterr().err.count("A worker process stopped") == 1


def test_each_thread_receives_the_result_of_its_own_batch():
    batches = [bytes([n]) * 3_000 * n for n in range(100)]  # Most are larger than the pipe buffer.
    with (
        start_workers(1, "builtins", cores=2) as (run, thread_count),
        ThreadPoolExecutor(thread_count) as executor,
    ):
        wait_for_worker(run)
        assert list(executor.map(partial(run, bytes), batches)) == batches


def test_a_worker_sees_no_gpu_and_ignores_sigint(capsys):
    with start_workers(1, "builtins", cores=1) as (run, _):
        os.kill(pid := wait_for_worker(run), signal.SIGINT)
        assert run(os.getenv, "CUDA_VISIBLE_DEVICES") == "-1"
        assert run(call, os.getpid) == pid
    assert not capsys.readouterr().err


def test_an_error_in_a_worker_reaches_the_caller_and_printing_does_not_corrupt_the_pipe():
    with start_workers(1, "builtins", cores=2) as (run, _):
        pid = wait_for_worker(run)
        assert [run(print, "noise") for _ in range(3)] == [None] * 3
        assert wait_for_worker(run) == pid
        for _ in range(3):
            with pytest.raises(ValueError, match="seven"):
                run(int, "seven")


def test_a_worker_that_cannot_start_blocks_nothing_and_reports_its_error(capsys):
    with start_workers(1, "no_such_module", cores=1) as (run, _):
        assert {run(call, os.getpid) for _ in range(100)} == {os.getpid()}
    assert "No module named 'no_such_module'" in capsys.readouterr().err


SCRIPT = """
import operator, os, signal
from flows.runtime.workers import start_workers

print("The script ran.")
with start_workers(1, "flows.config", cores=2) as (run, _):
    while (pid := run(operator.call, os.getpid)) == os.getpid():
        pass
    print(pid, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_worker_needs_no_main_guard_ignores_the_cwd_and_exits_with_its_parent(tmp_path):
    (tmp_path / "work/flows").mkdir(parents=True)
    (tmp_path / "work/flows/__init__.py").write_text("raise ImportError('shadowed')")
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, tmp_path / "script.py"]
    result = subprocess.run(
        command, cwd=tmp_path / "work", capture_output=True, text=True, timeout=60
    )
    assert result.stdout.count("The script ran.") == 1
    pid = int(result.stdout.split()[-1])
    wait_until(
        lambda: all(
            process.pid != pid or process.info["status"] == psutil.STATUS_ZOMBIE
            for process in psutil.process_iter(["status"])
        )
    )


class CachingFunction:
    """Records whether it had been called each time that it was pickled."""

    def __init__(self):
        self.call_count, self.call_counts_at_pickling = 0, []

    def __call__(self, batch):
        self.call_count += 1
        return abs(batch)

    def __reduce__(self):
        time.sleep(0.05)  # Lets the other threads run.
        self.call_counts_at_pickling.append(self.call_count)
        return partial, (abs,)


def test_a_function_is_pickled_once_and_before_any_thread_calls_it():
    function = CachingFunction()
    with (
        start_workers(2, "builtins", cores=4) as (run, thread_count),
        ThreadPoolExecutor(thread_count) as executor,
    ):
        wait_for_worker(run)
        assert list(executor.map(partial(run, function), range(50))) == list(range(50))
    assert function.call_counts_at_pickling == [0]
    assert 0 < function.call_count < 50


def test_workers_need_no_temporary_directory(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with start_workers(1, "builtins", cores=1) as (run, _):
        assert run(call, os.getpid) != os.getpid()
