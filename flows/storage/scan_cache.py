"""The scan cache: the trips and events of every scanned log, so that none is read twice.

If it is deleted, the next scan reads every log again, and the fleet table loses only the driving
whose logs are gone.
"""

import json
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from flows.storage.database import insert_rows
from flows.storage.schema import (
    DRIVING_COLUMNS,
    EVENT_COLUMNS,
    LOG_COLUMNS,
    MANOEUVRE_COLUMNS,
    TRIP_COLUMNS,
    decode_event,
    decode_trip,
    encode_event,
    encode_trip,
)
from signals.driving import Driving, Manoeuvre
from virem.detection.lists import EventList
from virem.selection.index import LogRecord, ScanIndex, TripSummary
from virem.selection.records import EventRecord

CACHE_FILE = "record.sqlite"

_IS_PRESENT = "+file IN (SELECT file FROM logs WHERE present)"

type TripRow[T] = tuple[str, int, T]
"""A file, the index of a trip among those of the file, and a value of that trip."""


@dataclass
class LogResult:
    """Everything that scanning one log produces."""

    log: LogRecord
    trips: list[TripSummary] = field(default_factory=list)
    records: list[EventRecord] = field(default_factory=list)
    driving: list[TripRow[Driving]] = field(default_factory=list)
    manoeuvres: list[TripRow[Manoeuvre]] = field(default_factory=list)
    is_unchanged: bool = False
    """Only the log's metadata has changed, so it was not parsed and its cached rows stay."""


class ScanCache:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._index: tuple[int, ScanIndex] | None = None

    def load_index(self) -> ScanIndex:
        """Return the logs and trips. They are read again only after a write."""
        execute, change_count = self._connection.execute, self._connection.total_changes
        if self._index is None or self._index[0] != change_count:
            logs = execute(f"SELECT {LOG_COLUMNS} FROM logs ORDER BY file")
            trips = execute(f"SELECT {TRIP_COLUMNS} FROM trips ORDER BY file, rowid")
            index = ScanIndex(
                {row[0]: LogRecord._make(row) for row in logs},
                list(map(decode_trip, trips)),
                frozenset(file for (file,) in execute("SELECT file FROM waiting")),
            )
            self._index = change_count, index
        return self._index[1]

    def iter_driving(self) -> Iterator[TripRow[Driving]]:
        rows = self._connection.execute(f"SELECT file, trip_index, {DRIVING_COLUMNS} FROM driving")
        return ((row[0], row[1], Driving(*row[2:])) for row in rows)

    def iter_manoeuvres(self) -> Iterator[TripRow[Manoeuvre]]:
        query = f"SELECT file, trip_index, {MANOEUVRE_COLUMNS} FROM manoeuvres"
        rows = self._connection.execute(query)
        return ((row[0], row[1], Manoeuvre._make(row[2:])) for row in rows)

    def load_candidates(self, min_score: float, files: Collection[str] = ()) -> list[EventRecord]:
        """Return the present logs' events that reach `min_score`, have a list or are in `files`."""
        condition = "p_crash >= ? OR event_list OR file IN (SELECT value FROM json_each(?))"
        return self._select(f"{_IS_PRESENT} AND ({condition})", min_score, json.dumps(list(files)))

    def load_events(self, file: str) -> list[EventRecord]:
        return self._select("file = ?", file)

    def load_trace(self, record: EventRecord) -> bytes | None:
        """Return the serialised trace of a cached event. None if the event is not cached."""
        query = (
            "SELECT trace FROM events"
            " WHERE file = ? AND fingerprint = ? AND peak_index = ? AND time_s = ?"
        )
        row = self._connection.execute(query, (record.file, *record.event.key)).fetchone()
        return row and row[0]

    def find_ranked_score(self, rank: int) -> float:
        """Return the `rank`th highest P(crash) in the present logs, or 0 if there are fewer.

        Sensor faults are not ranked.
        """
        query = (
            f"SELECT p_crash FROM events WHERE {_IS_PRESENT} AND event_list != ?"
            " ORDER BY p_crash DESC LIMIT 1 OFFSET ?"
        )
        row = self._connection.execute(query, (int(EventList.SENSOR_FAULTS), rank - 1)).fetchone()
        return row[0] if row else 0.0

    def count_guaranteed_events(self) -> int:
        query = f"SELECT count(guarantee) FROM events WHERE {_IS_PRESENT}"
        return self._connection.execute(query).fetchone()[0]

    def save_results(self, results: Collection[LogResult]) -> None:
        """Replace the rows of some logs, in one transaction."""
        connection = self._connection
        changed = [result for result in results if not result.is_unchanged]
        events = [
            (
                *encode_event(record),
                event.probabilities.crash,
                event.trace and event.trace.to_bytes(),
            )
            for result in changed
            for record in result.records
            for event in [record.event]
        ]
        trips = [encode_trip(trip) for result in changed for trip in result.trips]
        driving = [(file, i, *week) for result in changed for file, i, week in result.driving]
        manoeuvres = [(file, i, *row) for result in changed for file, i, row in result.manoeuvres]
        files = [(result.log.file,) for result in changed]
        with connection:
            for table in "trips", "events", "driving", "manoeuvres":
                connection.executemany(f"DELETE FROM {table} WHERE file = ?", files)
            insert_rows(connection, "logs", LOG_COLUMNS, (result.log for result in results))
            insert_rows(connection, "trips", TRIP_COLUMNS, trips)
            insert_rows(connection, "driving", f"file, trip_index, {DRIVING_COLUMNS}", driving)
            insert_rows(
                connection, "manoeuvres", f"file, trip_index, {MANOEUVRE_COLUMNS}", manoeuvres
            )
            insert_rows(connection, "events", f"{EVENT_COLUMNS}, p_crash, trace", events)

    def set_present_files(self, files: Collection[str]) -> None:
        rows = self._connection.execute("SELECT file, present FROM logs")
        changes = [(not present, file) for file, present in rows if present != (file in files)]
        with self._connection:
            self._connection.executemany("UPDATE logs SET present = ? WHERE file = ?", changes)

    def defer_files(self, files: Iterable[str], timeout_s: float) -> set[str]:
        """Record the files that are being written. Return those deferred for under `timeout_s`."""
        start_times, now = (
            dict(self._connection.execute("SELECT file, since FROM waiting")),
            time.time(),
        )
        rows = [(file, start_times.get(file, now)) for file in files]
        rows = [(file, start) for file, start in rows if now - start < timeout_s]
        with self._connection:
            self._connection.execute("DELETE FROM waiting WHERE true")
            insert_rows(self._connection, "waiting", "file, since", rows)
        return {file for file, _ in rows}

    def _select(self, condition: str, *parameters: object) -> list[EventRecord]:
        query = f"SELECT {EVENT_COLUMNS} FROM events WHERE {condition} ORDER BY file, rowid"
        return list(map(decode_event, self._connection.execute(query, parameters)))
