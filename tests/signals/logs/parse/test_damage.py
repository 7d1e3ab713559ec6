"""Damaged and outsized files: a correct trip or an InputError."""

import gzip
import io
import json
import warnings
import zipfile

import h5py
import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from signals.errors import InputError
from tests.signals.logs.drives import (
    create_log,
    format_dates,
    read_trip,
    read_trips,
    simulate_motion,
)

LOG = create_log(seconds=80, gps=True)
EXPECTED = simulate_motion(seconds=80)[1]
HEADER = "time,accel_x,accel_y,accel_z\n"
JUNK = [b"", b"\n", b"\r", b",", b";", b'"', b" ", b"\0", b"\xff", b"x", b"-", b".", b"e99", b"nan"]


def serialize_log(suffix):
    buffer = io.BytesIO()
    if suffix == ".parquet":
        LOG.write_parquet(buffer)
    elif suffix == ".xlsx":
        LOG.head(100).write_excel(buffer)
    elif suffix == ".h5":
        with h5py.File(buffer, "w") as file:
            file.update({column.name: column.to_numpy() for column in LOG})
    else:
        buffer.write(gzip.compress(LOG.write_csv().encode(), mtime=0))
    return buffer.getvalue()


def read_or_skip(path):
    try:
        with warnings.catch_warnings(action="error"):
            trips = read_trips(path)
    except InputError:
        return []
    for trip in trips:
        assert np.isfinite(trip.accel).all()
        assert (np.diff(trip.time) > 0).all()
    return trips


@settings(max_examples=80)
@given(
    st.sampled_from([LOG, LOG.with_columns(time=format_dates("%F %T%.3f"), trip=pl.lit("a"))]),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 60), st.sampled_from(JUNK)), max_size=5),
)
def test_corruption_affects_only_its_own_rows(tmp_path_factory, log, corruptions):
    data = log.write_csv().encode()
    for position, length, junk in corruptions:
        offset = int(position * len(data))
        data = data[:offset] + junk + data[offset + length :]
    path = tmp_path_factory.getbasetemp() / "scribbled.csv"
    path.write_bytes(data)
    if trips := read_or_skip(path):
        wrong_count = correct_count = 0
        for trip in trips:
            rows = np.round(trip.time % 1e4 * 10).astype(int).clip(0, len(EXPECTED) - 1)
            errors = np.abs(trip.accel - EXPECTED[rows]).max(axis=1)
            wrong_count, correct_count = (
                wrong_count + np.sum(errors > 0.1),
                correct_count + np.sum(errors <= 0.1),
            )
        assert wrong_count <= 3 * len(corruptions)
        assert correct_count >= len(EXPECTED) - 6 * len(corruptions)


