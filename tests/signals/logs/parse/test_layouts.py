"""JSON, long tables and apps' bundles of tables hold the same trip as a plain log."""

import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from signals.errors import InputError
from signals.trip import GRAVITY
from tests.signals.logs.drives import (
    AXES,
    CRASH_S,
    EPOCH,
    assert_matches_motion,
    create_log,
    format_dates,
    get_repair_counts,
    read_trip,
    read_trips,
)

LOG, MOVING = create_log(), create_log(gps=True)
RECORDS, ROWS = LOG.to_dicts(), LOG.rows()
SHORT = [dict(zip("txyz", row, strict=True)) for row in ROWS]
SECONDS = [ROWS[start : start + 10] for start in range(0, len(ROWS), 10)]
TIME, ROW = pl.col("time"), pl.int_range(pl.len())
PANDAS = pd.DataFrame(RECORDS)


def format_json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


JSON = {
    "a list": json.dumps(RECORDS),
    "indented": json.dumps(RECORDS, indent=2, separators=(",", " : ")),
    "lines": format_json_lines(RECORDS),
    "lines with commas": format_json_lines(RECORDS).replace("\n", ",\r\n"),
    "a line for each record of a list": "[\n" + ",\n".join(map(json.dumps, RECORDS)) + "\n]",
    "one after another": "".join(json.dumps(record, indent=1) for record in RECORDS),
    "a comment and last commas": "// v2\n" + json.dumps(RECORDS).replace("}", ",}")[:-1] + ",]",
    "decimal commas": json.dumps(LOG.cast(pl.String).to_dicts()).replace(".", ","),
    "numbers in quotes": json.dumps(LOG.cast(pl.String).to_dicts()),
    "utf-16": json.dumps(RECORDS).encode("utf-16"),
    "wrapped": json.dumps({"note": 'a "[{" b\\', "meta": {"v": 2}, "data": {"samples": SHORT}}),
    "nested": format_json_lines(
        {"ts": t, "accel": {"x": x, "y": y, "z": z}, "gyro": {"x": t, "y": 1, "z": 0}}
        for t, x, y, z in ROWS
    ),
    "vectors": format_json_lines({"ts": t, "acceleration": accel} for t, *accel in ROWS),
    "columns": json.dumps(LOG.to_dict(as_series=False)),
    "rows": json.dumps(ROWS),
    "a row a line": format_json_lines(ROWS),
    "rows under a header": json.dumps([LOG.columns, *ROWS]),
    "times beside vectors": json.dumps(
        {"time": [r[0] for r in ROWS], "accel": [r[1:] for r in ROWS]}
    ),
    "a rate and no clock": json.dumps(
        {"sample_rate": 10, "unit": "g", "samples": [r[1:] for r in ROWS]}
    ),
    "keyed": json.dumps({f"-N{index:x}": record for index, record in enumerate(SHORT)}),
    "keyed by time": json.dumps({str(t): {"ax": x, "ay": y, "az": z} for t, x, y, z in ROWS}),
    "an interval and no clock": json.dumps({"interval_ms": 100, "samples": LOG[AXES].rows()}),
    "a series for each axis": json.dumps({axis: LOG["time", axis].rows() for axis in AXES}),
    "values of several types": format_json_lines(
        {"t": t, "value": value} for t, x, y, z in ROWS for value in ({"x": x, "y": y, "z": z}, 5)
    ),
    "batches": format_json_lines(
        {"imei": 35, "readings": SHORT[index : index + 10]} for index in range(0, 1200, 10)
    ),
    "batches of columns": format_json_lines(
        {
            "time": s[0][0],
            "hz": 10,
            **{a: [r[index] for r in s] for index, a in enumerate("xyz", 1)},
        }
        for s in SECONDS
    ),
    "other messages first": format_json_lines([{"time": 0, "battery": 1}] * 150 + RECORDS),
    "whole numbers first": json.dumps(
        [{**r, "time": round(r["time"])} if r["time"] == 0 else r for r in RECORDS]
    ),
    **{f"pandas {o}": PANDAS.to_json(orient=o) for o in ("columns", "index", "split", "table")},
}


