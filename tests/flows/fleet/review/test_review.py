import errno
import os
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import polars as pl
import pytest

from flows.fleet.review.stage import import_verdicts
from signals.io import atomic
from signals.store import Store
from tests.flows.fleet.labels import load_reviewed_store
from tests.flows.fleet.review.steps import (
    list_records,
    move_to_other_lists,
    read_verdicts,
    submit_claims,
)


def test_verdicts_survive_rescans_models_renames_and_deletion(scan_environment, other_model, virem):
    scan_environment.run_scan()
    path = scan_environment.write_spreadsheet({"a": "l2", "b": "No"})
    assert virem("review", path, "--out", scan_environment.output_directory).status == 0
    assert read_verdicts(scan_environment) == {"a": "L2", "b": "normal"}
    (scan_environment.log_directory / "van1/a.csv").rename(
        scan_environment.log_directory / "van1/z.csv"
    )
    (scan_environment.log_directory / "van2/b.csv").unlink()
    result = scan_environment.run_scan(model=other_model, threshold=1, large_delta_v_kmh=500)
    assert read_verdicts(scan_environment) == {"z": "L2", "b": "normal"}
    assert result.counts["unreviewed"] == 0


def test_a_spreadsheet_can_be_imported_after_its_events_left_the_list(scan_environment):
    scan_environment.run_scan(threshold=0)
    sheet = scan_environment.write_spreadsheet({"c": "L4"})
    scan_environment.run_scan()
    assert "c" not in scan_environment.read_rows()
    shutil.rmtree(scan_environment.log_directory)
    import_verdicts(sheet, scan_environment.output_directory)
    assert read_verdicts(scan_environment) == {"c": "L4"}


def test_the_later_verdict_wins_and_the_log_keeps_both(scan_environment):
    scan_environment.run_scan()
    for verdict in ("L3", "L3", "near-crash", "unsure"):
        import_verdicts(
            scan_environment.write_spreadsheet({"a": verdict}), scan_environment.output_directory
        )
        assert read_verdicts(scan_environment).get("a", "unsure") == verdict
    with closing(sqlite3.connect(scan_environment.output_directory / "ledger.sqlite")) as db:
        values = [value for (value,) in db.execute("SELECT value FROM verdicts")]
        assert values == ["L3", "near-crash", "unreviewed"]
        with pytest.raises(sqlite3.IntegrityError, match="only ever added"):
            db.execute("DELETE FROM verdicts")


def test_an_old_copy_does_not_undo_a_colleagues_correction(scan_environment):
    scan_environment.run_scan()
    import_verdicts(
        scan_environment.write_spreadsheet({"a": "normal"}), scan_environment.output_directory
    )
    exported_rows = scan_environment.read_rows()
    import_verdicts(
        scan_environment.write_spreadsheet({"a": "L1"}), scan_environment.output_directory
    )
    messages = import_verdicts(
        scan_environment.write_spreadsheet({"b": "L3"}, rows=exported_rows),
        scan_environment.output_directory,
    )
    assert read_verdicts(scan_environment) == {"a": "L1", "b": "L3"}
    assert any("Rows ignored: 1" in line for line in messages)
    path = scan_environment.write_spreadsheet({"a": "L4"}, rows=exported_rows)
    assert "was L1, by" in " ".join(import_verdicts(path, scan_environment.output_directory))


def test_an_old_copy_does_not_restore_a_note_that_has_been_changed(scan_environment):
    scan_environment.run_scan()
    noted_rows = {"a": scan_environment.read_rows()["a"] | {"note": "ask the driver"}}
    import_verdicts(
        scan_environment.write_spreadsheet({"a": "L2"}, rows=noted_rows),
        scan_environment.output_directory,
    )
    exported_rows = scan_environment.read_rows()
    import_verdicts(
        scan_environment.write_spreadsheet(
            {}, rows={"a": exported_rows["a"] | {"note": "the driver agrees"}}
        ),
        scan_environment.output_directory,
    )
    import_verdicts(
        scan_environment.write_spreadsheet({"b": "L3"}, rows=exported_rows),
        scan_environment.output_directory,
    )
    assert scan_environment.read_rows()["a"]["note"] == "the driver agrees"


