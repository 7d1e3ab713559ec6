"""The ingest stage: logs and an events table in, the window store out."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from flows.config import Config
from flows.runtime import console
from flows.runtime.batches import open_worker_pool
from signals.dataset.collector import WindowCollector
from signals.dataset.events import LabelledEvent, read_events
from signals.dataset.extraction import TripWindows, extract_trip_windows
from signals.dataset.tables import OTHER_VEHICLE
from signals.errors import InputError
from signals.io.archives import open_file
from signals.io.locations import parse_location
from signals.logs.discovery.source import LogFile, load_contents
from signals.logs.files import Inventory, discover_logs, format_file_counts
from signals.logs.outcome import LogOutcome
from signals.logs.reading import read_log
from signals.logs.settings import LogSettings
from signals.simulator import is_simulated
from signals.store import Store, Trips, UnmatchedEvents, Windows

MAX_CLIP_HOURS = 2 / 60
"""If the median trip with a crash is no longer than this, the logs are clips around events."""


@dataclass(frozen=True)
class StudyInputs:
    """A study's logs and events, validated as far as is possible without reading a log."""

    logs: list[LogFile]
    events: list[LabelledEvent]
    events_sha256: str
    other_file_counts: Counter[str]
    """The number of files of each type that are not logs."""


def find_study(
    trips: Sequence[Path], events_file: Path, config: Config, exclude: Sequence[Path] = ()
) -> StudyInputs:
    """Discover the logs and read the events table.

    Args:
        trips: Log files, or directories of them, as paths or URLs.
        events_file: The events table, which must list at least one crash.
        config: Its `logs` section is used.
        exclude: Paths that hold no logs, such as the output directory. Default none.
    """
    events_file = parse_location(events_file)
    inventory = discover_logs(trips, config.logs, [events_file, *exclude])
    inventory.require_logs(trips)
    return load_study(inventory, events_file, config)


def load_study(inventory: Inventory, events_file: Path, config: Config) -> StudyInputs:
    """Read the events table for the logs in `inventory`. See `find_study`."""
    # Rotated files are not joined, since the events table refers to each file's own rows.
    logs = [log.with_adjacent(()) for log in inventory.logs]
    events = read_events(events_file, config.logs, logs)
    if not any(event.kind == "crash" for event in events):
        raise InputError(
            f"{events_file} lists no crash, so there is nothing to learn from. To look for "
            "crashes without labels, use `virem scan`."
        )
    with open_file(events_file) as file:
        digest = hashlib.sha256(file.read()).hexdigest()
    return StudyInputs(logs, events, digest, inventory.others)


def ingest_study(study: StudyInputs, config: Config) -> Store:
    """Read every log, and keep each event's window and a weighted sample of normal windows."""
    collector, skipped, other_file_counts = _collect_windows(study, config)
    if other_file_counts:
        counts = format_file_counts(other_file_counts)
        console.print_line(f"Other files, with no readings: {counts}.")
    if not collector.trips:
        default = str(study.logs[0].path), "It holds no readings."
        file, reason = next(iter(skipped.items()), default)
        raise InputError(f"No log could be read. {file}: {reason}")
    windows, unmatched, trips = collector.build_tables()
    if not windows.y.any():
        raise InputError(_explain_unmatched_crashes(unmatched, trips, skipped))

    simulated = any(map(is_simulated, {log.path.parent: log.path for log in study.logs}.values()))
    continuous = config.store.continuous
    if continuous is None:
        has_clip_format = any(trip.clip for trip in collector.trips)
        continuous = simulated or not (has_clip_format or _are_crash_trips_short(windows, trips))
    has_grades = any(
        table.graded[table.y > 0].any() for table in (windows, unmatched[unmatched.missed])
    )
    return Store(
        windows,
        unmatched,
        trips,
        continuous=continuous,
        simulated=simulated,
        label_origin=config.store.label_origin or ("independent" if continuous else "trigger"),
        skipped=skipped,
        duplicates=collector.get_duplicates(trips),
        events_sha256=study.events_sha256,
        settings=config.model_dump(mode="json", include={"logs", "store"}, exclude_none=True),
        levels=4 if has_grades else 1,
    )


