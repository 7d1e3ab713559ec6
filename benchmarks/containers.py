"""Time a scan of each container format relative to polars' read of it, both on two threads.

    python benchmarks/containers.py [--logs 100] [--only json] [--scratch DIRECTORY]

Each log is one hour at 10 Hz: real driving if VIREM_DATA is set, otherwise simulated. Start-up
time is excluded.
"""

import argparse
import gzip
import os
import tempfile
import time
import warnings
import zipfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import polars as pl
from speed_inputs import write_logs

from flows import scan
from virem import VIREM
from virem.paths import STARTER_DIRECTORY

REPEAT_COUNT = 3


class Container(NamedTuple):
    suffix: str
    write: Callable[[pl.DataFrame, Path], object]
    read: Callable[[Path], object]


def write_zip(log: pl.DataFrame, path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{path.stem}.csv", log.write_csv())


def read_zip(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        pl.read_csv(archive.read(f"{path.stem}.csv"))


def write_nested(log: pl.DataFrame, path: Path) -> None:
    log.select("time", accel=pl.struct(x="accel_x", y="accel_y", z="accel_z")).write_ndjson(path)


def write_long(log: pl.DataFrame, path: Path) -> None:
    rows = log.unpivot(index="time", variable_name="channel")
    rows.sort("time", maintain_order=True).write_csv(path)


def write_dated(log: pl.DataFrame, path: Path) -> None:
    timestamps = (pl.col("time") * 1000 + 1.8e12).round().cast(pl.Datetime("ms"))
    log.with_columns(time=timestamps.dt.strftime("%FT%T%.3fZ")).write_csv(path)


CONTAINERS = {
    "JSON": Container("json", pl.DataFrame.write_json, pl.read_json),
    "JSON, wrapped": Container(
        "json",
        lambda log, path: path.write_text(f'{{"device": "a", "samples": {log.write_json()}}}'),
        pl.read_json,
    ),
    "JSON Lines": Container("jsonl", pl.DataFrame.write_ndjson, pl.read_ndjson),
    "JSON Lines, nested": Container("jsonl", write_nested, pl.read_ndjson),
    "Long CSV": Container("csv", write_long, pl.read_csv),
    "CSV with dates": Container("csv", write_dated, pl.read_csv),
    "CSV in zip": Container("zip", write_zip, read_zip),
    "CSV in gzip": Container(
        "csv.gz",
        lambda log, path: path.write_bytes(gzip.compress(log.write_csv().encode(), 6)),
        lambda path: pl.read_csv(gzip.decompress(path.read_bytes())),
    ),
}


def measure_min_seconds(function: Callable[[], object]) -> tuple[float, float]:
    """Return the minimum wall time and CPU time of `function`, after one warm-up call."""
    runs = []
    for _ in range(1 + REPEAT_COUNT):
        wall, cpu = time.perf_counter(), time.process_time()
        function()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return min(wall for wall, _ in runs[1:]), min(cpu for _, cpu in runs[1:])


def benchmark_container(name: str, csv_paths: list[Path], directory: Path, model: VIREM) -> None:
    container = CONTAINERS[name]
    directory.mkdir(exist_ok=True)
    paths = [directory / f"{path.stem}.{container.suffix}" for path in csv_paths]
    for source, path in zip(csv_paths, paths, strict=True):
        container.write(pl.read_csv(source), path)
    with ThreadPoolExecutor(2) as threads:
        read_times = measure_min_seconds(lambda: list(threads.map(container.read, paths)))
    scan_times = measure_min_seconds(lambda: scan(paths, model=model))
    wall, cpu = (
        scan_time / read_time for scan_time, read_time in zip(scan_times, read_times, strict=True)
    )
    print(f"{name:20}{read_times[0]:8.2f}{scan_times[0]:8.2f}{wall:8.1f}{cpu:11.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--logs", type=int, default=100, help="below 200, no worker process starts")
    parser.add_argument("--only", default="", help="substring of the container names to run")
    parser.add_argument("--scratch", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as temporary:
        scratch = options.scratch or Path(temporary)
        source = "real" if os.environ.get("VIREM_DATA") else "simulated"
        csv_paths = sorted((write_logs(scratch, source, options.logs) / "trips").iterdir())
        model = VIREM.load(STARTER_DIRECTORY)
        print(f"{'':20}{'Bare s':>8}{'Scan s':>8}{'Ratio':>8}{'CPU ratio':>11}")
        for index, name in enumerate(CONTAINERS):
            if options.only.lower() in name.lower():
                benchmark_container(name, csv_paths, scratch / f"container-{index}", model)


if __name__ == "__main__":
    main()
