"""Columns are classified by their names, and selected by their cells."""

import numpy as np
import polars as pl
import pytest

from signals.errors import InputError
from signals.logs.columns.classification import classify_column, parse_unit
from signals.trip import GRAVITY
from tests.signals.logs.drives import (
    AXES,
    CRASH_S,
    EPOCH,
    assert_matches_motion,
    create_log,
    format_dates,
    read_trip,
    read_trips,
)

LOG = create_log()
TIME, ROW = pl.col("time"), pl.int_range(pl.len())
MS = (TIME * 1000).round().cast(int)
X, Y, Z = map(pl.col, AXES)
NOISE = pl.Series(np.random.default_rng(0).normal(0, 1, len(LOG)).round(3))

NAMES = {
    ("x", None): "axisX|Axis X|G(x)|gFx|AcclX|ACCELX|a_x|xacc|x_acc-acc|IMU.AccX|userAcceleration.x"
    "|GPS LonAcc|LongAccel|InlineAcc|longitudinal_acc|Beschleunigung X|G Force Long|acc1_x"
    "|field.linear_acceleration.x|Acceleration forward or braking|accelerationIncludingGravity.x",
    ("x", "g"): "x-axis (g)|Acceleration Sensor(X axis)(g)|AccX(g)|LINEALG|G_Long|ax_g",
    ("x", "m/s2"): "ACCELEROMETER X (m/s²)|a_RS_S_x [m s^-2]|acc_x_mps2|Ax m/s/s|ax_ms2",
    ("x", "mg"): "accelXmg|X [mG]|acc_mg_x|AccelX (milli-g)",
    ("y", None): "GPS LatAcc|Querbeschleunigung|Acceleration side to side|gForceY",
    ("y", "g"): "Lateral Gs|LatG|lat (g)",
    ("z", None): "VertAcc|Ver_Acc|Acceleration up down|aZ",
    ("time", None): "relative_time|Device Time|rosbagTimestamp|%time|SessionTime|recorded_at|t"
    "|Zeit|UTC|header.stamp|rtcTime|DateTime|time_offset",
    ("time", "ms"): "Milliseconds|millis|epoch (ms)|Time since start in ms|offset_ms|t_ms|TIMEMS",
    ("time", "us"): "TimeUS|Time (µs)|micros",
    ("time", "s"): "SECONDS|seconds_elapsed|t[s]",
    ("speed", "km/h"): "GPS Speed(km/h)|SPEED_KPH|Speed (OBD)(km/h)|velocity kmh",
    ("speed", "m/s"): "GPS Speed (Meters/second)|speed_mps",
    ("latitude", None): "GPS Latitude|gps_Lat|Latitude / Y Position (Degrees)|lat",
    ("longitude", None): "lng|gps_Long|LOCATION Longitude : ",
    ("device", None): "device_id|IMEI|Device name|logger|serialNumber|deviceId",
}
OTHERS = (
    "gyro_x|AngleX(°)|Angular velocity X(°/s)|GRAVITY X (m/s²)|mag_y|HX(uT)|orientation.z|max|day"
    "|Accelerator PedalPosition D(%)|hAcc|vert_acc (m)|Engine speed (rpm)|delta_time|timezone|sats"
    "|gas|tag|vel_x|acc_x_std|yaw|GPS_Delay|Speed limit|pos_x|index"
)


@pytest.mark.parametrize(("role", "unit"), NAMES)
def test_names_are_classified_by_their_tokens(role, unit):
    for name in NAMES[role, unit].split("|"):
        column_class = classify_column(name)
        assert (name, column_class and column_class.role, parse_unit(role, name)) == (
            name,
            role,
            unit,
        )


def test_other_quantities_get_no_role():
    roles = {"x", "y", "z", "time", "speed"}
    assert [n for n in OTHERS.split("|") if (m := classify_column(n)) and m.role in roles] == []


