"""Segmentation: one trip's rows as segments of increasing time and bounded length."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from signals.clock import DAY_S, EPOCH_RANGE_S
from signals.errors import InputError
from signals.logs.clean.calibration import Calibration
from signals.logs.clean.missing_values import drop_empty_rows
from signals.logs.clean.reconstruction import interpolate_curves, is_curve_logged
from signals.logs.clean.timestamps import repair_timestamps
from signals.logs.parse.loading import Readings

MAX_SEGMENT_ROWS = 1_000_000
"""A longer recording is split, which bounds the memory of everything that is done with a trip."""

_MIN_FROZEN_ROWS = 20
_SPLIT_CANDIDATE_COUNT = 20


def split_segments(
    readings: Readings, calibration: Calibration, rate_hz: float | None, counts: Counter[str]
) -> list[Readings]:
    """Return a trip's rows that have a reading, as segments whose times increase strictly.

    Args:
        readings: The rows in file order. Modified in place.
        calibration: What is known of the logger.
        rate_hz: The user's setting, which replaces the times, or None.
        counts: Counts by `Repairs` field, which this adds to.
    """
    if rate_hz:
        known = readings.time[np.isfinite(readings.time)]
        has_date = len(known) and (
            calibration.clock.style != "number" or known[0] > EPOCH_RANGE_S[0]
        )
        readings.time = (known[0] if has_date else 0) + np.arange(len(readings)) / rate_hz
    elif calibration.wraps_daily:
        is_known = np.isfinite(readings.time)
        readings.time[is_known] = np.unwrap(readings.time[is_known], period=DAY_S)
    recorded_axes = np.array(calibration.axes)
    if np.isnan(readings.accel.min()):
        if is_curve_logged(readings, recorded_axes):
            readings = interpolate_curves(readings)
        drop_empty_rows(readings, recorded_axes, counts)
    if not len(readings):
        raise InputError("No row has a reading.")
    _check_not_frozen(readings)
    one_g = calibration.unit.estimate_one_g(level=0)
    segments = repair_timestamps(readings, calibration.clock, one_g, counts)
    return [part for segment in segments for part in _limit_length(segment)]


def _check_not_frozen(readings: Readings) -> None:
    first = readings.accel[:, :1]
    if len(readings) < _MIN_FROZEN_ROWS or (readings.accel[:, 1:_MIN_FROZEN_ROWS] != first).any():
        return
    if not (np.abs(readings.accel - first) > 0).any():
        values = ", ".join(f"{value:g}" for value in first.ravel())
        raise InputError(
            f"Its sensor is frozen: every row reads ({values}), so it could not have shown a "
            "crash. Check the logger."
        )


def _limit_length(readings: Readings) -> Iterator[Readings]:
    """Yield parts of at most `MAX_SEGMENT_ROWS`, each ending where its last tenth is calmest."""
    block_rows = MAX_SEGMENT_ROWS // (10 * _SPLIT_CANDIDATE_COUNT)
    start = MAX_SEGMENT_ROWS - _SPLIT_CANDIDATE_COUNT * block_rows
    while len(readings) > MAX_SEGMENT_ROWS:
        blocks = readings.accel[:, start:MAX_SEGMENT_ROWS].reshape(3, -1, block_rows)
        ranges = np.nan_to_num(np.ptp(blocks, axis=2).sum(axis=0), nan=np.inf)
        end = start + int(ranges.argmin()) * block_rows + block_rows // 2
        yield readings[:end]
        readings = readings[end:]
    yield readings
