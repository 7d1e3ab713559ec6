"""The events table: which trips hold a crash or a near-crash, when, and how severe."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from signals.clock import DAY_S, EPOCH_RANGE_S, SPREADSHEET_EPOCH_DAY, TICKS_PER_SECOND
from signals.dataset.event_columns import TIME_ROLES, EventColumns, read_event_columns
from signals.dataset.vocabulary import (
    KIND_RANKS,
    EventKind,
    parse_conflict,
    parse_outcome,
    parse_reaction,
)
from signals.errors import InputError
from signals.io.tables import prefix_errors
from signals.logs.discovery.naming import find_format_by_name
from signals.logs.discovery.source import LogFile
from signals.logs.names import normalize_identifier, normalize_trip_name
from signals.logs.parse.dates import parse_time_cells, prepend_dates
from signals.logs.settings import EventsLayout, LogSettings
from signals.trip import Trip

_EDGE_TOLERANCE_S = 2.5
"""An event this far outside a recording may still belong to its first or last peak."""


@dataclass(frozen=True)
class LabelledEvent:
    """One row of the events table."""

    trip: str
    start: float | datetime | None
    """As the table has it. None if the event is its whole clip."""
    end: float | datetime | None
    """None for an event with a single time."""
    kind: EventKind
    level: int | None = None
    """1 for L4, up to 4 for L1. None if it is ungraded, or no crash."""
    vehicle: str | None = None
    conflict: str | None = None
    reaction: str | None = None
    line: int = 0
    unit: str | None = None
    """The unit of its times, or "time of day", if the table or the settings say."""
    restarts_clock: bool = False
    """Whether its log's clock may count from the event's start, while the table's does not."""

    def matches_vehicle(self, vehicle: str | None) -> bool:
        """Return False only if both vehicles are known and differ, ignoring case."""
        return not (self.vehicle and vehicle) or self.vehicle.casefold() == vehicle.casefold()

    def resolve_span(self, trip: Trip) -> tuple[float, float] | None:
        """Return the start and end on `trip.time`, or None if they lie outside the trip."""
        if not self.matches_vehicle(trip.vehicle):
            return None
        first, last = float(trip.time[0]), float(trip.time[-1])
        if self.start is None:
            return first, last
        starts = self._list_interpretations(self.start, trip)
        ends = starts if self.end is None else self._list_interpretations(self.end, trip)
        spans = {
            (start, end)
            for start, end in zip(starts, ends, strict=True)
            if start <= last + _EDGE_TOLERANCE_S and end >= first - _EDGE_TOLERANCE_S
        }
        if not spans and self.restarts_clock and isinstance(self.start, float):
            end = self.end - self.start if isinstance(self.end, float) else None
            return replace(self, start=0.0, end=end, restarts_clock=False).resolve_span(trip)
        if len(spans) > 1:
            raise InputError(
                f"The time {self.start} on line {self.line} of the events table fits trip "
                f"{trip.name!r} in more than one unit. Set event_time_unit under [logs]."
            )
        return spans.pop() if spans else None

    def _list_interpretations(self, timestamp: float | datetime, trip: Trip) -> list[float]:
        """Return each time on the trip's clock that `timestamp` could mean."""
        clock, first = trip.clock, float(trip.time[0])
        if isinstance(timestamp, datetime):
            return [clock.to_seconds(timestamp, near=first)]
        if self.unit == "time of day" and clock.style != "number":
            return [clock.find_next_time_of_day(timestamp, first)]
        if self.unit is None:
            times_s = [clock.to_seconds(timestamp), timestamp]
        else:
            times_s = [timestamp / TICKS_PER_SECOND.get(self.unit, 1)]
        if first > EPOCH_RANGE_S[0]:
            # A small number counts from the start of the recording, or is a spreadsheet's date.
            times_s += [] if trip.piece else [first + times_s[-1]]
            if self.unit is None:
                times_s.append(
                    (timestamp - SPREADSHEET_EPOCH_DAY) * DAY_S - (clock.utc_offset_s or 0)
                )
        return times_s


