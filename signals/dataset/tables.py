"""The store's tables, built from trip metadata, window records and their events."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from signals.dataset.events import LabelledEvent
from signals.dataset.extraction import TripMetadata
from signals.dataset.folds import assign_folds
from signals.io.hdf5 import texts
from signals.logs.discovery.source import LogFile
from signals.store import Trips, UnmatchedEvents, Windows
from signals.store_file import REPAIR_NAMES
from signals.trip import AXES

NO_TRIP = "its trip is not among the logs that were read"
OTHER_VEHICLE = "the logs give its trip to another vehicle"
NO_PEAK = "its trip has no peak at that time"
SAME_WINDOW = "another event has the same window"

type UnmatchedEntry = tuple[LabelledEvent, int | None, str]
"""An event, the index of its trip if that was read, and the reason that it has no window."""


def build_trips_table(logs: Sequence[LogFile], metadata: Sequence[TripMetadata]) -> Trips:
    """Return a row for each trip's `metadata`, which was read from the log at the same index."""
    pairs = list(zip(logs, metadata, strict=True))
    file_counts = Counter(name for _, name in {(log.path, trip.name) for log, trip in pairs})
    names = [
        trip.name if file_counts[trip.name] == 1 else qualify_trip_name(log, trip.name)
        for log, trip in pairs
    ]
    vehicles = [trip.vehicle or name for trip, name in zip(metadata, names, strict=True)]
    return Trips(
        name=texts(names),
        vehicle=texts(vehicles),
        vehicle_known=np.array([trip.vehicle is not None for trip in metadata], bool),
        fold=assign_folds(vehicles),
        file=texts(str(log.path) for log in logs),
        fingerprint=texts(trip.fingerprint for trip in metadata),
        hours=np.array([trip.hours for trip in metadata], float),
        rate_hz=np.array([trip.rate_hz for trip in metadata], float),
        axes=np.array([trip.axes for trip in metadata], bool).reshape(-1, len(AXES)),
        clock=texts(trip.clock.to_json() for trip in metadata),
        repairs=np.array([trip.repairs for trip in metadata], np.int64).reshape(
            -1, len(REPAIR_NAMES)
        ),
    )


def build_windows_table(
    trips: Trips, records: np.ndarray, events: Sequence[LabelledEvent], normal_weight: np.ndarray
) -> Windows:
    """Build from `WINDOW_DTYPE` records: one for each event, then one for each `normal_weight`."""
    trip, blanks = records["trip"], [""] * len(normal_weight)
    return Windows(
        trip=trips.name[trip],
        vehicle=trips.vehicle[trip],
        fold=trips.fold[trip],
        time=records["time"].copy(),
        **_build_label_columns(events, len(normal_weight)),
        X=records["X"].copy(),
        context=records["context"].copy(),
        weight=np.concatenate([np.ones(len(events)), normal_weight]),
        flags=records["flags"].astype(np.uint16),
        conflict=texts([event.conflict or "" for event in events] + blanks),
        reaction=texts([event.reaction or "" for event in events] + blanks),
        peak_g=records["peak_g"].astype(np.float32),
    )


def build_unmatched_table(trips: Trips, entries: Sequence[UnmatchedEntry]) -> UnmatchedEvents:
    events = [event for event, _, _ in entries]
    vehicles = [
        (event.vehicle or event.trip) if trip is None else trips.vehicle[trip]
        for event, trip, _ in entries
    ]
    reasons = texts(reason for _, _, reason in entries)
    return UnmatchedEvents(
        trip=texts(event.trip for event in events),
        vehicle=texts(vehicles),
        fold=assign_folds(vehicles),
        time=np.array(
            [event.start if isinstance(event.start, float) else np.nan for event in events], float
        ),
        **_build_label_columns(events),
        line=np.array([event.line for event in events], np.int64),
        reason=reasons,
        missed=reasons == NO_PEAK,
        conflict=texts(event.conflict or "" for event in events),
    )


def qualify_trip_name(log: LogFile, trip: str) -> str:
    """Return the trip's name, prefixed with its log's name if they differ."""
    return trip if trip == log.name else f"{log.name}/{trip}"


def _build_label_columns(events: Sequence[LabelledEvent], normal_count: int = 0) -> dict[str, Any]:
    """Return the label columns of `events`, followed by those of `normal_count` normal windows."""
    kind = texts([event.kind for event in events] + [""] * normal_count)
    level = np.array([event.level or 0 for event in events] + [0] * normal_count, np.int8)
    crash = kind == "crash"
    return {
        "y": np.maximum(level, crash),
        "graded": ~crash | (level > 0),
        "near_crash": kind == "near-crash",
        "baseline": kind == "normal",
    }
