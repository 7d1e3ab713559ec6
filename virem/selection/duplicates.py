"""Deduplication: an impact that several overlapping logs hold is listed once.

A whole recording under two names, or under two vehicles, is a filing error that only a person can
resolve. It stays listed under each name.
"""

from collections import defaultdict
from collections.abc import Container, Mapping
from math import isclose

import numpy as np

from signals.context import Channel
from signals.overlap import label_duplicate_windows
from signals.trip import RATE_HZ
from signals.windows import LENGTH
from virem.detection.event import Event
from virem.detection.lists import EventList
from virem.selection.identity import HARDER_PEAK_RATIO, stack_windows
from virem.selection.index import TripSummary
from virem.selection.records import EventRecord

_DURATION_TOLERANCE_HOURS = 1.5 / RATE_HZ / 3600


def mark_duplicates(
    records: Mapping[str, EventRecord],
    trips: Mapping[str, TripSummary],
    retained_ids: Container[str],
    listed_ids: Container[str],
) -> dict[str, EventRecord]:
    """Return the records that repeat another, with `duplicate_of` set. Most leave their list.

    Args:
        records: The selected events, by id.
        trips: The present trips, by fingerprint.
        retained_ids: The events with a verdict, note or claim. They are preferred, and stay listed.
        listed_ids: The events that were listed before. They win a tie.
    """
    rows = list(records.values())
    files, file_indices = np.unique([record.file for record in rows], return_inverse=True)
    if len(files) < 2:
        return {}
    events = [record.event for record in rows]
    is_recorded = np.array([event.model_input[:, Channel.PADDED] for event in events]) == 0
    first, last = is_recorded.argmax(axis=1), LENGTH - 1 - is_recorded[:, ::-1].argmax(axis=1)
    aligned = {
        row: event.aligned_window
        for row, event in enumerate(events)
        if event.aligned_window is not None
    }
    labels = label_duplicate_windows(
        stack_windows(events), first, last, file_indices, aligned=aligned
    )
    groups = defaultdict(list)
    for row in np.flatnonzero(np.bincount(labels)[labels] > 1).tolist():
        groups[labels[row]].append(row)

    def get_priority(row: int) -> tuple[int, ...]:
        record, event = rows[row], events[row]
        is_present, extent = event.key.fingerprint in trips, last[row] - first[row]
        completeness = record.event_list, event.guarantee is not None, extent
        return record.id in retained_ids, is_present, *completeness, record.id in listed_ids

    duplicates = {}
    for group in groups.values():
        original, *others = (rows[row] for row in sorted(group, key=get_priority, reverse=True))
        for record in others:
            duplicate = record._replace(duplicate_of=original.id)
            if not (record.id in retained_ids or _is_distinct(record.event, original.event, trips)):
                duplicate = duplicate._replace(event_list=EventList.NONE, reason="duplicate")
            duplicates[record.id] = duplicate
    return duplicates


def _is_distinct(duplicate: Event, original: Event, trips: Mapping[str, TripSummary]) -> bool:
    """Whether it has another vehicle or a higher peak, or is from a copy of the whole recording."""
    vehicles = {event.vehicle.casefold() for event in (duplicate, original) if event.vehicle}
    if len(vehicles) > 1 or duplicate.metrics.peak_g > HARDER_PEAK_RATIO * original.metrics.peak_g:
        return True
    one, other = trips.get(duplicate.key.fingerprint), trips.get(original.key.fingerprint)
    is_same_length = (
        one and other and isclose(one.hours, other.hours, abs_tol=_DURATION_TOLERANCE_HOURS)
    )
    return duplicate.key.peak_index == original.key.peak_index and bool(is_same_length)
