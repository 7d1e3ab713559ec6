"""File rotation: keeping an impact whole when the logger starts a new file during it.

If a log's last seconds are active and an adjacent log continues it, the boundary between the two is
moved to a quiet moment in the later one. Each log is read on its own, possibly by another process,
so both sides apply the same deterministic functions to the same rows: the earlier log appends
exactly what the later one drops. A log whose ends are quiet never opens another file.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from signals.clock import DAY_S
from signals.logs.clean.calibration import Calibration
from signals.logs.parse.loading import Readings

EDGE_S = 5.0
"""The duration at each end of a log that is tested for activity."""
MIN_ACTIVE_RANGE_G = 0.5
"""An end is active if an axis has this range in it. The median L4 crash peaks at 0.6 g."""
ACTIVE_TO_BACKGROUND = 2.5
ALWAYS_ACTIVE_RANGE_G = 3.0
"""Below this, the range must also exceed the log's usual one by `ACTIVE_TO_BACKGROUND`. Otherwise
half of all logs from a phone that rattles in its mount would open their adjacent logs."""
MAX_ROTATION_GAP_S = 2.0
BOUNDARY_SEARCH_S = (12, 24)
"""How far into the later log the boundary moves: past the 10 s of context of the impact."""
MAX_ABSORBED_S = 30.0
"""A later log up to this duration is appended whole."""
MIN_PULSE_G = 1.0
PULSE_MEAN_S = 0.05
"""A clock that restarts in each file shows no continuity. Two files are then joined only if the
mean acceleration over `PULSE_MEAN_S` exceeds `MIN_PULSE_G` on both sides of the boundary."""

_BACKGROUND_BLOCK_COUNT = 9
_TIME_TOLERANCE_S = 1e-4


@dataclass(frozen=True, eq=False)
class Recording:
    """One sensor's rows in one log, in the logger's units, as segments of increasing time."""

    sensor: tuple[str | None, ...]
    """Equal for recordings that can continue each other: the vehicle, the device and the table."""
    calibration: Calibration
    segments: list[Readings]

    @cached_property
    def one_g(self) -> float:
        """The size of 1 g in the logger's unit."""
        level = float(np.linalg.norm(_compute_median(max(self.segments, key=len).accel)))
        return self.calibration.unit.estimate_one_g(level)

    @cached_property
    def background_range(self) -> float:
        """The median range of evenly spaced blocks of `EDGE_S`, or 0 if there are too few."""
        rows = max(self.segments, key=len)
        block_length = len(_get_head(rows))
        if len(rows) < _BACKGROUND_BLOCK_COUNT * block_length:
            return 0.0
        stride = len(rows) // _BACKGROUND_BLOCK_COUNT
        indices = stride * np.arange(_BACKGROUND_BLOCK_COUNT)[:, None] + np.arange(block_length)
        ranges = np.nan_to_num(np.ptp(rows.accel[:, indices], axis=2)).max(axis=0)
        return float(np.sort(ranges)[_BACKGROUND_BLOCK_COUNT // 2])


class _Continuation(NamedTuple):
    """The rows `start:stop` of a later log's first segment belong to the earlier log."""

    start: int
    stop: int
    time_offset_s: float
    """Added to the later log's times, it gives the earlier log's."""


def join_rotated(
    recording: Recording, load_adjacent: Callable[[], Sequence[Recording]]
) -> list[Readings]:
    """Return the segments of `recording`, with its boundaries moved out of any impact.

    Args:
        recording: The rows to be cleaned. They are not modified.
        load_adjacent: Reads the adjacent logs. It is called only if an end is active.

    Returns:
        No segments, if an earlier log takes all of the rows.
    """
    segments = list(recording.segments)
    if recording.calibration.recognized.format.clips:
        return segments
    if _is_tail_active(recording):
        for later in load_adjacent():
            if continuation := _find_continuation(recording, later):
                head = later.segments[0][continuation.start : continuation.stop]
                segments[-1] = _concatenate(segments[-1], _shift(head, continuation.time_offset_s))
                break
    if _may_continue_a_log(recording):
        for earlier in load_adjacent():
            if continuation := _find_continuation(earlier, recording):
                return _move_start(segments, recording, earlier, continuation)
    return segments


def _move_start(
    segments: list[Readings], recording: Recording, earlier: Recording, continuation: _Continuation
) -> list[Readings]:
    """Drop the rows that `earlier` appends, or else prepend its last seconds as context."""
    head, tail = recording.segments[0], earlier.segments[-1]
    # A short log with an active head may itself be absorbed, and would then append nothing.
    is_appended = _is_tail_active(earlier) and not (_is_short(tail) and _is_head_active(earlier))
    if is_appended and continuation.stop < len(head):
        return [segments[0][continuation.stop :], *segments[1:]]
    if is_appended and _is_short(head):
        return segments[1:]
    context = _shift(_get_tail(tail), -continuation.time_offset_s)
    context = context[: context.time.searchsorted(head.time[0] - _TIME_TOLERANCE_S)]
    return [_concatenate(context, segments[0]), *segments[1:]]


def _find_continuation(earlier: Recording, later: Recording) -> _Continuation | None:
    if (
        earlier.sensor != later.sensor
        or earlier.calibration.column_names != later.calibration.column_names
    ):
        return None
    tail, head = earlier.segments[-1], later.segments[0]
    offset_s = _find_time_offset(earlier, later)
    if offset_s is None:
        return None
    boundary_s = tail.time[-1] - offset_s
    start = int(head.time.searchsorted(boundary_s + _TIME_TOLERANCE_S))
    if start == len(head):
        return None
    return _Continuation(start, _find_quiet_row(head, boundary_s), offset_s)


def _find_time_offset(earlier: Recording, later: Recording) -> float | None:
    """Return the offset from `later`'s clock to `earlier`'s, or None if they are not continuous."""
    tail, head = earlier.segments[-1], later.segments[0]
    offset_s = 0.0
    if later.calibration.clock.style == "time of day":
        offset_s = DAY_S * round((tail.time[-1] - head.time[0]) / DAY_S)
    end_s = tail.time[-1] - offset_s
    if -_TIME_TOLERANCE_S < head.time[0] - end_s <= MAX_ROTATION_GAP_S:
        return offset_s
    # The logs overlap if the later one repeats the earlier one's last row.
    row = head.time.searchsorted(end_s - _TIME_TOLERANCE_S)
    is_covered = tail.time[0] - offset_s <= head.time[0] and row < len(head)
    if is_covered and np.array_equal(head.accel[:, row], tail.accel[:, -1], equal_nan=True):
        return offset_s
    if _starts_at_zero(head) and len(tail) > 1:
        is_mid_pulse = _measure_pulse(earlier, -1) @ _measure_pulse(later, 0) > 0
        if is_mid_pulse and _is_tail_active(earlier) and _is_head_active(later):
            return tail.time[-1] + np.median(np.diff(_get_tail(tail).time)) - head.time[0]
    return None


def _find_quiet_row(head: Readings, boundary_s: float) -> int:
    """Return the middle row of the quietest second in `BOUNDARY_SEARCH_S`, if there is one."""
    edges = head.time.searchsorted(boundary_s + np.arange(*BOUNDARY_SEARCH_S))
    seconds = [(start, stop) for start, stop in pairwise(edges) if start < stop]
    if _is_short(head) or not seconds:
        return int(head.time.searchsorted(boundary_s + MAX_ABSORBED_S + EDGE_S))
    return int(sum(min(seconds, key=lambda rows: _compute_range(head[slice(*rows)]))) // 2)


def _may_continue_a_log(recording: Recording) -> bool:
    """Whether the head is active, and is not plainly the start of a recording."""
    return _is_head_active(recording) and (
        not _starts_at_zero(recording.segments[0]) or bool(_measure_pulse(recording, 0).any())
    )


def _is_head_active(recording: Recording) -> bool:
    return _is_active(recording, _get_head(recording.segments[0]))


def _is_tail_active(recording: Recording) -> bool:
    return _is_active(recording, _get_tail(recording.segments[-1]))


def _is_active(recording: Recording, rows: Readings) -> bool:
    extent = _compute_range(rows)
    if not extent >= MIN_ACTIVE_RANGE_G:  # 1 g is at least 1 in every unit.
        return False
    one_g = recording.one_g
    threshold = min(
        ACTIVE_TO_BACKGROUND * recording.background_range, ALWAYS_ACTIVE_RANGE_G * one_g
    )
    return extent >= max(threshold, MIN_ACTIVE_RANGE_G * one_g)


def _measure_pulse(recording: Recording, end: int) -> np.ndarray:
    """Return the mean acceleration at the first (0) or last (-1) rows, if it is a pulse, else 0."""
    rows = (_get_tail if end else _get_head)(recording.segments[end])
    deviation = np.nan_to_num(rows.accel - _compute_median(rows.accel)[:, None])
    pulse = deviation[:, np.abs(rows.time - rows.time[end]) < PULSE_MEAN_S].mean(axis=1)
    threshold = max(MIN_PULSE_G * recording.one_g, recording.background_range)
    return pulse * (np.linalg.norm(pulse) >= threshold)


def _compute_median(accel: np.ndarray) -> np.ndarray:
    sample = np.sort(np.nan_to_num(accel[:, :: accel.shape[1] // 100 + 1]), axis=1)
    return sample[:, sample.shape[1] // 2]


def _get_head(rows: Readings) -> Readings:
    return rows[: rows.time.searchsorted(rows.time[0] + EDGE_S)]


def _compute_range(rows: Readings) -> float:
    """Return the largest range of any axis, ignoring missing values."""
    ranges = np.fmax.reduce(rows.accel, axis=1) - np.fmin.reduce(rows.accel, axis=1)
    return float(np.fmax.reduce(ranges))


def _get_tail(rows: Readings) -> Readings:
    return rows[rows.time.searchsorted(rows.time[-1] - EDGE_S) :]


def _is_short(rows: Readings) -> bool:
    return bool(rows.time[-1] - rows.time[0] <= MAX_ABSORBED_S)


def _starts_at_zero(rows: Readings) -> bool:
    return bool(abs(rows.time[0]) < 1)


def _shift(rows: Readings, offset_s: float) -> Readings:
    return replace(rows, time=rows.time + offset_s)


def _concatenate(first: Readings, second: Readings) -> Readings:
    """A series that only one side has, such as a companion file's speed, is NaN in the other."""
    navigation = {
        role: np.concatenate(
            [
                rows.navigation.get(role, np.full(len(rows), np.nan, values.dtype))
                for rows in (first, second)
            ]
        )
        for role, values in (first.navigation | second.navigation).items()
    }
    accel = np.concatenate([first.accel, second.accel], axis=1)
    return Readings(np.concatenate([first.time, second.time]), accel, navigation)
