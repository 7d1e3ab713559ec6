"""Logs that hold the same impact."""

import shutil

import polars as pl
import pytest

from flows.fleet.review.stage import import_verdicts


@pytest.fixture
def write_clip(scan_environment):
    """Write part of trip a, whose crash is at 20 s, with fewer decimals and its own clock."""
    log = pl.read_csv(scan_environment.log_directory / "van1/a.csv")

    def write_clip(name, start_s, end_s):
        clip = log.filter(pl.col("time").is_between(start_s, end_s))
        path = scan_environment.log_directory / name
        clip.with_columns(pl.col("time") - start_s).write_csv(path, float_precision=3)

    return write_clip


@pytest.mark.parametrize(("start_s", "end_s"), [(10, 40), (0, 20.5), (19.5, 30)])
def test_impact_is_listed_once_and_keeps_its_id(scan_environment, write_clip, start_s, end_s):
    before = scan_environment.run_scan().detections["id"].sort()
    write_clip("van1/0.csv", start_s, end_s)
    assert scan_environment.run_scan().detections["id"].sort().equals(before)
    rows = scan_environment.read_rows()
    assert rows["a"]["also_in"].endswith("0.csv")
    assert not rows["b"]["also_in"]


def test_most_complete_log_is_listed_until_it_changes(scan_environment, write_clip):
    write_clip("van1/0.csv", 0, 20.5)
    assert set(scan_environment.run_scan().detections["trip"]) == {"a", "b"}
    scan_environment.write_log("van1/a.csv", seed=9)
    assert set(scan_environment.run_scan().detections["trip"]) == {"0", "b"}


def test_verdict_on_either_copy_stays(scan_environment, write_clip):
    path = scan_environment.log_directory / "van1/a.csv"
    content = path.read_bytes()
    write_clip("van1/0.csv", 10, 20.5)
    path.unlink()
    scan_environment.run_scan()
    old_rows = scan_environment.read_rows()
    path.write_bytes(content)
    removed = scan_environment.run_scan().results.summary.removed
    assert [(event.trip, event.reason) for event in removed] == [("0", "duplicate")]
    new_rows = scan_environment.read_rows()
    assert set(new_rows) == {"a", "b"}

    for verdicts, rows, expected in [
        ({"0": "L2"}, old_rows, {"0": "L2", "b": ""}),
        ({"a": "L1"}, new_rows, {"0": "L2", "a": "L1", "b": ""}),
    ]:
        spreadsheet = scan_environment.write_spreadsheet(verdicts, rows=rows)
        import_verdicts(spreadsheet, scan_environment.output_directory)
        scan_environment.run_scan()
        assert {t: row["verdict"] for t, row in scan_environment.read_rows().items()} == expected


def test_copy_of_a_whole_log_is_listed_and_flagged(scan_environment):
    original_id = scan_environment.run_scan().detections.filter(trip="a")["id"].item()
    path = scan_environment.log_directory / "van1/a.csv"
    shutil.copy(path, path.with_name("0.csv"))
    scan_environment.run_scan()
    rows = scan_environment.read_rows()
    assert rows["a"]["id"] == original_id != rows["0"]["id"]
    assert "duplicate" in rows["0"]["flags"]


def test_impact_under_two_vehicles_is_listed_for_each(scan_environment, write_clip):
    write_clip("van3/0.csv", 10, 40)
    scan_environment.run_scan()
    assert all("duplicate" in scan_environment.read_rows()[trip]["flags"] for trip in ("0", "a"))


def test_same_pulse_on_other_noise_is_another_event(scan_environment):
    scan_environment.write_log("van1/0.csv", {20: 12}, seed=7, seconds=50)
    assert scan_environment.run_scan().detections["also_in"].to_list() == [None] * 3
