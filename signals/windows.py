"""The one cutter: training and scanning both take their windows from here."""

from itertools import pairwise

import numpy as np

from signals.trip import Flag, Trip

CENTRE = 25
LENGTH = 2 * CENTRE + 1
SHAPE = (LENGTH, 3)

_OFFSETS = np.arange(-CENTRE, CENTRE + 1)
HEADING_TAPER = np.exp(-(((_OFFSETS + 3) / 14) ** 2)).astype(np.float32)
"""The weight of each sample in a window's main force."""


def compute_volatility(trip: Trip) -> np.ndarray:
    """v[t] = |a[t] - a[t-1]|² + |a[t+1] - a[t]|², where a step across a gap counts as none.

    A sample with a gap on both sides is measured from rest, since it may be all of a crash.
    """
    steps = np.zeros(len(trip.accel) + 1, np.float32)
    steps[1:-1] = _compute_squared_norm(np.diff(trip.accel, axis=0))
    steps[trip.run_starts] = 0
    volatility = steps[:-1] + steps[1:]
    if len(trip.run_starts) > 1 or len(trip.accel) == 1:
        lone = trip.run_starts[np.diff(trip.run_starts, append=len(trip.accel)) == 1]
        volatility[lone] = 2 * _compute_squared_norm(trip.accel[lone])
    return volatility


def find_peaks(trip: Trip) -> tuple[np.ndarray, np.ndarray]:
    """The samples whose volatility is the largest within ±25 in their run, and that volatility.

    Of equal values the larger acceleration wins, then the earlier sample.
    """
    v = compute_volatility(trip)
    # Non-negative floats sort as their bits do, so one integer holds both criteria.
    rank = v.view(np.uint32).astype(np.uint64) << np.uint64(32)
    rank |= _compute_squared_norm(trip.accel).view(np.uint32)

    # Set the runs CENTRE zeros apart, so that none sees into the next.
    runs = [rank[start:end] for start, end in pairwise([*trip.run_starts.tolist(), None])]
    spacer = np.zeros(CENTRE, np.uint64)
    line = np.concatenate([part for run in runs for part in (spacer, run)] + [spacer, spacer])

    # A peak tops the block of CENTRE samples that it lies in, so only those tops need checking.
    blocks = line[: (len(line) // CENTRE - 1) * CENTRE].reshape(-1, CENTRE)
    tops = blocks.argmax(axis=1) + np.arange(len(blocks)) * CENTRE
    tops = tops[line[tops] >> np.uint64(32) > 0]
    tops = tops[line.take(tops[:, None] + _OFFSETS).argmax(axis=1) == CENTRE]

    spaced_starts = trip.run_starts + CENTRE * np.arange(1, len(runs) + 1)
    peaks = tops - CENTRE * np.searchsorted(spaced_starts, tops, side="right")
    return peaks, v[peaks]


def cut(trip: Trip, peaks: np.ndarray) -> np.ndarray:
    """The (len(peaks), 51, 3) windows centred on `peaks`.

    Past the end of a run the signal is mirrored. A flat filling would mark the window as one
    where the logger stopped, which happens more often in crashes. Where the heading is
    unknown, a window gets the `canonical_heading`.
    """
    rows, _ = _get_window_rows(trip, peaks)
    X = np.stack([trip.accel[:, axis].take(rows) for axis in range(3)]).transpose(1, 2, 0)
    if not trip.heading_known:
        unknown = ~trip.pose_flags("heading_known", peaks)
        X[unknown] = to_canonical_heading(X[unknown])
    return X


def to_canonical_heading(X: np.ndarray) -> np.ndarray:
    """Rotate (n, 51, 3) windows about z so that their main force points back, as braking does.

    The result is invariant to the sensor's heading.
    """
    return rotate_heading(X, compute_canonical_angle(X))


def compute_canonical_angle(X: np.ndarray) -> np.ndarray:
    """Return the (n,) angles, in radians, that give (n, 51, 3) windows their canonical heading."""
    x, y = X[..., 0], X[..., 1]
    weights = (x * x + y * y) * HEADING_TAPER
    return np.arctan2(*(-np.einsum("nt,nt->n", weights, axis) for axis in (y, x)))


def rotate_heading(accel: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """Express (n, t, 3) accelerations in frames rotated about z by (n,) angles in radians."""
    x, y, z = accel.transpose(2, 0, 1)
    cos, sin = np.cos(angle)[:, None], np.sin(angle)[:, None]
    return np.stack([cos * x + sin * y, cos * y - sin * x, z]).transpose(1, 2, 0)


def collect_window_flags(trip: Trip, peaks: np.ndarray) -> np.ndarray:
    """For each window, the `Flag`s of all its samples, and whether it was padded."""
    rows, padded = _get_window_rows(trip, peaks)
    flags = padded * np.uint8(Flag.PADDED)
    if trip.flags is not None:
        flags |= np.bitwise_or.reduce(trip.flags[rows], axis=1)
    return flags


def get_run_bounds(trip: Trip, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first and last sample of the run that holds each of `samples`."""
    run = np.searchsorted(trip.run_starts, samples, side="right") - 1
    return trip.run_starts[run], np.append(trip.run_starts[1:], len(trip.accel))[run] - 1


def get_recorded_extent(trip: Trip, peaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first and last sample of each window that were recorded, and not padded."""
    first, last = get_run_bounds(trip, peaks)
    return np.maximum(first - peaks + CENTRE, 0), np.minimum(last - peaks + CENTRE, LENGTH - 1)


def get_recorded_rows(trip: Trip, peaks: np.ndarray) -> np.ndarray:
    """The trip's row for each sample of each window, held at the ends of its run."""
    first, last = get_run_bounds(trip, peaks)
    return (peaks[:, None] + _OFFSETS).clip(first[:, None], last[:, None])


def _get_window_rows(trip: Trip, peaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The trip's row for each sample of each window, and which windows leave their run."""
    return compute_window_rows(peaks, *get_run_bounds(trip, peaks))


def compute_window_rows(
    peaks: np.ndarray, first: np.ndarray, last: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each window's (n, 51) rows, mirrored at `first` and `last`, and which are padded."""
    rows = peaks[:, None] + _OFFSETS
    padded = (rows[:, 0] < first) | (rows[:, -1] > last)
    if not padded.any():
        return rows, padded
    span = (last - first)[padded, None]
    phase = (rows[padded] - first[padded, None]) % np.maximum(2 * span, 1)
    rows[padded] = last[padded, None] - np.abs(span - phase)
    return rows, padded


def _compute_squared_norm(vectors: np.ndarray) -> np.ndarray:
    x, y, z = vectors.T
    return (x * x + y * y + z * z).astype(np.float32, copy=False)
