"""Time and peak memory of each job beside its peer, on simulated driving.

    python benchmarks/speed.py [start] [logs] [step] [fit] [--hours 10 1000]

A job's start-up is its time on one log, and ratios exclude it. 1,000 hours of logs take 1 GB of
scratch space. speed_table.py times the scan on real driving.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from speed_timing import VIREM_COMMAND, Timing, generate_input, time_command, time_job

READ_JOBS = ("serial_read", "threaded_read")
STAGE_JOBS = [f"{s}_{way}" for s in ("scan", "ingest") for way in ("command", "python", "flow")]
MIN_RATIO_HOURS = 100
"""With fewer, the time after start-up is smaller than the variation of start-up itself."""
MAX_PEER_HOURS = 1_000
"""The LightGBM scan is too slow to time on more."""


def print_timing(name: str, timing: Timing, remark: str = "") -> None:
    print(f"  {name:26}{timing.seconds:8.2f} s {timing.megabytes:7.0f} MB  {remark}", flush=True)


def time_start_up(scratch: Path) -> None:
    print("Whole commands, the median of three runs")
    log = generate_input("write_logs", scratch, "simulated", 1) / "trips/00000.csv"
    with TemporaryDirectory() as output_directory:
        commands = {
            "virem --help": [["--help"]] * 3,
            "virem inspect, one hour": [["inspect", log]] * 3,
            "virem scan, one hour": [
                ["scan", log, "--out", f"{output_directory}/{i}"] for i in range(3)
            ],
        }
        for name, runs in commands.items():
            print_timing(name, sorted(time_command(VIREM_COMMAND, *run)[0] for run in runs)[1])


def time_log_jobs(scratch: Path, hours: int) -> None:
    print(f"{hours:,} one-hour logs")
    directories = [generate_input("write_logs", scratch, "simulated", n) for n in (1, hours)]
    net_s: dict[str, float] = {}
    for name in [*READ_JOBS, *["lightgbm_scan"] * (hours <= MAX_PEER_HOURS), *STAGE_JOBS]:
        start_up, total = (time_job(name, directory)[0] for directory in directories)
        net_s[name] = total.seconds - start_up.seconds
        remark = f"{start_up.seconds:.2f} s is start-up"
        if name in STAGE_JOBS and hours >= MIN_RATIO_HOURS:
            remark += f"; {net_s[name] / min(map(net_s.get, READ_JOBS)):.1f} times the faster read"
            if name.startswith("scan") and "lightgbm_scan" in net_s:
                remark += f", {net_s['lightgbm_scan'] / net_s[name]:.1f} times as fast as LightGBM"
        print_timing(name, total, remark)


def time_training_steps(scratch: Path) -> None:
    print("20 training steps of the VI-REM paper's model, batch 512")
    file = generate_input("write_windows", scratch, 2_400)
    (peer,), (grid,) = time_job("umnn_steps", file), time_job("grid_steps", file)
    print_timing("umnn_steps", peer)
    print_timing("grid_steps", grid, f"{peer.seconds / grid.seconds:.1f} times as fast")


def time_fits(scratch: Path, window_counts: list[int]) -> None:
    print("The default fit")
    for count in window_counts:
        (timing,) = time_job("fit", generate_input("write_windows", scratch, count))
        print_timing(f"{count:,} windows", timing)


def main() -> None:
    parts = ["start", "logs", "step", "fit"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts, help="by default, all")
    parser.add_argument("--hours", nargs="+", type=int, default=[10, 1_000])
    parser.add_argument("--windows", nargs="+", type=int, default=[2_400, 60_000, 600_000])
    parser.add_argument("--scratch", type=Path, help="keep the inputs here, for the next run")
    options = parser.parse_args()
    parts = options.parts or parts
    with TemporaryDirectory() as temporary:
        scratch = (options.scratch or Path(temporary)).absolute()
        os.environ["PREFECT_HOME"] = f"{temporary}/prefect"
        if "start" in parts:
            time_start_up(scratch)
        for hours in options.hours if "logs" in parts else ():
            time_log_jobs(scratch, hours)
        if "step" in parts:
            time_training_steps(scratch)
        if "fit" in parts:
            time_fits(scratch, options.windows)


if __name__ == "__main__":
    main()
