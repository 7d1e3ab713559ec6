"""Integer overflow in acceleration: negative values read as unsigned, and flips at full scale."""

import numpy as np

from signals.logs.parse.numbers import OVERFLOW
from signals.trip import GRAVITY

_SPANS = np.sort(np.outer(2.0 ** np.arange(1, 25), [1, GRAVITY, 9.81, 1e3, 1e-2, 1e-3]).ravel())
"""A sensor's whole span, in counts or in any usual unit."""
_MIN_WRAPPED_SAMPLES = 6
_FULL_SCALES_G = np.array([1.5, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 100, 200, 400])
_MAX_SATURATION_S = 0.5
_MIN_RAMP_RATE_HZ = 30


def unwrap_unsigned(accel: np.ndarray, extremes: np.ndarray) -> int:
    """Restore, in place, two's-complement negatives that were written as unsigned numbers.

    They show as an axis that is never negative, and jumps between about zero and just under the
    sensor's span. Returns the number of values restored.

    Args:
        accel: (3, n) readings in any unit.
        extremes: (2, 3) minimum and maximum of each axis, ignoring NaN.
    """
    is_unsigned = extremes[0] >= 0
    if not is_unsigned[:2].any() or not 0 < (top := extremes[1, is_unsigned].max()) < OVERFLOW:
        return 0
    for values in accel[is_unsigned & (extremes[1] > 0.9 * top)]:
        is_high = values > 0.9 * top
        crossing_count = np.count_nonzero(np.abs(np.diff(values)) > 0.9 * top)
        transition_count = np.count_nonzero(np.diff(is_high))
        # An impact reaches its peak through intermediate values, and a sentinel is one value.
        if (
            np.count_nonzero(is_high) >= _MIN_WRAPPED_SAMPLES
            and crossing_count >= max(1, transition_count / 2)
            and len(np.unique(values[is_high])) >= (2 if crossing_count >= 8 else 5)
        ):
            span = _SPANS[min(np.searchsorted(_SPANS, 0.9999 * top), len(_SPANS) - 1)]
            span = span if span < 1.03 * top else top
            is_negative = (accel >= span / 2) & is_unsigned[:, None]
            accel[is_negative] -= np.float32(span)
            return int(np.count_nonzero(is_negative))
    return 0


def unwrap_full_scale(
    accel: np.ndarray, extremes: np.ndarray, rest: np.ndarray, rate_hz: float
) -> int:
    """Restore, in place, readings that passed one limit of the sensor and show the opposite sign.

    A stretch is restored only if the signal enters and leaves it by a jump across most of the
    span, which a vibration of the same amplitude does not do from a steady approach. Returns the
    number of values restored.

    Args:
        accel: (3, n) readings in g.
        extremes: (2, 3) minimum and maximum of each axis.
        rest: (3,) reading at rest.
        rate_hz: The sample rate.
    """
    restored_count = 0
    for values, low, high, rest_g in zip(accel, *extremes.tolist(), rest, strict=True):
        peak_g = max(high, -low)
        if not 0.85 * _FULL_SCALES_G[0] < peak_g <= _FULL_SCALES_G[-1] or min(high, -low) < 0.5:
            continue
        full_scale_g = _FULL_SCALES_G[np.searchsorted(_FULL_SCALES_G, peak_g / 1.03)]
        reaches_limit = peak_g > 0.995 * full_scale_g
        if rate_hz < _MIN_RAMP_RATE_HZ and not reaches_limit:
            continue
        full_scale_g = max(full_scale_g, peak_g)
        steps = np.diff(values)
        jumps = np.flatnonzero(np.abs(steps) > 1.15 * full_scale_g) + 1
        starts, ends = jumps[:-1], jumps[1:]
        is_pair = (steps[starts - 1] * steps[ends - 1] < 0) & (starts > 1) & (ends < len(steps))
        is_pair &= ends - starts <= _MAX_SATURATION_S * rate_hz
        resume = 0
        for start, end in zip(starts[is_pair], ends[is_pair], strict=True):
            sign = np.sign(values[start])
            signed = sign * values[start - 2 : end + 2] / full_scale_g
            approach = signed[[1, -2]] - min(sign * rest_g, 0) / full_scale_g
            if start > resume and (approach < -0.15).all() and _is_flipped(signed, rate_hz):
                values[start:end] -= np.float32(2 * sign * full_scale_g)
                restored_count += end - start
                resume = end
    return int(restored_count)


def _is_flipped(signed: np.ndarray, rate_hz: float) -> bool:
    """Test a stretch and two samples on each side, scaled so that it starts near +1."""
    stretch, adjacent, outer = signed[2:-2], signed[[1, -2]], signed[[0, -1]]
    if (outer > 0.1).any() or (outer < adjacent - 0.05).any():
        return False
    if stretch.min() > 0.995:
        return bool(len(stretch) > 1 or (adjacent < -0.5).all())
    # The register overflowed, so the unwrapped signal must continue the approach smoothly.
    slopes = np.diff(np.concatenate([signed[:2], stretch - 2, signed[-2:]]))
    is_smooth = np.abs(np.diff(slopes)).max() < 0.5 and np.abs(slopes).max() < 0.85
    saturates = (adjacent < -0.995).any()  # A sensor that stops at its limit does not overflow.
    is_approached = (adjacent < -0.3).all() and not saturates
    return bool(rate_hz >= _MIN_RAMP_RATE_HZ and is_smooth and is_approached)
