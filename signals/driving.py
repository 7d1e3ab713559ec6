"""Exposure and harsh manoeuvres: how far a trip went, and when it braked or turned hard."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import cache
from math import isnan
from typing import NamedTuple

import numpy as np

from signals.clock import Clock
from signals.impact import GRIP_G
from signals.trip import RATE_HZ, Trip

THRESHOLDS_G = {"braking": 0.4, "acceleration": 0.3, "cornering": 0.4}
"""By kind of manoeuvre."""
MIN_DURATION_S = 0.5
"""A manoeuvre is harsh if it exceeds its threshold for this long, which a bump does not."""
MIN_SEPARATION_S = 3.0
"""Manoeuvres of one kind that are closer than this are merged."""

_EARTH_RADIUS_KM = 6371.0
_MAX_SPEED_KMH = 400
_SAMPLES_PER_HOUR = 3600 * RATE_HZ
_MIN_SAMPLES = round(MIN_DURATION_S * RATE_HZ)


class Driving(NamedTuple):
    """Driving within one week. Every field but `week` is additive over trips."""

    week: str
    """The ISO date of its Monday on the log's clock, or "" if the log is undated."""
    hours: float = 0.0
    km: float = 0.0
    """0 if the log has neither speed nor position."""
    counted_hours: float = 0.0
    """The hours in which manoeuvres were counted, which excludes clips and unknown headings."""
    counted_km: float = 0.0
    counted_hours_without_km: float = 0.0
    braking: int = 0
    acceleration: int = 0
    cornering: int = 0


class VehicleWeek(NamedTuple):
    """One vehicle's driving in one week, with the number of trips that had each logger fault."""

    vehicle: str | None
    frozen: int
    clipping: int
    loose: int
    driving: Driving


class Manoeuvre(NamedTuple):
    """One harsh manoeuvre. The time, speed and position are those of its start."""

    vehicle: str | None
    trip: str
    time: str
    """As the log spells it."""
    time_unit: str | None
    date: str | None
    """The same time as "YYYY-MM-DD HH:MM:SS" on the log's clock, or None if it is undated."""
    kind: str
    """A key of `THRESHOLDS_G`."""
    duration_s: float
    sustained_g: float
    """The highest acceleration that was held for `MIN_DURATION_S`."""
    speed_kmh: float | None
    latitude: float | None
    longitude: float | None


class DrivingSummary(NamedTuple):
    weeks: list[Driving]
    manoeuvres: list[Manoeuvre]


def summarize_driving(trip: Trip) -> DrivingSummary:
    """Return a trip's exposure in each calendar week, and its harsh manoeuvres."""
    countable = not trip.clip and trip.heading_known and all(trip.axes[:2])
    starts, manoeuvres = _find_trip_manoeuvres(trip) if countable else ([], [])
    weeks = []
    for week, rows in _split_weeks(trip):
        hours, km = (rows.stop - rows.start) / _SAMPLES_PER_HOUR, _compute_distance_km(trip, rows)
        kinds = [
            manoeuvre.kind
            for start, manoeuvre in zip(starts, manoeuvres, strict=True)
            if rows.start <= start < rows.stop
        ]
        driving = Driving(week, hours, km or 0.0)
        if countable:
            counts = map(kinds.count, THRESHOLDS_G)
            driving = Driving._make(
                [*driving[:3], hours, driving.km, hours * (km is None), *counts]
            )
        weeks.append(driving)
    return DrivingSummary(weeks, manoeuvres)


def find_manoeuvres(accel_g: np.ndarray, threshold_g: float) -> list[tuple[int, int, float]]:
    """Find the episodes in which acceleration exceeds a threshold for `MIN_DURATION_S`.

    An episode beyond the tyres' grip is a collision or a sensor fault, and is omitted.

    Args:
        accel_g: float array of shape (n,) at 10 Hz, positive in the manoeuvre's direction.
        threshold_g: The acceleration to exceed.

    Returns:
        The start index, the stop index and the sustained acceleration of each episode.
    """
    rows, span = (accel_g > threshold_g).nonzero()[0], _MIN_SAMPLES - 1
    starts = rows[:-span][rows[span:] - rows[:-span] == span]
    if not len(starts):
        return []
    sustained_g = accel_g[starts[:, None] + np.arange(_MIN_SAMPLES)].min(axis=1)
    breaks = np.flatnonzero(np.diff(starts) - _MIN_SAMPLES >= MIN_SEPARATION_S * RATE_HZ)
    first, last = np.append(0, breaks + 1), np.append(breaks, -1)
    episodes = zip(
        starts[first].tolist(),
        (starts[last] + _MIN_SAMPLES).tolist(),
        np.maximum.reduceat(sustained_g, first).tolist(),
        strict=True,
    )
    return [episode for episode in episodes if episode[2] <= GRIP_G]


