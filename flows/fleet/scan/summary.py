"""Summary of a scan: its coverage, its driving by vehicle and week, and its silent vehicles."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from flows.fleet.scan.configuration import ScanConfiguration
from flows.storage.scan_cache import TripRow
from reports.scan.results import RemovedEvent, ScanSummary
from signals.clock import DAY_S
from signals.driving import Driving, Manoeuvre, VehicleWeek
from signals.simulator import is_simulated
from virem.selection.index import ScanIndex, TripSummary, deduplicate_trips, sum_hours
from virem.selection.selector import Selection

MAX_UNFAMILIAR_SHARE = 0.2
MIN_UNFAMILIAR_COUNT = 5
MAX_CLOCK_LEAD = timedelta(days=366)
"""A trip that is dated further in the future has a wrong clock, and counts as undated."""


def summarize_scan(
    index: ScanIndex,
    configuration: ScanConfiguration,
    selection: Selection,
    scan_number: int,
    parsed_files: Collection[str] = (),
    notes: Sequence[str] = (),
    other_files: Mapping[str, int] | None = None,
) -> ScanSummary:
    """Return the summary of a scan.

    Args:
        index: Every log and trip that has been scanned.
        configuration: The model and the settings.
        selection: The listed events.
        scan_number: The scan's number.
        parsed_files: The logs that this scan read. Default none.
        notes: Sentences for the user. Default none.
        other_files: By kind, the number of files that discovery excluded. Default none.
    """
    settings, model, trips = configuration.settings, configuration.model, index.present_trips
    present_logs = [log for log in index.logs.values() if log.present]
    logs = {log.file: log for log in present_logs if not log.kind}
    other_files = Counter(other_files) + Counter(log.kind for log in present_logs if log.kind)
    file_by_directory = {file.rpartition(os.sep)[0]: file for file in logs}
    dated_trips = _select_dated_trips(trips)
    return ScanSummary(
        scan=scan_number,
        logs=len({*logs, *index.waiting}),
        read=sum(file in logs and not logs[file].problem for file in parsed_files),
        hours=index.hours,
        clip_hours=sum_hours(trip for trip in trips if trip.clip),
        hours_a_week=_compute_weekly_hours(dated_trips),
        date_range=_find_date_range(dated_trips),
        undated_trips=len(trips) - len(dated_trips),
        vehicles=len({trip.vehicle for trip in trips} - {None}),
        skipped={file: log.problem for file, log in sorted(logs.items()) if log.problem},
        other_files=dict(sorted(other_files.items())),
        blind_spots=sorted(log.coverage_fault for log in logs.values() if log.coverage_fault),
        frozen_trips=sum(
            trip.frozen and not index.logs[trip.file].coverage_fault for trip in trips
        ),
        slow_trips=sum(trip.slow for trip in trips),
        waiting=sorted(index.waiting),
        silent=find_silent_vehicles(index, settings.vehicles, settings.silent_days),
        unfamiliar=_find_unfamiliar_sources(trips),
        removed=[
            RemovedEvent(event_id, event.trip, event.clock.append_unit(event.time), reason)
            for event_id, reason in selection.removals.items()
            for event in [selection.records[event_id].event]
        ],
        passed_over=selection.passed_over_count,
        notes=list(notes),
        threshold=selection.threshold,
        top=settings.top,
        false_alarms=settings.false_alarms,
        large_delta_v_kmh=settings.large_delta_v_kmh,
        card=model.card,
        levels=model.levels,
        profile=model.profile_outputs,
        simulated=any(is_simulated(Path(file)) for file in file_by_directory.values()),
        shareable=settings.shareable,
    )


def find_silent_vehicles(
    index: ScanIndex, expected_vehicles: Iterable[str], silent_days: float
) -> dict[str, datetime | None]:
    """Return the vehicles whose data ends more than `silent_days` before the fleet's, and when.

    Vehicles with only undated logs are compared with each other, by their files' modification
    times in UTC. An expected vehicle that has no data maps to None.
    """
    named_trips = [trip for trip in index.trips if trip.vehicle]
    dated_ends = _find_latest(
        (str(trip.vehicle), _get_timestamp(trip, trip.end_s))
        for trip in _select_dated_trips(named_trips)
    )
    file_times = _find_latest(
        (str(trip.vehicle), datetime.fromtimestamp(modified_ns // 10**9, UTC))
        for trip in named_trips
        if trip.vehicle not in dated_ends and (modified_ns := index.logs[trip.file].modified_ns)
    )
    silent = dict.fromkeys({*expected_vehicles} - {trip.vehicle for trip in named_trips})
    for ends in filter(None, (dated_ends, file_times)):
        cutoff = max(ends.values()) - timedelta(days=silent_days)
        silent |= {vehicle: end for vehicle, end in ends.items() if end < cutoff}
    return dict(sorted(silent.items()))


def summarize_weeks(index: ScanIndex, rows: Iterable[TripRow[Driving]]) -> list[VehicleWeek]:
    """Sum all the driving that was ever scanned, by vehicle and week. A copy counts once."""
    terms = defaultdict(list)
    for trip, driving in _join_distinct_trips(index, rows):
        faults = trip.frozen, trip.clipping, trip.loose
        terms[trip.vehicle, driving.week].append((*faults, *driving[1:]))
    weeks = []
    for vehicle, week in sorted(terms, key=str):
        frozen, clipping, loose, *totals = map(sum, zip(*terms[vehicle, week], strict=True))
        weeks.append(VehicleWeek(vehicle, frozen, clipping, loose, Driving(week, *totals)))
    return weeks


def list_manoeuvres(index: ScanIndex, rows: Iterable[TripRow[Manoeuvre]]) -> list[Manoeuvre]:
    """Return the manoeuvres that `summarize_weeks` counts."""
    return [manoeuvre for _, manoeuvre in _join_distinct_trips(index, rows)]


def _join_distinct_trips[T](
    index: ScanIndex, rows: Iterable[TripRow[T]]
) -> Iterator[tuple[TripSummary, T]]:
    """Yield each row's trip and value. Of copies of a trip, a present one is preferred."""
    trips_by_file = defaultdict(list)
    for trip in index.trips:
        trips_by_file[trip.file].append(trip)
    by_presence = sorted(index.trips, key=lambda trip: index.logs[trip.file].present)
    distinct_ids = set(map(id, deduplicate_trips(by_presence)))
    for file, trip_index, value in rows:
        if id(trip := trips_by_file[file][trip_index]) in distinct_ids:
            yield trip, value


