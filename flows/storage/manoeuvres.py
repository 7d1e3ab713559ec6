"""The review database's table of harsh manoeuvres."""

import sqlite3
from collections.abc import Sequence

from flows.storage.database import insert_rows
from flows.storage.schema import MANOEUVRE_COLUMNS
from signals.driving import Manoeuvre

_FILTER = "(?1 = '' OR vehicle = ?1) AND (?2 = '' OR date >= ?2 AND date < date(?2, '+7 days'))"


class ManoeuvreTable:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def load(self, vehicle: str = "", week: str = "", limit: int = -1) -> list[Manoeuvre]:
        """Return manoeuvres, the latest first, and then the undated ones by trip.

        Args:
            vehicle: Return only this vehicle's. Default "", for all.
            week: Return only those of the week that starts on this ISO date. Default "", for all.
            limit: The maximum number. Default -1, for no limit.
        """
        query = (
            f"SELECT {MANOEUVRE_COLUMNS} FROM manoeuvres WHERE {_FILTER}"
            " ORDER BY date DESC, vehicle, trip, CAST(time AS REAL), time, kind LIMIT ?3"
        )
        return list(map(Manoeuvre._make, self._connection.execute(query, (vehicle, week, limit))))

    def count(self, vehicle: str = "", week: str = "") -> int:
        query = f"SELECT count(*) FROM manoeuvres WHERE {_FILTER}"
        return self._connection.execute(query, (vehicle, week)).fetchone()[0]

    def replace(self, manoeuvres: Sequence[Manoeuvre]) -> None:
        with self._connection:
            self._connection.execute("DELETE FROM manoeuvres WHERE true")
            insert_rows(self._connection, "manoeuvres", MANOEUVRE_COLUMNS, manoeuvres)
