"""Evidence: measured facts that speak for or against a crash. They do not change any score."""

from typing import NamedTuple

import numpy as np

from signals.context import MIN_JERK_G, Attribute, Channel
from signals.impact import find_stuck_samples
from signals.trip import RATE_HZ, Trip
from signals.windows import CENTRE, get_run_bounds

MOVING_KMH = 15.0
STANDSTILL_KMH = 3.0
SPEED_RANGE_S = 30
HIGH_G = 1.3

_SPEED_OFFSETS = np.arange(-RATE_HZ, SPEED_RANGE_S * RATE_HZ + 1)


class Evidence(NamedTuple):
    """One fact. `reports.scan.evidence` has the words for each code."""

    code: str
    supports_crash: bool
    values: tuple[float | str, ...] = ()


type _Finding = tuple[str, bool, np.ndarray, tuple[np.ndarray, ...]]
"""A code, whether it supports a crash, the events that it holds for, and their values."""


def collect_evidence(
    trip: Trip, peaks: np.ndarray, inputs: np.ndarray
) -> list[tuple[Evidence, ...]]:
    """Return the evidence at each of a trip's (n,) `peaks`, given their model inputs."""
    evidence: list[list[Evidence]] = [[] for _ in peaks]
    findings = _examine_signal(inputs) + ([] if trip.speed is None else _examine_speed(trip, peaks))
    for code, supports_crash, mask, columns in findings:
        for row in mask.nonzero()[0].tolist():
            values = tuple(round(float(column[row]), 2) for column in columns)
            evidence[row].append(Evidence(code, supports_crash, values))
    return [tuple(facts) for facts in evidence]


def _examine_signal(inputs: np.ndarray) -> list[_Finding]:
    recorded = inputs[..., Channel.PADDED] == 0
    horizontal_g = (np.hypot(inputs[..., 0], inputs[..., 1]) * recorded).max(axis=1)
    vertical_g = np.abs(inputs[..., 2]).max(axis=1)
    clipped_count = inputs[..., Channel.CLIPPED].sum(axis=1)
    tilt_degrees = np.degrees(inputs[..., Channel.TILT].max(axis=1))
    turn_count = inputs[:, Attribute.TURN_COUNT, Channel.ATTRIBUTES]
    steps = np.diff(inputs[:, CENTRE - 1 : CENTRE + 2, :3], axis=1)
    jerk = np.sqrt(np.square(steps).sum(axis=(1, 2)))
    similar_count = (inputs[..., Channel.NEIGHBOUR_JERK] > 0.7 * jerk[:, None] + MIN_JERK_G).sum(
        axis=1
    )
    stuck = find_stuck_samples(inputs[..., :3]).any(axis=(1, 2)) & recorded[:, -1]
    return [
        ("high_g", True, (horizontal_g >= HIGH_G) & ~stuck, (horizontal_g,)),
        ("saturated", True, (clipped_count > 0) & (horizontal_g >= HIGH_G) & ~stuck, ()),
        ("sensor_turned", True, (tilt_degrees > 25) & (turn_count == 0), (tilt_degrees,)),
        ("recording_ends", True, ~recorded[:, CENTRE + 7], ()),
        ("sensor_turns_often", False, turn_count > 0, (turn_count,)),
        ("similar_jolts", False, similar_count >= 3, (similar_count,)),
        ("mostly_vertical", False, horizontal_g < 0.6 * vertical_g, ()),
        ("stuck_axis", False, stuck, ()),
    ]


def _examine_speed(trip: Trip, peaks: np.ndarray) -> list[_Finding]:
    assert trip.speed is not None
    first, last = get_run_bounds(trip, peaks)
    rows = peaks[:, None] + _SPEED_OFFSETS
    speed_kmh = 3.6 * trip.speed[rows.clip(first[:, None], last[:, None])]
    before_kmh, after_kmh = speed_kmh[:, 0], speed_kmh[:, RATE_HZ:]
    moving = before_kmh > MOVING_KMH
    stationary = after_kmh < STANDSTILL_KMH
    stop_delay_s = stationary.argmax(axis=1) / RATE_HZ
    min_kmh = after_kmh.min(axis=1)
    # A receiver with no fix repeats its last speed, which says nothing about the vehicle.
    is_current = (rows[:, -1] <= last) & (np.ptp(after_kmh[:, RATE_HZ * 15 :], axis=1) > 0)
    drove_on = moving & is_current & (min_kmh > 0.5 * before_kmh)
    return [
        ("stopped", True, moving & stationary.any(axis=1), (before_kmh, stop_delay_s)),
        ("drove_on", False, drove_on, (min_kmh, np.full(len(peaks), SPEED_RANGE_S))),
    ]
