from datetime import UTC, datetime

import numpy as np
import pytest

from signals.clock import Clock
from signals.driving import find_manoeuvres, summarize_driving
from signals.trip import Pose, Trip


def build_trip(start_s=0, **fields):
    accel = np.zeros((6000, 3), np.float32)
    return Trip("trip", start_s + np.arange(len(accel)) / 10, accel, **fields)


def find_manoeuvres_by_loop(accel_g, threshold_g):
    episodes = []
    for start in range(len(accel_g) - 4):
        if (sustained_g := min(accel_g[start : start + 5])) > threshold_g:
            if episodes and start - episodes[-1][1] < 30:
                first, _, earlier_g = episodes.pop()
                episodes.append((first, start + 5, max(sustained_g, earlier_g)))
            else:
                episodes.append((start, start + 5, sustained_g))
    return episodes


def test_manoeuvres_match_the_loop_oracle():
    rng = np.random.default_rng(0)
    for _ in range(100):
        lengths = rng.integers(0, [8, 40], (rng.integers(12), 2)).ravel()
        is_harsh = np.repeat(np.arange(len(lengths)) % 2 == 0, lengths)
        accel_g = is_harsh * rng.uniform(0.41, 1, len(is_harsh))
        assert find_manoeuvres(accel_g, 0.4) == find_manoeuvres_by_loop(accel_g, 0.4)


def test_each_kind_is_listed_with_its_time_and_a_bump_or_a_stuck_axis_is_not():
    trip = build_trip(speed=np.full(6000, 20.0), vehicle="van")
    trip.accel[100:120, 0] = trip.accel[3900:3910, 0] = -0.5
    trip.accel[2000:2020, 0], trip.accel[3000:3020, 1] = 0.35, -0.6
    trip.accel[4000:4002] = trip.accel[5000:5500, 1] = 2
    (week,), manoeuvres = summarize_driving(trip)
    assert (week.week, week.braking, week.acceleration, week.cornering) == ("", 2, 1, 1)
    assert (week.hours, week.km, week.counted_km) == pytest.approx((1 / 6, 12, 12))
    assert [(row.time, row.kind, row.duration_s, row.sustained_g) for row in manoeuvres] == [
        ("10.0", "braking", 2, 0.5),
        ("200.0", "acceleration", 2, 0.35),
        ("300.0", "cornering", 2, 0.6),
        ("390.0", "braking", 1, 0.5),
    ]
    assert {(row.vehicle, row.date, row.speed_kmh) for row in manoeuvres} == {("van", None, 72)}


@pytest.mark.parametrize("fields", [{"clip": True}, {"poses": (Pose(heading_known=False),)}])
def test_clips_and_unknown_headings_add_hours_but_no_manoeuvres(fields):
    trip = build_trip(**fields)
    trip.accel[100:120, 0] = -0.5
    (week,), manoeuvres = summarize_driving(trip)
    assert (week.hours, week.counted_hours, week.braking, manoeuvres) == (1 / 6, 0, 0, [])


def test_distance_falls_back_to_positions_and_ignores_an_outlying_fix():
    longitude = (179.99 + np.arange(6000) * 2 / 55_597 + 180) % 360 - 180
    longitude[3000] = 0
    (week,) = summarize_driving(build_trip(latitude=np.full(6000, 60.0), longitude=longitude)).weeks
    assert week.km == pytest.approx(12, rel=1e-3)
    (week,) = summarize_driving(build_trip(speed=np.full(6000, np.nan))).weeks
    assert (week.km, week.counted_hours_without_km) == (0, 1 / 6)


def test_a_trip_is_split_at_monday_midnight_on_its_own_clock():
    start_s = datetime(2027, 1, 10, 22, 54, tzinfo=UTC).timestamp()
    trip = build_trip(start_s, clock=Clock("date", utc_offset_s=3600))
    trip.accel[3595:3620, 0] = -0.5
    weeks, (manoeuvre,) = summarize_driving(trip)
    assert [(week.week, week.braking) for week in weeks] == [("2027-01-04", 1), ("2027-01-11", 0)]
    assert [week.hours * 60 for week in weeks] == pytest.approx([6, 4])
    assert manoeuvre.date == "2027-01-10 23:59:59"
