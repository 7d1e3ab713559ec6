"""Missing data: empty cells, and channels that are sampled more slowly than the accelerometer."""

from collections import Counter

import numpy as np

from signals.logs.clean.clock_faults import MAX_STEP_S, TIME_TOLERANCE_S
from signals.logs.parse.loading import Readings

MAX_FIX_AGE_S = 3.0
"""How long a speed or a position stays valid if no newer one arrives."""

_SPEED_SENTINELS = (255, 255.99, 256, 327.67, 409.5, 511, 511.99, 655.35, 999, 999.9, 999.99)
_VALID_RANGES = {
    "speed": (0, 1000),
    "course": (0, 360),
    "latitude": (-90, 90),
    "longitude": (-180, 180),
}


def drop_empty_rows(readings: Readings, recorded_axes: np.ndarray, counts: Counter[str]) -> None:
    """Remove, in place, the rows that have no acceleration.

    Args:
        readings: One trip's rows.
        recorded_axes: (3,) mask of the axes that the log has.
        counts: Counts by `Repairs` field, which this adds to.
    """
    is_empty, has_time = np.isnan(readings.accel[recorded_axes]), np.isfinite(readings.time)
    has_reading = ~is_empty.all(axis=0)
    counts["empty_cells"] += int((is_empty & (has_time | has_reading)).sum())
    if has_reading.all():
        return
    # A speed or a position on a row of its own passes to the next row that is kept.
    kept, dropped = np.flatnonzero(has_reading), np.flatnonzero(has_time & ~has_reading)
    dropped = dropped[dropped < kept.max(initial=0)]
    successors = kept[np.searchsorted(kept, dropped)]
    for values in readings.navigation.values():
        is_moved = np.isnan(values[successors]) & ~np.isnan(values[dropped])
        values[successors[is_moved]] = values[dropped[is_moved]]
    readings.keep_rows(kept)


def fill_empty_axes(readings: Readings, is_cumulative: bool = False) -> np.ndarray:
    """Fill each NaN of `readings.accel` in place, and return the indices of those rows.

    A hole of up to `MAX_STEP_S` is interpolated, and a longer one gets the axis's median.
    If `is_cumulative`, as delta-V is, every hole is interpolated.
    """
    if not np.isnan(readings.accel.min()):
        return np.zeros(0, np.intp)
    is_empty = np.isnan(readings.accel)
    for values, holes in zip(readings.accel, is_empty, strict=True):
        known_time, known_values = readings.time[~holes], values[~holes]
        if not len(known_values):
            values[:] = 0
            continue
        hole_time = readings.time[holes]
        edges = np.concatenate([[-np.inf], known_time, [np.inf]])
        following = np.searchsorted(edges, hole_time)
        is_short = edges[following] - edges[following - 1] <= MAX_STEP_S + TIME_TOLERANCE_S
        interpolated = np.interp(hole_time, known_time, known_values)
        values[holes] = np.where(is_short | is_cumulative, interpolated, np.median(known_values))
    return np.flatnonzero(is_empty.any(axis=0))


def hold_values(time: np.ndarray, values: np.ndarray, query_time: np.ndarray) -> np.ndarray:
    """Return the zero-order hold of a channel, NaN where it is older than `MAX_FIX_AGE_S`.

    Args:
        time: (n,) ascending seconds.
        values: (n,) samples, NaN where unknown.
        query_time: (m,) seconds at which to evaluate it.
    """
    is_known = ~np.isnan(values)
    time, values = time[is_known], values[is_known]
    if not len(time):
        return np.full(len(query_time), np.nan, values.dtype)
    latest = np.maximum(np.searchsorted(time, query_time + TIME_TOLERANCE_S) - 1, 0)
    return np.where(np.abs(query_time - time[latest]) <= MAX_FIX_AGE_S, values[latest], np.nan)


def sample_navigation(readings: Readings, grid: np.ndarray) -> dict[str, np.ndarray]:
    """Return each navigation channel of `readings` that has any value, at the (m,) times `grid`."""
    if not readings.navigation:
        return {}
    # Most logs repeat the last fix on every row, so only the selected rows need validating.
    is_native = grid is readings.time
    rows = slice(None) if is_native else _find_latest_rows(readings.time, grid)
    sampled = {role: values[rows] for role, values in readings.navigation.items()}
    invalidate_navigation(sampled)
    incomplete = [role for role, values in sampled.items() if np.isnan(values.min())]
    if incomplete and not is_native:
        invalidate_navigation(readings.navigation)
    for role in incomplete:
        holes = np.flatnonzero(np.isnan(sampled[role]))
        # Most holes are at the start, before the receiver has a fix.
        end = readings.time.searchsorted(grid[holes[-1]] + MAX_FIX_AGE_S, side="right")
        held = hold_values(readings.time[:end], readings.navigation[role][:end], grid[holes])
        sampled[role][holes] = held
        if len(holes) == len(grid) and np.isnan(held).all():
            del sampled[role]
    return sampled


def invalidate_navigation(navigation: dict[str, np.ndarray]) -> None:
    """Set to NaN, in place, the sentinels of each channel: a speed of -1 or 255, position 0, 0."""
    for role, values in navigation.items():
        low, high = _VALID_RANGES[role]
        if np.fmin.reduce(values) < low or np.fmax.reduce(values) > high:
            values[(values < low) | (values > high)] = np.nan
        if role == "speed" and round(float(top := np.fmax.reduce(values)), 2) in _SPEED_SENTINELS:
            values[values == top] = np.nan
    if "latitude" in navigation and "longitude" in navigation:
        is_origin = (navigation["latitude"] == 0) & (navigation["longitude"] == 0)
        navigation["latitude"][is_origin] = navigation["longitude"][is_origin] = np.nan


def _find_latest_rows(time: np.ndarray, grid: np.ndarray) -> np.ndarray:
    stride = -(-len(time) // len(grid))
    strided = time[::stride]
    if len(strided) == len(grid) and np.abs(strided - grid).max() < TIME_TOLERANCE_S / 2:
        return np.arange(0, len(time), stride)
    return np.maximum(np.searchsorted(time, grid + TIME_TOLERANCE_S) - 1, 0)
