"""Time a scan of partitioned Parquet in an S3 bucket relative to polars' read of the same bucket.

    python benchmarks/object_storage.py [--logs 1000] [--scratch DIRECTORY]

The server is SeaweedFS on loopback (see docs/guides/object-storage.md), so there is no network
latency and it shares the cores. Each log is one hour at 10 Hz: real driving if VIREM_DATA is set,
otherwise simulated. Start-up time is excluded, and each time is the best of three.
"""

import argparse
import os
import tempfile
import time
import warnings
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

import polars as pl
from speed_inputs import write_logs

from flows import scan
from signals.logs.discovery.source import load_contents
from signals.logs.files import find_logs
from signals.logs.settings import LogSettings
from tests import s3_server
from virem import VIREM
from virem.paths import STARTER_DIRECTORY

REPEAT_COUNT = 3
VEHICLE_COUNT = 20
URL = f"s3://{s3_server.BUCKET}/telemetry"


def upload_partitions(paths: list[Path], endpoint: str) -> None:
    client = s3_server.create_client(endpoint)
    for index, path in enumerate(paths):
        day_index, vehicle_index = divmod(index, VEHICLE_COUNT)
        day = date(2027, 1, 1) + timedelta(day_index)
        client.put(f"telemetry/vehicle=van{vehicle_index}/date={day}/part-0.parquet", path)


def read_with_polars(endpoint: str) -> None:
    options = {
        "aws_endpoint_url": endpoint,
        "aws_access_key_id": s3_server.ACCESS_KEY,
        "aws_secret_access_key": s3_server.SECRET_KEY,
        "aws_region": "us-east-1",
        "aws_allow_http": "true",
    }
    pl.scan_parquet(
        f"{URL}/**/*.parquet", storage_options=options, credential_provider=None
    ).collect()


def download_logs() -> None:
    for content in load_contents(find_logs([URL], LogSettings())):
        assert content.digest, content.problem


def measure_seconds(function: Callable[[], object]) -> float:
    durations = []
    for _ in range(REPEAT_COUNT):
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return min(durations)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--logs", type=int, default=1000)
    parser.add_argument("--scratch", type=Path)
    options = parser.parse_args()
    if not s3_server.find_weed():
        raise SystemExit("This needs SeaweedFS's `weed` on PATH.")
    warnings.simplefilter("ignore")
    with (
        tempfile.TemporaryDirectory() as temporary,
        s3_server.run_s3_server(Path(temporary)) as endpoint,
    ):
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ.update(s3_server.build_environment(endpoint))
        source = "real" if os.environ.get("VIREM_DATA") else "simulated"
        scratch = options.scratch or Path(temporary, "scratch")
        trips = write_logs(scratch, source, options.logs, suffix="parquet") / "trips"
        upload_partitions(sorted(trips.iterdir()), endpoint)
        model = VIREM.load(STARTER_DIRECTORY)
        jobs = {
            "polars, read the bucket": lambda: read_with_polars(endpoint),
            "virem, list the bucket": lambda: find_logs([URL], LogSettings()),
            "virem, list, fetch and hash": download_logs,
            "virem, scan the bucket": lambda: scan(URL, model=model),
            "virem, scan the same on disk": lambda: scan(trips, model=model),
        }
        seconds = {name: measure_seconds(job) for name, job in jobs.items()}
    print(f"{'':30}{'Seconds':>9}{'Ratio':>8}")
    for name, duration in seconds.items():
        print(f"{name:30}{duration:9.2f}{duration / seconds['polars, read the bucket']:8.1f}")


if __name__ == "__main__":
    main()
