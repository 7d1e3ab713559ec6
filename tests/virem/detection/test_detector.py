from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signals.context import cut_inputs
from signals.impact import KMH_PER_G_SECOND, MAX_DELTA_V_KMH
from signals.trip import Flag, Trip
from signals.windows import find_peaks
from virem import VIREM
from virem.card import ModelCard
from virem.detection import detector
from virem.detection.detector import detect_events, rescore_events
from virem.detection.guarantees import find_guarantees, may_be_guaranteed
from virem.detection.lists import EventList, assign_event_lists

IMPACT = 600
STARTER = VIREM.load("starter", "cpu")
LEGACY = VIREM.load(Path(__file__).parents[2] / "released/1/model", "cpu")
SEEDS = st.integers(0, 10_000)


def build_trip(pulse_g=(), bearing=0.0, seed=0, noise_g=0.02, stops=True, length=1200):
    """A drive at about 60 km/h, with a pulse at `IMPACT` after which it stops or drives on."""
    rng = np.random.default_rng(seed)
    accel = rng.normal(0, noise_g, (length, 3))
    accel[:, :2] += 0.05 * np.sin(np.arange(length)[:, None] / [40, 55])
    speed_kmh = 60 + accel[:, 0].cumsum() * KMH_PER_G_SECOND / 10
    end = IMPACT + len(pulse_g)
    accel[IMPACT:end, :2] += np.outer(pulse_g, [-np.cos(bearing), np.sin(bearing)])
    if stops and len(pulse_g):
        accel[end : end + 20, 0] -= 0.5
        accel[end + 20 :] = rng.normal(0, noise_g / 4, accel[end + 20 :].shape)
        speed_kmh[IMPACT:] = np.interp(np.arange(length - IMPACT), [0, 3, 23], [60, 35, 0])
    speed = (speed_kmh / 3.6).astype(np.float32)
    return Trip("trip", np.arange(length) / 10, accel.astype(np.float32), speed=speed)


def find_listed(trip, model=STARTER):
    """The listed events, by list."""
    (result,) = detect_events([trip], model, min_score=1)
    lists = assign_event_lists(result.events, ModelCard.from_model(model))
    return {
        name: [event for event, own in zip(result.events, lists, strict=True) if own == name]
        for name in set(lists)
    }


def get_evidence(event):
    return {fact.code: fact.values for fact in event.evidence}


@settings(max_examples=25)
@given(SEEDS, st.sampled_from([STARTER, LEGACY]))
def test_a_large_delta_v_is_always_in_some_list(seed, model):
    rng = np.random.default_rng(seed)
    length = rng.integers(1, 12)
    size_g = max(rng.uniform(22, 100) / KMH_PER_G_SECOND * 10 / length, rng.uniform(1.9, 3))
    trip = build_trip(
        [size_g] * length, rng.uniform(0, 7), seed, rng.uniform(0.005, 0.1), rng.random() < 0.5
    )
    if rng.random() < 0.5:
        trip = replace(trip, speed=None)
    events = [event for events in find_listed(trip, model).values() for event in events]
    assert any(abs(event.key.peak_index - IMPACT) < 15 and event.guarantee for event in events)


@given(SEEDS, st.floats(5, 40))
def test_the_quick_test_passes_every_window_with_a_guarantee(seed, large_delta_v_kmh):
    rng = np.random.default_rng(seed)
    inputs = np.abs(rng.normal(size=(200, 51, 15))).astype(np.float32)
    inputs[..., :3] *= rng.uniform(0, 0.6, (200, 1, 3))
    inputs[..., 3], inputs[..., 4] = 0, 1
    guaranteed = find_guarantees(inputs, large_delta_v_kmh) > 0
    assert may_be_guaranteed(inputs[..., :3], large_delta_v_kmh)[guaranteed].all()


@settings(max_examples=15)
@given(SEEDS)
def test_a_harder_pulse_on_the_same_drive_is_never_unlisted_or_graded_milder(seed):
    rng = np.random.default_rng(seed)
    shape, bearing = rng.dirichlet([2] * rng.integers(2, 4)), rng.uniform(0, 7)
    trips = [build_trip(total_g * shape, bearing, seed) for total_g in (2, 3, 5, 8, 14, 25)]
    levels = []
    for trip in trips:
        crashes = find_listed(trip).get(EventList.CRASHES, [])
        levels.append(min((event.probabilities.level for event in crashes), default="unlisted"))
    assert levels == sorted(levels, reverse=True)
    assert levels[-1] == "L1"


