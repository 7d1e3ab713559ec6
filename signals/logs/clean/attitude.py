"""Attitude tracking: gravity through a trip in which the sensor, or the vehicle, turns over.

Braking tilts the reading too, but it also lengthens it. A rotation is a tilt that does not.
During an impact gravity is unobservable, so its estimate is held and never absorbs the pulse.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from signals.logs.clean.gravity import compute_medians, compute_norms
from signals.logs.clean.resampling import Resampled
from signals.logs.parse.loading import Readings
from signals.trip import RATE_HZ

_COS_ROTATION = np.cos(np.radians(30))
"""Beyond any gradient or camber."""
_COS_STEADY = np.cos(np.radians(15))
_MEDIAN_LENGTH = 9
"""A running median of this many samples follows a rotation."""
_IMPACT_MEAN_G = 1.3
_IMPACT_PEAK_G = 1.7
"""Resultants above which a 10 Hz sample, or a native one, is part of an impact."""
_IMPACT_RISE_SAMPLES = 2
_FREE_FALL_G = 0.35
_LANDING_SAMPLES = 6
_MEAN_WEIGHTS = np.full(RATE_HZ, 1 / RATE_HZ, np.float32)


@dataclass(frozen=True, eq=False)
class Attitude:
    """Gravity in the sensor's axes, in g, for a trip with several poses."""

    starts: np.ndarray
    """(poses,) sample at which each begins. A rotation and its impact end the pose before."""
    pose_gravities: np.ndarray
    """(poses, 3)."""
    gravity: np.ndarray
    """(3, n) at each 10 Hz sample."""
    is_held: np.ndarray
    """(n,) mask of the samples in an impact, through which `gravity` is constant."""


def track_gravity(native: Readings, samples: Resampled, gravity: np.ndarray) -> Attitude | None:
    """Return the attitude, or None if the sensor kept one orientation.

    Args:
        native: The readings at the native rate, in g, less the reading at rest.
        samples: The same at 10 Hz.
        gravity: (3,) gravity in the reading at rest.
    """
    sample_count = samples.accel.shape[1]
    blocks = samples.accel[:, : sample_count // RATE_HZ * RATE_HZ].reshape(3, -1, RATE_HZ)
    means = blocks @ _MEAN_WEIGHTS + gravity[:, None]
    rest_level = np.sqrt(gravity @ gravity)
    up, norms = gravity / rest_level, compute_norms(means)
    if not (up @ means < _COS_ROTATION * norms).any():
        return None
    # With several poses, `gravity` lies between them and is shorter than 1 g.
    one_g = min(compute_medians(norms), max(rest_level, 1))
    if one_g < 0.5 or len(spans := _find_pose_spans(means / one_g, up)) < 2:
        return None

    pose_gravities = np.array([compute_medians(means[:, a:b]) for a, b in spans], np.float32)
    pose_gravities[compute_norms((pose_gravities - gravity).T) < 0.1] = gravity
    total = samples.accel + gravity[:, None]
    resultants_g = compute_norms(total) / one_g
    is_impact = resultants_g > _IMPACT_MEAN_G
    peak_rows = compute_norms(native.accel + gravity[:, None]) > _IMPACT_PEAK_G * one_g
    is_impact[samples.find_bins(native.time[peak_rows])] = True
    # A sensor that was in free fall has already rotated when it lands.
    is_falling = (resultants_g[1:] < _FREE_FALL_G) & (resultants_g[:-1] < 2 * _FREE_FALL_G)
    is_impact[1:] &= np.convolve(is_falling, np.ones(_LANDING_SAMPLES))[: len(is_falling)] == 0

    starts, is_rotating = [0], np.zeros(sample_count, bool)
    for (_, departure_s), (arrival_s, _) in pairwise(spans):
        arrival = RATE_HZ * arrival_s
        is_rotating[RATE_HZ * departure_s - RATE_HZ // 2 : arrival + RATE_HZ] = True
        impact_offsets = np.flatnonzero(is_impact[arrival : arrival + RATE_HZ])
        starts.append(min(arrival + impact_offsets.max(initial=-1) + 1, sample_count - 1))
    tracked = np.repeat(pose_gravities.T, np.diff(starts, append=sample_count), axis=1)
    tracked[:, is_rotating] = one_g * _compute_directions(total, np.flatnonzero(is_rotating))

    is_held = is_impact.copy()
    for lead in range(1, _IMPACT_RISE_SAMPLES + 1):
        is_held[:-lead] |= is_impact[lead:]
    is_held &= is_rotating
    last_observed = np.maximum.accumulate(np.where(is_held, 0, np.arange(sample_count)))
    return Attitude(np.array(starts), pose_gravities, tracked[:, last_observed], is_held)


def _is_rotated(along: np.ndarray, norm: np.ndarray) -> np.ndarray:
    """Return whether mean readings show a rotation and not a horizontal acceleration.

    Args:
        along: (n,) component along the earlier up, in g. Horizontal acceleration leaves it at 1.
        norm: (n,) resultant in g, which must stay nearer to 1 than that acceleration would need.
    """
    is_tilted = along < _COS_ROTATION * norm
    return is_tilted & (norm > 0.8) & (norm < 1.25) & (along * (3 * norm - 2) < norm)


def _find_pose_spans(means: np.ndarray, up: np.ndarray) -> list[tuple[int, int]]:
    """Return each pose's first second and the second after its last, from (3, seconds) means."""
    norms = compute_norms(means)
    directions = means / np.maximum(norms, 1e-6)
    alignments = np.einsum("ij,ij->j", directions[:, :-1], directions[:, 1:])
    is_steady = np.append(alignments > _COS_STEADY, True)
    spans, first, position, window_s = [], 0, 0, len(norms)
    while position < len(norms):
        window = slice(position, position + window_s + 1)
        along = up @ means[:, window]
        is_rotated = _is_rotated(along, norms[window])
        is_far, is_resting = is_rotated & (along < 0.5), is_rotated & is_steady[window]
        # A tilt that braking could imitate must last through two steady seconds.
        is_new_pose = is_resting & (is_far | np.append(is_resting[1:], False))
        if position == 0:  # A clip may begin just before its impact.
            is_new_pose[0] |= is_far[0] or is_resting[0]
        if not is_new_pose.any():
            position, window_s = position + window_s, 2 * window_s
            continue
        arrival = position + int(is_new_pose.argmax())
        upright = np.flatnonzero(up @ means[:, first:arrival] > 0.88)
        if len(upright):
            spans.append((first, first + int(upright[-1]) + 1))
        settled = arrival + (arrival + 1 < len(norms) and bool(is_steady[arrival]))
        first, position, window_s, up = arrival, arrival + 1, 256, directions[:, settled]
    return [*spans, (first, len(norms))]


def _compute_directions(total: np.ndarray, rows: np.ndarray) -> np.ndarray:
    padded = np.pad(total, ((0, 0), (_MEDIAN_LENGTH // 2,) * 2), mode="reflect")
    smoothed = compute_medians(sliding_window_view(padded, _MEDIAN_LENGTH, axis=1)[:, rows])
    return smoothed / np.maximum(compute_norms(smoothed), 0.5)
