"""Event trace: acceleration, speed and position for half a minute either side of a peak."""

import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np
from safetensors.numpy import load, save

from signals.trip import Trip

SPAN_S = 30
MAX_SAMPLES = 12_500
"""A minute at 200 Hz. A faster log keeps all of only the `FULL_RATE_SAMPLES` nearest the peak."""
FULL_RATE_SAMPLES = 8_000

_TICKS_PER_SECOND = 1e6
_TRACK_STEP = 5
_MAX_FLOAT16 = float(np.finfo(np.float16).max)


@dataclass(frozen=True, eq=False)
class EventTrace:
    """Every time is in seconds from the peak."""

    time: np.ndarray
    accel: np.ndarray
    """(n, 3) in g, at the log's own rate."""
    speed_time: np.ndarray
    speed_kmh: np.ndarray
    """Empty if the log has no speed. Likewise the track."""
    track_time: np.ndarray
    track: np.ndarray
    """(n, 2): latitude and longitude."""

    @classmethod
    def from_trip(cls, trip: Trip, time_s: float) -> Self:
        """Copy the samples within `SPAN_S` of `time_s`, on the trip's clock."""
        start, end = time_s - SPAN_S, time_s + SPAN_S
        time, accel = trip.samples_between(start, end)
        kept = _select_rows(time - time_s, accel)
        rows = slice(trip.time.searchsorted(start), trip.time.searchsorted(end, side="right"))
        times = trip.time[rows] - time_s
        speed, *position = (
            np.full(len(times), np.nan) if series is None else series[rows]
            for series in (trip.speed, trip.latitude, trip.longitude)
        )
        track = np.column_stack(position)
        has_speed, fix_rows = np.isfinite(speed), np.flatnonzero(np.isfinite(track).all(axis=1))
        fix_rows = fix_rows[::_TRACK_STEP]
        return cls(
            time[kept] - time_s,
            accel[kept],
            times[has_speed],
            speed[has_speed] * 3.6,
            times[fix_rows],
            track[fix_rows],
        )

    def to_bytes(self) -> bytes:
        """Serialise, with times to a microsecond and readings to three significant figures."""
        arrays = {
            **{
                name: _encode_time(getattr(self, name))
                for name in ("time", "speed_time", "track_time")
            },
            "accel": self.accel.clip(-_MAX_FLOAT16, _MAX_FLOAT16).astype(np.float16, order="C"),
            "speed_kmh": self.speed_kmh.clip(-_MAX_FLOAT16, _MAX_FLOAT16).astype(np.float16),
            "track": self.track.astype(np.float64, order="C"),
        }
        return zlib.compress(save(arrays), 1)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(
            **{
                name: array.cumsum() / _TICKS_PER_SECOND if "time" in name else array.astype(float)
                for name, array in load(zlib.decompress(data)).items()
            }
        )


def _encode_time(time: np.ndarray) -> np.ndarray:
    return np.diff(np.rint(time * _TICKS_PER_SECOND), prepend=0).astype(np.int32)


def _select_rows(time: np.ndarray, accel: np.ndarray) -> np.ndarray:
    """Return all rows near the peak, and the largest of each block further out."""
    rows = np.arange(len(time))
    if len(rows) <= MAX_SAMPLES:
        return rows
    first = min(
        max(int(time.searchsorted(0)) - FULL_RATE_SAMPLES // 2, 0), len(rows) - FULL_RATE_SAMPLES
    )
    block_length = -(-len(rows) // (MAX_SAMPLES - FULL_RATE_SAMPLES))
    sizes = np.pad(
        np.einsum("na,na->n", accel, accel), (0, -len(rows) % block_length), constant_values=-1
    )
    largest = sizes.reshape(-1, block_length).argmax(axis=1) + rows[::block_length]
    return np.union1d(largest, rows[first : first + FULL_RATE_SAMPLES])
