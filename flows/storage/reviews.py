"""The review log: append-only tables of verdicts, notes and claims, and the claims' matches.

The three tables share one increasing revision number. A writer passes the revision that it last
read, and the write fails with `ConflictError` if that record has changed since.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from virem.selection.claims import Claim, ClaimMatch, ClaimStatus, ClaimVersion, resolve_case
from virem.selection.reviews import Reviews
from virem.selection.verdicts import Note, Verdict, resolve_verdicts

_VERDICT_COLUMNS = "revision, event_id, value, reviewer, recorded_at, undoes, claim_id"
_NOTE_COLUMNS = "revision, event_id, text, reviewer, recorded_at"
_VERSION_COLUMNS = "revision, claim_id, status, event_id, reviewer, recorded_at"
_CLAIM_COLUMNS = "vehicle, trip, time, within_s, date_only, level, reference, note"
_MATCH_COLUMNS = "claim_id, event_id, certain, reason, revision, search_key"


class ConflictError(Exception):
    """Another reviewer changed the record after the caller read it."""


class ReviewLog:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    @contextmanager
    def open_transaction(self) -> Iterator[None]:
        """Make the reads and writes in the block atomic. A nested block joins the outer one."""
        if self._connection.in_transaction:
            yield
            return
        with self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def open_snapshot(self) -> Iterator[None]:
        """Make all the reads in the block see one state of the log."""
        with self._connection:
            self._connection.execute("BEGIN")
            yield

    def get_revision(self) -> int:
        """Return the revision of the last verdict, note or claim version, or 0 if there is none."""
        maxima = ", ".join(
            f"(SELECT coalesce(max(revision), 0) FROM {table})"
            for table in ("verdicts", "notes", "claims")
        )
        return self._connection.execute(f"SELECT max({maxima})").fetchone()[0]

    def load(self, event_id: str | None = None) -> Reviews:
        """Return the current state of every event, or of the event `event_id` alone."""
        verdicts, matches = resolve_verdicts(self.list_verdicts(event_id)), self.get_matches()
        notes = {note.event_id: note for note in self.list_notes(event_id)}
        versions = {version.claim_id: version for version in self.list_claim_versions()}
        cases = [
            resolve_case(version, matches.get(claim_id), verdicts)
            for claim_id, version in versions.items()
        ]
        return Reviews(
            verdicts,
            {note.event_id: note for note in notes.values() if note.text},
            [case for case in cases if event_id in (None, case.event_id)],
        )

    def list_verdicts(self, event_id: str | None = None) -> list[Verdict]:
        return [Verdict(*row) for row in self._select("verdicts", _VERDICT_COLUMNS, event_id)]

    def list_notes(self, event_id: str | None = None) -> list[Note]:
        return [Note(*row) for row in self._select("notes", _NOTE_COLUMNS, event_id)]

    def list_claim_versions(self) -> list[ClaimVersion]:
        return [
            ClaimVersion._make([*row[:6], Claim(*row[6:])])
            for row in self._select("claims", f"{_VERSION_COLUMNS}, {_CLAIM_COLUMNS}")
        ]

    def list_changed_events(self, after_revision: int) -> set[str]:
        """Return the ids of the events that got a verdict or a note after `after_revision`."""
        query = (
            "SELECT event_id FROM verdicts WHERE revision > ?1"
            " UNION SELECT event_id FROM notes WHERE revision > ?1"
        )
        return {event_id for (event_id,) in self._connection.execute(query, [after_revision])}

    def get_matches(self) -> dict[int, ClaimMatch]:
        rows = self._select("claim_matches", _MATCH_COLUMNS)
        return {
            claim_id: ClaimMatch(event_id, bool(certain), *rest)
            for claim_id, event_id, certain, *rest in rows
        }

    def get_reviewed_scan(self, before_scan: int) -> int:
        """Return the last scan before `before_scan` after which a verdict was given, or 0."""
        query = "SELECT coalesce(max(scan), 0) FROM verdicts WHERE scan < ? AND claim_id IS NULL"
        return self._connection.execute(query, [before_scan]).fetchone()[0]

    def add_verdict(
        self, event_id: str, value: str, reviewer: str, base_revision: int | None = None
    ) -> int:
        """Append a verdict and return its revision.

        Raises:
            ConflictError: If the event has a verdict row later than `base_revision`.
        """
        with self.open_transaction():
            self._check_unchanged("verdicts", "event_id", event_id, base_revision)
            return self._append_verdict(event_id=event_id, value=value, reviewer=reviewer)

    def undo_verdict(self, event_id: str, revision: int, reviewer: str) -> int:
        """Cancel the verdict `revision`, which restores the one before. Return the new revision.

        Raises:
            ConflictError: If that is not the event's current verdict.
        """
        with self.open_transaction():
            verdict = resolve_verdicts(self.list_verdicts(event_id)).get(event_id)
            if verdict is None or verdict.revision != revision:
                raise ConflictError(f"Revision {revision} is not the verdict of {event_id}.")
            return self._append_verdict(
                event_id=event_id, value=verdict.value, reviewer=reviewer, undoes=revision
            )

    def add_note(
        self, event_id: str, text: str, reviewer: str, base_revision: int | None = None
    ) -> int:
        """Append a note, which replaces the event's current one, and return its revision.

        Raises:
            ConflictError: If the event has a note later than `base_revision`.
        """
        with self.open_transaction():
            self._check_unchanged("notes", "event_id", event_id, base_revision)
            return self._append("notes", event_id=event_id, text=text, reviewer=reviewer)

    def save_claim(
        self,
        claim: Claim,
        reviewer: str,
        base: ClaimVersion | None = None,
        *,
        status: ClaimStatus = "open",
        event_id: str | None = None,
    ) -> int:
        """Append the next version of the claim `base`, or a new claim. Return the claim's id.

        The claim's match is deleted if its `location` has changed.

        Raises:
            ConflictError: If `base` is not the claim's last version.
        """
        with self.open_transaction():
            if base:
                claim_id = base.claim_id
                self._check_unchanged("claims", "claim_id", claim_id, base.revision)
                if claim.location != base.claim.location:
                    query = "DELETE FROM claim_matches WHERE claim_id = ?"
                    self._connection.execute(query, [claim_id])
            else:
                query = "SELECT coalesce(max(claim_id), 0) + 1 FROM claims"
                claim_id = self._connection.execute(query).fetchone()[0]
            self._append(
                "claims",
                claim_id=claim_id,
                status=status,
                event_id=event_id,
                reviewer=reviewer,
                **dict(zip(_CLAIM_COLUMNS.split(", "), claim, strict=True)),
            )
        return claim_id

    def save_match(self, version: ClaimVersion, match: ClaimMatch) -> None:
        """Store the result of searching for `version`, unless the claim has changed since."""
        query = (
            f"REPLACE INTO claim_matches ({_MATCH_COLUMNS}) SELECT ?1, ?2, ?3, ?4, ?5, ?6"
            " WHERE (SELECT max(revision) FROM claims WHERE claim_id = ?1) = ?7"
        )
        with self.open_transaction():
            self._connection.execute(query, [version.claim_id, *match, version.revision])

    def get_imported_rows(self) -> dict[int, Claim]:
        """Return each imported claim as its file last stated it, by claim id."""
        rows = self._select("imported_claims", f"claim_id, {_CLAIM_COLUMNS}")
        return {claim_id: Claim(*fields) for claim_id, *fields in rows}

    def save_imported_row(self, claim_id: int, row: Claim) -> None:
        placeholders = ", ?" * len(row)
        query = (
            f"REPLACE INTO imported_claims (claim_id, {_CLAIM_COLUMNS}) VALUES (?{placeholders})"
        )
        with self.open_transaction():
            self._connection.execute(query, [claim_id, *row])

    def _select(self, table: str, columns: str, event_id: str | None = None) -> list[tuple]:
        condition, parameters = ("WHERE event_id = ?", [event_id]) if event_id else ("", [])
        query = f"SELECT {columns} FROM {table} {condition} ORDER BY rowid"
        return self._connection.execute(query, parameters).fetchall()

    def _check_unchanged(
        self, table: str, column: str, key: object, base_revision: int | None
    ) -> None:
        query = f"SELECT 1 FROM {table} WHERE {column} = ? AND revision > ?"
        if self._connection.execute(query, [key, base_revision]).fetchone():
            raise ConflictError(f"The {table} of {key} changed after revision {base_revision}.")

    def _append_verdict(self, **values: object) -> int:
        (scan,) = self._connection.execute("SELECT coalesce(max(number), 0) FROM scans").fetchone()
        return self._append("verdicts", scan=scan, **values)

    def _append(self, table: str, **values: object) -> int:
        revision = self.get_revision() + 1
        query = (
            f"INSERT INTO {table} (revision, {', '.join(values)}) VALUES (?{', ?' * len(values)})"
        )
        self._connection.execute(query, [revision, *values.values()])
        return revision
