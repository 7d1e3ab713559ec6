import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from signals.logs.clean.resampling import resample
from signals.trip import Flag
from tests.signals.logs.drives import create_log, read_trip


def resample_unflagged(time, accel, rate):
    return resample(
        time, np.diff(time), accel.astype(np.float32), np.zeros(len(time), np.uint8), rate
    )


@given(st.floats(11, 400), st.floats(0, 0.4), st.integers(0, 99))
def test_bins_agree_with_a_slow_integral_and_keep_delta_v(rate, jitter, seed):
    random = np.random.default_rng(seed)
    holds = np.append(random.uniform(1 - jitter, 1 + jitter, 199), 1) / rate
    time, accel = 5 + np.cumsum(holds) - holds, random.normal(0, 1, (3, 200))
    result = resample_unflagged(time, accel, rate)
    ends = np.append(result.time[1:], np.inf)
    for start, end, mean in zip(result.time, ends, result.accel.T, strict=True):
        overlap = np.maximum(np.minimum(time + holds, end) - np.maximum(time, start), 0)
        assert mean == pytest.approx(accel @ overlap * 10, abs=1e-3)
    assert result.native_peak.max() >= np.linalg.norm(accel, axis=0).max() - 1e-5


@pytest.mark.parametrize("rate", [4.5, 5, 8])
def test_a_slow_log_is_interpolated_on_its_own_times_and_flagged(save, rate):
    time = np.cumsum(np.random.default_rng(0).uniform(0.8, 1.2, 500)) / rate
    x = 0.1 * np.sin(time)
    trip = read_trip(save(pl.DataFrame({"time": time, "accel_x": x, "accel_y": 0.0})))
    assert np.allclose(np.diff(trip.time), 0.1)
    assert np.abs(trip.accel[:, 0] - 0.1 * np.sin(trip.time)).max() < 0.015
    assert (trip.flags & Flag.SLOW).all()


def test_a_jittery_10_hz_clock_does_not_smear_a_pulse(save):
    log = create_log()
    jitter = np.random.default_rng(0).uniform(-0.02, 0.02, len(log))
    trip = read_trip(save(log.with_columns(pl.col("time") + jitter)))
    assert np.array_equal(trip.accel, read_trip(save(log)).accel)


def test_an_impact_beside_missing_rows_is_not_prolonged():
    time = np.r_[0:1000, 1300:2000] / 1000
    accel = np.zeros((3, len(time)))
    accel[0, 990:1000] = 50
    assert resample_unflagged(time, accel, 850).accel[0].sum() / 10 == pytest.approx(0.5)


def test_a_recorder_that_speeds_up_for_the_impact(save):
    time = np.r_[0:20_000:100, 20_000:20_300, 20_300:40_000:100] / 1000
    x = np.where((time >= 20.1) & (time < 20.2), -12.0, 0) + np.where(time == 5, 3, 0)
    trip = read_trip(save(pl.DataFrame({"time": time, "accel_x": x, "accel_y": 0.0})))
    assert trip.accel[[50, 201], 0] == pytest.approx([3, -12], abs=0.01)


def test_20_khz(save):
    time = np.arange(60_000) / 20_000
    x = np.where(abs(time - 1.5) < 0.05, -30 * np.cos((time - 1.5) * 10 * np.pi), 0)
    trip = read_trip(save(pl.DataFrame({"time": time + 1.8e9, "accel_x": x, "accel_y": 0.0})))
    assert trip.accel[:, 0].sum() / 10 == pytest.approx(x.sum() / 20_000, rel=1e-3)
    assert trip.native_peak.max() == pytest.approx(30, abs=0.01)
