"""A first scan: its columns, its policies and its handling of invalid logs."""

import csv
import os
import re

import polars as pl
import pytest

import flows
from virem import VIREM

KMH_PER_G_SAMPLE = 3.53

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def run_command(scan_environment, virem):
    trips, output_directory, settings, _ = scan_environment.build_arguments()
    arguments = *trips, "--model", settings.model, "--out", output_directory
    return lambda *options: virem("scan", *arguments, *options)


def test_command_lists_each_crash_with_its_metrics(scan_environment, run_command):
    position = {"speed": 15.0, "latitude": 48.1, "longitude": 11.5}
    scan_environment.write_log("van4/d.csv", {30: 10}, seed=4, start=1000, **position)
    assert run_command().status == 0
    rows = scan_environment.read_rows()
    assert {trip: float(row["time"]) for trip, row in rows.items()} == {"a": 20, "b": 40, "d": 1030}
    row = rows["d"]
    assert float(row["peak_g"]) == pytest.approx(10, abs=0.1)
    assert float(row["delta_v_kmh"]) == pytest.approx(13 * KMH_PER_G_SAMPLE, abs=0.5)
    assert (row["direction"], row["speed_kmh"], row["latitude"]) == ("front", "54.0", "48.1")
    level_sum = sum(float(row[f"p_L{level}"]) for level in range(1, 5))
    assert level_sum == pytest.approx(float(row["p_crash"]), abs=1e-5)
    scores = [float(row["p_crash"]) for row in rows.values()]
    assert scores == sorted(scores, reverse=True)
    assert all(re.fullmatch("ev-[0-9a-f]{12}", row["id"]) for row in rows.values())
    directory = scan_environment.output_directory
    assert (directory / "skipped.csv").read_text("utf-8-sig") == "file,reason\n"
    assert {"report.html", "report.pdf"} <= {path.name for path in directory.iterdir()}
    for name in "near_crashes.csv", "sensor_faults.csv":
        assert pl.read_csv(directory / name).columns[:3] == ["id", "trip", "time"]


@pytest.mark.parametrize("options", [{}, {"top": 5}, {"threshold": 0}])
def test_scan_in_memory_equals_stored_scan(scan_environment, options):
    model = VIREM.load(scan_environment.model_directory)
    frame = flows.scan(str(scan_environment.log_directory), model=model, **options)
    stored = scan_environment.run_scan(**options).detections
    assert frame.drop("vehicle").equals(stored.drop("vehicle"))


def test_python_call_warns_of_a_skipped_log(scan_environment):
    (scan_environment.log_directory / "bad.csv").write_text("not a log\n")
    with pytest.warns(UserWarning, match="could not be|bad.csv") as warnings:
        frame = flows.scan([scan_environment.log_directory], model=scan_environment.model_directory)
    assert len(frame) == 2
    assert "bad.csv" in str(warnings[-1].message)


def test_each_log_is_loaded_once_and_each_candidate_scored_once(
    scan_environment, log_accesses, monkeypatch
):
    scored_inputs, predict = [], VIREM.predict_outcomes

    def record_inputs(model, X):
        scored_inputs.extend(row.tobytes() for row in X)
        return predict(model, X)

    monkeypatch.setattr(VIREM, "predict_outcomes", record_inputs)
    scan_environment.run_scan()
    assert [sorted(names) for names in log_accesses.values()] == [["a", "b", "c"]] * 2
    assert len(set(scored_inputs)) == len(scored_inputs) >= 2


def test_neighbouring_peaks_are_one_event(scan_environment):
    scan_environment.write_log("van4/d.csv", {20: 8, 23: 14, 27: 7, 50: 9}, seed=4)
    events = [listed.event for listed in scan_environment.run_scan(threshold=0).queue]
    times_s = [e.key.time_s for e in events if e.trip == "d" and e.metrics.peak_g > 1]
    assert sorted(times_s) == [pytest.approx(23, abs=4), 50]


def test_crash_in_the_last_sample_is_listed_and_flagged(scan_environment):
    scan_environment.write_log("van4/d.csv", {59.9: 15}, seed=4)
    scan_environment.run_scan()
    row = scan_environment.read_rows()["d"]
    assert "padded" in row["flags"]
    assert float(row["delta_v_kmh"]) == pytest.approx(15 * KMH_PER_G_SAMPLE, abs=0.5)


