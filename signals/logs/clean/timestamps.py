"""Timestamp repair: from rows in file order to segments whose times increase strictly."""

from collections import Counter
from functools import partial
from itertools import pairwise

import numpy as np

from signals.clock import DAY_S, TICKS_PER_SECOND, Clock
from signals.errors import InputError
from signals.logs.clean import clock_faults
from signals.logs.clean.clock_faults import MAX_SPAN_DAYS, MAX_STEP_S, TIME_TOLERANCE_S
from signals.logs.clean.gravity import compute_medians, compute_norms
from signals.logs.parse.loading import Readings
from signals.logs.parse.time_units import MAX_RATE_HZ, MIN_RATE_HZ, compute_median, find_burst_step
from signals.trip import RATE_HZ

_SAMPLE_ROWS = 1000
_MIN_SLOW_STEPS = 10
_MAX_TICK_S = 1.5
_MAX_TIME_S = 1e11
_IMPACT_G = 1.5
"""With gravity, this resultant needs more horizontal force than tyres transmit."""


def repair_timestamps(
    readings: Readings, clock: Clock, one_g: float, counts: Counter[str]
) -> list[Readings]:
    """Return segments whose times increase strictly. A new one begins at each clock reset.

    Only exact copies of a row are removed.

    Args:
        readings: One trip's rows in file order, with NaN for a missing time. Modified in place.
        clock: The format of the log's times.
        one_g: The reading that stands for 1 g, used if the readings hold no gravity.
        counts: Counts by `Repairs` field, which this adds to.
    """
    with np.errstate(invalid="ignore"):  # A failed clock may read infinity.
        steps = np.diff(readings.time)
    min_step = steps.min(initial=np.inf)
    if min_step > 0 and steps.max(initial=0) <= min(MAX_STEP_S, 10 * min_step) and len(steps):
        return [readings]
    if not (min_step > 0 and len(steps)) or steps.max() > MAX_SPAN_DAYS * DAY_S:
        _rebuild_invalid_times(readings, clock, one_g, counts)
        steps = np.diff(readings.time)
        min_step = steps.min(initial=np.inf)
    jumps = np.flatnonzero(np.abs(steps) > MAX_STEP_S + TIME_TOLERANCE_S) + 1
    if 0 < len(jumps) <= 2 + len(steps) / 100:
        is_impact = partial(_is_impact, readings.accel, one_g)
        if len(bridged := clock_faults.bridge_impacts(readings.time, jumps, is_impact)):
            readings.mark_retimed(bridged)
            steps = np.diff(readings.time)
            min_step = steps.min()

    segments = []
    for segment in [readings] if min_step > 0 else _split(readings, _find_resets(readings, steps)):
        if min_step <= 0:
            _sort_rows(segment, one_g, counts)
        _spread_batches(segment.time)
        # A clock that is set from GPS jumps forward from 1970 or 2000.
        is_long = segment.time[-1] - segment.time[0] > MAX_SPAN_DAYS * DAY_S
        leaps = np.flatnonzero(np.diff(segment.time) > MAX_SPAN_DAYS * DAY_S) if is_long else []
        segments += _split(segment, np.array(leaps, np.intp) + 1)
    counts["clock_resets"] += len(segments) - 1
    return segments


def check_continuous(segments: list[Readings]) -> None:
    """Raise `InputError` if `segments` hold nothing but a few isolated rows."""
    if not any(len(s) > 10 or (np.diff(s.time) <= MAX_STEP_S).any() for s in segments):
        raise InputError(f"No two of its rows are within {MAX_STEP_S} s of each other.")


def compute_native_rate(time: np.ndarray, steps: np.ndarray) -> float | None:
    """Return the sample rate in Hz between the gaps, or None for a few isolated rows.

    Args:
        time: (n,) increasing seconds.
        steps: (n - 1,) differences of `time`.

    Raises:
        InputError: The rate or the time span is outside its limits.
    """
    span_s = time[-1] - time[0]
    if span_s > MAX_SPAN_DAYS * DAY_S:
        raise InputError(
            f"It spans {span_s / DAY_S:,.0f} days, and the limit for one trip is "
            f"{MAX_SPAN_DAYS} days."
        )
    slow_steps = steps[steps > 1 / MIN_RATE_HZ]
    gaps = slow_steps[slow_steps > MAX_STEP_S + TIME_TOLERANCE_S]
    if len(gaps) == len(steps) < _MIN_SLOW_STEPS:
        return None
    rate_hz = (len(steps) - len(gaps)) / max(span_s - gaps.sum(), 1e-9)
    if len(gaps) > 0.9 * len(steps):
        rate_hz = 1 / compute_median(steps)
    elif rate_hz < MIN_RATE_HZ:  # Dropped rows lower the mean rate, and not the sensor's.
        rate_hz = max(rate_hz, 1 / compute_median(steps))
    if len(slow_steps) > _MIN_SLOW_STEPS and slow_steps.sum() > 0.75 * span_s:
        burst_step_s = find_burst_step(steps, 1 / MIN_RATE_HZ)
        if burst_step_s and burst_step_s * rate_hz < 0.5:
            rate_hz = min(1 / burst_step_s, MAX_RATE_HZ)
    if not MIN_RATE_HZ * 0.97 <= rate_hz <= MAX_RATE_HZ * 1.01:
        raise InputError(
            f"Its rate is {rate_hz:.3g} Hz, outside the limits of {MIN_RATE_HZ} to "
            f"{MAX_RATE_HZ:,} Hz. If its clock was misread, set time_unit or rate_hz under [logs]."
        )
    return float(rate_hz)