def format_table(header, *columns):
    rows = LOG.select(**{f"c{index}": cell for index, cell in enumerate(columns)})
    return f"{header}\n{rows.write_csv(include_header=False)}"


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("time,longacc,latacc,x_acc,y_acc,z_acc", (TIME, 0, 0, X, Y, Z)),
        ("time,accel_x,accel_y,accel_z,G(x),G(y),G(z)", (TIME, None, None, None, X, Y, Z)),
        ("time,accel_x,accel_y,accel_z,ax,ay,az", (TIME, 0.01, 0.02, 1, X, Y, Z)),
        ("time,gx,gy,gz,ax,ay,az", (TIME, NOISE, -NOISE, NOISE / 2, X, Y, Z)),
        ("time,x,y,z,x,y,z", (TIME, NOISE, -NOISE, NOISE / 2, X, Y, Z)),
        ("time,x,y,z,x.1,y.1,z.1", (TIME, 0, 0.6, 0.8, X * GRAVITY, Y * GRAVITY, Z * GRAVITY)),
        ("time,lin_acc_x,lin_acc_y,lin_acc_z,raw_x,raw_y,raw_z", (TIME, 0, 0, 0, X, Y, Z)),
        (
            "time,GPS LonAcc,GPS LatAcc,InlineAcc,LateralAcc,VerticalAcc",
            (TIME, NOISE, NOISE, X, Y, Z),
        ),
        (
            "timestamp,accelerometer_m_s2[0],accelerometer_m_s2[1],accelerometer_m_s2[2]",
            (TIME, X * GRAVITY, Y * GRAVITY, Z * GRAVITY),
        ),
        ("Axes: x y z\n1 2 3\ntime,ax,ay,az", (TIME, X, Y, Z)),
        ("time,x_acc,y_acc,z_acc\nunix time,G,G,G\n,101: acc,101: acc,101: acc", (TIME, X, Y, Z)),
        (
            '"Utc"|"ms"|0|0|1,"AccelX"|"G"|-3|3|25,"AccelY"|"G"|-3|3|25,"AccelZ"|"G"|-2|4|25',
            (MS + EPOCH * 1000, X, Y, Z),
        ),
    ],
    ids=range(12),
)
def test_the_live_accelerometer_is_selected(save, header, columns):
    assert_matches_motion(read_trip(save(format_table(header, *columns))))


def test_a_sensor_of_wide_range_is_selected_over_one_that_saturates(save):
    log = create_log(crash_g=12)
    low = {f"low_g_{axis[-1]}": pl.col(axis).clip(-2, 2) for axis in AXES}
    high = {f"high_g_{axis[-1]}": axis for axis in AXES}
    assert read_trip(save(log.select("time", **low, **high))).accel[700, 0] < -7


@pytest.mark.parametrize("header", ["# t ax ay az", "Time (s)  Acc X (g)  Acc Y (g)  Acc Z (g)"])
def test_a_header_with_more_spaces_than_its_rows(save, header):
    assert_matches_motion(read_trip(save(format_table(header, TIME, X, Y, Z).replace(",", " "))))


def test_a_spreadsheets_serial_days(save):
    trip = read_trip(save(LOG.with_columns((TIME + EPOCH) / 86_400 + 25_569)))
    assert trip.clock.format_time(trip.time[700]) == "2027-01-15 08:01:10.000"


def test_a_dead_accelerometer_is_not_replaced_by_the_gyroscope(save):
    with pytest.raises(InputError, match="frozen"):
        read_trip(
            save(format_table("time,ax,ay,az,gx,gy,gz", TIME, 0, 0, 1, NOISE, -NOISE, NOISE / 2))
        )


