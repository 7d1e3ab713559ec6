"""One drive, however it is logged and saved, is the same trip."""

import gzip
import re

import h5py
import numpy as np
import polars as pl
import pytest

from signals.errors import InputError
from signals.trip import GRAVITY
from signals.windows import cut, find_peaks
from tests.signals.logs.drives import (
    AXES,
    EPOCH,
    create_log,
    format_dates,
    get_repair_counts,
    read_trip,
    read_trips,
    simulate_motion,
)

TIME = pl.col("time")
CLOCKS = {
    "seconds": ("time", TIME),
    "ms by header": ("timestamp_ms", (TIME * 1e3).round().cast(int)),
    "ms by step": ("time", (TIME * 1e3).round().cast(int) + 5000),
    "ns since boot": ("timestamp", (TIME * 1e9).round().cast(int) + 1_500_000_000_000),
    "epoch": ("time", TIME + EPOCH),
    "epoch ms": ("timestamp", (TIME * 1e3).round().cast(int) + EPOCH * 10**3),
    "epoch ns": ("time", (TIME * 1e9).round().cast(int) + EPOCH * 10**9),
    "iso": ("time", format_dates("%Y-%m-%dT%H:%M:%S%.3fZ")),
    "zoned": ("time", format_dates("%Y-%m-%d %H:%M:%S%.f -0500")),
    "day first": ("time", format_dates("%d/%m/%Y %H:%M:%S%.3f")),
    "month first": ("time", format_dates("%m/%d/%y %I:%M:%S%.3f %p")),
    "time of day": ("time", format_dates("%H:%M:%S%.3f")),
}


def find_strong_peaks(trip):
    peaks, heights = find_peaks(trip)
    return peaks[heights > 0.005]


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("rate", [10, 50, 100])
def test_unit_rate_tilt_and_clock_change_nothing(save, rate, clock):
    clean = read_trip(save(create_log()))
    name, times = CLOCKS[clock]
    for scale, angles in [(1, (0, 20, -35)), (GRAVITY, (0, 0, 0)), (GRAVITY, (0, -40, 10))]:
        log = create_log(rate, angles=angles).select(times.alias(name), pl.col(AXES) * scale)
        trip = read_trip(save(log))
        peaks = find_strong_peaks(clean)
        assert find_strong_peaks(trip).tolist() == peaks.tolist() != []
        assert np.abs(cut(trip, peaks) - cut(clean, peaks)).max() < 0.02
        assert trip.native_rate_hz == rate
        assert not get_repair_counts(trip)


@pytest.mark.parametrize("gravity", [True, False])
def test_the_trip_matches_the_simulated_motion(save, gravity):
    log = create_log(gravity=gravity).with_columns(pl.col("accel_z") + 0.06)
    trip = read_trip(save(log))
    assert np.abs(trip.accel - simulate_motion()[1]).max() < 0.02
    assert trip.accel.flags.f_contiguous


