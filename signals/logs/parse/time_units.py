"""Time unit detection: what the numbers of a clock count, if its header does not say."""

import math

import numpy as np
import polars as pl

from signals.clock import DAY_S, SPREADSHEET_EPOCH_DAY, TICKS_PER_SECOND, Clock
from signals.errors import InputError

MIN_RATE_HZ = 4.5
MAX_RATE_HZ = 20_000

_SAMPLE_ROWS = 1000
_MIN_BURST_ROWS = 10
_DECIMAL_TICKS = {unit: TICKS_PER_SECOND[unit] for unit in ("s", "ms", "us", "ns")}
_PLAUSIBLE_EPOCH_S = (9e8, 4.2e9)  # 1998 to 2103


def detect_time_unit(time: np.ndarray, may_be_slow: bool = True) -> str:
    """Return the unit of a clock that states none: seconds, unless its numbers rule that out.

    Args:
        time: (n,) the clock's numbers, NaN where missing.
        may_be_slow: Whether a constant step of 2 or 3 could be seconds. Default True.

    Raises:
        InputError: No unit gives a plausible rate.
    """
    known, steps = _sample_steps(time)
    step = compute_median(steps[steps > 0]) if (steps > 0).any() else 0
    if unit := _find_epoch_unit(known, step):
        return unit
    if step < 1 or (step == 1 and np.count_nonzero(steps == 0) > len(steps) / 2):
        return "s"
    # A step of 1 may count rows. Steps that alternate are a rounded fraction, such as 2.5 ms.
    is_rounded = 0.2 < np.mean(np.abs(steps - step) == 1) < 0.8
    units = []
    if step >= 4 or is_rounded or (step >= 2 and not may_be_slow):
        units = _find_plausible_units(step, len(known) * step, min_duration_s=10)
        is_usual = units and _DECIMAL_TICKS[units[0]] / step < 200
        if not is_usual and (burst_step := find_burst_step(np.diff(known), step)):
            units = _find_plausible_units(burst_step, np.ptp(known), min_duration_s=10) or units
        elif not units:
            units = _find_plausible_units(step, len(known) * step, min_duration_s=1.5)
    elif (burst_step := find_burst_step(np.diff(known), step)) and burst_step < 1 / MIN_RATE_HZ:
        units = ["s"]
    if not units or len(known) < 20:
        raise InputError(
            f"Its times go up in steps of {step:g}, which in seconds is slower than the limit of "
            f"{MIN_RATE_HZ} Hz, and no other unit is certain. Set time_unit under [logs], or "
            "rate_hz if the column only counts rows."
        )
    return units[0]


def detect_ticks_per_second(
    time: np.ndarray, stated_ticks: float | None, stated_rate_hz: float | None, may_be_slow: bool
) -> float:
    """Return the counts in one second of a clock, from its metadata if its numbers agree.

    Args:
        time: (n,) the clock's numbers, NaN where missing.
        stated_ticks: The counts in one second according to the metadata, or None.
        stated_rate_hz: The sample rate according to the metadata, or None.
        may_be_slow: As in `detect_time_unit`.
    """
    if stated_ticks or stated_rate_hz:
        known, steps = _sample_steps(time)
        positive = steps[steps > 0]
        step = compute_median(positive) if len(positive) else 0
        is_counter = step >= 1 and (positive % 1 == 0).all() and not _find_epoch_unit(known, step)
        # "Time resolution: 10 ms" with steps of 10 is the interval of a clock in ms.
        if stated_ticks and step and MIN_RATE_HZ <= stated_ticks / step <= MAX_RATE_HZ:
            is_interval = step > 1 and math.isclose(stated_ticks * step, 1e3)
            if stated_ticks in _DECIMAL_TICKS.values() or (is_counter and not is_interval):
                return stated_ticks
        if stated_rate_hz and is_counter:
            usual = steps[(steps >= 0) & (steps <= 3 * step)]
            is_exact, estimate = np.ptp(usual) <= 1, usual.mean() * stated_rate_hz
            if ticks := _round_tick_rate(estimate, is_exact):
                return ticks
            # The stated rate may be the sensor's, from which the logger took every nth sample.
            if is_exact and step >= 4 and 1e3 % step == 0 and 1e3 / step >= MIN_RATE_HZ:
                raise InputError(
                    f"It states a rate of {stated_rate_hz:g} Hz, but its times go up in steps of "
                    f"{step:g}, which in ms is {1e3 / step:g} Hz. Set time_unit or rate_hz under "
                    "[logs]."
                )
            if is_exact:
                return estimate
    return TICKS_PER_SECOND[detect_time_unit(time, may_be_slow)]


def find_burst_step(steps: np.ndarray, usual_step: float) -> float | None:
    """Return the median of (n,) `steps` within bursts of under half `usual_step`, or None."""
    is_short = (steps > 0) & (steps < usual_step / 2)
    edges = np.flatnonzero(np.diff(is_short, prepend=False, append=False))
    longest = np.diff(edges)[::2].max(initial=0)
    return compute_median(steps[is_short]) if longest >= _MIN_BURST_ROWS else None


