"""Quality flags, found at the native rate. Only readings that no sensor measured are replaced."""

import math
from collections import Counter

import numpy as np

from signals.logs.clean.gravity import Rest, compute_norms
from signals.logs.clean.sentinels import compute_extremes
from signals.trip import GRAVITY, Flag

MAX_G = 900
"""A larger reading, such as 999, is a sentinel."""

_FROZEN_S = 2.0
_STARTUP_S = 2.0
_SPIKE_G = 2.0
_USUAL_RANGES_G = (2, 4, 8, 16, 32)
_INITIAL_ROWS = 3
_MAX_SAMPLE_DELTA_V_G_S = 55 / GRAVITY
"""No crash changes a vehicle's speed by 55 m/s within one sample."""


def reset_uninitialized(accel: np.ndarray, rest: np.ndarray, rate_hz: float) -> int:
    """Set to `rest`, in place, a start-up transient that begins with an impossible reading.

    Simulators and unconfigured sensors write such values. Returns the number of rows replaced.

    Args:
        accel: (3, n) readings in g.
        rest: (3,) reading at rest.
        rate_hz: The sample rate.
    """
    limit_g = min(MAX_G, _MAX_SAMPLE_DELTA_V_G_S * rate_hz)
    if np.abs(accel[:, :_INITIAL_ROWS]).max() <= limit_g:
        return 0
    deviations_g = compute_norms(accel[:, : round(_STARTUP_S * rate_hz)] - rest[:, None])
    first = int(deviations_g[:_INITIAL_ROWS].argmax())
    count = first + int((deviations_g[first:] < 1).argmax())
    accel[:, :count] = rest[:, None]
    return count


def compute_flags(
    accel: np.ndarray, extremes: np.ndarray, rest: Rest, rate_hz: float, counts: Counter[str]
) -> np.ndarray:
    """Return the (n,) uint8 `Flag`s. Rows of a sensor that reads nothing are set to rest in place.

    Args:
        accel: (3, n) readings in g, which still hold `rest`.
        extremes: (2, 3) minimum and maximum of each axis.
        rest: The reading at rest.
        rate_hz: The sample rate.
        counts: Counts by `Repairs` field, which this adds to.
    """
    flags = np.zeros(accel.shape[1], np.uint8)

    def set_flag(rows: np.ndarray, flag: Flag, field: str) -> None:
        if len(rows):
            flags[rows] |= np.uint8(flag)
            counts[field] += len(rows)

    frozen = _find_frozen_rows(accel, max(5, round(_FROZEN_S * rate_hz)))
    if rest.gravity is not None:
        ramp = np.arange(_count_ramp_rows(accel, rate_hz))
        dead = np.flatnonzero(accel[np.abs(rest.reading).argmax()] == 0)
        dead = dead[~accel[:, dead].any(axis=0)] if len(dead) else dead
        if len(ramp) or len(dead):
            accel[:, ramp] = accel[:, dead] = rest.reading[:, None]
            extremes = compute_extremes(accel)
            frozen = np.setdiff1d(np.union1d(frozen, dead), ramp)
        set_flag(ramp, Flag.STARTUP, "startup_samples")
    set_flag(frozen, Flag.FROZEN, "frozen_samples")
    settling = np.arange(_count_settling_rows(accel, rest.reading, rate_hz))
    set_flag(settling, Flag.STARTUP, "startup_samples")

    deviations_g = np.abs(extremes - rest.reading)
    set_flag(_find_clipped_rows(accel, extremes, deviations_g), Flag.CLIPPED, "clipped_samples")
    if (is_large := deviations_g > _SPIKE_G).any():
        set_flag(_find_spikes(accel, rest.reading, is_large), Flag.SPIKE, "suspect_spikes")
    return flags


def _find_frozen_rows(accel: np.ndarray, min_length: int) -> np.ndarray:
    """Return the rows that repeat one reading, on every axis, for `min_length` rows or more."""
    # Any such run covers one of these blocks, and few blocks have equal ends.
    size = min_length // 2
    count = accel.shape[1] // size
    blocks = accel[:, : count * size].reshape(3, count, size)
    has_equal_ends = (blocks[..., 0] == blocks[..., -1]).all(axis=0)
    if not has_equal_ends.any() or np.ptp(blocks[:, has_equal_ends], axis=2).any(axis=0).all():
        return np.zeros(0, np.intp)
    changes = np.flatnonzero((accel[:, 1:] != accel[:, :-1]).any(axis=0)) + 1
    lengths = np.diff(changes, prepend=0, append=accel.shape[1])
    return np.flatnonzero(np.repeat(lengths >= min_length, lengths))


def _count_ramp_rows(accel: np.ndarray, rate_hz: float) -> int:
    """Return how many initial rows pass while the reading rises from zero to gravity."""
    if accel[:, 0] @ accel[:, 0] > 0.5**2:
        return 0
    zero_count = int(accel.any(axis=0).argmax())
    norms = compute_norms(accel[:, zero_count : zero_count + round(_STARTUP_S * rate_hz) + 1])
    return zero_count + int((norms > 0.95).argmax())


def _count_settling_rows(accel: np.ndarray, rest: np.ndarray, rate_hz: float) -> int:
    """Return how many rows a large first reading takes to decay."""
    if math.dist(accel[:, 0].tolist(), rest.tolist()) <= 0.9:
        return 0
    deviations_g = compute_norms(accel[:, : round(_STARTUP_S * rate_hz)] - rest[:, None])
    return int((deviations_g < 0.25).argmax())


def _find_clipped_rows(
    accel: np.ndarray, extremes: np.ndarray, deviations_g: np.ndarray
) -> np.ndarray:
    """Return the rows at an axis's extreme, if it is reached repeatedly or is a usual range."""
    clipped = np.zeros(0, np.intp)
    for side, axis in zip(*np.nonzero(deviations_g > 0.4), strict=True):
        is_at_limit = accel[axis] == extremes[side, axis]
        min_count = 2 if deviations_g[side, axis] > 0.9 else 5
        limit_g = abs(extremes[side, axis].item())
        is_usual = any(abs(limit_g / range_g - 1) < 0.002 for range_g in _USUAL_RANGES_G)
        if is_usual or np.count_nonzero(is_at_limit) >= min_count:
            clipped = np.union1d(clipped, np.flatnonzero(is_at_limit))
    return clipped


def _find_spikes(accel: np.ndarray, rest: np.ndarray, is_large: np.ndarray) -> np.ndarray:
    """Return large samples between calm ones. At 10 Hz a real crash can look the same."""
    mask = np.zeros(accel.shape[1], bool)
    for side, axis in zip(*np.nonzero(is_large), strict=True):
        values = accel[axis]
        mask |= values > rest[axis] + _SPIKE_G if side else values < rest[axis] - _SPIKE_G
    rows = np.flatnonzero(mask)
    around = np.abs(rows + np.array([[-1], [0], [1]]))
    around = np.where(around < len(mask), around, np.maximum(rows - 1, 0))
    before_g, peak_g, after_g = np.linalg.norm(accel[:, around] - rest[:, None, None], axis=0)
    return rows[np.maximum(before_g, after_g) < peak_g / 8]
