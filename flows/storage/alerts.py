"""Alerts: the severe crashes that have been announced to Prefect, and those sent to a person."""

import sqlite3


class AlertTable:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def get_announced_ids(self) -> set[str]:
        return self._select_ids("SELECT id FROM alerts WHERE announced IS NOT NULL")

    def mark_announced(self, event_id: str, level: str) -> None:
        query = "REPLACE INTO alerts (id, level, announced) VALUES (?, ?, CURRENT_TIMESTAMP)"
        with self._connection:
            self._connection.execute(query, (event_id, level))

    def get_sent_ids(self) -> set[str]:
        return self._select_ids("SELECT id FROM notifications")

    def mark_sent(self, event_id: str) -> None:
        with self._connection:
            self._connection.execute("REPLACE INTO notifications (id) VALUES (?)", (event_id,))

    def _select_ids(self, query: str) -> set[str]:
        return {event_id for (event_id,) in self._connection.execute(query).fetchall()}
