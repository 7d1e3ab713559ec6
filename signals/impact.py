"""Peak g, delta-V and direction of force. Every stage takes these quantities from here."""

import numpy as np

from signals.context import Channel
from signals.trip import GRAVITY, RATE_HZ, Flag, Trip
from signals.windows import CENTRE, LENGTH, collect_window_flags, get_recorded_rows

GRIP_G = 1.2
"""More than tyres can transmit, so that only a collision explains it."""
SIDES = ("front", "front right", "right", "rear right", "rear", "rear left", "left", "front left")

KMH_PER_G_SECOND = GRAVITY * 3.6

MIN_PULSE_S = 0.3
MAX_DELTA_V_KMH = 120.0
"""Twice the speed of a barrier test. More is reported as this, and as a lower bound."""

_MIN_STUCK_LENGTH = 20
_MIN_STUCK_G = 0.5
_SAMPLES = np.arange(LENGTH)


def compute_peak_g(trip: Trip, peaks: np.ndarray) -> np.ndarray:
    """The largest acceleration in each peak's window, at the log's own rate."""
    rows = get_recorded_rows(trip, peaks)
    if trip.native_peak is None:
        return compute_window_peak_g(trip.accel[rows])
    return trip.native_peak[rows].max(axis=1)


def compute_window_peak_g(X: np.ndarray) -> np.ndarray:
    """Peak g where 10 Hz is the log's own rate, or all that is left of it."""
    return np.linalg.norm(X, axis=2).max(axis=1)


def is_peak_lower_bound(trip: Trip, peaks: np.ndarray) -> np.ndarray:
    """A log of about 10 Hz or less blunts a pulse, and a clipped one cuts it off."""
    return (trip.native_rate_hz < 1.1 * RATE_HZ) | (
        collect_window_flags(trip, peaks) & Flag.CLIPPED > 0
    )


def find_stuck_samples(X: np.ndarray) -> np.ndarray:
    """Return an (n, 51, 3) mask of the repeats of a large reading that holds to the window's end.

    No impact holds one value for `_MIN_STUCK_LENGTH` samples, not even at a sensor's limit.
    """
    repeats = np.zeros(X.shape, bool)
    size_g = np.abs(X[:, -1:])
    # The rotation into the vehicle's frame mixes some of the other axes into a stuck one.
    tolerance_g = (size_g - GRIP_G).clip(0) / 5
    repeats[:, 1:] = (np.abs(X[:, :-1] - X[:, -1:]) <= tolerance_g) & (size_g > _MIN_STUCK_G)
    held = np.logical_and.accumulate(repeats[:, ::-1], axis=1)[:, ::-1]
    return held & held[:, -_MIN_STUCK_LENGTH, None]


def compute_velocity_change(X: np.ndarray, axis_count: int = 2) -> np.ndarray:
    """Compute the change of velocity in each window's pulse.

    The pulse is the 0.3 s with the largest change, and as much on either side as stays beyond
    the tyres' grip. It holds the window's peak, unless a harder collision lies elsewhere in the
    window. Braking before and after it is not counted, nor is padding or a stuck reading.

    Args:
        X: Windows of shape (n, 51, 3), or model inputs of shape (n, 51, 15).
        axis_count: 2, the default, for the horizontal plane, or 3.

    Returns:
        float array of shape (n, axis_count), in km/h. Its norm is at most `MAX_DELTA_V_KMH`.
    """
    accel = X[..., :axis_count].astype(np.float64)
    if X.shape[2] > Channel.PADDED:
        accel *= 1 - X[..., Channel.PADDED, None]
    accel[find_stuck_samples(accel)] = 0
    sums = accel.copy()
    sums[:, 1:] += accel[:, :-1]
    sums[:, :-1] += accel[:, 1:]
    sizes = np.sqrt(np.einsum("nta,nta->nt", sums, sums))
    eligible = (np.abs(_SAMPLES - CENTRE) <= 1) | (sizes > MIN_PULSE_S * RATE_HZ * GRIP_G)
    rows, middle = np.arange(len(X)), np.where(eligible, sizes, -1).argmax(axis=1)

    along = np.einsum("nta,na->nt", accel, sums[rows, middle])
    beyond_grip = along > GRIP_G * sizes[rows, middle, None]
    inside = beyond_grip | (np.abs(_SAMPLES - middle[:, None]) <= 1)
    run_index = np.cumsum(~inside, axis=1)
    pulse = inside & (run_index == run_index[rows, middle, None])
    change = np.einsum("nta,nt->na", accel, pulse) * (KMH_PER_G_SECOND / RATE_HZ)
    excess = np.linalg.norm(change, axis=1, keepdims=True) / MAX_DELTA_V_KMH
    return change / np.maximum(excess, 1)


def compute_bearing(change: np.ndarray) -> np.ndarray:
    """Where the force came from, in degrees clockwise from straight ahead."""
    return np.degrees(np.arctan2(change[..., 1], -change[..., 0])) % 360


def describe_side(degrees: float, left_known: bool = True) -> str:
    """A bearing in words. If left cannot be told from right, the words do not either."""
    words = SIDES[round(degrees / 45) % len(SIDES)]
    if left_known:
        return words
    return "side" if words in ("left", "right") else words.split()[0]
