"""Verdicts and notes: the records that a reviewer writes about an event."""

from collections.abc import Iterable
from typing import NamedTuple

UNREVIEWED = "unreviewed"
"""The verdict that retracts an earlier one."""
DISMISSALS = ("normal", "near-crash")
CRASH_VERDICTS = ("L1", "L2", "L3", "L4", "crash")


class Verdict(NamedTuple):
    """One row of the append-only verdict log."""

    revision: int
    event_id: str
    value: str
    """One of `CRASH_VERDICTS` or `DISMISSALS`, or `UNREVIEWED`."""
    reviewer: str | None
    recorded_at: str
    """UTC, as `YYYY-MM-DD HH:MM:SS`."""
    undoes: int | None = None
    """If set, this row cancels the verdict of that revision, whose `value` it repeats."""
    claim_id: int | None = None
    """If set, version 1 or 2 wrote this row for a matched claim. It is history only."""


class Note(NamedTuple):
    """One row of the append-only note log. An empty `text` deletes the event's note."""

    revision: int
    event_id: str
    text: str
    reviewer: str | None
    recorded_at: str


def resolve_verdicts(log: Iterable[Verdict]) -> dict[str, Verdict]:
    """Return each event's last verdict that a reviewer gave and did not undo.

    Args:
        log: Verdict rows in order of revision.
    """
    rows = list(log)
    undone = {row.undoes for row in rows}
    return {
        row.event_id: row
        for row in rows
        if row.undoes is None and row.claim_id is None and row.revision not in undone
    }
