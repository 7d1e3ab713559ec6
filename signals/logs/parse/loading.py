"""Loading: a table's cells as arrays, still in the logger's units and order, trip by trip."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import polars as pl

from signals.clock import Clock
from signals.errors import InputError
from signals.logs.columns.recognition import LABEL_ROLES, NAVIGATION_ROLES, TEXT_ROLES
from signals.logs.parse.column_selection import ColumnMap, select_columns
from signals.logs.parse.grouping import TripGrouper, TripLabel
from signals.logs.parse.numbers import (
    UnparsedCellsError,
    convert_to_numbers,
    convert_to_text,
    copy_to_array,
)
from signals.logs.parse.source_table import MAX_DAMAGED_SHARE, SourceTable, check_row_count
from signals.logs.settings import LogSettings
from signals.trip import AXES


@dataclass
class Readings:
    """Rows of a log, with NaN for an empty cell."""

    time: np.ndarray
    """(n,) float64."""
    accel: np.ndarray
    """(3, n) float32."""
    navigation: dict[str, np.ndarray] = field(default_factory=dict)
    """(n,) for each of speed, latitude, longitude and course that the log has."""
    is_retimed: np.ndarray | None = None
    """(n,) mask of the rows whose time was rebuilt, or None if there are none."""

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: np.ndarray | slice) -> Readings:
        navigation = {role: values[rows] for role, values in self.navigation.items()}
        accel = self.accel[:, rows] if isinstance(rows, slice) else self.accel.take(rows, axis=1)
        is_retimed = None if self.is_retimed is None else self.is_retimed[rows]
        return Readings(self.time[rows], accel, navigation, is_retimed)

    def keep_rows(self, rows: np.ndarray) -> None:
        """Keep the rows at the indices `rows`, freeing each old column before copying the next."""
        self.time = self.time[rows]
        self.accel = self.accel.take(rows, axis=1)
        for role in self.navigation:
            self.navigation[role] = self.navigation[role][rows]
        if self.is_retimed is not None:
            self.is_retimed = self.is_retimed[rows]

    def mark_retimed(self, rows: np.ndarray) -> None:
        """Record that the times at the indices `rows` were rebuilt."""
        if self.is_retimed is None:
            self.is_retimed = np.zeros(len(self), bool)
        self.is_retimed[rows] = True


@dataclass
class LoadedTable:
    """All rows of a table."""

    readings: Readings
    columns: ColumnMap
    clock: Clock | None
    """None if the times are plain numbers, whose unit has yet to be found."""
    damaged_count: int
    labels: list[TripLabel]
    """Each trip, in order of appearance."""
    label_indices: np.ndarray | None
    """(n,) each row's index in `labels`, or None if there is one trip."""
    timing: dict[str, np.ndarray]
    """(n,) for each of the rate, interval, calendar and origin columns that the table has."""
    errors: dict[TripLabel, str]
    """Why some of several trips cannot be read."""

    def get_longest_trip_time(self) -> np.ndarray:
        """Return the times of the trip that has the most rows."""
        if self.label_indices is None:
            return self.readings.time
        return self.readings.time[self.label_indices == np.bincount(self.label_indices).argmax()]

    def iter_trips(self) -> Iterator[tuple[TripLabel, Readings]]:
        """Yield each trip's label and a view of its rows."""
        if self.label_indices is None:
            yield self.labels[0], self.readings
            return
        if (self.label_indices[1:] < self.label_indices[:-1]).any():
            self.readings.keep_rows(np.argsort(self.label_indices, kind="stable"))
            self.label_indices = np.sort(self.label_indices)
        bounds = pairwise([0, *np.cumsum(np.bincount(self.label_indices))])
        for label, (start, end) in zip(self.labels, bounds, strict=True):
            yield label, self.readings[start:end]


def load_table(table: SourceTable, settings: LogSettings) -> LoadedTable:
    """Select the columns of `table` and convert every block, under the user's `settings`."""
    candidates = table.recognized.candidates
    columns = None
    grouper = TripGrouper(
        [candidates.names[i] for i, r in candidates.roles.items() if r in TEXT_ROLES]
    )
    blocks_by_role: dict[str, list[np.ndarray]] = defaultdict(list)
    unparsed: list[tuple[np.ndarray, str]] = []
    row_count = damaged_count = 0
    for frame, block_damaged_count in table.blocks:
        first_row, row_count = row_count, row_count + len(frame)
        damaged_count += block_damaged_count
        check_row_count(row_count)
        if row_count == first_row:
            continue
        columns = columns or select_columns(frame, candidates, settings)
        blocks_by_role["accel"].append(accel := np.empty((3, len(frame)), np.float32))
        axes = dict(zip(AXES, accel, strict=True))
        for absent in axes.keys() - columns.indices.keys():
            axes[absent].fill(0)
        origin = ["origin"] if columns.clock and columns.clock.origin else []
        for role in [role for role in columns.indices if role not in LABEL_ROLES] + origin:
            try:
                values = _convert_column(frame, role, columns, settings, axes.get(role))
            except UnparsedCellsError as error:
                values = copy_to_array(error.numbers, role, axes.get(role))
                unparsed.append((error.rows + first_row, str(error)))
            if role not in AXES:
                blocks_by_role[role].append(values)
        label_columns = {r: str(columns.indices[r]) for r in LABEL_ROLES if r in columns.indices}
        grouper.add_rows({r: convert_to_text(frame[name], r) for r, name in label_columns.items()})
    if columns is None:
        raise InputError("It has a header and no rows.")

    arrays = {role: _concatenate(blocks_by_role.pop(role)) for role in list(blocks_by_role)}
    time = arrays.pop("time") if "time" in arrays else np.full(row_count, np.nan)
    navigation = {role: arrays.pop(role) for role in NAVIGATION_ROLES if role in arrays}
    readings = Readings(time, arrays.pop("accel"), navigation)
    clock = columns.clock.parser.clock if columns.clock else None
    labels, label_indices = grouper.get_labels()
    errors = _assign_errors(unparsed, labels, label_indices)
    return LoadedTable(
        readings, columns, clock, damaged_count, labels, label_indices, arrays, errors
    )


def _convert_column(
    frame: pl.DataFrame,
    role: str,
    columns: ColumnMap,
    settings: LogSettings,
    out: np.ndarray | None,
) -> np.ndarray:
    if role == "origin" and columns.clock and columns.clock.origin:
        return columns.clock.origin.read_times(frame)
    if role != "time" or columns.clock is None:
        return convert_to_numbers(frame[str(columns.indices[role])], role, columns.names[role], out)
    try:
        return columns.clock.read_times(frame)
    except InputError:
        if settings.rate_hz:
            return np.full(len(frame), np.nan)
        raise


def _concatenate(blocks: list[np.ndarray]) -> np.ndarray:
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=-1)


def _assign_errors(
    unparsed: list[tuple[np.ndarray, str]],
    labels: list[TripLabel],
    label_indices: np.ndarray | None,
) -> dict[TripLabel, str]:
    """Return the trips that have too many unparsed cells. Raise `InputError` if all do."""
    errors: dict[TripLabel, str] = {}
    for rows, message in unparsed:
        if label_indices is None:
            raise InputError(message)
        counts = np.bincount(label_indices[rows], minlength=len(labels))
        is_unreadable = counts > np.maximum(2, MAX_DAMAGED_SHARE * np.bincount(label_indices))
        if is_unreadable.all():
            raise InputError(message)
        errors |= {labels[index]: message for index in np.flatnonzero(is_unreadable)}
    return errors
