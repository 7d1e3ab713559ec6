import numpy as np
import pytest

from signals.trip import Native, Trip
from virem.detection.trace import FULL_RATE_SAMPLES, MAX_SAMPLES, EventTrace

START = 1.8e9


def logged_at(rate_hz, **more):
    time = START + np.arange(100 * rate_hz) / rate_hz
    accel = np.random.default_rng(0).normal(0, 0.1, (3, len(time))).astype(np.float32)
    native = Native(time, accel, np.eye(3))
    return Trip("t", START + np.arange(1000) / 10, np.zeros((1000, 3)), native=native, **more)


def test_a_saved_context_gives_back_the_log_s_own_samples():
    speed = np.where(np.arange(1000) < 500, 20.0, np.nan)
    place = {"latitude": 48 + np.arange(1000) * 1e-6, "longitude": np.full(1000, 11.5)}
    trip = logged_at(100, speed=speed, **place)
    saved = EventTrace.from_trip(trip, START + 50).to_bytes()
    context = EventTrace.from_bytes(saved)
    np.testing.assert_allclose(context.time, np.arange(-3000, 3001) / 100, atol=1e-6)
    np.testing.assert_allclose(context.accel, trip.native.accel.T[2000:8001], atol=1e-3)
    assert (set(context.speed_kmh), context.speed_time[-1]) == ({72}, pytest.approx(-0.1))
    assert context.track[0].tolist() == [place["latitude"][200], 11.5]
    assert len(saved) < 40_000


@pytest.mark.parametrize("peak_s", [0, 50, 99.9])
def test_a_very_fast_log_keeps_the_impact_whole_and_each_knock_around_it(peak_s):
    trip = logged_at(2000)
    knock = round((peak_s + (20 if peak_s < 60 else -20)) * 2000) + 7
    trip.native.accel[1, knock] = 9
    context = EventTrace.from_trip(trip, START + peak_s)
    assert FULL_RATE_SAMPLES < len(context.time) <= MAX_SAMPLES
    assert np.diff(context.time[np.abs(context.time) < 1.9]).max() == pytest.approx(5e-4, rel=0.01)
    assert context.accel.max() == 9
    assert len(context.speed_kmh) == len(EventTrace.from_bytes(context.to_bytes()).track) == 0
