"""Later scans: which logs are read again, and what happens to the events listed before."""

import gzip
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from flows.fleet.review.stage import import_claims
from flows.fleet.scan import configuration, scoring, updating
from flows.storage.directory import open_review_database
from signals.logs.settings import LogSettings


def get_ids(result):
    return dict(result.detections.select("trip", "id").rows())


def test_unchanged_logs_are_not_opened_and_touched_ones_only_hashed(scan_environment, log_accesses):
    first = scan_environment.run_scan()
    log_accesses.update(loaded=[], parsed=[])
    assert scan_environment.run_scan().detections.equals(first.detections)
    assert log_accesses == {"loaded": [], "parsed": []}
    os.utime(scan_environment.log_directory / "van1/a.csv", (1e9, 1e9))
    for _ in range(2):
        assert scan_environment.run_scan().detections.equals(first.detections)
    assert log_accesses == {"loaded": ["a"], "parsed": []}


def test_each_part_of_the_cache_key_causes_a_rescan(scan_environment, other_model, monkeypatch):
    first, options = scan_environment.run_scan(), {}
    for threshold in 0.6, 0.3:
        assert scan_environment.run_scan(threshold=threshold).counts["read"] == 0
    changes = {"model": other_model}, {"logs": LogSettings(unit="g")}, {"large_delta_v_kmh": 25}, {}
    for change in changes:
        options |= change
        if not change:
            monkeypatch.setattr(configuration, "PIPELINE_VERSION", 0)
        result = scan_environment.run_scan(**options)
        assert (result.counts["read"], get_ids(result)) == (3, get_ids(first))


def test_repeated_top_n_reads_nothing(scan_environment):
    scan_environment.run_scan(top=4)
    assert scan_environment.run_scan(top=4).counts["read"] == 0


def test_log_is_read_again_after_a_transient_error(scan_environment, monkeypatch):
    def fail_on_trip_a(content, settings, read_log=scoring.read_log):
        if content.log.name == "a":
            raise MemoryError
        return read_log(content, settings)

    with monkeypatch.context() as patch:
        patch.setattr(scoring, "read_log", fail_on_trip_a)
        assert len(scan_environment.run_scan().skipped) == 1
    assert get_ids(scan_environment.run_scan()).keys() == {"a", "b"}


def test_ids_survive_growth_renaming_and_compression(scan_environment, tmp_path):
    before = get_ids(scan_environment.run_scan())
    grown = scan_environment.write_log("van1/a.csv", {20: 12, 90: 9}, seconds=120, seed=1)
    grown.with_name("monday.csv.gz").write_bytes(gzip.compress(grown.read_bytes()))
    grown.unlink()
    renamed = scan_environment.log_directory / "van2/b.csv"
    renamed.rename(renamed.with_name("tuesday.csv"))
    rows = scan_environment.run_scan().detections["trip", "time", "id"].rows()
    ids = {(trip, time): event_id for trip, time, event_id in rows}
    assert (ids["monday", 20], ids["tuesday", 40], len(rows)) == (before["a"], before["b"], 3)
    assert set(scan_environment.run_scan(out=tmp_path / "new").detections["id"]) == {*ids.values()}


def test_crash_at_the_end_of_a_partly_written_log_keeps_its_id(scan_environment):
    scan_environment.write_log("van4/d.csv", {30: 12}, seconds=30.1, seed=4)
    before = get_ids(scan_environment.run_scan())
    scan_environment.write_log("van4/d.csv", {30: 12}, seconds=60, seed=4)
    after = scan_environment.run_scan()
    assert (get_ids(after), len(after.detections)) == (before, 3)
    assert "padded" not in scan_environment.read_rows()["d"]["flags"]