def map_lines(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def to_german_locale(text):
    return text.replace(",", ";").replace(".", ",")


VARIANTS = {
    "semicolons": lambda t: t.replace(",", ";"),
    "decimal commas": to_german_locale,
    "tabs and decimal commas": lambda t: to_german_locale(t).replace(";", "\t"),
    "quoted decimal commas": map_lines(
        lambda x: '"' + to_german_locale(x).replace(";", '","') + '"'
    ),
    "tabs": lambda t: t.replace(",", "\t"),
    "aligned with spaces": map_lines(lambda x: "".join(c.rjust(12) for c in x.split(","))),
    "spaces after commas": lambda t: t.replace(",", ", "),
    "bom": lambda t: t.encode("utf-8-sig"),
    "utf-16": lambda t: t.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big end first": lambda t: ("\ufeff" + t).encode("utf-16-be"),
    "windows-1252": lambda t: ("Fahrt München\n" + t).encode("cp1252"),
    "crlf": lambda t: t.replace("\n", "\r\n"),
    "cr": lambda t: t.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "title rows": lambda t: 'sep=,\nExport of "van 17, time: 5\n\n,,,\n' + t,
    "units row": lambda t: t.replace("\n", "\n(s),[g],[g],[g]\n", 1),
    "blank rows": lambda t: t.replace("\n5.0,", "\n\n,,,\n  \n5.0,") + "\n,,,\n",
    "capitals": str.upper,
    "trailing commas": map_lines(lambda x: x + ","),
    "columns reversed": map_lines(lambda x: ",".join(x.split(",")[::-1])),
    "a column of notes": map_lines(lambda x: x + ',"wet, dark"'),
    "gzip": lambda t: gzip.compress(t.encode()),
    "zeros after a power cut": lambda t: t + "\0" * 100_000,
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_how_it_was_saved_changes_nothing(save, variant):
    text = create_log().write_csv()
    clean, trip = read_trip(save(text)), read_trip(save(VARIANTS[variant](text), "r[1] (copy).csv"))
    assert trip.name == "r[1] (copy)"
    assert trip.fingerprint == clean.fingerprint
    assert np.array_equal(trip.time, clean.time)
    assert np.array_equal(trip.accel, clean.accel)
    assert not get_repair_counts(trip)


@pytest.mark.parametrize("variant", ["decimal commas", "utf-16", "crlf", "gzip", "blank rows"])
def test_the_size_of_a_block_changes_nothing(save, monkeypatch, variant):
    log = create_log().with_columns(trip=pl.lit("Тест"), time=format_dates("%d/%m/%Y %H:%M:%S%.3f"))
    path = save(VARIANTS[variant](log.write_csv()))
    whole = read_trip(path)
    monkeypatch.setattr("signals.io.streams.BLOCK_BYTES", 20_001)
    trip = read_trip(path)
    assert (trip.name, trip.fingerprint, get_repair_counts(trip)) == ("Тест", whole.fingerprint, {})
    assert np.array_equal(trip.time, whole.time)


def test_whole_numbers_above_the_first_decimal_do_not_make_a_column_of_integers(save):
    log = create_log(gravity=False).with_columns(pl.col(AXES) * (TIME >= 20))
    text = re.sub(r",-?0\.0(?=[,\n])", ",0", log.write_csv())
    assert ",0,0,0\n" in text
    assert np.array_equal(read_trip(save(text)).accel, read_trip(save(log)).accel)


def test_thousands_points_in_a_clock(save):
    log = (
        create_log().with_columns(time=(TIME * 1000).round().cast(int)).rename({"time": "time_ms"})
    )
    text = re.sub(r"(?m)^(\d+)(\d{3});", r"\1.\2;", to_german_locale(log.write_csv()))
    assert np.allclose(read_trip(save(text)).time, simulate_motion()[0])


def test_containers_hold_the_same_trip(save, tmp_path):
    log = create_log()
    save(log)
    log.write_parquet(tmp_path / "a[1].parquet")
    stamped = log.with_columns(time=format_dates("%F %T%.f").str.to_datetime())
    stamped.write_parquet(tmp_path / "dated.parquet")
    stamped.write_excel(tmp_path / "book.xlsx", position="B3")
    with h5py.File(tmp_path / "columns.h5", "w") as file:
        file.update({name: log[name].to_numpy() for name in log.columns})
    with h5py.File(tmp_path / "matrix.h5", "w") as file:
        file.update({"imu/time": log["time"].to_numpy(), "imu/accel": log[AXES].to_numpy()})
    with h5py.File(tmp_path / "records.hdf5", "w") as file:
        file["log"] = log.to_numpy(structured=True)
    with h5py.File(tmp_path / "frame.h5", "w") as file:
        file["df/block0_items"] = np.array(log.columns, "S")
        file["df/block0_values"] = log.to_numpy()
    trips = read_trips(tmp_path)
    names = ["a[1]", "book", "columns", "dated", "frame", "matrix", "records", "trip"]
    assert [trip.name for trip in trips] == names
    assert len({trip.fingerprint for trip in trips}) == 1
    assert all(np.allclose(trip.time - trip.time[0], log["time"], atol=2e-3) for trip in trips)


@pytest.mark.parametrize("interleaved", [False, True])
def test_many_trips_in_a_file_are_read_as_if_each_had_its_own(save, tmp_path, interleaved):
    logs = {
        "007": create_log(),
        "7": create_log(50, angles=(0, 30, 0)),
        "b": create_log(seconds=20),
    }
    joined = pl.concat(
        log.with_columns(trip=pl.lit(n), vehicle=pl.lit(f"0{n}")) for n, log in logs.items()
    )
    trips = read_trips(
        save(joined.sort("time", maintain_order=True) if interleaved else joined, "all.csv")
    )
    with h5py.File(tmp_path / "all.h5", "w") as file:
        file.update({f"{n}/{c.name}": c.to_numpy() for n, log in logs.items() for c in log})
    assert [(trip.name, trip.vehicle) for trip in trips] == [(n, f"0{n}") for n in logs]
    for trip in trips + read_trips(tmp_path / "all.h5"):
        assert np.array_equal(trip.accel, read_trip(save(logs[trip.name])).accel)
        assert not get_repair_counts(trip)


def test_a_trip_named_only_on_its_first_row(save):
    names = pl.Series("trip", ["a"] + [None] * 599 + ["b"] + [None] * 599)
    trips = read_trips(save(create_log().with_columns(names)))
    assert [(trip.name, len(trip.time)) for trip in trips] == [("a", 600), ("b", 600)]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16", "utf-8-sig"])
@pytest.mark.parametrize("block", [8 << 20, 20_001, 20_002])
def test_names_that_first_appear_late_keep_their_letters(save, monkeypatch, encoding, block):
    monkeypatch.setattr("signals.io.streams.BLOCK_BYTES", block)
    names = ["Smith", "Müller", "Möller"]
    log = pl.concat(create_log().select(pl.lit(name).alias("vehicle"), pl.all()) for name in names)
    assert [trip.vehicle for trip in read_trips(save(log.write_csv().encode(encoding)))] == names


@pytest.mark.parametrize(
    ("name", "encoding"), [("東京１号、", "shift_jis"), ("Фургон", "utf-16-le")]
)
def test_another_encoding_is_named_in_the_settings(save, name, encoding):
    path = save(create_log().with_columns(vehicle=pl.lit(name)).write_csv().encode(encoding))
    with pytest.raises(InputError, match="encoding"):
        read_trip(path)
    assert read_trip(path, encoding=encoding).vehicle == name.replace("１", "1")
    with pytest.raises(InputError, match="not text in"):
        read_trip(save(b"time,ax,ay\n0,0,\xe9\n"), encoding="utf-8")
