"""What a file states outside its table is used, if its clock and gravity agree."""

import json
import re
from datetime import UTC, datetime

import h5py
import numpy as np
import polars as pl
import pytest

from signals.errors import InputError
from signals.logs.parse.dates import parse_time_cells
from signals.trip import GRAVITY
from tests.signals.logs.drives import (
    AXES,
    EPOCH,
    assert_matches_motion,
    create_log,
    format_dates,
    read_trip,
    simulate_motion,
)

TIME, ACCEL = pl.col("time"), pl.col(AXES)
SHORT_NAMES = {axis: f"a{axis[-1]}" for axis in AXES}
LOG = create_log(50, seconds=80).rename(SHORT_NAMES)
WITHOUT_GRAVITY = create_log(50, seconds=80, gravity=False).rename(SHORT_NAMES)


def scale_accel(log, factor, decimals=0):
    return log.with_columns((pl.col("ax", "ay", "az") * factor).round(decimals))


def assert_matches(trip):
    assert_matches_motion(trip, rate=50, seconds=80)


@pytest.mark.parametrize(
    "title",
    [
        "// Update Rate: 50.0Hz",
        "Sample Rate,50,Hz",
        "# fs = 50 Hz, range = 8 g",
        "sampling_frequency_hz;50",
        "GPS rate: 10 Hz\nAccelerometer rate: 0.05 kHz",
        "Sampling interval: 20 ms",
        "Sample period (s),0.02",
        "Logged at 50 Hz",
        "rate,device\n50,A7\n",
    ],
)
def test_the_rate_in_title_rows_gives_the_times(save, title):
    assert_matches(read_trip(save(f"{title}\n{LOG.drop('time').write_csv()}")))


@pytest.mark.parametrize("ticks", [50, 1e3, 1e4, 25_600, 32_768])
def test_the_stated_rate_gives_the_length_of_a_tick(save, ticks):
    log = LOG.with_columns((TIME * ticks).round().cast(int) + 700)
    assert_matches(read_trip(save(f"Rate: 50 Hz\n{log.write_csv()}")))


@pytest.mark.parametrize(
    ("title", "name", "ticks"),
    [
        ("Tick: 0.1 ms", "ticks", 1e4),
        ("# 1 tick = 100 us", "time", 1e4),
        ("Timestamp unit,10 ms", "time", 100),
        ("ticks_per_second=32768", "time", 32768),
        ("Timestamps in units of 0.25 ms", "time", 4000),
        ("Clock frequency: 1.6 kHz", "time", 1600),
        ("", "Time (0.1 ms)", 1e4),
        ("", "t_10ms", 100),
        # The clock overrules a statement that it contradicts.
        ("Time resolution: 20 ms", "time", 1e3),
        ("Time resolution: 20 ms", "time", 1),
        ("ODR: 400 Hz", "time", 1),
        ("ODR: 400 Hz", "time (ms)", 1e3),
        ("Baud rate: 9600", "time", 1e3),
    ],
)
def test_the_length_of_a_tick(save, title, name, ticks):
    log = LOG.with_columns((TIME * ticks).round(3 if ticks == 1 else 0)).rename({"time": name})
    assert_matches(read_trip(save(f"{title}\n{log.write_csv()}")))


