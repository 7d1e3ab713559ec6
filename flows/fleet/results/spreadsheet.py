"""Spreadsheet import: verdicts and notes from an edited result table, or from a copy of one."""

import getpass
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from flows.runtime.spreadsheets import unescape_formula
from flows.storage.checksums import hash_file
from flows.storage.directory import DETECTIONS_FILE, ScanDirectory
from flows.storage.review_database import ReviewDatabase
from reports.scan.event_tables import FILE_NAMES
from signals.dataset.vocabulary import parse_level
from signals.errors import InputError
from signals.io.atomic import write_atomically
from signals.io.tables import read_table
from signals.levels import GRADED
from virem.selection.verdicts import UNREVIEWED

EDITED_DIRECTORY = "edited"
MAX_ROWS_SHOWN = 5

_VERDICT_SYNONYMS = {
    **dict.fromkeys(("yes", "y"), "crash"),
    **dict.fromkeys(("no", "n", "false alarm", "no crash"), "normal"),
    **dict.fromkeys((UNREVIEWED, "unsure", "?"), UNREVIEWED),
}


@dataclass
class SpreadsheetChanges:
    """The differences between a spreadsheet and the review log."""

    verdicts: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    filled_count: int = 0
    """The number of rows that have a verdict or a note."""
    stale_count: int = 0
    """The number of rows that show an exported verdict which has since been changed."""
    overruled: list[str] = field(default_factory=list)
    """A description of each verdict that was given after the export, and that a row replaces."""


def get_login_name() -> str:
    """Return the name that is recorded when a reviewer gives none."""
    with suppress(OSError):
        return getpass.getuser()
    return "unknown"


def parse_verdict(text: str) -> str:
    """Return the canonical verdict for `text`, or raise `InputError`."""
    if verdict := _VERDICT_SYNONYMS.get(_collapse_whitespace(text.lower().replace("-", " "))):
        return verdict
    try:
        kind, level = parse_level(text)
    except InputError:
        raise InputError(
            f"{text!r} is not a verdict. Use L1 to L4, crash, near-crash, normal or unsure."
        ) from None
    return GRADED[level - 1] if level else kind


def read_changes(path: Path, database: ReviewDatabase) -> SpreadsheetChanges:
    """Read the cells of the spreadsheet at `path` that were edited after it was exported."""
    table = read_table(path, ("id", "verdict"))
    if missing := [name for name in ("id", "verdict") if name not in table.columns]:
        raise InputError(f"{path} has no {missing[0]} column. Fill in a copy of {DETECTIONS_FILE}.")
    event_ids, reviews = database.events.load().keys(), database.reviews.load()
    judged_ids = {verdict.event_id for verdict in database.reviews.list_verdicts()}
    # An export holds a recorded note, or in release 0.2 a claim's. Spreadsheets alter line breaks.
    notes = [(note.event_id, note.text) for note in database.reviews.list_notes()]
    notes += [(case.event_id or "", case.claim.note or "") for case in reviews.cases]
    recorded_notes = {(event_id, _collapse_whitespace(text)) for event_id, text in notes}
    changes = SpreadsheetChanges()
    for row in table.iter_rows(named=True):
        if not (row["verdict"] or row.get("note")):
            continue
        changes.filled_count += 1
        event_id = (row["id"] or "").lower()
        current = changes.verdicts.get(event_id) or reviews.verdicts.get(event_id, UNREVIEWED)
        try:
            if event_id not in event_ids:
                raise InputError(f"no event in this scan has the id {event_id!r}.")
            verdict = parse_verdict(row["verdict"]) if row["verdict"] else current
        except InputError as error:
            changes.errors.append(f"Line {row['line']}: {error}")
            continue
        if verdict != current:
            exported = (row.get("recorded_verdict") or "").lower()
            # A database that was restored from a backup may lack a reviewer's exported verdict.
            was_recorded = event_id in judged_ids or row.get("verdict_source") == "claim"
            if verdict.lower() == exported and was_recorded:
                changes.stale_count += 1
            else:
                changes.verdicts[event_id] = verdict
                reviewer = reviews.get_reviewer(event_id)
                if reviewer and "recorded_verdict" in row and current.lower() != exported:
                    changes.overruled.append(f"{event_id} was {current}, by {reviewer}")
        note = unescape_formula(row.get("note") or "")
        if note and (event_id, _collapse_whitespace(note)) not in recorded_notes:
            changes.notes[event_id] = note
    return changes


def record_changes(changes: SpreadsheetChanges, database: ReviewDatabase) -> None:
    """Append the verdicts and notes of `changes` to the review log, in one transaction."""
    reviewer = f"{get_login_name()}, by spreadsheet"
    with database.reviews.open_transaction():
        for event_id, note in changes.notes.items():
            database.reviews.add_note(event_id, note, reviewer)
        for event_id, verdict in changes.verdicts.items():
            database.reviews.add_verdict(event_id, verdict, reviewer)


def describe_overruled(changes: SpreadsheetChanges) -> list[str]:
    """Return a warning if `changes` replaces verdicts that its author cannot have seen."""
    if not changes.overruled:
        return []
    examples = "; ".join(changes.overruled[:MAX_ROWS_SHOWN])
    return [
        f"Verdicts given since the export, now replaced: {len(changes.overruled):,} ({examples})."
    ]


def import_direct_edits(directory: ScanDirectory) -> list[str]:
    """Import and back up edits to the result tables before they are replaced. Return messages."""
    paths = [directory.path / name for name in FILE_NAMES.values()]
    digests = {path: hash_file(path) for path in paths if path.is_file()}
    return [
        _import_edited_table(directory, path, digest)
        for path, digest in digests.items()
        if not directory.database.has_spreadsheet(digest)
    ]


def _import_edited_table(directory: ScanDirectory, path: Path, digest: str) -> str:
    backup_path = directory.path / EDITED_DIRECTORY / f"{path.stem}-{digest[:8]}.csv"
    with write_atomically(backup_path) as temporary_path:
        shutil.copyfile(path, temporary_path)
    try:
        changes = read_changes(backup_path, directory.database)
    except InputError as error:
        changes = SpreadsheetChanges(errors=[str(error)])
    record_changes(changes, directory.database)
    directory.database.add_spreadsheet(digest)

    sentences = [f"{path.name} had been edited, and is kept as {backup_path}."]
    if changes.verdicts:
        sentences.append(f"Verdicts imported from it: {len(changes.verdicts):,}.")
    sentences += describe_overruled(changes)
    if changes.errors:
        sentences.append(
            f"Some rows were not imported. {changes.errors[0]} Correct that copy and import it "
            "with `virem review`."
        )
    return " ".join(sentences)


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())