@pytest.mark.parametrize(
    ("modify_log", "expected_state"),
    [
        (lambda environment, log: log.unlink(), "missing"),
        (lambda environment, log: log.write_text("garbage"), "unreadable"),
        (lambda environment, log: environment.write_log("van1/a.csv", seed=9), "changed"),
    ],
)
def test_event_outlives_its_log(scan_environment, other_model, modify_log, expected_state):
    before = get_ids(scan_environment.run_scan())
    log = scan_environment.log_directory / "van1/a.csv"
    original = log.read_bytes()
    modify_log(scan_environment, log)
    for model in (scan_environment.model_directory, other_model):
        result = scan_environment.run_scan(model=model)
        assert get_ids(result) == before
        assert len({listed.record.model_checksum for listed in result.queue}) == 1
        assert scan_environment.read_rows()["a"]["log"] == expected_state
    log.write_bytes(original)
    assert get_ids(scan_environment.run_scan()) == before
    assert scan_environment.read_rows()["a"]["log"] == "current"


def test_event_outlives_its_log_after_an_interrupted_scan(scan_environment, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("flows.fleet.scan.stage.finalize_scan", interrupt)
        with pytest.raises(KeyboardInterrupt):
            scan_environment.run_scan()
    (scan_environment.log_directory / "van1/a.csv").unlink()
    scan_environment.write_log("van2/b.csv", seed=9)
    result = scan_environment.run_scan()
    assert (get_ids(result).keys(), result.counts["new"]) == ({"a", "b"}, 2)


def test_other_crash_with_the_same_name_and_time_gets_another_id(scan_environment):
    scan_environment.run_scan()
    scan_environment.write_log("van1/a.csv", {20: 12}, seed=9)
    assert scan_environment.run_scan().detections.filter(trip="a")["id"].n_unique() == 2


def test_scanning_other_inputs_keeps_the_earlier_events(scan_environment):
    for vehicle in "van1", "van2":
        scan_environment.run_scan(trips=scan_environment.log_directory / vehicle)
    states = {trip: row["log"] for trip, row in scan_environment.read_rows().items()}
    assert states == {"a": "not scanned", "b": "current"}


def test_removed_events_are_reported_once_with_their_reason(scan_environment):
    before, after = (scan_environment.run_scan(**options) for options in ({"threshold": 0}, {}))
    removed = {event.id: event.reason for event in after.results.summary.removed}
    expected_ids = set(before.detections["id"]) - set(after.detections["id"])
    assert removed == dict.fromkeys(expected_ids, "threshold") != {}
    assert not scan_environment.run_scan().results.summary.removed


def test_log_being_written_is_deferred_until_the_timeout(scan_environment, monkeypatch):
    for name in ("van2/b.csv", "van3/c.csv"):
        os.utime(scan_environment.log_directory / name, (1e9, 1e9))
    first = scan_environment.run_scan(settle_s=3600)
    assert (first.counts["waiting"], list(get_ids(first))) == (1, ["b"])
    monkeypatch.setattr(updating, "SETTLE_TIMEOUT_S", 0)
    assert get_ids(scan_environment.run_scan(settle_s=3600)).keys() == {"a", "b"}


def test_deferred_log_keeps_its_events_when_the_model_changes(scan_environment, other_model):
    before = get_ids(scan_environment.run_scan())
    for name in ("van2/b.csv", "van3/c.csv"):
        os.utime(scan_environment.log_directory / name, (1e9, 1e9))
    for settle_s, expected_state in (3600, "not scanned"), (0, "current"):
        assert get_ids(scan_environment.run_scan(settle_s, model=other_model)) == before
        assert scan_environment.read_rows()["a"]["log"] == expected_state


def test_deleted_cache_is_rebuilt(scan_environment):
    before = scan_environment.run_scan()
    (scan_environment.output_directory / "record.sqlite").unlink()
    after = scan_environment.run_scan()
    assert after.counts["read"] == 3
    assert after.detections.equals(before.detections)


def test_rescan_after_a_verdict_loads_no_model(scan_environment, tmp_path):
    trips, directory = scan_environment.log_directory, scan_environment.output_directory
    (trips / "junk.csv").write_text("junk")
    (trips / "dangling.csv").symlink_to("missing")
    planar = scan_environment.write_log("van4/planar.csv", seed=5)
    pl.read_csv(planar).drop("accel_z").write_csv(planar)
    event_id = get_ids(scan_environment.run_scan(report=True, logs=LogSettings()))["a"]
    (tmp_path / "claims.csv").write_text("trip,time\nc,30\nelsewhere,30\n")
    import_claims(tmp_path / "claims.csv", directory)
    with open_review_database(directory) as database:
        database.reviews.add_verdict(event_id, "L2", "reviewer")

    block_imports = "import sys; sys.modules.update(torch=None, sklearn=None, prefect=None)"
    command = [sys.executable, "-c", f"{block_imports}; from flows.cli import main; main()", "scan"]
    arguments = [trips, "--model", scan_environment.model_directory, "--out", directory]
    process = subprocess.run([*command, *arguments], capture_output=True, text=True)
    assert process.returncode == 3, process.stderr
    assert scan_environment.read_rows()["a"]["verdict"] == "L2"


def test_results_are_rewritten_only_if_they_differ(scan_environment):
    directory, modified_ns = scan_environment.output_directory, []
    for _ in range(3):
        scan_environment.run_scan(report=True)
        modified_ns.append((directory / "report.pdf").stat().st_mtime_ns)
    assert modified_ns[1] == modified_ns[2]
    (directory / "report.html").unlink()
    scan_environment.run_scan(report=True)
    assert (directory / "report.html").exists()


def test_fleet_table_counts_a_recording_once_and_outlives_its_log(scan_environment):
    trips = scan_environment.log_directory
    scan_environment.write_log("van4/d.csv", seed=4, start=1.8e9, speed=20.0)
    scan_environment.run_scan()
    (trips / "van4/d.csv").unlink()
    scan_environment.write_log("van4/grown.csv", seconds=180, seed=4, start=1.8e9, speed=20.0)
    (trips / "van1/a.csv").rename(trips / "van1/renamed.csv")
    (trips / "van3/c.csv").unlink()
    scan_environment.run_scan()
    table = pl.read_csv(scan_environment.output_directory / "fleet.csv").sort("vehicle")
    assert table["vehicle", "week", "hours", "km", "unreviewed"].rows() == [
        ("van1", None, 0.017, None, 1),
        ("van2", None, 0.017, None, 1),
        ("van3", None, 0.017, None, 0),
        ("van4", "2027-01-11", 0.05, 3.6, 0),
    ]


def test_summary_and_fleet_table_count_the_same_hours(scan_environment):
    trips, directory = scan_environment.log_directory, scan_environment.output_directory
    shutil.copy(trips / "van1/a.csv", trips / "van1/copy.csv")
    scan_environment.write_log("van4/d.csv", seed=4, start=1.8e9)
    scan_environment.write_log("van4/grown.csv", seconds=180, seed=4, start=1.8e9)
    scan_environment.run_scan(report=True)
    hours = json.loads((directory / "metrics.json").read_text())["hours"]
    assert hours == pytest.approx(0.1, abs=0.002)
    assert hours == pytest.approx(pl.read_csv(directory / "fleet.csv")["hours"].sum(), abs=0.002)


def test_every_listed_event_has_a_current_trace(scan_environment):
    for seconds, options in (30.1, {}), (90, {"top": 8}):
        scan_environment.write_log("van4/d.csv", {30: 12}, seconds=seconds, seed=4)
        queue = scan_environment.run_scan(**options).queue
    with open_review_database(scan_environment.output_directory) as database:
        for listed in queue:
            trace = database.events.load_trace(listed.id)
            peak = trace.accel[np.abs(trace.time).argmin()]
            np.testing.assert_allclose(peak, listed.event.window[25], rtol=1e-3, atol=1e-4)
            assert listed.event.metrics.delta_v_kmh < 50 or trace.time[-1] > 29.8