@settings(max_examples=20)
@given(st.floats(1, 800), st.integers(1, 400))
def test_no_impossible_delta_v_is_reported(size_g, length):
    trip = build_trip()
    trip.accel[IMPACT : IMPACT + length, 1] = size_g
    (result,) = detect_events([trip], STARTER, min_score=0)
    assert max(event.metrics.delta_v_kmh for event in result.events) <= MAX_DELTA_V_KMH


@pytest.mark.parametrize("duration_s", [1.0, 1.5])
def test_a_long_pulse_is_an_l1_crash_with_most_of_its_delta_v(duration_s):
    pulse_g = 2.5 * np.sin(np.linspace(0, np.pi, round(10 * duration_s) + 2)[1:-1])
    (event,) = find_listed(build_trip(pulse_g))[EventList.CRASHES]
    assert event.probabilities.level == "L1"
    assert event.metrics.delta_v_kmh > 0.8 * pulse_g.sum() * KMH_PER_G_SECOND / 10


@pytest.mark.parametrize("speed", ["missing", "frozen"])
def test_a_violent_crash_does_not_need_the_speed(speed):
    trip = build_trip([4, 7, 2])
    trip.speed[IMPACT:] = trip.speed[IMPACT - 1]
    trip = replace(trip, speed=None) if speed == "missing" else trip
    (event,) = find_listed(trip)[EventList.CRASHES]
    assert event.probabilities.level == "L1"
    assert "drove_on" not in get_evidence(event)


def test_a_crash_that_is_one_sample_between_two_gaps_is_listed():
    trip = build_trip([8])
    trip = replace(trip, run_starts=np.array([0, IMPACT, IMPACT + 1]))
    (event,) = find_listed(trip)[EventList.CRASHES]
    assert event.metrics.delta_v_kmh == pytest.approx(28, abs=1)


@pytest.mark.parametrize("length", [1, 8, 100])
def test_a_false_reading_on_a_vehicle_that_drives_on_is_a_sensor_fault(length):
    trip = build_trip()
    trip.accel[IMPACT : IMPACT + length, 1] = -8
    # The reader flags an extreme that is a usual range, or that repeats.
    trip = replace(trip, flags=np.uint8(Flag.CLIPPED) * (trip.accel[:, 1] == -8))
    listed = find_listed(trip)
    assert set(listed) == {EventList.SENSOR_FAULTS}
    assert "drove_on" in get_evidence(listed[EventList.SENSOR_FAULTS][0])


def test_a_vehicle_that_stops_late_is_not_said_to_drive_on():
    trip = build_trip([3, 3], stops=False)
    trip.speed[IMPACT + 170 :] = 0
    (result,) = detect_events([trip], STARTER, min_score=1)
    evidence = get_evidence(result.events[0])
    assert "drove_on" not in evidence
    assert evidence["stopped"][1] == pytest.approx(17, abs=0.2)


def test_emergency_braking_is_a_near_crash():
    trip = build_trip(0.8 * np.minimum(np.hanning(24) * 1.5, 1), stops=False)
    trip = replace(trip, speed=trip.speed[0] + 0.98 * trip.accel[:, 0].cumsum())
    assert set(find_listed(trip)) == {EventList.NEAR_CRASHES}


def test_quiet_driving_and_a_trip_with_no_peak_list_nothing():
    still = Trip("still", np.arange(3) / 10, np.zeros((3, 3), np.float32))
    assert not find_listed(build_trip())
    assert not find_listed(still)


def test_events_do_not_depend_on_batching_and_equal_the_estimator(monkeypatch):
    trips = [build_trip([size_g] * 2, seed=seed) for seed, size_g in enumerate([0, 0.5, 1, 4])]
    together = list(detect_events(trips, STARTER, min_score=0.01))
    monkeypatch.setattr(detector, "MAX_BATCH_CANDIDATES", 1)
    for joint, alone in zip(together, detect_events(trips, STARTER, min_score=0.01), strict=True):
        assert [event.key for event in joint.events] == [event.key for event in alone.events]
        peaks = np.array([event.key.peak_index for event in joint.events], int)
        assert set(peaks) <= set(find_peaks(joint.trip)[0])
        expected = STARTER.predict_at_least(cut_inputs(joint.trip, peaks))[:, 0]
        for events in joint.events, alone.events, rescore_events(joint.events, STARTER):
            actual = [event.probabilities.crash for event in events]
            np.testing.assert_allclose(actual, expected, atol=1e-4)
