"""Scans of object storage, partitions, date ranges, and logs that share an impact."""

import gzip
import io
from datetime import date

import numpy as np
import polars as pl
import pytest

import flows
from flows.config.scan import ScanSettings
from flows.fleet.scan.stage import scan_logs
from signals.errors import InputError, StorageError
from signals.logs.settings import LogSettings
from tests.signals.logs.discovery.exports import create_phyphox_export
from tests.signals.logs.drives import AXES, EPOCH, create_log

PEAK_ROW = 7006


def create_noisy_log(seed, crash_g=12):
    noise = np.random.default_rng(seed).normal(0, 0.03, (3, 12_000))
    axes = [(pl.col(axis) + values).round(3) for axis, values in zip(AXES, noise, strict=True)]
    return create_log(100, crash_g=crash_g).with_columns(pl.col("time") + EPOCH + 999 * seed, *axes)


def put_partition(bucket, vehicle, day, seed):
    create_noisy_log(seed).write_parquet(buffer := io.BytesIO())
    name = f"vehicle={vehicle}/date=2027-01-{day:02}/part-0.parquet"
    bucket.put(name, buffer.getvalue())
    return name


@pytest.fixture
def scan(tmp_path, scan_model):
    def run_scan(trips):
        settings = ScanSettings(model=scan_model)
        return scan_logs([trips], tmp_path / "out", settings, LogSettings(), report=False)

    return run_scan


def test_bucket_is_scanned_incrementally_and_survives_an_outage(
    bucket, scan, tmp_path, monkeypatch
):
    monkeypatch.setattr("signals.io.object_storage.MAX_RETRIES", 0)
    first = put_partition(bucket, "van17", 5, seed=1)
    bucket.put("broken.csv", "oops")
    result = scan(bucket.url)
    assert result.detections.select("trip", "vehicle", "file").rows() == [
        ("van17/2027-01-05/part-0", "van17", f"{bucket.url}/{first}")
    ]
    assert list(result.skipped) == [f"{bucket.url}/broken.csv"]
    assert bucket.pop_fetched_names() == ["broken.csv", first]

    second = put_partition(bucket, "van17", 6, seed=2)
    tables = {path: path.read_bytes() for path in (tmp_path / "out").glob("*.csv")}
    bucket.proxy.get_fault = lambda path: None if "?" in path else (400, "ExpiredToken")
    with pytest.raises(StorageError, match="expired"):
        scan(bucket.url)
    assert {path: path.read_bytes() for path in tables} == tables

    bucket.proxy.get_fault = lambda path: None
    bucket.proxy.requests.clear()
    assert len(scan(bucket.url).detections) == 2
    assert [method for method, _ in bucket.proxy.requests] == ["GET", "GET"]
    assert bucket.pop_fetched_names() == [second]


def test_commands_take_urls_and_write_no_credentials(bucket, virem, scan_model, tmp_path):
    names = [put_partition(bucket, "van17", day, seed=day) for day in (4, 5, 6)]
    inspected = virem("inspect", f"{bucket.url}/{names[0]}")
    assert "van17/2027-01-04/part-0, of vehicle van17" in inspected.out

    bucket.put("events.csv", f"trip,time,level\nvan17/2027-01-04/part-0,{EPOCH + 4066},L1\n")
    events, store = f"{bucket.url}/events.csv", tmp_path / "windows.h5"
    assert virem("ingest", bucket.url, "--events", events, "--out", store).status == 0

    bucket.proxy.requests.clear()
    options = ["--model", scan_model, "--out", tmp_path / "out", "--since", "2027-01-05"]
    scanned = virem("scan", f"{bucket.url}/vehicle=van17/", *options, "--until", "2027-01-05")
    assert scanned.status == 0
    assert "outside the date range (2)" in scanned.out
    assert bucket.pop_fetched_names() == [names[1]]
    for path in [store, *(tmp_path / "out").rglob("*.*")]:
        assert b"dummy" not in path.read_bytes()

    bucket.proxy.get_fault = lambda path: (403, "InvalidAccessKeyId")
    failed = virem("scan", bucket.url, *options)
    assert failed.status == 2
    assert "credentials are expired" in failed.err
    assert "dummy" not in failed.err


def test_backfill_keeps_the_results_of_other_dates(tmp_path, scan_model):
    (tmp_path / "logs").mkdir()
    for day in 4, 5, 6:
        create_noisy_log(day).write_parquet(tmp_path / f"logs/2027-01-0{day}.parquet")

    def scan_trips(**dates):
        frame = flows.scan(tmp_path / "logs", tmp_path / "out", model=scan_model, **dates)
        return sorted(frame["trip"])

    assert scan_trips(since="2027-01-06") == ["2027-01-06"]
    assert scan_trips(until=date(2027, 1, 4)) == ["2027-01-04", "2027-01-06"]
    with pytest.raises(InputError, match=r"since must be a date .* got '05/01/2027'"):
        scan_trips(since="05/01/2027")


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
@pytest.mark.parametrize("split_row", [PEAK_ROW - 12, PEAK_ROW - 3, PEAK_ROW + 3])
def test_impact_in_rotated_files_keeps_one_id_as_they_arrive(scan, tmp_path, order, split_row):
    (logs := tmp_path / "logs").mkdir()
    log, ids = create_noisy_log(1), set()
    for index in order:
        (log[split_row:] if index else log[:split_row]).write_csv(logs / f"part-{index}.csv")
        detections = scan(logs).detections
        ids |= set(detections["id"])
    assert detections["delta_v_kmh"].to_list() == [pytest.approx(42.4, abs=2)]
    assert len(ids) == 1


def test_impact_in_overlapping_fast_logs_is_listed_once(scan, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    create_noisy_log(1)[:9000].write_csv(logs / "morning.csv")
    (event_id,) = scan(logs).detections["id"]
    create_noisy_log(1)[5004:].write_csv(logs / "export.csv")
    assert scan(logs).detections["id"].to_list() == [event_id]
    create_noisy_log(2)[5004:].write_csv(logs / "another-crash.csv")
    assert len(scan(logs).detections) == 2


def test_late_companion_is_read_and_a_truncated_log_is_scanned_and_reported(scan, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    export = create_phyphox_export(crash_g=12)
    (logs / "Accelerometer.csv").write_text(export["Accelerometer.csv"])
    assert scan(logs).detections["speed_kmh"].to_list() == [None]
    (logs / "Location.csv").write_text(export["Location.csv"])
    assert scan(logs).detections["speed_kmh"][0] > 30

    (logs / "cut.csv.gz").write_bytes(
        gzip.compress(create_noisy_log(1).write_csv().encode())[:-9000]
    )
    result = scan(logs)
    assert "cut" in result.detections["trip"]
    assert "truncated" in result.skipped[str(logs / "cut.csv.gz")]
