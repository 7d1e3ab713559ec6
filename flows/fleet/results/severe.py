"""Severe crashes: the detections that cause an alert or a notification."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flows.fleet.results.loading import load_summary
from flows.fleet.results.queue import load_queue
from flows.storage.directory import open_scan_directory
from flows.storage.review_database import ReviewDatabase
from reports.scan.results import ListedEvent

SEVERE_LEVELS = ("L1", "L2")


@contextmanager
def open_severe_crashes(scan_directory: Path) -> Iterator[tuple[ReviewDatabase, list[ListedEvent]]]:
    """Lock the directory, and yield its review database with the undismissed severe crashes."""
    with open_scan_directory(scan_directory) as directory:
        database, crashes = directory.database, []
        if summary := load_summary(database):
            crashes = [row for row in load_queue(database) if _is_severe(row, summary.threshold)]
        yield database, crashes


def _is_severe(listed: ListedEvent, threshold: float) -> bool:
    """The level alone is not enough: a top N or a claim can list an improbable L2."""
    if listed.category not in ("confirmed", "unreviewed"):
        return False
    event = listed.event
    is_probable = event.probabilities.crash >= threshold
    return bool(event.guarantee) or (is_probable and event.probabilities.level in SEVERE_LEVELS)
