"""Companion tables: the GPS fixes, gravity and calendar times that are logged beside a table."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from signals.clock import TICKS_PER_SECOND, Clock
from signals.errors import InputError
from signals.logs.clean.missing_values import hold_values, invalidate_navigation
from signals.logs.columns.recognition import (
    NAVIGATION_ROLES,
    ColumnCandidates,
    RecognizedFormat,
    classify_header,
    locate_columns,
)
from signals.logs.columns.tokens import tokenize
from signals.logs.parse.loading import LoadedTable, load_table
from signals.logs.parse.source_table import SourceTable
from signals.logs.settings import Layout, LogFormat, LogSettings
from signals.trip import AXES

_CALENDAR_ROLES = {
    "event": "event",
    "experiment time": "elapsed",
    "system time": "epoch",
    "system time text": "zone",
    "recording timezone": "zone",
}
_CALENDAR_SCHEMA = pl.Schema(
    {"event": pl.String, "elapsed": pl.Float64, "epoch": pl.Float64, "zone": pl.String}
)


def join_gps_table(
    loaded: LoadedTable, table: SourceTable, clock: Clock, settings: LogSettings
) -> str | None:
    """Add the GPS companion's speed and position to `loaded`, and return its speed unit, if any.

    Args:
        loaded: The log's columns, with times in seconds.
        table: The log's format and companions.
        clock: The format of the log's times, whose unit is the companion's default.
        settings: The user's settings.
    """
    layout = table.recognized.format.gps

    def find_columns(header: Sequence[str]) -> ColumnCandidates:
        candidates = locate_columns(layout, header) if layout else classify_header(tuple(header))
        indices = {role: i for role, i in candidates.indices.items() if role != "unknown"}
        has_navigation = indices.keys() & NAVIGATION_ROLES
        return ColumnCandidates(candidates.names, (), indices if has_navigation else {})

    gps = _load_companion(table, "gps", layout, find_columns, settings)
    if gps is None or "time" not in gps.columns.indices or len(gps.labels) > 1:
        return None
    fixes = gps.readings[np.argsort(gps.readings.time, kind="stable")]
    fixes.time /= TICKS_PER_SECOND["s" if gps.clock else gps.columns.units.get("time", clock.unit)]
    invalidate_navigation(fixes.navigation)
    for role, values in fixes.navigation.items():
        loaded.readings.navigation[role] = hold_values(fixes.time, values, loaded.readings.time)
    return (layout and layout.speed_unit) or gps.columns.units.get("speed")


def read_gravity_table(table: SourceTable, settings: LogSettings) -> np.ndarray | None:
    """Return the (3,) median reading of the gravity companion of `table`, or None."""

    def find_columns(header: Sequence[str]) -> ColumnCandidates:
        indices = {a: i for a in AXES for i, name in enumerate(header) if a in tokenize(name)}
        return ColumnCandidates(tuple(header), (indices,) if len(indices) == 3 else (), {})

    gravity = _load_companion(table, "gravity", None, find_columns, settings)
    if gravity is None:
        return None
    reading = np.median(np.nan_to_num(gravity.readings.accel), axis=1)
    return reading * table.recognized.format.signs if reading.any() else None


def read_calendar_table(table: SourceTable) -> pl.DataFrame:
    """Return when the recording of `table` started and resumed, and in which time zone.

    The frame has the columns event, elapsed, epoch and zone, and at least one row.
    """
    indices: dict[str, int] = {}

    def recognize(header: Sequence[str]) -> RecognizedFormat:
        for index, name in enumerate(header):
            if role := _CALENDAR_ROLES.get(name.strip().lower()):
                indices[role] = index
        if not indices:
            raise InputError("It has no calendar columns.")
        candidates = ColumnCandidates(tuple(header), (), {"zone": (*indices.values(),)})
        return RecognizedFormat("", LogFormat(), candidates)

    events = _CALENDAR_SCHEMA.to_frame().clear(1)
    with suppress(InputError, KeyError):
        frame, _ = next(table.companions["calendar"](recognize).blocks)
        if len(frame):
            columns = {role: frame[str(index)].cast(pl.String) for role, index in indices.items()}
            absent = dict.fromkeys(_CALENDAR_SCHEMA.keys() - columns.keys())
            events = pl.DataFrame(columns).with_columns(**absent)
    numbers = pl.col("elapsed", "epoch").cast(pl.String).str.replace(",", ".")
    return events.with_columns(numbers.cast(pl.Float64, strict=False)).cast(_CALENDAR_SCHEMA)


def _load_companion(
    table: SourceTable,
    kind: str,
    layout: Layout | None,
    find_columns: Callable[[Sequence[str]], ColumnCandidates],
    settings: LogSettings,
) -> LoadedTable | None:
    """Return None if there is no such companion, or if its sensor wrote nothing."""

    def recognize(header: Sequence[str]) -> RecognizedFormat:
        candidates = find_columns(header)
        if not candidates.roles:
            raise InputError(f"It has no {kind} columns.")
        return RecognizedFormat(kind, LogFormat(header=not layout or layout.header), candidates)

    if kind in table.companions:
        with suppress(InputError):
            return load_table(table.companions[kind](recognize), settings)
    return None
