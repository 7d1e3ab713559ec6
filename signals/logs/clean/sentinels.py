"""Sentinel values: numbers that mean no reading, and words that mean one beyond the range.

At 10 Hz a crash can be one sample, and a saturated sensor repeats one value. So a number that a
crash could give is a sentinel only if every axis has it, or if it recurs amid calm readings.
"""

from collections.abc import Sequence

import numpy as np

from signals.logs.parse.numbers import OVERFLOW, UNKNOWN_WORD, UNSIGNED_OVERFLOW

_MAX_READING = 1e8
"""Beyond this in any unit, a number is a sentinel."""
_ALL_NINES = [
    float(f"{'9' * integer_digits}.{'9' * decimals}")
    for integer_digits in range(1, 7)
    for decimals in range(5)
    if integer_digits + decimals > 1 and (integer_digits, decimals) != (1, 1)
]
_INTEGER_LIMITS = [255, 32767, 32768, 65535, 327.67, 327.68, 655.35, 32.767, 32.768, 65.535]
_SENTINELS = frozenset(np.float32([*_ALL_NINES, *_INTEGER_LIMITS, 888, 8888, 88.8]).tolist())
_CONVERTER_LIMITS = frozenset(np.float32(_INTEGER_LIMITS).tolist())
_RANGES_G = np.array([1.5, 2, 3, 4, 6, 8, 12, 16, 24, 32, 50, 100, 200, 400])
_MAX_CONVERTER_RANGE_G = 24
"""32,767 mg is a common sentinel, and an uncommon range."""
_GAIN_TOLERANCE = 0.05
_MAX_CRASH_G = 80
_MAX_PULSE_ROWS = 5
_SAMPLE_ROWS = 512
_MIN_BUS_CODE_G = 0.9
_CALM_G = 0.4
_SPEED_WINDOW_S = (-1, 3)


def resolve_sentinels(
    accel: np.ndarray, extremes: np.ndarray, recorded_axes: Sequence[bool], one_g: float | None
) -> bool:
    """Set well-known sentinels to NaN in place, and give each overflow word its sign.

    Args:
        accel: (3, n) readings in any unit.
        extremes: (2, 3) minimum and maximum of each axis, ignoring NaN.
        recorded_axes: Whether the log has each axis.
        one_g: The reading that stands for 1 g, or None if no unit is declared.

    Returns:
        Whether there are overflows, which are left at ±`OVERFLOW`.
    """
    if (np.abs(extremes) >= OVERFLOW).any():
        accel[np.isinf(accel)] = UNKNOWN_WORD
        accel[~(np.abs(accel) < _MAX_READING)] = np.nan
        extremes = compute_extremes(accel)
    has_words = bool((np.abs(extremes) >= OVERFLOW).any())
    axes = [axis for axis in range(3) if recorded_axes[axis] and not np.isnan(extremes[0, axis])]
    uniform_rows = _find_uniform_rows(accel, axes)
    has_sentinels = _SENTINELS.intersection(np.abs(extremes).ravel().tolist())
    if not (has_words or len(uniform_rows) or has_sentinels):
        return False

    classifier = _SentinelClassifier(accel, axes, one_g)
    for value in np.unique(accel[axes[0], uniform_rows]) if len(uniform_rows) else ():
        rows = uniform_rows[accel[axes[0], uniform_rows] == value]
        if classifier.is_sentinel_on_every_axis(value, rows):
            accel[np.ix_(axes, rows)] = np.nan
    for axis in axes:
        for extreme in (np.fmin, np.fmax) * 2:
            numbers = accel[axis, np.abs(accel[axis]) < OVERFLOW]
            if len(numbers) and abs(value := extreme.reduce(numbers)).item() in _SENTINELS:
                rows = np.flatnonzero(accel[axis] == value)
                if classifier.is_sentinel_on_axis(axis, value, rows):
                    accel[axis, rows] = np.nan
    return has_words and _sign_overflows(accel, classifier.rest, classifier.one_g)