@pytest.mark.parametrize(
    "faulty_clock",
    [
        TIME - (ROW % 10 == 0),  # slips back each second
        TIME + (ROW % 10 == 9),
        TIME % 30,  # a lap's
        TIME.floor(),
        TIME + (ROW // 7 % 2) * 0.07,
        0,
        None,
        pl.lit("12:00 or so"),
        ROW,
    ],
    ids=range(9),
)
@pytest.mark.parametrize("header", ["time,Logger Clock", "GPS Time,Milliseconds"])
def test_the_steady_clock_is_selected(save, header, faulty_clock):
    trip = read_trip(save(format_table(f"{header},ax,ay,az", faulty_clock, MS + 5000, X, Y, Z)))
    assert np.allclose(trip.time, LOG["time"] + 5)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("%a %b %d %T%.3f GMT+01:00 %Y", "2027-01-15 08:01:10.000+01:00"),
        ("%a %b %e %T%.3f %Y", "2027-01-15 08:01:10.000"),
        ("%a %b %d %T CET %Y", "2027-01-15 08:01:10.000+01:00"),
        ("%a, %d %b %Y %T%.3f GMT", "2027-01-15 08:01:10.000+00:00"),
        ("%a %b %d %Y %T GMT-0500 (Eastern Standard Time)", "2027-01-15 08:01:10.000-05:00"),
        ("%A, %B %d, %Y %I:%M:%S%.3f %p", "2027-01-15 08:01:10.000"),
        ("%a %d/%m/%Y %T%.3f", "2027-01-15 08:01:10.000"),
        ("%Y%m%dT%H%M%S%.3fZ", "2027-01-15 08:01:10.000+00:00"),
        ("%F %H-%M-%S_%3f", "2027-01-15 08:01:10.000"),
        ("%F %T%.3f UTC+02:00", "2027-01-15 08:01:10.000+02:00"),
        ("%T:%3f", "08:01:10.000"),
        ("%H%M%S%.3f", "08:01:10.000"),
        ("%H%M%S%3f", "08:01:10.000"),
        ("%H%M%S", "08:01:10.000"),
        ("%Y%m%d%H%M%S%.3f", "2027-01-15 08:01:10.000"),
        ("%Y%m%d%H%M%S%3f", "2027-01-15 08:01:10.000"),
    ],
)
def test_spellings_of_a_clock(save, pattern, expected):
    trip = read_trip(save(LOG.with_columns(time=format_dates(pattern))))
    assert_matches_motion(trip)
    assert trip.clock.format_time(round(trip.time[700], 1)) == expected


def test_dates_whose_width_and_zone_change(save):
    summer = pl.when(TIME < 90).then(format_dates("%F %T%.f+00:00"))
    log = LOG.with_columns(TIME + (TIME >= 90) * 3600)[1:]
    log = log.with_columns(time=summer.otherwise(format_dates("%F %T%.f+01:00")))
    assert np.allclose(read_trip(save(log)).time - EPOCH, LOG["time"][1:])


def test_packed_digits_run_on_past_midnight_and_seconds_stay_seconds(save):
    late = LOG.with_columns(TIME + 16 * 3600 - 60).with_columns(time=format_dates("%H%M%S%.3f"))
    assert np.allclose(np.diff(read_trip(save(late)).time), 0.1)
    for start in (0, 104_100, 104_130):
        log = LOG.head(250).with_columns(TIME + start)
        assert read_trip(save(log)).time[0] == start


