"""Integer overflows and bus codes are resolved, and impacts that resemble them are not."""

import numpy as np
import polars as pl
import pytest

from signals.trip import GRAVITY, Flag
from tests.signals.logs.drives import (
    AXES,
    assert_matches_motion,
    create_log,
    get_repair_counts,
    read_trip,
    set_cells,
)

ACCEL, X = pl.col(AXES), pl.col("accel_x")


@pytest.mark.parametrize(
    ("one_g", "span", "settings"),
    [
        (1, 8, {}),
        (GRAVITY, 16 * GRAVITY, {}),
        (1000, 65536, {}),
        (512, 4096, {"counts_per_unit": 512}),
    ],
)
@pytest.mark.parametrize("angles", [(0, 0, 0), (0, 0, 180)])
def test_unsigned_negatives_are_unwrapped(save, one_g, span, settings, angles):
    log = create_log(angles=angles).with_columns((ACCEL * one_g).round(3 if one_g < 10 else 0))
    trip = read_trip(save(log.with_columns(ACCEL % span)), **settings)
    assert np.abs(trip.accel - read_trip(save(log), **settings).accel).max() < 1e-3
    assert trip.repairs.unwrapped_values == (log[AXES].to_numpy() < 0).sum()


@pytest.mark.parametrize("rate", [10, 100])
def test_a_crash_in_a_log_that_is_never_negative_is_kept(save, rate):
    log = create_log(rate, crash_g=-9).with_columns(ACCEL.abs())
    trip = read_trip(save(log))
    assert trip.accel[:, 0].max() > 4
    assert not trip.repairs.unwrapped_values


@pytest.mark.parametrize(("limit_g", "crash_g"), [(2, 5), (8, 14), (16, -30)])
@pytest.mark.parametrize("rate", [100, 500])
def test_a_sign_that_flips_at_full_scale(save, limit_g, crash_g, rate):
    log = create_log(rate, seconds=80, crash_g=crash_g).with_columns(X.clip(-limit_g, limit_g))
    flipped = log.with_columns(pl.when(X.abs() == limit_g).then(-X).otherwise(X))
    trip = read_trip(save(flipped))
    assert np.allclose(trip.accel, read_trip(save(log)).accel, atol=1e-3)
    assert trip.flags[700] & Flag.CLIPPED


@pytest.mark.parametrize(("limit_g", "crash_g"), [(4, 7), (8, 18)])
def test_a_register_that_overflows(save, limit_g, crash_g):
    log = create_log(200, seconds=80, crash_g=crash_g)
    trip = read_trip(save(log.with_columns((X + limit_g) % (2 * limit_g) - limit_g)))
    assert np.allclose(trip.accel, read_trip(save(log)).accel, atol=1e-3)


@pytest.mark.parametrize("frequency_hz", [9, 13, 17, 23, 31, 44])
@pytest.mark.parametrize("amplitude_g", [3.9, 7])
def test_a_rattle_between_the_limits_is_not_unwrapped(save, frequency_hz, amplitude_g):
    rattle = amplitude_g * (pl.col("time") * 2 * np.pi * frequency_hz).sin()
    log = create_log(100, seconds=20).with_columns(
        (X + rattle * pl.col("time").is_between(14, 17)).clip(-4, 4)
    )
    assert not read_trip(save(log)).repairs.unwrapped_values


BUS = create_log(crash_g=0, gravity=False, gps=True).select(
    "time", "speed", **{f"{axis} (m/s2)": pl.col(axis) * GRAVITY for axis in AXES[:2]}
)
BUS_X, BUS_Y = BUS.columns[2:]
TWICE = [*range(80, 84), *range(550, 553)]


@pytest.mark.parametrize(
    ("log", "rows", "codes"),
    [
        (BUS, TWICE, {BUS_X: 13.0}),
        (BUS, TWICE, {BUS_Y: -20.48}),
        (BUS, TWICE, {BUS_X: 13.0, BUS_Y: 16.312}),
        (BUS, range(850, 854), {BUS_X: 49.85}),
        (BUS.drop("speed"), [100, 400, 401, 900], {BUS_X: 51.1}),
    ],
    ids=range(5),
)
def test_a_bus_code_is_a_missing_value(save, log, rows, codes):
    trip = read_trip(save(set_cells(log, rows, **codes)))
    assert np.abs(trip.accel - read_trip(save(log)).accel).max() < 0.05
    assert get_repair_counts(trip) == {"empty_cells": len(rows) * len(codes)}


@pytest.mark.parametrize("speed", [None, 15.0, pl.col("speed") * (pl.col("time") < 40.3)])
@pytest.mark.parametrize("value", [-49.85, -4 * GRAVITY])
def test_a_flat_pulse_that_the_speed_does_not_refute_is_kept(save, speed, value):
    log = set_cells(BUS.with_columns(speed=speed), range(400, 403), **{BUS_X: value})
    assert read_trip(save(log)).accel[400:403, 0] == pytest.approx([value / GRAVITY] * 3, abs=0.05)


@pytest.mark.parametrize("first_g", [-4200, 150])
def test_a_start_up_that_begins_with_an_impossible_reading(save, first_g):
    log = set_cells(set_cells(create_log(), [0], accel_x=first_g), [1], accel_x=31, accel_y=-9)
    trip = read_trip(save(log))
    assert_matches_motion(trip)
    assert trip.flags[:3].tolist() == [Flag.STARTUP, Flag.STARTUP, 0]
