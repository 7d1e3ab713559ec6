"""Resampling to 10 Hz from any rate, regular or not. Gaps hold no samples, however long."""

from dataclasses import dataclass

import numpy as np

from signals.logs.clean.clock_faults import MAX_STEP_S, TIME_TOLERANCE_S
from signals.trip import RATE_HZ, SLOW_HZ, Flag

_BIN_S = 1 / RATE_HZ
_MIN_BURST_ROWS = 6


@dataclass(frozen=True)
class Resampled:
    """Samples at 10 Hz. The fields are those of `Trip`, but `accel` is (3, n)."""

    time: np.ndarray
    accel: np.ndarray
    flags: np.ndarray
    run_starts: np.ndarray
    native_rate_hz: float
    native_peak: np.ndarray | None = None
    bin_center_s: float = 0
    """How long after its time a sample is centred: half a bin if it is a mean, and otherwise 0."""

    def find_bins(self, native_time: np.ndarray) -> np.ndarray:
        """Return the index of the sample that covers each of the (m,) seconds `native_time`."""
        lead_s = (_BIN_S / 2 - self.bin_center_s) * (self.native_peak is not None)
        shifted = native_time + (lead_s + TIME_TOLERANCE_S / 10)
        return np.maximum(np.searchsorted(self.time, shifted) - 1, 0)


def resample(
    time: np.ndarray, steps: np.ndarray, accel: np.ndarray, flags: np.ndarray, rate_hz: float
) -> Resampled:
    """Average a faster log into 0.1 s bins, interpolate a slower one, and keep one at 10 Hz.

    Args:
        time: (n,) increasing seconds.
        steps: (n - 1,) differences of `time`.
        accel: (3, n) float32 in g, without gravity.
        flags: (n,) uint8 `Flag`s.
        rate_hz: The native rate.
    """
    if (bin_size := round(rate_hz / RATE_HZ)) > 1 and _is_uniform(time, steps, bin_size):
        return _average_whole_bins(time, accel, flags, bin_size, rate_hz)
    is_fast = rate_hz > RATE_HZ
    if rate_hz < 1.02 * RATE_HZ:
        irregular = np.flatnonzero((steps < _BIN_S / 2) | (steps > 1.5 * _BIN_S))
        regular_count = len(steps) - len(irregular)
        regular_s = time[-1] - time[0] - steps[irregular].sum()
        regular_rate_hz = regular_count / regular_s if regular_count else RATE_HZ
        if _has_burst(time, irregular[steps[irregular] < _BIN_S]):
            is_fast = True
        elif len(irregular) <= len(steps) / 4 and abs(regular_rate_hz / RATE_HZ - 1) < 0.02:
            holes = irregular[steps[irregular] > _BIN_S]
            return _fill_short_holes(time, accel, flags, holes, regular_rate_hz)

    firsts = np.append(0, np.flatnonzero(steps > MAX_STEP_S + TIME_TOLERANCE_S) + 1)
    lasts = np.append(firsts[1:], len(time)) - 1
    # A slow log's last sample may be the crash, so the grid reaches it or passes it.
    lengths = (time[lasts] - time[firsts]) * RATE_HZ
    sizes = (np.floor(lengths + 1e-4) if is_fast else np.ceil(lengths - 1e-4)).astype(np.intp) + 1
    run_starts = np.cumsum(sizes) - sizes
    elapsed_s = (np.arange(sizes.sum()) - np.repeat(run_starts, sizes)) / RATE_HZ
    grid = np.repeat(time[firsts], sizes) + elapsed_s

    if is_fast:
        open_rows = np.maximum(np.searchsorted(time, grid + 1e-9, side="right") - 1, 0)
        edges = open_rows + (time[open_rows] < grid - 1e-5)
        values = _integrate_bins(time, steps, accel, grid, open_rows, lasts, rate_hz)
    else:
        edges = np.searchsorted(time, grid - _BIN_S / 2 - 1e-5)
        clamped = np.minimum(grid, np.repeat(time[lasts], sizes))
        values = np.array([np.interp(clamped, time, axis) for axis in accel], np.float32)
    is_empty = np.diff(edges, append=len(time)) == 0
    edges = np.minimum(edges, len(time) - 1)
    squared_peaks = np.maximum.reduceat(np.einsum("ij,ij->j", accel, accel), edges)
    squared_peaks[is_empty] = np.einsum("ij,ij->j", values[:, is_empty], values[:, is_empty])
    flags = np.where(is_empty, np.uint8(Flag.INTERPOLATED), np.bitwise_or.reduceat(flags, edges))
    if rate_hz < SLOW_HZ:
        flags |= np.uint8(Flag.SLOW)
    peaks = np.sqrt(squared_peaks)
    return Resampled(grid, values, flags, run_starts, rate_hz, peaks, is_fast * _BIN_S / 2)


def _is_uniform(time: np.ndarray, steps: np.ndarray, bin_size: int) -> bool:
    step_s = _BIN_S / bin_size
    drift_s = abs(time[-1] - time[0] - step_s * len(steps))
    return drift_s < 1e-5 and (
        step_s - 1e-6 < steps.min(initial=1) <= steps.max(initial=0) < step_s + 1e-6
    )