def read_events(
    path: Path, settings: LogSettings, logs: Sequence[LogFile] = ()
) -> list[LabelledEvent]:
    """Read and validate an events table.

    Args:
        path: The table, in any layout that `read_event_columns` recognises.
        settings: They give the format, encoding, date order and time unit.
        logs: Each event's `trip` is resolved to the name of one of these. Default none.
    """
    log_format = settings.named_format or (
        find_format_by_name(logs[0].path, settings) if logs else None
    )
    columns = read_event_columns(
        path, log_format.events if log_format else EventsLayout(), settings
    )
    table = columns.table
    with prefix_errors(path):
        times = {
            role: parse_time_cells(
                prepend_dates(table[role], table["date"]) if "date" in table else table[role],
                settings.day_first,
            )
            for role in TIME_ROLES
            if role in table
        }
        resolve_trip = _build_trip_resolver(logs, columns.by_event_id)
        events = []
        for index, row in enumerate(table.iter_rows(named=True)):
            with prefix_errors(f"line {row['line']}"):
                timestamps = {role: times[role][index] for role in times}
                events.append(_parse_event(row, timestamps, columns, resolve_trip))
    return events


def _parse_event(
    row: dict[str, Any],
    timestamps: dict[str, float | datetime | None],
    columns: EventColumns,
    resolve_trip: Callable[[str, str | None], str],
) -> LabelledEvent:
    for role, timestamp in timestamps.items():
        if timestamp is None and row[role] is not None:
            raise InputError(
                f"The {role} {row[role]!r} is not a date or an unambiguous number. "
                "Write it like 1234.5 or 2027-01-31 14:05:09."
            )
    if row["trip"] is None:
        raise InputError("The trip is empty.")
    kind, level, conflict = _parse_worst_outcome(row)

    start, end = timestamps.get("start"), timestamps.get("end")
    role = "start"
    if start is None or end is None:
        role = next(
            (role for role in TIME_ROLES if timestamps.get(role) is not None),
            next(iter(timestamps)),
        )
        start, end = timestamps[role], None
        if columns.is_shrp2 and role != "time":  # The impact is seconds from either end.
            start = None
    elif not _is_ordered(start, end):
        raise InputError(f"The end {row['end']!r} does not come after the start {row['start']!r}.")
    if start is None and kind != "normal" and not columns.is_shrp2:
        raise InputError(f"The {kind} has no time.")

    vehicle = row.get("vehicle") and normalize_identifier(row["vehicle"])
    return LabelledEvent(
        resolve_trip(normalize_identifier(row["trip"]), vehicle),
        start,
        end,
        kind,
        level,
        vehicle,
        parse_conflict(conflict),
        parse_reaction(row.get("reaction")),
        row["line"],
        "time of day" if re.match(r"\d\d?:", row[role] or "") else columns.units[role],
        columns.restarts_clock and role == "start",
    )


def _parse_worst_outcome(row: dict[str, Any]) -> tuple[EventKind, int | None, str | None]:
    """Return the kind, level and conflict of the worse of a SHRP2 event's two parts."""
    parts = [(*parse_outcome(row["level"] or "", row.get("grade")), row.get("conflict"))]
    if second_level := row.get("second level") or row.get("second grade"):
        parts.append(
            (*parse_outcome(second_level, row.get("second grade")), row.get("second conflict"))
        )
    # An ungraded crash ranks between L4 and L3.
    return max(parts, key=lambda part: (KIND_RANKS[part[0]], part[1] or 1.5))


def _is_ordered(start: Any, end: Any) -> bool:
    try:
        return bool(start <= end)
    except TypeError:  # a number and a date, or a date with a zone and one without
        return False


def _build_trip_resolver(
    logs: Iterable[LogFile], by_event_id: bool
) -> Callable[[str, str | None], str]:
    """Return a lookup of trip names that ignores directories, extension, case and zero padding."""
    exact_names = set()
    logs_by_alias = defaultdict(list)
    for log in logs:
        exact_names.add(log.name)
        parts = normalize_identifier(log.path.as_posix()).split("/")
        names = [log.name, *("/".join(parts[-depth:]) for depth in range(1, len(parts) + 1))]
        if by_event_id:
            names.append(parts[-1].rpartition("_")[2])
        for key in {normalize_trip_name(name) for name in names}:
            logs_by_alias[key].append(log)

    def resolve_trip(trip: str, vehicle: str | None) -> str:
        matches = [] if trip in exact_names else logs_by_alias.get(normalize_trip_name(trip), [])
        if len(matches) > 1:
            matches = [
                log for log in matches if vehicle in (log.vehicle, *log.path.parts) and vehicle
            ] or matches
        if len(matches) > 1:
            raise InputError(
                f"The trip {trip!r} could be {matches[0].name!r} or {matches[1].name!r}. "
                "Write one of those."
            )
        return matches[0].name if matches else trip

    return resolve_trip