@pytest.mark.parametrize(
    ("key", "value", "factor", "log"),
    [
        ("oneG", 2048, 2048, WITHOUT_GRAVITY),
        ("counts_per_g", 256, 256, WITHOUT_GRAVITY),
        ("Sensitivity", "4096 LSB/g", 4096, WITHOUT_GRAVITY),
        ("resolution", "3.9 mg/LSB", 1000 / 3.9, WITHOUT_GRAVITY),
        ("g_per_count", 0.002, 500, WITHOUT_GRAVITY),
        ("scale", 0.00048828125, 2048, LOG),
        ("accel_scale", 0.01, 100 * GRAVITY, LOG),
        ("gain", 340, 340, LOG),
        ("range", "±4 g", 8192, LOG),
        ("Units", "m/s^2", GRAVITY, WITHOUT_GRAVITY),
        ("acceleration unit", "mg", 1000, WITHOUT_GRAVITY),
        # The sensor's own scale says nothing of readings that are already converted.
        ("Sensitivity", "4096 LSB/g", GRAVITY, LOG),
        ("range", "16 g", 1000, LOG),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("container", ["csv", "json", "jsonl", "h5"])
def test_the_scale_or_unit_beside_the_table(save, tmp_path, key, value, factor, log, container):
    log, path = scale_accel(log, factor, 3 * (factor == GRAVITY)), tmp_path / f"trip.{container}"
    if container == "h5":
        with h5py.File(path, "w") as file:
            file.update({column.name: column.to_numpy() for column in log})
            file.attrs[key] = value
    elif container == "json":
        save(f'{{"header": {json.dumps({key: value})}, "data": {log.write_json()}}}', path.name)
    elif container == "jsonl":
        save(f"{json.dumps({key: value})}\n{log.write_ndjson()}", path.name)
    else:
        save(f"{key}: {value}\n{log.write_csv()}")
    assert_matches(read_trip(path))


def test_a_rate_that_contradicts_a_plausible_clock_is_named(save):
    path = save(f"ODR: 400 Hz\n{LOG.with_columns((TIME * 1000).round()).write_csv()}")
    with pytest.raises(InputError, match=r"400 Hz.*in ms is 50 Hz"):
        read_trip(path)
    assert_matches(read_trip(path, time_unit="ms"))


@pytest.mark.parametrize("names", [SHORT_NAMES, {}])
@pytest.mark.parametrize("counts", [16384, 340, 2048])
def test_the_advice_for_raw_counts_works(save, names, counts):
    path = save(create_log().with_columns((ACCEL * counts).round()).rename(names))
    with pytest.raises(InputError, match="counts_per_unit") as refusal:
        read_trip(path)
    advised = float(re.search(r"about ([\d.]+)\.", str(refusal.value))[1])
    assert_matches_motion(read_trip(path, counts_per_unit=advised))


def test_offset_binary_counts_are_read_with_the_setting(save):
    path = save(create_log().with_columns((ACCEL * 256).round() + 2048))
    assert_matches_motion(read_trip(path, counts_per_unit=256))


@pytest.mark.parametrize("name", ["KPH", "GPS km/h", "Mph", "knots"])
def test_a_speed_named_only_by_its_unit(save, name):
    factor = {"Mph": 1 / 0.44704, "knots": 3600 / 1852}.get(name, 3.6)
    trip = read_trip(save(create_log().with_columns(pl.lit(15 * factor).alias(name))))
    assert trip.speed[0] == pytest.approx(15)


def test_a_clock_called_interval_and_a_column_of_intervals(save):
    rows = LOG.select((TIME * 1000).round() + 400, pl.lit(0).alias("utc"), "ax", "ay", "az")
    names = ['"Interval"|"ms"', '"Utc"|"ms"', *(f'"Accel{axis}"|"G"' for axis in "XYZ")]
    header = ",".join(f"{name}|0|0|50" for name in names)
    assert_matches(read_trip(save(f"{header}\n{rows.write_csv(include_header=False)}")))
    intervals = pl.Series("dt_ms", [19, 21] * (len(LOG) // 2))
    trip = read_trip(save(LOG.drop("time").with_columns(intervals)))
    assert trip.native_rate_hz == pytest.approx(50, rel=1e-3)


@pytest.mark.parametrize(("direction", "signs"), [("X", [1, 0, 0]), ("Y", [0, -1, 0])])
@pytest.mark.parametrize(("unit", "one_g"), [("m/(s*s)", GRAVITY), ("g", 1)])
@pytest.mark.parametrize("gap", [" " * 9, "\t"])
def test_an_iso_mme_channel(save, direction, signs, unit, one_g, gap):
    time = np.arange(-500, 2500) / 1e4
    pulse_g = -30 * np.sin(np.pi * time / 0.08) * ((time > 0) & (time < 0.08))
    fields = {
        "Test object number": 1,
        "Name of the channel": "B-pillar acceleration",
        "Channel code": f"10BPILLELO00AC{direction}P",
        "Unit": unit,
        "Reference system": "Local",
        "Pre-filter type": "NOVALUE",
        "Cut off frequency": 4000,
        "Sampling interval": "1.0E-04",
        "Time of first sample": -0.05,
        "Number of samples": 3000,
    }
    header = "".join(f"{key}{gap}:{value}\n" for key, value in fields.items())
    trip = read_trip(save(header + "".join(f"{g * one_g:.5E}\n" for g in pulse_g), "T1.007").parent)
    assert trip.accel.sum(axis=0) / 10 == pytest.approx(
        np.multiply(signs, pulse_g.sum() / 1e4), 1e-3
    )
    assert (trip.time[0], trip.native_rate_hz) == (-0.05, 10_000)


def test_metadata_in_place_of_a_header(save):
    rows = WITHOUT_GRAVITY.drop("time").write_csv(include_header=False)
    assert_matches(read_trip(save(f"rate = 50 Hz\nunit = g\n{rows}")))
    with pytest.raises(InputError, match="no unit of acceleration"):
        read_trip(save("Unit: N\nSampling interval: 0.001\n" + "0.5\n-0.7\n" * 99))


@pytest.mark.parametrize(("unit", "factor"), [("knots", 3600 / 1852), ("kmh", 3.6), ("mph", 2.237)])
@pytest.mark.parametrize("created", ["15/01/2027 at 09:00:02", "14/01/2027 @ 23:59"])
def test_a_vbo_file_keeps_its_date_and_units(save, unit, factor, created):
    log = create_log(gravity=False).select(
        time=format_dates("%H%M%S%.3f"), velocity=15 * factor, x_acc="accel_x", y_acc="accel_y"
    )
    names, rows = log.write_csv(separator=" ").split("\n", 1)
    header = f"File created on {created}\n\n[header]\ntime\nvelocity {unit}\nx accel g\ny accel g\n"
    trip = read_trip(save(f"{header}\n[column names]\n{names}\n\n[data]\n{rows}", "lap.vbo"))
    assert_matches_motion(trip)
    assert trip.clock.format_time(trip.time[700]) == "2027-01-15 08:01:10.000+00:00"
    assert trip.speed[0] == pytest.approx(15, abs=0.01)


@pytest.mark.parametrize(
    ("title", "time", "expected"),
    [
        ("Date: 2027-01-15", format_dates("%T%.3f"), "2027-01-15 08:01:10.000"),
        ("Log Date,15 Jan 2027", format_dates("%T%.3f"), "2027-01-15 08:01:10.000"),
        ("Start time: 2027-01-15 08:00:00 EST", TIME, "2027-01-15 08:01:10.000-05:00"),
        ("Start Date 15.01.2027\nStart Time 08:00:00", TIME, "2027-01-15 08:01:10.000"),
        ("Exported: 2027-03-01 10:00:00", TIME, "70.0"),
        ("Calibration date: 2026-03-01", format_dates("%T%.3f"), "08:01:10.000"),
    ],
)
def test_the_date_in_title_rows(save, title, time, expected):
    trip = read_trip(save(f"{title}\n{create_log().with_columns(time=time).write_csv()}"))
    assert trip.clock.format_time(trip.time[700]) == expected


def test_an_ambiguous_date_in_a_title_is_named(save):
    path = save(
        f"Date: 02/01/2027\n{create_log().with_columns(time=format_dates('%T%.3f')).write_csv()}"
    )
    assert "day_first" in read_trip(path).interpretation.notes[0]
    trip = read_trip(path, day_first=True)
    assert trip.clock.to_datetime(trip.time[0]) == datetime(2027, 1, 2, 8)


@pytest.mark.parametrize(
    ("cell", "utc_hour"),
    [
        ("2027-01-20 14:31 EST", 19),
        ("2027-01-20 14:31 est", 19),
        ("Jan 20, 2027 2:31 PM PST", 22),
        ("20.01.2027 14:31:00 (MEZ)", 13),
        ("2027-01-20 14:31 GMT-5", 19),
        ("2027-01-20 14:31 UTC", 14),
        ("2027-01-20 14:31 ET", 19),
        ("2027-01-20T14:31:00[America/Chicago]", 20),
        ("Wed Jan 20 14:31:00 EST 2027", 19),
    ],
)
def test_a_typed_time_zone_is_applied(cell, utc_hour):
    actual, _ = parse_time_cells(pl.Series([cell, "2027-01-21 10:00"]), None)
    assert actual == datetime(2027, 1, 20, utc_hour, 31, tzinfo=UTC)


@pytest.mark.parametrize(
    ("cell", "message"),
    [("2027-01-20 14:31 CST", "'CST' is ambiguous"), ("14:31 EST", "zone and no date")],
)
def test_an_ambiguous_time_zone_is_refused(cell, message):
    with pytest.raises(InputError, match=message):
        parse_time_cells(pl.Series([cell]), None)


def test_a_log_that_crosses_into_daylight_saving_time(save):
    summer = create_log().with_columns(TIME + 3600).select(format_dates("%F %T%.3f EDT"))
    time = pl.when(TIME < 60).then(format_dates("%F %T%.3f EST")).otherwise(summer.to_series())
    trip = read_trip(save(create_log().with_columns(time=time)))
    assert np.allclose(trip.time - EPOCH - 5 * 3600, simulate_motion()[0])


@pytest.mark.parametrize("layout", ["columns", "rows", "matrix", "transposed", "compound"])
def test_hdf5_shapes_and_arrays_of_units(tmp_path, layout):
    log = scale_accel(WITHOUT_GRAVITY, GRAVITY, 3).with_columns(TIME * 1000)
    units = np.array([b"ms", b"m/s2", b"m/s2", b"m/s2"])
    with h5py.File(tmp_path / "trip.h5", "w") as file:
        if layout == "compound":
            file.create_dataset("log", data=log.to_numpy(structured=True)).attrs["units"] = units
        elif layout in ("matrix", "transposed"):
            accel = log.drop("time").to_numpy()
            file["time"] = log["time"].to_numpy()
            file["accel"] = accel if layout == "matrix" else accel.T
            file["accel"].attrs["units"] = units[1:]
        else:
            for column, unit in zip(log, units, strict=True):
                file[column.name] = column.to_numpy().reshape(
                    (-1, 1) if layout == "columns" else (1, -1)
                )
                file[column.name].attrs["units"] = np.array([unit])
    assert_matches(read_trip(tmp_path / "trip.h5"))
