"""The review stages: importing verdicts and claims, and writing the results again afterwards."""

from dataclasses import replace
from pathlib import Path

from flows.fleet.results.publish import Scan, publish_results
from flows.fleet.results.spreadsheet import (
    MAX_ROWS_SHOWN,
    describe_overruled,
    get_login_name,
    import_direct_edits,
    read_changes,
    record_changes,
)
from flows.fleet.review.claim_edits import merge_claims
from flows.fleet.review.claim_table import read_claims, require_dates
from flows.fleet.scan.configuration import SavedSettings, load_last_configuration
from flows.fleet.scan.stage import finalize_scan, restore_summary
from flows.storage.directory import ScanDirectory, open_scan_directory, require_scanned
from signals.errors import InputError
from signals.io.atomic import FileInUse
from signals.logs.settings import LogSettings


def import_verdicts(path: Path, scan_directory: Path) -> list[str]:
    """Record all of a spreadsheet's verdicts and notes, or none if a row is invalid.

    Returns the messages for the user.
    """
    require_scanned(scan_directory)
    with open_scan_directory(scan_directory) as directory:
        changes = read_changes(path, directory.database)
        if changes.errors:
            errors = "\n  ".join(changes.errors[:MAX_ROWS_SHOWN])
            raise InputError(
                f"Nothing was recorded from {path}. "
                f"Rows to correct: {len(changes.errors):,}\n  {errors}"
            )
        if not changes.filled_count:
            raise InputError(f"The verdict column of {path} is empty. Was the file saved?")
        # Edits to detections.csv itself came earlier, so the spreadsheet overrides them.
        messages = import_direct_edits(directory)
        record_changes(read_changes(path, directory.database), directory.database)
        messages.append(f"Verdicts recorded: {len(changes.verdicts):,}.")
        messages += describe_overruled(changes)
        if changes.notes:
            messages.append(f"Notes recorded: {len(changes.notes):,}.")
        if changes.stale_count:
            messages.append(
                f"Rows ignored: {changes.stale_count:,}. They show the verdict that was exported, "
                "which has been changed since."
            )
        try:
            return messages + _describe_result(republish_results(directory))
        except FileInUse as error:
            raise OSError(f"Every verdict is recorded, but {error}") from error


def import_claims(path: Path, scan_directory: Path) -> list[str]:
    """Record and match the claims in the table at `path`. Return the messages for the user."""
    require_scanned(scan_directory)
    with open_scan_directory(scan_directory) as directory:
        saved = SavedSettings.load_last(directory.database)
        claims = read_claims(path, saved.logs if saved else LogSettings())
        require_dates(claims, directory.cache.load_index().trips)
        added, updated = merge_claims(directory.database.reviews, claims, get_login_name())
        counts = f"New claims recorded: {added:,}. Claims updated: {updated:,}."
        return [counts, *_describe_result(republish_results(directory, search_claims=True))]


def republish_results(directory: ScanDirectory, search_claims: bool = False) -> Scan | None:
    """Write the last scan's results again, with later reviews. Return None before the first scan.

    If `search_claims` is set or a claim has no match yet, the open claims are first searched for
    with the last scan's model, provided that it still exists.
    """
    database = directory.database
    messages = import_direct_edits(directory)
    cases = database.reviews.load().cases
    search_claims |= any(case.status == "open" and not case.match for case in cases)
    if search_claims and (configuration := load_last_configuration(database)):
        result = publish_results(
            directory, finalize_scan(directory, configuration, database.get_last_scan()[0])
        )
        return replace(result, notes=[*messages, *result.notes])
    if (summary := restore_summary(directory)) is None:
        return None
    result = publish_results(directory, summary)
    return replace(result, notes=[*messages, *result.notes[len(summary.notes) :]])


def _describe_result(scan: Scan | None) -> list[str]:
    if scan is None:
        return ["The next scan will show them."]
    return [*scan.notes, f"Left to review: {scan.counts['unreviewed']:,}. Report: {scan.report}"]
