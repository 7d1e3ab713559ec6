"""Ingest of a public download, and of partly unreadable logs."""

import zipfile

import polars as pl

from flows.config import Config
from flows.study.ingest import find_study, ingest_study
from signals.logs.reading import read_log
from tests.signals.logs.drives import create_log, create_synshrp2_files


def test_synshrp2_as_downloaded_and_as_unpacked(tmp_path):
    with zipfile.ZipFile(tmp_path / "download.zip", "w") as archive:
        for name, text in create_synshrp2_files(events=10).items():
            archive.writestr(name, text)
        archive.extractall(tmp_path / "unpacked")
    for root in (tmp_path / "download.zip", tmp_path / "unpacked"):
        store = ingest_study(find_study([root], root / "Tabular_records.csv", Config()), Config())
        crashes = store.windows[store.windows.y > 0]
        assert dict(zip(crashes.trip, crashes.y, strict=True)) == {
            str(100 + n): 4 - n % 5 for n in range(10) if n % 5 < 4
        }
        assert (crashes.X[:, :, 1].max(axis=1) > 0.4).all()
        assert (store.skipped, store.continuous, len(store.unmatched.y)) == ({}, False, 0)


def test_unreadable_trip_keeps_the_other_trips_of_its_log(virem, tmp_path):
    trips = {
        "a": create_log(),
        "b": create_log().with_columns(pl.col("time") * 50),
        "c": create_log(crash_g=4),
    }
    log, events = tmp_path / "all.csv", tmp_path / "events.csv"
    pl.concat(rows.with_columns(trip=pl.lit(name)) for name, rows in trips.items()).write_csv(log)
    events.write_text("trip,time,level\na,70,L2\nc,70,L1\n")
    (tmp_path / "todo.txt").write_text("Ask about the second van.\n")
    store = ingest_study(find_study([tmp_path], events, Config()), Config())
    assert sorted(store.windows.trip[store.windows.y > 0]) == ["a", "c"]
    assert [reason[:9] for reason in store.skipped.values()] == ["Trip 'b':"]

    result = virem("inspect", log)
    assert result.status == 3
    assert "Trips    2" in result.out
    assert "Trip 'b'" in result.err


def test_unexpected_exception_skips_only_its_file(virem, tmp_path, monkeypatch):
    logs, events = tmp_path / "logs", tmp_path / "events.csv"
    logs.mkdir()
    create_log().write_csv(logs / "a.csv")
    create_log(crash_g=4).write_csv(logs / "b.csv")
    (logs / "todo.txt").write_text("Ask about the second van.\n")
    (logs / "cam.mp4").write_text("a film")
    events.write_text("trip,time,level\na,70,L2\n")

    def read_or_fail(content, settings):
        return [][0] if content.log.name == "b" else read_log(content, settings)

    monkeypatch.setattr("flows.study.ingest.read_log", read_or_fail)
    result = virem("ingest", logs, "--events", events, "--out", tmp_path / "windows.h5")
    assert result.status == 3
    assert "with no readings: text (1), video (1)." in result.out
    assert "Reading it failed: IndexError" in result.out + result.err