def _has_burst(time: np.ndarray, short_steps: np.ndarray) -> bool:
    """Return whether a 10 Hz log speeds up. Rows that are only stamped late follow a delay."""
    if len(short_steps) < _MIN_BURST_ROWS:
        return False
    firsts = np.flatnonzero(np.diff(short_steps, prepend=-2) > 1)
    starts, lengths = short_steps[firsts], np.diff(firsts, append=len(short_steps))
    delays_s = time[starts] - time[np.maximum(starts - 1, 0)]
    is_late = np.abs(delays_s / (lengths * _BIN_S) - 1) < 0.5
    return bool(((lengths >= _MIN_BURST_ROWS) & ~is_late).any())


def _average_whole_bins(
    time: np.ndarray, accel: np.ndarray, flags: np.ndarray, bin_size: int, rate_hz: float
) -> Resampled:
    """Resample a log whose bins all have `bin_size` rows, which needs no search."""
    whole_count, remainder = divmod(len(time), bin_size)
    bin_count = whole_count + bool(remainder)
    values = np.empty((3, bin_count), np.float32)
    weights = np.full(bin_size, 1 / bin_size, np.float32)
    for means, axis in zip(values, accel, strict=True):
        means[:whole_count] = axis[: whole_count * bin_size].reshape(-1, bin_size) @ weights
        means[whole_count:] = axis[whole_count * bin_size :] @ weights[:remainder]
    peaks = np.sqrt(_reduce_bins(np.maximum, np.einsum("ij,ij->j", accel, accel), bin_size))
    flags = _reduce_bins(np.bitwise_or, flags, bin_size) if flags.any() else flags[:bin_count]
    grid = time[0] + np.arange(bin_count) / RATE_HZ
    return Resampled(grid, values, flags, np.zeros(1, np.intp), rate_hz, peaks, _BIN_S / 2)


def _reduce_bins(operation: np.ufunc, values: np.ndarray, bin_size: int) -> np.ndarray:
    """Equal to `operation.reduceat`, which takes four times as long over short bins."""
    reduced = values[::bin_size].copy()
    for offset in range(1, bin_size):
        strided = values[offset::bin_size]
        operation(reduced[: len(strided)], strided, out=reduced[: len(strided)])
    return reduced


def _fill_short_holes(
    time: np.ndarray, accel: np.ndarray, flags: np.ndarray, holes: np.ndarray, rate_hz: float
) -> Resampled:
    """Keep a 10 Hz log's own samples, since moving them onto a grid would halve a short pulse."""
    if not len(holes):
        return Resampled(time, accel, flags, np.zeros(1, np.intp), rate_hz)
    steps = time[holes + 1] - time[holes]
    is_gap = steps > MAX_STEP_S + TIME_TOLERANCE_S
    missing_counts = np.where(is_gap, 0, np.round(steps * RATE_HZ) - 1).astype(np.intp)
    totals = np.cumsum(missing_counts)
    if totals[-1]:
        left = np.repeat(holes, missing_counts)
        positions = np.arange(len(left)) - np.repeat(totals - missing_counts, missing_counts) + 1
        weights = positions / np.repeat(missing_counts + 1, missing_counts)
        time, accel = (
            np.insert(a, left + 1, a[..., left] + weights * (a[..., left + 1] - a[..., left]), -1)
            for a in (time, accel)
        )
        flags = np.insert(flags, left + 1, Flag.INTERPOLATED)
    return Resampled(time, accel, flags, np.append(0, (holes + 1 + totals)[is_gap]), rate_hz)


def _integrate_bins(
    time: np.ndarray,
    steps: np.ndarray,
    accel: np.ndarray,
    grid: np.ndarray,
    open_rows: np.ndarray,
    lasts: np.ndarray,
    rate_hz: float,
) -> np.ndarray:
    """Return each bin's mean under a zero-order hold, which keeps delta-V.

    `open_rows` are the rows that hold as each bin begins, and `lasts` those that end a run.
    """
    holds_s = np.append(steps, 0)
    holds_s[lasts] = min(1 / rate_hz, _BIN_S)
    # Missing rows take the smaller of their two neighbours, so that an impact is not prolonged.
    holes = np.flatnonzero(holds_s[1:-1] > _BIN_S / 2) + 1
    usual_s = np.minimum(holds_s[holes - 1], _BIN_S)
    is_long = holds_s[holes] > np.minimum(3 * usual_s, 2.2 * _BIN_S)
    holes, usual_s = holes[is_long], usual_s[is_long]
    before, after = accel[:, holes], accel[:, holes + 1]
    smaller = np.where((before**2).sum(axis=0) < (after**2).sum(axis=0), before, after)
    corrections = (smaller - before) * (holds_s[holes] - usual_s)

    open_holds_s = holds_s[open_rows]
    elapsed = (np.clip(grid - time[open_rows], 0, open_holds_s) / open_holds_s).astype(np.float32)
    within_one_row = np.flatnonzero(open_rows[1:] == open_rows[:-1])
    holds_s = holds_s.astype(np.float32)
    means = np.empty((3, len(grid)), np.float32)
    for axis in range(3):
        areas = accel[axis] * holds_s
        areas[holes] += corrections[axis]
        sums = np.add.reduceat(areas, open_rows)
        sums[within_one_row] = 0
        means[axis] = (sums + np.diff(areas[open_rows] * elapsed, append=np.float32(0))) * RATE_HZ
    return means
