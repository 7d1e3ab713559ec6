"""Sentinel values, overflow words, dead sensors, bursts and ambiguous units."""

import numpy as np
import polars as pl
import pytest

from signals.errors import InputError
from signals.logs.summary import describe_coverage_fault
from signals.trip import GRAVITY, Flag
from tests.signals.logs.drives import (
    AXES,
    assert_matches_motion,
    create_log,
    get_repair_counts,
    iter_trips,
    read_trip,
    set_cells,
    simulate_motion,
)

TIME = pl.col("time")
ONE_G = {"g": 1, "m/s2": GRAVITY, "mg": 1000}


def create_scaled_log(unit, **options):
    return create_log(**options).with_columns(pl.col(AXES) * ONE_G[unit])


@pytest.mark.parametrize(
    ("unit", "sentinel"),
    [("m/s2", m) for m in (-999, 255, 99.9, -99.99, 9999, 655.35)]
    + [("g", m) for m in (-99, 9.99, 255, -32768, 99.9)]
    + [("mg", m) for m in (-9999, 32767, -32768, 65535)],
)
@pytest.mark.parametrize("axes", [AXES, ["accel_x"], ["accel_z"]], ids=["all", "x", "z"])
@pytest.mark.parametrize("rows", [[400], [400, 401, 402, 900]], ids=["once", "again"])
def test_a_sentinel_is_no_reading_unless_a_crash_explains_it(save, unit, sentinel, axes, rows):
    trip = read_trip(
        save(set_cells(create_scaled_log(unit), rows, **dict.fromkeys(axes, sentinel)))
    )
    if len(rows) == len(axes) == 1 and abs(sentinel) / ONE_G[unit] < 80:
        assert np.abs(trip.accel[400]).max() == pytest.approx(abs(sentinel) / ONE_G[unit], abs=1.1)
        return
    assert_matches_motion(trip)
    assert get_repair_counts(trip) == {"empty_cells": len(rows) * len(axes)}


@pytest.mark.parametrize(
    ("unit", "sentinel"), [("mg", -999), ("mg", 255), ("g", -1), ("m/s2", 127)]
)
def test_any_one_value_on_every_axis_amid_calm_is_a_sentinel(save, unit, sentinel):
    assert_matches_motion(
        read_trip(save(set_cells(create_scaled_log(unit), [400], **dict.fromkeys(AXES, sentinel))))
    )


@pytest.mark.parametrize("gravity", [True, False])
def test_sentinels_through_most_of_a_log_are_a_gap(save, gravity):
    log = set_cells(create_log(gravity=gravity), range(650), **dict.fromkeys(AXES, -99.9))
    trip = read_trip(save(log))
    assert np.abs(trip.accel - simulate_motion()[1][650:]).max() < 0.03


@pytest.mark.parametrize(
    ("unit", "values"),
    [
        ("m/s2", {"accel_x": -99.8}),
        ("m/s2", {"accel_x": -99.9, "accel_y": 20}),
        ("g", {"accel_x": -9.99, "accel_z": 2.5}),
        ("g", dict.fromkeys(AXES, 16)),
        ("g", dict.fromkeys(AXES, -2)),
        ("g", dict.fromkeys(AXES, 1.999)),
        ("m/s2", dict.fromkeys(AXES, 78.45)),
        ("mg", {"accel_x": -999}),
        ("mg", {"accel_x": -1999}),
    ],
)
def test_a_crash_of_one_sample_and_a_saturated_sensor_are_kept(save, unit, values):
    trip = read_trip(save(set_cells(create_scaled_log(unit, crash_g=0), [400], **values)))
    assert trip.accel[400, 0] == pytest.approx(values["accel_x"] / ONE_G[unit], abs=0.05)


@pytest.mark.parametrize(("unit", "rail"), [("g", 9.99), ("m/s2", 99.9), ("mg", 32767)])
def test_a_rail_that_looks_like_a_sentinel_is_a_rail(save, unit, rail):
    log = create_scaled_log(unit, rate=100, crash_g=60).with_columns(pl.col(AXES).clip(-rail, rail))
    trip = read_trip(save(log))
    assert trip.repairs.empty_cells == 0
    assert trip.repairs.clipped_samples > 5