def test_nothing_is_lost_while_detections_csv_is_open_in_excel(
    scan_environment, virem, monkeypatch
):
    def replace_as_on_windows(source, target, replace=os.replace):
        if scan_environment.output_directory / "detections.csv" in (source, target):
            raise PermissionError(errno.EACCES, "Access is denied", str(source))
        replace(source, target)

    scan_environment.run_scan()
    edited_bytes = scan_environment.write_spreadsheet(
        {"a": "L2"}, scan_environment.output_directory / "detections.csv"
    ).read_bytes()
    scan_environment.write_log("van4/d.csv", {10: 9}, seed=4)
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace_as_on_windows)
        patch.setattr(atomic, "RETRY_DELAYS_S", [0])
        for command in (
            ("scan", scan_environment.log_directory, "--model", scan_environment.model_directory),
            ("review", scan_environment.write_spreadsheet({"b": "n"})),
        ):
            result = virem(*command, "--out", scan_environment.output_directory)
            assert (result.status, "detections.csv cannot be replaced" in result.err) == (1, True)
    assert "Every verdict is recorded" in result.err
    assert (scan_environment.output_directory / "detections.csv").read_bytes() == edited_bytes
    assert scan_environment.run_scan().counts["unreviewed"] == 1
    assert read_verdicts(scan_environment) == {"a": "L2", "b": "normal"}


@pytest.mark.parametrize("name", ["sheet.xlsx", "sheet.txt"])
def test_a_round_trip_through_excel(scan_environment, name):
    scan_environment.run_scan()
    table = pl.read_csv(scan_environment.output_directory / "detections.csv").sort("trip")
    table = table.with_columns(
        pl.col("id").str.to_uppercase(),
        verdict=pl.Series(["II - Police-reportable Crash ", None]),
        note=pl.Series(["=see video", "'-asked"]),
    ).rename(str.title)
    path = scan_environment.output_directory.parent / name
    if name.endswith("xlsx"):
        table.write_excel(path)
    else:
        path.write_text(table.write_csv(separator=";", decimal_comma=True), encoding="utf-16")
    import_verdicts(path, scan_environment.output_directory)
    assert read_verdicts(scan_environment) == {"a": "L2"}
    assert scan_environment.run_scan().detections.sort("trip")["note"].to_list() == [
        "=see video",
        "-asked",
    ]
    assert scan_environment.read_rows()["a"]["note"] == "'=see video"


def test_an_invalid_spreadsheet_records_nothing(scan_environment, virem, tmp_path):
    scan_environment.run_scan()
    unknown_row = {"x": scan_environment.read_rows()["a"] | {"id": "ev-000000000000"}}
    for verdict, rows, message in [
        ({"a": "L1", "b": "L7"}, None, "'L7' is not a verdict"),
        ({"a": "L1", "x": "L1"}, scan_environment.read_rows() | unknown_row, "Line 4: no event"),
        ({}, None, "is empty"),
    ]:
        result = virem(
            "review",
            scan_environment.write_spreadsheet(verdict, rows=rows),
            "--out",
            scan_environment.output_directory,
        )
        assert (result.status, message in result.err) == (2, True)
    assert scan_environment.run_scan().counts["unreviewed"] == 2
    assert (
        virem(
            "review", scan_environment.write_spreadsheet({}), "--out", tmp_path / "elsewhere"
        ).status
        == 2
    )


def test_direct_edits_to_detections_csv_are_imported_and_backed_up(scan_environment):
    scan_environment.run_scan()
    edited_bytes = scan_environment.write_spreadsheet(
        {"a": "L2", "b": "ask the driver"}, scan_environment.output_directory / "detections.csv"
    ).read_bytes()
    result = scan_environment.run_scan()
    assert read_verdicts(scan_environment) == {"a": "L2"}
    assert [
        path.read_bytes() for path in (scan_environment.output_directory / "edited").iterdir()
    ] == [edited_bytes]
    assert "'ask the driver' is not a verdict" in result.notes[0]


@pytest.mark.parametrize(("name", "trip"), [("sensor_faults.csv", "a"), ("near_crashes.csv", "b")])
def test_a_verdict_typed_into_another_list_promotes_its_event(scan_environment, name, trip):
    scan_environment.run_scan()
    move_to_other_lists(scan_environment)
    path = scan_environment.output_directory / name
    scan_environment.write_spreadsheet({trip: "L2"}, path, scan_environment.read_rows(name))
    scan_environment.run_scan()
    assert read_verdicts(scan_environment) == {trip: "L2"}


def test_verdicts_are_recorded_and_shown_though_the_model_is_gone(scan_environment, tmp_path):
    scan_environment.run_scan(
        model=shutil.copytree(scan_environment.model_directory, tmp_path / "model")
    )
    shutil.rmtree(tmp_path / "model")
    import_verdicts(
        scan_environment.write_spreadsheet({"a": "L2"}), scan_environment.output_directory
    )
    assert read_verdicts(scan_environment) == {"a": "L2"}


