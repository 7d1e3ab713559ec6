"""Incremental scanning: bringing the scan cache up to date with the logs."""

import time
from contextlib import closing

from flows.fleet.scan.configuration import ScanConfiguration
from flows.fleet.scan.listing import count_required_events, find_cutoff_score, update_lists
from flows.fleet.scan.scoring import ScanJob, iter_scan_results
from flows.storage.database import escape_surrogates
from flows.storage.directory import ScanDirectory
from signals.errors import InputError
from signals.logs.discovery.source import LogContent, LogFile
from signals.logs.files import Inventory
from virem.selection.index import LogRecord, ScanIndex

SETTLE_TIMEOUT_S = 12 * 3600
"""A log that never stops growing is scanned as it is, once it has been deferred for this long."""


def update_cache(
    directory: ScanDirectory,
    inventory: Inventory,
    configuration: ScanConfiguration,
    scan_number: int,
    cluster: str | None = None,
    settle_s: float = 0,
) -> set[str]:
    """Scan the new and changed logs, with one transaction per batch. Return the files parsed.

    Args:
        directory: The locked output directory.
        inventory: The discovered logs.
        configuration: The model and the settings.
        scan_number: It is recorded with each log.
        cluster: The address of a Dask scheduler. Default None, for this machine.
        settle_s: A log that was modified more recently is deferred. Default 0.

    Raises:
        InputError: No log could be scanned.
    """
    cache, policy, cache_key = directory.cache, configuration.policy, configuration.cache_key
    logs, now = {escape_surrogates(log.location): log for log in inventory.logs}, time.time()
    existing_files = {*logs, *(escape_surrogates(log.location) for log in inventory.out_of_range)}
    unsettled = [file for file, log in logs.items() if abs(now - log.modified_ns / 1e9) < settle_s]
    for file in cache.defer_files(unsettled, SETTLE_TIMEOUT_S):
        del logs[file]

    # Only present logs are selected from, so one with a stale cache key must not count as present.
    cached = cache.load_index().logs
    current_files = {
        file for file in existing_files & cached.keys() if cached[file].cache_key == cache_key
    }
    interrupted = [record for record in cached.values() if record.scan_number == scan_number]
    if not all(r.file in logs and logs[r.file].has_signature(r.signature) for r in interrupted):
        # An interrupted scan cached the events of a log that has since gone or changed.
        cache.set_present_files(current_files | {record.file for record in interrupted})
        update_lists(directory, configuration, scan_number)
    parsed_files: set[str] = set()

    def run_jobs(jobs: list[ScanJob], min_score: float) -> None:
        if not jobs:
            return
        count = count_required_events(directory, policy)
        batches = iter_scan_results(jobs, configuration, min_score, scan_number, count, cluster)
        with closing(batches):  # A failed write stops the workers at once.
            for results in batches:
                cache.save_results(results)
                parsed_files.update(r.log.file for r in results if not r.is_unchanged)

    planned = (_plan_job(log, cached.get(file), cache_key) for file, log in logs.items())
    run_jobs(list(filter(None, planned)), policy.min_scores[0])
    cache.set_present_files(current_files | logs.keys())
    require_readable_log(cache.load_index())

    # A log's cached events are complete only down to its `min_score`.
    for min_score in policy.min_scores:
        cutoff = max(find_cutoff_score(directory, policy), min_score)
        cached = cache.load_index().logs
        incomplete = [log for file, log in logs.items() if cached[file].min_score > cutoff]
        run_jobs(list(map(ScanJob, incomplete)), min_score)
    return parsed_files


def require_readable_log(index: ScanIndex) -> None:
    """Raise `InputError` if no present log has a trip, and none is waiting."""
    if not (index.present_trips or index.waiting):
        present_logs = [log for log in index.logs.values() if log.present]
        log = next((log for log in present_logs if log.problem), present_logs[0])
        raise InputError(
            f"No log could be scanned. {log.file}: {log.problem or 'It holds no readings.'}"
        )


def _plan_job(log: LogFile, cached: LogRecord | None, cache_key: str) -> ScanJob | None:
    """Return a job that parses the log, one that first compares its hash, or None to skip it."""
    if not cached or (cached.cache_key, cached.name, cached.vehicle) != (
        cache_key,
        log.name,
        log.vehicle,
    ):
        return ScanJob(log)
    if log.has_signature(cached.signature):
        return None
    if not cached.problem:
        return ScanJob(log, cached)
    # A file that still cannot be opened needs no model.
    return None if not cached.digest and LogContent(log).problem == cached.problem else ScanJob(log)
