"""Scan time as a multiple of polars' bare read on two threads, and the time of a large rescan.

    python benchmarks/speed_table.py [--logs KIND ...] [--through command python flow]

It needs VIREM_DATA, and 4 GB of scratch space. Each interface scans all inputs in one process.
Start-up is excluded: imports by a first scan of one short log, and the remaining fixed cost by
subtracting the time of a second. On a machine with more cores, run it under `taskset -c 0,1`.
"""

import argparse
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from speed_timing import VIREM_COMMAND, generate_input, time_command, time_job


class LogKind(NamedTuple):
    title: str
    source: str
    count: int
    minutes: int = 60
    rate_hz: int = 10
    suffix: str = "csv"
    gps: bool = False


LOG_KINDS = {
    "phone": LogKind("10 Hz CSV of a phone that rattles", "phone", 600),
    "shrp2": LogKind("10 Hz CSV of SHRP2 driving", "shrp2", 800),
    "fast-csv": LogKind("100 Hz CSV", "real", 80, rate_hz=100),
    "parquet": LogKind("10 Hz Parquet", "shrp2", 1_000, suffix="parquet"),
    "short-csv": LogKind("One-minute CSVs", "shrp2", 10_000, minutes=1),
    "gps": LogKind("100 Hz Parquet with GPS", "real", 100, rate_hz=100, suffix="parquet", gps=True),
}
DEFAULT_ROWS = ["phone", "shrp2", "fast-csv", "parquet", "rescan"]
INTERFACES = ["command", "python", "flow"]
RESCAN_KIND = LogKind("", "shrp2", 170)
"""With a threshold of 0, it has about 50,000 events."""


def generate_logs(kind: LogKind, scratch: Path, scale: float) -> Path:
    count = max(1, round(kind.count * scale))
    return generate_input("write_logs", scratch, kind.source, count, *kind[3:])


def time_best_rounds(job: str, warm_up: Path, inputs: list[Path], round_count: int) -> list[float]:
    """Return the job's cold and warm time on `warm_up`, and then its best time on each input."""
    seconds = [t.seconds for t in time_job(job, warm_up, warm_up, *inputs * round_count)]
    return seconds[:2] + [min(seconds[2 + index :: len(inputs)]) for index in range(len(inputs))]


def print_scan_table(
    directories: dict[str, Path], warm_up: Path, interfaces: list[str], round_count: int
) -> None:
    inputs = list(directories.values())
    _, _, *reads_s = time_best_rounds("threaded_read", warm_up, inputs, round_count + 1)
    for interface in interfaces:
        cold_s, warm_s, *scans_s = time_best_rounds(
            f"scan_{interface}", warm_up, inputs, round_count
        )
        print(f"Through {interface}: one short log takes {cold_s:.2f} s, then {warm_s:.2f} s")
        for (title, directory), read_s, scan_s in zip(
            directories.items(), reads_s, scans_s, strict=True
        ):
            print(
                f"  {title:36}{len(list(directory.glob('trips/*'))):7,} logs: "
                f"read {read_s:5.2f} s, scan {scan_s:5.2f} s, "
                f"{(scan_s - warm_s) / read_s:4.1f} times the read",
                flush=True,
            )


def print_rescan_times(directory: Path) -> None:
    """Time whole commands, from the start of Python."""
    from flows.storage.directory import open_review_database

    output_directory = directory / "out"
    shutil.rmtree(output_directory, ignore_errors=True)
    command = (
        VIREM_COMMAND,
        "scan",
        directory / "trips",
        "--threshold",
        0,
        "--out",
        output_directory,
    )
    first, _ = time_command(*command)
    unchanged, _ = time_command(*command)
    with open_review_database(output_directory) as database:
        event_ids = list(database.events.load())
        database.reviews.add_verdict(event_ids[0], "L3", "benchmark")
    after_verdict, _ = time_command(*command)
    print(
        f"{len(event_ids):,} listed events: first scan {first.seconds:.1f} s, unchanged rescan "
        f"{unchanged.seconds:.2f} s, rescan after one verdict {after_verdict.seconds:.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", nargs="+", choices=[*LOG_KINDS, "rescan"], default=DEFAULT_ROWS)
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--rounds", type=int, default=1, help="report the best of this many")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of logs")
    parser.add_argument("--scratch", type=Path, help="keep the inputs here, for the next run")
    options = parser.parse_args()
    with TemporaryDirectory() as temporary:
        os.environ["PREFECT_HOME"] = f"{temporary}/prefect"
        scratch = (options.scratch or Path(temporary)).absolute()
        kinds = [LOG_KINDS[row] for row in options.logs if row in LOG_KINDS]
        if directories := {k.title: generate_logs(k, scratch, options.scale) for k in kinds}:
            warm_up = generate_logs(LOG_KINDS["short-csv"], scratch, scale=0)
            print_scan_table(directories, warm_up, options.through, options.rounds)
        if "rescan" in options.logs:
            print_rescan_times(generate_logs(RESCAN_KIND, scratch, options.scale))


if __name__ == "__main__":
    main()
