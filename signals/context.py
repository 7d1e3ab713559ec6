"""Model inputs: a window and its context in one (51, 15) array.

One array lets scikit-learn split, sample and pipe the context with its window. Channels 0 to 2
are the window. In every other channel zero means missing, so a bare window is a valid input.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum

import numpy as np

from signals.trip import RATE_HZ, Flag, Trip
from signals.windows import (
    CENTRE,
    LENGTH,
    compute_canonical_angle,
    compute_window_rows,
    find_peaks,
    get_run_bounds,
    rotate_heading,
)

BLOCK_LENGTH = 5
"""Samples in a block. The 51 blocks reach 12.7 s to either side of the peak."""
SPAN_LENGTH = BLOCK_LENGTH * LENGTH
SPAN_CENTRE = SPAN_LENGTH // 2
MIN_JERK_G = 1e-3
"""Added to a recorded block's jerk, to tell a frozen sensor from a missing block."""
SPEED_OFFSET_KMH = 1.0
"""Added to a known speed, to tell a standstill from a missing speed."""
TURN_RANGE_S = 300


class Channel(IntEnum):
    """The channels after the window's x, y and z."""

    PADDED = 3
    """Per sample: 1 where the window is mirrored beyond the recording."""
    CLIPPED = 4
    """Per sample: 1 where the sensor is at its limit."""
    NATIVE_PEAK = 5
    """Per sample: the largest magnitude at the log's own rate, in g."""
    MEAN_X = 6
    """Per block: the mean acceleration, in g. Likewise y and z."""
    MEAN_Y = 7
    MEAN_Z = 8
    HORIZONTAL_JERK = 9
    """Per block: the RMS difference between samples, in g. Likewise the vertical."""
    VERTICAL_JERK = 10
    SPEED = 11
    """Per block: the logged speed, in km/h, as stale as the log has it."""
    TILT = 12
    """Per block: the sensor's rotation since the first block, in radians."""
    NEIGHBOUR_JERK = 13
    """The square root of the volatility of the 25 peaks before and the 25 after, in g."""
    ATTRIBUTES = 14
    """One scalar in each row that `Attribute` names."""


class Attribute(IntEnum):
    """The rows of `Channel.ATTRIBUTES`."""

    HEADING_UNKNOWN = 0
    HEADING_ASSUMED = 1
    NATIVE_RATE_HZ = 2
    """Zero for a log that was not resampled."""
    TURN_COUNT = 3
    """How often the sensor turned over within `TURN_RANGE_S`, beyond the blocks."""


INPUT_SHAPE = (LENGTH, max(Channel) + 1)
MEAN_CHANNELS = slice(Channel.MEAN_X, Channel.MEAN_Z + 1)
CHANNEL_AXES = [0, 1, 2, 3, 3, 3, 0, 1, 2, 3, 2, 3, 3, 3, 3]
"""The axis that each channel measures, or 3 for none: it says what a missing axis erases."""

_SPAN_OFFSETS = np.arange(SPAN_LENGTH) - SPAN_CENTRE
_WINDOW_OFFSETS = np.arange(LENGTH) - CENTRE
_BLOCK_WEIGHTS = np.full(BLOCK_LENGTH, 1 / BLOCK_LENGTH, np.float32)


