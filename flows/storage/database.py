"""SQLite databases with ordered migrations, consistent copies and short transactions."""

import errno
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import batched
from pathlib import Path

import numpy as np

from flows.storage.conversions import register_conversions
from signals.errors import InputError
from signals.io.atomic import write_atomically

BUSY_TIMEOUT_S = 30
ROW_BATCH_SIZE = 500
"""A longer transaction on the review database would delay a verdict."""

_MAX_PAUSE_S = 0.1
_COPY_PAGE_COUNT = 4096
_CORRUPTION_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


# sqlite3 would store a NumPy scalar as a blob, which compares equal to no number.
for _code in "?" + np.typecodes["AllInteger"] + np.typecodes["Float"]:
    sqlite3.register_adapter(np.dtype(_code).type, float if np.dtype(_code).kind == "f" else int)


@contextmanager
def open_database(
    path: Path,
    steps: Sequence[str],
    remedy: str,
    *,
    keep_original: bool = False,
    must_exist: bool = False,
) -> Iterator[sqlite3.Connection]:
    """Open the database at `path`, and create or migrate it.

    Args:
        path: The database file.
        steps: SQL scripts. Step n takes the database from version n − 1 to n.
        remedy: The advice in the error message if it is damaged or lost.
        keep_original: Copy it before a migration, to a name such as ledger.version-1.sqlite.
        must_exist: It has been created before, so it is lost if it is missing or empty.

    Raises:
        InputError: It is damaged or lost, or from a newer release.
        OSError: It cannot be read or written.
    """
    if must_exist and not path.exists():
        raise InputError(f"{path} is missing. {remedy}")
    try:
        with closing(sqlite3.connect(path, timeout=BUSY_TIMEOUT_S)) as connection:
            if must_exist and not _get_version(connection):
                raise InputError(f"{path} has been emptied. {remedy}")
            _migrate_database(connection, path, steps, keep_original)
            yield connection
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_FULL:
            raise OSError(errno.ENOSPC, str(error), str(path.parent)) from error
        if code not in _CORRUPTION_CODES:
            raise OSError(f"The scan's state in {path.parent} cannot be used: {error}.") from error
        if is_intact(path):
            raise  # The damaged database is another one, opened in an enclosing block.
        raise InputError(f"{path} is damaged ({error}). {remedy}") from error


def is_intact(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path, timeout=BUSY_TIMEOUT_S)) as connection:
            return connection.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
    except sqlite3.DatabaseError:
        return False


def copy_database(connection: sqlite3.Connection, path: Path) -> None:
    """Write a consistent copy, even during other writes. A damaged copy never replaces `path`."""
    with write_atomically(path) as temporary_path:
        with closing(sqlite3.connect(temporary_path)) as target:
            connection.backup(target, pages=_COPY_PAGE_COUNT, sleep=0.005)
        if not is_intact(temporary_path):
            error = sqlite3.DatabaseError("it fails SQLite's integrity check")
            error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
            raise error


def insert_rows(
    connection: sqlite3.Connection, table: str, columns: str, rows: Iterable[Sequence[object]]
) -> None:
    """Insert or replace `rows`. `columns` is a comma-separated list of names."""
    placeholders = "?" + ", ?" * columns.count(",")
    connection.executemany(f"REPLACE INTO {table} ({columns}) VALUES ({placeholders})", rows)


def iter_write_batches[Item](items: Iterable[Item]) -> Iterator[tuple[Item, ...]]:
    """Yield one transaction's items at a time, and pause for as long as the last one took.

    SQLite does not queue writers, so a verdict is written only if it finds the database unlocked.
    """
    duration_s = 0.0
    for batch in batched(items, ROW_BATCH_SIZE, strict=False):
        time.sleep(min(duration_s, _MAX_PAUSE_S))
        start_s = time.monotonic()
        yield batch
        duration_s = time.monotonic() - start_s


def escape_surrogates(name: object) -> str:
    """Return `name` as text that can be stored. A file name need not be valid Unicode."""
    return str(name).encode(errors="backslashreplace").decode()


def _get_version(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def _migrate_database(
    connection: sqlite3.Connection, path: Path, steps: Sequence[str], keep_original: bool
) -> None:
    version = _get_version(connection)
    if version > len(steps):
        raise InputError(
            f"{path} has format version {version}, from a newer virem. This one reads up to "
            f"version {len(steps)}. Upgrade to open it."
        )
    if version == len(steps):
        return
    if version and keep_original:
        copy_database(connection, path.with_suffix(f".version-{version}{path.suffix}"))
    register_conversions(connection)
    script = "".join(steps[version:])
    try:
        connection.executescript(
            f"BEGIN IMMEDIATE; {script} PRAGMA user_version = {len(steps)}; COMMIT"
        )
    except sqlite3.OperationalError:
        connection.rollback()
        if _get_version(connection) != len(steps):  # Otherwise another process has migrated it.
            raise
