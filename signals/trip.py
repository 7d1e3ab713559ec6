"""A trip: one clean recording at 10 Hz, in g, x forward, y left, z up (ISO 8855)."""

from dataclasses import dataclass, field
from enum import IntFlag

import numpy as np

from signals.clock import Clock

RATE_HZ = 10
SLOW_HZ = 9.5
"""A log below this rate is slow: it is interpolated, and can miss an impact."""
GRAVITY = 9.80665
AXES = ("x", "y", "z")


class Flag(IntFlag):
    """Quality flags of a sample, or of a window that holds it."""

    INTERPOLATED = 1
    CLIPPED = 2
    SPIKE = 4
    FROZEN = 8
    STARTUP = 16
    SLOW = 32
    PADDED = 64
    RETIMED = 128


@dataclass(frozen=True)
class Repairs:
    """What reading repaired or flagged in one trip. Every field is a count."""

    duplicate_times: int = 0
    shuffled_times: int = 0
    clock_resets: int = 0
    gaps: int = 0
    empty_cells: int = 0
    cut_off_rows: int = 0
    frozen_samples: int = 0
    clipped_samples: int = 0
    startup_samples: int = 0
    suspect_spikes: int = 0
    rebuilt_times: int = 0
    unwrapped_values: int = 0


@dataclass(frozen=True)
class Interpretation:
    """How a trip's log was interpreted."""

    format: str
    columns: dict[str, str]
    samples: int
    """The row count at the native rate."""
    unit: str
    unit_from: str
    speed_unit: str | None
    gravity: bool
    rest_g: list[float]
    """What the sensor read at rest, and was subtracted."""
    rotation: list[list[float]]
    """Forward, left and up, in the sensor's axes."""
    forward_from: str | None
    side_from: str | None
    moved: bool
    dead_axes: str = ""
    """The sensor's axes whose column never changes, while another's does."""
    notes: tuple[str, ...] = ()
    """What the file states and reading could not use."""


@dataclass(frozen=True)
class Pose:
    """A part of a trip in which the sensor kept one orientation."""

    start: int = 0
    up: tuple[float, ...] = (0, 0, 1)
    """In the sensor's axes."""
    heading_known: bool = True
    heading_assumed: bool = False
    """Whether forward is only what the columns' names imply, unconfirmed by the speed."""
    side_known: bool = True


@dataclass(frozen=True, eq=False)
class Native:
    """The samples of a log that was resampled, at the native rate."""

    time: np.ndarray
    accel: np.ndarray
    """(3, n) in g and in the sensor's axes, less what the sensor reads at rest."""
    rotation: np.ndarray
    """Into the vehicle's frame."""


@dataclass(frozen=True, eq=False)
class Trip:
    """Samples without gravity or sensor offset. Gaps hold no samples: they separate the runs."""

    name: str
    time: np.ndarray
    """(n,) float64 seconds on the log's own clock."""
    accel: np.ndarray
    """(n, 3) float32. An axis that the logger lacks is zero."""
    run_starts: np.ndarray = field(default_factory=lambda: np.zeros(1, np.intp))
    """The index at which each contiguous run of samples begins."""
    axes: tuple[bool, bool, bool] = (True, True, True)
    """Which axes the logger recorded."""
    vehicle: str | None = None
    native_rate_hz: float = RATE_HZ
    native_peak: np.ndarray | None = None
    """(n,) the largest magnitude in each bin, for logs that were resampled."""
    native: Native | None = None
    flags: np.ndarray | None = None
    """(n,) uint8 `Flag`s, or None if no sample has one."""
    speed: np.ndarray | None = None
    """(n,) m/s, NaN where unknown."""
    latitude: np.ndarray | None = None
    longitude: np.ndarray | None = None
    poses: tuple[Pose, ...] = (Pose(),)
    """The sensor's orientations. There are several if it, or the vehicle, turned over."""
    gravity: np.ndarray | None = None
    """Subtracted from `accel`: (3,), or (n, 3) with several poses. None if the log had none."""
    repairs: Repairs = Repairs()
    piece: int = 0
    """A clock reset, or great length, splits a trip into pieces of one name, numbered from 0."""
    clock: Clock = field(default_factory=Clock)
    fingerprint: str = ""
    """The same for the same readings, whatever the file's name, container or clock."""
    clip: bool = False
    """Whether this was cut out around an event, so that its hours say nothing of driving."""
    interpretation: Interpretation | None = None

    @property
    def hours(self) -> float:
        return len(self.time) / RATE_HZ / 3600

    @property
    def slow(self) -> bool:
        return self.native_rate_hz < SLOW_HZ

    @property
    def heading_known(self) -> bool:
        return all(pose.heading_known for pose in self.poses)

    @property
    def side_known(self) -> bool:
        return all(pose.side_known for pose in self.poses)

    def pose_flags(self, name: str, samples: np.ndarray) -> np.ndarray:
        """Return the `Pose` field called `name` at each of the (m,) indices `samples`."""
        indices = np.searchsorted([pose.start for pose in self.poses], samples, side="right") - 1
        return np.array([getattr(pose, name) for pose in self.poses])[indices]

    def samples_between(self, start: float, end: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the native times and (n, 3) acceleration from `start` to `end`, in seconds."""
        time = self.time if self.native is None else self.native.time
        rows = slice(time.searchsorted(start), time.searchsorted(end, side="right"))
        if self.native is None:
            return time[rows], self.accel[rows]
        return time[rows], (self.native.rotation @ self.native.accel[:, rows]).T
