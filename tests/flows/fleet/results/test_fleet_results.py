import hashlib
import os
import shutil
from datetime import UTC, date, datetime

import polars as pl
import pytest
from pypdf import PdfReader

from flows.storage.directory import open_review_database
from signals.clock import DAY_S

MONDAY_S = datetime(2026, 1, 5, 9, tzinfo=UTC).timestamp()


@pytest.fixture
def empty_environment(scan_environment):
    shutil.rmtree(scan_environment.log_directory)
    return scan_environment


def test_silence_follows_the_dates_of_the_data_and_not_the_scans(empty_environment):
    def write_log(vehicle, day):
        name = f"{vehicle}/{day}.csv"
        return empty_environment.write_log(name, seed=day, start=MONDAY_S + day * DAY_S)

    def summarize(**options):
        return empty_environment.run_scan(vehicles=["absent"], **options).results.summary

    for vehicle, day in ("current", 9), ("weekend", 7), ("wrong-clock", 30_000):
        write_log(vehicle, day)
    oldest_log = write_log("lost", 0)
    expected = {"absent": None, "lost": datetime(2026, 1, 5, 9, 0, 59, 900_000)}
    for _ in range(2):
        summary = summarize()
        assert summary.silent == expected
        assert summary.date_range == (date(2026, 1, 5), date(2026, 1, 14))
    assert [*summarize(silent_days=1).silent] == ["absent", "lost", "weekend"]
    oldest_log.unlink()
    assert summarize().silent == expected
    write_log("lost", 8)
    assert [*summarize().silent] == ["absent"]


def test_undated_vehicles_are_silent_by_their_files_times(scan_environment):
    os.utime(scan_environment.log_directory / "van2/b.csv", (MONDAY_S, MONDAY_S))
    for _ in range(2):
        assert [*scan_environment.run_scan().results.summary.silent] == ["van2"]


def test_a_frozen_sensor_qualifies_the_finding_unless_the_vehicle_stood_still(empty_environment):
    def count_frozen_trips(speed):
        path = empty_environment.write_log("van/a.csv", seconds=120, speed=speed)
        row_index = pl.int_range(pl.len())
        held_rows = pl.when(row_index.is_between(300, 600)).then(300).otherwise(row_index)
        pl.read_csv(path).with_columns(pl.col("^accel.*$").gather(held_rows)).write_csv(path)
        return empty_environment.run_scan().results.summary.frozen_trips

    assert (count_frozen_trips(15.0), count_frozen_trips(0.0)) == (1, 0)


def test_manoeuvres_are_listed_once_and_outlive_their_log(empty_environment):
    path = empty_environment.write_log("van/a.csv", start=MONDAY_S)
    braking = pl.int_range(pl.len()).is_between(200, 214) * 0.5
    pl.read_csv(path).with_columns(pl.col("accel_x") - braking).write_csv(path)
    shutil.copy(path, path.with_name("copy.csv"))
    empty_environment.write_log("other/b.csv", seed=1)
    for _ in range(2):
        empty_environment.run_scan()
        manoeuvres, vehicles = (
            pl.read_csv(empty_environment.output_directory / name)
            for name in ("manoeuvres.csv", "vehicles.csv")
        )
        assert manoeuvres["vehicle", "date", "kind", "duration_s"].rows() == [
            ("van", "2026-01-05 09:00:20", "braking", 1.5)
        ]
        assert vehicles["vehicle", "braking_events"].rows() == [("van", 1), ("other", 0)]
        shutil.rmtree(path.parent, ignore_errors=True)
        empty_environment.write_log("other/c.csv", seed=2)


def test_an_incident_report_needs_only_the_review_database(scan_environment, virem):
    position = {"latitude": 40.75, "longitude": -73.99, "speed": 12.0}
    log = scan_environment.write_log("van1/a.csv", {20: 12}, seed=1, start=MONDAY_S, **position)
    model_file = scan_environment.model_directory / "model.safetensors"
    checksums = [hashlib.sha256(path.read_bytes()).hexdigest() for path in (log, model_file)]
    scan_environment.run_scan()
    event_id, directory = scan_environment.read_rows()["a"]["id"], scan_environment.output_directory
    with open_review_database(directory) as database:
        database.reviews.add_verdict(event_id, "L1", "pat")
    shutil.rmtree(scan_environment.log_directory)
    (directory / "record.sqlite").unlink()

    assert virem("incident", event_id, "--out", directory).status == 0
    pages = PdfReader(directory / "incidents" / f"{event_id}.pdf").pages
    text = " ".join(" ".join(page.extract_text() for page in pages).split())
    for expected in (
        "van1, Monday 5 January 2026, 04:00:20 EST",
        "By pat",
        "(km/h) 43",
        *checksums,
    ):
        assert expected in text
    assert "van2" not in text

    for arguments, expected in [
        (["../ev-0"], "no event with the id '../ev-0'"),
        ([""], "no event with the id ''"),
        ([event_id, "--timezone", "Mars/Olympus"], "got 'Mars/Olympus'"),
    ]:
        finished = virem("incident", *arguments, "--out", directory)
        assert (finished.status, expected in finished.err) == (2, True)
