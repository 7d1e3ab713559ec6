"""Timestamp reconstruction from row order and sample interval, where the clock failed.

An impact can make a clock read zero or NaN, stop, jump or restart. The rows are still written in
order and at the same rate, so their times can be rebuilt. No function here removes a row.
"""

from collections.abc import Callable

import numpy as np

from signals.clock import DAY_S
from signals.logs.parse.time_units import MIN_RATE_HZ, compute_median

MAX_STEP_S = 0.5
"""A longer step is a gap, and nothing is interpolated across it."""
MAX_SPAN_DAYS = 366
TIME_TOLERANCE_S = 1e-4

ImpactTest = Callable[[np.ndarray], np.ndarray]
"""Maps row indices to a mask of those whose acceleration only an impact explains."""

_MAX_JUMP_COUNT = 5_000
_LOOK_AHEAD_JUMPS = 64
_MAX_FRAGMENT_S = 2.0
_NEIGHBOR_COUNT = 20
_MAX_COMPRESSED_IMPACT_S = 0.03
_BRIDGE_S = 5.0
_CALENDAR_PERIODS_S = (3600, DAY_S, 7 * DAY_S)
_SHORT_PERIODS_S = (1, 10, 60)


def estimate_interval(time: np.ndarray) -> float | None:
    """Return the median seconds per row of (n,) `time`, or None if the clock never advances.

    `time` may hold NaN and repeated values.
    """
    rows = np.flatnonzero(np.isfinite(time))
    rows = rows[np.diff(time[rows], prepend=-np.inf) != 0]
    # A stride of several rows averages out readings that are stamped in batches.
    rows = rows[:: max(1, min(10, len(rows) // 10))]
    intervals = np.diff(time[rows]) / np.diff(rows)
    intervals = intervals[intervals > 0]
    plausible = intervals[intervals <= 1 / MIN_RATE_HZ]
    return compute_median(plausible if len(plausible) else intervals) if len(intervals) else None


def invalidate_outliers(time: np.ndarray, interval_s: float, tick_s: float) -> None:
    """Set to NaN, in place, the times of rows at which the clock left its course.

    Args:
        time: (n,) seconds in file order.
        interval_s: Seconds per row.
        tick_s: The clock's resolution, or `interval_s` if that is larger.
    """
    rows = np.flatnonzero(np.isfinite(time))
    known = time[rows]
    errors = np.diff(known) - np.diff(rows) * interval_s
    jumps = np.flatnonzero(np.abs(errors) > max(MAX_STEP_S, 1.5 * tick_s)) + 1
    if not 0 < len(jumps) <= min(_MAX_JUMP_COUNT, 2 + len(rows) / 4):
        return
    is_backward = errors[jumps - 1] < 0
    is_reset = is_backward | (errors[jumps - 1] > MAX_SPAN_DAYS * DAY_S)
    resume = 0
    for index, start in enumerate(jumps):
        following = slice(index, index + _LOOK_AHEAD_JUMPS)
        if start < resume or not is_reset[following].any():
            continue
        ends = jumps[following][1:]
        expected_s = (rows[ends] - rows[start - 1]) * interval_s
        excess_s = known[ends] - known[start - 1] - expected_s
        returns = np.abs(excess_s) <= np.maximum(1.5 * tick_s, 0.05 * expected_s)
        returns &= excess_s > -0.4 * expected_s - (tick_s - interval_s)
        if not returns.any():  # The clock may come back after a real gap.
            returns = (excess_s > 0) & (expected_s <= _MAX_FRAGMENT_S)
        if returns.any():
            end = ends[returns.argmax()]
            # Times between those of their neighbours belong to rows that are only misplaced.
            inner = known[start:end]
            if np.mean((inner > known[start - 1]) & (inner < known[end])) < 0.5:
                time[rows[start:end]], resume = np.nan, end + 1
                continue
        if is_reset[index]:
            time[rows[start:][: _count_stuck_rows(known[start:], interval_s, tick_s)]] = np.nan

    # A fragment at either end of the file has no second neighbour to confirm it.
    first, last = jumps[0], jumps[-1]
    is_fragment = first * interval_s <= min(_MAX_FRAGMENT_S, len(rows) * interval_s / 4)
    is_stuck = _count_stuck_rows(known, interval_s, tick_s) == first
    is_outside = not known[first] <= known[0] <= known[-1]
    if is_reset[0] and is_outside and (is_fragment or is_stuck) and time[rows[first]] > -np.inf:
        time[rows[:first]] = np.nan
    is_fragment = (len(rows) - last) * interval_s <= min(_MAX_FRAGMENT_S, last * interval_s / 4)
    is_outside = not known[0] + _MAX_FRAGMENT_S < known[last] <= known[last - 1]
    if is_reset[-1] and is_outside and is_fragment and last >= resume:
        time[rows[last:]] = np.nan


def unwrap_counter(time: np.ndarray, interval_s: float, tick_s: float, unit_s: float) -> int:
    """Undo, in place, the overflows of a binary counter or of a cyclic clock. Return their count.

    Args:
        time: (n,) seconds in file order, NaN where unknown.
        interval_s: Seconds per row.
        tick_s: The clock's resolution, or `interval_s` if that is larger.
        unit_s: The seconds in one count of the log's clock.
    """
    rows = np.flatnonzero(np.isfinite(time))
    drops = np.flatnonzero(np.diff(time[rows]) < -MAX_STEP_S / 4)
    before, after = rows[drops], rows[drops + 1]
    spans_s = time[before] - time[after] + (after - before) * interval_s
    tolerances_s = 1.5 * tick_s + (after - before - 1) * interval_s
    binary_periods_s = unit_s * 2.0 ** np.arange(8, 33)
    corrections_s = np.zeros(len(time))
    for period_s in (*binary_periods_s, *_CALENDAR_PERIODS_S, *_SHORT_PERIODS_S):
        offsets_s = np.minimum(np.abs(time[after]), np.abs(time[after] + period_s / 2))
        matches = (np.abs(spans_s - period_s) <= tolerances_s) & (offsets_s <= tolerances_s)
        min_count = max(2, len(drops) / 2) if period_s in _SHORT_PERIODS_S else 1
        if np.count_nonzero(matches) >= min_count and period_s > 6 * tick_s:
            corrections_s[after[matches]] = period_s
    time += np.cumsum(corrections_s)
    return int(np.count_nonzero(corrections_s))


def invalidate_stalls(time: np.ndarray, interval_s: float) -> None:
    """Set to NaN, in place, all but one time in each run of equal values of sorted (n,) `time`.

    The first is kept, unless the run was stamped on arrival and so follows a delay of its length.
    """
    starts = np.flatnonzero(np.diff(time, prepend=-np.inf))
    lengths = np.diff(starts, append=len(time))
    steps = np.diff(time[starts], prepend=-np.inf, append=np.inf) / interval_s
    is_late = (steps[1:] < 0.75 * lengths) & (np.abs(steps[:-1] / lengths - 1) < 0.4)
    is_kept = np.zeros(len(time), bool)
    is_kept[np.where(is_late, starts + lengths - 1, starts)] = True
    time[~is_kept] = np.nan


def fill_missing_times(time: np.ndarray, interval_s: float, is_impact: ImpactTest) -> None:
    """Replace each NaN, in place, with the time that its row's position implies.

    Rows are spread between their neighbours if the clock advanced by about their duration, and
    otherwise continue at the local rate. If the clock resumed without catching up, the later times
    are delayed, since compressing an impact would lose its delta-V.

    Args:
        time: (n,) seconds, at least one of them finite.
        interval_s: Seconds per row, used where the neighbouring rows give no rate.
        is_impact: The test for rows that must not be compressed.
    """
    is_known = np.isfinite(time)
    rows, missing = np.flatnonzero(is_known), np.flatnonzero(~is_known)
    row_steps, time_steps = np.diff(rows), np.diff(time[rows])
    anchors = np.searchsorted(rows, missing) - 1
    holes, hole_indices = np.unique(anchors, return_inverse=True)
    intervals_s = _estimate_local_intervals(time_steps, row_steps, holes)
    has_local_rate = np.isfinite(intervals_s)
    intervals_s[~has_local_rate] = interval_s

    # The holes before the first and after the last known time have unlimited room.
    row_counts = np.append(row_steps, 1)[holes]
    available_s, required_s = np.append(time_steps, np.inf)[holes], row_counts * intervals_s
    has_impact = np.bincount(hole_indices, is_impact(missing) | is_impact(rows[anchors])) > 0
    deficits_s = required_s - available_s
    is_delayed = (available_s >= 0) & (available_s < 0.75 * required_s)
    limits_s = np.where(has_impact & has_local_rate, _MAX_COMPRESSED_IMPACT_S, MAX_STEP_S)
    is_delayed &= deficits_s > limits_s
    is_spread = (available_s >= 0) & (available_s < 1.5 * required_s) & ~is_delayed
    intervals_s[is_spread] = (available_s / row_counts)[is_spread]

    if is_delayed.any():
        delays_s = np.zeros(len(time))
        delays_s[rows[holes[is_delayed] + 1]] = deficits_s[is_delayed]
        time += np.cumsum(delays_s)
    anchor_rows = rows[np.maximum(anchors, 0)]
    time[missing] = time[anchor_rows] + (missing - anchor_rows) * intervals_s[hole_indices]


def bridge_impacts(time: np.ndarray, jumps: np.ndarray, is_impact: ImpactTest) -> np.ndarray:
    """Postpone, in place, each jump of the clock that falls inside an impact.

    An impact on both sides of a jump shows that no time passed. The rows of the next `_BRIDGE_S`
    seconds stay on the earlier clock, so that the impact remains one pulse.

    Args:
        time: (n,) finite seconds in file order.
        jumps: Ascending indices of the rows that follow a gap or a backward step.
        is_impact: The test for rows inside an impact.

    Returns:
        The indices of the rows whose time changed.
    """
    changed = [jumps[:0]]
    is_inside = is_impact(np.concatenate([jumps - 1, jumps])).reshape(2, -1).all(axis=0)
    ends = np.append(jumps[1:], len(time))
    for start, end in zip(jumps[is_inside], ends[is_inside], strict=True):
        previous_step_s = time[start - 1] - time[max(start - 2, 0)]
        if 0 < previous_step_s <= 1 / MIN_RATE_HZ:
            end = min(end, start + round(_BRIDGE_S / previous_step_s))
            time[start:end] += time[start - 1] + previous_step_s - time[start]
            changed.append(np.arange(start, end))
    return np.concatenate(changed)


def _count_stuck_rows(time: np.ndarray, interval_s: float, tick_s: float) -> int:
    """Return how many leading rows share one time, or 0 if one tick of the clock explains them."""
    changes = time != time[0]
    count = int(changes.argmax()) if changes.any() else len(time)
    return count if count * interval_s > 1.5 * tick_s else 0


def _estimate_local_intervals(
    time_steps: np.ndarray, row_steps: np.ndarray, holes: np.ndarray
) -> np.ndarray:
    """Return the mean seconds per row on the faster side of each hole, or infinity."""
    is_regular = (time_steps > 0) & (time_steps <= MAX_STEP_S) & (row_steps == 1)
    sums = np.append(0, np.cumsum(np.where(is_regular, time_steps, 0)))
    counts = np.append(0, np.cumsum(is_regular))
    edges = (holes + np.array([[-_NEIGHBOR_COUNT], [0], [_NEIGHBOR_COUNT]])).clip(0, len(sums) - 1)
    sums, counts = np.diff(sums[edges], axis=0), np.diff(counts[edges], axis=0)
    return np.where(counts >= _NEIGHBOR_COUNT / 2, sums / np.maximum(counts, 1), np.inf).min(axis=0)
