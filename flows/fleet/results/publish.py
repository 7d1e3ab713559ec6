"""Publication of a scan's result files. They are replaced together, or not at all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import polars as pl
import xxhash

from flows.config.scan import COMMAND
from flows.fleet.results.loading import load_results, mark_published, serialize_summary
from flows.fleet.results.spreadsheet import import_direct_edits
from flows.runtime.outputs import stage_outputs
from flows.runtime.spreadsheets import write_csv
from flows.storage.backups import update_backup
from flows.storage.checksums import hash_file
from flows.storage.directory import ScanDirectory
from reports.scan.cautions import build_cautions
from reports.scan.event_tables import FILE_NAMES, build_event_tables, convert_time_column
from reports.scan.fleet.statistics import compute_fleet_statistics
from reports.scan.fleet.tables import build_fleet_tables
from reports.scan.report import write_scan_report
from reports.scan.results import ListedEvent, ScanResults, ScanSummary

SKIPPED_FILE = "skipped.csv"
REPORT_FILES = ("report.html", "report.pdf", "metrics.json")

_OUTPUT_STAMP_KEY = "written"


@dataclass(frozen=True)
class Scan:
    """What a finished scan returns to the command line, to Python and to the flows."""

    detections: pl.DataFrame
    near_crashes: pl.DataFrame
    sensor_faults: pl.DataFrame
    results: ScanResults
    notes: list[str]
    """Messages for the user. They may name files and vehicles."""
    report: Path

    @property
    def queue(self) -> list[ListedEvent]:
        return self.results.queue

    @property
    def counts(self) -> dict[str, int]:
        return self.results.counts

    @property
    def skipped(self) -> dict[str, str]:
        return self.results.summary.skipped


def publish_results(directory: ScanDirectory, summary: ScanSummary, report: bool = True) -> Scan:
    """Back up the review database, and write the result files unless they are up to date.

    Args:
        directory: The locked output directory.
        summary: The last scan's summary.
        report: Whether to write the report as well as the tables. Default True.
    """
    database = directory.database
    revision = database.reviews.get_revision()
    update_backup(directory.path, database)
    results = load_results(database, summary, for_report=True)
    event_tables = build_event_tables(results)
    messages = _write_outputs(directory, results, event_tables, revision, report)
    mark_published(database, revision)
    scan = describe_results(results, event_tables)
    return replace(scan, report=directory.path / scan.report, notes=[*scan.notes, *messages])


def describe_results(results: ScanResults, tables: dict[str, pl.DataFrame] | None = None) -> Scan:
    """Return the lists of `results` with typed times, and the messages for the user.

    `tables` is the result of `build_event_tables`, if the caller already has it.
    """
    tables = tables or build_event_tables(results)
    detections, near_crashes, sensor_faults = (
        convert_time_column(tables[name], results.queue) for name in FILE_NAMES.values()
    )
    cautions = [f"{caution.lead} {caution.text}" for caution in build_cautions(results)]
    notes = [*results.summary.notes, *results.open_claims, *cautions]
    return Scan(detections, near_crashes, sensor_faults, results, notes, Path(REPORT_FILES[0]))


def _write_outputs(
    directory: ScanDirectory,
    results: ScanResults,
    event_tables: dict[str, pl.DataFrame],
    revision: int,
    report: bool,
) -> list[str]:
    """Return messages on the verdicts that were typed into the old files in the meantime."""
    database, fleet = directory.database, compute_fleet_statistics(results)
    skipped_schema = dict.fromkeys(("file", "reason"), pl.String)
    skipped = pl.DataFrame(list(results.summary.skipped.items()), skipped_schema, orient="row")
    tables = event_tables | build_fleet_tables(results, fleet) | {SKIPPED_FILE: skipped}
    file_names = [*tables, *(REPORT_FILES if report else ())]
    content_hash = _hash_content(results, tables, revision)
    stamp = _compute_stamp(content_hash, directory.path, file_names)
    if stamp == database.get_value(_OUTPUT_STAMP_KEY):
        return []
    with stage_outputs(directory.path, COMMAND) as staging_directory:
        for name, table in tables.items():
            write_csv(table, staging_directory / name)
        if report:
            write_scan_report(results, fleet, staging_directory)
        for name in event_tables:
            database.add_spreadsheet(hash_file(staging_directory / name))
        stamp = _compute_stamp(content_hash, staging_directory, file_names)
        messages = import_direct_edits(directory)
    database.set_value(_OUTPUT_STAMP_KEY, stamp)
    return messages


def _hash_content(results: ScanResults, tables: dict[str, pl.DataFrame], revision: int) -> str:
    """Hash everything that the files show. The scan's number is shown nowhere."""
    summary = serialize_summary(replace(results.summary, scan=0))
    cards = [
        (card.trace is None, card.attribution is None, [row[:-1] for row in card.precedents])
        for card in results.cards
    ]
    parts = version("virem"), revision, summary, results.counts, results.open_claims, cards
    digest = xxhash.xxh3_64(repr(parts).encode())
    for table in tables.values():
        digest.update(table.hash_rows().to_numpy().tobytes())
    return digest.hexdigest()


def _compute_stamp(content_hash: str, directory: Path, file_names: Sequence[str]) -> str:
    """Return a string that changes if the content does, or if a file is edited or deleted."""
    paths = [directory / name for name in file_names]
    return " ".join([content_hash, *file_names, *(hash_file(p) for p in paths if p.is_file())])
