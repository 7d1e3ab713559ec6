"""A scan's output directory with its two databases. One process at a time locks it."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from flows.config.scan import COMMAND
from flows.runtime import console
from flows.runtime.outputs import reserve_directory
from flows.storage import migrations
from flows.storage.backups import BACKUP_DIRECTORY, describe_restoration, list_backups
from flows.storage.database import open_database
from flows.storage.review_database import DATABASE_FILE, ReviewDatabase
from flows.storage.scan_cache import CACHE_FILE, ScanCache
from signals.errors import InputError
from signals.io.atomic import TEMPORARY_SUFFIX

DETECTIONS_FILE = "detections.csv"


@dataclass(frozen=True)
class ScanDirectory:
    path: Path
    cache: ScanCache
    database: ReviewDatabase


@contextmanager
def open_scan_directory(path: Path) -> Iterator[ScanDirectory]:
    """Create or lock the directory, and open its databases. A process that dies frees its lock."""
    reserve_directory(path, COMMAND)
    lock = FileLock(path / ".lock")
    with ExitStack() as stack:
        try:
            stack.enter_context(lock.acquire(blocking=False))
        except Timeout:
            console.warn(f"Waiting for another command that is using {path}.")
            stack.enter_context(lock)
        _delete_temporary_files(path)
        # The review database is created first, so a cache without one means that it was lost.
        database = stack.enter_context(open_review_database(path))
        remedy = "Delete it and scan again: every log will be read again, and no verdict is lost."
        connection = stack.enter_context(
            open_database(path / CACHE_FILE, migrations.CACHE_STEPS, remedy)
        )
        yield ScanDirectory(path, ScanCache(connection), database)


@contextmanager
def open_review_database(scan_directory: Path) -> Iterator[ReviewDatabase]:
    """Open the review database without the lock, so that a verdict does not wait for a scan."""
    with open_database(
        scan_directory / DATABASE_FILE,
        migrations.REVIEW_STEPS,
        f"It holds this directory's verdicts. {describe_restoration(scan_directory)}",
        keep_original=True,
        must_exist=_had_database(scan_directory) or (scan_directory / DETECTIONS_FILE).exists(),
    ) as connection:
        yield ReviewDatabase(connection)


def is_scanned(path: Path) -> bool:
    return (path / DATABASE_FILE).is_file() or _had_database(path)


def require_scanned(path: Path) -> None:
    if not is_scanned(path):
        raise InputError(f"{path} holds no scan. Give the directory that `virem scan --out` wrote.")


def _had_database(path: Path) -> bool:
    return (path / CACHE_FILE).exists() or bool(list_backups(path))


def _delete_temporary_files(directory: Path) -> None:
    """Delete what a killed command left behind."""
    pattern = f".*{TEMPORARY_SUFFIX}"
    for path in [*directory.glob(pattern), *directory.glob(f"{BACKUP_DIRECTORY}/{pattern}*")]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
