"""Collect the windows of many trips into the store's three tables."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from signals.dataset.events import LabelledEvent
from signals.dataset.extraction import WINDOW_DTYPE, TripMetadata, TripWindows
from signals.dataset.sampling import Reservoir, compute_weights
from signals.dataset.tables import (
    NO_PEAK,
    NO_TRIP,
    OTHER_VEHICLE,
    SAME_WINDOW,
    UnmatchedEntry,
    build_trips_table,
    build_unmatched_table,
    build_windows_table,
    qualify_trip_name,
)
from signals.dataset.vocabulary import KIND_RANKS
from signals.errors import InputError
from signals.logs.discovery.source import LogFile
from signals.overlap import label_duplicate_windows
from signals.store import Trips, UnmatchedEvents, Windows


@dataclass(frozen=True, eq=False)
class _EventWindow:
    """An event's window in one trip, or in one piece of it. `records` has one record or none."""

    trip_index: int
    records: np.ndarray

    @property
    def volatility(self) -> float:
        return self.records["volatility"].max(initial=0)


class WindowCollector:
    """Accumulates each trip's metadata and event windows, and a capped sample of normal windows.

    Args:
        events: All rows of the events table.
        capacity: The maximum number of normal windows.
    """

    def __init__(self, events: Sequence[LabelledEvent], capacity: int) -> None:
        self.events = events
        self.reservoir = Reservoir(capacity, WINDOW_DTYPE)
        self.trips: list[TripMetadata] = []
        self._logs: list[LogFile] = []
        self._index_by_fingerprint: dict[str, int] = {}
        self._duplicates: list[tuple[str, int]] = []
        """The name of each trip that repeats a recording, and the index of the first copy."""
        self._event_windows: dict[LabelledEvent, list[_EventWindow]] = defaultdict(list)
        self._reserved_samples: dict[int, np.ndarray] = defaultdict(lambda: np.empty(0, np.intp))

    def add(self, log: LogFile, windows: TripWindows) -> None:
        """Add one trip of `log`. A repeated recording adds only its labels, to the first copy."""
        metadata = windows.metadata
        index = self._index_by_fingerprint.setdefault(metadata.fingerprint, len(self.trips))
        if index == len(self.trips):
            self.trips.append(metadata)
            self._logs.append(log)
            windows.normal["trip"] = index
            self.reservoir.offer(windows.normal)
        else:
            first = self.trips[index]
            self.trips[index] = replace(first, vehicle=first.vehicle or metadata.vehicle)
            self._duplicates.append((qualify_trip_name(log, metadata.name), index))
        if len(samples := windows.reserved_samples):
            self._reserved_samples[index] = np.union1d(self._reserved_samples[index], samples)
        for event, records in windows.events.items():
            records["trip"] = index
            self._event_windows[event].append(_EventWindow(index, records))

    def build_tables(self) -> tuple[Windows, UnmatchedEvents, Trips]:
        """Return the tables. Event windows precede normal ones, each in the logs' order."""
        trips = build_trips_table(self._logs, self.trips)
        matched, unmatched = self._resolve_events()
        events = list(matched)
        event_records = [window.records for window in matched.values()]
        # With `dtype`, numpy skips comparing the fields of every array.
        records = np.concatenate([*event_records, self._get_normal_sample()], dtype=WINDOW_DTYPE)

        keep_mask = ~self._find_overlap_duplicates(records, len(events))
        unmatched += [
            (event, matched[event].trip_index, SAME_WINDOW)
            for event in compress(events, ~keep_mask)
        ]
        normal_mask = np.arange(len(records)) >= len(events)
        order = np.lexsort((records["sample"], records["trip"], normal_mask))
        order = order[keep_mask[order]]
        event_rows, normal_rows = order[~normal_mask[order]], order[normal_mask[order]]
        weight = compute_weights(records["volatility"][normal_rows], self.reservoir.threshold)
        records = records.take(order)
        windows = build_windows_table(trips, records, [events[row] for row in event_rows], weight)
        unmatched.sort(key=lambda entry: entry[0].line)
        return windows, build_unmatched_table(trips, unmatched), trips

    def get_duplicates(self, trips: Trips) -> dict[str, str]:
        """Return `Store.duplicates`, given the table that `build_tables` returned."""
        return {name: trips.name[index] for name, index in self._duplicates}

    def _resolve_events(self) -> tuple[dict[LabelledEvent, _EventWindow], list[UnmatchedEntry]]:
        """Return the events that have a window, the most severe first, and the others."""
        matched: dict[LabelledEvent, _EventWindow] = {}
        unmatched: list[UnmatchedEntry] = []
        taken_peaks = set()
        trip_names = {trip.name for trip in self.trips}
        for event in sorted(
            self.events, key=lambda event: (KIND_RANKS[event.kind], event.level or 0), reverse=True
        ):
            window = self._select_window(event)
            if window is None:
                reason = OTHER_VEHICLE if event.trip in trip_names else NO_TRIP
                unmatched.append((event, None, reason))
            elif not len(window.records):
                unmatched.append((event, window.trip_index, NO_PEAK))
            elif (peak := (window.trip_index, window.records["sample"][0])) in taken_peaks:
                unmatched.append((event, window.trip_index, SAME_WINDOW))
            else:
                taken_peaks.add(peak)
                matched[event] = window
        return matched, unmatched

    def _select_window(self, event: LabelledEvent) -> _EventWindow | None:
        """Return the event's most volatile window, or None if its trip was not read."""
        windows = self._event_windows[event]
        paths = {self._logs[window.trip_index].path for window in windows if len(window.records)}
        if len(paths) > 1:
            first_path, second_path, *_ = sorted(map(str, paths))
            raise InputError(
                f"The event on line {event.line} could be in {first_path} or in {second_path}, "
                f"which both have a trip {event.trip}. Name its vehicle in the events table and "
                "in the logs, or give the trips different names."
            )
        return max(windows, key=lambda window: window.volatility, default=None)

    def _get_normal_sample(self) -> np.ndarray:
        """Return the sample, without the peaks that a repeated recording's events reserve."""
        sample = self.reservoir.get_sample()
        reserved = [_pack_keys(i, self._reserved_samples[i]) for _, i in self._duplicates]
        if not reserved:
            return sample
        keys = _pack_keys(sample["trip"], sample["sample"])
        return sample[~np.isin(keys, np.concatenate(reserved))]

    def _find_overlap_duplicates(self, records: np.ndarray, event_count: int) -> np.ndarray:
        """Mask the copies, in overlapping logs, of events' windows and of peaks that they touch.

        The first `event_count` records are events, the most severe first, and the first copy is
        kept. Duplicated normal driving is kept too, since its hours also count twice.
        """
        labels = label_duplicate_windows(
            records["X"], records["first"], records["last"], records["trip"], event_count
        )
        original_rows = np.unique(labels, return_index=True)[1][labels]
        duplicate_mask = original_rows != np.arange(len(records))
        reserved = [np.empty(0, np.int64)]
        originals = records[original_rows[duplicate_mask]]
        for duplicate, original in zip(records[duplicate_mask], originals, strict=True):
            offset = duplicate["sample"] - original["sample"]
            samples = self._reserved_samples[original["trip"]] + offset
            reserved.append(_pack_keys(duplicate["trip"], samples[samples >= 0]))
        normal_keys = _pack_keys(records["trip"], records["sample"])[event_count:]
        duplicate_mask[event_count:] |= np.isin(normal_keys, np.concatenate(reserved))
        return duplicate_mask


def _pack_keys(trip_index: int | np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Return one int64 for each pair of trip index and sample index."""
    return np.int64(trip_index) << 40 | samples
