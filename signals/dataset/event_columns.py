"""Column mapping for events tables: ours, SHRP2's, SynSHRP2's, and those without a header."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from signals.errors import InputError
from signals.io.tables import prefix_errors, read_table
from signals.logs.settings import EventsLayout, LogSettings

TIME_ROLES = ("time", "start", "end")

_COLUMN_NAMES = {
    "trip": "trip event_id trip_id trip_name file file_name",
    "time": "time timestamp event_time date_time impact_proximity",
    "level": "level event_severity_1 event_severity severity event_type",
    "start": "start start_time event_start",
    "end": "end end_time event_end",
    "grade": "crash_severity_1 crash_severity",
    "date": "date",
    "vehicle": "vehicle vehicle_id anonymous_participant_id",
    "conflict": "conflict incident_type_1 incident_type",
    "reaction": "reaction",
    "second level": "event_severity_2",
    "second grade": "crash_severity_2",
    "second conflict": "incident_type_2",
}
_UNITS = {"s": "s", "sec": "s", "seconds": "s", "ms": "ms", "us": "us", "ns": "ns"}
_MISSING_VALUE = r"(?i)^(\(?null\)?|#?n/?a|nan|not applicable|-)$"
_SHRP2_MISSING_VALUE = r"^-(1|99)(\.0*)?$"


@dataclass(frozen=True)
class EventColumns:
    """An events table with its columns renamed to their roles."""

    table: pl.DataFrame
    """A column for each role that it has, with null for any missing-value sentinel."""
    units: dict[str, str | None]
    """The unit of each time column, or None if unknown."""
    by_event_id: bool
    is_shrp2: bool
    """If so, each event has a clip of its own, in which it needs no time."""
    restarts_clock: bool


def read_event_columns(path: Path, layout: EventsLayout, settings: LogSettings) -> EventColumns:
    """Read an events table, and map its columns by `layout` or else by their names."""
    names = {role: _list_column_aliases(role) for role in _COLUMN_NAMES}
    expected_names = [*list(_COLUMN_NAMES)[:4], *(name for role in names for name in names[role])]
    table = read_table(
        path, dict.fromkeys(expected_names), layout.columns.values(), settings.encoding
    )
    column_by_role: dict[str, str] = {
        role: str(column) for role, column in layout.columns.items() if str(column) in table
    } or {role: name for role in names for name in reversed(names[role]) if name in table}
    by_event_id = column_by_role.get("trip") in ("event_id", "eventid")
    has_numbered_level = any(
        column_by_role.get(role, "").endswith("1") for role in ("level", "grade")
    )
    is_shrp2 = has_numbered_level or ("grade" in column_by_role and by_event_id)
    is_synshrp2 = is_shrp2 and "impact" in table
    if is_synshrp2:
        column_by_role.setdefault("time", "impact")
    if "grade" in column_by_role:
        column_by_role.setdefault("level", column_by_role["grade"])
    with prefix_errors(path):
        _require_columns(column_by_role, table)

    def select_cells(role: str) -> pl.Expr:
        column = pl.col(column_by_role[role])
        if role in ("trip", "vehicle", "level"):
            return column
        missing = f"{_MISSING_VALUE}|{_SHRP2_MISSING_VALUE}" if is_shrp2 else _MISSING_VALUE
        return pl.when(~column.str.contains(missing)).then(column)

    default_unit = "ms" if is_shrp2 else layout.time_unit
    units = {
        role: settings.event_time_unit or _UNITS.get(name.rpartition("_")[2]) or default_unit
        for role, name in column_by_role.items()
        if role in TIME_ROLES
    }
    table = table.select("line", **{role: select_cells(role) for role in column_by_role})
    return EventColumns(table, units, by_event_id, is_shrp2, is_synshrp2)


def _list_column_aliases(role: str) -> list[str]:
    """Return the names that `read_table` may give a role's column, such as `eventseverity1`."""
    names = [
        alias
        for name in _COLUMN_NAMES[role].split()
        for alias in (name, name.replace("_1", "1").replace("_2", "2"), name.replace("_", ""))
    ]
    with_units = [f"{name}_{unit}" for name in names for unit in _UNITS if role in TIME_ROLES]
    return list(dict.fromkeys([*names, *with_units]))


def _require_columns(column_by_role: dict[str, str], table: pl.DataFrame) -> None:
    has_time = "time" in column_by_role or {"start", "end"} <= column_by_role.keys()
    for name, present in (
        ("trip", "trip" in column_by_role),
        ("time", has_time),
        ("level", "level" in column_by_role),
    ):
        if not present:
            raise InputError(
                f"The table has no {name} column, only {', '.join(table.columns[:-1][:20])}. "
                "An events table has trip, time and level, or start and end in place of time."
            )
