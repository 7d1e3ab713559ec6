"""Timed jobs: `python speed_jobs.py JOB INPUT...` runs `prepare_JOB`'s result on each input."""

import shutil
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from speed_timing import RESULT_PREFIX

type Workload = Callable[[], object]

STEP_COUNT = 20
exit_stack = ExitStack()


def prepare_serial_read(directory: Path) -> Workload:
    from peers import read_table

    return lambda: [len(read_table(file)) for file in directory.glob("trips/*")]


def prepare_threaded_read(directory: Path) -> Workload:
    from peers import map_on_all_cores, read_table

    files = list(directory.glob("trips/*"))
    return lambda: map_on_all_cores(lambda file: len(read_table(file)), files)


def prepare_lightgbm_scan(directory: Path) -> Workload:
    from peers import find_alarm_times, fit_lightgbm, map_on_all_cores

    from signals.simulator import Fleet, simulate_windows

    scan_log = partial(find_alarm_times, predict=fit_lightgbm(*simulate_windows(Fleet())[:2]))
    return lambda: map_on_all_cores(scan_log, list(directory.glob("trips/*")))


def prepare_scan_command(directory: Path) -> Workload:
    return _prepare_command("scan", directory / "trips", "--out", directory / "out/scan")


def prepare_scan_python(directory: Path) -> Workload:
    from flows import scan

    return lambda: scan(directory / "trips")


def prepare_scan_flow(directory: Path) -> Workload:
    from flows.fleet.deployments import scan

    _ensure_prefect_server()
    return lambda: scan(directory / "fleet.toml")


def prepare_ingest_command(directory: Path) -> Workload:
    options = "--events", directory / "events.csv", "--out", directory / "out/windows.h5"
    return _prepare_command("ingest", directory / "trips", *options)


def prepare_ingest_python(directory: Path) -> Workload:
    from flows.config import Config
    from flows.study.ingest import find_study, ingest_study

    trips, events, config = [directory / "trips"], directory / "events.csv", Config()
    return lambda: ingest_study(find_study(trips, events, config), config)


def prepare_ingest_flow(directory: Path) -> Workload:
    from flows.runtime.tasks import wrap_as_task

    task = wrap_as_task("ingest", prepare_ingest_python(directory))
    _ensure_prefect_server()
    return sys.modules["prefect"].flow(lambda: len(task().windows), name="ingest")


def prepare_fit(file: Path) -> Workload:
    import numpy as np

    from virem import VIREM

    return partial(VIREM(random_state=0).fit, *np.load(file).values())


def prepare_grid_steps(file: Path, per_sample: bool = False) -> Workload:
    """Prepare optimiser steps of the VI-REM paper's model, on one batch of 512."""
    import numpy as np
    import torch

    from virem import VIREM
    from virem.nn.training import run_optimizer

    X, y, _ = np.load(file).values()
    model = VIREM(preset="paper", steps=1, device="cpu").fit(X, y)
    network, rng = model.network_.requires_grad_(), torch.Generator()
    if per_sample:
        from umnn_peer import PerSample

        network.head.effects = PerSample(network.head.effects)
    x, levels = model.encoder_(torch.from_numpy(X[:512])), torch.from_numpy(y[:512])

    def compute_loss() -> torch.Tensor:
        return network.compute_loss(x, levels, levels >= 0, 85, rng).mean()

    run_optimizer(network.parameters(), compute_loss, 2, 1e-3)
    return partial(run_optimizer, network.parameters(), compute_loss, STEP_COUNT, 1e-3)


def prepare_umnn_steps(file: Path) -> Workload:
    return prepare_grid_steps(file, per_sample=True)


def _prepare_command(*arguments: object) -> Workload:
    from flows.cli import main

    sys.argv[1:] = map(str, arguments)

    def run_command() -> None:
        try:
            main()
        except SystemExit as stop:
            if stop.code:
                raise

    return run_command


def _ensure_prefect_server() -> None:
    from flows.runtime.server import ensure_server

    wait_until_ready = exit_stack.enter_context(ensure_server())
    wait_until_ready()


if __name__ == "__main__":
    job_name, *inputs = sys.argv[1:]
    with exit_stack:
        for path in map(Path, inputs):
            shutil.rmtree(path / "out", ignore_errors=True)
            workload = globals()[f"prepare_{job_name}"](path)
            start_s = time.perf_counter()
            workload()
            print(RESULT_PREFIX, time.perf_counter() - start_s, flush=True)
