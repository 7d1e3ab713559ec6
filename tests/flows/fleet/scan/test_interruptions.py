"""Real scan processes that are killed, run concurrently or run out of disk space."""

import multiprocessing
import random
import resource
import shutil
import signal
import time

import pytest

from flows.fleet.scan.stage import scan_logs
from signals.errors import InputError

RESULT_FILES = ("detections.csv", "skipped.csv", "report.html", "report.pdf")
KILL_COUNT = 8


@pytest.fixture(scope="module")
def start_scan():
    """Start a scan in a process forked from one that has done the imports."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["flows.fleet.scan.stage", "virem.detection.detector"])

    def start_scan(arguments):
        process = context.Process(target=scan_logs, args=arguments, kwargs={"report": False})
        process.start()
        return process

    return start_scan


@pytest.fixture
def environment(scan_environment):
    for index in range(12):
        crashes = {10: 8 + index} if index % 4 == 0 else {}
        scan_environment.write_log(f"van{index % 5}/{index}.csv", crashes, 20, seed=10 + index)
    return scan_environment


def read_results(directory):
    return {name: (directory / name).read_bytes() for name in RESULT_FILES}


def test_scan_killed_at_random_times_resumes_to_the_same_result(environment, start_scan, tmp_path):
    uninterrupted = start_scan(environment.build_arguments())
    start_s = time.monotonic()
    uninterrupted.join()
    duration_s = time.monotonic() - start_s
    expected = (environment.output_directory / "detections.csv").read_bytes()
    assert expected.count(b"ev-") == 5

    rng, directory, read_counts = random.Random(0), tmp_path / "killed", []
    while len(read_counts) < KILL_COUNT or min(read_counts) == 15:
        shutil.rmtree(directory, ignore_errors=True)
        process = start_scan(environment.build_arguments(out=directory))
        process.join(delay_s := rng.uniform(0, duration_s))
        process.kill()
        process.join()
        if process.exitcode == 0:
            duration_s = delay_s
            continue
        assert process.exitcode == -signal.SIGKILL
        if (directory / "detections.csv").exists():
            assert (directory / "detections.csv").read_bytes() == expected
        read_counts.append(environment.run_scan(out=directory).counts["read"])
        assert (directory / "detections.csv").read_bytes() == expected
        assert not list(directory.rglob("*.partial"))
        assert len(read_counts) < 5 * KILL_COUNT, "No scan resumed from a saved batch."


def test_concurrent_scans_equal_one(environment, start_scan, tmp_path):
    processes = [start_scan(environment.build_arguments()) for _ in range(2)]
    environment.run_scan(out=tmp_path / "single")
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0]
    expected = (tmp_path / "single/detections.csv").read_bytes()
    assert (environment.output_directory / "detections.csv").read_bytes() == expected


@pytest.mark.parametrize("max_bytes", [0, 50_000])
def test_full_disk_leaves_the_results_intact(scan_environment, max_bytes):
    scan_environment.run_scan(report=True)
    before = read_results(scan_environment.output_directory)
    scan_environment.write_log("van4/d.csv", {10: 9}, seed=4)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, limits[1]))
    try:
        with pytest.raises(OSError, match=r"disk|too large"):
            scan_environment.run_scan(report=True, threshold=0)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert read_results(scan_environment.output_directory) == before
    assert set(scan_environment.run_scan().detections["trip"]) == {"a", "b", "d"}


def test_missing_logs_leave_the_results_intact(scan_environment):
    scan_environment.run_scan(report=True)
    trips, before = scan_environment.log_directory, read_results(scan_environment.output_directory)
    for modify_logs, message in [
        (lambda: shutil.rmtree(trips), "does not exist"),
        (trips.mkdir, "no logs"),
        (lambda: (trips / "junk.csv").write_text("junk"), "No log could be scanned"),
    ]:
        modify_logs()
        with pytest.raises(InputError, match=message):
            scan_environment.run_scan()
    assert read_results(scan_environment.output_directory) == before
