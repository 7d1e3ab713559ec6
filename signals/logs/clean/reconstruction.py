"""Signal reconstruction: acceleration from a curve's turning points, or from a delta-V table."""

import numpy as np

from signals.logs.clean.clock_faults import MAX_STEP_S
from signals.logs.clean.missing_values import hold_values
from signals.logs.parse.loading import Readings
from signals.logs.parse.source_table import check_row_count
from signals.logs.parse.time_units import MIN_RATE_HZ, compute_median
from signals.trip import GRAVITY

CURVE_RATE_HZ = 100
MAX_CURVE_STEP_S = 60
"""If no axis has a turning point for longer, the logger is taken to be off."""


def is_curve_logged(readings: Readings, recorded_axes: np.ndarray) -> bool:
    """Return whether `readings` hold only turning points of the (3,) mask `recorded_axes`.

    Such a log has many rows incomplete, and its horizontal axes are sampled densely where they
    change and seldom elsewhere.
    """
    is_known = ~np.isnan(readings.accel[recorded_axes])
    complete_share = np.count_nonzero(is_known.all(axis=0)) / max(is_known.any(axis=0).sum(), 1)
    if complete_share > 0.7 or not np.isfinite(readings.time).all():
        return False
    steps = [np.diff(np.sort(readings.time[rows])) for rows in is_known[:2]]
    return any(
        len(axis_steps) > 2
        and axis_steps.min() < 1 / MIN_RATE_HZ
        and axis_steps[axis_steps > MAX_STEP_S].sum() > axis_steps.sum() / 2
        and np.mean(axis_steps > MAX_STEP_S) > 0.05
        for axis_steps in steps
    )


def interpolate_curves(readings: Readings) -> Readings:
    """Return `readings` at `CURVE_RATE_HZ`, with each axis's points joined by straight lines."""
    readings = readings[np.argsort(readings.time, kind="stable")]
    time = readings.time
    firsts = np.flatnonzero(np.diff(time, prepend=-np.inf) > MAX_CURVE_STEP_S)
    lasts = np.append(firsts[1:], len(time)) - 1
    sizes = np.ceil((time[lasts] - time[firsts]) * CURVE_RATE_HZ - 1e-3).astype(np.intp) + 1
    check_row_count(sizes.sum())
    offsets = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    grid = np.repeat(time[firsts], sizes) + offsets / CURVE_RATE_HZ
    accel = np.zeros((3, len(grid)), np.float32)
    for interpolated, values in zip(accel, readings.accel, strict=True):
        if (is_known := ~np.isnan(values)).any():
            interpolated[:] = np.interp(grid, time[is_known], values[is_known])
    navigation = {role: hold_values(time, v, grid) for role, v in readings.navigation.items()}
    return Readings(grid, accel, navigation)


def differentiate_delta_v(readings: Readings) -> None:
    """Replace, in place, the delta-V in `readings.accel`, in m/s, with acceleration in g.

    An event data recorder writes the cumulative delta-V, and an inertial unit the increment of each
    sample, which shows gravity. The times must increase strictly, and no value may be NaN.
    """
    velocity = readings.accel
    steps = np.diff(readings.time)
    interval_s = compute_median(steps) if len(steps) else 1
    first_resultants = np.linalg.norm(velocity[:, :5], axis=0) / interval_s / GRAVITY
    if (np.abs(first_resultants - 1) < 0.3).all():
        velocity /= np.float32(interval_s * GRAVITY)
        return
    # Each value holds until the next row, so the acceleration integrates to the table's delta-V.
    velocity[:, :-1] = np.where(steps <= MAX_STEP_S, np.diff(velocity) / steps / GRAVITY, 0)
    velocity[:, -1] = 0
