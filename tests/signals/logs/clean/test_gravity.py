import numpy as np
import polars as pl
import pytest

from signals.errors import InputError
from signals.trip import GRAVITY
from tests.signals.logs.drives import AXES, create_log, read_trip, simulate_motion

IN_MS2 = pl.col(AXES) * GRAVITY


@pytest.mark.parametrize(
    "z", [pl.exclude("accel_z"), 0.0, None], ids=["no column", "zeros", "empty"]
)
def test_a_log_with_no_vertical_axis(save, z):
    log = create_log(gravity=False)
    trip = read_trip(save(log.select(z) if isinstance(z, pl.Expr) else log.with_columns(accel_z=z)))
    assert trip.axes == (True, True, False)
    assert np.abs(trip.accel - simulate_motion()[1] * [1, 1, 0]).max() < 0.02
    assert not any(vars(trip.repairs).values())


def test_without_gravity_the_unit_must_be_stated(save):
    log = create_log(gravity=False).with_columns(IN_MS2)
    unnamed = log.rename({axis: f"a{axis[-1]}" for axis in AXES})
    for path in (save(log), save(unnamed, "other.csv")):
        with pytest.raises(InputError, match="Set unit"):
            read_trip(path)
        assert np.abs(read_trip(path, unit="m/s2").accel - simulate_motion()[1]).max() < 0.02
    named = log.rename({axis: f"{axis} (m/s²)" for axis in AXES})
    assert np.abs(read_trip(save(named)).accel - simulate_motion()[1]).max() < 0.02


@pytest.mark.parametrize(
    ("scale", "stated"), [(GRAVITY, "g"), (1, "m/s2"), (16384, None), (7, None)]
)
def test_a_unit_that_gravity_contradicts_is_refused(save, scale, stated):
    with pytest.raises(InputError, match="at rest"):
        read_trip(save(create_log().with_columns(pl.col(AXES) * scale)), unit=stated)


@pytest.mark.parametrize("braking_s", [4, 7, 10])
@pytest.mark.parametrize("braking_g", [0.35, 0.7])
@pytest.mark.parametrize("gravity", [0, 1])
def test_braking_through_most_of_a_clip_is_not_an_offset(save, gravity, braking_g, braking_s):
    time = np.arange(100) / 10
    accel = np.random.default_rng(0).normal([0, 0, gravity], 0.015, (100, 3))
    accel[time >= 10 - braking_s, 0] -= braking_g
    trip = read_trip(save(pl.DataFrame({"time": time, **dict(zip(AXES, accel.T, strict=True))})))
    assert np.abs(trip.accel - (accel - [0, 0, gravity])).max() < 0.02


def test_a_long_log_keeps_its_unit_and_loses_its_direction_if_the_sensor_falls(save):
    fallen = create_log(angles=(0, 0, 90)).with_columns(pl.col("time") + 240)
    trip = read_trip(save(pl.concat([create_log(seconds=240), fallen]).with_columns(IN_MS2)))
    assert np.abs(trip.accel[:2400] - simulate_motion(seconds=240)[1]).max() < 0.05
    assert not trip.heading_known


def test_gentle_driving_in_ms2_is_detected_by_its_speed(save):
    log = create_log(gravity=False, crash_g=0, gps=True).with_columns(IN_MS2)
    with pytest.raises(InputError, match="Set unit"):
        read_trip(save(log.with_columns(pl.col(*AXES, "speed") / 4)))
