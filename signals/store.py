"""The window store: every labelled event, a weighted sample of normal driving, and their origin.

`signals.store_file` defines the file format.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self, get_args

import numpy as np

from signals.clock import Clock
from signals.io.hdf5 import ColumnTable
from signals.levels import get_level_names
from signals.store_file import CONTEXT_DTYPE, read_store, write_store
from signals.trip import Repairs

LabelOrigin = Literal["independent", "trigger", "scan"]


@dataclass(frozen=True, eq=False)
class LabelColumns(ColumnTable):
    """The columns that windows and unmatched events share."""

    trip: np.ndarray
    vehicle: np.ndarray
    """The group for splits and resampling: the vehicle, or the trip where that is unknown."""
    fold: np.ndarray
    time: np.ndarray
    """Seconds on the log's own clock."""
    y: np.ndarray
    """0 for normal, rising with severity. An ungraded crash has 1, which means "1 or more"."""
    graded: np.ndarray
    """False only for a crash whose level is unknown."""
    near_crash: np.ndarray
    baseline: np.ndarray
    """Listed as `normal` in the events table."""
    conflict: np.ndarray
    """An event's type of conflict, or "" if not given."""

    @property
    def label(self) -> np.ndarray:
        """Each row's class by name: "normal", "near-crash", "crash" if ungraded, or its level."""
        names = np.array(["normal", *get_level_names(4)], object)[self.y]
        names[self.near_crash] = "near-crash"
        names[~self.graded] = "crash"
        return names


@dataclass(frozen=True, eq=False)
class Windows(LabelColumns):
    """A row for each event's window and each sampled normal window."""

    X: np.ndarray
    """(n, 51, 3) float32, in g."""
    context: np.ndarray
    """(n, 51, 12) float16: the model input's channels after the window. Zero means missing."""
    weight: np.ndarray
    """The inverse of the window's sampling probability. Events have 1."""
    flags: np.ndarray
    reaction: np.ndarray
    """The driver's reaction, or "" if not given."""
    peak_g: np.ndarray
    """The peak magnitude at the log's native rate."""

    @property
    def inputs(self) -> np.ndarray:
        """A new float32 array of shape (n, 51, 15): `X` and `context`, as a model takes them."""
        return np.concatenate([self.X, self.context], axis=2, dtype=np.float32)

    @property
    def is_event(self) -> np.ndarray:
        """A mask of the crashes and near-crashes."""
        return (self.y > 0) | self.near_crash


@dataclass(frozen=True, eq=False)
class UnmatchedEvents(LabelColumns):
    """Events that have no window of their own.

    Here `time` is the event's start as the table has it, which need not be in seconds. It is NaN
    for a date, and for an event that is its whole clip. `line` identifies the event.
    """

    line: np.ndarray
    """The line number in the events table."""
    reason: np.ndarray
    missed: np.ndarray
    """True if its trip was read and holds no peak there, so that no model can find it. False if
    its trip is absent, or if another event has the same window."""


@dataclass(frozen=True, eq=False)
class Trips(ColumnTable):
    """A row for each distinct recording that was read."""

    name: np.ndarray
    vehicle: np.ndarray
    vehicle_known: np.ndarray
    fold: np.ndarray
    file: np.ndarray
    fingerprint: np.ndarray
    """A hash of the recording."""
    hours: np.ndarray
    rate_hz: np.ndarray
    axes: np.ndarray
    """(n, 3) which axes the logger recorded."""
    clock: np.ndarray
    """The log's time format, for `Clock.from_json`."""
    repairs: np.ndarray
    """(n, k) counts, with a column for each field of `Repairs`."""


