"""Label assignment: which peak each event takes, and which are left as normal driving."""

import numpy as np
from numpy.typing import ArrayLike

from signals.trip import RATE_HZ
from signals.windows import CENTRE

UNMATCHED = -1

RANGE_TOLERANCE_S = 1.0
INSTANT_TOLERANCE_S = 2.5
_HALF_WINDOW_S = CENTRE / RATE_HZ
_ROUNDING_S = 1e-3


def match_events(
    times: np.ndarray, volatility: np.ndarray, starts: ArrayLike, ends: ArrayLike
) -> np.ndarray:
    """Return, for each event, the index of the highest peak in its range, or `UNMATCHED`.

    The range is widened by 1 s, or by 2.5 s for an event with a single time (start = end).

    Args:
        times, volatility: float arrays of shape (peaks,). Times are on the events' clock.
        starts, ends: float arrays of shape (events,), in seconds.
    """
    starts, ends = np.asarray(starts, float), np.asarray(ends, float)
    peak_indices = np.full(len(starts), UNMATCHED)
    for event_index, (start, end) in enumerate(zip(starts, ends, strict=True)):
        tolerance_s = INSTANT_TOLERANCE_S if start == end else RANGE_TOLERANCE_S
        candidates = np.flatnonzero(_is_within(times, start - tolerance_s, end + tolerance_s))
        if len(candidates):
            peak_indices[event_index] = candidates[volatility[candidates].argmax()]
    return peak_indices


def find_touching_peaks(times: np.ndarray, starts: ArrayLike, ends: ArrayLike) -> np.ndarray:
    """Return a mask of the peaks whose windows touch an event, and so are not normal driving.

    It includes every peak that `match_events`, which has the same arguments, can choose.
    """
    touching_mask = np.zeros(len(times), bool)
    for start, end in zip(np.asarray(starts, float), np.asarray(ends, float), strict=True):
        touching_mask |= _is_within(times, start - _HALF_WINDOW_S, end + _HALF_WINDOW_S)
    return touching_mask


def _is_within(times: np.ndarray, first: float, last: float) -> np.ndarray:
    return (times >= first - _ROUNDING_S) & (times <= last + _ROUNDING_S)
