"""Wall time of a job on two cores: alone, beside a copy, and beside another OpenMP process.

    python benchmarks/concurrency.py [JOB ...]

Two copies should take at most about twice as long as one. To compare with OpenMP's default wait
policy, set GOMP_SPINCOUNT=300000. Needs Linux. It does not import virem, so that the jobs and the
other process inherit no wait policy from it.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

VIREM = str(Path(sys.executable).with_name("virem"))
FIT_PROGRAM = """
from virem import VIREM
import numpy as np

generator = np.random.default_rng(0)
X = generator.normal(0, 0.1, (5000, 51, 3)).astype("float32")
y = (generator.random(len(X)) < 0.05).astype(int)
X[:, 25, 0] -= y * generator.uniform(0.2, 2, len(X))
VIREM(random_state=0, device="cpu").fit(X, y)
"""
NEIGHBOUR_PROGRAM = """
import torch

values = torch.ones(1 << 18)
print(flush=True)
while True:
    values.sin_()
"""
JOBS = {
    "fit": [sys.executable, "-c", FIT_PROGRAM],
    "fit-after-import-torch": [sys.executable, "-c", f"import torch{FIT_PROGRAM}"],
    "demo": [VIREM, "demo", "--device", "cpu"],
}


def measure_wall_time(command: list[str], copy_count: int = 1) -> float:
    """Return the seconds until `copy_count` simultaneous copies of `command` have all exited."""

    def run_copy(_: int) -> None:
        with tempfile.TemporaryDirectory() as directory:
            result = subprocess.run(command, cwd=directory, capture_output=True, text=True)
        if result.returncode:
            raise SystemExit(result.stderr)

    start = time.perf_counter()
    with ThreadPoolExecutor(copy_count) as executor:
        list(executor.map(run_copy, range(copy_count)))
    return time.perf_counter() - start


def measure_beside_neighbour(command: list[str]) -> float:
    """Return the wall time of `command` while a process with spinning threads uses both cores."""
    with subprocess.Popen(
        [sys.executable, "-c", NEIGHBOUR_PROGRAM], stdout=subprocess.PIPE
    ) as neighbour:
        try:
            neighbour.stdout.readline()
            return measure_wall_time(command)
        finally:
            neighbour.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="*", choices=list(JOBS), help="By default, all.")
    job_names = parser.parse_args().jobs or JOBS
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    os.environ.pop("OMP_NUM_THREADS", None)
    print("| Job | Alone | Two copies | Beside another OpenMP process |\n|---|---|---|---|")
    for name in job_names:
        alone_s = measure_wall_time(JOBS[name])
        shared_s = measure_wall_time(JOBS[name], 2), measure_beside_neighbour(JOBS[name])
        cells = [f"{seconds:.0f} s ({seconds / alone_s:.1f}×)" for seconds in shared_s]
        print(f"| {name} | {alone_s:.0f} s | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