@dataclass(frozen=True, eq=False)
class Store:
    """The labelled windows of a study, and the metadata needed to evaluate on them."""

    windows: Windows
    unmatched: UnmatchedEvents
    trips: Trips
    continuous: bool = True
    """False for clips around events, which give no false-alarm rate per hour."""
    simulated: bool = False
    """Whether any trip is simulated."""
    label_origin: LabelOrigin = "independent"
    """How the crashes were found. Recall is overstated if by a trigger, or by our own scan."""
    skipped: dict[str, str] = field(default_factory=dict)
    """The reason for each file that was skipped, wholly or in part."""
    duplicates: dict[str, str] = field(default_factory=dict)
    """For each trip that repeats a recording, the trip that was kept."""
    events_sha256: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    levels: int = 4
    """4, or 1 if no crash is graded."""

    @property
    def missed(self) -> UnmatchedEvents:
        """The events that count as missed, whatever the model."""
        return self.unmatched[self.unmatched.missed]

    @property
    def crashes(self) -> int:
        """The number of crashes, including those without a peak."""
        return int((self.windows.y > 0).sum() + (self.missed.y > 0).sum())

    @property
    def hours(self) -> float:
        return float(self.trips.hours.sum())

    @property
    def vehicles(self) -> list[str]:
        return sorted(set(self.trips.vehicle))

    @property
    def grouped_by(self) -> Literal["vehicle", "trip", "both"]:
        """The unit of splitting. With "both", only some trips have a known vehicle."""
        known = self.trips.vehicle_known
        return "vehicle" if known.all() else "both" if known.any() else "trip"

    @property
    def axes(self) -> tuple[bool, ...]:
        """Which axes any logger recorded."""
        return tuple(bool(axis.any()) for axis in self.trips.axes.T)

    @property
    def repairs(self) -> Repairs:
        """The counts summed over all trips."""
        return Repairs(*self.trips.repairs.sum(axis=0).tolist())

    def format_time(self, windows: Windows, row: int) -> str:
        """Format the time of `windows[row]`: as a date if its log has dates, else in seconds."""
        trips = self.trips
        trip_mask = (trips.name == windows.trip[row]) & (trips.vehicle == windows.vehicle[row])
        clock = Clock.from_json(trips.clock[trip_mask.argmax()])
        if clock.style == "number":
            clock = Clock()
        return clock.append_unit(clock.format_time(float(windows.time[row])))

    def select_folds(self, folds: Collection[int]) -> Self:
        """Return the part of the store whose vehicles are in `folds`."""
        return self._select_rows("fold", folds)

    def select_vehicles(self, vehicles: Collection[str]) -> Self:
        """Return the part of the store that belongs to `vehicles`."""
        return self._select_rows("vehicle", vehicles)

    def merge(self, other: Self) -> Self:
        """Return the union of two stores. A recording in both keeps this store's labels."""
        known_fingerprints = set(self.trips.fingerprint)
        trips = other.trips
        repeated_mask = np.array(
            [fingerprint in known_fingerprints for fingerprint in trips.fingerprint], bool
        )
        repeated_trips = set(
            zip(trips.vehicle[repeated_mask], trips.name[repeated_mask], strict=True)
        )

        def drop_repeated(table: Any) -> Any:
            rows = zip(table.vehicle, table.trip, strict=True)
            return table[np.array([row not in repeated_trips for row in rows], bool)]

        origins = [self.label_origin, other.label_origin]
        return replace(
            self,
            windows=Windows.concatenate([self.windows, drop_repeated(other.windows)]),
            unmatched=UnmatchedEvents.concatenate([self.unmatched, drop_repeated(other.unmatched)]),
            trips=Trips.concatenate([self.trips, trips[~repeated_mask]]),
            continuous=self.continuous and other.continuous,
            simulated=self.simulated or other.simulated,
            label_origin=max(origins, key=get_args(LabelOrigin).index),
            skipped=self.skipped | other.skipped,
            levels=max(self.levels, other.levels),
        )

    def write(self, path: str | Path) -> None:
        """Write the store to an HDF5 file, atomically."""
        metadata = {name: value for name, value in vars(self).items() if name not in _TABLE_TYPES}
        write_store(Path(path), {name: getattr(self, name) for name in _TABLE_TYPES}, metadata)

    @classmethod
    def read(cls, path: str | Path, max_normal_windows: int | None = None) -> Self:
        """Read a store of any released format.

        Args:
            path: The HDF5 file.
            max_normal_windows: If given, read only the crashes and the first so many other
                windows. Their weights then no longer represent the logs. Default None.
        """
        columns, metadata = read_store(Path(path), max_normal_windows)
        return cls(
            **{name: table(**columns[name]) for name, table in _TABLE_TYPES.items()}, **metadata
        )

    def _select_rows(self, column: str, values: Collection[Any]) -> Self:
        selected = set(values)
        tables = {name: getattr(self, name) for name in _TABLE_TYPES}
        for name, table in tables.items():
            tables[name] = table[np.array([v in selected for v in getattr(table, column)], bool)]
        return replace(self, **tables)


def split_inputs(inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split (n, 51, 15) model inputs into the columns `Windows.X` and `Windows.context`."""
    limit = float(np.finfo(CONTEXT_DTYPE).max)
    return inputs[..., :3], inputs[..., 3:].clip(-limit, limit).astype(CONTEXT_DTYPE)


_TABLE_TYPES: dict[str, Any] = {"windows": Windows, "unmatched": UnmatchedEvents, "trips": Trips}
