"""A worker's part of a scan: read a batch of logs once, and pass their trips to the detector."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, Self

from flows.fleet.scan.configuration import ScanConfiguration
from flows.fleet.scan.model import ScanModel
from flows.runtime import console
from flows.runtime.batches import open_worker_pool
from flows.storage.checksums import compute_checksum
from flows.storage.database import escape_surrogates
from flows.storage.scan_cache import LogResult
from signals.driving import summarize_driving
from signals.errors import InputError
from signals.logs.discovery.source import LogContent, LogFile, LogVersion, load_contents
from signals.logs.outcome import LogOutcome
from signals.logs.reading import read_log
from signals.logs.settings import LogSettings
from signals.logs.summary import describe_coverage_fault
from signals.trip import Trip
from virem.card import ModelCard
from virem.detection.event import Event
from virem.detection.lists import EventList, assign_event_lists
from virem.selection.index import LogRecord, TripSummary
from virem.selection.records import EventRecord

if TYPE_CHECKING:
    from virem.model import VIREM

_DETECTOR_MODULE = "virem.detection.detector"


class ScanJob(NamedTuple):
    log: LogFile
    cached: LogRecord | None = None
    """If set, the log is not parsed while its content is still that of this record."""


@dataclass(frozen=True, eq=False)
class LogScanner:
    """A picklable function from a batch of jobs to their results."""

    estimator: VIREM
    model_checksum: str
    log_settings: LogSettings
    large_delta_v_kmh: float
    cache_key: str
    min_score: float
    scan_number: int = 0
    max_unlisted_count: int | None = None
    """If set, a batch keeps only this many of the events that the model puts in no list."""

    @classmethod
    def from_configuration(
        cls,
        configuration: ScanConfiguration,
        min_score: float,
        scan_number: int = 0,
        max_unlisted_count: int | None = None,
    ) -> Self:
        return cls(
            configuration.model.load_estimator(),
            configuration.model.checksum,
            configuration.log_settings,
            configuration.settings.large_delta_v_kmh,
            configuration.cache_key,
            min_score,
            scan_number,
            max_unlisted_count,
        )

    def __call__(self, jobs: Sequence[ScanJob]) -> list[LogResult]:
        from virem.detection.detector import detect_events

        results: list[LogResult] = []
        owners: deque[tuple[LogResult, LogContent]] = deque()

        def iter_trips() -> Iterator[Trip]:
            for job, content in zip(jobs, load_contents([job.log for job in jobs]), strict=True):
                results.append(result := self._start_result(job, content))
                if not result.is_unchanged:
                    for trip in self._read_trips(content, result):
                        owners.append((result, content))
                        yield trip

        detected: dict[str, tuple[LogResult, LogContent, list[Event]]] = {}
        for trip_result in detect_events(
            iter_trips(),
            self.estimator,
            min_score=self.min_score,
            large_delta_v_kmh=self.large_delta_v_kmh,
        ):
            result, content = owners.popleft()
            file, events = result.log.file, trip_result.events
            weeks, manoeuvres = summarize_driving(trip_result.trip)
            result.driving += [(file, len(result.trips), week) for week in weeks]
            result.manoeuvres += [(file, len(result.trips), row) for row in manoeuvres]
            result.trips.append(TripSummary.from_result(file, trip_result))
            if events:
                detected.setdefault(file, (result, content, []))[2].extend(events)
        self._add_records(list(detected.values()))
        if self.max_unlisted_count:
            _truncate_results(results, self.max_unlisted_count)
        return results

    def _add_records(self, detected: Sequence[tuple[LogResult, LogContent, list[Event]]]) -> None:
        all_events = [event for *_, events in detected for event in events]
        all_lists = iter(assign_event_lists(all_events, ModelCard.from_model(self.estimator)))
        for result, content, events in detected:
            lists = list(islice(all_lists, len(events)))
            source = result.log.file, content.digest, _compute_log_checksum(content, any(lists))
            result.records = [
                EventRecord(event, *source, self.model_checksum, event_list)
                for event, event_list in zip(events, lists, strict=True)
            ]

    def _start_result(self, job: ScanJob, content: LogContent) -> LogResult:
        log, cached = job
        if cached and content.has_version(LogVersion(cached.signature, cached.digest)):
            touched = cached._replace(signature=content.version.signature, present=True)
            return LogResult(touched, is_unchanged=True)
        return LogResult(
            LogRecord(
                file=escape_surrogates(log.location),
                name=log.name,
                vehicle=log.vehicle,
                signature="",
                digest=content.digest,
                modified_ns=log.modified_ns,
                cache_key=self.cache_key,
                min_score=self.min_score,
                scan_number=self.scan_number,
            )
        )

    def _read_trips(self, content: LogContent, result: LogResult) -> Iterator[Trip]:
        """Yield the trips that the model can score, and then complete `result.log`."""
        from virem.detection.detector import find_missing_axes

        outcome, coverage_fault = LogOutcome(), None
        with outcome.record_errors():
            for trip in read_log(content, self.log_settings):
                if axes := find_missing_axes(trip, self.estimator):
                    outcome.problem = (
                        f"It has no {' or '.join(axes)} axis, which this model needs. "
                        "Use a model trained on logs like it."
                    )
                    continue
                if not coverage_fault and (fault := describe_coverage_fault(trip)):
                    coverage_fault = f"{trip.name} {fault}"
                yield trip
        result.log = result.log._replace(
            signature="" if outcome.is_transient else content.version.signature,
            problem=outcome.problem and escape_surrogates(outcome.problem),
            kind=outcome.kind,
            coverage_fault=coverage_fault,
        )


def iter_scan_results(
    jobs: Sequence[ScanJob],
    configuration: ScanConfiguration,
    min_score: float,
    scan_number: int,
    required_count: int,
    cluster: str | None,
) -> Generator[list[LogResult]]:
    """Run `jobs` on a worker pool, and yield the results of each batch in order.

    Args:
        jobs: The logs to scan.
        configuration: The model and the settings.
        min_score: Events are kept from this P(crash).
        scan_number: It is recorded with each log.
        required_count: How many events a ranked policy needs, or 0. Below the policy's first
            minimum score, a batch keeps only a few times this many.
        cluster: The address of a Dask scheduler, or None for this machine.
    """
    is_bounded = min_score < configuration.policy.min_scores[0]
    max_unlisted_count = 2 * required_count + 100 if is_bounded else None
    with open_worker_pool(len(jobs), _DETECTOR_MODULE, cluster) as pool:
        from virem.device import limit_to_one_thread  # The workers import torch meanwhile.

        directory = configuration.model.directory
        if directory and (pool.processes or cluster):  # Workers have no GPU, and scores must agree.
            configuration = replace(configuration, model=ScanModel.from_directory(directory, "cpu"))
        scanner = LogScanner.from_configuration(
            configuration, min_score, scan_number, max_unlisted_count
        )
        with console.show_progress("Scanning", len(jobs)) as advance, limit_to_one_thread():
            for results in pool.map(scanner, pool.batched(jobs, lambda job: job.log)):
                yield results
                advance(len(results))


def _compute_log_checksum(content: LogContent, has_listed_event: bool) -> str:
    """SHA-256 is slow, so a log with no listed event has its digest if that is of one file."""
    if content.log.content is not None:
        return ""
    if not (has_listed_event or content.companions):
        return f"xxh128:{content.digest}"
    with suppress(OSError, InputError), content.open() as file:
        return compute_checksum(file)
    return ""


def _truncate_results(results: Sequence[LogResult], max_unlisted_count: int) -> None:
    scores = sorted(
        record.event.probabilities.crash
        for result in results
        for record in result.records
        if record.event_list == EventList.NONE
    )
    if len(scores) > max_unlisted_count:
        min_score = scores[-max_unlisted_count]
        for result in results:
            result.log = result.log._replace(min_score=max(result.log.min_score, min_score))
            result.records = [
                record
                for record in result.records
                if record.event_list or record.event.probabilities.crash >= min_score
            ]