def invalidate_bus_codes(
    time: np.ndarray,
    accel: np.ndarray,
    extremes: np.ndarray,
    rest: np.ndarray,
    speed: np.ndarray | None,
) -> int:
    """Set to NaN, in place, the "not available" code of a bus signal. Return the count.

    The code is the signal's largest raw value, so its scaled value can be any number. It is an
    axis's extreme, repeated exactly, that is no usual sensor range, with calm readings on both
    sides and on the other axes. It must also recur three times, or the speed must contradict it.

    Args:
        time: (n,) increasing seconds.
        accel: (3, n) readings in g.
        extremes: (2, 3) minimum and maximum of each axis.
        rest: (3,) reading at rest.
        speed: (n,) speed in any unit, or None.
    """
    codes = []
    for side, axis in zip(*np.nonzero(np.abs(extremes - rest) > _MIN_BUS_CODE_G), strict=True):
        value = extremes[side, axis]
        rows = np.flatnonzero(accel[axis] == value)
        if len(rows) < 3 or value == 0 or rows[0] == 0 or rows[-1] == len(time) - 1:
            continue
        firsts, lasts, _ = _find_runs(rows)
        beside = accel[:, np.concatenate([firsts - 1, lasts + 1])]
        # Another signal of the same message may hold its own code in the same rows.
        during = np.where(np.ptp(accel[:, rows], axis=1)[:, None], accel[:, rows], rest[:, None])
        if np.abs(np.hstack([beside, during]) - rest[:, None]).max(axis=0).mean() > _CALM_G or (
            np.abs(beside - rest[:, None]).max() > 2 * _CALM_G
        ):
            continue
        range_error = np.abs(abs(value) / _RANGES_G - 1).min()
        is_refuted = speed is not None and _is_speed_steady(time, speed, firsts, lasts)
        if (range_error > _GAIN_TOLERANCE and (is_refuted or len(firsts) > 2)) or (
            range_error > 0.025 and is_refuted and len(firsts) > 1
        ):
            codes.append((axis, rows))
    for axis, rows in codes:
        accel[axis, rows] = np.nan
    return sum(len(rows) for _, rows in codes)


def set_overflows_to_range(accel: np.ndarray, signs: np.ndarray) -> None:
    """Set each overflow, in place, to the smallest power of two that bounds the other readings.

    Args:
        accel: (3, n) readings in g.
        signs: (3, n) sign of each overflow, and 0 elsewhere.
    """
    ranges_g = 2.0 ** np.arange(1, 11)
    range_g = ranges_g[(ranges_g >= 0.999 * np.abs(accel).max()).argmax()]
    accel[signs != 0] = signs[signs != 0] * range_g


def compute_extremes(accel: np.ndarray) -> np.ndarray:
    """Return the (2, 3) minimum and maximum of each axis of (3, n) `accel`, ignoring NaN."""
    extremes = np.array([accel.min(axis=1), accel.max(axis=1)])
    if np.isnan(extremes).any():  # These are slower.
        return np.array([np.fmin.reduce(accel, axis=1), np.fmax.reduce(accel, axis=1)])
    return extremes


def _is_speed_steady(
    time: np.ndarray, speed: np.ndarray, firsts: np.ndarray, lasts: np.ndarray
) -> bool:
    """Return whether the speed is updated around most runs, and changes by under a tenth."""
    starts = np.searchsorted(time, time[firsts[:20]] + _SPEED_WINDOW_S[0])
    ends = np.searchsorted(time, time[lasts[:20]] + _SPEED_WINDOW_S[1])
    windows = (speed[start:end] for start, end in zip(starts, ends, strict=True))
    distinct = [np.unique(window[window >= 0]) for window in windows]
    return bool(np.mean([len(v) > 2 and v[0] > 0.9 * v[-1] for v in distinct]) >= 0.5)


def _find_uniform_rows(accel: np.ndarray, axes: list[int]) -> np.ndarray:
    """Return the rows in which every axis has the same value, of 1 or more in magnitude."""
    if len(axes) < 2:
        return np.zeros(0, np.intp)
    rows = np.flatnonzero(accel[axes[0]] == accel[axes[-1]])
    if not len(rows):
        return rows
    values = accel[axes[0], rows]
    return rows[(values == accel[axes[1], rows]) & (np.abs(values) >= 1)]


