"""Lookup of every event in one scanned log, whatever its score."""

from dataclasses import replace

from flows.fleet.scan.configuration import ScanConfiguration
from flows.fleet.scan.scoring import LogScanner, ScanJob
from flows.storage.directory import ScanDirectory
from signals.logs.discovery.source import LogFile
from signals.logs.files import restore_log
from signals.logs.settings import LogSettings
from virem.detection.trace import EventTrace
from virem.selection.identity import assign_ids
from virem.selection.index import LogRecord
from virem.selection.records import EventRecord
from virem.selection.verdicts import DISMISSALS


def find_log_events(
    directory: ScanDirectory, configuration: ScanConfiguration, file: str
) -> list[EventRecord]:
    """Return the events of the scanned log `file` with their ids and traces, the likeliest first.

    Every peak is scored if the log is still as it was scanned. Otherwise the cached events are
    returned.
    """
    cache, database = directory.cache, directory.database
    cached = cache.load_index().logs[file]
    scanner = LogScanner.from_configuration(configuration, min_score=0)
    (result,) = scanner([ScanJob(restore_scanned_log(cached, configuration.log_settings))])
    records = result.records
    if result.log.digest != cached.digest:
        records = [
            _add_trace(record, cache.load_trace(record)) for record in cache.load_events(file)
        ]
    records.sort(key=lambda record: -record.event.probabilities.crash)
    verdicts = database.reviews.load().verdicts
    dismissed_ids = {event_id for event_id, verdict in verdicts.items() if verdict in DISMISSALS}
    ids = assign_ids(records, database.events.load(), dismissed_ids)
    return [record._replace(id=event_id) for record, event_id in zip(records, ids, strict=True)]


def restore_scanned_log(log: LogRecord, settings: LogSettings) -> LogFile:
    """Return the source from which a scanned log can be read again, with its companion files."""
    return restore_log(log.file, log.name, log.vehicle, settings, log.signature)


def _add_trace(record: EventRecord, trace: bytes | None) -> EventRecord:
    event = replace(record.event, trace=EventTrace.from_bytes(trace) if trace else None)
    return record._replace(event=event)
