"""Upgrading the scans in tests/released, which are of `scan_environment`'s three logs."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from flows.fleet.review.stage import import_verdicts
from flows.runtime.outputs import reserve_directory
from flows.storage import migrations
from flows.storage.conversions import infer_clock
from flows.storage.directory import open_review_database, open_scan_directory
from reports.scan.evidence import format_evidence
from signals.clock import Clock
from signals.errors import InputError
from tests.flows.fleet.labels import load_reviewed_store
from virem.detection.lists import EventList

RELEASED = Path(__file__).parents[3] / "released"
ID_A, ID_B = "ev-bda42c87f38e", "ev-577eb5b4974c"


@pytest.fixture
def copy_released(scan_environment):
    def copy_released(version):
        directory = scan_environment.output_directory
        reserve_directory(directory, "scan")
        return shutil.copytree(RELEASED / f"{version}/scan", directory, dirs_exist_ok=True)

    return copy_released


def dump_database(path):
    with closing(sqlite3.connect(path)) as connection:
        return [*connection.iterdump(), connection.execute("PRAGMA user_version").fetchone()]


def execute_query(path, query):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.row_factory = sqlite3.Row
        return connection.execute(query).fetchall()


@pytest.mark.parametrize("version", [1, 2])
def test_ids_and_verdicts_survive_an_upgrade_and_a_rescan(scan_environment, copy_released, version):
    directory = copy_released(version)
    assert 3 in load_reviewed_store(directory).windows.y
    original = dump_database(RELEASED / f"{version}/scan/ledger.sqlite")
    assert dump_database(directory / f"ledger.version-{version}.sqlite") == original
    result = scan_environment.run_scan()
    rows = result.detections.sort("trip")["id", "verdict", "log", "time_unit"].rows()
    assert rows == [(ID_A, "L2", "current", "s"), (ID_B, {2: "L3"}.get(version), "current", "s")]
    assert any("van9" in note for note in result.notes)
    with open_review_database(directory) as database:
        assert len(database.events.load_trace(ID_A).time) == 501
        with pytest.raises(sqlite3.IntegrityError, match="only ever added"):
            database.connection.execute("UPDATE claims SET note = 'x'")


def test_new_scan_gives_the_released_ids(scan_environment):
    assert set(scan_environment.run_scan().detections["id"]) == {ID_A, ID_B}


def test_every_value_of_a_version_2_event_is_converted(copy_released):
    path = copy_released(2) / "ledger.sqlite"
    changes = "first = 4, last = 27, evidence_against = 'one; two', listed_anyway = 'starter'"
    execute_query(path, f"UPDATE events SET {changes}, reason = 'starter' WHERE id = '{ID_B}'")
    rows = execute_query(path, "SELECT * FROM events JOIN assessments USING (id)")
    weeks = execute_query(path, "SELECT * FROM weeks")
    driving = execute_query(path.with_name("record.sqlite"), "SELECT * FROM driving")
    assert len(rows) == 2
    assert len(weeks) == len(driving) == 3
    with open_scan_directory(path.parent) as directory:
        database, cache = directory.database, directory.cache
        for row in rows:
            record = database.events.load()[row["id"]]
            event = record.event
            assert event.key == (row["fingerprint"], row["peak"], row["seconds"])
            assert (event.trip, event.vehicle, event.time) == (
                row["trip"],
                row["vehicle"],
                row["time"],
            )
            assert event.metrics == tuple(
                row[n.replace("hit_count", "hits")] for n in event.metrics._fields
            )
            assert event.probabilities.by_level == json.loads(row["p_levels"])
            assert event.probabilities.level == row["level"]
            assert event.window.tobytes() == row["window"]
            assert event.recorded_extent == (row["first"], row["last"])
            assert format_evidence(event.evidence, True) == row["evidence_for"]
            assert format_evidence(event.evidence, False) == row["evidence_against"]
            assert "starter" not in (event.guarantee, record.reason)
            assert (record.file, record.event_list) == (row["file"], EventList.CRASHES)
            assert np.abs(database.events.load_trace(record.id).time).min() < 0.05
        assert [(*week[:-1], *week.driving) for week in database.load_weeks()] == [
            *map(tuple, weeks)
        ]
        assert [(f, i, *week) for f, i, week in cache.iter_driving()] == [*map(tuple, driving)]
        assert [record.event.trip for record in cache.load_candidates(0.5)] == ["a", "b"]


@pytest.mark.parametrize(
    "clock",
    [Clock(), Clock(unit="ms"), Clock("date"), Clock("date", "s", -18_000), Clock("time of day")],
)
def test_clock_of_a_version_1_event_is_inferred_from_its_time(clock):
    assert Clock.from_json(infer_clock(clock.format_time(1.8e9 + 0.5), 1.8e9 + 0.5)) == clock


def test_version_1_takes_verdicts_without_its_model_and_logs(
    scan_environment, copy_released, tmp_path
):
    (tmp_path / "sheet.csv").write_text(f"id,verdict\n{ID_B},L3\n")
    import_verdicts(tmp_path / "sheet.csv", copy_released(1))
    rows = scan_environment.read_rows()
    assert {trip: row["verdict"] for trip, row in rows.items()} == {"a": "L2", "b": "L3"}
    assert all(float(row["p_crash"]) > 0 for row in rows.values())


@pytest.mark.parametrize(
    ("name", "steps_name"), [("ledger.sqlite", "REVIEW_STEPS"), ("record.sqlite", "CACHE_STEPS")]
)
def test_failed_migration_changes_nothing(
    scan_environment, copy_released, monkeypatch, name, steps_name
):
    directory, (*steps, last_step) = copy_released(1), getattr(migrations, steps_name)
    monkeypatch.setattr(migrations, steps_name, (*steps, f"{last_step} SELECT * FROM undefined;"))
    with pytest.raises(OSError, match="undefined"):
        scan_environment.run_scan()
    assert dump_database(directory / name) == dump_database(RELEASED / "1/scan" / name)


@pytest.mark.parametrize("name", ["record.sqlite", "ledger.sqlite"])
def test_newer_format_is_rejected(scan_environment, copy_released, name):
    path = copy_released(1) / name
    execute_query(path, "PRAGMA user_version = 99")
    before = dump_database(path)
    with pytest.raises(InputError, match="version 99, from a newer virem"):
        scan_environment.run_scan()
    assert dump_database(path) == before