def test_large_delta_v_is_listed_beyond_a_top_n(scan_environment):
    assert scan_environment.run_scan(top=1).detections["listed_for"].to_list() == [
        "score",
        "delta-V",
    ]
    assert len(scan_environment.run_scan(top=1, large_delta_v_kmh=200).detections) == 1


def test_top_n_is_a_prefix_of_all_events(scan_environment, tmp_path):
    scores = scan_environment.run_scan(threshold=0, out=tmp_path / "all").detections["p_crash"]
    assert len(scores) > 10
    for top in (3, 9, 5, 1000):
        detections = scan_environment.run_scan(top=top).detections
        assert detections["p_crash"].to_list() == pytest.approx(scores[:top].to_list(), abs=2e-6)


def test_false_alarm_budget_takes_its_threshold_from_the_model(scan_environment):
    assert len(scan_environment.run_scan(false_alarms=10).detections) == 2
    assert len(scan_environment.run_scan(false_alarms=1e7).detections) > 10


def test_false_alarm_budget_falls_back_on_the_scanned_hours(scan_environment, tmp_path):
    model = VIREM.load(scan_environment.model_directory)
    model.card_["false_alarms"] = []
    model.save(tmp_path / "model")
    # Three minutes of logs allow 4.5 alarms, besides the two guaranteed crashes.
    options = {"model": tmp_path / "model", "false_alarms": 90_000}
    assert len(scan_environment.run_scan(**options).detections) == 2 + 4
    assert len(flows.scan(scan_environment.log_directory, **options)) == 2 + 4


def test_policy_option_replaces_the_configured_policy(scan_environment, run_command, tmp_path):
    (tmp_path / "c.toml").write_text("[scan]\nthreshold = 0.0\n")
    assert run_command("--top", 2, "--config", tmp_path / "c.toml").status == 0
    assert len(scan_environment.read_rows()) == 2
    assert run_command("--top", 2, "--threshold", 0.5).status == 2


def test_invalid_logs_are_skipped_and_the_others_scanned(scan_environment, run_command):
    (scan_environment.log_directory / "empty.csv").touch()
    (scan_environment.log_directory / "dangling.csv").symlink_to("missing")
    planar = scan_environment.write_log("planar.csv", {10: 9}, seed=5)
    pl.read_csv(planar).drop("accel_z").write_csv(planar)
    assert run_command().status == 3
    with (scan_environment.output_directory / "skipped.csv").open(encoding="utf-8-sig") as file:
        reasons = {row["file"].rpartition("/")[2]: row["reason"] for row in csv.DictReader(file)}
    assert reasons.keys() == {"empty.csv", "dangling.csv", "planar.csv"}
    assert "no z axis" in reasons["planar.csv"]
    assert scan_environment.read_rows().keys() == {"a", "b"}


def test_formulas_and_invalid_unicode_in_names_stay_text(scan_environment):
    scan_environment.write_log("van4/=1+1.csv", {10: 9}, seed=4, start=-50)
    scan_environment.write_log(os.fsdecode(b"van5/caf\xe9.csv"), {10: 9}, seed=5)
    assert len(scan_environment.run_scan().detections) == 4
    assert scan_environment.read_rows()["'=1+1"]["time"] == "-40.0"
    assert scan_environment.run_scan().counts["read"] == 0


def test_foreign_directory_is_not_written(scan_environment, run_command):
    directory = scan_environment.output_directory
    directory.mkdir()
    (directory / "detections.csv").write_text("mine")
    assert run_command().status == 2
    assert [path.read_text() for path in directory.iterdir()] == ["mine"]


def test_output_directory_may_be_inside_the_log_directory(scan_environment):
    for _ in range(2):
        result = scan_environment.run_scan(out=scan_environment.log_directory / "out")
    assert result.counts["logs"] == 3


def test_unreadable_trip_does_not_hide_a_later_crash_in_its_file(scan_environment):
    path = scan_environment.write_log("van4/day.csv", {30: 10}, seed=4, trip="second")
    valid = pl.read_csv(path)
    too_slow = valid.head(100).with_columns(time=pl.col("time") * 10, trip=pl.lit("first"))
    pl.concat([too_slow, valid]).write_csv(path)
    assert scan_environment.run_scan().skipped[str(path)].startswith("Trip 'first': Its rate")
    row = scan_environment.read_rows()["second"]
    assert (row["time"], row["log"]) == ("30.0", "current")