def _select_dated_trips(trips: Iterable[TripSummary]) -> list[TripSummary]:
    max_time_s = (datetime.now(UTC) + MAX_CLOCK_LEAD).timestamp()
    return [trip for trip in trips if trip.end_s < max_time_s and trip.is_dated]


def _get_timestamp(trip: TripSummary, time_s: float) -> datetime:
    timestamp = trip.clock.to_datetime(time_s)
    assert timestamp is not None
    return timestamp


def _find_latest(timestamps: Iterable[tuple[str, datetime]]) -> dict[str, datetime]:
    return dict(sorted(timestamps))


def _find_date_range(dated_trips: Sequence[TripSummary]) -> tuple[date, date] | None:
    if not dated_trips:
        return None
    first = min(dated_trips, key=lambda trip: trip.start_s)
    last = max(dated_trips, key=lambda trip: trip.end_s)
    return _get_timestamp(first, first.start_s).date(), _get_timestamp(last, last.end_s).date()


def _compute_weekly_hours(dated_trips: Sequence[TripSummary]) -> float | None:
    """Average over the weeks that have driving. None if the trips span under a week."""
    days = {trip.start_s // DAY_S for trip in dated_trips}
    if not days or max(days) - min(days) < 7:
        return None
    week_count = min(len({day // 7 for day in days}), (max(days) - min(days) + 1) / 7)
    return sum_hours(dated_trips) / week_count


def _find_unfamiliar_sources(trips: Iterable[TripSummary]) -> list[str]:
    """Return the vehicles, or else the trips, whose driving is unlike the training data."""
    probed, unfamiliar = Counter[str](), Counter[str]()
    for trip in trips:
        probed[trip.vehicle or trip.trip] += trip.probed_count
        unfamiliar[trip.vehicle or trip.trip] += trip.unfamiliar_count
    if _is_unfamiliar(unfamiliar.total(), probed.total()):
        return sorted(name for name in probed if unfamiliar[name])
    return sorted(name for name in probed if _is_unfamiliar(unfamiliar[name], probed[name]))


def _is_unfamiliar(unfamiliar_count: int, probed_count: int) -> bool:
    is_frequent = unfamiliar_count > MAX_UNFAMILIAR_SHARE * probed_count
    return is_frequent and unfamiliar_count >= MIN_UNFAMILIAR_COUNT
