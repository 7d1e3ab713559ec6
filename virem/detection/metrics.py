"""Impact metrics of a trip's events, measured for all of them at once."""

from math import isnan

import numpy as np

from signals import impact
from signals.trip import Flag, Trip
from signals.windows import CENTRE, collect_window_flags, get_recorded_rows
from virem.detection.event import ImpactMetrics

MIN_DIRECTED_DELTA_V_KMH = 0.5
"""A smaller change of velocity has no meaningful direction."""


def measure_impacts(
    trip: Trip, peaks: np.ndarray, inputs: np.ndarray, hit_counts: np.ndarray
) -> list[ImpactMetrics]:
    """Return the metrics at each of a trip's (n,) `peaks`, given their model inputs."""
    flags = collect_window_flags(trip, peaks)
    changes = impact.compute_velocity_change(inputs)
    delta_v_kmh = np.linalg.norm(changes, axis=1).round(1)
    side_known = trip.pose_flags("side_known", peaks)
    directed = trip.pose_flags("heading_known", peaks) & (delta_v_kmh >= MIN_DIRECTED_DELTA_V_KMH)
    bearings = np.where(directed, impact.compute_bearing(changes), np.nan)
    directions = [
        None if isnan(degrees) else impact.describe_side(degrees, known)
        for degrees, known in zip(bearings.tolist(), side_known.tolist(), strict=True)
    ]
    rows_before = get_recorded_rows(trip, peaks)[:, : CENTRE - 1]
    columns = (
        _round(impact.compute_peak_g(trip, peaks), 2),
        impact.is_peak_lower_bound(trip, peaks).tolist(),
        delta_v_kmh.tolist(),
        ((flags & Flag.CLIPPED > 0) | (delta_v_kmh >= impact.MAX_DELTA_V_KMH)).tolist(),
        directions,
        _round(np.where(side_known, bearings.round() % 360, np.nan), 0),
        _round(_get_last_known(trip.speed, rows_before) * 3.6, 1),
        _round(_get_last_known(trip.latitude, rows_before), 6),
        _round(_get_last_known(trip.longitude, rows_before), 6),
        flags.tolist(),
        hit_counts.tolist(),
    )
    return [ImpactMetrics._make(row) for row in zip(*columns, strict=True)]


def _get_last_known(series: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
    if series is None:
        return np.full(len(rows), np.nan)
    values = series[rows[:, ::-1]]
    return values[np.arange(len(rows)), np.isfinite(values).argmax(axis=1)]


def _round(values: np.ndarray, decimals: int) -> list[float | None]:
    rounded = values.astype(np.float64).round(decimals).tolist()
    return [None if isnan(value) else value for value in rounded]
