"""The review database: every event that was ever listed, and its verdicts, notes and claims.

It is the one file of a scan that cannot be regenerated.
"""

import sqlite3

from flows.storage.alerts import AlertTable
from flows.storage.database import insert_rows
from flows.storage.events import EventTable
from flows.storage.manoeuvres import ManoeuvreTable
from flows.storage.reviews import ReviewLog
from flows.storage.schema import DRIVING_COLUMNS
from signals.driving import Driving, VehicleWeek

DATABASE_FILE = "ledger.sqlite"

_WEEK_COLUMNS = f"vehicle, frozen, clipping, loose, {DRIVING_COLUMNS}"


class ReviewDatabase:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.events = EventTable(connection)
        self.reviews = ReviewLog(connection)
        self.manoeuvres = ManoeuvreTable(connection)
        self.alerts = AlertTable(connection)

    def get_last_scan(self) -> tuple[int, str]:
        """Return the number and settings JSON of the last finished scan. Before any, (0, "")."""
        rows = self._fetch("SELECT number, settings FROM scans ORDER BY number DESC LIMIT 1")
        return rows[0] if rows else (0, "")

    def add_scan(self, scan_number: int, settings_json: str) -> None:
        self._insert("scans", "number, settings", scan_number, settings_json)

    def load_weeks(self) -> list[VehicleWeek]:
        rows = self._fetch(f"SELECT {_WEEK_COLUMNS} FROM weeks ORDER BY rowid")
        return [VehicleWeek._make((*row[:4], Driving(*row[4:]))) for row in rows]

    def save_weeks(self, weeks: list[VehicleWeek]) -> None:
        if weeks != self.load_weeks():
            with self.connection:
                self.connection.execute("DELETE FROM weeks")
                rows = [(*week[:-1], *week.driving) for week in weeks]
                insert_rows(self.connection, "weeks", _WEEK_COLUMNS, rows)

    def has_spreadsheet(self, digest: str) -> bool:
        """Whether a CSV file with this hash is known to hold no verdict that is not recorded."""
        return bool(self._fetch("SELECT 1 FROM sheets WHERE digest = ?", digest))

    def add_spreadsheet(self, digest: str) -> None:
        self._insert("sheets", "digest", digest)

    def get_value(self, name: str) -> str | None:
        """Return an entry of the key-value table, or None."""
        rows = self._fetch("SELECT value FROM latest WHERE name = ?", name)
        return rows[0][0] if rows else None

    def set_value(self, name: str, value: str) -> None:
        if value != self.get_value(name):
            self._insert("latest", "name, value", name, value)

    def _insert(self, table: str, columns: str, *values: object) -> None:
        with self.connection:
            insert_rows(self.connection, table, columns, [values])

    def _fetch(self, query: str, *parameters: object) -> list[tuple]:
        return self.connection.execute(query, parameters).fetchall()
