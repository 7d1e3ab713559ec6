"""The event tables of the review database: all that showing an event needs, without its log."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from flows.storage.database import insert_rows, iter_write_batches
from flows.storage.schema import EVENT_COLUMNS, decode_event, encode_event
from signals.windows import SHAPE
from virem.detection.lists import EventList
from virem.detection.trace import EventTrace
from virem.selection.records import EventRecord, Precedent

_PRECEDENT_COLUMNS = "trip, time, level, conflict, distance, distant, simulated, window"
_ATTRIBUTION_KEY = "model_checksum || fingerprint || peak_index"


class EventTable:
    """Every event that has ever been in one of the three lists. None is deleted."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._records: dict[str, EventRecord] | None = None

    def load(self, event_id: str | None = None) -> Mapping[str, EventRecord]:
        """Return all events by id, or only the one with `event_id`.

        The whole table is read once for each connection, and then kept up to date by `save`.
        """
        if event_id is not None:
            return self._select("WHERE id = ?", event_id)
        if self._records is None:
            self._records = self._select()
        return self._records

    def load_copies(self, event_id: str) -> Mapping[str, EventRecord]:
        """Return an event and the records of the same impact in other logs, by id."""
        original = "(SELECT coalesce(duplicate_of, id) FROM events WHERE id = ?1)"
        return self._select(f"WHERE id = {original} OR duplicate_of = {original}", event_id)

    def save(
        self,
        records: Iterable[EventRecord],
        load_trace: Callable[[EventRecord], bytes | None] = lambda record: None,
    ) -> None:
        """Insert or replace events, each in one transaction with its trace.

        Args:
            records: The events, with their ids.
            load_trace: Returns the serialised trace of an event that carries none. With None,
                which is the default, the stored trace stays.
        """
        for batch in iter_write_batches(records):
            rows = [encode_event(record) for record in batch]
            traces = [
                (
                    record.id,
                    trace.to_bytes() if (trace := record.event.trace) else load_trace(record),
                )
                for record in batch
            ]
            with self._connection:
                insert_rows(self._connection, "events", EVENT_COLUMNS, rows)
                insert_rows(self._connection, "traces", "id, trace", (t for t in traces if t[1]))
            if self._records is not None:
                self._records |= {record.id: record for record in batch}

    def count(self) -> int:
        return self._connection.execute("SELECT count(*) FROM events").fetchone()[0]

    def get_newest_listing_scan(self) -> int:
        """Return the number of the last scan that added an event to the crash list, or 0."""
        query = "SELECT coalesce(max(first_scan), 0) FROM events WHERE event_list = ?"
        return self._fetch(query, int(EventList.CRASHES))[0][0]

    def load_trace(self, event_id: str) -> EventTrace | None:
        rows = self._fetch("SELECT trace FROM traces WHERE id = ?", event_id)
        return EventTrace.from_bytes(rows[0][0]) if rows else None

    def load_attribution(self, event_id: str) -> np.ndarray | None:
        """Return the (5, 3) Shapley values, if they were computed for the event's current model."""
        query = (
            "SELECT shapley_values FROM attributions JOIN events USING (id)"
            f" WHERE id = ? AND key = {_ATTRIBUTION_KEY}"
        )
        rows = self._fetch(query, event_id)
        return np.array(json.loads(rows[0][0])) if rows else None

    def save_attributions(self, attributions: Mapping[str, np.ndarray]) -> None:
        query = (
            "REPLACE INTO attributions (id, key, shapley_values)"
            f" SELECT id, {_ATTRIBUTION_KEY}, ? FROM events WHERE id = ?"
        )
        rows = [(json.dumps(values.round(6).tolist()), key) for key, values in attributions.items()]
        with self._connection:
            self._connection.executemany(query, rows)

    def load_precedents(self, event_id: str) -> list[Precedent]:
        query = f"SELECT {_PRECEDENT_COLUMNS} FROM precedents WHERE id = ? ORDER BY rowid"
        return [
            Precedent._make(
                (*fields, bool(distant), bool(simulated), np.ndarray(SHAPE, "<f4", window))
            )
            for *fields, distant, simulated, window in self._fetch(query, event_id)
        ]

    def save_precedents(self, precedents: Mapping[str, Sequence[Precedent]]) -> None:
        """Replace the precedents of the events whose ids are the keys."""
        stored_ids = {event_id for (event_id,) in self._fetch("SELECT DISTINCT id FROM precedents")}
        changed_ids = [key for key, values in precedents.items() if values or key in stored_ids]
        for ids in iter_write_batches(changed_ids):
            rows = [
                (event_id, *precedent[:-1], precedent.window.astype("<f4").tobytes())
                for event_id in ids
                for precedent in precedents[event_id]
            ]
            with self._connection:
                self._connection.executemany(
                    "DELETE FROM precedents WHERE id = ?", zip(ids, strict=True)
                )
                insert_rows(self._connection, "precedents", f"id, {_PRECEDENT_COLUMNS}", rows)

    def _select(self, condition: str = "", *parameters: object) -> dict[str, EventRecord]:
        rows = self._fetch(f"SELECT {EVENT_COLUMNS} FROM events {condition}", *parameters)
        return {record.id: record for record in map(decode_event, rows)}

    def _fetch(self, query: str, *parameters: object) -> list[tuple]:
        """Fetch all rows at once, so that no writer waits while they are processed."""
        return self._connection.execute(query, parameters).fetchall()