@pytest.mark.parametrize("suffix", [".parquet", ".h5", ".xlsx"])
def test_a_container_that_is_cut_short_or_something_else_is_refused(save, suffix):
    data = serialize_log(suffix)
    for content in (b"", data[:10], data[: len(data) // 2], data[:-9], bytes(range(256)) * 9):
        with pytest.raises(InputError):
            read_trip(save(content, f"trip{suffix}"))


@given(st.lists(st.lists(st.sampled_from(["0", "0.1", "0.2", "1", "-9", "1e30", ""]), max_size=5)))
def test_tiny_logs_of_anything(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "tiny.csv"
    path.write_text(HEADER + "\n".join(map(",".join, rows)))
    assert sum(len(trip.time) for trip in read_or_skip(path)) <= 5 * len(rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        (HEADER + "0,0,0,1\n", "No two"),
        (HEADER + "0,0,0,1\n31536000,0,0,1\n", "slower than the limit"),
        (HEADER + "2027-01-01 00:00:00,0,0,1\n2028-01-01 00:00:00,0,0,1\n", "No two"),
        (LOG.with_columns(pl.col("time") * 5), "2 Hz"),
        (LOG.with_columns(pl.col("time") * 50 + 1.8e9), "0.2 Hz"),
        (LOG.with_columns(pl.col("time") / 5000), "outside the limits"),
        (LOG.with_columns(pl.col("time") + pl.col("time") // 20 * 2e7), "366 days"),
        (HEADER.strip() + ",a" * 1000 + "\n", "1,000"),
        (HEADER + "0" * 70_000 + "\n", "64 KiB"),
        (gzip.compress(HEADER.encode() + b"0" * 20_000_000), "64 KiB"),
        (gzip.compress(HEADER.encode() + (b"0,0,0,1" + b"0" * 999 + b"\n") * 50_000), "250 times"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_limits(save, content, message):
    with pytest.raises(InputError, match=message):
        read_trip(save(content))


def test_a_dataset_that_only_claims_to_be_huge(tmp_path):
    with h5py.File(tmp_path / "trip.h5", "w") as file:
        for name in HEADER.strip().split(","):
            file.create_dataset(name, (10**11,), "f4", chunks=(1000,))
    with pytest.raises(InputError, match="50,000,000 rows"):
        read_trip(tmp_path / "trip.h5")


def test_a_stray_cell_in_a_sheets_far_corner(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "trip.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "time")
        sheet.write("XFD1048576", "x")
    with pytest.raises(InputError, match="cell XFD1048576"):
        read_trip(tmp_path / "trip.xlsx")


def compress_to_zip(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("van/a.csv"), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


SMALL = LOG.head(60)
NESTED = [{"t": t, "acc": [x, y, z], "gps": {"speed": v}} for t, x, y, z, v, _ in SMALL.rows()]
FUZZED = {
    "a.json": SMALL.write_json().encode(),
    "b.json": json.dumps({"id": "a", "hz": 10, "trips": [{"time": 1.8e9, "s": NESTED}]}).encode(),
    "c.json": json.dumps({"columns": SMALL.columns, "data": SMALL.rows()}).encode(),
    "a.jsonl": "\n".join(map(json.dumps, NESTED)).encode(),
    "long.csv": SMALL.unpivot(index="time").with_columns(unit=pl.lit("g")).write_csv().encode(),
    "sensors.csv": SMALL.with_columns(sensor=pl.Series(["acc", "gyro"] * 30)).write_csv().encode(),
    "clocks.csv": SMALL.with_columns(utc=format_dates("%a %b %d %T%.3f %Y"), sec=1, ms=2)
    .write_csv()
    .encode(),
    "LOG1": SMALL.with_columns(time=format_dates("%H%M%S%.3f"), device=1).write_csv().encode(),
    "a.zip": compress_to_zip(SMALL.write_csv()),
    "a.csv.gz": gzip.compress(SMALL.write_csv().encode(), mtime=0),
}
TOKENS = [
    *JUNK,
    b"{",
    b"}",
    b"[",
    b"]",
    b":",
    b"\\",
    b"null",
    b"OVF",
    b"-999",
    b"[[]]",
    b"{}",
    b"9",
]


def iter_mutations(data, seed, count):
    random = np.random.default_rng(seed)
    for _ in range(count):
        mutated = data
        for _ in range(random.integers(1, 4)):
            offset = int(len(mutated) * random.random() ** random.choice([1, 4, 0.1]))
            length = random.choice([0, 1, 3, 40, 10**6], p=[0.3, 0.3, 0.2, 0.15, 0.05])
            mutated = (
                mutated[:offset] + TOKENS[random.integers(len(TOKENS))] + mutated[offset + length :]
            )
        yield mutated


@pytest.mark.parametrize("name", FUZZED)
def test_any_damage_gives_trips_or_a_message(save, name):
    assert read_or_skip(save(FUZZED[name], f"whole/{name}").parent)
    for number, mutated in enumerate(iter_mutations(FUZZED[name], seed=0, count=40)):
        read_or_skip(save(mutated, f"{number}/{name}").parent)