def unpack_digits(time: np.ndarray, is_declared: bool) -> tuple[np.ndarray, Clock] | None:
    """Return seconds and their format, if `time` is HHMMSS.ss, HHMMSSmmm or YYYYMMDDHHMMSS.

    Args:
        time: (n,) the clock's numbers.
        is_declared: Whether the format or the column's name says so. Otherwise the clock must
            show it as a minute ends, when 59 is followed by 100.
    """
    sample = [value for value in time[:: len(time) // 61 + 1].tolist() if 0 < abs(value) < math.inf]
    if not sample:
        return None
    smallest, largest = min(sample), max(sample)
    for scale in (1, 100, 1000):
        low, high = smallest / scale, largest / scale
        has_date = 1.998e13 < low <= high < 2.104e13
        # Under a minute past midnight, the digits are seconds either way.
        is_time = low >= 0 and (is_declared or high >= 100) and high < 240_000
        if not (has_date or is_time) or any(value / scale % 100 >= 60 for value in sample):
            continue
        minutes, seconds = np.divmod(np.where(np.isfinite(time), time, np.nan) / scale, 100)
        if (seconds >= 60).any() or (minutes % 100 >= 60).any():
            continue
        changes = np.flatnonzero(np.abs(np.diff(minutes)) > 0)
        is_carry = (seconds[changes] >= 58) & (seconds[changes + 1] <= 2)
        is_failure = time[changes] * time[changes + 1] == 0
        carries = np.count_nonzero(is_carry) > np.count_nonzero(~is_carry & ~is_failure)
        if not (has_date or (is_declared and scale == 1) or carries):
            continue
        seconds += minutes % 100 * 60 + minutes // 100 % 100 * 3600
        if not has_date:
            return seconds, Clock("time of day")
        digits = pl.Series(minutes // 10_000).cast(pl.Int64, strict=False).cast(pl.String)
        days = digits.str.to_date("%Y%m%d", strict=False).to_physical().to_numpy()
        return seconds + days * float(DAY_S), Clock("date")
    return None


def convert_serial_days(time: np.ndarray) -> tuple[np.ndarray, Clock] | None:
    """Return seconds and their format, if (n,) `time` is a spreadsheet's count of days."""
    head = time[:_SAMPLE_ROWS]
    # As seconds, these numbers would be far past the limit on the rate.
    if 36_000 < head[0] < 70_000 and 0 < head[-1] - head[0] < len(head) / MAX_RATE_HZ / 4:
        return np.round((time - SPREADSHEET_EPOCH_DAY) * DAY_S, 4), Clock("date")
    return None


def compute_median(values: np.ndarray) -> float:
    """Return the upper median of (n,) `values`, faster than `np.median`."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _sample_steps(time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the times, finite at least at their start, and a sample of their steps per row."""
    if np.isfinite(time[:_SAMPLE_ROWS]).all() and np.isfinite(time[[len(time) // 2, -1]]).all():
        known, steps = time, np.diff(time[:_SAMPLE_ROWS])
    else:
        rows = np.flatnonzero(np.isfinite(time))
        known = time[rows]
        steps = np.diff(known[:_SAMPLE_ROWS]) / np.diff(rows[:_SAMPLE_ROWS])
    if np.count_nonzero(steps < 0) > len(steps) / 5 or not steps.any():
        steps = np.diff(np.sort(known))
    return known, steps


def _find_epoch_unit(time: np.ndarray, step: float) -> str | None:
    # Any one part of the log may have a clock that was unset or had failed.
    for value in time[[len(time) // 2, 0, -1]].tolist() if len(time) else ():
        for unit, ticks in _DECIMAL_TICKS.items():
            # Nanoseconds since boot can look like milliseconds since 1970, but step by hours.
            if _PLAUSIBLE_EPOCH_S[0] < value / ticks < _PLAUSIBLE_EPOCH_S[1] and step / ticks < 120:
                return unit
    return None


def _find_plausible_units(step: float, duration: float, min_duration_s: float) -> list[str]:
    """Return the units that give a valid rate and duration. The coarsest is likeliest and first."""
    return [
        unit
        for unit, ticks in _DECIMAL_TICKS.items()
        if MIN_RATE_HZ <= ticks / step <= MAX_RATE_HZ and duration / ticks >= min_duration_s
    ]


def _round_tick_rate(estimate: float, is_exact: bool) -> float | None:
    """Return the power of ten or two near `estimate`, or None. Jitter widens the tolerance."""
    for base, tolerance in ((10, 0.01), (2, 0.005), (10, 0.3 * (not is_exact))):
        if abs(estimate / (nearest := base ** round(math.log(estimate, base))) - 1) < tolerance:
            return float(nearest)
    return None