def _collect_windows(
    study: StudyInputs, config: Config
) -> tuple[WindowCollector, dict[str, str], Counter[str]]:
    """Return the filled collector, each skipped file's reason, and the other files' counts."""
    capacity = config.store.max_normal_windows
    collector = WindowCollector(study.events, capacity)
    events_by_trip = defaultdict(list)
    for event in study.events:
        events_by_trip[event.trip].append(event)
    read_batch = partial(_read_batch, config.logs, dict(events_by_trip), capacity)

    skipped, other_file_counts = {}, study.other_file_counts.copy()
    with (
        open_worker_pool(len(study.logs), __name__, config.cluster) as pool,
        console.show_progress("Reading logs", len(study.logs)) as advance,
    ):
        batches = pool.batched(study.logs, lambda log: log)
        # A generator, so that each batch gets the latest threshold and cuts fewer windows.
        jobs = ((batch, collector.reservoir.threshold) for batch in batches)
        for results in pool.map(read_batch, jobs):
            for log, trips, outcome in results:
                for trip_windows in trips:
                    collector.add(log, trip_windows)
                if outcome.problem:
                    skipped[str(log.path)] = outcome.problem
                if outcome.kind:
                    other_file_counts[outcome.kind] += 1
            advance(len(results))
    return collector, skipped, other_file_counts


def _read_batch(
    settings: LogSettings,
    events_by_trip: dict[str, list[LabelledEvent]],
    capacity: int,
    job: tuple[Sequence[LogFile], float],
) -> list[tuple[LogFile, list[TripWindows], LogOutcome]]:
    logs, min_priority = job
    results = []
    for content in load_contents(logs):
        trips, outcome = [], LogOutcome()
        with outcome.record_errors():
            for trip in read_log(content, settings):
                with outcome.record_errors():  # An error in one trip keeps the log's other trips.
                    events = events_by_trip.get(trip.name, ())
                    trips.append(extract_trip_windows(trip, events, capacity, min_priority))
        results.append((content.log, trips, outcome))
    return results


def _explain_unmatched_crashes(
    unmatched: UnmatchedEvents, trips: Trips, skipped: dict[str, str]
) -> str:
    """Return the error message for a study in which no crash has a window."""
    crashes = unmatched[unmatched.y > 0]
    if crashes.missed.any():
        return (
            "No crash in the events table matches a peak in its trip, starting with trip "
            f"{crashes.trip[crashes.missed][0]}. Check that the table's times are on the logs' "
            "own clock, or set logs.event_time_unit."
        )
    if OTHER_VEHICLE in crashes.reason:
        row = list(crashes.reason).index(OTHER_VEHICLE)
        return (
            f"No crash in the events table matches a trip. Line {crashes.line[row]} names the "
            f"vehicle {crashes.vehicle[row]!r}, but {OTHER_VEHICLE}. Use the same names in both."
        )
    message = (
        "No crash in the events table matches a trip. The table names "
        f"{_format_first_names(crashes.trip)}, and the logs hold {_format_first_names(trips.name)}."
    )
    if skipped:
        file, reason = next(iter(skipped.items()))
        message += f" Files skipped: {len(skipped):,}, starting with {file}: {reason}"
    return message


def _format_first_names(names: np.ndarray) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(map(repr, distinct[:3])) + (" and others" if len(distinct) > 3 else "")


def _are_crash_trips_short(windows: Windows, trips: Trips) -> bool:
    crash_trips = set(windows.trip[windows.y > 0])
    hours = trips.hours[[name in crash_trips for name in trips.name]]
    return bool(np.median(hours) <= MAX_CLIP_HOURS)