@pytest.mark.parametrize("gravity", [True, False])
@pytest.mark.parametrize("range_g", [2, 8])
@pytest.mark.parametrize("rate", [10, 25, 100])
def test_the_full_scale_of_16_bits_is_clipping_however_often(save, rate, range_g, gravity):
    per_g = 32768 / range_g
    log = create_log(rate, crash_g=0, gravity=gravity).with_columns((pl.col(AXES) * per_g).round())
    rows = [second * rate + row for second in (40, 60, 90) for row in range(rate // 10)]
    columns = {"time": "time"} | dict(zip("xyz", AXES, strict=True))
    raw = {"raw": {**columns, "unit": "g", "counts_per_unit": per_g}}
    trip = read_trip(save(set_cells(log, rows, accel_x=-32768)), format="raw", formats=raw)
    assert get_repair_counts(trip)["clipped_samples"] == len(rows)
    assert trip.repairs.empty_cells == 0


def test_a_sentinel_for_no_speed(save):
    trip = read_trip(save(set_cells(create_log(gps=True), [400, 401], speed=255)))
    assert trip.speed[399:402].tolist() == [trip.speed[399]] * 3


def replace_overflows(log, word, limit=4):
    cells = (
        pl.when(pl.col(a).abs() > limit).then(pl.lit(word)).otherwise(pl.col(a).cast(str)).alias(a)
        for a in AXES
    )
    return log.with_columns(cells)


@pytest.mark.parametrize("word", ["OVF", "Overflow", "OL", "sat", "####", "ERR", "inf"])
def test_a_word_for_overflow_is_a_sample_at_the_rail(save, word):
    log = create_log(100, crash_g=9)
    trip, clipped = (
        read_trip(save(replace_overflows(log, word))),
        read_trip(save(log.with_columns(pl.col(AXES).clip(-4, 4)))),
    )
    assert np.abs(trip.accel - clipped.accel).max() < 0.01
    assert get_repair_counts(trip) == get_repair_counts(clipped)
    assert trip.flags[700] == Flag.CLIPPED


@pytest.mark.parametrize(
    ("word", "g"), [("OVF", -2), ("+OVF", 2), (">2.0", 2), ("<-2", -2), ("ERR", 0)]
)
def test_an_isolated_word_amid_calm(save, word, g):
    log = set_cells(create_log(crash_g=0).cast(str), [400], accel_x=pl.lit(word))
    trip = read_trip(save(log))
    assert trip.accel[400, 0] == pytest.approx(g, abs=0.05)
    assert trip.flags[400] & (Flag.CLIPPED if g else Flag.INTERPOLATED)


@pytest.mark.parametrize("reading", [(0, 0, 0), (0.01, -0.02, 1), (0.1, 0.2, 9.8)])
def test_a_sensor_that_is_frozen_throughout_is_refused(save, reading):
    with pytest.raises(InputError, match="sensor is frozen"):
        read_trip(save(create_log().with_columns(**dict(zip(AXES, reading, strict=True)))))


def test_a_dead_axis_or_a_long_freeze_is_a_coverage_fault(save):
    assert describe_coverage_fault(read_trip(save(create_log()))) is None
    assert describe_coverage_fault(read_trip(save(create_log().drop("accel_z")))) is None
    trip = read_trip(save(create_log().with_columns(accel_y=0.013)))
    assert describe_coverage_fault(trip) == "has a dead y axis"
    assert trip.accel[700, 0] < -1.5
    frozen = set_cells(create_log(), range(300, 1200), accel_x=0.0, accel_y=0.01, accel_z=1.0)
    assert "frozen sensor for 75%" in describe_coverage_fault(read_trip(save(frozen)))


@pytest.mark.parametrize("step_s", [0.25, 0.5, 1, 5])
@pytest.mark.parametrize(("rate", "burst_s"), [(100, 0.6), (100, 6), (20, 2)])
@pytest.mark.parametrize("ticks", [1, 1000])
def test_a_slow_log_with_a_burst(save, step_s, rate, burst_s, ticks):
    log = create_log(rate, seconds=600, crash_g=12)
    in_burst = (TIME - 70).abs() <= burst_s / 2 + 1e-6
    log = log.filter(in_burst | ((TIME * 100).round() % (step_s * 100) == 0))
    trip = read_trip(save(log.with_columns((TIME * ticks).round(3))))
    near = np.abs(trip.time - 70) < 0.29
    assert trip.accel[near, 0].sum() / 10 == pytest.approx(-0.96, abs=0.03)
    assert trip.native_rate_hz == pytest.approx(rate, rel=0.1)
    time, accel = trip.samples_between(69.8, 70.2)
    assert np.allclose(np.diff(time), 1 / rate)
    assert accel[:, 0].min() == pytest.approx(log["accel_x"].min(), abs=0.1)
    assert "only in its bursts" in describe_coverage_fault(trip)


@pytest.mark.parametrize("names", [AXES, ["Long (g)", "Lat (g)", "Vert (g)"]])
def test_ordinary_driving_in_ms2_is_not_read_as_g(save, names):
    log = create_scaled_log("m/s2", gravity=False, crash_g=0).rename(
        dict(zip(AXES, names, strict=True))
    )
    with pytest.raises(InputError, match="Set unit"):
        read_trip(save(log))


def test_hard_driving_in_g_without_gravity_is_read(save):
    log = create_log(gravity=False).with_columns(pl.col("accel_x") * 2, pl.col("accel_y") * 5)
    assert read_trip(save(log)).accel[:600, 1].max() == pytest.approx(1.5, abs=0.1)


@pytest.mark.parametrize(
    "damage",
    [
        {"time": TIME * 50},
        {"accel_x": pl.lit("0.1 g")},
        {"time": pl.lit("soon 1")},
        dict.fromkeys(AXES, 0),
    ],
    ids=range(4),
)
def test_one_bad_trip_costs_only_that_trip(save, damage):
    trips = {
        "a": create_log(),
        "b": create_log(seconds=60).with_columns(**damage),
        "c": create_log(),
    }
    path = save(pl.concat(log.cast(str).with_columns(trip=pl.lit(n)) for n, log in trips.items()))
    read_so_far = []
    with pytest.raises(InputError, match="Trip 'b'"):
        read_so_far.extend(iter_trips(path))
    assert [trip.name for trip in read_so_far] == ["a", "c"]
