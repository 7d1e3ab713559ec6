import re
from dataclasses import replace

import numpy as np
import pytest

from reports.scan.description import describe_impact, describe_speed_after, format_date
from signals.clock import Clock
from tests.reports.scan.examples import MODEL_INPUT, TRACE, build_listed
from virem.detection.lists import EventList


def describe_speeds(speeds_kmh, times_s=None):
    """The first speed is from 1 s before the peak, and the rest follow at 1 Hz by default."""
    times_s = np.arange(len(speeds_kmh)) - 1 if times_s is None else np.array(times_s)
    return describe_speed_after(replace(TRACE, speed_time=times_s, speed_kmh=np.array(speeds_kmh)))


@pytest.mark.parametrize(
    ("speeds_kmh", "expected"),
    [
        ([50, 42, 45] * 10, "42 km/h or more for 28 s"),
        ([50] * 18 + [0] * 13, "stopped within 17 s"),
        ([50, 48, 47, 46, 45], "45 km/h or more for 3 s"),
        ([50, 0, 0], "stopped within 1 s"),
        ([50, 20] + [0] * 8 + [10] * 21, "stopped within 1 s, moving by 9 s"),
        ([0] * 30, "already under 3 km/h"),
        ([45] * 31, "unchanged at 45 km/h from 0 s, perhaps stale"),
        ([40, 45, 48] * 7 + [50] * 10, "40 km/h or more for 29 s"),
        ([50], None),
        ([], None),
    ],
)
def test_the_speed_after_an_event(speeds_kmh, expected):
    assert describe_speeds(speeds_kmh) == expected


def test_every_statement_about_the_speed_holds_for_random_traces():
    rng, kinds = np.random.default_rng(0), set()
    for _ in range(500):
        times_s = np.cumsum(rng.choice([0.1, 1, 4], 40, p=[0.3, 0.67, 0.03])) - 3
        speeds_kmh = (rng.uniform(0, 90) + rng.normal(0, 6, 40).cumsum()).clip(0)
        text = describe_speeds(speeds_kmh, times_s) or ""
        if match := re.fullmatch(r"(\d+) km/h or more for (\d+) s", text):
            assert speeds_kmh[times_s >= 0].min() >= 3, "a stop is always mentioned"
            covered = (times_s >= 0) & (times_s <= int(match[2]))
            assert speeds_kmh[covered].min().round() >= int(match[1])
            assert np.diff([0, *times_s[covered], int(match[2])]).max() <= 2 + 1e-9
        elif match := re.match(r"stopped within (\d+) s", text):
            assert speeds_kmh[(times_s >= 0) & (times_s <= int(match[1]))].min() < 3
        kinds.add(match and match.re)
    assert len(kinds) == 3


def test_the_sentence_states_only_what_was_recorded():
    assert describe_impact(build_listed()) == (
        "The sensor recorded at least 8.00 g from the front left at a logged speed of 50 km/h, "
        "after hard braking. Delta-V was 30.0 km/h."
    )
    unknown = {"direction": None, "speed_kmh": None, "peak_is_lower_bound": False}
    assert describe_impact(build_listed(hit_count=2, **unknown)) == (
        "The sensor recorded 8.00 g. Delta-V was 30.0 km/h, in one of 2 hits."
    )
    assert describe_impact(build_listed(0, EventList.SENSOR_FAULTS, **unknown)) == (
        "The sensor recorded 8.00 g. The model takes it for a sensor fault."
    )


def test_a_long_pulse_is_not_called_braking():
    model_input = MODEL_INPUT.copy()
    model_input[10:25, 0] = -2.5
    assert "braking" not in describe_impact(build_listed(model_input=model_input))


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({}, "2027-01-20 13:31:07 UTC"),
        ({"clock": Clock("date")}, "2027-01-20 13:31:07"),
        ({"clock": Clock("date", utc_offset_s=-12_600)}, "2027-01-20 10:01:07 UTC−03:30"),
        ({"time_s": 12.5, "clock": Clock(unit="ms")}, "12500 ms"),
    ],
)
def test_a_date_names_its_zone_only_if_the_log_does(overrides, expected):
    assert format_date(build_listed(**overrides)) == expected