def _is_impact(accel: np.ndarray, one_g: float, rows: np.ndarray) -> np.ndarray:
    """Test `rows` before the unit is known: the median reading is gravity, if there is any."""
    sample = accel[:, :: accel.shape[1] // 64 + 1]
    rest = compute_medians(np.where(np.isnan(sample), 0, sample))
    one_g = max(np.sqrt(rest @ rest), one_g)
    values = np.where(np.isnan(accel[:, rows]), rest[:, None], accel[:, rows])
    is_large = compute_norms(values) > _IMPACT_G * one_g
    return is_large & (compute_norms(values - rest[:, None]) > one_g)


def _rebuild_invalid_times(
    readings: Readings, clock: Clock, one_g: float, counts: Counter[str]
) -> None:
    """Give every row a finite time, and put outliers and counter overflows back on course."""
    time = readings.time
    is_known = np.abs(time) < _MAX_TIME_S
    time[~is_known] = np.nan
    known_steps = np.diff(time[is_known])
    is_reversed = np.count_nonzero(known_steps < 0) > 4 * np.count_nonzero(known_steps > 0) + 4
    if is_reversed:
        counts["shuffled_times"] += np.count_nonzero(known_steps < 0)
        readings.keep_rows(np.arange(len(time))[::-1])
        time = readings.time
    interval_s = clock_faults.estimate_interval(time)
    if interval_s is None:
        if not is_known.all():
            raise InputError(
                f"Only {np.count_nonzero(is_known):,} of its {len(time):,} rows have a time, which "
                "gives no rate. If the rows are evenly spaced, set rate_hz under [logs]."
            )
        return
    is_coarse = _is_coarse(readings)
    tick_s = max(interval_s, _estimate_tick(time)) if is_coarse else interval_s
    clock_faults.invalidate_outliers(time, interval_s, tick_s)
    if (known_steps < 0).any():
        clock_faults.unwrap_counter(time, interval_s, tick_s, 1 / TICKS_PER_SECOND[clock.unit])

    is_known = np.isfinite(time)
    if is_known.all():
        return
    readings.mark_retimed(np.flatnonzero(~is_known))
    if is_coarse:  # The rows join the preceding tick, and are spread with it.
        latest = np.maximum.accumulate(np.where(is_known, np.arange(len(time)), is_known.argmax()))
        time[:] = time[latest]
    else:
        clock_faults.fill_missing_times(
            time, interval_s, partial(_is_impact, readings.accel, one_g)
        )


def _is_coarse(readings: Readings) -> bool:
    """Return whether most ticks of the clock hold several different readings."""
    is_repeat = readings.time[1:] == readings.time[:-1]
    if np.count_nonzero(is_repeat) <= 5:
        return False
    is_new = is_repeat & (readings.accel[:, 1:] != readings.accel[:, :-1]).any(axis=0)
    shared_tick_count = np.count_nonzero(is_repeat[1:] & ~is_repeat[:-1]) + is_repeat[0]
    tick_count = np.count_nonzero(np.isfinite(readings.time)) - np.count_nonzero(is_repeat)
    has_new_readings = np.count_nonzero(is_new) > np.count_nonzero(is_repeat) / 4
    return bool(has_new_readings and shared_tick_count > tick_count / 2)


def _estimate_tick(time: np.ndarray) -> float:
    steps = np.diff(time)
    return compute_median(steps[steps > 0]) if (steps > 0).any() else 0


def _split(readings: Readings, starts: np.ndarray) -> list[Readings]:
    if not len(starts):
        return [readings]
    return [readings[start:end] for start, end in pairwise([0, *starts, len(readings)])]


def _find_resets(readings: Readings, steps: np.ndarray) -> np.ndarray:
    """Return the rows at which the clock goes back and stays back, unless they are misplaced."""
    time, no_resets = readings.time, np.zeros(0, np.intp)
    if not 0 < np.count_nonzero(steps < 0) <= max(1, len(steps) / 5) or steps.max() <= 0:
        return no_resets
    step_s = compute_median(steps[steps > 0])
    min_jump_s = min(MAX_STEP_S, 5 * step_s)
    jumps = np.flatnonzero(steps < -min_jump_s) + 1
    nearby = time[np.clip(jumps[:, None] + np.arange(-5, 5), 0, len(time) - 1)]
    advances_s = np.median(nearby[:, 5:], axis=1) - np.median(nearby[:, :5], axis=1)
    jumps = jumps[advances_s < 5 * step_s - min_jump_s]
    if not len(jumps):
        return no_resets

    # Sorting joins misplaced rows at the usual step, and rows sent twice to their copies. The
    # two sides of a reset interleave, or stay far apart.
    order = np.argsort(time, kind="stable")
    boundaries = np.flatnonzero(np.diff(order) != 1)
    left, right = order[boundaries], order[boundaries + 1]
    boundary_steps = time[right] - time[left]
    is_equal = boundary_steps == 0
    accel = readings.accel
    if np.array_equal(accel[:, left[is_equal]], accel[:, right[is_equal]], equal_nan=True):
        boundary_steps = boundary_steps[~is_equal]
    is_misplaced = not len(boundary_steps) or 0.75 < boundary_steps.mean() / step_s < 1.5
    return no_resets if is_misplaced else jumps


def _sort_rows(readings: Readings, one_g: float, counts: Counter[str]) -> None:
    """Sort the rows by time, remove exact copies, and separate other rows that share a time."""
    backward_count = np.count_nonzero(readings.time[1:] < readings.time[:-1])
    if backward_count:
        counts["shuffled_times"] += backward_count
        readings.keep_rows(np.argsort(readings.time, kind="stable"))
    is_repeat = readings.time[1:] == readings.time[:-1]
    if not is_repeat.any():
        return
    counts["duplicate_times"] += np.count_nonzero(is_repeat)
    if _is_coarse(readings):
        starts = np.flatnonzero(np.append(True, ~is_repeat))
        if backward_count > len(starts) / 5:
            raise InputError(
                "Its times repeat with different readings, and are out of order. If it holds "
                "several trips or vehicles, it needs a trip or vehicle column."
            )
        _spread_ticks(readings.time, starts)
        return

    repeats = np.flatnonzero(is_repeat) + 1
    bits = readings.accel.view(np.uint32)  # so that NaN equals NaN
    copies = repeats[(bits[:, repeats] == bits[:, repeats - 1]).all(axis=0)]
    if len(copies):
        readings.keep_rows(np.delete(np.arange(len(readings)), copies))
    if len(copies) < len(repeats):
        interval_s = clock_faults.estimate_interval(readings.time) or 1 / RATE_HZ
        clock_faults.invalidate_stalls(readings.time, interval_s)
        readings.mark_retimed(np.flatnonzero(np.isnan(readings.time)))
        is_impact = partial(_is_impact, readings.accel, one_g)
        clock_faults.fill_missing_times(readings.time, interval_s, is_impact)


def _spread_batches(time: np.ndarray) -> None:
    """Space out readings that were stamped as they arrived, a few at a time."""
    steps = np.diff(time[:_SAMPLE_ROWS])
    steps = steps[steps <= MAX_STEP_S]
    if len(steps) < 20 or np.count_nonzero(steps < steps.mean() / 5) < 0.4 * len(steps):
        return
    starts = np.flatnonzero(np.diff(time, prepend=-np.inf) > steps.mean())
    sizes = np.diff(starts, append=len(time))
    # A recorder that speeds up for an impact has one long burst among single rows.
    if len(starts) > 10 and 1 < compute_median(sizes) > sizes.max() / 10:
        time[:] = np.repeat(time[starts], sizes)
        _spread_ticks(time, starts)


def _spread_ticks(time: np.ndarray, starts: np.ndarray) -> None:
    """Space out the rows that share each tick of a clock that is coarser than the sensor."""
    tick_s = compute_median(np.diff(time[starts])) if len(starts) > 2 else np.inf
    if tick_s > _MAX_TICK_S:
        raise InputError(
            f"Its {len(time):,} rows have only {len(starts):,} different times, too few to give "
            "the rate. Set rate_hz under [logs]."
        )
    sizes = np.diff(starts, append=len(time))
    usual_size = compute_median(sizes)
    slot_counts = np.maximum(sizes, usual_size)
    # A tick with more rows than usual is a stall, and its rows run on at the usual rate.
    durations_s = tick_s * np.where(sizes > usual_size + 1, sizes / usual_size, 1)
    durations_s = np.minimum(durations_s, np.diff(time[starts], append=np.inf))
    offsets = -starts.astype(float)
    offsets[0] += slot_counts[0] - sizes[0]  # The log began part of the way through a tick.
    slots = np.arange(len(time)) + np.repeat(offsets, sizes)
    time += slots * np.repeat(durations_s / slot_counts, sizes)