def get_week(clock: Clock, time_s: float) -> str:
    """Return the ISO date of the Monday of the week of `time_s`, or "" if the clock is undated."""
    timestamp = clock.to_datetime(time_s)
    return "" if timestamp is None else _get_week_start(timestamp.date()).date().isoformat()


def project_to_km(track: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """Project (n, 2) latitudes and longitudes to (n, 2) km east and north of a nearby `origin`."""
    north, east = np.radians((track - origin + 180) % 360 - 180).T
    return _EARTH_RADIUS_KM * np.column_stack([east * np.cos(np.radians(track[:, 0])), north])


def _find_trip_manoeuvres(trip: Trip) -> tuple[list[int], list[Manoeuvre]]:
    """Return the start indices and the manoeuvres, in order of time."""
    forward_g = np.ascontiguousarray(trip.accel[:, 0])
    signals = -forward_g, forward_g, np.abs(trip.accel[:, 1])
    episodes = sorted(
        (*episode, kind)
        for (kind, threshold_g), accel_g in zip(THRESHOLDS_G.items(), signals, strict=True)
        for episode in find_manoeuvres(accel_g, threshold_g)
    )
    return [episode[0] for episode in episodes], [
        _build_manoeuvre(trip, *episode) for episode in episodes
    ]


def _build_manoeuvre(trip: Trip, start: int, stop: int, sustained_g: float, kind: str) -> Manoeuvre:
    def get_value(series: np.ndarray | None, decimals: int, scale: float = 1) -> float | None:
        if series is None or isnan(value := float(series[start])):
            return None
        return round(value * scale, decimals)

    time_s = float(trip.time[start])
    timestamp = trip.clock.to_datetime(time_s)
    return Manoeuvre(
        vehicle=trip.vehicle,
        trip=trip.name,
        time=trip.clock.format_time(time_s),
        time_unit=trip.clock.symbol or None,
        date=timestamp.isoformat(" ", "seconds") if timestamp else None,
        kind=kind,
        duration_s=(stop - start) / RATE_HZ,
        sustained_g=round(sustained_g, 2),
        speed_kmh=get_value(trip.speed, 1, scale=3.6),
        latitude=get_value(trip.latitude, 6),
        longitude=get_value(trip.longitude, 6),
    )


def _compute_distance_km(trip: Trip, rows: slice) -> float | None:
    """Integrate speed, or else position, at 1 Hz. None if under half of the values are valid."""
    sampled_rows = slice(rows.start, rows.stop, RATE_HZ)
    mean_kmh = None if trip.speed is None else _average_speed(trip.speed[sampled_rows] * 3.6)
    if mean_kmh is None and trip.latitude is not None and trip.longitude is not None:
        track = np.column_stack([trip.latitude[sampled_rows], trip.longitude[sampled_rows]])
        steps_km = np.hypot(*project_to_km(track[1:], track[:-1]).T)
        mean_kmh = _average_speed(steps_km * 3600 / np.diff(trip.time[sampled_rows]))
    return None if mean_kmh is None else mean_kmh * (rows.stop - rows.start) / _SAMPLES_PER_HOUR


def _average_speed(speeds_kmh: np.ndarray) -> float | None:
    magnitudes = np.abs(speeds_kmh)
    valid = magnitudes[magnitudes < _MAX_SPEED_KMH]
    return float(valid.sum()) / len(valid) if 2 * len(valid) >= max(len(magnitudes), 1) else None


def _split_weeks(trip: Trip) -> Iterator[tuple[str, slice]]:
    start, sample_count = 0, len(trip.time)
    while start < sample_count:
        time_s, stop = float(trip.time[start]), sample_count
        if timestamp := trip.clock.to_datetime(time_s):
            remaining = _get_week_start(timestamp.date()) + timedelta(weeks=1) - timestamp
            stop = max(int(trip.time.searchsorted(time_s + remaining.total_seconds())), start + 1)
        yield get_week(trip.clock, time_s), slice(start, stop)
        start = stop


@cache
def _get_week_start(day: date) -> datetime:
    return datetime.combine(day - timedelta(days=day.weekday()), time())
