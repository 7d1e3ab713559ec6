"""Backups of the review database: one copy for each of the last days on which it changed."""

import sqlite3
from contextlib import suppress
from datetime import date
from pathlib import Path

from flows.storage.database import copy_database
from flows.storage.review_database import DATABASE_FILE, ReviewDatabase

BACKUP_DIRECTORY = "backups"
MAX_BACKUP_COUNT = 7

_STATE_KEY = "backup"
_REVIEW_TABLES = (
    *("verdicts", "notes", "claims", "imported_claims", "claim_matches"),
    *("alerts", "notifications", "scans"),
)


def list_backups(scan_directory: Path) -> list[Path]:
    """Return the backup files, oldest first."""
    return sorted((scan_directory / BACKUP_DIRECTORY).glob("ledger-????-??-??.sqlite"))


def update_backup(scan_directory: Path, database: ReviewDatabase) -> None:
    """Write today's backup, unless the newest one has every event, verdict, note and claim."""
    event_count = f"{database.events.count()} events, "
    state = f"{event_count}revision {database.reviews.get_revision()}"
    saved_state = database.get_value(_STATE_KEY) or ""
    if state == saved_state and list_backups(scan_directory):
        return
    path = scan_directory / BACKUP_DIRECTORY / f"ledger-{date.today()}.sqlite"
    has_events = saved_state.startswith(event_count) and path.exists()
    if not (has_events and _copy_review_tables(database.connection, path)):
        copy_database(database.connection, path)
    database.set_value(_STATE_KEY, state)
    for expired in list_backups(scan_directory)[:-MAX_BACKUP_COUNT]:
        expired.unlink()


def describe_restoration(scan_directory: Path) -> str:
    """Return the instructions for restoring a lost review database."""
    if backups := list_backups(scan_directory):
        return f"To restore it, copy {backups[-1]} to {scan_directory / DATABASE_FILE}."
    return (
        "Restore your own backup of it. If there is none, scan into a new directory, and pass this "
        "directory's detections.csv to `virem review` there."
    )


def _copy_review_tables(connection: sqlite3.Connection, path: Path) -> bool:
    """Update an existing backup without copying its events. Return whether that succeeded."""
    with suppress(sqlite3.DatabaseError):
        connection.execute("ATTACH ? AS backup", (str(path),))
        try:
            with connection:
                for table in _REVIEW_TABLES:
                    connection.execute(f"REPLACE INTO backup.{table} SELECT * FROM main.{table}")
            return True
        finally:
            connection.execute("DETACH backup")
    return False
