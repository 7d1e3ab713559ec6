import numpy as np
import polars as pl
import pytest

from tests.signals.logs.drives import AXES, read_trip


def create_rollover_log(before, after, degrees, rate):
    """Return a log of a 35 km/h side impact, a second of rolling over, and rest."""
    time = np.arange(round((before + after) * rate)) / rate
    angle = np.radians(degrees) * (time - before).clip(0, 1)
    accel = np.column_stack([0 * time, -np.sin(angle), np.cos(angle)])
    accel[(time >= before) & (time < before + 0.099), 1] += 10
    accel += np.random.default_rng(0).normal(0, 0.01, accel.shape)
    return pl.DataFrame(accel, list(AXES)).with_columns(time=time)


@pytest.mark.parametrize("rate", [10, 100])
@pytest.mark.parametrize("degrees", [45, 90, 180])
@pytest.mark.parametrize(("before", "after"), [(100, 10), (100, 300), (2, 8), (30, 30)])
def test_an_impact_is_in_the_frame_of_the_preceding_pose(save, before, after, degrees, rate):
    trip = read_trip(save(create_rollover_log(before, after, degrees, rate)))
    assert len(trip.poses) == 2
    assert trip.poses[0].heading_known
    assert np.allclose(trip.accel[10 * before], [0, 10, 0], atol=0.5)
    assert np.abs(np.delete(trip.accel, np.arange(-5, 15) + 10 * before, axis=0)).max() < 0.08


@pytest.mark.parametrize("g", [0.5, 0.7, 1.0, 1.5])
@pytest.mark.parametrize("axis", ["accel_x", "accel_y"])
def test_braking_and_cornering_are_not_rotations(save, g, axis):
    log = create_rollover_log(60, 0, 0, 10).with_columns(
        pl.col(axis) - g * pl.col("time").is_between(20, 28)
    )
    trip = read_trip(save(log))
    assert len(trip.poses) == 1
    assert np.abs(trip.accel).max() == pytest.approx(g, abs=0.05)


@pytest.mark.parametrize("rate", [10, 50])
@pytest.mark.parametrize("onset_s", [30, 30.3, 30.8])
@pytest.mark.parametrize(
    ("peak_g", "duration_s", "degrees"),
    [(2, 0.1, 90), (2, 0.1, 50), (2, 0.2, 130), (2.5, 1.5, 0), (2.5, 1.5, 90), (1.5, 1, 180)],
)
def test_gravity_never_absorbs_a_pulse(save, rate, onset_s, peak_g, duration_s, degrees):
    """The sensor ends up with gravity along the pulse, where the two are easiest to confuse."""
    time = np.arange(60 * rate) / rate
    in_pulse = (time >= onset_s - 1e-6) & (time < onset_s + duration_s - 1e-6)
    angle = np.radians(degrees) * (time >= onset_s + duration_s - 1e-6)
    accel = np.column_stack([-np.sin(angle) - peak_g * in_pulse, 0 * time, np.cos(angle)])
    accel += np.random.default_rng(0).normal(0, 0.01, accel.shape)
    trip = read_trip(save(pl.DataFrame(accel, AXES).with_columns(time=time)))
    expected = np.zeros_like(trip.accel)
    expected[:, 0] = -peak_g * in_pulse[:: rate // 10]
    assert np.abs(trip.accel - expected).max() < 0.3
