import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.signals.logs.drives import AXES, create_log, read_trip, simulate_motion

EXPECTED = simulate_motion(crash_g=1.5)[1]
UNDECLARED = {axis: f"a{axis[-1]}" for axis in AXES}


@settings(max_examples=25)
@given(st.tuples(*[st.integers(-180, 180)] * 3), st.sampled_from([1, -1]), st.integers(0, 20))
def test_speed_and_course_undo_any_mounting(tmp_path_factory, angles, sign, lag):
    log = create_log(crash_g=1.5, angles=angles, gps=True)
    log = log.with_columns(pl.col(AXES) * sign, pl.col("speed", "course").shift(lag))
    path = tmp_path_factory.getbasetemp() / "mounted.csv"
    log.rename(UNDECLARED).write_csv(path)
    trip = read_trip(path)
    assert np.abs(trip.accel - EXPECTED).max() < 0.06
    assert trip.heading_known
    assert trip.side_known


@pytest.mark.parametrize(
    ("log", "heading", "side"),
    [
        (create_log(angles=(0, 25, 10)), True, True),
        (create_log(angles=(30, 0, 0), gps=True).drop("course"), True, True),
        (create_log(angles=(0, 0, 180)), True, False),
        (create_log(angles=(180, 0, 0), gps=True).drop("course"), True, False),
        (create_log(angles=(0, 85, 0)), False, False),
        (create_log().rename(UNDECLARED), False, False),
        (create_log(gps=True).drop("course").rename(UNDECLARED), True, False),
        (create_log().rename(UNDECLARED).with_columns(speed=20), False, False),
    ],
)
def test_an_unknown_heading_or_side_is_reported(save, log, heading, side):
    trip = read_trip(save(log))
    assert (trip.heading_known, trip.side_known) == (heading, side)
    if heading:
        assert np.abs(trip.accel - simulate_motion()[1])[:, 0].max() < 0.06


def test_an_uncorrelated_speed_causes_no_rotation(save):
    speed = 15 + np.cumsum(np.random.default_rng(1).normal(0, 0.1, 1200))
    trip = read_trip(save(create_log().with_columns(speed=speed)))
    assert np.abs(trip.accel - simulate_motion()[1]).max() < 0.02


@pytest.mark.parametrize("per_ms", [1, 3.6, 1 / 0.44704])
def test_the_unit_of_speed_follows_from_the_acceleration(save, per_ms):
    log = create_log(gps=True)
    trip = read_trip(save(log.with_columns(pl.col("speed") * per_ms)))
    assert np.allclose(trip.speed, log["speed"], atol=0.01)


def test_positions_alone_give_heading_and_side(save):
    log = create_log(crash_g=1.5, angles=(100, 10, 0), gps=True)
    step, course = pl.col("speed") / 10 / 111_195, pl.col("course").radians()
    north, east = (step * course.cos()).cum_sum(), (step * course.sin()).cum_sum()
    log = log.select("time", -pl.col(AXES), latitude=60 + north, longitude=5 + 2 * east)
    trip = read_trip(save(log))
    assert np.abs(trip.accel - EXPECTED).max() < 0.06
    assert trip.side_known


@pytest.mark.parametrize("yaw", [0, 90, 180, 270])
def test_gentle_real_driving_corrects_a_sensor_that_faces_another_way(real_data, save, yaw):
    c, s = np.cos(np.radians(yaw)), np.sin(np.radians(yaw))
    for path in sorted(real_data("uah-driveset.zip").rglob("RAW_ACCELEROMETERS.txt"))[::3]:
        reference = read_trip(path)
        rotated = reference.accel @ np.array([[c, s, 0], [-s, c, 0], [0, 0, 1]]) + [0, 0, 1]
        fixes = {
            name: getattr(reference, name) for name in ("time", "speed", "latitude", "longitude")
        }
        trip = read_trip(save(pl.DataFrame(rotated, list(AXES)).with_columns(**fixes)))
        assert trip.interpretation.forward_from == "speed"
        assert np.dot(trip.interpretation.rotation[0], [c, s, 0]) > np.cos(np.radians(15))