def test_an_event_with_a_note_stays_listed_and_a_spreadsheet_keeps_its_line_breaks(
    scan_environment,
):
    scan_environment.run_scan(threshold=0)
    row = scan_environment.read_rows()["c"]
    for note in ("line 1\nline 2", "line 1\r\nline 2"):
        import_verdicts(
            scan_environment.write_spreadsheet({}, rows={"c": row | {"note": note}}),
            scan_environment.output_directory,
        )
    scan_environment.run_scan()
    assert [text for _, text, _ in list_records(scan_environment)] == ["line 1\nline 2"]
    assert (
        scan_environment.read_rows()["c"]["listed_for"],
        scan_environment.read_rows()["c"]["verdict"],
    ) == ("note", "")


def test_events_stay_new_until_a_review_is_followed_by_newer_events(scan_environment):
    def scan_for_new_trips():
        scan_environment.run_scan()
        new_ids = {event.id for event in scan_environment.run_scan().queue if event.new}
        return {trip for trip, row in scan_environment.read_rows().items() if row["id"] in new_ids}

    assert scan_for_new_trips() == {"a", "b"}
    scan_environment.write_log("van4/d.csv", {30: 9}, seed=4)
    assert scan_for_new_trips() == {"a", "b", "d"}
    import_verdicts(
        scan_environment.write_spreadsheet({"a": "L1"}), scan_environment.output_directory
    )
    assert scan_for_new_trips() == {"b", "d"}
    scan_environment.write_log("van5/e.csv", {30: 9}, seed=5)
    assert scan_for_new_trips() == {"e"}


def test_a_dismissal_does_not_pass_to_a_crash_that_is_logged_just_after(scan_environment):
    scan_environment.write_log("van4/d.csv", {30: 7}, seconds=30.3, seed=4)
    scan_environment.run_scan()
    import_verdicts(
        scan_environment.write_spreadsheet({"d": "normal"}), scan_environment.output_directory
    )
    scan_environment.write_log("van4/d.csv", {30: 7, 30.6: 20}, seed=4)
    unreviewed = scan_environment.run_scan().detections.filter(
        pl.col("verdict").is_null(), trip="d"
    )
    assert unreviewed["time"].to_list() == [30.6]


def test_reviewed_events_do_not_count_towards_the_top_n(scan_environment):
    scan_environment.run_scan(top=1, large_delta_v_kmh=500)
    import_verdicts(
        scan_environment.write_spreadsheet(dict.fromkeys(scan_environment.read_rows(), "crash")),
        scan_environment.output_directory,
    )
    result = scan_environment.run_scan(top=1, large_delta_v_kmh=500)
    assert (set(result.detections["trip"]), result.counts["unreviewed"]) == ({"a", "b"}, 1)


def test_only_verdicts_and_low_scoring_peaks_train(scan_environment, tmp_path):
    scan_environment.write_log("van4/d.csv", {10: 9, 50: 11}, seed=4)
    scan_environment.write_log("van5/e.csv", {30: 8}, seed=5)
    scan_environment.run_scan()
    assert load_reviewed_store(scan_environment.output_directory) is None
    import_verdicts(
        scan_environment.write_spreadsheet({"a": "L2", "b": "near-crash", "e": "crash"}),
        scan_environment.output_directory,
    )
    submit_claims(scan_environment, "vehicle,time\nvan3,30\n")
    (scan_environment.log_directory / "van1/a.csv").unlink()

    load_reviewed_store(scan_environment.output_directory).write(tmp_path / "windows.h5")
    store = Store.read(tmp_path / "windows.h5")
    windows = store.windows
    impacts = windows[np.abs(windows.X).max(axis=(1, 2)) > 1]
    labels = zip(impacts.vehicle, impacts.y, impacts.graded, impacts.near_crash, strict=True)
    assert set(labels) == {
        ("van1", 3, True, False),
        ("van2", 0, True, True),
        ("van5", 1, False, False),
    }
    assert impacts.X[impacts.trip == "a"][0, 25, 0] == pytest.approx(-12, abs=0.1)
    assert "c" not in set(windows.trip)
    unreviewed = windows.time[windows.trip == "d"]
    assert len(unreviewed)
    assert (np.abs(unreviewed[:, None] - [10, 50]) > 8).all()
    assert (store.label_origin, store.hours) == ("scan", pytest.approx(5 / 60))


def test_verdicts_train_when_every_log_is_gone(scan_environment):
    scan_environment.run_scan()
    import_verdicts(
        scan_environment.write_spreadsheet({"a": "crash", "b": "normal"}),
        scan_environment.output_directory,
    )
    shutil.rmtree(scan_environment.log_directory)
    store = load_reviewed_store(scan_environment.output_directory)
    assert (sorted(store.windows.y), store.levels, store.vehicles) == ([0, 1], 1, ["van1", "van2"])
