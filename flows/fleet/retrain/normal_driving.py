"""A sample of a scanned fleet's normal driving, for training on labels alone.

A scanned trip is unreviewed, not normal. So a peak is sampled only if it scored far below the
threshold, is near no event that was ever listed, and is in the range of no claim.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from flows.fleet.scan.lookup import restore_scanned_log
from flows.fleet.scan.matching import find_claim_ranges
from flows.storage.directory import ScanDirectory
from signals.dataset.collector import WindowCollector
from signals.dataset.extraction import extract_trip_windows
from signals.dataset.labels import find_touching_peaks
from signals.logs.discovery.source import LogFile
from signals.logs.outcome import LogOutcome
from signals.logs.reading import read_log
from signals.logs.settings import LogSettings
from signals.store import Store
from signals.trip import Trip
from virem.card import ModelCard
from virem.detection.detector import detect_events
from virem.detection.event import Event
from virem.detection.merging import MERGE_S
from virem.model import VIREM
from virem.selection.index import ScanIndex, sum_hours

MAX_SAMPLED_HOURS = 5_000
MAX_NORMAL_SCORE_RATIO = 0.1
"""Only a peak that scores under this fraction of the model's threshold is sampled."""


def sample_normal_driving(
    directory: ScanDirectory, settings: LogSettings, model: VIREM, capacity: int
) -> Store:
    """Return up to `capacity` windows from the unchanged logs, weighted to all scanned hours."""
    index, excluded = directory.cache.load_index(), _find_excluded_ranges(directory)
    collector, logs = WindowCollector([], capacity), dict[str, LogFile]()
    min_score = MAX_NORMAL_SCORE_RATIO * ModelCard.from_model(model).threshold
    for result in detect_events(
        _iter_scanned_trips(index, settings, logs), model, min_score=min_score
    ):
        trip, log = result.trip, logs[result.trip.fingerprint]
        ranges = excluded[trip.fingerprint] + [_get_range(event) for event in result.events]
        extracted = extract_trip_windows(trip, [], capacity, collector.reservoir.threshold)
        is_normal = ~find_touching_peaks(extracted.normal["time"], *np.reshape(ranges, (-1, 2)).T)
        collector.add(log, replace(extracted, normal=extracted.normal[is_normal]))
    windows, unmatched, trips = collector.build_tables()

    scale = sum_hours(index.trips) / trips.hours.sum() if len(trips) else 1
    return Store(
        replace(windows, weight=windows.weight * scale),
        unmatched,
        replace(trips, hours=trips.hours * scale),
        continuous=False,  # Without the excluded peaks, it gives no false-alarm rate.
    )


def _get_range(event: Event) -> tuple[float, float]:
    return event.key.time_s - MERGE_S, event.key.time_s + MERGE_S


def _find_excluded_ranges(directory: ScanDirectory) -> defaultdict[str, list[tuple[float, float]]]:
    """Return the ranges of time around listed events and claims, by their trip's fingerprint."""
    trips, ranges, ranges_by_file = (
        directory.cache.load_index().trips,
        defaultdict(list),
        defaultdict(list),
    )
    for record in directory.database.events.load().values():
        ranges[record.event.key.fingerprint].append(_get_range(record.event))
        ranges_by_file[record.file].append(_get_range(record.event))
    for trip in trips:  # A log that has grown has another fingerprint, but the same file.
        ranges[trip.fingerprint] += ranges_by_file[trip.file]
    for case in directory.database.reviews.load().cases:  # Even a matched claim may be mismatched.
        if case.status in ("open", "confirmed"):
            for trip, start_s, end_s in find_claim_ranges(case.claim, trips):
                ranges[trip.fingerprint].append((start_s, end_s))
    return ranges


def _iter_scanned_trips(
    index: ScanIndex, settings: LogSettings, logs: dict[str, LogFile]
) -> Iterator[Trip]:
    """Yield the scanned trips in pseudorandom order of files, and add each one's log to `logs`."""
    fingerprints, hours = {trip.fingerprint for trip in index.trips}, 0.0
    shuffled = sorted(index.trips, key=lambda trip: trip.fingerprint)
    for file in dict.fromkeys(trip.file for trip in shuffled):
        log = restore_scanned_log(index.logs[file], settings)
        with LogOutcome().record_errors():
            for trip in read_log(log, settings):
                if trip.fingerprint in fingerprints:
                    hours += trip.hours
                    logs.setdefault(trip.fingerprint, log)
                    yield trip
        if hours >= MAX_SAMPLED_HOURS:
            return