@dataclass(frozen=True, eq=False)
class Context:
    """The samples around n peaks, before they are reduced to model inputs."""

    accel: np.ndarray
    """(n, 3, SPAN_LENGTH) in g. Samples outside `first` to `last` are ignored."""
    first: np.ndarray
    """(n,) the first recorded sample of each span. Likewise `last`."""
    last: np.ndarray
    clipped: np.ndarray
    """(n, 51), as are the next four. `Channel` describes them."""
    native_peak: np.ndarray
    speed_kmh: np.ndarray
    """NaN where unknown."""
    tilt: np.ndarray
    neighbour_jerk: np.ndarray
    attributes: np.ndarray
    """(n, len(Attribute))"""

    @staticmethod
    def concatenate(parts: Sequence["Context"]) -> "Context":
        """Join the contexts of several trips, so that one pass reduces them all."""
        names = [field.name for field in fields(Context)]
        return Context(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


def cut_inputs(trip: Trip, peaks: np.ndarray) -> np.ndarray:
    """Cut the windows at `peaks` with their context.

    Args:
        trip: The recording.
        peaks: int array of shape (n,), the samples to centre on.

    Returns:
        float32 array of shape (n, 51, 15). `[..., :3]` equals `signals.windows.cut`.
    """
    return build_inputs(extract_context(trip, peaks, *find_peaks(trip)))


def pad_context(X: np.ndarray) -> np.ndarray:
    """Return (n, 51, 3) windows as inputs with no context. Full inputs are returned unchanged."""
    missing_count = INPUT_SHAPE[1] - X.shape[2]
    return np.pad(X, ((0, 0), (0, 0), (0, missing_count))) if missing_count else X


def extract_context(
    trip: Trip, peaks: np.ndarray, all_peaks: np.ndarray, volatility: np.ndarray
) -> Context:
    """Gather the samples around `peaks`, given the trip's `find_peaks` as the last arguments."""
    first, last = get_run_bounds(trip, peaks)
    rows = np.minimum(np.maximum(peaks[:, None] + _SPAN_OFFSETS, first[:, None]), last[:, None])
    window_rows = rows[:, SPAN_CENTRE - CENTRE : SPAN_CENTRE + CENTRE + 1]
    block_rows = rows[:, BLOCK_LENGTH // 2 :: BLOCK_LENGTH]
    zeros = np.zeros(window_rows.shape, np.float32)

    attributes = np.zeros((len(peaks), len(Attribute)), np.float32)
    attributes[:, Attribute.HEADING_UNKNOWN] = ~trip.pose_flags("heading_known", peaks)
    attributes[:, Attribute.HEADING_ASSUMED] = trip.pose_flags("heading_assumed", peaks)
    if trip.native_peak is not None:
        attributes[:, Attribute.NATIVE_RATE_HZ] = trip.native_rate_hz
    tilt = zeros
    if len(trip.poses) > 1:
        up = trip.pose_flags("up", block_rows)
        tilt = np.arccos(np.einsum("nta,na->nt", up, up[:, 0]).clip(-1, 1))
        turns = np.array([pose.start for pose in trip.poses[1:]])
        bounds = np.array(
            [-TURN_RANGE_S * RATE_HZ, -SPAN_CENTRE, SPAN_CENTRE, TURN_RANGE_S * RATE_HZ]
        )
        attributes[:, Attribute.TURN_COUNT] = turns.searchsorted(peaks[:, None] + bounds) @ [
            -1,
            1,
            -1,
            1,
        ]

    return Context(
        accel=np.stack([axis.take(rows) for axis in trip.accel.T], axis=1),
        first=rows[:, 0] - peaks + SPAN_CENTRE,
        last=rows[:, -1] - peaks + SPAN_CENTRE,
        clipped=zeros if trip.flags is None else trip.flags[window_rows] & int(Flag.CLIPPED) > 0,
        native_peak=zeros if trip.native_peak is None else trip.native_peak[window_rows],
        speed_kmh=zeros + np.nan if trip.speed is None else 3.6 * trip.speed[block_rows],
        tilt=tilt,
        neighbour_jerk=gather_neighbour_jerk(volatility, all_peaks.searchsorted(peaks)),
        attributes=attributes,
    )


def gather_neighbour_jerk(volatility: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return `Channel.NEIGHBOUR_JERK` for `indices` into the `volatility` of a trip's peaks."""
    padded = np.zeros(len(volatility) + LENGTH, np.float32)
    padded[CENTRE : CENTRE + len(volatility)] = volatility
    jerk = np.sqrt(padded[indices[:, None] + np.arange(LENGTH)])
    jerk[:, CENTRE] = 0
    return jerk


def build_inputs(context: Context) -> np.ndarray:
    """Reduce a `Context` to model inputs of shape (n, 51, 15)."""
    count, first, last = len(context.first), context.first, context.last
    channels = np.zeros((INPUT_SHAPE[1], count, LENGTH), np.float32)
    inputs = channels.transpose(1, 2, 0)

    rows, _ = compute_window_rows(np.full(count, SPAN_CENTRE), first, last)
    inputs[..., :3] = np.take_along_axis(context.accel, rows[:, None], axis=2).transpose(0, 2, 1)
    recorded = rows == SPAN_CENTRE + _WINDOW_OFFSETS
    channels[Channel.PADDED] = ~recorded
    channels[Channel.CLIPPED] = context.clipped * recorded
    channels[Channel.NATIVE_PEAK] = context.native_peak * recorded

    block_starts = BLOCK_LENGTH * np.arange(LENGTH)
    complete = (first[:, None] <= block_starts) & (block_starts + BLOCK_LENGTH <= last[:, None] + 1)
    blocks = context.accel.reshape(count, 3, LENGTH, BLOCK_LENGTH)
    channels[MEAN_CHANNELS] = (blocks @ _BLOCK_WEIGHTS).transpose(1, 0, 2)
    steps = np.diff(blocks)
    x_power, y_power, z_power = np.einsum("natk,natk->ant", steps, steps) / (BLOCK_LENGTH - 1)
    channels[Channel.HORIZONTAL_JERK] = np.sqrt(x_power + y_power) + MIN_JERK_G
    channels[Channel.VERTICAL_JERK] = np.sqrt(z_power)
    channels[Channel.SPEED] = np.nan_to_num(context.speed_kmh + SPEED_OFFSET_KMH)
    channels[Channel.TILT] = context.tilt
    channels[Channel.MEAN_X : Channel.TILT + 1] *= complete
    channels[Channel.NEIGHBOUR_JERK] = context.neighbour_jerk
    channels[Channel.ATTRIBUTES, :, : len(Attribute)] = context.attributes

    unknown = np.flatnonzero(context.attributes[:, Attribute.HEADING_UNKNOWN])
    angle = compute_canonical_angle(inputs[unknown, :, :3])
    for axes in slice(3), MEAN_CHANNELS:
        inputs[unknown, :, axes] = rotate_heading(inputs[unknown, :, axes], angle)
    return np.ascontiguousarray(inputs)