class _SentinelClassifier:
    """Tests values against the reading at rest and 1 g, estimated before the unit is known."""

    def __init__(self, accel: np.ndarray, axes: list[int], declared_one_g: float | None) -> None:
        self.accel, self.axes = accel, axes
        sample = accel[:, :: accel.shape[1] // _SAMPLE_ROWS + 1]
        is_number = np.abs(sample) < OVERFLOW
        valid = sample[:, (is_number & ~np.isin(np.abs(sample), list(_SENTINELS))).all(axis=0)]
        valid = valid if valid.shape[1] >= 5 else np.where(is_number, sample, 0)
        self.rest = np.median(valid, axis=1)
        amplitude = np.quantile(np.abs(valid - self.rest[:, None]).max(axis=0), 0.8)
        level = np.linalg.norm(self.rest)
        self.has_gravity = bool(level > 2 * amplitude and level > 0.8)
        self.one_g = float(level if self.has_gravity else max(5 * amplitude, 1))
        # Gravity overrides a declared unit, but a sensor's offset is not gravity.
        if declared_one_g and not (self.has_gravity and level > 1.5 * declared_one_g):
            self.one_g = declared_one_g

    def is_sentinel_on_every_axis(self, value: np.float32, rows: np.ndarray) -> bool:
        deviation_g = np.linalg.norm((value - self.rest)[self.axes]) / self.one_g
        if deviation_g < 0.6 or abs(value) == OVERFLOW:
            return False
        if abs(value) >= UNKNOWN_WORD:
            return True
        is_triaxial = len(self.axes) == 3
        if not is_triaxial and self._is_converter_limit(value):
            return False
        is_listed = abs(value).item() in _SENTINELS
        is_off_range = is_triaxial and not self._matches_range(_RANGES_G, value)
        if is_listed and is_off_range and deviation_g > 3:
            return True
        is_calm = np.median(self._measure_neighbors(rows)) < _CALM_G
        is_unusual = is_off_range and self.has_gravity and abs(value) < OVERFLOW
        return bool(is_calm and (is_listed or is_unusual))

    def is_sentinel_on_axis(self, axis: int, value: np.float32, rows: np.ndarray) -> bool:
        """Return whether every axis is calm around most of `rows`, and no crash explains them."""
        deviation_g = abs(value - self.rest[axis]) / self.one_g
        run_count = len(_find_runs(rows)[0])
        recurs = run_count >= (2 if deviation_g > 2 else 3) or len(rows) > _MAX_PULSE_ROWS
        if deviation_g < 0.8 or self._is_converter_limit(value):
            return False
        other_axes = [other for other in self.axes if other != axis]
        during_g = self._measure_deviations(rows, other_axes, ignored=float(value))
        is_calm = (self._measure_neighbors(rows) < 0.6) & (during_g < 0.6)
        return bool((recurs or deviation_g > _MAX_CRASH_G) and is_calm.mean() > 0.5)

    def _is_converter_limit(self, value: np.float32) -> bool:
        """Return whether `value` is an integer's full scale that equals a usual sensor range."""
        ranges_g = _RANGES_G[_RANGES_G <= _MAX_CONVERTER_RANGE_G]
        return abs(value).item() in _CONVERTER_LIMITS and self._matches_range(ranges_g, value)

    def _matches_range(self, ranges_g: np.ndarray, value: np.float32) -> bool:
        return bool((np.abs(abs(value) / self.one_g / ranges_g - 1) < _GAIN_TOLERANCE).any())

    def _measure_neighbors(self, rows: np.ndarray) -> np.ndarray:
        """Return, for each row, the deviation in g just before and just after its run."""
        firsts, lasts, run_indices = _find_runs(rows)
        neighbors = np.array([firsts - 1, lasts + 1])
        clipped = neighbors.clip(0, self.accel.shape[1] - 1)
        deviations_g = self._measure_deviations(clipped.ravel(), self.axes).reshape(2, -1)
        return (deviations_g * (neighbors == clipped)).max(axis=0)[run_indices]

    def _measure_deviations(
        self, rows: np.ndarray, axes: list[int], ignored: float = np.nan
    ) -> np.ndarray:
        values = self.accel[:, rows][axes]
        is_valid = (np.abs(values) < OVERFLOW) & (values != ignored)
        deviations = np.where(is_valid, np.abs(values - self.rest[axes, None]), 0)
        return deviations.max(axis=0, initial=0) / self.one_g


def _sign_overflows(accel: np.ndarray, rest: np.ndarray, one_g: float) -> bool:
    """Give an unsigned word its neighbours' sign. An unknown word needs a violent neighbour."""
    for values, rest_value in zip(accel, rest, strict=True):
        rows = np.flatnonzero(values >= UNSIGNED_OVERFLOW)
        if not len(rows):
            continue
        firsts, lasts, run_indices = _find_runs(rows)
        neighbors = values[np.array([firsts - 1, lasts + 1]).clip(0, len(values) - 1)]
        before_g, after_g = (
            np.where(np.abs(neighbors) < OVERFLOW, neighbors - rest_value, 0) / one_g
        )
        larger_g = np.where(np.abs(before_g) > np.abs(after_g), before_g, after_g)[run_indices]
        # The default is negative, since most crashes slow the vehicle.
        signed = np.where(larger_g > 0.3, OVERFLOW, -OVERFLOW)
        is_missing = (values[rows] == UNKNOWN_WORD) & (np.abs(larger_g) < 1.3)
        values[rows] = np.where(is_missing, np.nan, signed)
    return bool((np.abs(accel) == OVERFLOW).any())


def _find_runs(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the first and last of each run of consecutive `rows`, and each row's run index."""
    is_first = np.diff(rows, prepend=-2) > 1
    return rows[is_first], rows[np.append(is_first[1:], True)], np.cumsum(is_first) - 1