def test_a_clock_in_parts(save):
    log = LOG.with_columns(TIME + 30)
    parts = {"hour": 10, "minute": TIME // 60, "second": TIME.floor() % 60, "ms": MS % 1000}
    trip = read_trip(save(log.select(*AXES, **parts)))
    assert_matches_motion(trip)
    assert trip.clock.format_time(trip.time[700]) == "10:01:40.000"


def interleave_loggers(name, offset):
    quiet = create_log(crash_g=0, angles=(0, 0, 10)).with_columns(
        TIME + offset, pl.lit("B").alias(name)
    )
    both = pl.concat([LOG.with_columns(pl.lit("A").alias(name)), quiet])
    return both.sort("time", maintain_order=True)


@pytest.mark.parametrize("offset", [0, 0.03, 0.05])
@pytest.mark.parametrize("name", ["device_id", "IMEI", "unit", "src", "sensor"])
def test_interleaved_loggers_are_trips_of_their_own(save, name, offset):
    first, second = read_trips(save(interleave_loggers(name, offset)))
    assert [(t.name, t.vehicle) for t in (first, second)] == [("trip/A", "A"), ("trip/B", "B")]
    assert_matches_motion(first)


@pytest.mark.parametrize("cell", [ROW % 2, ROW % 4, ROW // 300, NOISE > 0, ROW], ids=range(5))
@pytest.mark.parametrize("name", ["status", "type", "id"])
def test_a_counter_or_a_flag_splits_no_trip(save, name, cell):
    trip = read_trip(save(LOG.with_columns(cell.alias(name), device_id=pl.lit("box 7"))))
    assert (trip.name, trip.vehicle) == ("trip", None)
    assert_matches_motion(trip)


@pytest.mark.parametrize("name", ["trip", "device_id", "vehicle"])
def test_files_joined_with_their_headers(save, name):
    log = LOG.with_columns(pl.lit("trip 1").alias(name))
    trip = read_trip(save(log[:701].write_csv() + log[701:].write_csv()))
    assert trip.name == ("trip 1" if name == "trip" else "trip")
    assert_matches_motion(trip)


def test_a_refusal_quotes_the_header_and_not_a_title(save):
    titles = "Format,Logger CSV,made,by,the,box,v2\nSample Rate,20,,,\n,,,,\n"
    with pytest.raises(InputError, match="only 'when', 'p', 'q', 'r'"):
        read_trip(save(titles + format_table("when,p,q,r", TIME, X, Y, Z)))


def test_a_vbo_file(save):
    log = create_log(gps=True).select(
        sats=12, time=format_dates("%H%M%S%.3f"), lat=600.0, long=1800.0,
        velocity=pl.col("speed") * 3.6,
        LongAcc=X, LatAcc=Y, VertAcc=Z,
    )  # fmt: skip
    names, rows = log.write_csv(separator=" ", line_terminator=" \r\n").split("\n", 1)
    channels = "[header]\n" + "a channel\n" * 150
    trip = read_trip(save(f"{channels}\n[column names]\n{names}\n\n[data]\n{rows}", "lap.vbo"))
    assert_matches_motion(trip, tolerance_g=0.08)
    assert (trip.name, trip.latitude[0], trip.longitude[0]) == ("lap", 10, -30)
    assert trip.speed[0] == pytest.approx(15, abs=0.1)


@pytest.mark.parametrize(
    ("header", "clock", "scale", "settings"),
    [
        ("time,ax (g),ay (g),az (g)", TIME, GRAVITY, {"unit": "m/s2"}),
        ("time,ax (g),ay (mg),az (g)", TIME, 1, {"unit": "g"}),
        ("time (s),ax (g),ay (g),az (g)", MS, 1, {"time_unit": "ms"}),
        ("time,ax (g),ay (g),az (g)", pl.lit("day 3 + 4"), 1, {"rate_hz": 10}),
        ("time,ax (g),ay (g),az (g)", format_dates("02/01/2027 %T"), 1, {"rate_hz": 10}),
        ("time,ax (g),ay (g),az (g)", NOISE * 1e6, 1, {"rate_hz": 10}),
        ("time,ax (g),ay (g),az (g)", None, 1, {"rate_hz": 10}),
    ],
    ids=range(7),
)
def test_a_setting_wins(save, header, clock, scale, settings):
    path = save(format_table(header, clock, X * scale, Y * scale, (Z - 1) * scale))
    trip = read_trip(path, **settings)
    assert_matches_motion(trip)
    assert trip.time[700] == pytest.approx(CRASH_S)


def test_the_setting_for_speed_wins(save):
    log = create_log(gps=True).with_columns(pl.col("speed") * 3.6).rename({"speed": "speed (mph)"})
    assert read_trip(save(log), speed_unit="km/h").speed[0] == pytest.approx(15, abs=0.1)