@pytest.mark.parametrize("shape", JSON)
def test_json(save, shape):
    trip = read_trip(save(JSON[shape], "trip.json"))
    assert trip.name == "trip"
    assert np.allclose(trip.time, LOG["time"])
    assert_matches_motion(trip)


@pytest.mark.parametrize("shape", ["a list", "lines", "wrapped", "rows", "nested"])
def test_json_that_lost_its_end(save, shape):
    text = JSON[shape]
    for cut in range(len(text) * 3 // 4, len(text) * 3 // 4 + 60, 13):
        trip = read_trip(save(text[:cut] + "\0" * 99, "trip.json"))
        assert 850 < len(trip.time) < 950
        assert np.abs(trip.accel - read_trip(save(LOG)).accel[: len(trip.time)]).max() < 0.02


@pytest.mark.parametrize("shape", JSON)
def test_json_parsed_in_chunks_is_the_same(save, monkeypatch, shape):
    path = save(JSON[shape], "trip.json")
    expected = read_trip(path)
    monkeypatch.setattr("signals.logs.parse.json_text.CHUNK_BYTES", 6001)
    trip = read_trip(path)
    assert (trip.fingerprint, trip.repairs) == (expected.fingerprint, expected.repairs)
    assert np.array_equal(trip.time, expected.time)


@pytest.mark.parametrize("shape", ["a list", "wrapped", "rows", "keyed"])
def test_chunked_json_that_lost_its_end(save, monkeypatch, shape):
    monkeypatch.setattr("signals.logs.parse.json_text.CHUNK_BYTES", 6001)
    trip = read_trip(save(JSON[shape][: len(JSON[shape]) * 3 // 4], "trip.json"))
    assert 850 < len(trip.time) < 950
    assert trip.repairs.cut_off_rows == 1


def test_damaged_lines_and_nan_cost_only_themselves(save):
    text = JSON["lines"].splitlines()
    text[300], text[400] = text[300][:20], json.dumps(RECORDS[400] | {"accel_y": float("nan")})
    trip = read_trip(save("\n".join(text), "trip.jsonl"))
    assert get_repair_counts(trip) == {"cut_off_rows": 1, "empty_cells": 1}
    assert_matches_motion(trip)


def test_events_with_a_date_and_offsets(save):
    def create_event(start, rows):
        samples = [
            {"offset_ms": n * 100, "x": x, "y": y, "z": z} for n, (_, x, y, z) in enumerate(rows)
        ]
        return {"time": datetime.fromtimestamp(EPOCH + start, UTC).isoformat(), "samples": samples}

    document = {
        "vehicle": "van 1",
        "events": [create_event(10, ROWS[100:200]), create_event(65, ROWS[650:750])],
    }
    trip = read_trip(save(json.dumps(document), "box.json"))
    assert trip.vehicle == "van 1"
    assert (
        trip.clock.format_time(trip.time[trip.accel[:, 0].argmin()])
        == "2027-01-15 08:01:10.000+00:00"
    )


def test_nested_parquet(tmp_path):
    LOG.select("time", accel=pl.struct(x="accel_x", y="accel_y", z="accel_z")).write_parquet(
        tmp_path / "a.pq"
    )
    LOG.select("time", accel=pl.concat_arr(AXES)).write_parquet(tmp_path / "b.pq")
    for trip in read_trips(tmp_path):
        assert_matches_motion(trip)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[" * 100_000, "maximum of 32"),
        ('{"a":' * 33 + "1" + "}" * 33, "maximum of 32"),
        (
            format_json_lines(RECORDS[:99])
            + '{"a":' * 9999
            + "1"
            + "}" * 9999
            + "\n" * 2
            + '{"]]]]":'
            + "[" * 40
            + "]" * 40
            + "}\n",
            "maximum of 32",
        ),
        (json.dumps([{f"key {n}": n} for n in range(20_000)]), "1,000 different keys"),
        (format_json_lines({f"key {n}": n} for n in range(20_000)), "1,000 different keys"),
        (json.dumps([{f"k{n}": n for n in range(900)}] + [{}] * 9000), "1 in 30"),
        ('[{"time": 0, oops}]', "not valid JSON"),
        (format_json_lines(RECORDS[:9]) + "oops\n" * 9, "9 are not JSON"),
    ],
    ids=range(8),
)
def test_limits_of_json(save, content, message):
    with pytest.raises(InputError, match=message):
        read_trip(save(content, "trip.jsonl"))


def test_the_limit_on_a_documents_size(save, monkeypatch):
    monkeypatch.setattr("signals.io.streams.BLOCK_BYTES", 10_000)
    monkeypatch.setattr("signals.logs.parse.json_text.MAX_DOCUMENT_BYTES", 30_000)
    assert_matches_motion(read_trip(save(JSON["lines"], "trip.jsonl")))
    with pytest.raises(InputError, match="limit for a JSON document"):
        read_trip(save(JSON["a list"], "trip.json"))


LONG = MOVING.drop("course").unpivot(index="time", variable_name="channel")
LONG = LONG.filter((pl.col("channel") != "speed") | (TIME % 1 == 0))
CHANNEL = pl.col("channel")
OWN_TIMES = TIME + CHANNEL.replace_strict(AXES, [0.0, 0.002, 0.004], default=0.0)
SHAPES = {
    "by channel": LONG,
    "by time": LONG.sort("time", maintain_order=True),
    "own times": LONG.with_columns(time=OWN_TIMES).sort("time"),
    "a row lost": LONG.with_columns(time=OWN_TIMES).filter(ROW != 1500).sort("time"),
    "padded names": LONG.with_columns(
        CHANNEL + pl.Series([" ", ""]).gather(np.arange(len(LONG)) % 2)
    ),
    "dates": LONG.with_columns(time=format_dates("%FT%T%.3fZ")),
    "sensor and axis": LONG.select(
        "time", "value", sensor=CHANNEL.str.extract("([a-z]+)"), axis=CHANNEL.str.extract("_(.)")
    ),
    "an OBD app's": LONG.select(
        SECONDS="time",
        PID=CHANNEL.replace({a: f"Acceleration {a[-1].upper()}" for a in AXES}),
        VALUE=pl.col("value") * CHANNEL.replace_strict({"speed": 3.6}, default=GRAVITY),
        UNITS=CHANNEL.replace_strict({"speed": "km/h"}, default="m/s²"),
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", ["trip.csv", "trip.jsonl"])
def test_a_row_for_each_axis(save, shape, name):
    log = SHAPES[shape]
    trip = read_trip(save(log if name == "trip.csv" else log.write_ndjson(), name))
    assert_matches_motion(trip, tolerance_g=0.08)
    assert trip.speed[5] == pytest.approx(15, abs=0.1)


@pytest.mark.parametrize(
    ("header", "keys"),
    [
        ("ts,axis,g", "xyz"),
        ("ts,axis,acceleration", ["0", "1", "2"]),
        ("ts,Axis,Value (g)", ["long", "lat", "vert"]),
        ("ts,what,value (g)", ["AccX", "AccY", "AccZ"]),
        ("ts,signal,sample", ["ax [g]", "ay [g]", "az [g]"]),
    ],
)
def test_other_names_in_a_long_table(save, header, keys):
    rows = create_log(gravity="acceleration" in header).rename(dict(zip(AXES, keys, strict=True)))
    text = rows.unpivot(index="time").write_csv(include_header=False)
    assert_matches_motion(read_trip(save(f"{header}\n{text}")))


def test_a_long_table_of_two_vehicles(save):
    other = LONG.with_columns(pl.col("value") * 1.01).filter(ROW != 1500)
    both = pl.concat([LONG.with_columns(vehicle=1), other.with_columns(vehicle=2)]).sort("time")
    first, second = read_trips(save(both))
    assert (first.vehicle, second.vehicle) == ("1", "2")
    assert_matches_motion(first, tolerance_g=0.08)


def test_a_long_table_without_acceleration_names_its_channels(save):
    with pytest.raises(InputError, match="no column accel_x, only 'speed'"):
        read_trip(save(LONG.filter(CHANNEL == "speed")))


def create_sensor_table(log, name, scale=GRAVITY):
    readings = {axis[-1]: log[axis] * scale for axis in AXES}
    stamp = (TIME * 1000).round().cast(int) * 10**6 + EPOCH * 10**9
    return log.select(sensor=pl.lit(name), time=stamp, seconds_elapsed=TIME, **readings)


@pytest.mark.parametrize("names", [("ACC", "GYR"), ("TYPE_ACCELEROMETER", "TYPE_GRAVITY")])
def test_a_row_for_each_sensor(save, names):
    rows = pl.concat(
        [create_sensor_table(create_log(crash_g=0), names[1]), create_sensor_table(LOG, names[0])]
    ).sort("time")
    assert_matches_motion(read_trip(save(rows.drop("seconds_elapsed"))))


def test_a_column_of_manoeuvres_splits_nothing(save):
    manoeuvre = pl.when(TIME < 60).then(pl.lit("acceleration")).otherwise(pl.lit("braking"))
    assert_matches_motion(read_trip(save(LOG.with_columns(type=manoeuvre))))


@pytest.mark.parametrize("as_json", [True, False])
def test_sensor_logger_keeps_its_calendar_time_and_zone(save, tmp_path, as_json):
    without_gravity = create_log(gravity=False)
    tables = [
        create_sensor_table(without_gravity, "Accelerometer"),
        create_sensor_table(create_log(crash_g=0), "Gyroscope"),
        create_sensor_table(LOG.with_columns(LOG[AXES] - without_gravity[AXES]), "Gravity"),
        create_sensor_table(MOVING, "Location")
        .drop("x", "y", "z")
        .with_columns(MOVING["speed"])[::10],
        pl.DataFrame({"sensor": "Metadata", "version": 3, "recording timezone": "America/Denver"}),
    ]
    if as_json:
        save(json.dumps([r for t in tables for r in t.cast(pl.String).to_dicts()]), "ride.json")
    for table in [] if as_json else tables:
        save(table.drop("sensor"), f"ride/{table['sensor'][0]}.csv")
    trip = read_trip(tmp_path)
    assert_matches_motion(trip, tolerance_g=0.08)
    assert (trip.name, trip.interpretation.format) == ("ride", "sensor-logger")
    assert trip.clock.format_time(trip.time[700]) == "2027-01-15 01:01:10.000-07:00"
    assert trip.speed[0] == pytest.approx(15, abs=0.1)


@pytest.mark.parametrize("as_workbook", [True, False])
def test_phyphox_is_one_trip_on_the_calendar(save, tmp_path, as_workbook):
    def create_table(log, quantity):
        columns = {f"{quantity} {a[-1]} (m/s^2)": pl.col(a) * GRAVITY for a in AXES}
        return log.select(**{"Time (s)": TIME}, **columns)

    times = {
        "event": ["START", "PAUSE", "START", "PAUSE"],
        "experiment time": [0, 59.95, 59.95, 120],
        "system time": [EPOCH, EPOCH + 59.95, EPOCH + 359.95, EPOCH + 420],
        "system time text": "2027-01-15 09:00:00.000 UTC+01:00",
    }
    tables = {
        "Linear Acceleration": create_table(create_log(gravity=False), "Linear Acceleration"),
        "Accelerometer": create_table(LOG, "Acceleration"),
        "Gravity": create_table(create_log(crash_g=0), "Acceleration"),
        "Location": MOVING[::10].select(**{"Time (s)": TIME, "Velocity (m/s)": "speed"}),
        "Metadata Time": pl.DataFrame(times, strict=False),
    }
    if as_workbook:
        with xlsxwriter.Workbook(tmp_path / "ride.xlsx") as book:
            for name, rows in tables.items():
                rows.write_excel(book, name)
    for name, rows in () if as_workbook else tables.items():
        save(rows, f"ride/{name.replace('Metadata Time', 'meta/time')}.csv")
    trip = read_trip(tmp_path)
    assert_matches_motion(trip, tolerance_g=0.08)
    assert (trip.name, trip.interpretation.gravity) == ("ride", True)
    assert trip.time[700] == pytest.approx(EPOCH + CRASH_S + 300, abs=0.01)
    assert trip.clock.format_time(trip.time[0]) == "2027-01-15 09:00:00.000+01:00"
    assert trip.speed[0] == pytest.approx(15, abs=0.1)
