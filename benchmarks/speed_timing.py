"""Timing of a command, or of a job of speed_jobs.py, in a separate process."""

import os
import subprocess
import sys
import time
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

JOBS_SCRIPT = Path(__file__).with_name("speed_jobs.py")
VIREM_COMMAND = Path(sys.executable).with_name("virem")
RESULT_PREFIX = "Seconds:"


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    """The peak resident memory of the largest process."""


def time_command(*command: object) -> tuple[Timing, str]:
    """Run a command, and return its wall time and its output. Exit if it fails."""
    start_s = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(list(map(str, command)), text=True, **pipes) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(output)
    return Timing(time.perf_counter() - start_s, usage.ru_maxrss / 1024), output


def time_job(name: str, *inputs: Path) -> list[Timing]:
    """Run a job on each input in turn, in one process. Only the first pays for imports."""
    process, output = time_command(sys.executable, JOBS_SCRIPT, name, *inputs)
    results = output.split(RESULT_PREFIX)[1:]
    return [process._replace(seconds=float(result.split()[0])) for result in results]


def generate_input(function_name: str, *arguments: object) -> Path:
    """Call a function of speed_inputs.py in a subprocess, since children inherit peak memory."""
    with get_context("spawn").Pool(1) as pool:
        return pool.apply(_call_generator, (function_name, *arguments))


def _call_generator(function_name: str, *arguments: object) -> Path:
    import speed_inputs

    return getattr(speed_inputs, function_name)(*arguments)
